"""Kaplan-Meier curves and censoring weights."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coxbench.cox.algebra import Floats, Indices
from coxbench.cox.risk_sets import life_table
from coxbench.data.outcome import Outcome, risk_sets_of, strata_of, without_strata
from coxbench.metrics.prediction import Prediction


class Steps(NamedTuple):
    """A right-continuous step function that starts at 1, and stays level after its last time."""

    times: Floats
    values: Floats

    def at(self, times: ArrayLike) -> Floats:
        return np.concatenate(([1.0], self.values))[np.searchsorted(self.times, times, side="right")]


def kaplan_meier(y: Outcome, *, of_censoring: bool = False) -> Steps:
    """The chance of no event by each time, or of no censoring. At a tie, events come before censorings."""
    times, at_risk, events, censored = life_table(risk_sets_of(without_strata(y)))
    hazard = censored / np.maximum(at_risk - events, 1) if of_censoring else events / at_risk
    return Steps(times, np.cumprod(1 - hazard))


def censoring_by_stratum(prediction: Prediction) -> Iterator[tuple[Indices, Steps]]:
    """Each of `prediction.strata` with its censoring curve: its training patients', or failing that its own."""
    training = prediction.y[:0] if prediction.y_train is None else prediction.y_train
    ours, theirs = strata_of(prediction.y), strata_of(training)
    for rows in prediction.strata:
        peers = training if ours is None or theirs is None else training[theirs == ours[rows[0]]]
        yield rows, kaplan_meier(peers if len(peers) else prediction.y[rows], of_censoring=True)


def inverse(probabilities: Floats) -> Floats:
    """Censoring weights. Past the end of follow-up, where the probability is 0, so is the weight."""
    return 1 / np.where(probabilities > 0, probabilities, np.inf)


def weighted_mean(values: list[Floats], weights: list[Floats]) -> Floats:
    """Average over strata, time by time. NaN where no stratum has weight."""
    total = np.sum(weights, axis=0)
    return np.multiply(values, weights).sum(axis=0) / np.where(total > 0, total, np.nan)
