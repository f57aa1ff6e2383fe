"""Recognises a model's training patients in another cohort, by their expression or by their event times."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.cox.algebra import Floats
from coxbench.data.outcome import Outcome
from coxbench.data.units import time_factor
from coxbench.final.checks.scale import mean_and_deviation, values_of, z_scores

_MOST_GENES, _FEWEST_GENES = 256, 5
_LEVELS = np.linspace(0, 1, 21)
_NEIGHBOURS = 5
_FALSE_MATCH = 1e-6  # the chance that a stranger is taken for a training patient


@dataclass(frozen=True)
class Profiles:
    """The training patients' `ranks` (patients × columns, from 0 to 1), which no rescaling of a gene changes.

    quantiles: columns × 21, by which values become ranks.
    """

    columns: list[str]
    quantiles: Floats
    ranks: Floats

    @classmethod
    def learn(cls, genes: pd.DataFrame, used: list[str]) -> Profiles:
        """The model's genes come first, since a validation table may have no others."""
        random = np.random.default_rng(0)
        parts = (pd.Index(used), genes.columns.difference(used, sort=False))
        columns = [name for part in parts for name in random.permutation(part)[: 4 * _MOST_GENES].tolist()]
        values = values_of(genes, columns)
        quantiles = _quantiles(values)
        kept = np.flatnonzero((np.diff(quantiles) > 0).mean(axis=1) > 0.5)[:_MOST_GENES]  # ties tell nobody apart
        ranks = _ranks(values[:, kept], quantiles[kept]).round(3)
        return cls([columns[column] for column in kept], quantiles[kept], ranks)

    def recognises(self, table: pd.DataFrame) -> NDArray[np.bool_] | None:
        """The rows that lie far nearer to one training patient than to the next few, as they are or ranked anew."""
        from sklearn.neighbors import NearestNeighbors

        values = values_of(table, self.columns)
        shared = ~np.isnan(values).all(axis=0)
        if shared.sum() < _FEWEST_GENES or len(self.ranks) <= _NEIGHBOURS + 1:
            return None
        values, known = values[:, shared], self.ranks[:, shared]
        search = NearestNeighbors(algorithm="brute").fit(known)
        among_known = search.kneighbors(known[:: max(1, len(known) // 500)], _NEIGHBOURS + 1)[0][:, 1:] + 1e-9
        # In d dimensions, a stranger's nearest distance is under r times the k-th with a chance of about k·r^d.
        dimensions = 1 / max(np.median(np.log(among_known[:, -1:] / among_known[:, :-1]).mean(axis=1)), 1e-3)
        by_chance = (_FALSE_MATCH / _NEIGHBOURS) ** (1 / dimensions)
        rare = np.quantile(among_known[:, 0] / among_known[:, -1], 0.02)
        as_given, anew = (_ranks(values, by) for by in (self.quantiles[shared], _quantiles(values)))
        # On quite another scale every value is past the last quantile, and all patients would be one.
        is_usable = np.isin(as_given, (0, 1)).mean() < 0.5
        views = (search.kneighbors(ranks, _NEIGHBOURS)[0] for ranks in [anew, *[as_given] * bool(is_usable)])
        ratios = np.min([(distances[:, 0] + 1e-9) / (distances[:, -1] + 1e-9) for distances in views], axis=0)
        seen, near = ratios < min(by_chance, 0.75 * rare, 0.6), ratios < rare
        # Few genes, or a drastic change of scale, leave each match unsure. A crowd of near ones is still no chance.
        return near if near[~seen].sum() >= max(10, 0.4 * (~seen).sum()) else seen


def _quantiles(values: Floats) -> Floats:
    return pd.DataFrame(values).quantile(_LEVELS).fillna(0).to_numpy().T


def _ranks(values: Floats, quantiles: Floats) -> Floats:
    """A missing value takes the middle rank."""
    ranks = np.empty_like(values)
    for column, knots in enumerate(quantiles):
        distinct, tie = np.unique(knots, return_inverse=True)
        ranks[:, column] = np.interp(values[:, column], distinct, np.bincount(tie, _LEVELS) / np.bincount(tie))
    return np.nan_to_num(ranks, nan=0.5)


@dataclass(frozen=True)
class Bands:
    """What a model of format 1 has in place of profiles: pooled hashes of binned z-scores, in bands of genes."""

    columns: list[list[str]]
    means: list[list[float]]
    deviations: list[list[float]]
    hashes: list[int]

    def recognises(self, table: pd.DataFrame) -> NDArray[np.bool_] | None:
        matches = []
        for columns, *moments in zip(self.columns, self.means, self.deviations, strict=True):
            if pd.Index(columns).isin(table.columns).all():
                values = values_of(table, columns)
                views = (z_scores(values, *pair) for pair in (np.array(moments), mean_and_deviation(values)))
                matches.append(np.any([np.isin(_hashes(z), self.hashes) for z in views], axis=0))
        return np.sum(matches, axis=0) >= (2 if len(matches) > 3 else 1) if matches else None


def _hashes(z: Floats) -> list[int]:
    width = max(4 / 2 ** (64 / z.shape[1]), 0.01)
    bins = np.nan_to_num(np.floor(z / width + 0.0123), nan=127).clip(-30_000, 30_000).astype("<i2", order="C")
    return [int.from_bytes(hashlib.blake2s(row.tobytes(), digest_size=4).digest()) for row in bins]


@dataclass(frozen=True)
class Fingerprint:
    """Patients' data, though without their ids: it stays out of the model's file.

    tied: the share of training events whose time is another's too, and so how often a time matches by chance.
    lenders: those of the sources that the model borrowed from, by name; None for one that has none.
    """

    expression: Profiles | Bands
    event_times: Floats
    tied: float
    lenders: dict[str, Fingerprint | None] = field(default_factory=dict)

    @classmethod
    def learn(cls, genes: pd.DataFrame, used: list[str], y: Outcome) -> Fingerprint:
        times, counts = np.unique(y["time"][y["event"]], return_counts=True)
        return cls(Profiles.learn(genes, used), times, float(counts[counts > 1].sum() / counts.sum()))

    def in_unit(self, ours: str | None, theirs: str | None) -> Fingerprint:
        factor = time_factor(ours, theirs) if ours and theirs else 1.0
        lenders = {name: own and own.in_unit(ours, theirs) for name, own in self.lenders.items()}
        return replace(self, event_times=self.event_times * factor, lenders=lenders)

    def shared_event_times(self, y: Outcome) -> int:
        """How many distinct event times are the training cohort's, or 0 if chance explains them."""
        from scipy.special import bdtrc

        times, known = np.unique(y["time"][y["event"]]), self.event_times
        after = np.searchsorted(known, times * (1 - 1e-6)).clip(max=len(known) - 1)
        shared = int(np.isclose(known[after], times, rtol=1e-6, atol=0).sum())
        # `tied` is an estimate, so allow three standard errors and a little more.
        chance = min(self.tied + 0.05 + 3 * (self.tied * (1 - self.tied) / len(known)) ** 0.5, 1.0)
        return shared if shared and bdtrc(shared - 1, len(times), chance) < 1e-6 else 0
