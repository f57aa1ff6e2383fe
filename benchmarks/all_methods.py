"""Every method on every cohort of the panel: the tables of docs/panel.md.

    python benchmarks/all_methods.py FOLDER [--splits 50] [--slow-splits 5] [--seed 2027] [--output DIR]

A gain is the clinical model's mean test deviance, or else no model's, less the method's. Trees and pathway methods
take a hundred times as long, and run on the first splits only. With --output, a second call resumes.
"""

import argparse
import logging
from pathlib import Path

import pandas as pd
from panel import cohorts

import coxbench

FAST = ["bayes_ridge", "ridge", "elastic_net", "lasso", "pcr", "spcr", "pls", "spls", "spca", "univariate"]
TREES, PATHWAYS = ["forest", "boosting"], ["pathway_spca", "pathway_lasso"]


def scores(cohort: coxbench.Cohort, options: argparse.Namespace) -> pd.DataFrame:
    """A row for each method and split, with its `gain`."""

    def study(methods: list[str], splits: int) -> pd.DataFrame:
        output = options.output and options.output / cohort.name
        settings = {"metrics": ["cindex", "slope"], "added_value": False, "report": False, "tracking": False}
        return coxbench.run_study(
            cohort, methods, splits=splits, seed=options.seed, workers=options.workers, output=output, **settings
        )

    tables = [study(FAST, options.splits)]
    for methods in (TREES, PATHWAYS) if options.slow_splits else ():
        try:
            tables.append(study(methods, options.slow_splits))
        except coxbench.CoxbenchError as error:
            logging.warning("%s: %s", cohort.name, error)
    rows = pd.concat(tables).drop_duplicates(["label", "split"])
    clinical = rows[rows["label"] == "clinical"].set_index("split")["deviance"]
    rows["gain"] = rows["split"].map(clinical).fillna(0) - rows["deviance"]
    rows.loc[rows["covariates"] == "clinical", "method"] += " without genes"
    return rows


def summary(rows: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    rows = rows[rows["method"].isin(methods)]
    gains = rows.pivot_table("gain", "dataset", "method").dropna()
    by_cohort = rows[rows["dataset"].isin(gains.index)].groupby(["method", "dataset"])
    table = {
        "mean gain": gains.mean().round(2),
        "mean rank": gains.rank(axis=1, ascending=False).mean().round(1),
        "beats ridge": gains.gt(gains["ridge"], axis=0).sum().astype(str) + f" of {len(gains)}",
        "worst cohort": gains.idxmin() + gains.min().map(" ({:+.1f})".format),
        "C-index": by_cohort["cindex"].mean().groupby("method").mean().round(3),
        "median slope": by_cohort["slope"].median().groupby("method").median().round(2),
        "failed": rows["status"].ne("ok").groupby(rows["method"]).sum(),
    }
    return pd.DataFrame(table).sort_values("mean gain", ascending=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path)
    for name, default in (("splits", 50), ("slow-splits", 5), ("seed", 2027), ("workers", None)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    rows = pd.concat([scores(cohort, options) for cohort in cohorts(options.folder)], ignore_index=True)
    tables = [summary(rows, FAST)]
    if options.slow_splits:
        first = rows[rows["split"] < options.slow_splits]
        tables += [summary(first, [*FAST[:2], *methods]) for methods in (TREES, PATHWAYS)]
    columns = ["ridge", "bayes_ridge", "bayes_ridge without genes"]
    tables.append(rows.pivot_table("gain", "dataset", "method", sort=False)[columns].fillna(0).round(2))
    print(*(table.to_string() for table in tables), sep="\n\n")


if __name__ == "__main__":
    main()
