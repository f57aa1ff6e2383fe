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
        return self.set_params(weights=self._weights())

    def _weights(self) -> dict[str, float] | None:
        return None if self.weights is None else read_weights(self.weights)

    def features(self, schema: Schema) -> pd.Index:
        self.check_settings()
        if weights := self._weights():
            return match_weights(weights, schema).by_column.index
        if self.scores[0] not in (*schema.scores, *schema.covariates, *schema.genes):
            raise CoxbenchError(f"The cohort has no score {self.column!r}. Name that column in dataset.scores.")
        return pd.Index(self.scores)

    def match(self, schema: Schema) -> str:
        if not (weights := self._weights()):
            return super().match(schema)
        pooled = " A pool's genes are standardised, so they act as per_sd=true." * ("standardised" in schema.reading)
        return f"The signature. {match_weights(weights, schema).summary}{pooled}"

    def given_score(self, cohort: Cohort) -> Floats:
        weights = self._weights()
        by_column = match_weights(weights, cohort.schema).by_column if weights else pd.Series(1.0, self.scores)
        genes = cohort.X[by_column.index].astype(float)
        scales = genes.std(ddof=0).clip(lower=1e-12) if self.per_sd else 1
        return ((genes - genes.mean()).fillna(0) @ (by_column / scales).fillna(0)).to_numpy()

    def learn(self, training: Training) -> Learned:
        direction, complexity = np.ones(1), {}
        if weights := self._weights():
            by_column, complexity["matched"], _ = match_weights(weights, training.schema)
            direction = by_column.reindex(training.gene_names).to_numpy() * training.gene_scales
            if self.per_sd:
                direction /= training.gene_scales * np.maximum(training.genes.values.std(axis=1), 1e-12)
        score = direction @ training.genes.values
        spread = score.std() or 1.0
        fit = training.whole.fit_with(score[None] / spread, lambda slope: slope * direction / spread)
        complexity["log_hr_per_sd"] = float(fit.beta() @ direction / (direction @ direction) * spread)
        return Learned(Linear(fit.gamma, fit.beta()), complexity, fit.separation)
