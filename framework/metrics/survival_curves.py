"""Kaplan-Meier and Aalen-Johansen curves, and censoring weights."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coxbench.cox.algebra import Floats, Indices
from coxbench.cox.risk_sets import LifeTable, life_table, risk_sets
from coxbench.data.outcome import Outcome, competing_of, entries_of, strata_of
from coxbench.metrics.prediction import Prediction


class Steps(NamedTuple):
    """A right-continuous step function that starts at 1, and stays level after its last time."""

    times: Floats
    values: Floats

    def at(self, times: ArrayLike) -> Floats:
        return np.concatenate(([1.0], self.values))[np.searchsorted(self.times, times, side="right")]


def kaplan_meier(y: Outcome, *, of_censoring: bool = False) -> Steps:
    """The chance of no event by each time, or of no censoring. At a tie, events of any kind come before censorings."""
    table = _life_table(y, competing_of(y) & of_censoring)
    hazard = table.censoring_hazard if of_censoring else table.events / table.at_risk
    return Steps(table.time, np.cumprod(1 - hazard, dtype=np.float64))


def _life_table(y: Outcome, also: NDArray[np.bool_]) -> LifeTable:
    return life_table(risk_sets(y["time"], y["event"] | also, entry=entries_of(y)))


class Incidence(NamedTuple):
    """At each distinct time: those at risk, the chance of the event by then, and its variance."""

    times: Floats
    at_risk: Indices
    values: Floats
    variance: Floats

    def at(self, times: ArrayLike) -> Floats:
        return np.append(0.0, self.values)[np.searchsorted(self.times, times, side="right")]


def aalen_johansen(y: Outcome) -> Incidence:
    """Without competing events it is one less Kaplan-Meier, with Greenwood's variance."""
    times, at_risk, ended, _ = _life_table(y, competing_of(y))
    own = np.bincount(times.searchsorted(y["time"]), y["event"], len(times)) / at_risk
    free = np.append(1.0, np.cumprod(1 - ended / at_risk)[:-1])
    values = np.cumsum(free * own)
    # The delta method's three sums (Marubini and Valsecchi 1995), with the squares multiplied out.
    spread, link = ended / at_risk * inverse(at_risk - ended), free * own / at_risk
    first = values**2 * spread.cumsum() - 2 * values * (spread * values).cumsum() + (spread * values**2).cumsum()
    variance = first + (free * link * (1 - own)).cumsum() - 2 * (values * link.cumsum() - (link * values).cumsum())
    return Incidence(times, at_risk, values.clip(max=1), variance.clip(min=0))


class Censoring(NamedTuple):
    """One of `prediction.strata`: its rows, their outcome, the censoring curve, and its inverse at their times."""

    rows: Indices
    y: Outcome
    uncensored: Steps
    weights: Floats


def censoring_by_stratum(prediction: Prediction) -> list[Censoring]:
    """A stratum's curve is its training patients', or failing that its own."""
    return (prediction.twin or prediction).once(_censoring)


def _censoring(prediction: Prediction) -> list[Censoring]:
    training = prediction.y[:0] if prediction.y_train is None else prediction.y_train
    ours, theirs, found = strata_of(prediction.y), strata_of(training), []
    for rows in prediction.strata:
        y = prediction.y.take(rows)
        peers = training if ours is None or theirs is None else training[theirs == ours[rows[0]]]
        uncensored = kaplan_meier(peers if len(peers) else y, of_censoring=True)
        found.append(Censoring(rows, y, uncensored, inverse(uncensored.at(y["time"][::-1]))[::-1]))
    return found


def inverse(probabilities: NDArray[Any]) -> Floats:
    """Censoring weights. Past the end of follow-up, where the probability is 0, so is the weight."""
    return 1 / np.where(probabilities > 0, probabilities, np.inf)


def weighted_mean(values: list[Floats], weights: list[Floats]) -> Floats:
    """Average over strata, time by time. NaN where no stratum has weight."""
    total = np.sum(weights, axis=0)
    return np.multiply(values, weights).sum(axis=0) / np.where(total > 0, total, np.nan)
