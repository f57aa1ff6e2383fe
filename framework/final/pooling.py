"""A baseline hazard that can be shared.

Each step of Breslow's estimate is one over the risk of those still alive, so two steps tell whose death lies between
them. Here the hazard is kept only at round times, with several events between any two, and to three digits.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from coxbench.cox.algebra import Floats
from coxbench.cox.baseline import NO_STRATA, Baseline
from coxbench.data.outcome import Outcome, strata_of
from coxbench.data.units import DAYS_IN

FEWEST_EVENTS = 2
_MOST_STEPS = 400  # of the finest grid


def pooled_baseline(exact: Baseline, y: Outcome | None, horizons: Sequence[float], time_unit: str | None) -> Baseline:
    """A stratum with a single event gets no curve. Without the outcome `y`, each step counts as one event."""
    curves = {}
    for label, (events, _) in exact.curves.items():
        if y is not None:
            strata = strata_of(y)
            events = np.sort(y["time"][y["event"] & ((NO_STRATA if strata is None else strata) == label)])
        if not len(events):
            curves[label] = events, events
        elif len(events) > 1 or not exact.stratified:
            years, *finer = _grids(events[-1] or 1.0, time_unit)
            knots = _knots(events, np.concatenate([horizons, years]), np.concatenate([years, *finer]))
            curves[label] = knots, _fitted(partial(exact.hazard, label), knots, np.concatenate([horizons, years]))
    return Baseline(curves, exact.stratified, pooled=True)


def _knots(events: Floats, usual: Floats, others: Floats) -> Floats:
    """Each time in turn is kept if it leaves no lone event on either side. Only `usual` ones may leave none."""
    knots, counts = [0.0, np.inf], [0, len(events)]
    for number, time in enumerate(np.concatenate([usual, others])):
        place, count = np.searchsorted(knots, time), np.searchsorted(events, time, side="right")
        sides = sorted([count - counts[place - 1], counts[place] - count])
        may_be_empty = number < len(usual) and sides[0] == 0 and time != knots[place]
        if sides[0] >= FEWEST_EVENTS or (may_be_empty and sides[1] >= min(FEWEST_EVENTS, len(events))):
            knots.insert(place, time)
            counts.insert(place, count)
    return np.array(knots[1:-1])


def _fitted(hazard: Callable[[Floats], Floats], knots: Floats, usual: Floats) -> Floats:
    """The heights at the knots with the least squared relative error, at the `usual` times above all."""
    even = np.linspace(0, knots[-1], 2000)
    times = np.concatenate([even, knots, usual])
    exact = hazard(times)
    weights = np.concatenate([np.ones(len(even) + len(knots)), np.full(len(usual), 20.0)]) / (exact + exact.max() / 100)
    hats = np.array([np.interp(times, np.append(0.0, knots), unit) for unit in np.eye(len(knots) + 1)[1:]])
    heights = np.linalg.lstsq((hats * weights).T, exact * weights)[0]
    return np.array([float(f"{height:.3g}") for height in np.maximum.accumulate(np.maximum(heights, 0))])


def _grids(last: float, time_unit: str | None) -> Iterator[Floats]:
    """Ever finer even grids that reach past `last`: of years, quarters and months where the unit is known."""
    year = DAYS_IN["years"] / DAYS_IN[time_unit] if time_unit else 10 ** np.floor(np.log10(last))
    parts = (1, 2, 4, 12, 48, 240, 1200) if time_unit else (1, 2, 10, 20, 100)
    for step in (year / part for part in parts):
        if last / step <= _MOST_STEPS or step == year:
            yield np.array([float(f"{step * count:.12g}") for count in range(1, int(last / step) + 2)])
