"""CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

# Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after one.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(frame: pd.DataFrame, path: str | Path, *, index: bool = False) -> None:
    Path(path).write_bytes(as_csv(frame, index=index))


def as_csv(frame: pd.DataFrame, *, index: bool = False) -> bytes:
    """UTF-8 CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""
    safe = frame.reset_index(drop=not index)
    for position, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, np.array([_defuse(cell) for cell in safe.iloc[:, position]], dtype=object))
    safe.columns = [_defuse(name) for name in safe.columns]
    return safe.to_csv(index=False, lineterminator="\r\n").encode()  # so that a lone CR in a cell is quoted too


def _defuse(cell: object) -> object:
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) and not _NUMBER.fullmatch(cell) else cell
