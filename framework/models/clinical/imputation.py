"""Fills in a covariate from the others, as the training rows relate them. It never sees an outcome or a gene."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from coxbench.cox.algebra import Floats, Indices

_ROUNDS = 30
_DOUBT = 5  # as if so many more patients had shown the covariates to be unrelated


@dataclass(frozen=True)
class Imputation:
    """A normal model of the numbers and of the factors' indicators. A gap gets its conditional mean.

    limits: each variable's least and greatest value.
    """

    mean: Floats
    covariance: Floats
    limits: Floats

    @classmethod
    def learn(cls, values: Floats) -> Imputation:
        """By expectation and maximisation (Little and Rubin 2002). `values` is variables × patients."""
        patients, is_known = values.shape[1], ~np.isnan(values)
        mean = np.nansum(values, axis=1) / np.maximum(is_known.sum(axis=1), 1)
        filled = np.where(is_known, values, mean[:, None])
        variance = np.square(filled - mean[:, None]).sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)
        prior = np.diag(np.where(variance > 1e-24 * mean**2, variance, 1.0))
        limits = np.array([filled.min(axis=1), filled.max(axis=1)])
        covariance, patterns = prior, list(_patterns(values))
        for _ in range(_ROUNDS if patterns else 1):
            unexplained = np.zeros_like(prior)
            for gaps, rows in patterns:
                slopes = _fill(filled, mean, covariance, gaps, rows)
                unexplained[np.ix_(gaps, gaps)] += len(rows) * (covariance[gaps] - slopes @ covariance[~gaps])[:, gaps]
            mean = filled.mean(axis=1)
            centred = filled - mean[:, None]
            covariance = (centred @ centred.T + unexplained + _DOUBT * prior) / (patients + _DOUBT)
        return cls(mean, covariance, limits)

    def apply(self, values: Floats, factors: Sequence[range]) -> Floats:
        """Numbers stay within the training range. The rows of each of the `factors` get the chances of its levels."""
        filled = values.copy()
        for gaps, rows in _patterns(values):
            _fill(filled, self.mean, self.covariance, gaps, rows)
        filled = np.where(np.isnan(values), filled.clip(*self.limits[:, :, None]), values)
        for rows_of_factor in factors:
            filled[rows_of_factor] /= np.maximum(filled[rows_of_factor].sum(axis=0), 1e-300)
        return filled


def _patterns(values: Floats) -> Iterator[tuple[np.ndarray, Indices]]:
    """Each set of variables that some patients lack, with those patients."""
    patterns, pattern_of = np.unique(np.isnan(values), axis=1, return_inverse=True)
    return ((gaps, np.flatnonzero(pattern_of == place)) for place, gaps in enumerate(patterns.T) if gaps.any())


def _fill(values: Floats, mean: Floats, covariance: Floats, gaps: np.ndarray, rows: Indices) -> Floats:
    """In place. Returns the regression of the gaps on the rest."""
    slopes = np.linalg.solve(covariance[np.ix_(~gaps, ~gaps)], covariance[np.ix_(~gaps, gaps)]).T
    values[np.ix_(gaps, rows)] = mean[gaps, None] + slopes @ (values[np.ix_(~gaps, rows)] - mean[~gaps, None])
    return slopes
