"""Events and follow-up times, as people write them."""

import re
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.cells import column_numbers, find_column, is_missing_number, is_number, name_key, plain, texts
from coxbench.data.choices import Choices, listed
from coxbench.data.units import as_unit, time_factor, unit_in_name
from coxbench.errors import CoxbenchError, some

# Flags mean whatever the column's name says; words speak for themselves.
_FLAGS = dict.fromkeys(["1", "true", "t", "yes", "y"], 1) | dict.fromkeys(["0", "false", "f", "no", "n"], 0)
_WORDS = {
    word: meaning
    for meaning, words in (
        (1, "dead deceased died death event relapse relapsed recurred recurrence recurred/progressed"),
        (1, "progressed progression"),
        (0, "alive living censored censor noevent diseasefree relapsefree progressionfree eventfree"),
        (0, "norelapse norecurrence noprogression notrecurred"),
    )
    for word in words.split()
}
_REVERSED_NAME = re.compile(r"cens|cnsr|alive|living|survived|survivor|remission|free$|^not?[\W_]|^survival$", re.I)
_REVERSED_SHARE = 0.7
_NUMERIC_DATE = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-](\d{2}|\d{4})\b")
_WHOLE_DATE = re.compile(r"\d{8}|\d+\W+\w+\W+\d+.*|[a-zA-Z]+\W+\d+\w*\W+\d+.*|\d{1,2}[a-zA-Z]{3}\d{2,4}")


def read_outcome(
    table: pd.DataFrame, choices: Choices, decimal: str | None, notes: list[str]
) -> tuple[NDArray[np.float64], NDArray[np.float64], str | None]:
    """Each patient's time and event, NaN where unknown, and the time's unit."""
    columns = [table[find_column(table, name, "the time")] for name in listed(choices.time)]
    status = table[find_column(table, choices.event, "the event")]
    if len(columns) == 1 and set(texts(columns[0].unique()[:5])) - {"", "NA"} == {"0", "1"}:
        raise CoxbenchError(f"The time column {columns[0].name!r} holds only 0 and 1. Are time and event swapped?")
    events = _read_events(status, choices.event_value, notes)
    times, unit = _read_times(columns, events, choices, decimal)
    _refuse_one_sided_gaps(times, events, some(listed(choices.time)))
    words = {name_key(text.rpartition(":")[2]) for text in texts(status.unique())}
    if choices.event_value is None and words.isdisjoint(_WORDS):
        _refuse_reversed_flags(times, events, str(status.name))
    return times, events, unit


def _refuse_one_sided_gaps(times: NDArray[np.float64], events: NDArray[np.float64], name: str) -> None:
    """Leaving out those who lack a time would then leave out the living, or the dead."""
    dead, living = (np.isnan(times[events == value]) for value in (1, 0))
    if len(dead) and len(living) and dead.sum() + living.sum() >= 5 and abs(dead.mean() - living.mean()) > 0.4:
        raise CoxbenchError(
            f"The time ({name}) is missing for {dead.sum():,} of {len(dead):,} events and {living.sum():,} of "
            f"{len(living):,} censored patients, so the rest would mislead. Fill it in, or if each kind has its own "
            "column of numbers, name both: 'dataset.time=[days_to_death,days_to_last_followup]'."
        )


def _refuse_reversed_flags(times: NDArray[np.float64], events: NDArray[np.float64], name: str) -> None:
    """Events cut follow-up short. Where the flagged patients clearly last longer, the flag may mean alive."""
    known = ~np.isnan(times + events)
    ranks, flagged = pd.Series(times[known]).rank().to_numpy(), events[known] == 1
    if pairs := flagged.sum() * (~flagged).sum():
        longer = (ranks[flagged].sum() - flagged.sum() * (flagged.sum() + 1) / 2) / pairs  # Mann and Whitney's
        if longer > max(_REVERSED_SHARE, 0.5 + 3 * np.sqrt((len(ranks) + 1) / (12 * pairs))):
            raise CoxbenchError(
                f"Patients with 1 (or yes) in {name!r} are followed longer than the others, in {longer:.0%} of pairs, "
                "as survivors would be. Set dataset.event_value to 0 if it means alive, or to 1 if it is the event."
            )


