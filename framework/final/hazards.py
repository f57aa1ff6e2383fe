"""Grambsch and Therneau's test of proportional hazards, in the exact score form of R's `cox.zph`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from coxbench.cox.algebra import Floats
from coxbench.data.outcome import Outcome
from coxbench.metrics import kaplan_meier
from coxbench.metrics.prediction import rows_by_stratum

ALL_TERMS = "all terms"


def proportional_hazards(
    y: Outcome, variables: Floats, terms: Sequence[str], eta: Floats, ties: str = "breslow"
) -> pd.DataFrame:
    """For each term, and for all, the score test that its effect drifts with g(t) = 1 − Kaplan-Meier(t−).

    variables: × patients, of a Cox fit whose linear predictor is `eta`.
    terms: the name of each variable. A factor's indicators share theirs, and are tested together.
    """
    drift = 1 - kaplan_meier(y).at(np.nextafter(y["time"], -np.inf))
    drift -= drift[y["event"]].mean()
    parts = [
        _score_and_information(y[rows], variables.T[rows], eta[rows], drift[rows], ties)
        for rows in rows_by_stratum(y).values()
    ]
    score, (plain, cross, drifting) = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    # What is left of the drift terms once the fit's own coefficients have been estimated.
    explained = cross @ np.linalg.pinv(plain, rcond=1e-10, hermitian=True)
    score, information = score[1] - explained @ score[0], drifting - explained @ cross
    floor, names, rows = 1e-10 * np.trace(plain), np.array(terms), []
    for term, chosen in [*((term, names == term) for term in dict.fromkeys(terms)), (ALL_TERMS, names == names)]:
        sizes, directions = np.linalg.eigh(information[np.ix_(chosen, chosen)])
        kept = sizes > floor
        statistic, degrees = ((score[chosen] @ directions[:, kept]) ** 2 / sizes[kept]).sum(), kept.sum()
        rows.append((term, statistic, degrees, chdtrc(degrees, statistic) if degrees else np.nan))
    return pd.DataFrame(rows, columns=["term", "chisq", "df", "p"])


def _score_and_information(y: Outcome, x: Floats, eta: Floats, drift: Floats, ties: str) -> tuple[Floats, Floats]:
    """One stratum's sums over events, with each event weighted by 1, g and (for the information) g²."""
    order = np.argsort(y["time"], kind="stable")
    time, x, weight = y["time"][order], x[order], np.exp(eta[order] - eta.max())
    events = np.flatnonzero(y["event"][order])
    _, first, tie, counts = np.unique(time[events], return_index=True, return_inverse=True, return_counts=True)
    # Efron's r-th of d tied events sees the risk set less r/d of those events.
    removed = (np.arange(len(events)) - first[tie]) / counts[tie] * (ties == "efron")
    weighted = weight[:, None] * np.column_stack([np.ones(len(x)), x])
    of_tie = np.zeros((len(counts), weighted.shape[1]))
    np.add.at(of_tie, tie, weighted[events])
    sums = weighted[::-1].cumsum(axis=0)[::-1][np.searchsorted(time, time[events])] - removed[:, None] * of_tie[tie]
    totals, means = sums[:, 0], sums[:, 1:] / sums[:, :1]
    powers = drift[order][events] ** np.arange(3)[:, None]
    information = []
    for power in powers:
        exposure = np.append(0.0, np.cumsum(power / totals))[np.searchsorted(time[events], time, side="right")]
        exposure[events] -= np.bincount(tie, removed * power / totals)[tie]
        information.append((x.T * weight * exposure) @ x - (means.T * power) @ means)
    return powers[:2] @ (x[events] - means), np.array(information)
