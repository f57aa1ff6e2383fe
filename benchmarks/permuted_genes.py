"""What meaningless genes cost a pathway model: the breast cohort, with genes permuted against patients.

python benchmarks/permuted_genes.py GENES.csv    # an `entrez` id for each breast probe, in order
"""

import sys

import numpy as np
import pandas as pd

import coxbench

DRAWS, SPLITS = 10, 2


def main(genes: str) -> None:
    breast = coxbench.load_dataset("breast")
    gene_map = pd.read_csv(genes, dtype=str)["entrez"].set_axis(breast.genes).dropna().to_dict()
    models = {"clinical": coxbench.make_method("clinical")}
    for nested in (True, False):
        models[f"pathway lasso, nested={nested}"] = coxbench.make_method("pathway_lasso", nested=nested)
        models[f"pathway ridge, nested={nested}"] = coxbench.PathwayModel(coxbench.make_method("ridge"), nested=nested)
    tables = []
    for draw in range(DRAWS):
        permuted = breast.X[breast.genes].iloc[np.random.default_rng(draw).permutation(len(breast.y))]
        X = pd.concat([breast.X[breast.clinical], permuted.set_axis(breast.X.index)], axis=1)
        cohort = coxbench.Cohort(X, breast.y, breast.clinical, gene_map=gene_map)
        results = coxbench.run_study(
            cohort, models, splits=SPLITS, seed=draw, train_size=200, metrics=[], added_value=False, workers=0
        )
        tables.append(results.pivot(index="split", columns="label", values="deviance"))
    deviance = pd.concat(tables)
    paired = deviance.sub(deviance["clinical"], axis=0)
    summary = {"median": deviance.median(), "median paired loss": paired.median(), "mean paired loss": paired.mean()}
    print(pd.DataFrame(summary).round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
