"""The option `where`: keeps the patients whose clinical columns have given values."""

import operator
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.notes import flow_note
from coxbench.data.read.missing_codes import is_declared
from coxbench.data.read.options import listed
from coxbench.data.text.cells import as_number, column_numbers, find_column, is_missing, is_number, name_key, texts
from coxbench.data.text.patient_ids import ID_COLUMN
from coxbench.errors import CoxbenchError, suggest

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


def rows_where(table: pd.DataFrame, where: Any, decimal: str | None, notes: list[str]) -> NDArray[np.bool_]:
    """The rows that meet every column's condition: a value, a list of values, or a bound such as `>=50`."""
    if not isinstance(where, Mapping):
        raise CoxbenchError(f"dataset.where names columns and their values, as in {{er:positive}}, not {where!r}.")
    kept = np.ones(len(table), bool)
    for name, values in where.items():
        column = table[find_column(table, name, "dataset.where")]
        kept &= np.any([_matching(column, value, decimal) for value in listed(values) or [""]], axis=0)
    conditions = " and ".join(f"{name} is {' or '.join(listed(values))}" for name, values in where.items())
    if not kept.any():
        raise CoxbenchError(f"No patient is left where {conditions}. Change dataset.where.")
    names_patients = any(ID_COLUMN.fullmatch(name_key(str(name))) for name in where)
    conditions = "ids were listed" if names_patients else conditions
    notes.append(flow_note(f"Left out {(~kept).sum():,} patients, to keep those whose {conditions}"))
    return kept


def _matching(column: pd.Series, value: str, decimal: str | None) -> NDArray[np.bool_]:
    if (equal := is_declared(column, [value], decimal)).any():  # first, since `>=4` can be a level
        return equal
    if (bound := re.fullmatch(r"([<>]=?)\s*(.+)", value)) and is_number(bound[2]):
        return _COMPARISONS[bound[1]](column_numbers(column.astype(object), decimal), as_number(bound[2]))
    present = sorted({text for text in texts(column) if not is_missing(text)})
    raise CoxbenchError(f"No patient has {value!r} in {column.name!r}. {suggest(value, present)}")
