"""From a table to the genes that a model sees: winsorise, impute, collapse probes and scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from coxbench.cox.algebra import Floats, Indices, interpolate, kernel
from coxbench.data.schema import LowExpression, among
from coxbench.errors import CoxbenchError, some

_CALLS = (-2, -1, 0, 1, 2)
_SORTED_AT_ONCE = 100_000  # values, so that they stay in the processor's cache


def as_table(X: Any) -> pd.DataFrame:
    """`X` as a DataFrame. An array's columns are named by position."""
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise CoxbenchError("X must be a table with a row for each patient and a column for each variable.")
        return pd.DataFrame(X, copy=False)
    if not X.columns.is_unique:
        raise CoxbenchError(f"Columns need distinct names. Repeated: {some(X.columns[X.columns.duplicated()])}.")
    return X


def require_columns(table: pd.DataFrame, columns: Sequence[Any], what: str) -> Indices:
    positions = table.columns.get_indexer(columns)
    if (positions < 0).any():
        absent = pd.Index(columns)[positions < 0]
        raise CoxbenchError(f"The data lacks {len(absent):,} of the model's {len(columns):,} {what}: {some(absent)}.")
    return positions


@dataclass(frozen=True)
class GeneScaling:
    """Values are clipped, missing ones take the training mean, a gene is the median of its probes, and is scaled."""

    columns: pd.Index  # of the input, a gene's probes side by side
    low: Floats  # by column, as are `high` and `fill`; infinite where nothing is clipped
    high: Floats
    fill: Floats
    probes: Indices  # by gene: how many columns it has
    names: pd.Index
    centre: Floats
    scale: Floats

    @classmethod
    def learn(
        cls,
        table: pd.DataFrame,
        columns: pd.Index,
        standardize: bool,
        clip: float,
        gene_map: Mapping[Any, str] | None = None,
        low_expression: LowExpression | None = None,
        blocks: Mapping[str, pd.Index] | None = None,
        fence: float | None = None,
    ) -> tuple[GeneScaling, Floats]:
        """Of the further `blocks`, one of calls is not clipped and has one scale, so that a rare call stays small."""
        if low_expression:
            is_expressed = (_read_genes(table, columns) >= low_expression.level).mean(axis=1) >= low_expression.share
            columns = columns[is_expressed | ~among(columns, low_expression.genes)]
        names, probes = columns, np.ones(len(columns), np.intp)
        if gene_map is not None:
            pairs = sorted(((gene_map[column], column) for column in columns.tolist() if column in gene_map), key=str)
            columns, genes = pd.Index([column for _, column in pairs]), pd.Index([gene for gene, _ in pairs])
            codes, names = genes.factorize()
            probes = np.bincount(codes)
        values = _read_genes(table, columns)
        low, high = _limits(values, clip, fence or 0.0)
        calls = [rows for block in (blocks or {}).values() if are_calls(values[rows := among(columns, block)])]
        for rows in calls:
            low[rows], high[rows] = -np.inf, np.inf
        fill = _means(values, low, high)
        _clip_and_fill(values, low, high, fill)
        values = _collapse(values, probes)
        centre, scale = centre_and_scale(values, standardize)
        for rows in calls if standardize else ():
            values[rows] *= scale[rows, None]
            scale[rows] = values[rows].std() or 1.0
            values[rows] /= scale[rows, None]
        return cls(columns, low, high, fill, probes, names, centre, scale), values

    def apply(self, table: pd.DataFrame) -> Floats:
        values = _read_genes(table, self.columns)
        _clip_and_fill(values, self.low, self.high, self.fill)
        values = _collapse(values, self.probes)
        values -= self.centre[:, None]
        values /= self.scale[:, None]
        return values

    def keep(self, genes: np.ndarray) -> GeneScaling:
        """Only the genes where the mask is true."""
        if genes.all():
            return self
        columns = np.repeat(genes, self.probes)
        by_gene = {name: getattr(self, name)[genes] for name in ("probes", "names", "centre", "scale")}
        by_column = {name: getattr(self, name)[columns] for name in ("columns", "low", "high", "fill")}
        return replace(self, **by_column, **by_gene)


