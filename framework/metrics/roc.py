"""Time-dependent ROC curves."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from coxbench.cox.algebra import Floats, Indices
from coxbench.data.outcome import Outcome, competing_of
from coxbench.errors import CoxbenchError
from coxbench.metrics.prediction import Prediction
from coxbench.metrics.survival_curves import inverse, weighted_mean


class Roc(NamedTuple):
    """Curves from (1, 1) to (0, 0), as times × points, and their areas. NaN at a time that has no curve."""

    false_positive: Floats
    true_positive: Floats
    auc: Floats


def roc_curves(prediction: Prediction, times: ArrayLike, *, span: float | None = None) -> Roc:
    """The nearest-neighbour ROC curves of Heagerty, Lumley and Pepe (2000), as R's `survivalROC` gives them.

    `span` is the share of patients on each side of a score that count as its neighbours: 0.25·m^−0.2 by
    default. Strata are averaged at 201 false positive rates, weighted by their case-control pairs.
    Those with a competing event are controls (Saha and Heagerty 2010).
    """
    if span is not None and not 0 < span <= 1:
        raise CoxbenchError(f"span is a share of the patients, so it must lie between 0 and 1, not {span}.")
    horizons = np.array(times, dtype=float, ndmin=1)
    if prediction.has_competing and len(horizons) > 1:  # each time has its own scores, and so its own points
        grid, each = np.linspace(1, 0, 201), [roc_curves(prediction, time, span=span) for time in horizons]
        true = np.concatenate([_heights(curve, grid) for curve in each])
        return Roc(np.broadcast_to(grid, true.shape), true, np.concatenate([curve.auc for curve in each]))
    curves, pairs, risk = [], [], prediction.markers(horizons[:1])[:, 0]
    for rows in prediction.strata:
        y = prediction.y[rows]
        if prediction.has_competing:
            y = prediction.y[rows := rows[np.lexsort((y["event"] | y["competing"], -y["time"]))]]
        reached = y["time"] <= horizons[:, None]
        pairs.append((reached & y["event"]).sum(axis=1) * (~reached | competing_of(y)).sum(axis=1))
        curves.append(_roc(y, risk[rows], horizons, span or 0.25 * len(y) ** -0.2))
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
    """Times × scores: the chance of not having had the event, among neighbours. Patients are in walking order."""
    horizons, position = np.unique(times, return_inverse=True)
    # A patient is a neighbour only to scores from `first` to before `last`. The slack is for rounding.
    reach = radii + 1e-12 * np.abs(scores).max()
    first = np.maximum.accumulate(scores + reach).searchsorted(risk)
    last = np.minimum.accumulate((scores - reach)[::-1])[::-1].searchsorted(risk, side="right")
    free, events = np.ones((len(horizons) + 2, len(scores))), np.zeros((len(horizons) + 1, len(scores)))
    ends = y["event"] | competing_of(y)
    _multiply_steps(
        free[1:], events, horizons.searchsorted(y["time"]), y["event"], ends, risk, first, last, scores, radii
    )
    return 1 - (free[:-1].cumprod(axis=0) * events).cumsum(axis=0)[position]


@njit(cache=True, error_model="numpy")
def _multiply_steps(
    free: Floats,
    events: Floats,
    period: Indices,
    event: NDArray[np.bool_],
    ends: NDArray[np.bool_],
    risk: Floats,
    first: Indices,
    last: Indices,
    scores: Floats,
    radii: Floats,
) -> None:
    """For each period and score, the chances of getting through it, and of the event in it.

    Patients come latest first, censored ahead of tied events. Taken one by one, ties give the same product.
    """
    at_risk = np.zeros(len(scores))
    for patient in range(len(risk)):
        near = slice(first[patient], last[patient])
        centres, widths, counts, row = scores[near], radii[near], at_risk[near], free[period[patient], near]
        own, step, is_event, chances = (
            risk[patient],
            1.0 * ends[patient],
            1.0 * event[patient],
            events[period[patient], near],
        )
        for column in range(len(centres)):
            is_neighbour = 1.0 * (abs(own - centres[column]) <= widths[column])
            counts[column] += is_neighbour
            hazard = step * is_neighbour / max(counts[column], 1.0)
            row[column] *= 1 - hazard
            chances[column] += hazard * (is_event - chances[column])
