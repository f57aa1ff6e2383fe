"""Omics blocks on the panel's three TCGA cohorts that have them: what each adds, what noise costs, and the time.

python benchmarks/blocks.py FOLDER [gains|time]
"""

import sys
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

import coxbench

COVARIATES = {"tcga_blca": "age sex stage grade", "tcga_gbmlgg": "age sex grade", "tcga_hnsc": "age sex stage grade"}
SUBSETS = ["expression", "mutation", "cnv", "expression mutation", "expression cnv", "expression mutation cnv"]
METHODS = ["ridge", "lasso", "elastic_net", "bayes_ridge"]


def load(folder: Path, name: str) -> coxbench.Cohort:
    files = {table: folder / "panel" / name / f"{table}.csv.gz" for table in ("expression", "mutation", "cnv")}
    clinical = files["cnv"].with_name("clinical.csv")
    ids = pd.read_csv(clinical)["id"]
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(ids), 5000)), ids).add_prefix("n")
    roles = {"time": "time", "event": "event", "covariates": COVARIATES[name].split()}
    expression = files.pop("expression")
    return coxbench.load_dataset(
        "files", expression=expression, clinical=clinical, blocks=files | {"noise": noise}, **roles
    )


def gains(cohort: coxbench.Cohort) -> pd.Series:
    """Over bayes_ridge without genes, in mean test deviance."""
    models = {
        blocks: coxbench.make_method("bayes_ridge", blocks=blocks.split()) for blocks in [*SUBSETS, "expression noise"]
    }
    results = coxbench.run_study(cohort, models, splits=30, seed=2027, metrics=[], added_value=False)
    means = results.groupby("label")["deviance"].mean()
    return means.drop(list(models)).item() - means[list(models)]


def times(patients: int, sizes: tuple[int, int]) -> pd.Series:
    """Two blocks that both matter, against the same features as one block."""
    random = np.random.default_rng(0)
    factors, X = random.normal(size=(2, patients)), random.normal(size=(patients, sum(sizes)))
    X[:, :20] += factors[0, :, None]
    X[:, -20:] += factors[1, :, None]
    X = pd.DataFrame(X).add_prefix("g")
    y = coxbench.make_outcome(random.random(patients) < 0.6, random.exponential(np.exp(-0.8 * factors.sum(axis=0))))
    two, one = (coxbench.Cohort(X, y, blocks=blocks) for blocks in ({"other": X.columns[sizes[0] :]}, None))

    def seconds(method: str, cohort: coxbench.Cohort) -> float:
        model = coxbench.make_method(method, schema=cohort.schema)
        return min(timeit.repeat(lambda: model.fit(cohort.X, y), number=1, repeat=5 if patients < 500 else 2))

    return pd.Series({method: seconds(method, two) / seconds(method, one) for method in METHODS})


if __name__ == "__main__":
    if "time" not in sys.argv[2:]:
        print(pd.DataFrame({name: gains(load(Path(sys.argv[1]), name)) for name in COVARIATES}).round(2))
    if "gains" not in sys.argv[2:]:
        shapes = [(200, (2500, 2500)), (200, (5000, 200)), (1000, (5000, 5000))]
        print(pd.DataFrame({f"{n} × {sizes}": times(n, sizes) for n, sizes in shapes}).round(2))
