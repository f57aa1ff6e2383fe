"""The survival outcome `y`: a structured array with the fields `event` and `time`.

Optional fields, such as `entry` and `stratum`, ride along, so that whatever splits `y` splits them too.
"""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from coxbench.data.units import spoken
from coxbench.errors import CoxbenchError, some

if TYPE_CHECKING:
    from coxbench.cox.risk_sets import RiskSets

type Outcome = NDArray[Any]

_LABELS = ("stratum", "group", "study")
SPECIAL = {"entry": "late entry", "competing": "competing events"}  # the fields that a method or metric must handle
_OPTIONAL = (*SPECIAL, *_LABELS)
_NOT_FOLLOW_UP = re.compile(r"(t|time)?_?(entry|start|begin)_?(time)?|strata|groups|weights?", re.IGNORECASE)


def make_outcome(
    event: ArrayLike,
    time: ArrayLike,
    *,
    entry: ArrayLike | None = None,
    competing: ArrayLike | None = None,
    stratum: ArrayLike | None = None,
    group: ArrayLike | None = None,
    study: ArrayLike | None = None,
) -> Outcome:
    """Build `y`, a structured array as in scikit-survival.

    Parameters
    ----------
    event : array-like, shape = (n_patients,)
        1 or True for an event, 0 or False if censored.
    time : array-like, shape = (n_patients,)
    entry : array-like, shape = (n_patients,), optional
        The time after which each patient was under observation, on the clock of `time`.
    competing : array-like, shape = (n_patients,), optional
        1 or True where follow-up ended in another event, which rules this one out.
    stratum, group : array-like, shape = (n_patients,), optional
        Each stratum has its own baseline hazard. A group stays on one side of every split. Both are kept as text.
    study : array-like, shape = (n_patients,), optional
        Each patient's, in what `Cohort.concat` makes.

    Returns
    -------
    y : structured array, shape = (n_patients,)
    """
    try:
        events, times = np.asarray(event), np.asarray(time, dtype=float)
        entries = None if entry is None else np.asarray(entry, dtype=float)
    except TypeError, ValueError:
        raise CoxbenchError("Times must be numbers. Cohort.from_frames reads text and dates.") from None
    given = [column for column in (events, times, entry, competing, stratum, group, study) if column is not None]
    if times.ndim != 1 or any(np.shape(column) != times.shape for column in given):
        raise CoxbenchError("Events, times and each further field must be one column, with a value for every patient.")
    for flags in (np.asarray(column) for column in (events, competing) if column is not None):
        if flags.dtype != bool and (flags.dtype.kind not in "iufO" or not pd.Series(flags).isin((0, 1)).all()):
            raise CoxbenchError("Events must be 0/1 or True/False, with 1 or True for an event.")
    if not (np.isfinite(times) & (times >= 0)).all():
        raise CoxbenchError("Times must be zero or positive. Leave out patients whose time is missing.")
    fields: dict[str, NDArray[Any]] = {"event": events.astype(bool), "time": times}
    patients = next((column.index for column in (time, entry, event) if isinstance(column, pd.Series)), None)

    def refuse(wrong: NDArray[np.bool_], problem: str) -> None:
        if wrong.any():
            rows = f"the rows {some(np.flatnonzero(wrong))}" if patients is None else some(patients[wrong])
            raise CoxbenchError(problem.format(rows))

    if entries is not None:
        refuse(~(entries >= 0), "Entry times must be zero or positive, unlike those of {}.")
        refuse(
            entries >= times, "Entry is at or after exit for {}, who were never at risk. Correct it, or leave them out."
        )
        fields["entry"] = entries
    if competing is not None:
        fields["competing"] = np.asarray(competing).astype(bool)
        refuse(fields["competing"] & fields["event"], "Only the first event counts, and both kinds are marked for {}.")
    for name, labels in zip(_LABELS, (stratum, group, study), strict=True):
        if labels is not None:
            fields[name] = np.asarray(labels, dtype=str)
    y = np.empty(len(times), dtype=[(name, values.dtype) for name, values in fields.items()])
    for name, values in fields.items():
        y[name] = values
    return y


