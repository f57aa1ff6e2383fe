"""Partial least squares, after Nygård, Borgan, Lingjærde and Størvold (2008)."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from coxbench.extend import (
    Axis,
    ComponentPath,
    Count,
    Fold,
    Kind,
    ModelPath,
    PathMethod,
    Training,
    count_axis,
    parameters,
    ranked_genes,
)


@parameters
class PLS(PathMethod):
    """Cox regression on the gene components that covary most with the clinical model's residuals.

    n_components: how many; tuned from 0 to 5 when None.
    """

    n_components: Count = None

    complexities: ClassVar[dict[str, Kind]] = {"n_components": Kind.COUNT}

    def axes(self, training: Training) -> list[Axis]:
        return [count_axis("n_components", 5, training)]

    def path(self, folds: Sequence[Fold], final: bool) -> ModelPath:
        every_gene = np.arange(folds[0].genes.count)
        return ComponentPath(folds, lambda fold: ranked_genes(fold, every_gene).partial_least_squares, batch=5)
