"""The half of a method that checks its input, and encodes and scales it."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd
from sklearn.base import BaseEstimator

from coxbench.cox.genes import Genes
from coxbench.cox.risk_sets import TIES
from coxbench.data.outcome import as_outcome
from coxbench.data.schema import ASSAYS, FILTER, FORMULA, Reminder, Schema, schema_with
from coxbench.errors import CoxbenchError, Declined, some, suggest
from coxbench.models.clinical.encoding import ClinicalEncoding
from coxbench.models.clinical.terms import terms_of
from coxbench.models.parameters import COVARIATES, DEFAULT_CLIP, parameters
from coxbench.models.preparation import GeneScaling, as_table
from coxbench.models.sharing import shared
from coxbench.models.training import Training
from coxbench.models.traits import Traits


class Prepared(NamedTuple):
    encoding: ClinicalEncoding
    scaling: GeneScaling
    training: Training


@parameters
class Preparer(BaseEstimator):
    """`Method` explains the parameters."""

    schema: Schema | None = None
    clinical: Sequence[Any] | None = None
    covariates: str | None = None
    curved: Sequence[Any] | None = None
    blocks: Sequence[str] | None = None
    clip: float = DEFAULT_CLIP
    standardize: bool = True
    ties: str = "breslow"

    traits = Traits()

    def prepare(self, X: Any, y: Any, probes: Callable[[Schema], Mapping[Any, str] | None] | None = None) -> Prepared:
        """Check the input, and learn its encoding and scaling. `probes` gives the map by which probes become genes."""
        table, outcome = as_table(X), as_outcome(y)
        schema = self.schema_of(table)
        covariates = self._covariates(schema)
        self._check_preparation()
        if len(table) != len(outcome):
            raise CoxbenchError(f"X has {len(table)} patients and y has {len(outcome)}.")
        if outcome["event"].sum() < 2:
            raise CoxbenchError(f"A Cox model needs at least 2 events, and the {len(outcome)} patients have fewer.")
        with_genes, curved = covariates != "clinical", () if covariates == "genomic" else self.curved_in(schema)
        if self.traits.bends and covariates != "genomic":
            lines = {term[0].label for term in terms_of(list(schema.covariates), schema.formula) if len(term) == 1}
            curved = tuple(
                name for name, levels in schema.covariates.items() if not levels and name in (*lines, *curved)
            )
        gene_map, low = (probes and probes(schema), schema.low_expression) if with_genes else (None, None)
        columns = schema.genes[:0] if not with_genes else schema.expression if probes else self.features(schema)
        low = None if self.traits.takes_genes_as_given else low
        clip = self.clip * (not self.traits.takes_genes_as_given)
        levels = {} if covariates == "genomic" else schema.covariates

        def scale_genes() -> tuple[GeneScaling, Genes]:
            scaling, values = GeneScaling.learn(
                table, columns, self.standardize, clip, gene_map, low, schema.blocks, self.traits.fence
            )
            if with_genes and not len(values):
                raise CoxbenchError("X has no genes, or none that the gene map names. Use the method 'clinical'.")
            return scaling, Genes(values)

        def encode() -> Prepared:
            encoding, z = ClinicalEncoding.learn(table, levels, schema.formula, curved, schema.impute)
            clinical, genomic = (z, encoding.names, encoding.rows), (genes, scaling.names, scaling.scale)
            return Prepared(encoding, scaling, Training(*clinical, *genomic, outcome, self.ties, schema))

        mapping = None if gene_map is None else frozenset(gene_map.items())
        chosen = None if columns is schema.genes else tuple(columns.tolist())
        settings = tuple(schema.covariates), chosen, self.standardize, clip, self.traits.fence, mapping, low and low[:2]
        scaling, genes = shared(scale_genes, (X,), settings)
        return shared(encode, (genes, y), (covariates, self.ties, curved))

    def features(self, schema: Schema) -> pd.Index:
        """The columns that it learns from, beside the covariates."""
        if self.blocks is None:
            return schema.genes
        return schema.genes[:0].append(list(schema.chosen_blocks(self.blocks).values()))

    @property
    def scores(self) -> tuple[str, ...]:
        """The columns of precomputed scores that are its features, even if they are covariates to others."""
        return ()

    def schema_of(self, table: pd.DataFrame) -> Schema:
        """The roles of these columns. Raises where they come from a cohort whose roles have been lost."""
        like, reminder = self.schema or schema_with(self.clinical), Reminder.on(table)
        known = reminder.covariates if like is None else tuple(like.covariates)
        named = [self.clinical] if isinstance(self.clinical, str) else self.clinical
        if named is None:
            named = [name for name in known if like and (name in table.columns or self.covariates != "genomic")]
        schema = Schema.of(table, [name for name in named if name not in self.scores], like)
        if like is None and self.covariates != "genomic":
            reminder.refuse_without(FORMULA)
        if self.traits.uses_genes and self.covariates != "clinical" and not self.scores:
            if unnamed := [name for name in known if name not in schema.covariates and name in table.columns]:
                raise CoxbenchError(
                    f"{some(unnamed)} would be taken for genes. Pass schema=cohort.schema, "
                    "with covariates='genomic' for a model without them."
                )
            if like is None:
                reminder.refuse_without(FILTER, ASSAYS)
        return schema

    def _covariates(self, schema: Schema) -> str:
        covariates = self.covariates or ("combined" if schema.covariates else "genomic")
        covariates = covariates if self.traits.uses_genes else "clinical"
        if covariates not in COVARIATES:
            raise CoxbenchError(f"covariates={covariates!r} is unknown. {suggest(covariates, COVARIATES)}")
        if covariates != "genomic" and not schema.covariates:
            raise Declined(f"A {covariates} model needs clinical covariates, and `clinical` names none.")
        return covariates

    def curved_in(self, schema: Schema) -> tuple[Any, ...]:
        named = tuple(self.curved) if isinstance(self.curved, list | tuple) else (self.curved,) * bool(self.curved)
        numbers = [name for name, levels in schema.covariates.items() if levels is None]
        for name in (name for name in named if name not in numbers):
            raise CoxbenchError(f"curved names {name!r}, which is no numeric covariate. {suggest(name, numbers)}")
        return named

    def _check_preparation(self) -> None:
        if self.ties not in TIES:
            raise CoxbenchError(f"ties={self.ties!r} is unknown. {suggest(self.ties, TIES)}")
        if isinstance(self.clip, bool) or not isinstance(self.clip, Real) or not 0 <= self.clip < 0.5:
            raise CoxbenchError(f"clip={self.clip!r} must be a share from 0 to below 0.5, such as {DEFAULT_CLIP}.")
