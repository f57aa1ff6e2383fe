"""Training and test sets. Split i depends on the seed, i, the sorted ids, the events and the training size."""

import logging
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.cohort import Cohort
from coxbench.data.outcome import Outcome, groups_of, held_out_labels
from coxbench.errors import CoxbenchError
from coxbench.study.store.records import WHOLE_COHORT

log = logging.getLogger("coxbench")

type Rows = NDArray[np.intp]

TRAIN_SHARE = 2 / 3
MOST_SPLITS = 100_000


@dataclass(frozen=True)
class Design:
    """How a cohort is split: at `random`, `by_group` with one left out at a time, or as `given` in the data."""

    scheme: Literal["random", "by_group", "given"]
    seed: int
    train_size: int | None = None
    draws: tuple[int, ...] = ()  # of random splits: the draw behind each, since one that repeats another is skipped

    def rows(self, cohort: Cohort, split: int) -> tuple[Rows, Rows]:
        """Training and test rows of a cohort whose rows are in the order of their ids."""
        if split == WHOLE_COHORT:
            tested = np.zeros(len(cohort.y), dtype=bool)
        elif split < WHOLE_COHORT:
            tested = _units(cohort.y, by_group=True) != WHOLE_COHORT - 1 - split
        elif self.scheme == "given":
            tested = cohort.X.index.isin(cohort.test_ids or ())
        elif self.scheme == "by_group":
            tested = _units(cohort.y, by_group=True) == split
        else:
            draw = self.draws[split] if self.draws else split
            tested = _draw(cohort.y, self.train_size or 0, np.random.default_rng(self._entropy(draw, 0)))
        return np.flatnonzero(~tested), np.flatnonzero(tested)

    @property
    def settings(self) -> dict[str, Any]:
        return {"scheme": self.scheme, "seed": self.seed, "train_size": self.train_size}

    def fit_seed(self, split: int) -> int:
        """For the folds and whatever else is random inside one training set."""
        return int(self._entropy(split, 1).generate_state(1)[0] >> 1)

    def _entropy(self, split: int, purpose: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(abs(split - WHOLE_COHORT), purpose))


def choose_design(cohort: Cohort, splits: int | str, seed: int, train_size: float | None) -> tuple[Design, int]:
    """The design that a user's settings ask for, and its number of splits."""
    if not is_count(seed):
        raise CoxbenchError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    splits = "by_group" if splits == "by_study" else splits
    if splits != "by_group" and not (is_count(splits) and 1 <= int(splits) <= MOST_SPLITS):
        raise CoxbenchError(f"splits must be a count from 1 to {MOST_SPLITS:,}, or by_group, not {splits!r}.")
    events, units = int(cohort.y["event"].sum()), int(_units(cohort.y, by_group=splits == "by_group").max()) + 1
    if events < 2:
        raise CoxbenchError(f"{cohort.name} has too few events ({events}) to both train and test a model.")
    if splits == "by_group" and held_out_labels(cohort.y) is None:
        raise CoxbenchError("splits=by_group needs groups: name their column with dataset.group.")
    if units < 2:
        raise CoxbenchError(f"All patients of {cohort.name} are in one group, so it cannot be split.")
    if splits == "by_group":
        return Design("by_group", int(seed)), units
    if cohort.test_ids is not None:
        return Design("given", int(seed)), 1
    design, distinct = Design("random", int(seed), _train_count(len(cohort.y), train_size)), dict[int, int]()
    for draw in range(int(splits)):
        distinct.setdefault(hash(design.rows(cohort, draw)[1].tobytes()), draw)
    if len(distinct) < int(splits):
        log.warning(
            "%s gave only %d different splits in %s draws. Each counts once.", cohort.name, len(distinct), splits
        )
    return replace(design, draws=tuple(distinct.values())), len(distinct)


def name_constant_covariates(cohort: Cohort, design: Design, splits: int) -> None:
    """Those that vary in the cohort, but in some training sets do not."""
    codes = {name: pd.factorize(cohort.X[name], use_na_sentinel=False)[0] for name in cohort.clinical}
    rare = {name: found for name, found in codes.items() if len(found) > np.bincount(found).max() >= len(found) / 10}
    trainings = [design.rows(cohort, split)[0] for split in range(min(splits, 1000) if rare else 0)]
    for name, found in rare.items():
        if count := sum(not np.ptp(found[rows]) for rows in trainings):
            log.warning(
                "%s does not vary in %d of %d training sets, and gets no weight there.", name, count, len(trainings)
            )


def is_count(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and int(value) >= 0


def _train_count(patients: int, size: float | None) -> int:
    size = TRAIN_SHARE if size is None else size
    count = round(size * patients) if isinstance(size, float) and 0 < size < 1 else size
    if not (is_count(count) and 2 <= count <= patients - 2):
        raise CoxbenchError(
            f"train_size={size!r} does not suit {patients} patients. "
            f"Give a count from 2 to {patients - 2}, or a share such as 0.67."
        )
    return int(count)


def _units(y: Outcome, *, by_group: bool = False) -> Rows:
    """Numbers what must stay together: what `by_group` leaves out, or each group, or else each patient alone."""
    labels = held_out_labels(y) if by_group else groups_of(y)
    return np.arange(len(y)) if labels is None else np.unique(labels, return_inverse=True)[1]


def _draw(y: Outcome, train_size: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """Marks a test set, drawn apart from the units with an event and from those without."""
    units = _units(y)
    sizes, has_event = np.bincount(units), np.bincount(units, weights=y["event"]) > 0
    order = random.permutation(len(sizes))
    with_event, without = order[has_event[order]], order[~has_event[order]]
    test_size = len(y) - train_size

    def first(candidates: Rows, patients: float, spare: int) -> Rows:
        """The leading units whose patients come nearest to that number, with `spare` on either side."""
        totals = np.concatenate([[0], np.cumsum(sizes[candidates])])
        nearest = int(np.abs(totals - patients).argmin())
        return candidates[: min(max(nearest, spare), len(candidates) - spare)]

    tested = first(with_event, sizes[with_event].sum() * test_size / len(y), spare=1)
    rest = first(without, test_size - int(sizes[tested].sum()), spare=0)
    return np.isin(units, [*tested, *(rest if len(tested) or len(rest) else without[:1])])
