"""Inference over splits that share patients."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc, stdtr, stdtrit

from coxbench.evidence.findings import LEVEL

ROUNDING = 1e-6  # two routes to one and the same fit differ by less


class Difference(NamedTuple):
    """Paired differences in which lower is better. `p` is one-sided; it and the interval need two splits."""

    splits: int
    won: int
    tied: int
    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


def corrected_test(differences: ArrayLike, test_to_train: float) -> Difference:
    """Nadeau and Bengio's (2003) t-test, whose variance of the mean is (1/J + m/n)·s². NaN is left out."""
    values = np.asarray(differences, dtype=float)
    values = np.where(np.abs(values) < ROUNDING, 0.0, values)[~np.isnan(values)]
    count = len(values)
    tally = Difference(count, int((values < 0).sum()), int((values == 0).sum()))
    if count < 2:
        return tally._replace(mean=float(values[0])) if count else tally
    mean, error = float(values.mean()), math.sqrt((1 / count + test_to_train) * values.var(ddof=1))
    margin = float(stdtrit(count - 1, 1 - LEVEL)) * error  # one-sided, so the interval covers 90%
    p = float(stdtr(count - 1, mean / error)) if error else float(mean >= 0)
    return tally._replace(mean=mean, low=mean - margin, high=mean + margin, p=p)


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's (1979) adjusted p-values. NaN stays NaN, and does not count as a test."""
    adjusted = np.array(p_values, dtype=float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    adjusted[order] = np.minimum(np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


class RandomEffects(NamedTuple):
    """`low` and `high` bound the mean, and `new_low` and `new_high` the effect in a new study, each with 90%.

    tau: the standard deviation between studies. `i_squared` is its share of the variance, and `p` tests it.
    """

    mean: float
    low: float
    high: float
    new_low: float
    new_high: float
    tau: float
    i_squared: float
    p: float


def random_effects(effects: NDArray[np.float64], errors: NDArray[np.float64]) -> RandomEffects:
    """DerSimonian and Laird's summary of two or more, with Knapp and Hartung's interval if that is the wider."""
    count, weights = len(effects), errors**-2.0
    q = weights @ (effects - np.average(effects, weights=weights)) ** 2
    between = max(float((q - count + 1) / (weights.sum() - weights @ weights / weights.sum())), 0.0)
    weights = 1 / (errors**2 + between)
    mean = np.average(effects, weights=weights)
    variance = max(float(weights @ (effects - mean) ** 2) / (count - 1), 1) / weights.sum()
    margin = stdtrit(count - 1, 1 - LEVEL) * variance**0.5
    reach = stdtrit(count - 2, 1 - LEVEL) * (variance + between) ** 0.5 if count > 2 else math.nan
    spread = between**0.5, 1 - (count - 1) / max(float(q), count - 1), chdtrc(count - 1, q)
    return RandomEffects(*map(float, (mean, mean - margin, mean + margin, mean - reach, mean + reach, *spread)))
