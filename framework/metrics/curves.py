"""Kaplan-Meier curves, censoring weights and time-dependent ROC curves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from coxbench.data.outcome import Outcome, strata_of
from coxbench.errors import CoxbenchError
from coxbench.metrics.prediction import Floats, Prediction, rows_by_stratum

Indices = NDArray[np.intp]


class Steps(NamedTuple):
    """A right-continuous step function that starts at 1, and stays level after its last time."""

    times: Floats
    values: Floats

    def at(self, times: ArrayLike) -> Floats:
        return np.concatenate(([1.0], self.values))[np.searchsorted(self.times, times, side="right")]


def kaplan_meier(y: Outcome, *, of_censoring: bool = False) -> Steps:
    """The chance of no event by each time, or of no censoring. At a tie, events come before censorings."""
    times, position, leaving = np.unique(y["time"], return_inverse=True, return_counts=True)
    at_risk = leaving[::-1].cumsum()[::-1]
    events = np.bincount(position, y["event"])
    hazard = (leaving - events) / np.maximum(at_risk - events, 1) if of_censoring else events / at_risk
    return Steps(times, np.cumprod(1 - hazard))


def censoring_by_stratum(prediction: Prediction) -> Iterator[tuple[Indices, Steps]]:
    """Each stratum's test rows and its censoring curve: its training patients', or failing that its own."""
    training = prediction.y[:0] if prediction.y_train is None else prediction.y_train
    strata = strata_of(training)
    for label, rows in rows_by_stratum(prediction.y).items():
        peers = training if label is None or strata is None else training[strata == label]
        yield rows, kaplan_meier(peers if len(peers) else prediction.y[rows], of_censoring=True)


def inverse(probabilities: Floats) -> Floats:
    """Censoring weights. Past the end of follow-up, where the probability is 0, so is the weight."""
    return 1 / np.where(probabilities > 0, probabilities, np.inf)


def weighted_mean(values: list[Floats], weights: list[Floats]) -> Floats:
    """Average over strata, time by time. NaN where no stratum has weight."""
    total = np.sum(weights, axis=0)
    return np.multiply(values, weights).sum(axis=0) / np.where(total > 0, total, np.nan)


class Roc(NamedTuple):
    """Curves from (1, 1) to (0, 0), as times × points, and their areas. NaN at a time that has no curve."""

    false_positive: Floats
    true_positive: Floats
    auc: Floats


def roc_curves(prediction: Prediction, times: ArrayLike, *, span: float | None = None) -> Roc:
    """The nearest-neighbour ROC curves of Heagerty, Lumley and Pepe (2000), as R's `survivalROC` gives them.

    `span` is the share of patients on each side of a score that count as its neighbours: 0.25·m^−0.2 by
    default. Strata are averaged at 201 false positive rates, weighted by their case-control pairs.
    """
    if span is not None and not 0 < span <= 1:
        raise CoxbenchError(f"span is a share of the patients, so it must lie between 0 and 1, not {span}.")
    horizons = np.array(times, dtype=float, ndmin=1)
    curves, pairs = [], []
    for rows in rows_by_stratum(prediction.y).values():
        y = prediction.y[rows]
        reached = y["time"] <= horizons[:, None]
        pairs.append((reached & y["event"]).sum(axis=1) * (~reached).sum(axis=1))
        curves.append(_roc(y, prediction.risk[rows], horizons, span or 0.25 * len(y) ** -0.2))
    if len(curves) == 1:
        for part in curves[0]:
            part[pairs[0] == 0] = np.nan
        return curves[0]
    grid = np.linspace(1, 0, 201)
    heights = [_heights(curve, grid) for curve in curves]
    true_positive = weighted_mean(heights, [count[:, None] for count in pairs])
    false_positive = np.where(np.isnan(true_positive), np.nan, grid)
    return Roc(false_positive, true_positive, weighted_mean([curve.auc for curve in curves], pairs))


def _heights(curves: Roc, grid: Floats) -> Floats:
    points = zip(curves.false_positive, curves.true_positive, strict=True)
    return np.array([np.interp(grid, false[::-1], true[::-1]) for false, true in points])


def _roc(y: Outcome, risk: Floats, times: Floats, span: float) -> Roc:
    ranked = np.sort(risk)
    scores, first, counts = np.unique(ranked, return_index=True, return_counts=True)
    radii = ranked[np.minimum(first + int(len(y) * span + 0.5), len(y) - 1)] - scores
    survival = _neighbour_survival(y, risk, scores, radii, times)
    false_positive, true_positive = _share_above(counts * survival), _share_above(counts * (1 - survival))
    return Roc(false_positive, true_positive, np.asarray(-np.trapezoid(true_positive, false_positive)))


def _share_above(mass: Floats) -> Floats:
    above = np.zeros((len(mass), mass.shape[1] + 1))
    above[:, :-1] = mass[:, ::-1].cumsum(axis=1)[:, ::-1]
    return above * inverse(above[:, :1])


def _neighbour_survival(y: Outcome, risk: Floats, scores: Floats, radii: Floats, times: Floats) -> Floats:
    """Kaplan-Meier among each score's neighbours, as times × scores."""
    horizons, position = np.unique(times, return_inverse=True)
    order = np.lexsort((y["event"], -y["time"]))
    y, risk = y[order], risk[order]
    # A patient is a neighbour only to scores from `first` to before `last`. The slack is for rounding.
    reach = radii + 1e-12 * np.abs(scores).max()
    first = np.maximum.accumulate(scores + reach).searchsorted(risk)
    last = np.minimum.accumulate((scores - reach)[::-1])[::-1].searchsorted(risk, side="right")
    factors = np.ones((len(horizons) + 1, len(scores)))
    _multiply_steps(factors, horizons.searchsorted(y["time"]), y["event"], risk, first, last, scores, radii)
    return factors.cumprod(axis=0)[position]


@njit(cache=True, error_model="numpy")
def _multiply_steps(
    factors: Floats,
    period: Indices,
    event: NDArray[np.bool_],
    risk: Floats,
    first: Indices,
    last: Indices,
    scores: Floats,
    radii: Floats,
) -> None:
    """Patients come latest first, censored ahead of tied events. Taken one by one, ties give the same product."""
    at_risk = np.zeros(len(scores))
    for patient in range(len(risk)):
        near = slice(first[patient], last[patient])
        centres, widths, counts, row = scores[near], radii[near], at_risk[near], factors[period[patient], near]
        own, step = risk[patient], 1.0 * event[patient]
        for column in range(len(centres)):
            is_neighbour = 1.0 * (abs(own - centres[column]) <= widths[column])
            counts[column] += is_neighbour
            row[column] *= 1 - step * is_neighbour / max(counts[column], 1.0)
