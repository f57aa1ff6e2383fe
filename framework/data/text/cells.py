"""Cells as people type them: missing values in their many spellings, and numbers in any locale."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.errors import CoxbenchError, suggest

_MISSING = re.compile(
    r"""[\[(<'#]?(
        | n[/.]?a\.? | n[/.]d\.? | -?nan | nat | null | \\n | [.?_] | [-–—]+ | \.{2,3} | …
        | missing | unknown | unk | not[ _](available|applicable|reported|evaluated|known|done|assessed|recorded)
        | no[ _]data | discrepancy | pending | (div/0|value|ref|num|null)! | [a-z0-9]{1,4}\?
    )[\])>]?""",
    re.VERBOSE | re.IGNORECASE,
)
_MISSING_NUMBER = {"none", "nd", "nil"}  # in a factor, these can be real levels
_COMMA_IS_DECIMAL = re.compile(
    r"[+-]?((\d{4,}|0?),\d+|[\d.]+,(\d{1,2}|\d{4,})|\d+(\.\d{3})+,\d+|\d,\d+[eE].+|\d+(\.\d{3}){2,})"
)
_POINT_IS_DECIMAL = re.compile(r"[+-]?((\d{4,}|0?)\.\d+|[\d,]+\.(\d{1,2}|\d{4,})|\d+(,\d{3})+(\.\d+|,\d{3}))")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?"),
}
WHOLE_DATE = re.compile(r"\d{8}|\d+\W+\w+\W+\d+.*|[a-zA-Z]+\W+\d+\w*\W+\d+.*|\d{1,2}[a-zA-Z]{3}\d{2,4}")
_TYPOGRAPHY = str.maketrans({"−": "-", "．": ".", "\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})


def as_text(cell: Any) -> str:
    """A cell as trimmed text. A number gets the spelling that a person would type: 7, not 7.0."""
    if isinstance(cell, str):
        return cell.strip() if cell.isascii() else unicodedata.normalize("NFC", cell).translate(_TYPOGRAPHY).strip()
    if cell is None or cell is pd.NA or cell != cell:
        return ""
    return str(cell).removesuffix(".0")


def texts(cells: Iterable[Any]) -> list[str]:
    return [as_text(cell) for cell in (cells.tolist() if hasattr(cells, "tolist") else cells)]


def is_missing(text: str) -> bool:
    return _MISSING.fullmatch(text) is not None


def is_missing_number(text: str) -> bool:
    return is_missing(text) or text.lower() in _MISSING_NUMBER


def is_number(text: str) -> bool:
    return not math.isnan(as_number(text))


def as_number(text: str, decimal: str | None = None) -> float:
    """A cell's number, or NaN. `decimal` settles 1,234."""
    number = _number(text, decimal or ".")
    return _number(text, "." if decimal == "," else ",") if math.isnan(number) else number


def plain(text: str) -> str:
    """A spelling in which `Dead` equals `dead` and `1.0` equals `1`."""
    return re.sub(r"^([+-]?\d+)[.,]0{1,2}$", r"\1", " ".join(text.casefold().split()))


def decimal_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark that the cells prove. `1,234` proves neither."""
    commas = sum(1 for cell in cells if "," in cell and _COMMA_IS_DECIMAL.fullmatch(cell))
    points = sum(1 for cell in cells if "." in cell and _POINT_IS_DECIMAL.fullmatch(cell))
    return None if commas == points else "," if commas > points else "."


def may_be_thousands(cells: Sequence[str]) -> bool:
    """Whether 1.234 may be a thousand and more: it stands among integers such as 873, and no 12.5."""
    pointed = [cell for cell in cells if "." in cell and is_number(cell)]
    integers = [int(cell) for cell in cells if cell.isdecimal()]
    if not (pointed and integers and all(_GROUPED[","].fullmatch(cell) for cell in pointed)):
        return False
    return 100 <= max(integers) < 1000


def as_numbers(cells: NDArray[Any], decimal: str | None, where: Callable[[int], str]) -> NDArray[np.float64]:
    """Floats, with NaN for missing cells. `decimal` settles 1,234; `where` names a flat position in errors."""
    if cells.dtype.kind in "biuf":
        return cells.astype(float, copy=False)
    sample = texts(cells.flat[:10_000])
    mark = decimal_mark(sample) or decimal
    doubtful = "," + "." * may_be_thousands(sample) if mark is None else ""
    if mark != "," and "." not in doubtful:
        with suppress(ValueError, TypeError):
            return np.where((cells == "") | (cells == "NA"), np.nan, cells).astype(float)
    codes, distinct = pd.factorize(cells.ravel(), use_na_sentinel=False)
    spellings = texts(distinct)
    values = np.array([_number(text, mark or ".") for text in spellings])
    for code, text in enumerate(spellings):
        if any(sign in text for sign in doubtful) and is_number(text):
            problem = "which may have decimals or thousands. Set dataset.decimal to comma or point"
        elif np.isnan(values[code]) and not is_missing_number(text):
            problem = "which is not a number. Correct it, or list it in dataset.missing"
        else:
            continue
        raise CoxbenchError(f"{where(int(np.argmax(codes == code)))} is {text[:40]!r}, {problem}.")
    return values[codes].reshape(cells.shape)


def cell_namer(column: pd.Series) -> Callable[[int], str]:
    """Names a row of a clinical column, whose index holds the patients' ids."""
    return lambda row: f"{column.name!r} of patient {column.index[row]}"


def column_numbers(column: pd.Series, decimal: str | None) -> NDArray[np.float64]:
    where = cell_namer(column)
    numbers = as_numbers(column.to_numpy(), decimal, where)
    if np.isinf(numbers).any():
        raise CoxbenchError(f"{where(int(np.isinf(numbers).argmax()))} is infinite. Correct it, or leave it empty.")
    return numbers


def find_column(table: pd.DataFrame, name: object, role: str) -> str:
    """The table's own spelling of a column's name; case and spacing may differ if that leaves no doubt."""
    names = table.columns.tolist()
    found = [column for column in names if column == as_text(name)] or [
        column for column in names if name_key(column) == name_key(as_text(name))
    ]
    if not found:
        raise CoxbenchError(f"There is no column {str(name)!r} for {role}. {suggest(name, names[:5000])}")
    if len(found) > 1:
        raise CoxbenchError(f"{len(found)} columns are named {str(name)!r}. Rename all but the one for {role}.")
    return found[0]


def name_key(name: str) -> str:
    return re.sub(r"[\s._#-]+", "", name).casefold()


def _number(text: str, mark: str) -> float:
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^\d+\-{mark}]", "", text)
    try:
        return np.nan if "_" in text else float(text.replace(mark, "."))
    except ValueError:
        return np.nan
