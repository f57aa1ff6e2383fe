"""The lasso (Tibshirani 1997)."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from coxbench.cox.fold import Fold
from coxbench.cox.lasso import LassoPath, largest_penalty
from coxbench.models.estimator import parameters
from coxbench.models.path_method import Amount, PathMethod, solver_tolerance
from coxbench.models.training import Training
from coxbench.models.tuning import Axis, Complexity, Path


@parameters
class Lasso(PathMethod):
    """Selects and shrinks genes: minimises −l/n + penalty·‖β‖₁.

    penalty: on the scaled genes; tuned over 50 values, down to 0.05 of the largest, and "no genes" (inf) when None.
    stop_early: stop tuning once the cross-validated likelihood has clearly turned.
    """

    penalty: Amount = None
    stop_early: bool = True

    no_genes: ClassVar[Complexity] = {"penalty": np.inf}

    def axes(self, training: Training) -> list[Axis]:
        largest = max(largest_penalty(training.whole), 1e-12)
        penalties = (largest * 0.05 ** (np.arange(100) / 49)).tolist()
        return [Axis("penalty", penalties[:50], penalties[50:], smooth=self.stop_early)]

    def path(self, folds: Sequence[Fold], final: bool) -> Path:
        return LassoPath(folds, solver_tolerance(final))
