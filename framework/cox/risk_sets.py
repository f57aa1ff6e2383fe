"""Who is at risk at each event. The likelihood, the baseline, the hazards test and the metrics all start here."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coxbench.cox.algebra import Floats, Indices

TIES = ("breslow", "efron")

type Until = NDArray[np.int64] | None


class RiskSets(NamedTuple):
    """Patients in walking order: by stratum, latest time first, the censored before the events."""

    order: NDArray[np.uint32]  # each one's position in η; patients not listed do not count
    time: Floats
    event: Floats
    offset: Floats  # a known part of the log hazard, which the likelihood adds to η
    opens: NDArray[np.bool_]  # the first of a stratum
    closes: NDArray[np.int64]  # on the last event of a time, the number of events then
    efron: bool
    until: Until  # under late entry, the first position whose time one had not yet entered by


def risk_sets(
    time: ArrayLike,
    event: ArrayLike,
    strata: ArrayLike | None = None,
    ties: str = "breslow",
    rows: Indices | None = None,
    offset: ArrayLike | None = None,
    entry: ArrayLike | None = None,
) -> RiskSets:
    """Sort the patients, or those at `rows`, once for every later evaluation. Any solver on them takes the offset.

    With `entry`, a patient is at risk only after that time.
    """
    time, event = np.asarray(time, dtype=float), np.asarray(event, dtype=bool)
    stratum = np.zeros(len(time), int) if strata is None else np.unique(strata, return_inverse=True)[1]
    rows = np.arange(len(time)) if rows is None else np.asarray(rows)
    order = rows[np.lexsort((event[rows], -time[rows], stratum[rows])[: 2 if strata is None else 3])]
    time, event, stratum = time[order], event[order], stratum[order]
    opens, last = np.ones(len(order), bool), np.ones(len(order), bool)
    opens[1:] = stratum[1:] != stratum[:-1]
    last[:-1] = opens[1:] | (time[1:] != time[:-1])
    closes, so_far = np.zeros(len(order), np.int64), np.cumsum(event)[last]
    so_far[1:] -= so_far[:-1].copy()
    closes[last] = so_far
    efron = ties == "efron" and bool((closes > 1).any())
    offsets = np.zeros(len(order)) if offset is None else np.asarray(offset, dtype=float)[order]
    until = None
    if entry is not None and (entered := np.asarray(entry, dtype=float)[order]).any():
        spans = pairwise([*np.flatnonzero(opens), len(order)])
        until = np.concatenate(
            [start + (-time[start:stop]).searchsorted(-entered[start:stop]) for start, stop in spans]
        )
    return RiskSets(order.astype(np.uint32), time, event.astype(float), offsets, opens, closes, efron, until)


def until_of(sets: RiskSets) -> NDArray[np.int64]:
    """Without late entry, a patient stays to the end of the stratum."""
    if sets.until is not None:
        return sets.until
    stops = np.append(np.flatnonzero(sets.opens)[1:], len(sets.order))
    return stops[np.cumsum(sets.opens) - 1]


def by_stratum(sets: RiskSets) -> Iterator[RiskSets]:
    """In the sorted order of the strata's labels."""
    for start, stop in pairwise([*np.flatnonzero(sets.opens), len(sets.order)]):
        own = RiskSets._make(part[start:stop] if isinstance(part, np.ndarray) else part for part in sets)
        yield own if own.until is None else own._replace(until=own.until - start)


class Events:
    """One stratum's events, latest first, each with its risk set.

    Under Efron's rule the r-th of d tied events sees the risk set less r/d of those events.
    """

    def __init__(self, sets: RiskSets) -> None:
        self.positions: Indices = np.flatnonzero(sets.event)
        ends = np.flatnonzero(sets.closes)
        tied = sets.closes[ends]
        self._size, self._stop, self._tied = len(sets.order), np.repeat(ends + 1, tied), np.repeat(tied, tied)
        self._until = sets.until
        self._removed = (self._stop - 1 - self.positions) / self._tied * sets.efron

    def sums(self, values: Floats) -> Floats:
        """For each event, the sum over its risk set of `values`, whose last axis is in walking order."""
        totals = _running(values)
        joined = (1 - self._removed) * totals[..., self._stop] + self._removed * totals[..., self._stop - self._tied]
        if self._until is None:
            return joined
        leavers = np.argsort(self._until)
        return joined - _running(values[..., leavers])[..., self._until[leavers].searchsorted(self._stop)]

    def exposure(self, amounts: Floats) -> Floats:
        """For each patient, the sum of the `amounts` of the events that it was at risk for: the transpose of `sums`."""
        stops = np.concatenate([self._stop, self._stop - self._tied])
        shares = np.concatenate([(1 - self._removed) * amounts, self._removed * amounts])
        exposure = np.bincount(stops, shares, self._size + 1)[::-1].cumsum()[::-1][1:]
        if self._until is None:
            return exposure
        before_entry = np.bincount(self._stop, amounts, self._size + 2)[::-1].cumsum()[::-1][1:]
        return exposure - before_entry[self._until]


def _running(values: Floats) -> Floats:
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)


class LifeTable(NamedTuple):
    """At each distinct time, the earliest first: the patients at risk, the events, and the censored."""

    time: Floats
    at_risk: Indices
    events: Indices
    censored: Indices

    @property
    def censoring_hazard(self) -> Floats:
        return self.censored / np.maximum(self.at_risk - self.events, 1)


def life_table(sets: RiskSets) -> LifeTable:
    """Of one stratum."""
    last = np.flatnonzero(np.diff(sets.time, append=-np.inf))
    leaving = np.diff(last, prepend=-1)
    last, leaving = last[::-1], leaving[::-1]
    at_risk = last + 1 - (0 if sets.until is None else np.sort(sets.until).searchsorted(last, side="right"))
    return LifeTable(sets.time[last], at_risk, sets.closes[last], leaving - sets.closes[last])
