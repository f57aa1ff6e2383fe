"""Univariate selection (Bøvelstad, Nygård and Borgan 2009)."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from coxbench.extend import (
    Axis,
    ComponentPath,
    Components,
    Count,
    Fold,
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
        path = ComponentPath(folds, _best_genes, batch=20)
        return lambda n_genes: path(n_genes)


def _best_genes(fold: Fold) -> Callable[[int, int], Components]:
    ranking, genes = fold.ranking, fold.genes
    return lambda _, count: Components(
        genes.values[ranking[:count]], lambda coef: scatter(ranking[: len(coef)], coef, genes.count)
    )
