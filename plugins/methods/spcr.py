"""Supervised principal components regression (Bøvelstad, Nygård and Borgan 2009)."""

from collections.abc import Sequence
from typing import ClassVar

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
    leader_of,
    parameters,
    ranked_genes,
    share_axis,
)


@parameters
class SupervisedPCR(PathMethod):
    """Principal components regression on the genes with the best adjusted score tests.

    n_genes: how many genes; tuned from 1% to 100% of them when None.
    n_components: how many components; tuned from 0 to 10 when None.
    """

    n_genes: Count = None
    n_components: Count = None

    complexities: ClassVar[dict[str, Kind]] = {"n_genes": Kind.COUNT, "n_components": Kind.COUNT}

    def axes(self, training: Training) -> list[Axis]:
        return [share_axis(training), count_axis("n_components", 10, training)]

    def path(self, folds: Sequence[Fold], final: bool) -> ModelPath:
        leader = leader_of(folds)
        return ComponentPath(folds, lambda fold: ranked_genes(fold, leader=leader).principal, batch=10, leader=leader)