def as_outcome(y: Any) -> Outcome:
    """Check `y`. As in scikit-survival, the first field is the event and the second the time, by any name."""
    names: tuple[str, ...] = getattr(getattr(y, "dtype", None), "names", None) or ()
    if len(names) < 2:
        raise CoxbenchError("y must be a structured array: build it with coxbench.make_outcome(event, time).")
    own = [name for name in names if name not in _OPTIONAL]
    event, time = ("event", "time") if {"event", "time"} <= set(own) else names[:2]
    if unknown := [name for name in own if name not in (event, time) or _NOT_FOLLOW_UP.fullmatch(name)]:
        raise CoxbenchError(
            f"y has the fields {some(names, 8)}, and coxbench would misread or ignore {some(unknown)}. It knows an "
            "event, a time, `entry`, `competing`, `stratum` and `group`: see coxbench.make_outcome."
        )
    if len(own) < 2 or {event, time} & set(_OPTIONAL):
        raise CoxbenchError(f"y has the fields {some(names, 8)}. It must begin with the event and the time.")
    return make_outcome(y[event], y[time], **{name: y[name] for name in names if name in _OPTIONAL})


def risk_sets_of(y: Outcome, ties: str = "breslow", rows: NDArray[np.integer[Any]] | None = None) -> RiskSets:
    """The risk sets of an outcome, or of its `rows`, within its strata."""
    from coxbench.cox.risk_sets import risk_sets  # late, since reading a cohort needs no compiler

    return risk_sets(y["time"], y["event"], strata_of(y), ties, rows, entry=entries_of(y))


def follow_up(y: Outcome, unit: str | None) -> str:
    """The median by the reverse Kaplan-Meier method: how long patients would have been seen, had they all lived."""
    from coxbench.cox.risk_sets import life_table, risk_sets

    table = life_table(risk_sets(y["time"], y["event"] | competing_of(y), entry=entries_of(y)))
    reached = table.time[np.cumprod(1 - table.censoring_hazard) <= 0.5]
    median = f"median {spoken(reached[0], unit, digits=2)}" if len(reached) else "median not reached"
    return f"{median} (reverse Kaplan-Meier)"


def with_fields(y: Outcome, **changed: Any) -> Outcome:
    """A copy with other values of some fields. None takes one away."""
    return make_outcome(**{name: y[name] for name in y.dtype.names or ()} | changed)


def special_fields(y: Outcome) -> list[str]:
    """Those of `SPECIAL` that it has."""
    return [name for name in SPECIAL if name in (y.dtype.names or ())]


def entries_of(y: Outcome) -> NDArray[np.float64] | None:
    return y["entry"] if "entry" in (y.dtype.names or ()) else None


def competing_of(y: Outcome) -> NDArray[np.bool_]:
    return y["competing"] if "competing" in (y.dtype.names or ()) else np.zeros(len(y), bool)


def of_competing(y: Outcome) -> Outcome:
    """With the competing events as the events, and the others censored."""
    return with_fields(y, event=competing_of(y), competing=None)


def in_unit(y: Outcome, factor: float) -> Outcome:
    """Rounded, so that an event at month 60 falls exactly on the horizon of 5 years."""
    clocks = (name for name in ("time", "entry") if name in (y.dtype.names or ()) and factor != 1)
    return with_fields(y, **{name: [float(f"{time:.12g}") for time in y[name] * factor] for name in clocks})


def without_strata(y: Outcome) -> Outcome:
    return y[[name for name in y.dtype.names or () if name != "stratum"]]


def strata_of(y: Outcome) -> NDArray[np.str_] | None:
    return y["stratum"] if "stratum" in (y.dtype.names or ()) else None


def groups_of(y: Outcome) -> NDArray[np.str_] | None:
    return y["group"] if "group" in (y.dtype.names or ()) else None


def studies_of(y: Outcome) -> NDArray[np.str_] | None:
    return y["study"] if "study" in (y.dtype.names or ()) else None


def held_out_labels(y: Outcome) -> NDArray[np.str_] | None:
    """What `splits=by_group` leaves out in turn: a pooled cohort's studies, or else the groups."""
    return groups_of(y) if studies_of(y) is None else studies_of(y)
