"""The parameters that all estimators share, and the checks of their input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from threadpoolctl import ThreadpoolController

from coxbench.cox.genes import Genes
from coxbench.cox.likelihood import TIES
from coxbench.data.outcome import as_outcome
from coxbench.errors import CoxbenchError, Declined, some, suggest
from coxbench.models.preparation import ClinicalEncoding, GeneScaling, as_table
from coxbench.models.sharing import shared
from coxbench.models.training import Training

Prepared = tuple[ClinicalEncoding, GeneScaling, Training]

COVARIATES = ("genomic", "combined", "clinical")
DEFAULT_CLIP = 0.025

Estimator = TypeVar("Estimator")


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: type[Estimator]) -> type[Estimator]:
    """Make a class's fields its keyword parameters, and leave its repr and equality to scikit-learn."""
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


_thread_pools = cache(ThreadpoolController)


def one_blas_thread() -> Any:
    """Fits alternate small products and factorisations, which threads slow down many times over."""
    return _thread_pools().limit(limits=1, user_api="blas")


def check_clip(clip: object) -> None:
    if isinstance(clip, bool) or not isinstance(clip, Real) or not 0 <= float(clip) < 0.5:
        raise CoxbenchError(f"clip={clip!r} must be a share from 0 to below 0.5, such as {DEFAULT_CLIP}. 0 is off.")


@parameters
class CohortEstimator(BaseEstimator):
    """Learns from a table of clinical covariates and genes, and a survival outcome.

    clinical: the columns of `X` that are clinical covariates. All others are genes.
    covariates: `genomic`, `combined` or `clinical`; by default `combined` if there are clinical columns.
    clip: winsorise each gene at this quantile of the training patients, and at 1 − clip. 0 turns it off.
    standardize: scale genes to unit standard deviation. They are always centred.
    ties: `breslow` or `efron`.
    random_state: seeds the folds, and whatever else is random.
    """

    clinical: Sequence[Any] | None = None
    covariates: str | None = None
    clip: float = DEFAULT_CLIP
    standardize: bool = True
    ties: str = "breslow"
    random_state: int | np.random.RandomState | None = 0

    uses_genes: ClassVar[bool] = True

    def prepare(self, X: Any, y: Any, gene_map: Mapping[Any, str] | None = None) -> Prepared:
        """Check the input, and learn its encoding and scaling."""
        table, outcome = as_table(X), as_outcome(y)
        clinical = self.clinical_columns(table)
        covariates = self._covariates(clinical)
        if self.ties not in TIES:
            raise CoxbenchError(f"ties={self.ties!r} is unknown. {suggest(self.ties, TIES)}")
        check_clip(self.clip)
        if len(table) != len(outcome):
            raise CoxbenchError(f"X has {len(table)} patients and y has {len(outcome)}.")
        if outcome["event"].sum() < 2:
            raise CoxbenchError(f"A Cox model needs at least 2 events, and the {len(outcome)} patients have fewer.")
        with_genes = covariates != "clinical"
        gene_map = (gene_map or self.probe_map(table)) if with_genes else None

        def scale_genes() -> tuple[GeneScaling, Genes]:
            columns = table.columns.delete(table.columns.get_indexer(clinical)) if clinical else table.columns
            columns = columns if with_genes else columns[:0]
            scaling, values = GeneScaling.learn(table, columns, self.standardize, self.clip, gene_map)
            if with_genes and not len(values):
                raise CoxbenchError("X has no genes, or none that the gene map names. Use the method 'clinical'.")
            return scaling, Genes(values)

        def encode() -> tuple[ClinicalEncoding, Training]:
            encoding, z = ClinicalEncoding.learn(table, [] if covariates == "genomic" else clinical)
            return encoding, Training(z, encoding.names, genes, scaling.names, outcome, self.ties, scaling.scale)

        mapping = None if gene_map is None else frozenset(gene_map.items())
        scaling, genes = shared(scale_genes, (X,), (tuple(clinical), with_genes, self.standardize, self.clip, mapping))
        encoding, training = shared(encode, (genes, y), (covariates, self.ties))
        return encoding, scaling, training

    def probe_map(self, table: pd.DataFrame) -> Mapping[Any, str] | None:
        """Column to gene, for a method that collapses probes."""
        return None

    def clinical_columns(self, table: pd.DataFrame) -> list[Any]:
        named = [self.clinical] if isinstance(self.clinical, str) else [] if self.clinical is None else self.clinical
        clinical = list(dict.fromkeys(named))
        for column in clinical:
            if column not in table.columns:
                raise CoxbenchError(f"X has no clinical column {column!r}. {suggest(column, table.columns)}")
        unnamed = [c for c in table.attrs.get("clinical", ()) if c not in clinical and c in table.columns]
        if unnamed and self.uses_genes and self.covariates != "clinical":
            raise CoxbenchError(
                f"{some(unnamed)} would be taken for genes. Pass clinical=cohort.clinical, "
                "with covariates='genomic' for a model without them."
            )
        return clinical

    def _covariates(self, clinical: list[Any]) -> str:
        covariates = (self.covariates or ("combined" if clinical else "genomic")) if self.uses_genes else "clinical"
        if covariates not in COVARIATES:
            raise CoxbenchError(f"covariates={covariates!r} is unknown. {suggest(covariates, COVARIATES)}")
        if covariates != "genomic" and not clinical:
            raise Declined(f"A {covariates} model needs clinical covariates, and `clinical` names none.")
        return covariates

    @property
    def seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name in params:
            if name not in known:
                raise CoxbenchError(f"{type(self).__name__} has no parameter {name!r}. {suggest(name, known)}")
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.input_tags.allow_nan = True, True
        return tags
