"""Time-dependent ROC curves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coxbench.cox.algebra import Floats, Indices, kernel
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
        y = prediction.y.take(rows)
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
    ranked = risk[order := risk.argsort()]
    first = np.flatnonzero(is_first := np.append(True, ranked[1:] != ranked[:-1]))
    scores, counts, place = ranked[first], np.diff(first, append=len(y)), np.empty(len(y), np.intp)
    place[order] = is_first.cumsum() - 1
    radii = ranked[np.minimum(first + int(len(y) * span + 0.5), len(y) - 1)] - scores
    survival = _neighbour_survival(y, place, scores, radii, times)
    false_positive, true_positive = _share_above(counts * survival), _share_above(counts * (1 - survival))
    return Roc(false_positive, true_positive, np.asarray(-np.trapezoid(true_positive, false_positive)))


def _share_above(mass: Floats) -> Floats:
    above = np.zeros((len(mass), mass.shape[1] + 1))
    above[:, :-1] = mass[:, ::-1].cumsum(axis=1)[:, ::-1]
    return above * inverse(above[:, :1])


def _neighbour_survival(y: Outcome, place: Indices, scores: Floats, radii: Floats, times: Floats) -> Floats:
    """Times × scores: the chance of not having had the event, among neighbours.

    Patients are in walking order, and `place` gives each one's score.
    """
    horizons, position = np.unique(times, return_inverse=True)
    # A patient is a neighbour only to scores from `first` to before `last`. The slack is for rounding.
    reach = radii + 1e-12 * np.abs(scores).max()
    first = np.maximum.accumulate(scores + reach).searchsorted(scores)
    last = np.minimum.accumulate((scores - reach)[::-1])[::-1].searchsorted(scores, side="right")
    period = horizons.searchsorted(y["time"])
    kind = np.where(period < len(horizons), y["event"] + 2 * competing_of(y), 0)
    free, events = np.ones((len(horizons) + 1, len(scores))), np.zeros((len(horizons), len(scores)))
    _multiply_steps(free[1:], events, period, kind, place, (first, last), scores, radii)
    return 1 - (free[:-1].cumprod(axis=0) * events).cumsum(axis=0)[position]


@kernel
def _multiply_steps(
    free: Floats,
    events: Floats,
    period: Indices,
    kind: Indices,
    place: Indices,
    bounds: tuple[Indices, Indices],
    scores: Floats,
    radii: Floats,
) -> None:
    """For each period and score, the chances of getting through it, and of the event in it.

    kind: 1 for the event, 2 for a competing one, and else 0.
    Patients come latest first, censored ahead of tied events. Taken one by one, ties give the same product.
    """
    at_risk, has_competing = np.zeros(len(scores)), (kind == 2).any()
    for patient in range(len(place)):
        own, row, is_event = scores[place[patient]], period[patient], 1.0 * (kind[patient] == 1)
        near = range(np.uint32(bounds[0][place[patient]]), np.uint32(bounds[1][place[patient]]))
        if not kind[patient]:
            for j in near:
                at_risk[j] += 1.0 if abs(own - scores[j]) <= radii[j] else 0.0
            continue
        for j in near:
            is_neighbour = 1.0 if abs(own - scores[j]) <= radii[j] else 0.0
            at_risk[j] = count = at_risk[j] + is_neighbour
            hazard = is_neighbour / max(count, 1.0)
            events[row, j] += hazard * (is_event - events[row, j])
            if has_competing:
                free[row, j] *= 1 - hazard
    if not has_competing:
        for row in range(len(events)):
            for j in range(len(scores)):
                free[row, j] = 1 - events[row, j]
