"""Errors whose message is all a user needs: the command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

OUT_OF_MEMORY = "The memory ran out. Keep fewer features, lower workers=, or raise the limit of the job or container."


class CoxbenchError(ValueError):
    """Bad input. The message names the cause and the mend."""


class Declined(CoxbenchError):
    """Raised by a method that does not apply to a cohort, with the reason."""


class Undefined(CoxbenchError):
    """Raised by a metric that has no value on these test rows, with the reason."""


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few items, for a message: `a, b, c and 7 more`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggest(name: object, choices: Iterable[object]) -> str:
    """A sentence that offers the choices nearest to a mistyped name."""
    by_lower_case = {str(choice).lower(): str(choice) for choice in choices}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=3)
    if nearest:
        return f"Did you mean {' or '.join(repr(by_lower_case[match]) for match in nearest)}?"
    return f"Choose from: {some(by_lower_case.values(), 20)}." if by_lower_case else "There are none."