def _read_events(column: pd.Series, event_value: object, notes: list[str]) -> NDArray[np.float64]:
    """1 for an event, 0 for a censored time and NaN where it is unknown."""
    spellings = list(map(cache(plain), texts(column)))
    wanted = [plain(value) for value in listed(event_value)]
    values = sorted({text for text in set(spellings) if text in wanted or not is_missing_number(text)})
    if not values:
        raise CoxbenchError(f"The event column {column.name!r} is empty for these patients.")
    if wanted:
        meanings = {value: int(any(_names(choice, value) for choice in wanted)) for value in values}
        for choice in wanted:
            if not any(_names(choice, value) for value in values):
                raise CoxbenchError(f"No patient has {choice!r} in {column.name!r}, which holds {some(values)}.")
    else:
        meanings = _usual_meanings(values, str(column.name), has_gaps=not set(spellings) <= set(values))
    event, censored = ([value for value in values if meanings[value] == meaning] for meaning in (1, 0))
    notes.append(f"In {column.name}, an event is {some(event) or 'absent'}; censored is {some(censored) or 'absent'}.")
    return np.array([meanings.get(text, np.nan) for text in spellings], dtype=float)


def _names(choice: str, value: str) -> bool:
    """Whether `choice` means `value`: `1` and `deceased` both name `1:deceased`, and `true` names `yes`."""
    return choice in (value, *value.split(":")) or _FLAGS.get(choice, -1) == _FLAGS.get(value)


def _usual_meanings(values: list[str], name: str, has_gaps: bool) -> dict[str, int]:
    flags = {} if _REVERSED_NAME.search(name) else _FLAGS
    meanings = {}
    for value in values:
        flag, _, word = (part.strip() for part in value.partition(":"))
        readings = {flags.get(flag), _WORDS.get(name_key(word or flag))} - {None}
        if len(readings) != 1:
            raise CoxbenchError(
                f"{name!r} holds {some(values, 8)}, and it is not clear which is an event. "
                "Set dataset.event_value to the value, or list of values, that means one."
            )
        meanings[value] = int(1 in readings)
    if has_gaps and all(meanings.values()):
        raise CoxbenchError(f"{name!r} holds only events and empty cells. Fill in the censored patients with 0.")
    return meanings


def _read_times(
    columns: list[pd.Series], events: NDArray[np.float64], choices: Choices, decimal: str | None
) -> tuple[NDArray[np.float64], str | None]:
    """Follow-up and its unit, from one column of numbers, from TCGA's two, or from a start and an end date."""
    unit = as_unit(choices.time_unit) if choices.time_unit else None
    if len(columns) == 1:
        times, unit = _durations(columns[0], unit, decimal)
    elif len(columns) == 2 and (pair := _death_and_contact(columns, events)):
        (death, unit), (contact, other) = (_durations(column, unit, decimal) for column in pair)
        if unit != other:
            raise CoxbenchError(f"{pair[0].name!r} and {pair[1].name!r} do not state the same unit of time.")
        times = np.where(events == 1, death, contact)
    elif len(columns) == 2:
        start, end = _dates(columns, choices.date_format)
        unit = unit or "days"
        times = ((end - start) / pd.Timedelta(days=1)).to_numpy(float) * time_factor("days", unit)
    else:
        raise CoxbenchError("dataset.time takes one column of numbers, or two: [start_date,end_date].")
    if (negative := times < 0).any():
        cases = (f"{id} ({time:g})" for id, time in zip(columns[0].index[negative], times[negative], strict=True))
        raise CoxbenchError(f"Follow-up time is negative for {some(cases)}. Correct it, or leave it empty.")
    return times, unit


def _death_and_contact(columns: list[pd.Series], events: NDArray[np.float64]) -> list[pd.Series] | None:
    """Two columns of numbers, if one is empty for the censored patients, with that one first."""
    cells = [np.array(texts(column)) for column in columns]
    if not all(is_number(text) or is_missing_number(text) for column in cells for text in column[:50]):
        return None
    first, second = (sum(map(is_number, column[events == 0])) for column in cells)
    if min(first, second) * 10 >= max(first, second):
        return None
    return columns if first < second else columns[::-1]


def _durations(column: pd.Series, unit: str | None, decimal: str | None) -> tuple[NDArray[np.float64], str | None]:
    if column.dtype.kind == "m":
        unit = unit or "days"
        return (column / pd.Timedelta(days=1)).to_numpy(float) * time_factor("days", unit), unit
    cells = texts(column)
    if any(_WHOLE_DATE.fullmatch(cell) and not is_number(cell) for cell in cells[:20]):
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
        parsed.append(pd.Series(pd.to_datetime([dates[text] for text in spellings], utc=True)))
    return parsed


def _date(text: str, date_format: str | None, day_first: bool) -> pd.Timestamp:
    if date_format is None and not _WHOLE_DATE.fullmatch(text):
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
