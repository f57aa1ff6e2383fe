"""A dataset is a function of keyword parameters. A real one would read its files here."""

import numpy as np
import pandas as pd

import coxbench


def toy(*, patients: int = 150, genes: int = 200, seed: int = 0) -> coxbench.Cohort:
    """A simulated cohort in which age and the first ten genes matter."""
    random = np.random.default_rng(seed)
    factor, age = random.normal(size=patients), random.normal(60, 10, patients)
    expression = random.normal(size=(patients, genes))
    expression[:, :10] += factor[:, None]
    X = pd.DataFrame(expression).add_prefix("gene_", axis=1).add_prefix("patient_", axis=0).assign(age=age)
    death = random.exponential(5 * np.exp(-factor - 0.04 * (age - 60)))
    censoring = random.uniform(2, 15, patients)
    y = coxbench.make_outcome(death <= censoring, np.minimum(death, censoring))
    return coxbench.Cohort(X, y, ["age"], name="toy", time_unit="years")
