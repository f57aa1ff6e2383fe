"""Partial least squares, after Nygård, Borgan, Lingjærde and Størvold (2008)."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from coxbench.cox.components import pls_components
from coxbench.cox.fold import Fold
from coxbench.models.estimator import parameters
from coxbench.models.path_method import ComponentPath, Count, PathMethod, count_axis
from coxbench.models.training import Training
from coxbench.models.tuning import Axis, Complexity, Path


@parameters
class PLS(PathMethod):
    """Cox regression on the gene components that covary most with the clinical model's residuals.

    n_components: how many; tuned from 0 to 5 when None.
    """

    n_components: Count = None

    no_genes: ClassVar[Complexity] = {"n_components": 0}

    def axes(self, training: Training) -> list[Axis]:
        return [count_axis("n_components", 5, training)]

    def path(self, folds: Sequence[Fold], final: bool) -> Path:
        return ComponentPath(
            folds, lambda fold: lambda genes, count: pls_components(fold, np.arange(genes), count), batch=5
        )
