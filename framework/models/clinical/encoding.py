"""Reads a table's covariates, imputes them, and turns them into standardised variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from coxbench.cox.algebra import Floats
from coxbench.data.formula import Formula, Term, Value
from coxbench.data.schema import Levels
from coxbench.errors import CoxbenchError, some
from coxbench.models.clinical.imputation import Imputation
from coxbench.models.clinical.terms import terms_of, variables_of, with_knots
from coxbench.models.preparation import centre_and_scale, require_columns


class TermRows(NamedTuple):
    """A term's rows among the clinical variables. A factor's are the indicators of its levels after the first."""

    name: Any
    rows: range
    is_factor: bool
    is_interaction: bool


@dataclass(frozen=True)
class ClinicalEncoding:
    """`levels` has each covariate that is read, with None for a number. `centre` and `scale` are by variable."""

    levels: Mapping[Any, Levels]
    terms: Sequence[Term]
    imputation: Imputation | None
    centre: Floats
    scale: Floats

    @classmethod
    def learn(
        cls,
        table: pd.DataFrame,
        levels: Mapping[Any, Levels],
        formula: Formula | None = None,
        curved: Sequence[Any] = (),
        impute: bool = False,
    ) -> tuple[ClinicalEncoding, Floats]:
        values = _read(table, levels, impute)
        imputation = Imputation.learn(values) if impute and levels else None
        covariates, ids = _by_covariate(values, levels, imputation), table.index
        terms = terms_of(list(levels), formula, curved)
        terms = [tuple(with_knots(variable, covariates, ids) for variable in term) for term in terms]
        z = _design(terms, covariates, ids)
        return cls(levels, terms, imputation, *centre_and_scale(z, True)), z

    def apply(self, table: pd.DataFrame) -> Floats:
        require_columns(table, list(self.levels), "clinical covariates")
        covariates = _by_covariate(_read(table, self.levels, bool(self.imputation)), self.levels, self.imputation)
        return (_design(self.terms, covariates, table.index) - self.centre[:, None]) / self.scale[:, None]

    @cached_property
    def _names_by_term(self) -> list[list[Any]]:
        nobody = _by_covariate(np.zeros((sum(map(len, _spans(self.levels))), 0)), self.levels, None)
        return [list(variables_of(term, nobody, pd.RangeIndex(0))) for term in self.terms]

    @property
    def names(self) -> list[Any]:
        return [name for names in self._names_by_term for name in names]

    @property
    def rows(self) -> list[TermRows]:
        spans = starmap(range, pairwise(accumulate(map(len, self._names_by_term), initial=0)))
        return [
            TermRows(
                term[0].label if len(term) == 1 else ":".join(str(variable.label) for variable in term),
                rows,
                len(term) == 1 and term[0].is_column and self.levels[term[0].label] is not None,
                len(term) > 1,
            )
            for term, rows in zip(self.terms, spans, strict=True)
        ]


def _design(terms: Sequence[Term], covariates: Mapping[Any, Value], ids: pd.Index) -> Floats:
    variables = [row for term in terms for row in variables_of(term, covariates, ids).values()]
    return np.array(variables, dtype=float).reshape(len(variables), len(ids))


def _spans(levels: Mapping[Any, Levels]) -> list[range]:
    sizes = (1 if factor is None else len(factor) for factor in levels.values())
    return list(starmap(range, pairwise(accumulate(sizes, initial=0))))


def _by_covariate(values: Floats, levels: Mapping[Any, Levels], imputation: Imputation | None) -> dict[Any, Value]:
    spans = dict(zip(levels, _spans(levels), strict=True))
    if imputation:
        values = imputation.apply(values, [rows for name, rows in spans.items() if levels[name]])
    return {
        name: values[spans[name][0]] if factor is None else dict(zip(factor, values[spans[name]], strict=True))
        for name, factor in levels.items()
    }


def _read(table: pd.DataFrame, levels_by_column: Mapping[Any, Levels], allow_gaps: bool) -> Floats:
    """A row for each number, and for each level of each factor. NaN marks a gap."""
    rows: list[Floats] = []
    for column, levels in levels_by_column.items():
        given = table[column]
        lacking = gaps = pd.isna(given.array)
        if levels is None:
            numbers = given if is_numeric_dtype(given) else pd.to_numeric(given, errors="coerce")
            rows.append(numbers.to_numpy(float, na_value=np.nan))
            lacking = ~np.isfinite(rows[-1])
        if (lacking := lacking & ~(gaps & allow_gaps)).any():
            raise CoxbenchError(
                f"The covariate {column!r} has no {'number' if levels is None else 'value'} for the patients "
                f"{some(table.index[lacking])}. Fill it in, leave them out, or fit with dataset.impute=true."
            )
        if levels is not None:
            codes, found = pd.factorize(np.asarray(given, dtype=object))
            # Gaps turn a column of 1 and 2 into 1.0 and 2.0.
            spellings = [text if text in levels else text.removesuffix(".0") for text in map(str, found)]
            if unseen := sorted(set(spellings) - set(levels)):
                raise CoxbenchError(
                    f"The covariate {column!r} has the level {some(unseen)}, which the model has not seen. "
                    f"It knows {some(levels, 12)}."
                )
            rows += [np.array([*(text == level for text in spellings), np.nan])[codes] for level in levels]
    return np.array(rows).reshape(len(rows), len(table))
