"""Numbers and tables as people read them, alike in the terminal and on the page."""

import math
from numbers import Integral, Real
from typing import Any

import pandas as pd

from coxbench.errors import some


def printable(text: object) -> str:
    """Without the control characters that XML forbids and terminals obey."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def interval(low: float, high: float, digits: int = 1) -> str:
    return "" if math.isnan(low) else f"{low:+.{digits}f} to {high:+.{digits}f}"


def signed(value: float, metric: str) -> str:
    return f"{value:+.{1 if metric == 'deviance' else 3}f}"


def change(gain: Any) -> str:
    """A row of `Comparison.gains`, with its interval if it has one."""
    mean, low, high = (signed(value, gain.metric) for value in (gain.mean, gain.low, gain.high))
    return "" if math.isnan(gain.mean) else mean if math.isnan(gain.low) else f"{mean} ({low} to {high})"


def p_value(p: float) -> str:
    digits = 4 if p < 0.01 or 0.0495 <= p < 0.05 else 3 if p < 0.1 else 2
    return "" if math.isnan(p) else "<= 0.0001" if p <= 0.0001 else f"{p:.{digits}f}"


def p_is(p: float) -> str:
    return f"p {'= ' * bool(p > 0.0001)}{p_value(p)}"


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


def gains(table: pd.DataFrame, genes: pd.DataFrame, *, brief: bool = False) -> pd.DataFrame:
    """A cohort's `Comparison.gains` and `genes`, a row for each model. If `brief`, only deviance has its interval."""
    rows: dict[str, dict[str, str]] = {label: {} for label in genes["label"]}
    for gain in table.itertuples():
        is_short = brief and gain.metric != "deviance" and gain.splits
        rows.setdefault(gain.label, {})[gain.title] = signed(gain.mean, gain.metric) if is_short else change(gain)
    for row in genes.itertuples():
        rows[row.label] |= {"Won": f"{row.won}/{row.splits}"} | ({} if brief else {"Verdict": row.verdict})
    stars = {label: f"{label} *" for label in genes["label"][genes["primary"].astype(bool)]}
    return pd.DataFrame.from_dict(rows, orient="index").rename(index=stars).rename_axis("Model").reset_index()


def gains_note(table: pd.DataFrame, genes: pd.DataFrame) -> str:
    named = " * Named in advance." * bool(genes["primary"].any())
    return f"Against {some(table['baseline'].unique(), 3)}. Means with 90% intervals.{named}"


def ranks(table: pd.DataFrame) -> pd.DataFrame:
    """`Comparison.ranks`."""
    return table.map(lambda rank: f"{rank:.3g}").rename_axis("Model").reset_index(allow_duplicates=True)
