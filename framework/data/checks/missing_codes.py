"""Numbers and dates that stand for a missing value, declared or not."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.text.cells import WHOLE_DATE, as_number, plain, texts
from coxbench.errors import CoxbenchError

Floats = NDArray[np.float64]

_NINES = [10.0**digits - 1 for digits in range(3, 10)]
_OTHER_CODES = [777, 7777, 888, 8888, 997, 998, 9997, 9998, 999.9, 999.99, 9999.9, 9999.99]
_CODES = np.array(
    [99, -9, -88, -98, -99, -99.9, -99.99, -1000, -10_000]
    + [sign * code for code in (*_NINES, *_OTHER_CODES) for sign in (1, -1)]
)
_SINGLE_PRECISION = 1e-7  # a Parquet file may hold -999.9 as -999.90002
_DATE_GAP = pd.Timedelta(days=20 * 365)


def equals_any(values: Floats, codes: Sequence[str]) -> NDArray[np.bool_]:
    """Where the numbers have a declared code's value, however either was spelt."""
    found = np.zeros(values.shape, bool)
    for number in map(as_number, codes):
        slack = abs(number) * _SINGLE_PRECISION if np.isfinite(number) else 0
        found |= (values >= number - slack) & (values <= number + slack)
    return found


def is_declared(cells: pd.Series, codes: Sequence[str], decimal: str | None) -> NDArray[np.bool_]:
    """Which cells of a clinical column are one of the codes: as text, as a number or as a date."""
    positions, distinct = pd.factorize(np.array(texts(cells), dtype=object))
    found = np.isin(list(map(plain, distinct)), list(map(plain, codes)))
    found |= equals_any(np.array([as_number(text, decimal) for text in distinct]), codes)
    if dates := set(map(_as_date, codes)) - {None}:
        found |= np.array([_as_date(text) in dates for text in distinct], dtype=bool)
    return found[positions]


def _as_date(text: str) -> Any:
    date = pd.to_datetime(text, format="mixed", errors="coerce") if WHOLE_DATE.fullmatch(text) else pd.NaT
    return None if pd.isna(date) else date.date()


def is_usual_code(values: Floats) -> NDArray[np.bool_]:
    """Whether each is a number that people use for a missing value, such as −999."""
    return np.isin(values.astype(np.float32), _CODES.astype(np.float32))


def refuse_missing_codes(values: Floats, where: Callable[[int], str], real: Sequence[str], column: str = "") -> None:
    """Stop at a usual code that lies beyond all other values, or is far commoner than its neighbours.

    `where` names a flat position. `real` lists the numbers that the user vouches for.
    """
    with np.errstate(over="ignore"):
        large = values[(values >= 49) | (values <= -4)]  # within a factor of 2 of some code
        coded = is_usual_code(large)
    codes, counts = np.unique(large[coded & ~equals_any(large, real)], return_counts=True)
    if not len(codes) or np.count_nonzero(~np.isnan(values)) == coded.sum():
        return
    others = large[~coded]
    for code, count in zip(codes, counts, strict=True):
        # Chance seldom makes 999 the very largest value, so a small gap is evidence enough.
        gap, ratios = 1.1 if abs(code) in _NINES else 2, others / code
        ratios = ratios[ratios > 1 / gap]
        commonest = np.unique(ratios[ratios < gap], return_counts=True)[1].max(initial=0)
        if not len(ratios) or (code != 99 and count > 2 * max(commonest, 1)):
            raise coded_value(where(int((values == code).argmax())), code, column)


def coded_value(where: str, code: float, column: str = "") -> CoxbenchError:
    text = f"{code:.9g}" if code % 1 == 0 else f"{code:g}"
    return CoxbenchError(
        f"{where} is {text}, which looks like a code for a missing value. If it is one, set {_option(text, column)}; "
        f"if it is a real value, 'dataset.not_missing=[{text}]'."
    )


def refuse_placeholder_dates(columns: Sequence[pd.Series], real: Sequence[str]) -> None:
    """Stop at a turn of the year, such as 1900-01-01 or 9999-12-31, that is decades from the column's other dates."""
    for column in columns:
        dates = column.dropna()
        at_turn = (dates.dt.day_of_year == 1) | ((dates.dt.month == 12) & (dates.dt.day >= 30))
        usual = dates[~at_turn]
        is_far = (dates.dt.year <= 1900) & (at_turn | (dates.dt.year < 1800)) | (dates.dt.year >= 2500)
        if len(usual) > 2:
            is_far |= at_turn & ((dates < usual.min() - _DATE_GAP) | (dates > usual.max() + _DATE_GAP))
        for id, date in dates[is_far].items():
            if (text := date.date().isoformat()) not in real:
                raise CoxbenchError(
                    f"{column.name!r} of patient {id} is {text}, which looks like a stand-in for an unknown date. "
                    f"Correct it, or set {_option(text, str(column.name))} to leave such patients out. "
                    f"If it is a real date, set 'dataset.not_missing=[{text}]'."
                )


def _option(code: str, column: str) -> str:
    is_plain = column.replace(".", "_").isidentifier() and column.isascii()
    return f"'dataset.missing={{{column}:{code}}}'" if is_plain else f"'dataset.missing=[{code}]'"
