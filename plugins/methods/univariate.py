"""Univariate selection (Bøvelstad, Nygård and Borgan 2009)."""

from collections.abc import Sequence
from typing import ClassVar

from coxbench.extend import (
    Axis,
    Count,
    Fold,
    FoldFit,
    Kind,
    ModelPath,
    PathMethod,
    Training,
    count_axis,
    parameters,
    scatter,
)


@parameters
class Univariate(PathMethod):
    """Cox regression on the genes with the best score tests, adjusted for the clinical covariates.

    n_genes: how many; tuned from 0 to 20 when None.
    """

    n_genes: Count = None

    complexities: ClassVar[dict[str, Kind]] = {"n_genes": Kind.COUNT}

    def axes(self, training: Training) -> list[Axis]:
        return [count_axis("n_genes", 20, training)]

    def path(self, folds: Sequence[Fold], final: bool) -> ModelPath:
        return lambda n_genes: [_fit_best(fold, n_genes) for fold in folds]


def _fit_best(fold: Fold, n_genes: int) -> FoldFit:
    best = fold.ranking[:n_genes]
    return fold.fit_with(fold.genes.values[best], lambda coef: scatter(best, coef, fold.genes.count))
