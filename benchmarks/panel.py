"""The panel of public cohorts that several benchmarks share. docs/developing.md gives the folder's layout."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import coxbench

_PARQUET = {"nki": ["diameter", "node", "grade"], "scanb": ["age_at_diagnosis", "er_status", "nhg"]}


def cohorts(folder: Path) -> Iterator[coxbench.Cohort]:
    """Those of `panel/index.csv`, two of `cohorts/`, and two that are built in."""

    def load(path: Path, covariates: list[str], unit: str) -> coxbench.Cohort:
        tables = {"expression": path, "clinical": path.with_name("clinical.csv")}
        roles = {"time": "time", "event": "event", "covariates": covariates, "time_unit": unit}
        return coxbench.load_dataset("files", name=path.parent.name, **tables, **roles)

    for row in pd.read_csv(folder / "panel" / "index.csv", keep_default_na=False).itertuples():
        yield load(folder / "panel" / row.name / "expression.csv.gz", row.covariates.split(), "years")
    for name, covariates in _PARQUET.items():
        yield load(folder / "cohorts" / name / "expression.parquet", covariates, "days" if name == "scanb" else "years")
    yield from map(coxbench.load_dataset, ("dlbcl", "gse1992"))
