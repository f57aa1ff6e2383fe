"""A cohort: the patients that every model of a study sees."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coxbench import registry
from coxbench.data.checked_table import checked_table
from coxbench.data.formula import parse_formula
from coxbench.data.notes import flow_note
from coxbench.data.outcome import (
    Outcome,
    as_outcome,
    competing_of,
    entries_of,
    follow_up,
    groups_of,
    special_fields,
    strata_of,
    studies_of,
)
from coxbench.data.pooling.common_genes import Platform
from coxbench.data.pooling.concat import pooled_fields, standardised_by_study
from coxbench.data.provenance import LISTINGS, Source, file_named, read_listing
from coxbench.data.read.assemble import cohort_fields
from coxbench.data.read.options import Choices, Names, listed, with_formula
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
        Indexed by id. Text columns are factors, whose first category is the reference.
    y : structured array, shape = (n_patients,)
        The outcome, row for row; see `make_outcome`.
    clinical : list of str
        The columns of `X` that are not genes.
    name : str
        Its name in results.
    time_unit : {"days", "weeks", "months", "years"}, optional
    gene_map : mapping, optional
        Probe to gene id, where the columns are probes.
    formula : str, optional
        The clinical terms, such as "cr(age, df=3) + stage". Its columns join `clinical`.
    impute : bool, default: False
        Let covariates be missing. Each fit imputes them from the others, as its training rows relate them.
    blocks : mapping, optional
        By name, the columns of each omics block beside expression.
    scores : list of str, optional
        Columns of precomputed risk scores, which are neither covariates nor genes.
    test_ids : list of str, optional
        The test patients, where the data prescribe one split.
    schema : Schema, optional
        That of the cohort which `X` came from, for its transform, filter and gene map.

    Attributes
    ----------
    schema : Schema
        The role of each column. `clinical`, `genes`, `blocks` and the like are views of it.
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
    formula: str | None = None
    impute: bool | None = None
    blocks: Mapping[str, Sequence[str]] | None = None
    scores: Sequence[str] | None = None
    test_ids: Sequence[str] | None = None
    schema: Schema = None  # type: ignore[assignment]
    notes: list[str] = field(default_factory=list)
    source: Source | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        like, names = self.schema or schema_with(self.clinical), listed(self.clinical)
        self.y, given = as_outcome(self.y), self.X
        roles = self._with_roles(like or Schema({}, pd.Index([])))
        if roles.formula and self.formula:
            names = list(dict.fromkeys([*names, *roles.formula.columns]))
        self.X = checked_table(given, names, len(self.y), roles)
        self.time_unit = as_unit(self.time_unit) if self.time_unit else None
        if self.test_ids is not None:
            self.test_ids = [str(id) for id in self.test_ids]
            if unknown := set(self.test_ids).difference(self.X.index):
                raise CoxbenchError(f"test_ids names patients who are not in X: {some(sorted(unknown))}.")
        self.schema = schema = Schema.of(self.X, names, roles)
        self.gene_map, self.clinical, self.scores = schema.gene_map, CovariateNames(names), list(schema.scores)
        self.formula, self.impute, self.blocks = getattr(schema.formula, "text", None), schema.impute, schema.blocks
        self.clinical.schema = self.schema
        self.schema.mark(self.X)
        if like is None and (lost := set(Reminder.on(given).needs) - set(Reminder.on(self.X).needs)):
            log.warning("This cohort lacks the %s of the one that X came from. Use its `subset`.", some(sorted(lost)))

    def _with_roles(self, like: Schema) -> Schema:
        """`like`, with the roles that were given here."""
        if self.impute not in (None, True, False):
            raise CoxbenchError(f"impute must be true or false, not {self.impute!r}.")
        given: dict[str, Any] = {
            "gene_map": self.gene_map and dict(self.gene_map),
            "formula": parse_formula(self.formula) if self.formula else None,
            "impute": self.impute,
            "blocks": self.blocks and {str(name): pd.Index(listed(columns)) for name, columns in self.blocks.items()},
            "scores": self.scores and tuple(listed(self.scores)),
        }
        return replace(like, **{name: value for name, value in given.items() if value is not None})

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self).update({"source": None, name: value})  # once changed, it is no longer what its source gives

    @classmethod
    def from_frames(
        cls,
        expression: pd.DataFrame | None,
        clinical: pd.DataFrame | None = None,
        *,
        time: Names,
        event: str,
        covariates: Names = (),
        gene_map: pd.DataFrame | Mapping[str, str] | None = None,
        name: str = "cohort",
        **options: Any,
    ) -> Cohort:
        """Join an expression table to a clinical table by patient id, and check them.

        Parameters
        ----------
        expression : pandas.DataFrame or None
            Patients × genes, or genes × patients.
        clinical : pandas.DataFrame, optional
            A row for each patient. Without it, `expression` holds both and the option `genes` says which is which.
        time, event, covariates : str or list of str
            Columns of the clinical table.
        gene_map : pandas.DataFrame or mapping, optional
            Probe to gene.
        name : str
        **options
            Those of the `files` dataset, such as `transform`, `strata`, `formula` and `blocks`, a frame for each.

        Returns
        -------
        cohort : Cohort
        """
        options["genes"] = _as_platform(options.get("genes"))
        choices = Choices.of({"time": time, "event": event, "covariates": covariates, **options})
        return cls(**cohort_fields(expression, clinical, gene_map, choices), name=name)

    @classmethod
    def concat(cls, cohorts: Iterable[Cohort], *, name: str = "pooled") -> Cohort:
        """Several studies as one cohort, with the genes and covariates that they all have.

        Each study has its own baseline hazard, and its genes are standardised within it. A patient who is in two
        counts only in the first. `notes` says what was left out, and `splits="by_group"` leaves out each study in turn.

        Parameters
        ----------
        cohorts : list of Cohort
        name : str

        Returns
        -------
        cohort : Cohort
            Ids are as in `study:id`, and `y` has the field `study`.
        """
        studies = list(cohorts) if isinstance(cohorts, Iterable) else []
        if len(studies) < 2 or not all(isinstance(one, Cohort) and studies_of(one.y) is None for one in studies):
            raise CoxbenchError("Pooling takes a list of two or more cohorts, each of one study.")
        return cls(**pooled_fields(studies), name=name)

    def split(self, train: Any, test: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`X` at two sets of positions. A pooled study is standardised anew, by its training rows if it has any."""
        X, studies = self.X, studies_of(self.y)
        if studies is not None:
            genes = standardised_by_study(X[self.genes], studies, np.isin(np.arange(len(X)), train))
            X = pd.concat([X.drop(columns=self.genes), genes], axis=1)
        return X.iloc[train], X.iloc[test]

    def subset(self, rows: Any, *, name: str | None = None) -> Cohort:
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
            notes=[*self.notes, flow_note(f"Kept {len(X):,} of {len(self.y):,} patients")],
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
        span = f"times run from {time.min():.4g} to {time.max():.5g} {unit}"
        lines = [
            self._headline(),
            f"Follow-up: {follow_up(self.y, self.time_unit)}; {span}",
            *(f"Covariate {name}: {_describe_covariate(self.X[name])}" for name in self.clinical),
        ]
        if (entry := entries_of(self.y)) is not None:
            lines.append(f"Late entry: {np.count_nonzero(entry):,} patients, up to {entry.max():.4g} {unit}")
        lines += [f"Clinical terms: {self.formula}"] * bool(self.formula)
        lines += [f"Score {name}: {_describe_covariate(self.X[name])}" for name in self.schema.scores]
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
        if any(roles := [self.formula, self.impute, self.scores, {n: list(c) for n, c in self.schema.blocks.items()}]):
            about.append(roles)
        digest = hashlib.sha256(json.dumps(about, default=str).encode())
        genes = self.X.iloc[:, len(self.clinical) :].to_numpy(float)
        for rows in np.array_split(order, 1 + genes.size // 2_000_000):
            digest.update(np.ascontiguousarray(genes[rows]).data)
        return digest.hexdigest()

    def _headline(self) -> str:
        sizes = [f"{len(self.y):,} patients", f"{self.y['event'].sum():,} events"]
        sizes += [f"{competing_of(self.y).sum():,} competing events"] * ("competing" in special_fields(self.y))
        sizes += [f"{len(self.schema.expression):,} genes"]
        sizes += [f"{len(columns):,} {name} features" for name, columns in self.schema.blocks.items()]
        return f"{self.name}: {', '.join(sizes)}"

    def __repr__(self) -> str:
        return f"<Cohort {self._headline()}>"


def load_dataset(dataset: str, /, **options: Any) -> Cohort:
    """Load a registered dataset.

    Parameters
    ----------
    dataset : str
        Its name, as `coxbench list` shows it.
    **options
        The dataset's own: `load_dataset("survset", name="chop")`. Every dataset takes `formula`, `impute`,
        `genes` and `where`, which keeps the patients with given values of clinical columns: `where={"er": "positive"}`.

    Returns
    -------
    cohort : Cohort
    """
    entry = registry.entry("dataset", dataset)
    loader = entry.load()
    signature = registry.signature(loader)
    source = Source.of(dataset, options)  # first, so that a file which changes while it is read counts as changed
    where, formula, impute = (
        None if name in signature.parameters else options.pop(name, None) for name in ("where", "formula", "impute")
    )
    platform = None if "genes" in signature.parameters else _as_platform(options.pop("genes", None), always=True)
    if formula and "covariates" in signature.parameters:
        options["covariates"] = with_formula(options.get("covariates"), formula)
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
        if platform:
            kept = platform.has(cohort.schema)
            X = cohort.X.drop(columns=cohort.schema.expression[~kept])
            cohort = replace(cohort, X=X, notes=[*cohort.notes, platform.note(kept)])
        if formula or impute:
            cohort = replace(cohort, formula=formula or cohort.formula, impute=impute or cohort.impute)
        cohort.source = source
    return cohort


def load_cohorts(listing: Any, **shared: Any) -> list[Cohort]:
    """From a YAML file or a list. Each entry is a dataset's name, or its options with that name under `dataset`.

    shared: options that hold for every entry, in place of its own.
    """
    cohorts = []
    for number, entry in enumerate(read_listing(listing) if isinstance(listing, str | Path) else listing, 1):
        try:
            if not isinstance(entry, Cohort | str | Mapping):
                raise CoxbenchError("Give a dataset's name, or its options.")
            options = {"dataset": entry} if isinstance(entry, str | Cohort) else {"dataset": "files", **entry}
            dataset = options.pop("dataset")
            if isinstance(dataset, Cohort) and shared:
                raise CoxbenchError(f"It is loaded already, so give {some(shared)} to the cohort itself.")
            cohorts.append(dataset if isinstance(dataset, Cohort) else load_dataset(dataset, **options | shared))
        except CoxbenchError as error:
            raise CoxbenchError(f"Cohort {number} of the list: {error}") from None
    return cohorts


def _as_platform(genes: Any, always: bool = False) -> Any:
    """The option `genes`, where it names another cohort or a file. With `always`, a list of genes too."""
    if isinstance(genes, str) and not file_named(genes) and genes in registry.entries("dataset"):
        genes = load_dataset(genes)
    elif (path := file_named(genes)) and path.endswith(LISTINGS):
        genes = cohorts[0] if len(cohorts := load_cohorts(path)) == 1 else Cohort.concat(cohorts)
    elif path:
        return Platform.read(path)
    elif isinstance(genes, str | Path) and re.search(r"\.(csv|tsv|txt|xlsx|parquet|ya?ml|gz)$", str(genes), re.I):
        raise CoxbenchError(f"There is no file {genes}, which dataset.genes names.")
    if isinstance(genes, Cohort):
        return Platform.of(genes.name, genes.schema)
    return Platform.of("dataset.genes", Schema({}, pd.Index(listed(genes)))) if always and genes is not None else genes


def _describe_covariate(column: pd.Series) -> str:
    if gaps := column.isna().sum():
        return f"{_describe_covariate(column.dropna())}; {gaps:,} missing, which each fit imputes"
    if column.nunique() == 1:
        return f"constant at {as_text(column.iloc[0])}, so it gets no weight"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return f"factor, reference {column.cat.categories[0]}; {_tally(column)}"
    summary = f"number, median {column.median():.4g}, from {column.min():.4g} to {column.max():.4g}"
    is_coded = 2 < column.nunique() <= 10 and (column % 1 == 0).all()
    return summary + (" (if these are codes, name it in dataset.categorical)" if is_coded else "")


def _tally(labels: pd.Series) -> str:
    return some((f"{label} ({count:,})" for label, count in labels.value_counts().sort_index().items()), 8)
