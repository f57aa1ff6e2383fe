"""Supervised principal components (Bair and Tibshirani 2004), as R's superpc runs them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from coxbench import CoxbenchError
from coxbench.extend import (
    BAIR,
    FEWEST_GENES,
    HELD_OUT_FOLDS,
    REPEATS,
    Amount,
    Axis,
    Components,
    Criterion,
    Fold,
    FoldFit,
    HeldOut,
    IndexPair,
    Kind,
    Learned,
    ModelPath,
    PathMethod,
    RankedGenes,
    Training,
    Traits,
    count_above,
    each,
    moderated_scores,
    parameters,
    threshold_grid,
)

_TOP_GENES = 5  # kept by the highest threshold
_PAPER_COMPONENTS = 3  # Chen and Wang refit three on the test rows


@parameters
class SupervisedPCA(PathMethod):
    """Cox regression on the leading components of the genes whose moderated score passes a threshold.

    threshold: on |U| / (√I + s₀); tuned over 20 values when None, and 0 keeps every gene.
    n_components: fixed, since a refitted statistic only grows with it.
    cv, repeats: the threshold maximises the geometric mean, over the held-out rows of these folds,
        of the first component's refitted likelihood-ratio statistic.
    """

    threshold: Amount = None
    n_components: int = 1
    cv: Any = HELD_OUT_FOLDS
    repeats: int = REPEATS

    traits = Traits(own_folds=True, ablations={"threshold": 0}, citations=(BAIR,))
    complexities: ClassVar[dict[str, Kind]] = {"threshold": Kind.THRESHOLD}

    def axes(self, training: Training) -> list[Axis]:
        strengths = np.abs(moderated_scores(*training.whole.screen))
        varying = strengths[strengths > 0]
        return [Axis("threshold", threshold_grid(varying, _TOP_GENES).tolist() if len(varying) else [0.0])]

    def criterion(self, training: Training) -> Criterion:
        return _RefittedStatistic(training, training.pairs(self.cv, self.seed, self.repeats))

    def path(self, folds: Sequence[Fold], final: bool) -> ModelPath:
        screened = each(_Screened, folds, work := 10 * folds[0].genes.values.size)
        if final:
            return lambda threshold: [genes.fit(threshold, self.n_components) for genes in screened]
        return lambda threshold: each(lambda genes: genes.first_component(threshold), screened, work / 10)

    def learn(self, training: Training) -> Learned:
        if not isinstance(self.n_components, int | np.integer) or self.n_components < 1:
            raise CoxbenchError(f"n_components={self.n_components!r} must be a whole number, 1 or more.")
        learned = super().learn(training)
        if self.threshold is None and np.isinf(learned.complexity["threshold"]):
            # Scores grow with the rows. When all genes are strong, no fold reaches even the lowest threshold.
            learned = replace(
                PathMethod.learn(replace(self, threshold=0.0), training),
                cv_results=learned.cv_results,
                trials=learned.trials,
            )
        loadings, scores = np.zeros((0, training.genes.count)), np.zeros(training.genes.count)
        if training.genes.count:
            screened = _Screened(training.whole)
            scores = screened.scores
            if found := screened.components(learned.complexity["threshold"], _PAPER_COMPONENTS, 1):
                loadings = np.array([found.gene_weights(unit) for unit in np.eye(len(found.scores))])
        details = {"scores": scores, "n_components": self.n_components}
        return replace(learned, loadings=loadings, details=details)


class _Screened:
    def __init__(self, fold: Fold) -> None:
        self._fold, self.scores = fold, moderated_scores(*fold.screen)
        self._strengths = np.abs(self.scores)
        self._pca = RankedGenes(fold, np.argsort(-self._strengths))

    def components(self, threshold: float, count: int, fewest: int) -> Components | None:
        passing = count_above(self._strengths, threshold)
        return self._pca.principal(passing, count) if passing >= fewest else None

    def fit(self, threshold: float, count: int) -> FoldFit | None:
        found = self.components(threshold, count, 1)
        return found.fit(self._fold, count) if found else None

    def first_component(self, threshold: float) -> FoldFit | None:
        """With a coefficient of 1 and no clinical part, since the held-out rows refit both."""
        found = self.components(threshold, 1, min(FEWEST_GENES, self._fold.genes.count))
        if not found or not len(found.scores):
            return None
        return FoldFit(found.scores[0], np.zeros(len(self._fold.z)), lambda: found.gene_weights(np.ones(1)), False)


class _RefittedStatistic:
    def __init__(self, training: Training, pairs: Sequence[IndexPair]) -> None:
        self.folds, self._z = [training.fold(kept) for kept, _ in pairs], training.z
        self._held_out = [HeldOut(training.risk_sets(rows, "efron"), training.z) for _, rows in pairs]

    def score(self, index: int, fit: FoldFit) -> float:
        of_genes = fit.eta - fit.gamma @ self._z
        is_real = np.ptp(of_genes) > 1e-10 * np.ptp(fit.eta)  # a refit would find a slope in rounding error too
        return self._held_out[index].likelihood_ratio(of_genes * is_real)

    def pool(self, scores: Sequence[float]) -> float:
        return float(np.exp(np.mean(np.log(scores))))
