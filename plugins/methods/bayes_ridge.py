"""Ridge regression that averages over its penalties and priors. docs/bayes-ridge.md has the maths."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from coxbench import Cohort, Schema
from coxbench.extend import (
    Average,
    Citation,
    ClinicalPrior,
    CrossValidatedLikelihood,
    Floats,
    Fold,
    FoldFit,
    Genes,
    Learned,
    Linear,
    Loan,
    Method,
    Training,
    Traits,
    average,
    judge,
    loans_from,
    parameters,
    some,
)

_TRUSTS = np.linspace(0, 1, 21)
_BORROWED = Citation("{names} took gene weights from other sources as a prior, and learned how far to trust them")
_UNCHECKED = Citation(
    "A borrowed table of gene scores cannot be checked, and must not have been computed on this cohort's patients"
)


@parameters
class BayesRidge(Method):
    """Uses all genes, averages over how far to shrink them, and shrinks the clinical effects too.

    It has nothing to tune. `members_` lists the models and their probabilities.
    `cv` and `random_state` matter only behind the pathway step.

    borrow: prior knowledge of the genes. Cohorts or a YAML file of them, a saved model, a table of scores, or a list.
    """

    borrow: Any = None

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        tables = [loan for loan in self._loans or () if loan.is_table]
        citations = (_BORROWED,) * (self.borrow is not None) + (_UNCHECKED,) * bool(tables)
        return Traits(shrinks_clinical=True, bends=True, fence=0.5, of_genes=("borrow",), citations=citations)

    @property
    def _loans(self) -> tuple[Loan, ...] | None:
        """Once the sources have been read."""
        is_read = isinstance(self.borrow, tuple) and all(isinstance(loan, Loan) for loan in self.borrow)
        return self.borrow if is_read else None

    @property
    def lenders(self) -> dict[str, Any]:
        found = [(name, known) for loan in self._loans or () for name, known in loan.patients.items()]
        return {name + f" #{place}" * (name in dict(found[:place])): known for place, (name, known) in enumerate(found)}

    def bound_to(self, cohort: Cohort) -> Self:
        if self.borrow is None or self._loans is not None:
            return self
        return self.set_params(borrow=loans_from(self.borrow, cohort, BayesRidge(clip=self.clip, ties=self.ties)))

    def match(self, schema: Schema) -> str:
        sizes = (f"{loan.name} ({len(loan.weights):,} genes)" for loan in self._loans or ())
        unchecked = f" {_UNCHECKED.sentence}." * (_UNCHECKED in self.traits.citations)
        return super().match(schema) or f"Borrowing from {some(sizes, 10)}.{unchecked}" * bool(self._loans)

    def _loans_for(self, training: Training) -> tuple[Loan, ...]:
        """Outside a study, the sources are read for the training patients."""
        if self.borrow is None or not training.genes.count:
            return ()
        if self._loans is not None:
            return self._loans
        X = pd.DataFrame(training.genes.values.T, columns=training.gene_names)
        cohort = Cohort(X, training.y, gene_map=training.schema.gene_map, blocks=training.schema.blocks)
        return replace(self).bound_to(cohort)._loans or ()

    def learn(self, training: Training) -> Learned:
        clinical, whole = ClinicalPrior(training.z, training.terms), training.whole
        loans = self._loans_for(training)
        lent = np.array([loan.on(training) for loan in loans]) if loans else None
        fit = average(whole.sets, clinical, training.genes, training.gene_scales, training.blocks, lent)
        members = pd.DataFrame(fit.members)
        members["probability"] = probability = softmax(members.pop("log_weight").to_numpy())
        complexity = {name: float(probability @ members[name]) for name in ("gene_variance", "single_genes")}
        complexity |= {f"trust_{loan.name}": float(trust) for loan, trust in zip(loans, fit.trust, strict=True)}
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
