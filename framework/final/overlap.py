"""Recognises a model's training patients in another cohort, without keeping their ids or their rows.

A band is up to 64 genes. A patient's z-scores in a band are cut into coarse bins, and only a 32-bit hash of the bins
is kept, pooled with everyone else's. Nothing links one patient's hashes, and none gives back a value.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.cox.algebra import Floats
from coxbench.data.outcome import Outcome
from coxbench.final.scale import mean_and_deviation, values_of, z_scores

_BANDS, _BAND_SIZE, _SMALLEST_BAND = 8, 64, 5


@dataclass(frozen=True)
class Band:
    columns: list[str]
    mean: Floats
    deviation: Floats

    def hashes(self, table: pd.DataFrame, *, own_scale: bool = False) -> NDArray[np.int64]:
        values = values_of(table, self.columns)
        z = z_scores(values, *(mean_and_deviation(values) if own_scale else (self.mean, self.deviation)))
        # Fewer genes need finer bins to tell patients apart. The offset keeps round values off the edges.
        width = max(4 / 2 ** (_BAND_SIZE / len(self.columns)), 0.01)
        bins = np.nan_to_num(np.floor(z / width + 0.0123), nan=127).clip(-30_000, 30_000).astype("<i2", order="C")
        return np.array([int.from_bytes(hashlib.blake2s(row.tobytes(), digest_size=4).digest()) for row in bins])


@dataclass(frozen=True)
class Fingerprint:
    """`tied` is the share of training events whose time is another's too: how often a time matches by chance."""

    bands: list[Band]
    hashes: list[int]
    tied: float

    @classmethod
    def learn(cls, genes: pd.DataFrame, used: list[str], y: Outcome) -> "Fingerprint":
        """The bands begin with the model's genes, since a validation table may have no others."""
        bands, hashes = [], set[int]()
        candidates = [*_bands(genes, pd.Index(used)), *_bands(genes, genes.columns.difference(used, sort=False))]
        for band in candidates[:_BANDS]:
            found, counts = np.unique(band.hashes(genes), return_counts=True)
            if (counts == 1).sum() >= 0.99 * len(genes):  # else strangers would match too
                bands.append(band)
                hashes.update(found[counts == 1].tolist())
        counts = np.unique(y["time"][y["event"]], return_counts=True)[1]
        return cls(bands, sorted(hashes), float(counts[counts > 1].sum() / counts.sum()))

    def recognises(self, table: pd.DataFrame) -> NDArray[np.bool_]:
        """Which rows have a training patient's expression, as it was or standardised anew."""
        bands = [band for band in self.bands if pd.Index(band.columns).isin(table.columns).all()]
        matches = np.zeros(len(table), int)
        for band in bands:
            matches += np.any([np.isin(band.hashes(table, own_scale=own), self.hashes) for own in (False, True)], 0)
        return matches >= (2 if len(bands) > 3 else 1)

    def shared_event_times(self, training_times: Floats, y: Outcome) -> int:
        """How many distinct event times are the training cohort's, or 0 if chance explains them."""
        from scipy.special import bdtrc

        times = np.unique(y["time"][y["event"]])
        after = np.searchsorted(training_times, times * (1 - 1e-6)).clip(max=len(training_times) - 1)
        shared = int(np.isclose(training_times[after], times, rtol=1e-6, atol=0).sum())
        # `tied` is an estimate, so allow three standard errors and a little more.
        chance = min(self.tied + 0.05 + 3 * (self.tied * (1 - self.tied) / len(training_times)) ** 0.5, 1.0)
        return shared if shared and bdtrc(shared - 1, len(times), chance) < 1e-6 else 0


def _bands(genes: pd.DataFrame, columns: pd.Index) -> list[Band]:
    """Of genes from all over the table, since neighbours may be alike."""
    columns = columns[np.random.default_rng(0).permutation(len(columns))[: 2 * _BANDS * _BAND_SIZE]]
    mean, deviation = mean_and_deviation(values_of(genes, columns.tolist()))
    varied = np.flatnonzero(deviation)
    parts = [varied[start : start + _BAND_SIZE] for start in range(0, len(varied), _BAND_SIZE)]
    return [Band(columns[part].tolist(), mean[part], deviation[part]) for part in parts if len(part) >= _SMALLEST_BAND]
