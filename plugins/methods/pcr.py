"""Principal components regression (Bøvelstad, Nygård and Borgan 2009)."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from coxbench.cox.components import NestedPCA
from coxbench.cox.fold import Fold
from coxbench.models.estimator import parameters
from coxbench.models.path_method import ComponentPath, Count, PathMethod, count_axis
from coxbench.models.training import Training
from coxbench.models.tuning import Axis, Complexity, Path


@parameters
class PCR(PathMethod):
    """Cox regression on the first principal components of the genes.

    n_components: how many; tuned from 0 to 20 when None.
    """

    n_components: Count = None

    no_genes: ClassVar[Complexity] = {"n_components": 0}

    def axes(self, training: Training) -> list[Axis]:
        return [count_axis("n_components", 20, training)]

    def path(self, folds: Sequence[Fold], final: bool) -> Path:
        every_gene = np.arange(folds[0].genes.count)
        return ComponentPath(folds, lambda fold: NestedPCA(fold, every_gene).components, batch=20)
