"""What a cohort's table must be, however it was made."""

import numpy as np
import pandas as pd

from coxbench.data.formula import Formula, Value
from coxbench.data.read.expression import with_values
from coxbench.data.schema import Schema
from coxbench.data.text.cells import as_text
from coxbench.errors import CoxbenchError, some, suggest


def checked_table(X: pd.DataFrame, clinical: list[str], outcomes: int, roles: Schema) -> pd.DataFrame:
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
    covariates = pd.DataFrame({name: _checked_covariate(X[name], roles) for name in clinical}, index=X.index)
    if roles.formula and set(roles.formula.columns) <= set(clinical):
        _check_terms(roles.formula, covariates)
    return pd.concat([covariates, with_values(genes, values)], axis=1)


def _checked_covariate(column: pd.Series, roles: Schema) -> pd.Series:
    is_number = pd.api.types.is_numeric_dtype(column)
    column = column.astype(float if is_number else "category")
    lacking = ~np.isfinite(column) if is_number else column.isna()
    if lacking.all() or (lacking & ~(column.isna() & roles.impute)).any():
        raise CoxbenchError(
            f"The covariate {column.name!r} is missing for {some(column.index[lacking])}. "
            "Leave those patients out, as Cohort.from_frames does, or set impute=True."
        )
    if is_number and roles.formula and column.name in roles.formula.factors:
        return column.astype("category").cat.rename_categories(as_text)
    return column


def _check_terms(formula: Formula, covariates: pd.DataFrame) -> None:
    """Here, or a log of zero would fail every split."""
    values: dict[str, Value] = {
        name: {str(level): (column == level).to_numpy(float) for level in column.cat.categories}
        if isinstance(column.dtype, pd.CategoricalDtype)
        else column.fillna(column.median()).to_numpy()
        for name, column in covariates.items()
    }
    for variable in (variable for term in formula.terms for variable in term):
        variable.value(values, covariates.index)
