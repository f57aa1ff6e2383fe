"""Cross-validation folds."""

import numpy as np

from coxbench.cox.algebra import Indices
from coxbench.data.outcome import Outcome, groups_of, strata_of

type IndexPair = tuple[Indices, Indices]


def stratified_folds(y: Outcome, count: int, seed: int | np.random.Generator) -> list[IndexPair]:
    """(training, held-out) positions, with events spread evenly and groups kept together.

    The folds follow the order of the rows. There are fewer than `count` when there are fewer groups.
    """
    random, groups, strata = np.random.default_rng(seed), groups_of(y), strata_of(y)
    if groups is None:
        shuffle = random.permutation(len(y))
        keys = (shuffle, ~y["event"]) if strata is None else (shuffle, strata, ~y["event"])
        fold = np.empty(len(y), int)
        fold[np.lexsort(keys)] = np.arange(len(y)) % count
    else:
        group = np.unique(groups, return_inverse=True)[1]
        events, sizes = np.bincount(group, y["event"]), np.bincount(group)
        home, fold_events, fold_sizes = np.empty(len(sizes), int), np.zeros(count), np.zeros(count)
        for unit in np.lexsort((random.permutation(len(sizes)), -sizes, -events)):
            home[unit] = lightest = np.lexsort((fold_sizes, fold_events * (events[unit] > 0)))[0]
            fold_events[lightest] += events[unit]
            fold_sizes[lightest] += sizes[unit]
        fold = home[group]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
