"""Numbers and tables as people read them, alike in the terminal and on the page."""

import math
from numbers import Integral, Real
from typing import Any

import pandas as pd


def printable(text: object) -> str:
    """Without the control characters that XML forbids and terminals obey."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def interval(low: float, high: float, digits: int = 1) -> str:
    return "" if math.isnan(low) else f"{low:+.{digits}f} to {high:+.{digits}f}"


def p_value(p: float) -> str:
    return "" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_is(p: float) -> str:
    return f"p {'= ' * bool(p >= 0.001)}{p_value(p)}"


def cell(value: Any) -> str:
    """Three significant digits, and nothing for what is missing."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, Real):
        return printable(value)
    number = float(value)
    if isinstance(value, Integral) or 100 <= abs(number) < 1e7:
        return f"{number:,.0f}"
    return f"{number:#.3g}".rstrip(".") if abs(number) > 1e-300 else "0"


def paired(table: pd.DataFrame, digits: int = 1) -> pd.DataFrame:
    """The columns of a table of `Difference`s."""
    rows = list(table.itertuples())
    return pd.DataFrame(
        {
            "Model": table["label"],
            "Change": [f"{row.mean:+.{digits}f}" if row.splits else "" for row in rows],
            "90% interval": [interval(row.low, row.high, digits) for row in rows],
            "Splits won": [
                f"{row.won}/{row.splits} ({row.won / row.splits:.0%})" if row.splits else "" for row in rows
            ],
            "Tied": table["tied"],
        }
    )


def gains(genes: pd.DataFrame) -> pd.DataFrame:
    """`Comparison.genes`, with a star on the comparison that was named in advance."""
    shown = paired(genes).assign(p=genes["p_adjusted"].map(p_value), Verdict=genes["verdict"])
    return shown.assign(Model=genes["label"].where(~genes["primary"], genes["label"] + " *"))


def gains_note(genes: pd.DataFrame) -> str:
    named = "* Named in advance and tested as it is. The other" if genes["primary"].any() else "The"
    return f"{named} p-values carry Holm's correction. All are one-sided; the intervals are not corrected."


def ranks(table: pd.DataFrame) -> pd.DataFrame:
    """`Comparison.ranks`."""
    return table.map(lambda rank: f"{rank:.3g}").rename_axis("Model").reset_index(allow_duplicates=True)