def _read_genes(table: pd.DataFrame, columns: pd.Index) -> Floats:
    """A copy that we may change, genes × patients."""
    if not len(columns):
        return np.zeros((0, len(table)))
    start = len(table.columns) - len(columns)
    numbered = table.set_axis(range(table.shape[1]), axis=1)  # names slice slowly
    if start >= 0 and table.columns.array[start:].equals(columns.array):  # the usual layout needs no look-up
        genes = numbered.iloc[:, start:]
    else:
        genes = numbered.iloc[:, require_columns(table, columns, "genes")]
    if not all(map(is_numeric_dtype, set(genes.dtypes.to_numpy()))):
        genes = genes.infer_objects().set_axis(columns, axis=1)
        if text := [name for name, dtype in genes.dtypes.items() if not is_numeric_dtype(dtype)]:
            raise CoxbenchError(
                f"Genes must be numbers, and these columns are not: {some(text)}. "
                "Name clinical covariates in `clinical`, and drop other columns."
            )
    values = np.array(genes.to_numpy(float).T, order="C")
    for row in np.flatnonzero(~np.isfinite(values @ np.ones(values.shape[1]))):
        if np.isinf(values[row]).any():
            raise CoxbenchError(f"The gene {columns[row]!r} has an infinite value. Was it the log of zero?")
    return values


def are_calls(values: Floats) -> bool:
    """Such as a mutation's 0 and 1, or a copy number's −2 to 2."""
    return bool(values.size) and all((np.isin(part, _CALLS) | np.isnan(part)).all() for part in (values[:1], values))


def _limits(values: Floats, share: float, fence: float) -> tuple[Floats, Floats]:
    """Each row's `np.nanquantile` at `share` and 1 − `share`, which itself would take longer than most fits.

    With a `fence`, no further from the quartiles than that many interquartile ranges.
    """
    low, high = np.full(len(values), -np.inf), np.full(len(values), np.inf)
    step = max(1, _SORTED_AT_ONCE // values.shape[1])
    for start in range(0, len(values) if share else 0, step):
        rows = slice(start, start + step)
        _read_limits(np.sort(values[rows]), share, fence, low[rows], high[rows])
    return low, high


@kernel
def _read_limits(ordered: Floats, share: float, fence: float, low: Floats, high: Floats) -> None:
    for row in range(len(ordered)):
        last = ordered.shape[1] - 1
        while last >= 0 and np.isnan(ordered[row, last]):
            last -= 1
        low[row] = interpolate(ordered[row, : last + 1], share * last) if last >= 0 else 0.0
        high[row] = interpolate(ordered[row, : last + 1], (1 - share) * last) if last >= 0 else 0.0
        if fence and last >= 0:
            first, third = (
                interpolate(ordered[row, : last + 1], last / 4),
                interpolate(ordered[row, : last + 1], 0.75 * last),
            )
            if third > first:
                low[row] = max(low[row], first - fence * (third - first))
                high[row] = min(high[row], third + fence * (third - first))


@kernel
def _clip_and_fill(values: Floats, low: Floats, high: Floats, fill: Floats) -> None:
    for row in range(len(values)):
        floor, ceiling, usual = low[row], high[row], fill[row]
        for i in range(values.shape[1]):
            value = values[row, i]
            values[row, i] = min(max(value, floor), ceiling) if value == value else usual


def _collapse(values: Floats, probes: Indices) -> Floats:
    if len(probes) == len(values):
        return values
    starts = np.cumsum(probes) - probes
    genes = values[starts]
    for count in np.unique(probes[probes > 1]):
        genes[probes == count] = np.median(values[starts[probes == count, None] + np.arange(count)], axis=1)
    return genes


def standardise(values: Floats) -> Floats:
    """Standardise each row in place, and return the scales."""
    return centre_and_scale(values, True)[1]


@kernel
def _means(values: Floats, low: Floats, high: Floats) -> Floats:
    """Of each row's values that are present, once clipped; 0 if none is."""
    means = np.empty(len(values))
    for row in range(len(values)):
        total, count, floor, ceiling = 0.0, 0.0, low[row], high[row]
        for i in range(values.shape[1]):
            present = values[row, i] == values[row, i]
            total += min(max(values[row, i], floor), ceiling) if present else 0.0
            count += 1.0 if present else 0.0
        means[row] = total / max(count, 1.0)
    return means


@kernel
def centre_and_scale(values: Floats, standardize: bool) -> tuple[Floats, Floats]:
    """In place, with the 1/n standard deviation. A row that is constant up to rounding becomes zeros."""
    count, patients = values.shape
    centre, scale = np.empty(count), np.ones(count)
    for row in range(count):
        total, squares = 0.0, 0.0
        for i in range(patients):
            total += values[row, i]
        centre[row] = mean = total / patients
        for i in range(patients):
            squares += (values[row, i] - mean) ** 2
        deviation, factor = np.sqrt(squares / patients), 0.0
        if deviation > 1e-12 * abs(mean):
            scale[row] = deviation if standardize else 1.0
            factor = 1.0 / scale[row]
        for i in range(patients):
            values[row, i] = (values[row, i] - mean) * factor
    return centre, scale
