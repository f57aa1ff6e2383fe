"""Supervised principal components regression (Bøvelstad, Nygård and Borgan 2009)."""

from collections.abc import Sequence
from typing import ClassVar

from coxbench.cox.components import NestedPCA
from coxbench.cox.fold import Fold
from coxbench.models.estimator import parameters
from coxbench.models.path_method import ComponentPath, Count, PathMethod, count_axis, share_axis
from coxbench.models.training import Training
from coxbench.models.tuning import Axis, Complexity, Path


@parameters
class SupervisedPCR(PathMethod):
    """Principal components regression on the genes with the best adjusted score tests.

    n_genes: how many genes; tuned from 1% to 100% of them when None.
    n_components: how many components; tuned from 0 to 10 when None.
    """

    n_genes: Count = None
    n_components: Count = None

    no_genes: ClassVar[Complexity] = {"n_genes": 0, "n_components": 0}

    def axes(self, training: Training) -> list[Axis]:
        return [share_axis(training), count_axis("n_components", 10, training)]

    def path(self, folds: Sequence[Fold], final: bool) -> Path:
        return ComponentPath(folds, lambda fold: NestedPCA(fold, fold.ranking).components, batch=10)
