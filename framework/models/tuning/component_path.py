"""The axes and the path of methods that fit a few unpenalised features made of genes."""

from collections.abc import Callable, Sequence
from operator import attrgetter

import numpy as np

from coxbench.cox.algebra import Indices
from coxbench.cox.cores import each
from coxbench.cox.fold import Fold, FoldFit
from coxbench.cox.solvers.components import Components, RankedGenes
from coxbench.models.sharing import is_sharing, shared
from coxbench.models.training import Training
from coxbench.models.tuning.grid import EXTENDED_BY, Axis

SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)


def ranked_genes(fold: Fold, ranking: Indices | None = None, leader: RankedGenes | None = None) -> RankedGenes:
    """Whose Gram matrices and components serve the other models of the split too."""
    return RankedGenes(fold, ranking, shared if is_sharing() else None, leader)


def leader_of(folds: Sequence[Fold]) -> RankedGenes | None:
    """The folds' mean ranking, from which each one's best genes differ by a few."""
    if len(folds) == 1:
        return None
    screens = each(attrgetter("screen"), folds, 10 * folds[0].genes.values.size)
    return RankedGenes(folds[0], np.argsort(-sum(screen.chi_square for screen in screens)))


def count_axis(name: str, default: int, training: Training) -> Axis:
    """1 to `default` unpenalised gene terms, and on until the model's terms number half the events."""
    most = min(max(training.events // 2 - len(training.z), 1), training.genes.count)
    return Axis(name, range(1, min(default, most) + 1), range(default + 1, most + 1))


def share_axis(training: Training) -> Axis:
    return Axis("n_genes", sorted({max(round(share * training.genes.count), 1) for share in SHARES}))


class ComponentPath:
    """Cox fits on the first components of each fold's first genes.

    `extractor(fold)` gives a function of (n_genes, n_components). At least `batch` components are
    extracted at once, and serve every count up to that. `leader` is that of the extractors, if they have one.
    """

    def __init__(
        self,
        folds: Sequence[Fold],
        extractor: Callable[[Fold], Callable[[int, int], Components]],
        batch: int,
        leader: RankedGenes | None = None,
    ) -> None:
        self._folds, self._batch, self._leader = folds, batch, leader
        self._extractors = each(extractor, folds, 10 * folds[0].genes.values.size)
        self._components: list[Components] = []
        self._fits: Sequence[FoldFit | None] = []
        self._n_genes = self._extracted = self._fitted = 0

    def __call__(self, n_components: int, n_genes: int | None = None) -> Sequence[FoldFit | None]:
        genes = self._folds[0].genes
        n_genes = genes.count if n_genes is None else n_genes
        if is_new := n_genes != self._n_genes or n_components > self._extracted:
            count = n_components + (self._batch if n_genes != self._n_genes else EXTENDED_BY) - 1
            if self._leader:
                self._leader.lead(n_genes)
            # What all genes have in common, such as their Gram matrix, falls to the first fold, with every core.
            alone, work = int(n_genes == genes.count), n_genes * genes.patients * count
            self._components = [extract(n_genes, count) for extract in self._extractors[:alone]]
            self._components += each(lambda extract: extract(n_genes, count), self._extractors[alone:], work)
            self._n_genes, self._extracted = n_genes, count
        if is_new or n_components < self._fitted:
            self._fits = [None] * len(self._folds)

        def fit(k: int) -> FoldFit:
            return self._components[k].fit(self._folds[k], n_components, self._fits[k])

        work = 2 * genes.patients * (n_components + 10) ** 2
        self._fits, self._fitted = each(fit, range(len(self._folds)), work), n_components
        return self._fits
