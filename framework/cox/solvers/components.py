"""Principal and partial least squares components of a fold's best genes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coxbench.cox.algebra import Floats, Indices, add_scaled, dot, kernel, scatter
from coxbench.cox.fold import Fold, FoldFit
from coxbench.cox.solvers.eigen import leading_eigenvectors

_BLOCK = 1024  # genes copied at a time


class Components(NamedTuple):
    """Features made of genes, components × patients; fewer than asked for when the genes run out."""

    scores: Floats
    gene_weights: Callable[[Floats], Floats]  # from coefficients of the first components

    def fit(self, fold: Fold, count: int) -> FoldFit:
        return fold.fit_with(self.scores[:count], self.gene_weights)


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
        own = values[:, self._rows]
        own -= own.mean(axis=1, keepdims=True)
        _, loadings = leading_eigenvectors(own @ own.T, count)
        return of_loadings(loadings @ values, loadings, chosen, self._genes.count)

    def _in_patient_space(self, chosen: Indices, count: int) -> Components:
        genes, rows, gram = self._genes, self._rows, self._gram_of(len(chosen))
        covers_all = len(gram) == genes.patients
        own = gram[rows].take(rows, axis=1) if covers_all else gram
        means = own.mean(axis=0)
        squares, vectors = leading_eigenvectors(own - means - (means - means.mean())[:, None], count)
        duals = np.zeros((len(squares), genes.patients))
        duals[:, rows] = vectors / np.sqrt(squares)[:, None]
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
        for start in range(self._included, gene_count, _BLOCK):
            block = genes.values[self._ranking[start : min(start + _BLOCK, gene_count)]]
            block = block[:, rows] if is_narrow else block
            self._gram += block.T @ block
        self._included = gene_count
        return self._gram


def pls_components(fold: Fold, chosen: Indices, count: int) -> Components:
    """One pass of PLS, weighted by the expected events μ of the clinical fit.

    The residual carried is d − μ, which is μ times the working residual, so nothing divides by μ.
    """
    sets, clinical, chosen = fold.sets, fold.clinical, np.sort(chosen)
    residual = clinical.expansion.residual[sets.order]
    expected = np.maximum(sets.event - residual, 0)
    stratum = np.cumsum(sets.opens) - 1
    stratum_totals = np.maximum(np.bincount(stratum, expected), 1e-300)
    explained = np.empty((0, len(residual)))  # orthonormal under μ

    def deflate(variable: Floats) -> None:
        nonlocal explained, residual
        variable = variable[sets.order]
        variable -= (np.bincount(stratum, expected * variable) / stratum_totals)[stratum]
        variable -= (explained @ (expected * variable)) @ explained
        variable /= np.sqrt(max(float(expected @ variable**2), 1e-300))
        explained = np.concatenate([explained, variable[None]])
        residual = residual - expected * variable * (variable @ residual)

    for variable in clinical.variables:
        deflate(variable)
    loadings, scores = np.empty((count, len(chosen))), np.zeros((count, fold.genes.patients))
    found, floor = 0, 1e-10
    while found < min(count, len(chosen)):
        by_patient = scatter(sets.order, residual, fold.genes.patients)
        _covary(fold.genes.values, chosen, by_patient, loadings[found], scores[found])
        length = np.sqrt(loadings[found] @ loadings[found])
        if length <= floor:
            break
        floor = max(floor, 1e-10 * length)
        loadings[found] /= length
        scores[found] /= length
        deflate(scores[found])
        found += 1
    return of_loadings(scores[:found], loadings[:found], chosen, fold.genes.count)


@kernel
def _covary(genes: Floats, chosen: Indices, residual: Floats, loading: Floats, score: Floats) -> None:
    """loading = X·residual and score = Xᵀ·loading, in one pass over the chosen genes."""
    for k in range(len(chosen)):
        values = genes[chosen[k]]
        loading[k] = dot(values, residual, len(residual))
        add_scaled(score, loading[k], values, len(score))
