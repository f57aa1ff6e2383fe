"""The first supervised principal component of each of thousands of gene sets, each with its own threshold.

A fold's scores are computed once for all sets. Inside a set the thresholds give nested lists of genes,
so each leading eigenvector starts from the one before.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from coxbench.cox.algebra import Floats, Indices, combine, dot, kernel
from coxbench.cox.cores import each
from coxbench.cox.fold import Fold
from coxbench.cox.likelihood import Expansion
from coxbench.cox.risk_sets import RiskSets
from coxbench.cox.screen import Screen
from coxbench.cox.solvers.eigen import leading_vector
from coxbench.cox.solvers.supervised import (
    FEWEST_GENES,
    THRESHOLDS,
    HeldOut,
    ascending,
    count_above,
    likelihood_ratio,
    moderated_scores,
    threshold_grid,
)

# Thresholds are first compared by the score statistic, which needs no refit. Those whose mean logarithm
# comes this close to the best are then compared by the likelihood ratio.
CLOSE = 0.05

_ROUGH, _FINE, _FINAL = 1e-3, 1e-4, 1e-11  # of an eigenvector's residual
_REFIT_TOLERANCE = 1e-3  # of the Newton decrement; the statistic's error is far smaller


def supergene_loadings(fold: Fold, members: Sequence[Indices], halves: Sequence[tuple[Fold, HeldOut]]) -> csr_array:
    """Sets × genes: unit vectors, signed so that more is riskier.

    A set's threshold maximises the geometric mean of the refitted statistic over `halves`, which split
    the fold's rows. Without halves, every gene of a set is kept.
    """
    genes, starts = np.concatenate(members).astype(np.intp), np.cumsum([0, *map(len, members)])
    thresholds = np.zeros(len(members))
    if halves:
        grids = _grids(genes, starts, *fold.screen)
        thresholds = grids[np.arange(len(members)), _best_steps(genes, starts, grids, halves)]
    weights = _loadings(genes, starts, *fold.screen, fold.genes.values, fold.rows, thresholds)
    loadings = csr_array((weights, genes, starts), shape=(len(members), fold.genes.count))
    loadings.eliminate_zeros()
    return loadings


def _best_steps(genes: Indices, starts: Indices, grids: Floats, halves: Sequence[tuple[Fold, HeldOut]]) -> Indices:
    def of_half(wanted: np.ndarray, refit: bool, pair: tuple[Fold, HeldOut]) -> Floats:
        (half, held_out), values = pair, pair[0].genes.values
        held = values.take(held_out.rows, axis=1) if refit else held_out.score_test_terms(values)
        own = values, half.rows
        return _log_statistics((genes, starts), half.screen, own, held, grids, wanted, refit, held_out.model)

    def mean_log_statistic(wanted: np.ndarray, refit: bool) -> Floats:
        totals, counts = np.zeros((2, *grids.shape))
        for found in each(partial(of_half, wanted, refit), halves, 100 * len(genes) * len(halves[0][0].rows)):
            totals, counts = totals + np.nan_to_num(found), counts + np.isfinite(found)
        return np.where(counts > 0, totals / np.maximum(counts, 1), -np.inf)

    # Late entry's information is no sum of squares.
    if any(held_out.model[0].until is not None for _, held_out in halves):
        return mean_log_statistic(np.ones(grids.shape, bool), True).argmax(axis=1)
    means = mean_log_statistic(np.ones(grids.shape, bool), False)
    best = means.max(axis=1, keepdims=True)
    close = means >= best - CLOSE
    contested = (close & (means < best)).any(axis=1, keepdims=True)
    means = np.where(contested, mean_log_statistic(close & contested, True), means)
    return means.argmax(axis=1)  # of thresholds that keep the same genes, the highest


@kernel
def _centred(values: Floats, rows: Indices, genes: Indices) -> Floats:
    """Made for each set, since a table of all genes for each core would double the memory."""
    own = np.empty((len(genes), len(rows)))
    for k, gene in enumerate(genes):
        total, source, target = 0.0, values[gene], own[k]
        for i in range(len(rows)):
            target[i] = source[np.uint32(rows[i])]
        for i in range(len(rows)):
            total += target[i]
        for i in range(len(rows)):
            target[i] -= total / len(rows)
    return own


@kernel
def _strengths(genes: Indices, score: Floats, information: Floats) -> Floats:
    return np.abs(moderated_scores(score[genes], information[genes]))


@kernel
def _grids(genes: Indices, starts: Indices, score: Floats, information: Floats) -> Floats:
    grids = np.empty((len(starts) - 1, THRESHOLDS))
    for index in range(len(grids)):
        grid = threshold_grid(_strengths(genes[starts[index] : starts[index + 1]], score, information), FEWEST_GENES)
        for step in range(THRESHOLDS):
            grids[index, step] = grid[step]
    return grids


@kernel
def _log_statistics(
    sets_of_genes: tuple[Indices, Indices],
    screen: Screen,
    own: tuple[Floats, Indices],
    held: Floats,
    grids: Floats,
    wanted: np.ndarray,
    refit: bool,
    model: tuple[RiskSets, Floats, Floats, Floats, Expansion],
) -> Floats:
    """One half's, for each set and wanted threshold that keeps enough genes; else NaN."""
    (genes, starts), (score, information), (sets, variables, precision, start, at) = sets_of_genes, screen, model
    found = np.full(grids.shape, np.nan)
    for index in range(len(grids)):
        last = THRESHOLDS - 1
        while last >= 0 and not wanted[index, last]:
            last -= 1
        if last < 0:
            continue
        members = genes[starts[index] : starts[index + 1]]
        strengths = _strengths(members, score, information)
        ranked = members[ascending(-strengths)[: count_above(strengths, grids[index, last])]]
        values, held_values = _centred(*own, ranked), _rows(held, ranked)
        products, vector, work = _products(values), np.zeros(len(ranked)), np.empty((3, len(ranked)))
        size, statistic = 0, 0.0
        for step in range(last + 1):
            passing = count_above(strengths, grids[index, step])
            if passing < FEWEST_GENES or not wanted[index, step]:
                continue
            if passing > size:
                size = passing
                leading_vector(values, products, size, vector, work, _FINE if refit else _ROUGH)
                component = combine(vector[:size], held_values)
                if refit:
                    for i in range(len(component)):
                        variables[-1, i] = component[i]
                    statistic = likelihood_ratio(sets, variables, precision, start, at, _REFIT_TOLERANCE)
                else:
                    statistic = component[-1] ** 2 / max(dot(component, component, len(component) - 1), 1e-20)
                statistic = np.log(max(statistic, 1e-12))
            found[index, step] = statistic
    return found


