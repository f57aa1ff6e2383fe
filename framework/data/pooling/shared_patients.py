"""Finds the patients who are in two cohorts, whatever their ids and platforms.

A tumour measured twice resembles itself far more than any other does, once the patterns that all tumours share are
evened out. Where genes cannot be matched, a patient is known by outcome, and by whom in the cohort it resembles.
Where they are few, pairs of one id or of the nearest expression count if too many have one outcome for chance.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from scipy.special import bdtrc, ndtri

from coxbench.data.text.patient_ids import loose

type Floats = NDArray[np.float64]

_MOST_GENES, _FEWEST_GENES = 2000, 20
_BY_CHANCE = 1e-3  # of any false pair among those with one outcome
_CLEAR_LEAD, _LIKELY_LEAD = 4.0, 1.5  # in standard errors. Strangers with a rare kind of tumour reach 3.
_MANY = 10  # clear pairs show that the cohorts overlap, and likely ones then count too


class Tumours(NamedTuple):
    """`genes` is patients × genes. `common` has those of both cohorts, in one order. Times are in one unit."""

    genes: pd.DataFrame
    common: pd.DataFrame
    time: Floats
    event: NDArray[np.bool_]


def shared_patients(first: Tumours, second: Tumours) -> NDArray[np.intp]:
    """Pairs × 2: each shared patient's row in either cohort."""
    agree = _same_outcome(first, second)
    found = np.zeros(agree.shape, bool)
    if first.common.shape[1] >= _FEWEST_GENES:
        found = _by_genes(_ranks(first.common), _ranks(second.common), agree)
    elif first.common.shape[1]:
        distances = cdist(_ranks(first.common), _ranks(second.common))
        found = _beyond_chance(
            (distances == distances.min(axis=0)) & (distances == distances.min(axis=1)[:, None]), agree
        )
    ids = [np.array([loose(str(id)) for id in one.genes.index]) for one in (first, second)]
    found |= _beyond_chance(ids[0][:, None] == ids[1], agree) & ~found.any(axis=0) & ~found.any(axis=1, keepdims=True)
    if min(first.genes.shape + second.genes.shape) >= _FEWEST_GENES and agree.any():
        found |= _by_neighbours(first, second, agree) & ~found.any(axis=0) & ~found.any(axis=1, keepdims=True)
    return np.argwhere(found)


def _beyond_chance(pairs: NDArray[np.bool_], agree: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Two cohorts that number their patients alike have many pairs, and a few of those agree by chance."""
    limit = _BY_CHANCE / 10 if pairs.sum() > _MANY else 0.02
    is_rare = bdtrc((pairs & agree).sum() - 1, pairs.sum(), min(2 * agree.mean(), 1)) < limit
    return pairs & agree & is_rare


def _same_outcome(first: Tumours, second: Tumours) -> NDArray[np.bool_]:
    """Within the rounding of the cohort with the coarser times."""
    steps = (np.diff(np.unique(one.time.round(9))) for one in (first, second))
    slack = 0.51 * max(np.quantile(gaps, 0.05) if len(gaps) else 0 for gaps in steps)
    return (np.abs(first.time[:, None] - second.time) <= slack) & (first.event[:, None] == second.event)


def _ranks(genes: pd.DataFrame) -> Floats:
    ranks = genes.iloc[:, :: 1 + genes.shape[1] // _MOST_GENES].rank(pct=True)
    return (ranks - ranks.mean()).fillna(0).to_numpy()


def _resemblances(ranks: Floats, components: int) -> Floats:
    """Correlations between patients, in which the leading components count for no more than the next."""
    wide = ranks if (is_wide := len(ranks) <= ranks.shape[1]) else ranks.T
    last = len(wide) - 1
    squares, leading = eigh(wide @ wide.T, subset_by_index=(last - min(components, len(wide) // 3), last))
    sizes = np.sqrt(squares.clip(min=0))
    evened = wide - leading * (1 - sizes[0] / (sizes + 1e-300)) @ (leading.T @ wide)
    evened = evened if is_wide else evened.T
    evened /= np.linalg.norm(evened, axis=1, keepdims=True) + 1e-12
    resemblances = evened @ evened.T
    np.fill_diagonal(resemblances, 0)
    return resemblances


def _by_genes(ours: Floats, theirs: Floats, agree: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Each other's nearest, well ahead of either's next. Few pairs have the same outcome, so those need less."""
    everyone, size = _resemblances(np.concatenate([ours, theirs]), 100), len(ours)
    between, second = everyone[:size, size:], np.partition(everyone, -2)[:, -2]
    error = np.median(np.abs(between)) / ndtri(0.75) + 1e-12
    lead = (between - np.maximum(second[:size, None], second[size:])) / error
    is_rare = agree & (between > -error * ndtri(_BY_CHANCE / max(int(agree.sum()), 1)))
    clear = lead > np.where(between > 0.9, 0.5, np.where(is_rare, _LIKELY_LEAD, _CLEAR_LEAD))
    return clear | ((clear.sum() >= _MANY) & (lead > np.where(agree, 0, _LIKELY_LEAD)))


def _by_neighbours(first: Tumours, second: Tumours, agree: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Pairs of one outcome who resemble the same other such pairs. Each round's best sharpen the next."""
    ours, theirs = (_resemblances(_ranks(one.genes), 5) for one in (first, second))
    weights = agree / np.maximum(agree.sum(axis=0), agree.sum(axis=1, keepdims=True)).clip(1)
    for turn in range(4):
        z = np.where(agree, ours @ weights @ theirs / np.sqrt(ours**2 @ weights**2 @ theirs**2 + 1e-24), 0)
        weights = (z > 2) & (z == z.max(axis=0)) & (z == z.max(axis=1, keepdims=True))
        if not turn and (z[weights] > 3).sum() < max(
            _MANY, 0.3 * min(agree.any(axis=0).sum(), agree.any(axis=1).sum())
        ):
            return np.zeros_like(agree)
    return weights
