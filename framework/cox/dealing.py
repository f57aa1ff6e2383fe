"""Outcomes drawn under a Cox model, by dealing the observed times and events out to the patients anew."""

from heapq import heappop, heappush

import numpy as np
from numpy.typing import NDArray

from coxbench.cox.algebra import Floats, Indices, kernel
from coxbench.cox.likelihood import expand
from coxbench.cox.newton import CoxFit, newton
from coxbench.cox.risk_sets import RiskSets

_ROUGHLY = 0.5  # of the Newton decrement. The last step is still taken, which leaves a few percent of a standard error.


def deal(
    sets: RiskSets, eta: Floats, censoring_eta: Floats, count: int, random: np.random.Generator
) -> NDArray[np.uint32]:
    """Draws × patients, each a new `sets.order`.

    From the earliest time on, an event goes to a remaining patient of its stratum with a chance ∝ exp(η), and a
    censoring likewise (Abrahamowicz, MacKenzie and Esdaile 1996). Exponential clocks have no memory, so that patient
    is the next in one queue for each, sorted once.
    """
    clocks = random.standard_exponential((count, 2, len(sets.order)))
    clocks *= np.exp(-np.array([censoring_eta, eta])[:, sets.order])
    if sets.until is not None:
        return _merge_entering(sets, sets.until, clocks)
    ends = np.append(np.flatnonzero(sets.opens)[1:], len(sets.order)) - 1
    return _merge(sets, np.argsort(clocks), np.cumsum(sets.opens) - 1, ends)


@kernel
def _merge_entering(sets: RiskSets, until: Indices, clocks: Floats) -> NDArray[np.uint32]:
    """Patients keep their entry times, and their clocks start then, so the queues are heaps."""
    count, _, size = clocks.shape
    orders, entering = np.empty((count, size), np.uint32), np.argsort(-until)
    for draw in range(count):
        heaps, now = [[(np.inf, 0)], [(np.inf, 0)]], np.zeros(2)
        is_dealt, entered = np.zeros(size, np.bool_), 0
        for slot in range(size - 1, -1, -1):
            while entered < size and until[entering[entered]] > slot:
                for kind in range(2):
                    heappush(heaps[kind], (now[kind] + clocks[draw, kind, entering[entered]], entering[entered]))
                entered += 1
            kind = int(sets.event[slot])
            while is_dealt[heaps[kind][0][1]]:
                heappop(heaps[kind])
            now[kind], patient = heappop(heaps[kind])
            is_dealt[patient], orders[draw, slot] = True, sets.order[patient]
    return orders


@kernel
def _merge(sets: RiskSets, queues: Indices, stratum: Indices, ends: Indices) -> NDArray[np.uint32]:
    count, _, size = queues.shape
    orders, grouped = np.empty((count, size), np.uint32), np.empty((2, size), np.int64)
    for draw in range(count):
        for kind in range(2):  # each stratum's queue, from its earliest time backwards through the walking order
            free = ends.copy()
            for patient in queues[draw, kind]:
                grouped[kind, free[stratum[patient]]] = patient
                free[stratum[patient]] -= 1
        is_dealt, heads = np.zeros(size, np.bool_), np.full(2, size - 1)
        for slot in range(size - 1, -1, -1):
            kind = int(sets.event[slot])
            while is_dealt[grouped[kind, heads[kind]]]:
                heads[kind] -= 1
            is_dealt[grouped[kind, heads[kind]]] = True
            orders[draw, slot] = sets.order[grouped[kind, heads[kind]]]
    return orders


def refitted_residuals(
    sets: RiskSets, orders: NDArray[np.uint32], variables: Floats, precision: Floats, start: CoxFit
) -> tuple[Floats, Floats]:
    """For each order, the martingale residuals d − μ of the model fitted again, and the expected events μ."""
    residuals, events = np.empty(orders.shape), np.empty(orders.shape)
    by_patient = None if sets.until is None else sets.until[np.argsort(sets.order)]
    for residual, order in zip(residuals, orders, strict=True):
        dealt = RiskSets(order, *sets[1:-1], None if by_patient is None else by_patient[order])
        residual[:] = expand(dealt, newton(dealt, variables, precision, start.coef, _ROUGHLY).eta).residual
    np.put_along_axis(events, orders, sets.event, axis=1)
    return residuals, events - residuals
