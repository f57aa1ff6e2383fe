"""The share of comparable pairs in which the patient with the earlier event has the higher score."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coxbench import Metric, Prediction, Undefined
from coxbench.extend import Floats, Horizons, censoring_by_stratum, chosen_times, entries_of, kernel

Integers = NDArray[np.intp]

TIED_WITHIN = 1e-8  # scikit-survival's tolerance


def cindex(prediction: Prediction) -> float:
    """Harrell's concordance index."""
    strata = ((rows, np.ones(len(rows))) for rows in prediction.strata)
    return _concordance(prediction, strata, np.inf)


def uno_c(prediction: Prediction, *, time: float | None = None, times: Horizons | None = None) -> float:
    """Uno's censoring-weighted concordance index, over the events before the last horizon."""
    end = np.inf if time is None and times is None else chosen_times(prediction, time, times)[-1]
    return _concordance(prediction, ((one.rows, one.weights) for one in censoring_by_stratum(prediction)), end)


@kernel
def tie_bounds(ranked: Floats) -> Integers:
    """For each of the sorted scores, how many lie below it, and how many lie below or tie with it."""
    bounds, below, not_above = np.empty((2, len(ranked)), np.intp), 0, 0
    for place, score in enumerate(ranked):
        while ranked[below] < score - TIED_WITHIN:
            below += 1
        while not_above < len(ranked) and ranked[not_above] <= score + TIED_WITHIN:
            not_above += 1
        bounds[0, place], bounds[1, place] = below, not_above
    return bounds


def _concordance(prediction: Prediction, strata: Iterable[tuple[NDArray[np.integer], Floats]], end: float) -> float:
    """An event is compared with those at risk after it, and with earlier competing events (Wolbers et al. 2014)."""
    counts, markers = np.zeros(2), prediction.risk
    if prediction.has_competing and prediction.y["event"].any():
        usual = np.median(prediction.y["time"][prediction.y["event"]])
        markers = prediction.markers(np.array([end if end < np.inf else usual]))[:, 0]
    for rows, weights in strata:
        y, risk, ones = prediction.y.take(rows), markers[rows], np.ones(len(rows))
        time, events, rank = y["time"], np.flatnonzero(y["event"] & (y["time"] < end)), np.empty(len(rows), np.intp)
        rank[order := risk.argsort()] = np.arange(len(rows))
        (below, not_above), own = tie_bounds(risk[order]).take(rank[events], axis=1), weights[events]
        # Rows come latest first, censored ahead of tied events.
        ahead = events - (np.arange(len(events)) - (-time[events]).searchsorted(-time[events]))
        counts += _count_pairs(ahead, below, not_above, own**2, rank, ones)
        if (entry := entries_of(y)) is not None:
            order = np.argsort(-entry)
            not_yet = (-entry[order]).searchsorted(-time[events], side="right")
            counts -= _count_pairs(not_yet, below, not_above, own**2, rank[order], ones)
        if prediction.has_competing:
            earlier, rivals = time[::-1].searchsorted(time[events]), weights * y["competing"]
            parts: list[Any] = [part[::-1].copy() for part in (earlier, below, not_above, own, rank, rivals)]
            counts += _count_pairs(*parts)
    if counts[1] < 1e-9:
        raise Undefined("No test patient is known to outlive another's event.")
    return float(counts[0] / counts[1])


@kernel
def _count_pairs(
    stops: Integers, below: Integers, not_above: Integers, own: Floats, rank: Integers, weights: Floats
) -> Floats:
    """The weight of the pairs in which the event scores higher (a tie counts half), and of all pairs.

    Each event is paired with the first so many others as its one of the rising `stops`. A Fenwick tree counts ranks.
    """
    tree, counts, entered, total = np.zeros(len(rank) + 1), np.zeros(2), 0, 0.0
    for event in range(len(stops)):
        while entered < stops[event]:
            node = rank[entered] + 1
            while node < len(tree):
                tree[node] += weights[entered]
                node += node & -node
            entered, total = entered + 1, total + weights[entered]
        counts[1] += own[event] * total
        for node in (below[event], not_above[event]):
            while node > 0:
                counts[0] += own[event] * tree[node] / 2
                node -= node & -node
    return counts


CINDEX = Metric(
    cindex, higher_is_better=True, handles=("entry", "competing"), title="C-index", states_gain=True, counts_pairs=True
)
UNO_C = Metric(uno_c, higher_is_better=True, handles=("competing",), display="table", title="Uno's C")
