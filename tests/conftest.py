import json
import lzma
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import coxbench

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["COXBENCH_OFFLINE"] = "1"


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Tests run side by side, and threads on busy cores slow small products down many times over."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def real_data(monkeypatch):
    """The folder of public cohorts and files, which are not ours to ship."""
    if not os.environ.get("COXBENCH_TEST_DATA"):
        pytest.skip("COXBENCH_TEST_DATA does not name the folder of real data")
    folder = Path(os.environ["COXBENCH_TEST_DATA"]).resolve()
    monkeypatch.setenv("COXBENCH_DATA", str(folder / "downloads"))
    return folder


@pytest.fixture(scope="session")
def reference():
    """Values computed in R, by case: breast, tied, DBCD or DLBCL."""

    @cache
    def load(case):
        return json.loads(lzma.decompress((Path(__file__).parent / "reference" / f"{case}.json.xz").read_bytes()))

    return load


@pytest.fixture(scope="session")
def simulate():
    """Cohorts in which age and grade matter, and the first five genes follow a factor that does."""

    def cohort(patients=120, genes=60, *, signal=1.0, seed=0, clinical=True):
        random = np.random.default_rng(seed)
        factor = random.normal(size=patients)
        expression = random.normal(size=(patients, genes))
        expression[:, :5] += factor[:, None]
        ids = [f"P{row:04}" for row in range(patients)]
        X = pd.DataFrame(expression, index=ids, columns=[f"g{column}" for column in range(genes)])
        age, grade = random.normal(60, 10, patients), random.integers(3, size=patients)
        death = random.exponential(5 * np.exp(-signal * factor - 0.04 * (age - 60) - 0.4 * (grade - 1)))
        censoring = random.uniform(2, 15, patients)
        if clinical:
            X.insert(0, "grade", pd.Categorical.from_codes(grade, ["low", "medium", "high"]))
            X.insert(0, "age", age)
        y = coxbench.make_outcome(death <= censoring, np.minimum(death, censoring))
        return coxbench.Cohort(X, y, ["age", "grade"] if clinical else [], name="simulated", time_unit="years")

    return cohort
