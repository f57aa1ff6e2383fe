"""Turns a cohort with groups into patients whose outcomes are independent."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from coxbench.cox.algebra import Indices
from coxbench.data.outcome import Outcome, groups_of, make_outcome, strata_of

_SMALLEST_SITE = 5  # outcomes a group, on average


class Units(NamedTuple):
    """`rows` stand for the patients. `unit_of` gives each of the cohort's rows its place among them, or −1."""

    rows: Indices
    unit_of: Indices
    y: Outcome
    note: str


def independent_units(y: Outcome, order: Indices) -> Units:
    """Large groups are sites, and become strata. A small one counts once, as its first member in `order`."""
    groups, strata, rows = groups_of(y), strata_of(y), np.argsort(order)
    if groups is None or len(np.unique(groups)) == len(y):
        return Units(order, rows, y[order], "")
    table = pd.DataFrame({"group": groups, "time": y["time"], "event": y["event"]}).iloc[order]
    if len(table.drop_duplicates()) >= _SMALLEST_SITE * table["group"].nunique():
        crossed = groups if strata is None else np.char.add(np.char.add(strata, "\n"), groups)
        within = make_outcome(y["event"], y["time"], stratum=crossed)
        return Units(order, rows, within[order], "Patients were compared within their groups.")
    first = table.drop_duplicates("group")
    unit_of = pd.MultiIndex.from_frame(first).get_indexer(pd.MultiIndex.from_frame(table))[rows]
    note = "Each group counted once, with the mean of the samples that share its first member's outcome."
    return Units(first.index.to_numpy(), unit_of, y[first.index], note)
