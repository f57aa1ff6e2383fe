"""The lasso (Tibshirani 1997)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from coxbench.extend import (
    Amount,
    Axis,
    Fold,
    Kind,
    LassoPath,
    ModelPath,
    PathMethod,
    Training,
    largest_penalty,
    parameters,
    solver_tolerance,
)


@parameters
class Lasso(PathMethod):
    """Picks a few genes, and shrinks their weights.

    It minimises −l/n + penalty·‖β‖₁.

    penalty: on the scaled genes; tuned over 50 values, down to 0.05 of the largest, and "no genes" (inf) when None.
    stop_early: stop tuning once the cross-validated likelihood has clearly turned.
    """

    penalty: Amount = None
    stop_early: bool = True

    complexities: ClassVar[dict[str, Kind]] = {"penalty": Kind.PENALTY}
    traits = replace(PathMethod.traits, by_block=True)

    def axes(self, training: Training) -> list[Axis]:
        largest = max(largest_penalty(training.whole), 1e-12)
        penalties = (largest * 0.05 ** (np.arange(100) / 49)).tolist()
        return [Axis("penalty", penalties[:50], penalties[50:], smooth=self.stop_early)]

    def path(self, folds: Sequence[Fold], final: bool) -> ModelPath:
        return LassoPath(folds, solver_tolerance(final))
