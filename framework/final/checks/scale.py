"""Tells whether a patient's expression is on the training cohort's scale, and puts a cohort on it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coxbench.cox.algebra import Floats

_GENES_TO_JUDGE_NARROWNESS = 30  # a few genes can all lie near their means by chance


def mean_and_deviation(values: Floats) -> tuple[Floats, Floats]:
    """Of each column's values that are present. A constant or empty column's deviation is 0."""
    counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    mean = np.nansum(values, axis=0) / counts
    deviation = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / counts)
    return mean, np.where(deviation > 1e-12 * np.abs(mean), deviation, 0.0)


def z_scores(values: Floats, mean: Floats, deviation: Floats) -> Floats:
    """NaN in a constant column."""
    return (values - mean) / np.where(deviation > 0, deviation, np.nan)


@dataclass(frozen=True)
class ExpressionScale:
    """The training mean and standard deviation of each column that a model reads from one table.

    A patient's distance is the median, over those columns, of the absolute z-score. It depends on no other new
    patient. `usual` is the training patients' median distance, and `limits` are well outside their range.
    """

    columns: list[str]
    mean: Floats
    deviation: Floats
    usual: float
    limits: tuple[float, float]

    @classmethod
    def learn(cls, table: pd.DataFrame, columns: list[str]) -> ExpressionScale:
        mean, deviation = mean_and_deviation(values := values_of(table, columns))
        distances, genes = _distances(values, mean, deviation), np.count_nonzero(deviation)
        if not genes:
            return cls(columns, mean, deviation, 0.0, (0.0, 0.0))
        low, usual, high = np.nanquantile(distances, [0.02, 0.5, 0.98]).tolist()
        lowest = low / 2 if genes >= _GENES_TO_JUDGE_NARROWNESS else 0.0
        return cls(columns, mean, deviation, usual, (lowest, max(1.5 * high, 1 + 4 / genes**0.5)))

    def distances(self, values: Floats) -> Floats:
        """NaN for a patient who has no value to judge by."""
        return _distances(values, self.mean, self.deviation)

    def is_off(self, distances: Floats) -> np.ndarray:
        return (distances < self.limits[0]) | (distances > self.limits[1])

    def is_shifted(self, distances: Floats) -> bool:
        """Whether ten or more patients together show a difference too mild to see in one."""
        distances, genes = distances[~np.isnan(distances)], int(np.count_nonzero(self.deviation))
        if len(distances) < 10 or not self.usual:
            return False
        factor = 1.3 + 6 / (len(distances) * min(genes, 10)) ** 0.5  # correlated genes soon add no precision
        return not self.usual / factor < np.median(distances) < self.usual * factor

    def matched(self, values: Floats) -> Floats:
        """With each column's mean and deviation in this cohort made the training cohort's."""
        return self.mean + self.deviation * z_scores(values, *mean_and_deviation(values))


def _distances(values: Floats, mean: Floats, deviation: Floats) -> Floats:
    sizes = np.abs(z_scores(values, mean, deviation))
    judged = ~np.isnan(sizes).all(axis=1)
    distances = np.full(len(values), np.nan)
    if judged.any():
        distances[judged] = np.nanmedian(sizes[judged], axis=1)
    return distances


def values_of(table: pd.DataFrame, columns: list[str]) -> Floats:
    """Patients × these columns, with NaN for those that the table lacks."""
    return table.reindex(columns=columns).to_numpy(float)
