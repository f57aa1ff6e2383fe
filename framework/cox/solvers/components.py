"""Principal and partial least squares components of a fold's best genes."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coxbench.cox.algebra import Floats, Indices, add_scaled, dot, dots_into, kernel, scatter
from coxbench.cox.fold import Fold, FoldFit
from coxbench.cox.genes import gram_of
from coxbench.cox.risk_sets import RiskSets
from coxbench.cox.solvers.eigen import leading_eigenvectors

_BLOCK = 100_000  # values copied at a time, so that they stay in the cache, unless the Gram matrix is larger
_FEW_PATIENTS = 256  # for whom Gram matrices cost no more than passes over the genes, and are small enough to keep
_WIDE = 0.7  # of the patients: a fold with as many takes its Gram matrix from that of all


class Components(NamedTuple):
    """Features made of genes, components × patients; fewer than asked for when the genes run out."""

    scores: Floats
    gene_weights: Callable[[Floats], Floats]  # from coefficients of the first components

    def fit(self, fold: Fold, count: int, fewer: FoldFit | None = None) -> FoldFit:
        return fold.fit_with(self.scores[:count], self.gene_weights, fewer)


type Share = Callable[[Callable[[], Any], tuple[object, ...], Hashable], Any]


class RankedGenes:
    """Components of the first genes of a ranking, by default the fold's own. A longer list updates the Gram matrix.

    share: computes something, or finds what another model computed from the same inputs and settings.
    leader: a similar ranking. Once it has been told to `lead`, only the genes that differ from its own cost anything.
    """

    def __init__(
        self, fold: Fold, ranking: Indices | None = None, share: Share | None = None, leader: RankedGenes | None = None
    ) -> None:
        self._fold, self._genes, self._rows, self._share, self._leader = fold, fold.genes, fold.rows, share, leader
        self._ranking = fold.ranking if ranking is None else ranking
        self._gram: Floats = np.zeros((0, 0))
        self._steps: tuple[int, ...] = ()  # the gene counts by which the Gram matrix has grown

    def lead(self, gene_count: int) -> None:
        """Make the Gram matrix that its followers will correct, if they need one and do not share their own."""
        genes = self._genes
        if genes.patients > _FEW_PATIENTS and _WIDE * genes.patients <= len(self._rows) <= gene_count < genes.count:
            self._gram_of(gene_count)

    def principal(self, gene_count: int, count: int) -> Components:
        genes, rows, chosen = self._genes, self._rows, self._ranking[:gene_count]
        if len(chosen) < len(rows):
            values = genes.values[chosen]
            own = values.take(rows, axis=1)
            own -= own.mean(axis=1, keepdims=True)
            _, loadings = leading_eigenvectors(gram_of(own.T), count)
            return self._of_loadings(loadings @ values, loadings, chosen)
        gram = self._gram_of(len(chosen))
        covers_all = len(gram) == genes.patients
        decompose = partial(leading_eigenvectors, gram, count, rows if covers_all else np.arange(len(rows)))
        share = self._share if covers_all and len(chosen) == genes.count else None
        squares, vectors = share(decompose, (gram,), (rows.tobytes(), count)) if share else decompose()
        duals = np.zeros((len(squares), genes.patients))
        duals[:, slice(None) if covers_all else rows] = vectors / np.sqrt(squares)[:, None]
        if covers_all:
            return self._of_duals(duals @ gram, duals, chosen)
        loadings, scores = np.empty((len(duals), len(chosen))), np.zeros_like(duals)
        for dual, loading, score in zip(duals, loadings, scores, strict=True):
            _covary(genes.values, chosen, dual, loading, score)
        return self._of_loadings(scores, loadings, chosen)

    def partial_least_squares(self, gene_count: int, count: int) -> Components:
        """One pass of PLS, weighted by the expected events μ of the clinical fit.

        The residual carried is d − μ, which is μ times the working residual, so nothing divides by μ.
        """
        genes, chosen, fold = self._genes, self._ranking[:gene_count], self._fold
        pls = partial(
            _pls, fold.sets, fold.clinical.expansion.residual, fold.clinical.variables, min(count, len(chosen))
        )
        # A Gram matrix has half the digits, so it serves the folds and never the refit.
        rows = len(self._rows)
        if _WIDE * genes.patients <= rows < genes.patients <= _FEW_PATIENTS and len(chosen) >= rows:
            return self._of_duals(*pls(self._gram_of(len(chosen)), chosen[:0]), chosen)
        return self._of_loadings(*pls(genes.values, chosen := np.sort(chosen)), chosen)

    def _of_loadings(self, scores: Floats, loadings: Floats, chosen: Indices) -> Components:
        count = self._genes.count
        return Components(scores, lambda coef: scatter(chosen, coef @ loadings[: len(coef)], count))

    def _of_duals(self, scores: Floats, duals: Floats, chosen: Indices) -> Components:
        values = self._genes.values
        return Components(
            scores, lambda coef: scatter(chosen, (values @ (coef @ duals[: len(coef)]))[chosen], len(values))
        )

    def _gram_of(self, gene_count: int) -> Floats:
        """Of all patients, which gives their scores for free, unless the fold's own rows cost far less."""
        genes, rows = self._genes, self._rows
        is_narrow = len(rows) < _WIDE * genes.patients
        if gene_count == genes.count and not is_narrow:
            return genes.gram
        if (leader := self._leader) and leader._steps[-1:] == (gene_count,):
            own, theirs = self._ranking[:gene_count], leader._ranking[:gene_count]
            gram = gram_of(genes.values[np.setdiff1d(own, theirs, assume_unique=True)])
            gram -= gram_of(genes.values[np.setdiff1d(theirs, own, assume_unique=True)])
            return np.add(gram, leader._gram, out=gram)
        if not self._steps or self._steps[-1] > gene_count:
            self._gram, self._steps = np.zeros((len(rows) if is_narrow else genes.patients,) * 2), (0,)
        included, step = self._steps[-1], max(_BLOCK // genes.patients, genes.patients)
        share = self._share if genes.patients <= _FEW_PATIENTS else None

        def grown() -> Floats:
            gram = self._gram.copy() if share else self._gram
            for start in range(included, gene_count, step):
                block = genes.values[np.sort(self._ranking[start : min(start + step, gene_count)])]
                gram += gram_of(block.take(rows, axis=1) if is_narrow else block)
            return gram

        if gene_count > included:
            self._steps += (gene_count,)
            self._gram = share(grown, (self._fold, self._ranking), self._steps) if share else grown()
        return self._gram


@kernel
def _pls(
    sets: RiskSets, residual: Floats, z: Floats, count: int, genes: Floats, chosen: Indices
) -> tuple[Floats, Floats]:
    """The scores and loadings. With none `chosen`, `genes` is a Gram matrix, and the loadings weigh patients."""
    patients, stratum = len(residual), -1
    expected, strata = np.zeros(patients), np.zeros(patients, np.int64)
    for i, patient in enumerate(sets.order):
        stratum += sets.opens[i]
        expected[patient], strata[patient] = max(sets.event[i] - residual[patient], 0.0), stratum
    residual, explained = residual.copy(), np.zeros((len(z) + count, patients))
    for j in range(len(z)):
        _deflate(z[j], expected, strata, explained, j, residual)
    loadings, scores, floor = np.empty((count, len(chosen) or patients)), np.zeros((count, patients)), 1e-20
    for found in range(count):
        if len(chosen):
            _covary(genes, chosen, residual, loadings[found], scores[found])
            square = dot(loadings[found], loadings[found], len(chosen))
        else:
            dots_into(scores[found], genes, residual, patients, patients)
            square = dot(scores[found], residual, patients)
            for i in range(patients):
                loadings[found, i] = residual[i]
        if square <= floor:
            return scores[:found], loadings[:found]
        floor = max(floor, (1e-20 if len(chosen) else 1e-13) * square)
        for row in (loadings[found], scores[found]):
            for i in range(len(row)):
                row[i] /= np.sqrt(square)
        _deflate(scores[found], expected, strata, explained, len(z) + found, residual)
    return scores, loadings


@kernel
def _deflate(
    variable: Floats, expected: Floats, strata: Indices, explained: Floats, row: int, residual: Floats
) -> None:
    """Add to the rows that are `explained`, which are orthonormal under μ, and take the new one out of the residual."""
    patients, new = len(variable), explained[row]
    sums, totals, weighted = np.zeros(patients), np.zeros(patients), np.empty(patients)
    for i in range(patients):
        sums[strata[i]] += expected[i] * variable[i]
        totals[strata[i]] += expected[i]
    for i in range(patients):
        new[i] = variable[i] - sums[strata[i]] / max(totals[strata[i]], 1e-300)
        weighted[i] = expected[i] * new[i]
    for j in range(row):
        add_scaled(new, -dot(explained[j], weighted, patients), explained[j], patients)
    for i in range(patients):
        weighted[i] = expected[i] * new[i]
    square = max(dot(weighted, new, patients), 1e-300)
    add_scaled(residual, -dot(new, residual, patients) / square, weighted, patients)
    for i in range(patients):
        new[i] /= np.sqrt(square)


@kernel
def _covary(genes: Floats, chosen: Indices, residual: Floats, loading: Floats, score: Floats) -> None:
    """loading = X·residual and score = Xᵀ·loading, in one pass over the chosen genes, four at a time."""
    whole = len(chosen) // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = genes[chosen[k]], genes[chosen[k + 1]], genes[chosen[k + 2]], genes[chosen[k + 3]]
        ta = tb = tc = td = 0.0
        for i in range(len(residual)):
            r = residual[i]
            ta, tb, tc, td = ta + a[i] * r, tb + b[i] * r, tc + c[i] * r, td + d[i] * r
        loading[k], loading[k + 1], loading[k + 2], loading[k + 3] = ta, tb, tc, td
        for i in range(len(score)):
            score[i] += a[i] * ta + b[i] * tb + c[i] * tc + d[i] * td
    for k in range(whole, len(chosen)):
        loading[k] = dot(genes[chosen[k]], residual, len(residual))
        add_scaled(score, loading[k], genes[chosen[k]], len(score))
