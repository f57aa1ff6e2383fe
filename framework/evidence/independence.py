"""Turns a cohort with groups into patients whose outcomes are independent."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from coxbench.cox.algebra import Indices
from coxbench.data.outcome import Outcome, groups_of, strata_of, with_fields

_SMALLEST_SITE = 4  # distinct outcomes. From here on, a group says more as a stratum than as one patient.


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
    outcomes = table.drop_duplicates().groupby("group")["time"].size()
    in_site = np.isin(groups, outcomes.index[outcomes >= _SMALLEST_SITE])
    table["member"] = np.where(in_site, np.arange(len(y)), -1)[order]
    first = table.drop_duplicates(["group", "member"])
    unit_of = pd.MultiIndex.from_frame(first).get_indexer(pd.MultiIndex.from_frame(table))[rows]
    sites = np.char.add(np.where(in_site, np.char.add(groups, "\n"), ""), "" if strata is None else strata)
    notes = ["The patients of a large group were compared with each other."] * bool(in_site.any())
    if len(first) < len(y):
        notes.append(f"Each small group counted once, which leaves {len(first):,} of the {len(y):,} samples.")
    within = with_fields(y, stratum=sites, group=None)
    return Units(first.index.to_numpy(), unit_of, within[first.index], " ".join(notes))
