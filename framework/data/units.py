"""Units of follow-up time, and numbers as people say them."""

import math
import re
from collections.abc import Callable, Iterable

from coxbench.errors import CoxbenchError, suggest

DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
_SPELLINGS = {
    spelling: unit
    for unit, short in (("days", "d"), ("weeks", "w wk"), ("months", "m mo mon mth"), ("years", "y yr"))
    for stem in (unit[:-1], *short.split())
    for spelling in ((stem, f"{stem}s") if len(stem) > 1 else (stem,))
}


def as_unit(spelling: str) -> str:
    """`days`, `weeks`, `months` or `years`, from a spelling such as `y` or `Month`."""
    if (unit := _SPELLINGS.get(str(spelling).strip().lower())) is None:
        raise CoxbenchError(f"{spelling!r} is not a unit of time. {suggest(spelling, DAYS_IN)}")
    return unit


def unit_in_name(column: str) -> str | None:
    """The unit that a name such as `os_months` or `FollowUpYears` states, if it states just one."""
    without_horizon = re.sub(r"\d+[ _-]?[a-zA-Z]+", " ", column)  # `os_5year` may well be in days
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", without_horizon)
    units = {_SPELLINGS[word.lower()] for word in words if len(word) > 1 and word.lower() in _SPELLINGS}
    return units.pop() if len(units) == 1 else None


def time_factor(source: str, target: str) -> float:
    """What to multiply times in the `source` unit by to have them in the `target` unit."""
    return DAYS_IN[as_unit(source)] / DAYS_IN[as_unit(target)]


def parse_time(time: float | str, unit: str | None) -> float:
    """A horizon such as `5y` or `18 months` as a number in `unit`. A bare number is in that unit already."""
    parts = re.fullmatch(r"\s*(\d*\.?\d+(?:e[+-]?\d+)?)\s*([a-zA-Z]*)\s*", str(time))
    if not parts or not 0 < float(parts[1]) < math.inf:
        raise CoxbenchError(f"{time!r} is not a time. Give a positive number, or one with a unit such as 5y.")
    if not parts[2]:
        return float(parts[1])
    if unit is None:
        raise CoxbenchError(
            f"The cohort's time unit is unknown, so {time} cannot be converted. "
            f"Set dataset.time_unit to one of {', '.join(DAYS_IN)}, or give a bare number."
        )
    # Rounded, so that 5y is exactly 60 months and an event at month 60 falls on the right side.
    return float(f"{float(parts[1]) * time_factor(parts[2], unit):.12g}")


def reading_unit(longest: float, unit: str | None) -> tuple[str | None, float]:
    """The unit in which people would speak of so long a time, and the factor that leads to it."""
    if unit is None:
        return None, 1.0
    days = longest * DAYS_IN[unit]
    shown = "years" if days >= 2 * 365 or abs(days - 365.25) < 0.1 else "months" if days >= 60 else "days"
    return shown, time_factor(unit, shown)


def rounded(number: float, digits: int = 3) -> str:
    """Without an exponent, unless it is tiny or huge."""
    return f"{float(f'{number:.{digits}g}'):,.10g}"


def estimate(found: Iterable[float], spell: Callable[[float], str] = "{:.2f}".format) -> str:
    """`1.20 (0.90 to 1.61)`, from a value and the ends of its interval."""
    value, lower, upper = found
    interval = "" if math.isnan(lower) else f" ({spell(lower)} to {spell(upper)})"
    return "" if math.isnan(value) else spell(value) + interval


def spoken(time: float, unit: str | None, digits: int = 3) -> str:
    """`5 years` for 1826.25 days."""
    shown, factor = reading_unit(time, unit)
    number = rounded(time * factor, digits)
    return f"{number} {shown.removesuffix('s' * (number == '1'))}" if shown else number
