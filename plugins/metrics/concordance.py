"""The share of comparable pairs in which the patient with the earlier event has the higher score."""

from collections.abc import Iterable

import numpy as np
from numba import njit
from numpy.typing import NDArray

from coxbench import Metric, Prediction, Undefined
from coxbench.extend import Floats, Horizons, censoring_by_stratum, chosen_times, inverse

Integers = NDArray[np.intp]

TIED_WITHIN = 1e-8  # scikit-survival's tolerance


def cindex(prediction: Prediction) -> float:
    """Harrell's concordance index."""
    return _concordance(prediction, ((rows, np.ones(len(rows))) for rows in prediction.strata))


def uno_c(prediction: Prediction, *, time: float | None = None, times: Horizons | None = None) -> float:
    """Uno's censoring-weighted concordance index, over the events before the last horizon."""
    end = np.inf if time is None and times is None else chosen_times(prediction, time, times)[-1]
    follow_up = prediction.y["time"]
    weights = (
        (rows, (follow_up[rows] < end) * inverse(uncensored.at(follow_up[rows])) ** 2)
        for rows, uncensored in censoring_by_stratum(prediction)
    )
    return _concordance(prediction, weights)


def tie_bounds(ranked: Floats, risk: Floats) -> tuple[Integers, Integers]:
    """How many of the sorted scores lie below each risk, and how many lie below or tie with it."""
    return ranked.searchsorted(risk - TIED_WITHIN), ranked.searchsorted(risk + TIED_WITHIN, side="right")


def _concordance(prediction: Prediction, strata: Iterable[tuple[NDArray[np.integer], Floats]]) -> float:
    concordant = comparable = 0.0
    for rows, weights in strata:
        time, event, risk = prediction.y["time"][rows], prediction.y["event"][rows], prediction.risk[rows]
        weights = weights * event
        ranked = np.sort(risk)
        beaten, outlived_by = _count_pairs(time, event, ranked.searchsorted(risk), *tie_bounds(ranked, risk))
        concordant += weights @ beaten
        comparable += weights @ outlived_by
    if not comparable:
        raise Undefined("No test patient is known to outlive another's event.")
    return concordant / comparable


@njit(cache=True)
def _count_pairs(
    time: Floats, event: NDArray[np.bool_], rank: Integers, below: Integers, not_above: Integers
) -> tuple[Floats, Floats]:
    """For each event, how many who outlive it score lower (a tie counts half), and how many outlive it.

    Patients come latest first, censored ahead of tied events. A Fenwick tree counts their ranks.
    """
    tree, beaten, outlived_by = np.zeros(len(time) + 1), np.zeros(len(time)), np.zeros(len(time))
    entered = 0
    for patient in range(len(time)):
        if not event[patient]:
            continue
        while time[entered] > time[patient] or not event[entered]:
            node = rank[entered] + 1
            while node < len(tree):
                tree[node] += 1
                node += node & -node
            entered += 1
        outlived_by[patient] = entered
        for node in (below[patient], not_above[patient]):
            while node > 0:
                beaten[patient] += tree[node] / 2
                node -= node & -node
    return beaten, outlived_by


CINDEX = Metric(cindex, higher_is_better=True, title="C-index", states_gain=True)
UNO_C = Metric(uno_c, higher_is_better=True, display="table")
