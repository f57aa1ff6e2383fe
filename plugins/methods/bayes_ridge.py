"""Ridge regression that averages over its penalties and priors. docs/bayes-ridge.md has the maths."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from coxbench.extend import (
    Average,
    ClinicalPrior,
    CrossValidatedLikelihood,
    Floats,
    Fold,
    FoldFit,
    Genes,
    Learned,
    Linear,
    Method,
    Training,
    Traits,
    average,
    judge,
)

_TRUSTS = np.linspace(0, 1, 21)


class BayesRidge(Method):
    """Averages linear Cox models by their marginal likelihood, and shrinks the clinical effects too.

    It has nothing to tune. `members_` lists the models and their probabilities.
    `cv` and `random_state` matter only behind the pathway step.
    """

    traits = Traits(shrinks_clinical=True, bends=True, fence=0.5)

    def learn(self, training: Training) -> Learned:
        clinical, whole = ClinicalPrior(training.z, training.terms), training.whole
        fit = average(whole.sets, clinical, training.genes, training.gene_scales, training.blocks)
        members = pd.DataFrame(fit.members)
        members["probability"] = probability = softmax(members.pop("log_weight").to_numpy())
        complexity = {name: float(probability @ members[name]) for name in ("gene_variance", "single_genes")}
        predictor = Linear(fit.gamma, fit.beta)
        if training.rebuild:
            complexity["trust"] = trust = self._trust(training, clinical)
            predictor = _blend(_without_genes(whole, clinical), fit, trust)
        ranked = members.sort_values("probability", ascending=False, ignore_index=True)
        return Learned(predictor, complexity, details={"members": ranked})

    def _trust(self, training: Training, clinical: ClinicalPrior) -> float:
        """How far to go from the model without genes to the one with them, by cross-validation.

        Supergenes have seen the outcome, so their marginal likelihood overstates what they know.
        """
        criterion = CrossValidatedLikelihood(training, training.pairs(self.cv, self.seed))
        ends = [
            (_without_genes(fold, clinical), average(fold.sets, clinical, fold.genes, training.gene_scales))
            for fold in criterion.folds
        ]

        def score(trust: float) -> float:
            fits = [_as_fit(_blend(*pair, trust), fold) for pair, fold in zip(ends, criterion.folds, strict=True)]
            return judge(criterion, {}, fits).criterion

        return float(softmax([score(trust) for trust in _TRUSTS]) @ _TRUSTS)


def _without_genes(fold: Fold, clinical: ClinicalPrior) -> Floats:
    return average(fold.sets, clinical, Genes(fold.genes.values[:0]), np.ones(0)).gamma


def _blend(gamma: Floats, with_genes: Average, trust: float) -> Linear:
    return Linear(gamma + trust * (with_genes.gamma - gamma), trust * with_genes.beta)


def _as_fit(model: Linear, fold: Fold) -> FoldFit:
    return FoldFit(model(fold.z, fold.genes.values), model.gamma, lambda: model.beta, separation=False)
