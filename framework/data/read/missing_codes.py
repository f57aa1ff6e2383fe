"""Numbers and dates that stand for a missing value, declared or not."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.read.options import Choices, listed
from coxbench.data.text.cells import WHOLE_DATE, as_number, plain, texts
from coxbench.errors import CoxbenchError

type Floats = NDArray[np.float64]

_NINES = [10.0**digits - 1 for digits in range(3, 10)]
_OTHER_CODES = [777, 7777, 888, 8888, 997, 998, 9997, 9998, 999.9, 999.99, 9999.9, 9999.99]
_CODES = np.array(
    [99, -9, -88, -98, -99, -99.9, -99.99, -1000, -10_000, -32_767, -32_768]
    + [sign * code for code in (*_NINES, *_OTHER_CODES) for sign in (1, -1)]
)
_SINGLE_PRECISION = 1e-7  # a Parquet file may hold -999.9 as -999.90002
_FILL_VALUE = 1e29  # number formats mark gaps with their largest value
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
    return np.isin(values.astype(np.float32), _CODES.astype(np.float32)) | (np.abs(values) >= _FILL_VALUE)


def refuse_missing_codes(values: Floats, where: Callable[[int], str], choices: Choices, column: str = "") -> None:
    """Stop at a usual code that lies beyond all other values, or is far commoner than its neighbours.

    `where` names a flat position.
    """
    real = listed(choices.not_missing)
    if (
        column
        and (unknown := values == -1).any()
        and (values >= 10).any()
        and not (np.abs(values[~unknown]) < 10).any()
        and "-1" not in real
    ):
        raise coded_value(where(int(unknown.argmax())), -1, choices, column)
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
        if not len(ratios) or (code != 99 and count > 2 * max(int(commonest), 1)):
            raise coded_value(where(int((values == code).argmax())), code, choices, column)


def coded_value(where: str, code: float, choices: Choices, column: str = "") -> CoxbenchError:
    text = f"{code:.9g}" if code % 1 == 0 else f"{code:g}"
    return CoxbenchError(
        f"{where} is {text}, which looks like a code for a missing value. "
        f"If it is one, {_declare(text, column, choices)}; if it is a real value, {_vouch(text, choices)}."
    )


def refuse_placeholder_dates(columns: Sequence[pd.Series], choices: Choices) -> None:
    """Stop at a date such as 1900-01-01 or 9999-12-31, which is decades from the column's others."""
    for column in columns:
        dates = column.dropna()
        at_turn = (dates.dt.day_of_year == 1) | ((dates.dt.month == 12) & (dates.dt.day >= 30))
        usual = dates[~at_turn]
        is_far = (dates.dt.year <= 1900) & (at_turn | (dates.dt.year < 1800)) | (dates.dt.year >= 2500)
        if len(usual) > 2:
            is_far |= at_turn & ((dates < usual.min() - _DATE_GAP) | (dates > usual.max() + _DATE_GAP))
            is_far |= (dates - usual.median()).abs() > 3.5 * _DATE_GAP
        for id, date in dates[is_far].items():
            if (text := date.date().isoformat()) not in choices.not_missing:
                raise CoxbenchError(
                    f"{column.name!r} of patient {id} is {text}, which looks like a stand-in for an unknown date. "
                    f"Correct it, or {_declare(text, str(column.name), choices)} to leave such patients out. "
                    f"If it is a real date, set {_vouch(text, choices)}."
                )


def _declare(code: str, column: str, choices: Choices) -> str:
    """The option as it stands, with this code added. Columns match whatever their spaces and dots."""
    codes = {name: list(values) for name, values in choices.missing_codes.items()}
    codes.setdefault(column or "*", []).append(code)
    spelt = {re.sub(r"[\s#]+", "_", name): values for name, values in codes.items()}
    if not all(re.fullmatch(r"[\w.*/-]+", name, re.ASCII) for name in spelt):  # Hydra has no way to write such a key
        return "empty those cells"
    if list(spelt) == ["*"]:
        return f"set 'dataset.missing=[{','.join(spelt['*'])}]'"
    parts = (
        f"{name}:{values[0] if len(values) == 1 else '[' + ','.join(values) + ']'}" for name, values in spelt.items()
    )
    return f"set 'dataset.missing={{{','.join(parts)}}}'"


def _vouch(code: str, choices: Choices) -> str:
    return f"'dataset.not_missing=[{','.join([*choices.not_missing, code])}]'"
