"""A cohort: the patients that every model of a study sees."""

import hashlib
import inspect
import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from coxbench import registry
from coxbench.data.assemble import cohort_fields
from coxbench.data.cells import as_text
from coxbench.data.choices import Choices, Names, Recipe, listed
from coxbench.data.expression import with_values
from coxbench.data.outcome import Outcome, as_outcome, groups_of, strata_of
from coxbench.data.source import Source
from coxbench.data.units import as_unit
from coxbench.errors import CoxbenchError, some, suggest


class GeneMap(dict[str, str]):
    """Probe to gene. pandas deep-copies `attrs` at every operation; this is shared instead."""

    def __deepcopy__(self, memo: object) -> "GeneMap":
        return self


@dataclass(eq=False, repr=False)
class Cohort:
    """Patients with genes, chosen clinical covariates and an outcome.

    X: patients (indexed by id, as text) × the clinical columns, then the genes. Factors are pandas
        categoricals whose first category is the reference. Only genes may be missing.
    y: the outcome, row for row; see `make_outcome`.
    clinical: the columns of `X` that are not genes.
    time_unit: `days`, `weeks`, `months`, `years`, or None where it is unknown.
    gene_map: probe to gene id, where the columns are probes.
    test_ids: the test patients, where the data prescribes one split.
    low_expression: a level, and the share of training patients in which a gene must reach it to be used.
    recipe: the transform and the covariates' types, by which new patients are read alike.
    notes: what loading did, in sentences with counts: who was matched, left out or transformed.
    """

    X: pd.DataFrame
    y: Outcome
    clinical: Sequence[str] = ()
    _: KW_ONLY
    name: str = "cohort"
    time_unit: str | None = None
    gene_map: Mapping[str, str] | None = None
    test_ids: Sequence[str] | None = None
    low_expression: tuple[float, float] | None = None
    recipe: Recipe = field(default_factory=Recipe)
    notes: list[str] = field(default_factory=list)
    source: Source | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.y, self.clinical = as_outcome(self.y), listed(self.clinical)
        self.X = _checked(self.X, list(self.clinical), len(self.y))
        self.time_unit = as_unit(self.time_unit) if self.time_unit else None
        if self.test_ids is not None:
            self.test_ids = [str(id) for id in self.test_ids]
            if unknown := set(self.test_ids).difference(self.X.index):
                raise CoxbenchError(f"test_ids names patients who are not in X: {some(sorted(unknown))}.")
        levels = {name: _levels(self.X[name]) for name in self.clinical}
        self.recipe = {"transform": "none", **self.recipe, "covariates": levels}
        # These follow X through any split, so that a method can tell covariates from genes.
        self.X.attrs = {
            "clinical": self.clinical,
            "gene_map": GeneMap(self.gene_map or {}),
            "low_expression": self.low_expression,
        }

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self).update({"source": None, name: value})  # once changed, it is no longer what its source gives

    @classmethod
    def from_frames(
        cls,
        expression: pd.DataFrame,
        clinical: pd.DataFrame | None = None,
        *,
        time: Names,
        event: str,
        covariates: Names = (),
        gene_map: pd.DataFrame | Mapping[str, str] | None = None,
        name: str = "cohort",
        **options: Any,
    ) -> "Cohort":
        """Join an expression table, either way round, to a clinical table by patient id, and check them.

        `options` are those of the `files` dataset, such as `transform`, `event_value` and `strata`.
        """
        choices = Choices.of({"time": time, "event": event, "covariates": covariates, **options})
        return cls(**cohort_fields(expression, clinical, gene_map, choices), name=name)

    @property
    def genes(self) -> pd.Index:
        return self.X.columns[len(self.clinical) :]

    def describe(self) -> str:
        """What was understood, for a user to check before a study."""
        time, unit = self.y["time"], self.time_unit or "(unit not stated)"
        lines = [
            self._headline(),
            f"Follow-up: median {np.median(time):.4g}, from {time.min():.4g} to {time.max():.5g} {unit}",
            *(f"Covariate {name}: {_describe_covariate(self.X[name])}" for name in self.clinical),
        ]
        for title, labels in (("Strata", strata_of(self.y)), ("Groups", groups_of(self.y))):
            if labels is not None:
                lines.append(f"{title}: {_tally(pd.Series(labels))}")
        if self.test_ids is not None:
            lines.append(f"Split: {len(time) - len(self.test_ids):,} train, {len(self.test_ids):,} test")
        return "\n  ".join([*lines, *self.notes])

    def digest(self) -> str:
        """A hash of everything that a study's results depend on. Row order, name and notes do not count."""
        order = np.argsort(self.X.index.to_numpy(dtype=str))
        about = [
            self.X.index[order].tolist(),
            self.X.columns.tolist(),
            self.y[order].tolist(),
            self.y.dtype.names,
            [(self.X[name].iloc[order].tolist(), _levels(self.X[name])) for name in self.clinical],
            sorted((self.gene_map or {}).items()),
            None if self.test_ids is None else sorted(self.test_ids),
            self.time_unit,
            self.low_expression,
        ]
        digest = hashlib.sha256(json.dumps(about, default=str).encode())
        genes = self.X.iloc[:, len(self.clinical) :].to_numpy(float)
        for rows in np.array_split(order, 1 + genes.size // 2_000_000):
            digest.update(np.ascontiguousarray(genes[rows]).data)
        return digest.hexdigest()

    def _headline(self) -> str:
        return f"{self.name}: {len(self.y):,} patients, {self.y['event'].sum():,} events, {len(self.genes):,} genes"

    def __repr__(self) -> str:
        return f"<Cohort {self._headline()}>"


def load_dataset(dataset: str, /, **options: Any) -> Cohort:
    """Load a registered dataset. Its options are keywords: `load_dataset("survset", name="chop")`."""
    entry = registry.entry("dataset", dataset)
    loader = entry.load()
    signature = inspect.signature(loader)
    try:
        signature.bind(**options)
    except TypeError as error:
        unknown = [name for name in options if name not in signature.parameters]
        if not unknown or any(option.kind is option.VAR_KEYWORD for option in signature.parameters.values()):
            raise CoxbenchError(f"The {entry} is {error}.") from None
        hint = suggest(unknown[0], signature.parameters)
        raise CoxbenchError(f"The {entry} has no option {unknown[0]!r}. {hint}") from None
    source = Source.of(dataset, options)  # first, so that a file which changes while it is read counts as changed
    if isinstance(cohort := loader(**options), Cohort):
        cohort.source = source
    return cohort


def _checked(X: pd.DataFrame, clinical: list[str], outcomes: int) -> pd.DataFrame:
    """`X` with text labels, its covariates first, and its genes in one block of floats."""
    if not isinstance(X, pd.DataFrame):
        raise CoxbenchError(f"X must be a pandas DataFrame of patients × features, not {type(X).__name__}.")
    if len(X) != outcomes or not outcomes:
        raise CoxbenchError(f"X has {len(X):,} rows and y has {outcomes:,}. Both need one row a patient.")
    X = X.set_axis(X.index.astype(str)).set_axis(X.columns.astype(str), axis=1)
    for kind, labels in (
        ("patient ids", X.index),
        ("column names", X.columns),
        ("covariates", pd.Index(clinical)),
    ):
        if not labels.is_unique:
            raise CoxbenchError(f"These {kind} repeat: {some(labels[labels.duplicated()].unique())}.")
    for name in clinical:
        if name not in X.columns:
            raise CoxbenchError(f"X has no clinical column {name!r}. {suggest(name, X.columns[:5000])}")
    genes = X.drop(columns=clinical)
    if worded := [dtype for dtype in genes.dtypes.unique() if not pd.api.types.is_numeric_dtype(dtype)]:
        names = genes.columns[[dtype in worded for dtype in genes.dtypes]]
        raise CoxbenchError(f"Genes must be numbers, unlike {some(names)}. Name them in `clinical`, or drop them.")
    values = genes.to_numpy(float)
    if (infinite := np.isinf(values).any(axis=0)).any():
        raise CoxbenchError(f"Some values of {some(genes.columns[infinite])} are infinite. Make them NaN.")
    covariates = pd.DataFrame({name: _checked_covariate(X[name]) for name in clinical}, index=X.index)
    return pd.concat([covariates, with_values(genes, values)], axis=1)


def _checked_covariate(column: pd.Series) -> pd.Series:
    is_number = pd.api.types.is_numeric_dtype(column)
    column = column.astype(float if is_number else "category")
    if (lacking := ~np.isfinite(column) if is_number else column.isna()).any():
        raise CoxbenchError(
            f"The covariate {column.name!r} is missing for {some(column.index[lacking])}. "
            "Leave those patients out, as Cohort.from_frames does."
        )
    return column


def _levels(column: pd.Series) -> list[str] | None:
    is_factor = isinstance(column.dtype, pd.CategoricalDtype)
    return [str(level) for level in column.cat.categories] if is_factor else None


def _describe_covariate(column: pd.Series) -> str:
    if column.nunique() == 1:
        return f"constant at {as_text(column.iloc[0])}, so it gets no weight"
    if levels := _levels(column):
        return f"factor, reference {levels[0]}; {_tally(column)}"
    summary = f"number, median {column.median():.4g}, from {column.min():.4g} to {column.max():.4g}"
    is_coded = 2 < column.nunique() <= 10 and (column % 1 == 0).all()
    return summary + (" (if these are codes, name it in dataset.categorical)" if is_coded else "")


def _tally(labels: pd.Series) -> str:
    return some((f"{label} ({count:,})" for label, count in labels.value_counts().sort_index().items()), 8)
