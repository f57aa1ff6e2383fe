"""Principal and partial least squares components of a fold's best genes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coxbench.cox.algebra import Floats, Indices, add_scaled, dot, kernel, scatter
from coxbench.cox.fold import Fold, FoldFit
from coxbench.cox.genes import gram_of
from coxbench.cox.risk_sets import RiskSets
from coxbench.cox.solvers.eigen import leading_eigenvectors

_BLOCK = 100_000  # values copied at a time, so that they stay in the cache, unless the Gram matrix is larger


class Components(NamedTuple):
    """Features made of genes, components × patients; fewer than asked for when the genes run out."""

    scores: Floats
    gene_weights: Callable[[Floats], Floats]  # from coefficients of the first components

    def fit(self, fold: Fold, count: int, fewer: FoldFit | None = None) -> FoldFit:
        return fold.fit_with(self.scores[:count], self.gene_weights, fewer)


def of_loadings(scores: Floats, loadings: Floats, chosen: Indices, gene_count: int) -> Components:
    return Components(scores, lambda coef: scatter(chosen, coef @ loadings[: len(coef)], gene_count))


class NestedPCA:
    """PCA of the first genes of a ranking. A longer list updates the Gram matrix of the last one."""

    def __init__(self, fold: Fold, ranking: Indices) -> None:
        self._genes, self._rows, self._ranking = fold.genes, fold.rows, ranking
        self._gram: Floats = np.zeros((0, 0))
        self._included = 0

    def components(self, gene_count: int, count: int) -> Components:
        chosen = self._ranking[:gene_count]
        in_space = self._in_gene_space if len(chosen) < len(self._rows) else self._in_patient_space
        return in_space(chosen, count)

    def _in_gene_space(self, chosen: Indices, count: int) -> Components:
        values = self._genes.values[chosen]
        own = values.take(self._rows, axis=1)
        own -= own.mean(axis=1, keepdims=True)
        _, loadings = leading_eigenvectors(gram_of(own.T), count)
        return of_loadings(loadings @ values, loadings, chosen, self._genes.count)

    def _in_patient_space(self, chosen: Indices, count: int) -> Components:
        genes, rows, gram = self._genes, self._rows, self._gram_of(len(chosen))
        covers_all = len(gram) == genes.patients
        squares, vectors = leading_eigenvectors(gram, count, rows if covers_all else np.arange(len(rows)))
        duals = np.zeros((len(squares), genes.patients))
        duals[:, slice(None) if covers_all else rows] = vectors / np.sqrt(squares)[:, None]
        if covers_all:
            return Components(
                duals @ gram,
                lambda coef: scatter(chosen, (genes.values @ (coef @ duals[: len(coef)]))[chosen], genes.count),
            )
        loadings, scores = np.empty((len(duals), len(chosen))), np.zeros_like(duals)
        for dual, loading, score in zip(duals, loadings, scores, strict=True):
            _covary(genes.values, chosen, dual, loading, score)
        return of_loadings(scores, loadings, chosen, genes.count)

    def _gram_of(self, gene_count: int) -> Floats:
        """Of all patients, which gives their scores for free, unless the fold's own rows cost far less."""
        genes, rows = self._genes, self._rows
        is_narrow = len(rows) < 0.7 * genes.patients
        if gene_count == genes.count and not is_narrow:
            return genes.gram
        if not 0 < self._included <= gene_count:
            self._gram, self._included = np.zeros((len(rows) if is_narrow else genes.patients,) * 2), 0
        step = max(_BLOCK // genes.patients, genes.patients)
        for start in range(self._included, gene_count, step):
            block = genes.values[np.sort(self._ranking[start : min(start + step, gene_count)])]
            self._gram += gram_of(block.take(rows, axis=1) if is_narrow else block)
        self._included = gene_count
        return self._gram


def pls_components(fold: Fold, chosen: Indices, count: int) -> Components:
    """One pass of PLS, weighted by the expected events μ of the clinical fit.

    The residual carried is d − μ, which is μ times the working residual, so nothing divides by μ.
    """
    clinical, chosen = fold.clinical, np.sort(chosen)
    scores, loadings = _pls(
        fold.sets, clinical.expansion.residual, clinical.variables, fold.genes.values, chosen, count
    )
    return of_loadings(scores, loadings, chosen, fold.genes.count)


@kernel
def _pls(
    sets: RiskSets, residual: Floats, z: Floats, genes: Floats, chosen: Indices, count: int
) -> tuple[Floats, Floats]:
    patients, stratum = len(residual), -1
    expected, strata = np.zeros(patients), np.zeros(patients, np.int64)
    for i, patient in enumerate(sets.order):
        stratum += sets.opens[i]
        expected[patient], strata[patient] = max(sets.event[i] - residual[patient], 0.0), stratum
    residual, explained = residual.copy(), np.zeros((len(z) + count, patients))
    for j in range(len(z)):
        _deflate(z[j], expected, strata, explained, j, residual)
    loadings, scores, floor = np.empty((count, len(chosen))), np.zeros((count, patients)), 1e-10
    for found in range(count):
        _covary(genes, chosen, residual, loadings[found], scores[found])
        length = np.sqrt(dot(loadings[found], loadings[found], len(chosen)))
        if length <= floor or found == len(chosen):
            return scores[:found], loadings[:found]
        floor = max(floor, 1e-10 * length)
        for row in (loadings[found], scores[found]):
            for i in range(len(row)):
                row[i] /= length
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
