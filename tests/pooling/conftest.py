import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench.data.gene_sets.gene_ids import _table


@pytest.fixture(scope="session")
def study():
    """Studies of one disease, each on its own scale: 30 of 300 genes have a small effect each."""
    entrez = [key for key, symbol in _table().symbol_of.items() if _table().gene_of.get(symbol) == key][:300]

    def make(seed, patients=120, ids="symbol", sign=1, name=None):
        random = np.random.default_rng(seed)
        genes, age = random.normal(size=(patients, 300)), random.normal(size=patients)
        genes[:, 100:] += random.normal(size=(patients, 4)).repeat(50, axis=1)
        time = random.exponential(5 * np.exp(-0.2 * sign * genes[:, :30].sum(axis=1) - 0.4 * age))
        names = [_table().symbol_of[key] for key in entrez] if ids == "symbol" else entrez
        X = pd.DataFrame(genes * random.uniform(1, 1.5, 300) + random.normal(8, 2, 300), columns=names)
        y = coxbench.make_outcome(random.random(patients) < 0.7, time)
        X = X.assign(age=60 + 10 * age).rename(index="P{:03}".format)
        return coxbench.Cohort(X, y, ["age"], name=name or f"study{seed}", time_unit="years")

    return make
