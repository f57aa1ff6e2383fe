"""Principal components regression (Bøvelstad, Nygård and Borgan 2009)."""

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
class PCR(PathMethod):
    """Cox regression on the first principal components of the genes.

    n_components: how many; tuned from 0 to 20 when None.
    """

    n_components: Count = None

    complexities: ClassVar[dict[str, Kind]] = {"n_components": Kind.COUNT}

    def axes(self, training: Training) -> list[Axis]:
        return [count_axis("n_components", 20, training)]

    def path(self, folds: Sequence[Fold], final: bool) -> ModelPath:
        every_gene = np.arange(folds[0].genes.count)
        return ComponentPath(folds, lambda fold: ranked_genes(fold, every_gene).principal, batch=20)
