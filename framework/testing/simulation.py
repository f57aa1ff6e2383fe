"""A cohort with a signal that no method can miss."""

import numpy as np
import pandas as pd

from coxbench.data.cohort import Cohort
from coxbench.data.outcome import make_outcome

# Real symbols, so that methods which look genes up in gene sets can be checked too.
_SIGNAL = "CDK1 CCNB1 CCNB2 CDC20 BUB1 BUB1B AURKA AURKB PLK1 MAD2L1 TTK CENPE NDC80 KIF11 BIRC5"
_NOISE = "CD3D CD3E CD3G CD4 CD8A CD28 LCK ZAP70 LAT ITK IL2 IL7R CTLA4 PTPRC FYN"


def simulated_cohort(patients: int = 300, seed: int = 0) -> Cohort:
    """Age, grade and the first 15 of 30 genes rise with the hazard."""
    random, signal, noise = np.random.default_rng(seed), _SIGNAL.split(), _NOISE.split()
    factor = random.normal(size=patients)
    ids = [f"P{row:04}" for row in range(patients)]
    X = pd.DataFrame(random.normal(8, 0.7, (patients, len(signal + noise))), ids, signal + noise)
    X[signal] += factor[:, None]
    grade = np.digitize(factor + random.normal(size=patients), [-0.6, 0.6])
    X["age"] = 60 + 6 * factor + random.normal(0, 8, patients)
    X["grade"] = pd.Categorical.from_codes(grade, ["low", "medium", "high"])
    death = random.exponential(5 * np.exp(-1.5 * factor - 0.03 * (X["age"] - 60)))
    censoring = random.uniform(2, 15, patients)
    y = make_outcome(death <= censoring, np.minimum(death, censoring))
    return Cohort(X, y, ["age", "grade"], name="simulated", time_unit="years")
