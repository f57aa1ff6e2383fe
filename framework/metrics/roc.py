"""Time-dependent ROC curves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coxbench.cox.algebra import Floats, Indices, kernel
from coxbench.data.outcome import Outcome, competing_of
from coxbench.errors import CoxbenchError
from coxbench.metrics.prediction import Prediction
from coxbench.metrics.survival_curves import inverse, weighted_mean

_TILE = 256  # scores that take the walk side by side, past only the patients who are near any of them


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
    ranked = np.sort(risk)
    first = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
    scores, counts = ranked[first], np.diff(first, append=len(y))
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
    period = horizons.searchsorted(y["time"])
    kind = np.where(period < len(horizons), y["event"] + 2 * competing_of(y), 0)
    # The copies of a patient in a resample take one step together.
    first = np.flatnonzero(np.append(True, (np.diff(risk) != 0) | (np.diff(3 * period + kind) != 0)))
    patients = risk[first], np.diff(first, append=len(y)).astype(float), period[first], kind[first]
    return _multiply_steps(patients, len(horizons), scores, radii)[position]


@kernel
def _multiply_steps(
    patients: tuple[Floats, Floats, Indices, Indices], periods: int, scores: Floats, radii: Floats
) -> Floats:
    """Aalen and Johansen's estimate at the end of each period, from the chances of the event and of any within it.

    patients: their score, number of copies, period and kind: 1 for the event, 2 for a competing one, and else 0.
    They come latest first, censored ahead of tied events. Taken one by one, ties give the same product.
    """
    risk, copies, period, kind = patients
    near, survival = np.empty(len(risk) + 1, np.int64), np.empty((periods, len(scores)))
    work = np.empty((3 + 2 * periods, _TILE))  # score, radius, at risk; each period's chance of this and any event
    for start in range(0, len(scores), _TILE):
        size, low, high, count = min(_TILE, len(scores) - start), np.inf, -np.inf, 0
        for j in range(_TILE):
            work[0, j], work[1, j] = score, radius = scores[start + min(j, size - 1)], radii[start + min(j, size - 1)]
            reach = radius + 1e-12 * (abs(score) + radius)  # the slack is for rounding
            low, high = min(low, score - reach), max(high, score + reach)
            for row in range(2, len(work)):
                work[row, j] = 0.0
        for patient in range(len(risk)):
            near[np.uint32(count)] = patient
            count += (low <= risk[patient]) & (risk[patient] <= high)
        for patient in near[:count]:
            own, weight, slot = risk[patient], copies[patient], np.uint32(3 + 2 * period[patient])
            if not kind[patient]:
                for j in range(_TILE):
                    work[2, j] += weight if abs(own - work[0, j]) <= work[1, j] else 0.0
                continue
            is_event = 1.0 * (kind[patient] == 1)
            for j in range(_TILE):
                joining = weight if abs(own - work[0, j]) <= work[1, j] else 0.0
                work[2, j] = at_risk = work[2, j] + joining
                hazard = joining / max(at_risk, 1.0)
                work[slot, j] += hazard * (is_event - work[slot, j])
                work[slot + 1, j] += hazard * (1.0 - work[slot + 1, j])
        for j in range(size):
            free, spared = 1.0, 1.0
            for row in range(periods):
                survival[row, start + j] = spared = spared - free * work[3 + 2 * row, j]
                free *= 1 - work[4 + 2 * row, j]
    return survival
