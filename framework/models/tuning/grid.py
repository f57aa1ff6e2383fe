"""The one cross-validation routine: it walks a path along a grid, with all folds in step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Protocol, cast

import numpy as np

from coxbench.cox.algebra import Floats
from coxbench.cox.fold import Fold, FoldFit
from coxbench.cox.likelihood import likelihood_at
from coxbench.models.folds import IndexPair
from coxbench.models.training import Training

type Complexity = dict[str, float]

# A path is called with a complexity as keywords. It returns a fit for each of its folds, or None where
# it has none, and keeps what helps with the next call.
type ModelPath = Callable[..., Sequence[FoldFit | None]]

# A smooth criterion has clearly turned once it has fallen this many times running, to this far below its best.
PATIENCE, MARGIN = 4, 4.0
EXTENDED_BY = 5  # candidates at a time


@dataclass(frozen=True)
class Axis:
    """The candidates for one complexity, simplest first."""

    name: str
    values: Sequence[float]
    extension: Sequence[float] = ()  # tried while the best candidate is the most complex one
    smooth: bool = False  # the walk may stop once the criterion has clearly turned


class Criterion(Protocol):
    """Judges the fits of a candidate; larger is better."""

    folds: list[Fold]

    def score(self, index: int, fit: FoldFit) -> float: ...

    def pool(self, scores: Sequence[float]) -> float: ...


class CrossValidatedLikelihood:
    """Verweij and van Houwelingen's criterion: the sum over folds of l_all(θ₋ₖ) − l₋ₖ(θ₋ₖ)."""

    def __init__(self, training: Training, pairs: Sequence[IndexPair]) -> None:
        self.folds = [training.fold(kept) for kept, _ in pairs]
        self._unions = [
            training.whole.sets
            if len(kept) + len(held_out) == len(training.y)
            else training.risk_sets(np.union1d(kept, held_out))
            for kept, held_out in pairs
        ]

    def score(self, index: int, fit: FoldFit) -> float:
        own = likelihood_at(self.folds[index].sets, fit.eta) if fit.loglik is None else fit.loglik
        return likelihood_at(self._unions[index], fit.eta) - own

    def pool(self, scores: Sequence[float]) -> float:
        return sum(scores)


@dataclass(frozen=True)
class Candidate:
    complexity: Complexity
    criterion: float
    separation: bool


def fold_by_fold(folds: Sequence[Fold], make_path: Callable[[Sequence[Fold]], ModelPath], axis: Axis) -> ModelPath:
    """For folds with genes of their own, as nested supergenes are, of which memory holds one fold's at a time.

    Each walks ahead along the last `axis`, and keeps only its linear predictors.
    """
    ahead: dict[tuple[float, ...], tuple[FoldFit | None, ...]] = {}

    def of_fold(fold: Fold, complexities: list[Complexity]) -> list[FoldFit | None]:
        path = make_path([fold])
        fits = [(one := path(**c)[0]) and one._replace(beta=partial(weights, fold, c)) for c in complexities]
        fold.genes.release()
        return fits

    def weights(fold: Fold, complexity: Complexity) -> Floats:
        return cast(FoldFit, make_path([fold])(**complexity)[0]).beta()

    def fits(**complexity: float) -> Sequence[FoldFit | None]:
        if tuple(complexity.values()) not in ahead:
            values = [*axis.values, *axis.extension]
            first = values.index(complexity[axis.name])
            run = [
                complexity | {axis.name: value} for value in values[first : max(len(axis.values), first + EXTENDED_BY)]
            ]
            found = zip(*(of_fold(fold, run) for fold in folds), strict=True)
            ahead.update(zip((tuple(c.values()) for c in run), found, strict=True))
        return ahead[tuple(complexity.values())]

    return fits


def judge(criterion: Criterion, complexity: Complexity, fits: Sequence[FoldFit | None]) -> Candidate:
    found = [(index, fit) for index, fit in enumerate(fits) if fit is not None]
    value = criterion.pool([criterion.score(index, fit) for index, fit in found]) if found else -np.inf
    return Candidate(complexity, value, any(fit.separation for _, fit in found))


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    """The first, and so the simplest, of those that tie for the best."""
    top = max(candidate.criterion for candidate in candidates)
    return next(c for c in candidates if c.criterion >= top - 1e-9 * abs(top))


def walk(path: ModelPath, criterion: Criterion, axes: Sequence[Axis], no_genes: Complexity | None) -> list[Candidate]:
    """Judge "no genes", if given, and then the grid. Only the last axis is extended or cut short."""
    candidates = []
    if no_genes is not None:
        candidates.append(judge(criterion, no_genes, [fold.fit_without_genes() for fold in criterion.folds]))
    names = [axis.name for axis in axes]
    for outer in product(*(axis.values for axis in axes[:-1])):
        for value in _values_along(axes[-1], candidates):
            complexity = dict(zip(names, (*outer, value), strict=True))
            candidates.append(judge(criterion, complexity, path(**complexity)))
    return candidates


def _values_along(axis: Axis, candidates: list[Candidate]) -> Iterator[float]:
    """The axis's values, for as long as `candidates`, which grows meanwhile, calls for more."""
    start = len(candidates)
    for value in axis.values:
        yield value
        if axis.smooth and _has_turned([candidate.criterion for candidate in candidates[start:]]):
            return
    for first in range(0, len(axis.extension), EXTENDED_BY):
        if best_of(candidates) is not candidates[-1]:
            return
        yield from axis.extension[first : first + EXTENDED_BY]


def _has_turned(criteria: list[float]) -> bool:
    recent = criteria[-PATIENCE - 1 :]
    falling = len(recent) > PATIENCE and recent == sorted(recent, reverse=True)
    return falling and recent[-1] < max(criteria) - MARGIN
