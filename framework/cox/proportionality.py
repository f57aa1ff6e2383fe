"""Grambsch and Therneau's test of proportional hazards, in the exact score form of R's `cox.zph`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from coxbench.cox.algebra import Floats
from coxbench.cox.risk_sets import Events, RiskSets, by_stratum

ALL_TERMS = "all terms"


def proportional_hazards(
    sets: RiskSets, variables: Floats, terms: Sequence[str], eta: Floats, drift: Floats
) -> pd.DataFrame:
    """For each term, and for all, the score test that its effect changes in step with `drift`.

    variables: × patients, of a Cox fit whose linear predictor is `eta`.
    terms: the name of each variable. A factor's indicators share theirs, and are tested together.
    drift: g(t) at each patient's time.
    """
    drift = drift - drift[sets.order[sets.event > 0]].mean()
    parts = [_score_and_information(own, variables, eta, drift) for own in by_stratum(sets)]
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


def _score_and_information(sets: RiskSets, variables: Floats, eta: Floats, drift: Floats) -> tuple[Floats, Floats]:
    """One stratum's sums over events, with each event weighted by 1, g and (for the information) g²."""
    events, x, log_weight = Events(sets), variables[:, sets.order], eta[sets.order] + sets.offset
    weight = np.exp(log_weight - log_weight.max())
    totals = events.sums(weight)
    means = events.sums(weight * x) / totals
    powers = drift[sets.order[events.positions]] ** np.arange(3)[:, None]
    information = [(x * weight * events.exposure(power / totals)) @ x.T - (means * power) @ means.T for power in powers]
    return powers[:2] @ (x[:, events.positions] - means).T, np.array(information)
