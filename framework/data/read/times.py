"""Follow-up times as people write them: a column of numbers, TCGA's pair of them, or two dates."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.read.missing_codes import refuse_missing_codes, refuse_placeholder_dates
from coxbench.data.read.options import Choices
from coxbench.data.text.cells import WHOLE_DATE, cell_namer, column_numbers, is_missing_number, is_number, texts
from coxbench.data.units import as_unit, time_factor, unit_in_name
from coxbench.errors import CoxbenchError, some

_NUMERIC_DATE = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-](\d{2}|\d{4})\b")


def read_times(
    columns: list[pd.Series], events: NDArray[np.float64], choices: Choices, decimal: str | None
) -> tuple[NDArray[np.float64], str | None]:
    """Follow-up and its unit, from one column of numbers, from TCGA's two, or from a start and an end date."""
    unit = as_unit(choices.time_unit) if choices.time_unit else None
    if len(columns) == 1:
        times, unit = _durations(columns[0], unit, decimal)
        refuse_missing_codes(times, cell_namer(columns[0]), choices, str(columns[0].name))
    elif len(columns) == 2 and not choices.date_format and all(map(_holds_numbers, columns)):
        pair = _death_and_contact(columns, events)
        (death, unit), (contact, other) = (_durations(column, unit, decimal) for column in pair)
        if unit != other:
            raise CoxbenchError(f"{pair[0].name!r} and {pair[1].name!r} do not state the same unit of time.")
        times, used = np.where(events == 1, death, contact), np.where(events == 1, 0, 1)
        refuse_missing_codes(times, lambda row: cell_namer(pair[used[row]])(row), choices)
    elif len(columns) == 2:
        start, end = _dates(columns, choices.date_format)
        refuse_placeholder_dates([start, end], choices)
        unit = unit or "days"
        times = ((end - start) / pd.Timedelta(days=1)).to_numpy(float) * time_factor("days", unit)
    else:
        raise CoxbenchError("dataset.time takes one column, or two: [death,last_contact] or [start,end].")
    if (negative := times < 0).any():
        cases = (f"{id} ({time:g})" for id, time in zip(columns[0].index[negative], times[negative], strict=True))
        raise CoxbenchError(f"Follow-up time is negative for {some(cases)}. Correct it, or leave it empty.")
    return times, unit


def read_entries(
    column: pd.Series, time_columns: list[pd.Series], unit: str | None, choices: Choices, decimal: str | None
) -> NDArray[np.float64]:
    """On the clock of the follow-up: from numbers, or from dates if it began at a date."""
    if not _holds_dates(column):
        entries, own = _durations(column, None, decimal)
        refuse_missing_codes(entries, cell_namer(column), choices, str(column.name))
        if own and not unit:
            raise CoxbenchError(f"{column.name!r} is in {own}. Say what the follow-up is in: set dataset.time_unit.")
        if not own and not choices.time_unit and _holds_dates(time_columns[0]):
            raise CoxbenchError(f"{column.name!r} states no unit, and the time is from dates. Set dataset.time_unit.")
        return entries * time_factor(own, unit) if own and unit else entries
    if not _holds_dates(time_columns[0]):
        raise CoxbenchError(f"{column.name!r} holds dates, so the time needs them too: 'dataset.time=[start,end]'.")
    start, _, entered = _dates([*time_columns, column], choices.date_format)
    refuse_placeholder_dates([start, entered], choices)
    return ((entered - start) / pd.Timedelta(days=1)).to_numpy(float) * time_factor("days", unit or "days")


def _holds_dates(column: pd.Series) -> bool:
    cells = [cell for cell in texts(column) if not is_missing_number(cell)][:50]
    is_date = [bool(WHOLE_DATE.fullmatch(cell)) and (not is_number(cell) or cell[:2] in ("19", "20")) for cell in cells]
    return column.dtype.kind != "m" and 2 * sum(is_date) > len(cells)


