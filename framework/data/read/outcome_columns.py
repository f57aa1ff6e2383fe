"""Reads the outcome, and refuses a time and an event that do not go together."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.read.options import Choices, listed
from coxbench.data.read.status import is_in_words, read_events
from coxbench.data.read.times import read_entries, read_times
from coxbench.data.text.cells import find_column, is_missing_number, texts
from coxbench.errors import CoxbenchError, some

_REVERSED_SHARE = 0.7
_NAME_BOTH = ", or if each kind has its own column, name both: 'dataset.time=[days_to_death,days_to_last_followup]'"


def read_outcome(
    table: pd.DataFrame, choices: Choices, decimal: str | None, notes: list[str]
) -> tuple[dict[str, NDArray[np.float64]], str | None]:
    """The fields of the outcome, NaN where unknown, and the time's unit."""
    columns = [table[find_column(table, name, "the time")] for name in listed(choices.time)]
    status = table[find_column(table, choices.event, "the event")]
    if len(columns) == 1 and set(texts(columns[0].unique()[:5])) - {"", "NA"} == {"0", "1"}:
        raise CoxbenchError(f"The time column {columns[0].name!r} holds only 0 and 1. Are time and event swapped?")
    kinds = read_events(status, choices, notes)
    events = np.minimum(kinds, 1)  # of any kind
    times, unit = read_times(columns, events, choices, decimal)
    _refuse_one_sided_gaps(times, events, columns)
    if choices.event_value is None and not is_in_words(status):
        _refuse_reversed_flags(times, events, str(status.name))
    fields = {"time": times, "event": kinds % 2}
    if choices.competing_value is not None:
        fields["competing"] = (kinds == 2) * 1.0
    if choices.entry is not None:
        entry = read_entries(table[find_column(table, choices.entry, "dataset.entry")], columns, unit, choices, decimal)
        if early := int((entry < 0).sum()):
            notes.append(f"{early:,} patients entered before their follow-up began, and are at risk from its start.")
        fields["entry"] = np.maximum(entry, 0)
    return fields, unit


def _refuse_one_sided_gaps(times: NDArray[np.float64], events: NDArray[np.float64], columns: list[pd.Series]) -> None:
    """Leaving out those who lack a time would then leave out the living, or the dead."""
    dead, living = (np.isnan(times[events == value]) for value in (1, 0))
    if len(dead) and len(living) and dead.sum() + living.sum() >= 5 and abs(dead.mean() - living.mean()) > 0.4:
        empty = some(repr(column.name) for column in columns if all(map(is_missing_number, texts(column))))
        advice = f"{empty} is empty. Fill it in, or name another column" if empty else "Fill it in"
        raise CoxbenchError(
            f"The time ({some(column.name for column in columns)}) is missing for {dead.sum():,} of {len(dead):,} "
            f"events and {living.sum():,} of {len(living):,} censored patients, so the rest would mislead. "
            f"{advice}{_NAME_BOTH * (len(columns) == 1)}."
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
