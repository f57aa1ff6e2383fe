"""The times at which predictions are judged. A study fixes them once, from the whole cohort."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from coxbench.cox.algebra import Floats
from coxbench.data.outcome import Outcome
from coxbench.data.units import parse_time
from coxbench.errors import CoxbenchError, Undefined
from coxbench.metrics.prediction import Prediction, Value

type Horizons = float | str | Iterable[float | str]

_MOST_HORIZONS = 12
_DECIMAL_STEPS = [digit * 10.0**power for power in range(-6, 12) for digit in (1, 2, 5)]
_CALENDAR_STEPS: dict[str, list[float]] = {
    "days": [1, 7, 30, 91.25, 182.5, 365, 730, 1825],
    "weeks": [1, 2, 4, 13, 26, 52, 104, 260],
    "months": [1, 3, 6, 12, 24, 60],
    "years": [0.25, 0.5, 1, 2, 5],
}


def default_horizons(y: Outcome, time_unit: str | None = None) -> list[float]:
    """Up to twelve round times at which nearly any test set has both cases and controls.

    They start once a tenth of the events have happened, and end while a fifth of the patients remain.
    """
    event_times = y["time"][y["event"]]
    if not len(event_times):
        raise Undefined("No patient has an event.")
    first, last = np.quantile(event_times, 0.1), np.quantile(y["time"], 0.8, method="lower")
    if last == y["time"].max():  # follow-up ends for many at once, and nobody is seen past that time
        last = np.nextafter(last, 0)
    steps = [step for step in _CALENDAR_STEPS.get(time_unit or "", []) if 3 * step <= last]
    for step in [*steps, *_DECIMAL_STEPS]:
        if last // step <= _MOST_HORIZONS:
            break
    grid = [round(float(step * count), 6) for count in range(1, int(last // step) + 1)]
    return [time for time in grid if time >= first] or [float(np.median(event_times) or y["time"].max() / 2)]


def as_horizons(horizons: Horizons, time_unit: str | None = None) -> list[float]:
    """Sorted distinct times in the cohort's unit, from numbers in that unit or text such as `5y`."""
    written = list(horizons) if isinstance(horizons, Iterable) and not isinstance(horizons, str) else [horizons]
    if not written:
        raise CoxbenchError("The list of horizons is empty. Give times such as 5 or 5y, or leave it out.")
    return sorted({parse_time(horizon, time_unit) for horizon in written})


def chosen_times(prediction: Prediction, time: float | None, times: Horizons | None) -> Floats:
    """What a metric's options ask for: one `time`, else several `times`, else the default horizons."""
    if (asked := times if time is None else time) is not None:
        return np.array(as_horizons(asked))
    return np.array(default_horizons(prediction.y if prediction.y_train is None else prediction.y_train))


def at_horizons(
    values_at: Callable[[Floats], Floats], prediction: Prediction, time: float | None, times: Horizons | None
) -> Value:
    """A measure of cases against controls: a number for one `time`, otherwise a column for each horizon."""
    horizons = chosen_times(prediction, time, times)
    columns = {
        f"{horizon:.10g}": _no_contrast(horizon) if np.isnan(value) else float(value)
        for horizon, value in zip(horizons, values_at(horizons), strict=True)
    }
    if time is None or np.ndim(time):
        return columns
    (only,) = columns.values()
    if isinstance(only, Undefined):
        raise only
    return only


def _no_contrast(horizon: float) -> Undefined:
    return Undefined(f"It needs an event by time {horizon:g} and a patient followed for longer.")


def main_horizon(times: Sequence[float]) -> float | None:
    """For what is shown at one time: five years, in days, months or years, or else the middle of the sorted `times`."""
    return next((time for time in (5 * 365.25, 60, 5) if time in times), times[len(times) // 2] if times else None)
