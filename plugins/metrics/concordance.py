"""The share of comparable pairs in which the patient with the earlier event has the higher score."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coxbench import Metric, Prediction, Undefined
from coxbench.extend import Floats, Horizons, censoring_by_stratum, chosen_times, entries_of, kernel

type Integers = NDArray[np.intp]

TIED_WITHIN = 1e-8  # scikit-survival's tolerance


def cindex(prediction: Prediction) -> float:
    """Harrell's concordance index."""
    return _concordance(prediction, [np.ones(len(rows)) for rows in prediction.strata], np.inf)


def uno_c(prediction: Prediction, *, time: float | None = None, times: Horizons | None = None) -> float:
    """Uno's censoring-weighted concordance index, over the events before the last horizon."""
    end = np.inf if time is None and times is None else chosen_times(prediction, time, times)[-1]
    return _concordance(prediction, [one.weights for one in censoring_by_stratum(prediction)], end)


class Ranking(NamedTuple):
    """A stratum's patients from the lowest score up, and how many score below each place, or below or the same."""

    order: Integers
    below: Integers
    not_above: Integers


def rankings(prediction: Prediction, time: float) -> list[Ranking]:
    """Of `prediction.strata`, by the markers at `time`."""
    return prediction.once(_rankings, time if prediction.has_competing else 0.0)


def _rankings(prediction: Prediction, time: float) -> list[Ranking]:
    scores = [prediction.markers(np.array([time]))[rows, 0] for rows in prediction.strata]
    orders = [own.argsort() for own in scores]
    return [Ranking(order, *_tie_bounds(own[order])) for own, order in zip(scores, orders, strict=True)]


@kernel
def _tie_bounds(ranked: Floats) -> Integers:
    bounds, below, not_above = np.empty((2, len(ranked)), np.intp), 0, 0
    for place, score in enumerate(ranked):
        while ranked[below] < score - TIED_WITHIN:
            below += 1
        while not_above < len(ranked) and ranked[not_above] <= score + TIED_WITHIN:
            not_above += 1
        bounds[0, place], bounds[1, place] = below, not_above
    return bounds


def _concordance(prediction: Prediction, weights_by_stratum: list[Floats], end: float) -> float:
    """An event is compared with those at risk after it, and with earlier competing events (Wolbers et al. 2014)."""
    counts, marked_at = np.zeros(2), 0.0
    if prediction.has_competing and prediction.y["event"].any():
        marked_at = end if end < np.inf else float(np.median(prediction.y["time"][prediction.y["event"]]))
    for weights, (y, events, rank, bounds, pairs) in zip(
        weights_by_stratum, prediction.once(_later_pairs, marked_at), strict=True
    ):
        own = weights[events] * (y["time"][events] < end)
        counts += pairs @ own**2
        if prediction.has_competing:
            earlier, rivals = y["time"][::-1].searchsorted(y["time"][events]), weights * y["competing"]
            parts: list[Any] = [part[..., ::-1].copy() for part in (earlier, bounds, rank, rivals)]
            counts += _count_pairs(*parts) @ own[::-1]
    if counts[1] < 1e-9:
        raise Undefined("No test patient is known to outlive another's event.")
    return float(counts[0] / counts[1])


def _later_pairs(prediction: Prediction, marked_at: float) -> list[tuple[Any, Integers, Integers, Integers, Floats]]:
    """By stratum: the outcome, the events, every rank, the events' tie bounds, and their pairs with those at risk."""
    found = []
    for rows, (order, below, not_above) in zip(prediction.strata, rankings(prediction, marked_at), strict=True):
        y, ones, rank = prediction.y.take(rows), np.ones(len(rows)), np.empty(len(rows), np.intp)
        rank[order], events = np.arange(len(rows)), np.flatnonzero(y["event"])
        bounds, times = np.array([below[rank[events]], not_above[rank[events]]]), -y["time"][events]
        # Rows come latest first, censored ahead of tied events.
        ahead = np.maximum.accumulate(events * (np.diff(times, prepend=-np.inf) > 0))
        pairs = _count_pairs(ahead, bounds, rank, ones)
        if (entry := entries_of(y)) is not None:
            order = np.argsort(-entry)
            pairs -= _count_pairs((-entry[order]).searchsorted(times, side="right"), bounds, rank[order], ones)
        found.append((y, events, rank, bounds, pairs))
    return found


@kernel
def _count_pairs(stops: Integers, bounds: Integers, rank: Integers, weights: Floats) -> Floats:
    """For each event, the weight of the others that score lower (a tie counts half), and of all others.

    Each event is paired with the first so many others as its one of the rising `stops`. A Fenwick tree counts ranks.
    """
    tree, counts, entered, total = np.zeros(len(rank) + 1), np.zeros((2, len(stops))), 0, 0.0
    for event in range(len(stops)):
        while entered < stops[event]:
            node = rank[entered] + 1
            while node < len(tree):
                tree[node] += weights[entered]
                node += node & -node
            entered, total = entered + 1, total + weights[entered]
        lower = 0.0
        for node in (bounds[0, event], bounds[1, event]):
            while node > 0:
                lower += tree[node] / 2
                node -= node & -node
        counts[0, event], counts[1, event] = lower, total
    return counts


CINDEX = Metric(
    cindex, higher_is_better=True, handles=("entry", "competing"), title="C-index", states_gain=True, counts_pairs=True
)
UNO_C = Metric(uno_c, higher_is_better=True, handles=("competing",), display="table", title="Uno's C")
