"""A published signature, as a rival to the methods that learn their own."""

from typing import Self

import numpy as np
import pandas as pd

from coxbench import Cohort, CoxbenchError, Schema
from coxbench.extend import (
    Floats,
    Learned,
    Linear,
    Method,
    Training,
    Traits,
    Weights,
    match_weights,
    parameters,
    read_weights,
)


@parameters
class Signature(Method):
    """Cox regression on the covariates and one given score. Only the score's slope is learned.

    weights: a file of genes and weights, or a mapping. Genes are matched by symbol, Entrez or Ensembl id.
    column: in place of weights, the column of a precomputed score.
    per_sd: the weights are for standardised genes, and not for expression as it is.
    """

    weights: Weights | None = None
    column: str | None = None
    per_sd: bool = False

    traits = Traits(takes_genes_as_given=True)

    @property
    def scores(self) -> tuple[str, ...]:
        return () if self.column is None else (str(self.column),)

    def check_settings(self) -> None:
        super().check_settings()
        if (self.weights is None) == (self.column is None):
            raise CoxbenchError("signature needs either method.weights=FILE or method.column=NAME.")

    def bound_to(self, cohort: Cohort) -> Self:
        return self if self.weights is None else self.set_params(weights=read_weights(self.weights))

    def _matched(self, schema: Schema) -> tuple[pd.Series, float, str]:
        """The weights by column, the share of them that was found, and a line on that."""
        if self.weights is None:
            return pd.Series(1.0, self.scores), 1.0, ""
        return match_weights(read_weights(self.weights), schema)

    def features(self, schema: Schema) -> pd.Index:
        self.check_settings()
        if self.scores and self.scores[0] not in (*schema.scores, *schema.covariates, *schema.genes):
            raise CoxbenchError(f"The cohort has no score {self.column!r}. Name that column in dataset.scores.")
        return self._matched(schema)[0].index

    def match(self, schema: Schema) -> str:
        pooled = " A pool's genes are standardised, so they act as per_sd=true." * ("standardised" in schema.reading)
        return super().match(schema) if self.weights is None else f"The signature. {self._matched(schema)[2]}{pooled}"

    def given_score(self, cohort: Cohort) -> Floats:
        by_column = self._matched(cohort.schema)[0]
        genes = cohort.X[by_column.index].astype(float)
        scales = genes.std(ddof=0).clip(lower=1e-12) if self.per_sd else 1
        return ((genes - genes.mean()).fillna(0) @ (by_column / scales).fillna(0)).to_numpy()

    def learn(self, training: Training) -> Learned:
        by_column, share, _ = self._matched(training.schema)
        scales = 1 / np.maximum(training.genes.values.std(axis=1), 1e-12) if self.per_sd else training.gene_scales
        direction = by_column.reindex(training.gene_names).to_numpy() * scales
        complexity = {} if self.weights is None else {"matched": share}
        score = direction @ training.genes.values
        spread = score.std() or 1.0
        fit = training.whole.fit_with(score[None] / spread, lambda slope: slope * direction / spread)
        complexity["log_hr_per_sd"] = float(fit.beta() @ direction / (direction @ direction) * spread)
        return Learned(Linear(fit.gamma, fit.beta()), complexity, fit.separation)
