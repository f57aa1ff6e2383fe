"""Methods that are a path of linear models, from which cross-validation picks one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum
from functools import partial
from numbers import Real
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from coxbench.citations import CROSS_VALIDATED
from coxbench.cox.algebra import scatter
from coxbench.cox.fold import Fold, FoldFit
from coxbench.errors import CoxbenchError
from coxbench.models.fitted import Learned, Linear
from coxbench.models.method import Method
from coxbench.models.parameters import parameters
from coxbench.models.training import Training
from coxbench.models.traits import Traits
from coxbench.models.tuning.block_penalties import choose_blocks
from coxbench.models.tuning.grid import (
    Axis,
    Candidate,
    Complexity,
    Criterion,
    CrossValidatedLikelihood,
    ModelPath,
    best_of,
    fold_by_fold,
    judge,
    walk,
)
from coxbench.models.tuning.search import DEFAULT_TRIALS, Setting, check_tuner, search, trials_table

type Count = int | Sequence[int] | None
type Amount = float | Sequence[float] | None


class Kind(Enum):
    """Of a complexity, with what its values must be."""

    COUNT = "a whole number, 0 or more"  # 0 is no genes
    PENALTY = "a positive number"  # infinity is no genes
    THRESHOLD = "a positive number, or 0"  # infinity is no genes, and 0 screens none out

    def allows(self, value: Any) -> bool:
        is_number = isinstance(value, Real) and (float(value) > 0 or (value == 0 and self is not Kind.PENALTY))
        return is_number and (self is not Kind.COUNT or value % 1 == 0)


@parameters
class PathMethod(Method):
    """Each complexity is a parameter: tuned on its default axis when None, on a list when given one, else fixed.

    Subclasses declare their `complexities`, and implement `axes` and `path`.

    Parameters
    ----------
    tuner : {"grid", "optuna", "none"}, optional
        By default, the method's grid.
    trials : int, default: 30
        Optuna's budget.
    """

    tuner: str | None = None
    trials: int = DEFAULT_TRIALS

    complexities: ClassVar[dict[str, Kind]]
    traits = Traits(citations=(CROSS_VALIDATED,))

    @property
    def no_genes(self) -> Complexity:
        return {name: 0 if kind is Kind.COUNT else np.inf for name, kind in self.complexities.items()}

    @property
    def uses_optuna(self) -> bool:
        return self.tuner == "optuna"

    def check_settings(self) -> None:
        super().check_settings()
        check_tuner(self.tuner, self.trials)

    def axes(self, training: Training) -> list[Axis]:
        raise NotImplementedError

    def path(self, folds: Sequence[Fold], final: bool) -> ModelPath:
        """The path over folds that share their genes. `final` is true for the refit on all training rows."""
        raise NotImplementedError

    def criterion(self, training: Training) -> Criterion:
        return CrossValidatedLikelihood(training, training.pairs(self.cv, self.seed))

    def learn(self, training: Training) -> Learned:
        check_tuner(self.tuner, self.trials)
        given = {name: self._given(name) for name in self.no_genes}
        if self.traits.by_block and len(training.blocks) > 1 and not any(given.values()):
            return self._learn_by_block(training)
        candidates, trials = list[Candidate](), None
        if not any(gene.any() for gene in training.genes.values):
            complexity = dict(self.no_genes)
        elif all(isinstance(getattr(self, name), Real) for name in given):
            complexity = {name: values[0] for name, values in given.items()}
        else:
            candidates, trials = self._tune(training, given)
            complexity = best_of(candidates).complexity
        return replace(self._refit(training, complexity, candidates), trials=trials)

    def _refit(self, training: Training, complexity: Complexity, candidates: list[Candidate]) -> Learned:
        (fit,) = self._path([training.whole], True)(**complexity)
        fit = fit or training.whole.fit_without_genes()
        table = pd.DataFrame([{**c.complexity, "criterion": c.criterion} for c in candidates])
        separation = fit.separation or (bool(candidates) and best_of(candidates).separation)
        return Learned(Linear(fit.gamma, fit.beta()), complexity, separation, cv_results=table)

    def _learn_by_block(self, training: Training) -> Learned:
        (name,) = self.complexities
        same_folds = replace(self, cv=training.pairs(self.cv, self.seed))

        def tune(part: Training, penalties: list[float]) -> list[Candidate]:
            return same_folds._tune(part, {name: penalties})[0]

        chosen, candidates = choose_blocks(training, name, tune)
        learned = self._refit(chosen.training, chosen.best.complexity, [chosen.best])
        linear = cast(Linear, learned.predictor)
        return replace(
            learned,
            predictor=Linear(linear.gamma, scatter(chosen.genes, linear.beta, training.genes.count)),
            complexity=chosen.penalties(chosen.best, training, name),
            cv_results=candidates,
        )

    def _tune(self, training: Training, given: dict[str, list[float]]) -> tuple[list[Candidate], pd.DataFrame | None]:
        if self.tuner == "none":
            raise CoxbenchError(f"With tuner=none, give a single value for {' and '.join(given)}.")
        axes = [Axis(axis.name, given[axis.name]) if given[axis.name] else axis for axis in self.axes(training)]
        criterion = self.criterion(training)
        no_genes = None if any(given.values()) else dict(self.no_genes)
        if not self.uses_optuna:
            make_path = partial(self._path, final=False)
            path = (
                fold_by_fold(criterion.folds, make_path, axes[-1]) if training.rebuild else make_path(criterion.folds)
            )
            return walk(path, criterion, axes, no_genes), None
        space = {axis.name: given[axis.name] or _span(axis, training) for axis in axes}
        return self._search(criterion, space, no_genes)

    def _search(
        self, criterion: Criterion, space: dict[str, Any], no_genes: Complexity | None
    ) -> tuple[list[Candidate], pd.DataFrame | None]:
        """Optuna in place of the grid. Each fold has a path of its own, so that a trial can stop after any."""
        paths = [self._path([fold], False) for fold in criterion.folds]
        separated: set[str] = set()

        def criteria(setting: Setting) -> Iterator[float]:
            scores = []
            for index, path in enumerate(paths):
                if (fit := path(**setting)[0]) is not None:
                    scores.append(criterion.score(index, fit))
                    if fit.separation:
                        separated.add(repr(setting))
                yield criterion.pool(scores) if scores else -np.inf

        trials = search(space, criteria, len(paths), self.trials, self.seed)
        found = [Candidate(t.setting, t.criterion, repr(t.setting) in separated) for t in trials if t.is_complete]
        if no_genes is not None:
            found.insert(0, judge(criterion, no_genes, [fold.fit_without_genes() for fold in criterion.folds]))
        if not found:
            raise CoxbenchError("No trial could be fitted. Allow more trials, or other values.")
        return found, trials_table(trials, best_of(found).complexity)

    def _path(self, folds: Sequence[Fold], final: bool) -> ModelPath:
        """The method's path, which is neither built nor asked for a model without genes."""
        paths: list[ModelPath] = []

        def fits(**complexity: float) -> Sequence[FoldFit | None]:
            if any(complexity[name] == value for name, value in self.no_genes.items()):
                return [fold.fit_without_genes() for fold in folds]
            if not paths:
                paths.append(self.path(folds, final))
            return paths[0](**complexity)

        return fits

    def _given(self, name: str) -> list[float]:
        """The values that the user set, simplest first."""
        value: Any = getattr(self, name)
        if value is None:
            return []
        values, kind = list(np.ravel(value)), self.complexities[name]
        if not values or not all(map(kind.allows, values)):
            raise CoxbenchError(f"{name}={value!r} must be {kind.value}, a list of such, or None to tune it.")
        return sorted(map(int, values)) if kind is Kind.COUNT else sorted(map(float, values), reverse=True)


def _span(axis: Axis, training: Training) -> tuple[Any, ...]:
    """The range that Optuna searches. It takes in the axis's extension only where genes are few."""
    values = [*axis.values, *(axis.extension if training.genes.count < training.events else ())]
    low, high = min(values), max(values)
    return (low, high, "log") if 0 < 15 * low < high else (low, high)


def solver_tolerance(final: bool) -> float:
    """For an iterative path. Folds need only rank the candidates; the refit's coefficients are reported."""
    return 1e-9 if final else 1e-5