def _holds_numbers(column: pd.Series) -> bool:
    cells = [re.sub(r"(?<=\d) ?[a-zA-Z]+$", "", cell) for cell in texts(column) if not is_missing_number(cell)][:50]
    return 2 * sum(map(is_number, cells)) >= len(cells) and not _holds_dates(column)


def _death_and_contact(columns: list[pd.Series], events: NDArray[np.float64]) -> list[pd.Series]:
    """Two columns of numbers, with the one first that is mostly empty for the censored patients."""
    filled = [np.array([not is_missing_number(text) for text in texts(column)]) for column in columns]
    first, second = (own[events == 0].sum() for own in filled)
    if not all(own.any() for own in filled):
        return [columns[int(filled[1].any())]] * 2
    if first == second == 0:  # nobody is censored
        first, second = (-own.sum() for own in filled)
    elif min(first, second) * 2 > max(first, second):
        raise CoxbenchError(
            f"{columns[0].name!r} and {columns[1].name!r} both hold numbers for the censored patients. Name the end of "
            "follow-up in dataset.time, and any late entry in dataset.entry."
        )
    return columns if first <= second else columns[::-1]


def _durations(column: pd.Series, unit: str | None, decimal: str | None) -> tuple[NDArray[np.float64], str | None]:
    if column.dtype.kind == "m":
        unit = unit or "days"
        return (column / pd.Timedelta(days=1)).to_numpy(float) * time_factor("days", unit), unit
    cells = texts(column)
    if _holds_dates(column):
        raise CoxbenchError(f"{column.name!r} holds dates. Name both ends of follow-up: 'dataset.time=[start,end]'.")
    stated = unit_in_name(str(column.name))
    parts = [re.fullmatch(r"(.*\d) ?([a-zA-Z]+)", cell) if cell[-1:].isalpha() else None for cell in cells]
    if len(suffixes := {unit_in_name(f"{part[2]}") for part in parts if part}) == 1 and None not in suffixes:
        stated = suffixes.pop()
        numbers = [part[1] if part else cell for part, cell in zip(parts, cells, strict=True)]
        column = pd.Series(numbers, column.index, name=column.name)
    if unit and stated and unit != stated:
        raise CoxbenchError(
            f"{column.name!r} says {stated}, but dataset.time_unit says {unit}. The option states the column's "
            "unit and converts nothing: drop it, or rename the column."
        )
    return column_numbers(column, decimal), unit or stated


def _dates(columns: list[pd.Series], date_format: str | None) -> list[pd.Series]:
    cells = [["" if is_missing_number(text) else text for text in texts(column)] for column in columns]
    day_first = date_format is None and _is_day_first([text for column in cells for text in column])
    parsed = []
    for column, spellings in zip(columns, cells, strict=True):
        dates = {text: _date(text, date_format, day_first) for text in set(spellings)}
        for id, text in zip(column.index, spellings, strict=True):
            if text and pd.isna(dates[text]):
                raise CoxbenchError(
                    f"{column.name!r} of patient {id} is {text[:40]!r}, which is not a whole date. "
                    "Write dates as 2021-03-31, or set dataset.date_format, such as %d/%m/%Y."
                )
        parsed.append(pd.Series([dates[text] for text in spellings], column.index, "datetime64[us, UTC]", column.name))
    return parsed


def _date(text: str, date_format: str | None, day_first: bool) -> pd.Timestamp:
    if date_format is None and not WHOLE_DATE.fullmatch(text):
        return pd.NaT
    day_first = day_first and _NUMERIC_DATE.match(text) is not None  # pandas would swap an ISO date too
    return pd.to_datetime(text, format=date_format or "mixed", dayfirst=day_first, errors="coerce", utc=True)


def _is_day_first(cells: list[str]) -> bool:
    dates = [date for date in map(_NUMERIC_DATE.match, cells) if date]
    day_first, month_first = (any(int(date[part]) > 12 for date in dates) for part in (1, 2))
    if dates and day_first == month_first:
        raise CoxbenchError(
            f"Dates such as {dates[0][0]} do not show whether the day or the month comes first. "
            "Set dataset.date_format, such as %d/%m/%Y, or write them as 2021-03-31."
        )
    return day_first
