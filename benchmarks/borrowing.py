"""What bayes_ridge gains by borrowing from the panel's other cohorts of the same disease.

    python benchmarks/borrowing.py FOLDER [--splits 20] [--seed 2028]

A gain is in mean test deviance, over bayes_ridge without genes. OncoLnc's scores are a further source for the cohorts
that are not TCGA's. The few patients that a source shares with the cohort are taken out of the source.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from panel import cohorts

import coxbench
from coxbench.data.pooling.concat import patients_in_both

DISEASES = {
    "BRCA": "tcga_brca brca_biospear brca_gse3143 brca_gse4335 brca_gse42568 nki scanb gse1992",
    "OV": "tcga_ov ov_emtab386 ov_gse26712 ov_gse51088",
    "BLCA": "tcga_blca blca_dyrskjot blca_gse1827",
    "lymphoma": "dlbcl_chop dlbcl_rchop",
}


def measure(cohort: coxbench.Cohort, others: list, tables: list, options: argparse.Namespace) -> dict[str, float]:
    random = np.random.default_rng(options.seed)
    others = [one.subset(np.delete(np.arange(len(one.y)), patients_in_both(cohort, one)[:, 1])) for one in others]
    sources = {
        "cohorts": others,
        "with OncoLnc": others + tables,
        "shuffled": [replace(one, y=random.permutation(one.y)) for one in others],
        "reversed": [replace(one, X=one.X[one.clinical].join(-one.X[one.genes])) for one in others],
    }
    models = {"alone": coxbench.make_method("bayes_ridge")}
    models |= {name: coxbench.make_method("bayes_ridge", borrow=own).bound_to(cohort) for name, own in sources.items()}
    settings = {"splits": options.splits, "seed": options.seed, "metrics": [], "added_value": False}
    found = {}
    for prefix, share, names in (("", 2 / 3, list(models)), ("half, ", 1 / 3, list(models)[:3])):
        chosen = {name: models[name] for name in names}
        results = coxbench.run_study(cohort, chosen, train_size=share, workers=options.workers, **settings)
        means = results.groupby("label")["deviance"].mean()
        # Halving the training set doubles the test set, over which deviance is summed.
        found |= ((means.drop(names).sum() - means[names]) / (3 - 3 * share)).add_prefix(prefix).to_dict()
        if not prefix:  # the first model of a split prepares the genes for all, so each is timed on its own
            found["time"] = np.divide(*(seconds(models[name], cohort) for name in ("with OncoLnc", "alone")))
    return found


def seconds(model, cohort: coxbench.Cohort) -> float:
    return (
        coxbench.run_study(cohort, model, splits=5, metrics=[], added_value=False, workers=0)
        .query("covariates != 'clinical'")["seconds"]
        .median()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    for name, default in (("splits", 20), ("seed", 2028), ("workers", None)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    panel = {cohort.name: cohort for cohort in cohorts(options.folder)}
    genes = pd.read_csv(options.folder / "cohorts/nki/genes.csv", dtype=str, index_col=0)["entrez"].dropna()
    panel["nki"] = replace(panel["nki"], gene_map=genes.to_dict())
    oncolnc, rows = pd.read_csv(options.folder / "panel/oncolnc_z.csv.gz", index_col=0), {}
    for disease, names in DISEASES.items():
        for name in names.split():
            tables = [oncolnc[disease].dropna()] if disease in oncolnc and not name.startswith("tcga") else []
            rows[name] = measure(panel[name], [panel[one] for one in names.split() if one != name], tables, options)
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.agg(["mean"])]).round(2).to_string())


if __name__ == "__main__":
    main()