@kernel
def _loadings(
    genes: Indices,
    starts: Indices,
    score: Floats,
    information: Floats,
    scaled: Floats,
    rows: Indices,
    thresholds: Floats,
) -> Floats:
    weights = np.zeros(len(genes))
    for index in range(len(thresholds)):
        members = genes[starts[index] : starts[index + 1]]
        strengths = _strengths(members, score, information)
        ranks = ascending(-strengths)[: count_above(strengths, thresholds[index])]
        size, ranked = len(ranks), members[ranks]
        if size > 0:
            values, vector = _centred(scaled, rows, ranked), np.zeros(size)
            leading_vector(values, _products(values), size, vector, np.empty((3, size)), _FINAL)
            sign = 1.0 if dot(vector, score[ranked], size) >= 0.0 else -1.0
            for k in range(size):
                weights[starts[index] + ranks[k]] = sign * vector[k]
    return weights


@kernel
def _rows(matrix: Floats, chosen: Indices) -> Floats:
    rows = np.empty((len(chosen), matrix.shape[1]))
    for k, row in enumerate(chosen):
        for i in range(matrix.shape[1]):
            rows[k, i] = matrix[row, i]
    return rows


@kernel
def _products(values: Floats) -> Floats:
    """Of the first genes, for as long as there are fewer genes than patients."""
    first = values[: values.shape[1]]
    return np.dot(first, first.T)
