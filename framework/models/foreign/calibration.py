"""Turns any risk score into a log hazard ratio, by a Cox fit on out-of-fold scores.

The map always rises, so the ranking of patients stays the method's own, right or wrong.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from coxbench.cox.algebra import Floats, Indices
from coxbench.cox.fold import SEPARATION_PRIOR
from coxbench.cox.likelihood import log_likelihood
from coxbench.cox.newton import fit_cox
from coxbench.models.training import Training

LEAST_SLOPE = 0.01  # for a score that shows no skill, or the wrong sign


@dataclass(frozen=True)
class Standardised:
    centre: float
    scale: float

    @classmethod
    def like(cls, scores: Floats) -> Standardised:
        varies = scores.std() > 1e-12 * abs(scores.mean())
        return cls(scores.mean(), scores.std() if varies else np.inf)

    def __call__(self, scores: Floats) -> Floats:
        return (scores - self.centre) / self.scale


@dataclass(frozen=True)
class NormalScores:
    """For skewed scores, such as a forest's expected number of events. Past the knots it rises ever more slowly."""

    standardised: Standardised
    knots: Floats
    heights: Floats

    @classmethod
    def like(cls, scores: Floats) -> NormalScores:
        standardised = Standardised.like(scores)
        # Rounded, so that scores which differ by rounding alone make no cliff.
        knots, counts = np.unique(standardised(scores).round(9), return_counts=True)
        return cls(standardised, knots, ndtri((np.cumsum(counts) - counts / 2) / len(scores)))

    def __call__(self, scores: Floats) -> Floats:
        values = self.standardised(scores).round(9)
        beyond = values - np.clip(values, self.knots[0], self.knots[-1])
        return np.interp(values, self.knots, self.heights) + np.arcsinh(4 * beyond) / 4


type Shape = Callable[[Floats], Floats]

_SHAPES: tuple[Callable[[Floats], Shape], ...] = (Standardised.like, NormalScores.like)


@dataclass(frozen=True)
class Calibration:
    shape_like: Callable[[Floats], Shape]
    slope: float
    risk: Floats  # out of fold, by training patient
    loglik: float


class OutOfFold:
    """Collects held-out scores. Each fold's model has a scale of its own, which its training scores reveal."""

    def __init__(self, training: Training) -> None:
        self._training = training
        self._sums, self._counts = np.zeros((len(_SHAPES), len(training.y))), np.zeros(len(training.y))

    def add(self, scores: Floats, kept: Indices, held_out: Indices) -> None:
        self._sums[:, held_out] += [like(scores[kept])(scores[held_out]) for like in _SHAPES]
        self._counts[held_out] += 1

    def calibration(self) -> Calibration:
        """The better shape and its slope, on the patients held out so far."""
        rows = np.flatnonzero(self._counts)
        sets, found = self._training.risk_sets(rows), []
        for like, values in zip(_SHAPES, self._sums / np.maximum(self._counts, 1), strict=True):
            fit = fit_cox(sets, values, SEPARATION_PRIOR * values[rows].var())
            slope = max(float(fit.coef[0]), LEAST_SLOPE)
            found.append(Calibration(like, slope, slope * values, log_likelihood(sets, slope * values)))
        return max(found, key=lambda calibration: round(calibration.loglik, 6))
