"""A cohort: the patients that every model of a study sees."""

import hashlib
import inspect
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from coxbench import registry
from coxbench.data.outcome import Outcome, as_outcome, groups_of, strata_of
from coxbench.data.provenance import Source
from coxbench.data.read.assemble import cohort_fields
from coxbench.data.read.expression import with_values
from coxbench.data.read.options import Choices, Names, listed
from coxbench.data.read.selection import rows_where
from coxbench.data.schema import CovariateNames, Recipe, Reminder, Schema, schema_with
from coxbench.data.text.cells import as_text
from coxbench.data.units import as_unit
from coxbench.errors import CoxbenchError, some, suggest

log = logging.getLogger("coxbench")


@dataclass(eq=False, repr=False)
class Cohort:
    """Patients with genes, chosen clinical covariates and an outcome.

    Parameters
    ----------
    X : pandas.DataFrame, shape = (n_patients, n_columns)
        Indexed by id. Text columns are factors, whose first category is the reference. Only genes may be missing.
    y : structured array, shape = (n_patients,)
        The outcome, row for row; see `make_outcome`.
    clinical : list of str
        The columns of `X` that are not genes.
    name : str
        Its name in results.
    time_unit : {"days", "weeks", "months", "years"}, optional
    gene_map : mapping, optional
        Probe to gene id, where the columns are probes.
    test_ids : list of str, optional
        The test patients, where the data prescribe one split.
    schema : Schema, optional
        That of the cohort which `X` came from, for its transform, filter and gene map.

    Attributes
    ----------
    schema : Schema
        The role of each column. `clinical`, `genes` and `gene_map` are views of it.
    notes : list of str
        What loading did: who was matched, left out or transformed.
    """

    X: pd.DataFrame
    y: Outcome
    clinical: Sequence[str] = ()
    _: KW_ONLY
    name: str = "cohort"
    time_unit: str | None = None
    gene_map: Mapping[str, str] | None = None
    test_ids: Sequence[str] | None = None
    schema: Schema = None  # type: ignore[assignment]
    notes: list[str] = field(default_factory=list)
    source: Source | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        like, names = self.schema or schema_with(self.clinical), listed(self.clinical)
        self.y, given = as_outcome(self.y), self.X
        self.X = _checked(given, names, len(self.y))
        self.time_unit = as_unit(self.time_unit) if self.time_unit else None
        if self.test_ids is not None:
            self.test_ids = [str(id) for id in self.test_ids]
            if unknown := set(self.test_ids).difference(self.X.index):
                raise CoxbenchError(f"test_ids names patients who are not in X: {some(sorted(unknown))}.")
        schema = Schema.of(self.X, names, like)
        self.schema = schema if self.gene_map is None else replace(schema, gene_map=dict(self.gene_map))
        self.gene_map, self.clinical = self.schema.gene_map, CovariateNames(names)
        self.clinical.schema = self.schema
        self.schema.mark(self.X)
        if like is None and (lost := set(Reminder.on(given).needs) - set(Reminder.on(self.X).needs)):
            log.warning("This cohort lacks the %s of the one that X came from. Use its `subset`.", some(sorted(lost)))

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
        """Join an expression table to a clinical table by patient id, and check them.

        Parameters
        ----------
        expression : pandas.DataFrame
            Patients × genes, or genes × patients.
        clinical : pandas.DataFrame, optional
            A row for each patient. Without it, `expression` holds both and the option `genes` says which is which.
        time, event, covariates : str or list of str
            Columns of the clinical table.
        gene_map : pandas.DataFrame or mapping, optional
            Probe to gene.
        name : str
        **options
            Those of the `files` dataset, such as `transform`, `event_value`, `strata` and `where`.

        Returns
        -------
        cohort : Cohort
        """
        choices = Choices.of({"time": time, "event": event, "covariates": covariates, **options})
        return cls(**cohort_fields(expression, clinical, gene_map, choices), name=name)

    def subset(self, rows: Any, *, name: str | None = None) -> "Cohort":
        """Some of the patients, with the same transform, filter and gene map.

        Parameters
        ----------
        rows : mask, positions, slice or list of ids
            A pandas Series of booleans is matched by id.
        name : str, optional
            By default, this cohort's.

        Returns
        -------
        cohort : Cohort
            Without the factor levels that none of its patients has.
        """
        positions = pd.Series(np.arange(len(self.y)), self.X.index)
        try:
            is_by_id = not isinstance(rows, slice) and (
                np.asarray(rows).dtype.kind in "OU" or (isinstance(rows, pd.Series) and rows.dtype.kind == "b")
            )
            chosen = (positions.loc if is_by_id else positions.iloc)[rows].to_numpy()
        except (AttributeError, IndexError, KeyError, TypeError, ValueError, pd.errors.IndexingError) as error:
            raise CoxbenchError(f"subset takes a mask, positions or ids of this cohort's patients: {error}") from None
        if not len(chosen):
            raise CoxbenchError(f"That subset of {self.name} has no patients.")
        X = self.X.iloc[chosen]
        for column, levels in self.schema.covariates.items():
            if levels:
                X[column] = X[column].cat.remove_unused_categories()
        tested = None if self.test_ids is None else X.index.intersection(self.test_ids).tolist()
        return replace(
            self,
            X=X,
            y=self.y[chosen],
            name=name or self.name,
            test_ids=tested if 0 < len(tested or ()) < len(X) else None,
            notes=[*self.notes, f"Kept {len(X):,} of {len(self.y):,} patients."],
        )

    @property
    def genes(self) -> pd.Index:
        return self.schema.genes

    @property
    def recipe(self) -> Recipe:
        """What `from_frames` needs to read another cohort as this one was read."""
        return self.schema.recipe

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
            [(self.X[name].iloc[order].tolist(), levels) for name, levels in self.schema.covariates.items()],
            sorted((self.gene_map or {}).items()),
            None if self.test_ids is None else sorted(self.test_ids),
            self.time_unit,
            self.schema.low_expression and self.schema.low_expression[:2],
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
    """Load a registered dataset.

    Parameters
    ----------
    dataset : str
        Its name, as `coxbench list` shows it.
    **options
        The dataset's own: `load_dataset("survset", name="chop")`. Every dataset takes `where`, which keeps the
        patients with given values of clinical columns: `where={"er": "positive"}`.

    Returns
    -------
    cohort : Cohort
    """
    entry = registry.entry("dataset", dataset)
    loader = entry.load()
    signature = inspect.signature(loader)
    source = Source.of(dataset, options)  # first, so that a file which changes while it is read counts as changed
    where = None if "where" in signature.parameters else options.pop("where", None)
    try:
        signature.bind(**options)
    except TypeError as error:
        unknown = [name for name in options if name not in signature.parameters]
        if not unknown or any(option.kind is option.VAR_KEYWORD for option in signature.parameters.values()):
            raise CoxbenchError(f"The {entry} is {error}.") from None
        hint = suggest(unknown[0], signature.parameters)
        raise CoxbenchError(f"The {entry} has no option {unknown[0]!r}. {hint}") from None
    if isinstance(cohort := loader(**options), Cohort):
        if where:
            cohort = cohort.subset(rows_where(cohort.X[cohort.clinical], where, None, cohort.notes))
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


def _describe_covariate(column: pd.Series) -> str:
    if column.nunique() == 1:
        return f"constant at {as_text(column.iloc[0])}, so it gets no weight"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return f"factor, reference {column.cat.categories[0]}; {_tally(column)}"
    summary = f"number, median {column.median():.4g}, from {column.min():.4g} to {column.max():.4g}"
    is_coded = 2 < column.nunique() <= 10 and (column % 1 == 0).all()
    return summary + (" (if these are codes, name it in dataset.categorical)" if is_coded else "")


def _tally(labels: pd.Series) -> str:
    return some((f"{label} ({count:,})" for label, count in labels.value_counts().sort_index().items()), 8)
