"""The role of each column of a cohort's table."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from coxbench.data.formula import Formula
from coxbench.errors import CoxbenchError, suggest

type Levels = list[str] | None  # a factor's, the reference first; None for a number

EXPRESSION = "expression"  # the block of the genes that are in no other
FILTER, GENE_MAP, FORMULA, ASSAYS = "low-expression filter", "gene map", "formula", "table of blocks or scores"
_REMINDER = "coxbench"


class Recipe(TypedDict):
    """How a cohort was read, as JSON that holds nothing about any one patient."""

    transform: NotRequired[str | None]
    standardised: NotRequired[bool]  # within each study, as new patients must be
    genes: NotRequired[dict[str, str]]  # of a saved model's probes
    features: NotRequired[int]  # how many the table had
    library: NotRequired[dict[str, float]]  # what log-CPM sums over, with each feature's mean share of the reads
    missing: NotRequired[dict[str, list[str]]]
    not_missing: NotRequired[list[str]]
    covariates: NotRequired[dict[str, Levels]]
    formula: NotRequired[str]
    impute: NotRequired[bool]
    blocks: NotRequired[dict[str, Recipe]]  # each with its transform
    scores: NotRequired[list[str]]


class LowExpression(NamedTuple):
    """One of these `genes` is used only if it reaches `level` in this `share` of the training patients."""

    level: float
    share: float
    genes: pd.Index


@dataclass(frozen=True, eq=False, repr=False)
class Schema:
    """Which columns are covariates and which are genes, and how the genes were read.

    Attributes
    ----------
    covariates : mapping
        By column, a factor's levels with the reference first, or None for a number.
    genes : pandas.Index
        The features of every block.
    blocks : mapping
        By name, the features of each omics block beside expression.
    scores : tuple of str
        Precomputed risk scores, which only a method that names them uses.
    formula : Formula or None
        The terms of the covariates. One that it does not name is a term by itself.
    impute : bool
        Whether each fit imputes missing covariates.
    gene_map : mapping or None
        Probe to gene, where the columns are probes.
    low_expression : LowExpression or None
        The filter that each fit applies to its training rows.
    reading : dict
        The transform and the missing-value codes, by which new patients are read alike.
    """

    covariates: Mapping[Any, Levels]
    genes: pd.Index
    _: KW_ONLY
    blocks: Mapping[str, pd.Index] = field(default_factory=dict)
    scores: tuple[str, ...] = ()
    formula: Formula | None = None
    impute: bool = False
    gene_map: Mapping[Any, str] | None = None
    low_expression: LowExpression | None = None
    reading: Recipe = field(default_factory=Recipe)

    @classmethod
    def of(cls, table: pd.DataFrame, covariates: Iterable[Any], like: Schema | None = None) -> Schema:
        """The schema of a table, which keeps what still holds of `like`, the schema of the table that it came from."""
        names = list(dict.fromkeys(covariates))
        for name in names:
            if name not in table.columns:
                raise CoxbenchError(f"X has no clinical column {name!r}. {suggest(name, table.columns[:5000])}")
        like = like or cls({}, table.columns[:0])
        scores = tuple(name for name in like.scores if name in table.columns and name not in names)
        genes = table.columns.delete(list(map(table.columns.get_loc, [*names, *scores])))
        levels = {name: _levels(table[name], like.covariates.get(name)) for name in names}
        blocks = {name: kept for name, columns in like.blocks.items() if len(kept := columns[among(columns, genes)])}
        lost: dict[str, Any] = {} if like._is_scale_of(table) else {"low_expression": None, "reading": Recipe()}
        return replace(like, covariates=levels, genes=genes, blocks=blocks, scores=scores, **lost)

    def _is_scale_of(self, table: pd.DataFrame) -> bool:
        """Our transforms give no negative value, so a table that has one has been transformed since."""
        if self.reading.get("transform") in (None, "none"):
            return True
        shared = table.loc[:, among(table.columns, self.expression)].select_dtypes("number").to_numpy()
        return not (shared < 0).any() and bool(shared.size or self.blocks)

    @cached_property
    def expression(self) -> pd.Index:
        """The genes that are in no further block."""
        further = [among(self.genes, columns) for columns in self.blocks.values()]
        return self.genes[~np.any(further, axis=0)] if further else self.genes

    def chosen_blocks(self, names: Any = None) -> dict[str, pd.Index]:
        """The features of these blocks, or of all. Expression is the first."""
        blocks = {name: found for name, found in {EXPRESSION: self.expression, **self.blocks}.items() if len(found)}
        wanted = list(blocks) if names is None else list(names) if isinstance(names, list | tuple) else [names]
        for name in (name for name in wanted if name not in list(blocks)):
            raise CoxbenchError(f"There is no block {name!r}. {suggest(name, blocks)}")
        return {name: columns for name, columns in blocks.items() if name in wanted}

    @property
    def recipe(self) -> Recipe:
        blocks = {name: self.reading.get("blocks", {}).get(name, {"transform": "none"}) for name in self.blocks}
        more = {"formula": self.formula and self.formula.text, "impute": self.impute, "scores": list(self.scores)}
        recipe = {"transform": "none", **self.reading, "covariates": dict(self.covariates), "blocks": blocks, **more}
        return cast(Recipe, {name: value for name, value in recipe.items() if value or name not in (*more, "blocks")})

    def mark(self, table: pd.DataFrame) -> None:
        """Leave a reminder on a table, which pandas hands on to its rows. It informs no fit: it only stops one."""
        needs = {FILTER: self.low_expression, GENE_MAP: self.gene_map, FORMULA: self.formula}
        lacking = [name for name in needs if needs[name]] + [ASSAYS] * bool(self.blocks or self.scores)
        table.attrs = {_REMINDER: Reminder(tuple(self.covariates), tuple(lacking))}

    def __deepcopy__(self, memo: object) -> Schema:
        return self  # immutable, and scikit-learn's clone would copy it for every fit

    def __repr__(self) -> str:
        return f"Schema({len(self.covariates)} covariates, {len(self.genes):,} genes)"


class Reminder(NamedTuple):
    """What a fit on a cohort's table would lack without its schema."""

    covariates: tuple[Any, ...] = ()
    needs: tuple[str, ...] = ()

    @classmethod
    def on(cls, table: pd.DataFrame) -> Reminder:
        return cls(*table.attrs.get(_REMINDER, ()))

    def refuse_without(self, *needs: str) -> None:
        for need in (need for need in needs if need in self.needs):
            raise CoxbenchError(
                f"X comes from a cohort with a {need}, which this fit would lack. Pass schema=cohort.schema."
            )


class CovariateNames(list[str]):
    """`Cohort.clinical`: a list that brings its schema, so that `clinical=cohort.clinical` passes that too."""

    schema: Schema | None = None


def among(labels: pd.Index, known: pd.Index) -> NDArray[np.bool_]:
    """`labels.isin(known)`, which for pandas' text type takes longer than a fit."""
    return known.unique().get_indexer(labels) >= 0


def schema_with(clinical: Any) -> Schema | None:
    return clinical.schema if isinstance(clinical, CovariateNames) else None


def _levels(column: pd.Series, known: Levels) -> Levels:
    if is_numeric_dtype(column := column.infer_objects() if column.dtype == object else column):
        return None
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [str(level) for level in column.cat.categories]
    found = sorted(set(column.dropna().astype(str)))
    return known if known and np.isin(found, known).all() else found  # pandas' concat can turn a factor into text


def single_genes(gene_map: Mapping[Any, Any] | None) -> dict[Any, str] | None:
    """The probes that stand for one gene each, or None where there is no map."""
    if gene_map is None or not len(gene_map):
        return None
    genes = {probe: str(gene).strip() for probe, gene in gene_map.items() if not pd.isna(gene)}
    return {probe: gene for probe, gene in genes.items() if gene and "///" not in gene}
