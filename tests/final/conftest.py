import pandas as pd
import pytest

import coxbench


@pytest.fixture(scope="session")
def training(simulate):
    return simulate(150, 80)


@pytest.fixture(scope="session")
def outside(simulate):
    return simulate(200, 80, seed=1)


@pytest.fixture(scope="session")
def ridge(training):
    return coxbench.fit_model(training, "ridge", folds=5)


@pytest.fixture
def write_files(tmp_path, monkeypatch):
    """Writes a cohort to the working directory as a user's two files, and gives the options that read them."""
    monkeypatch.chdir(tmp_path)

    def write(cohort, name):
        outcome = pd.DataFrame({"years": cohort.y["time"], "dead": cohort.y["event"]}, cohort.X.index)
        cohort.X[cohort.genes].to_csv(f"{name}.csv", index_label="id")
        cohort.X[cohort.clinical].join(outcome).to_csv(f"{name}_clinical.csv", index_label="id")
        tables = [f"dataset.expression={name}.csv", f"dataset.clinical={name}_clinical.csv"]
        return ["dataset=files", *tables, "dataset.time=years", "dataset.event=dead"]

    return write
