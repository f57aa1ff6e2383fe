"""How often each shortcut in tuning changes what the exhaustive search would choose.

python benchmarks/shortcuts.py [--breast-genes genes.csv]
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
from problems import Problem, real

from coxbench.cox.solvers import supergenes
from coxbench.models.tuning import grid as tuning

SPLITS = 100


def same_penalty(problem: Problem, method: str, covariates: str) -> bool:
    early = problem.fit(method, covariates=covariates)
    with patch.object(tuning, "MARGIN", np.inf):
        return bool(early.penalty_ == problem.fit(method, covariates=covariates).penalty_)


def same_genes(problem: Problem, covariates: str) -> float:
    def counts() -> np.ndarray:
        model = problem.fit("pathway_lasso", covariates=covariates, nested=False, penalty=np.inf)
        return np.asarray(model.pathways_.sort_values("set")["n_selected"])

    quick = counts()
    with patch.object(supergenes, "CLOSE", 1e9):
        return float(np.mean(quick == counts()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--breast-genes", type=Path, help="an `entrez` id for each breast probe")
    genes = parser.parse_args().breast_genes
    models = [(method, covariates) for method in ("lasso", "ridge") for covariates in ("genomic", "combined")]
    for name in ("breast", "dlbcl"):
        problems = (real(name, seed=1000 + split) for split in range(SPLITS))
        counts = np.sum([[same_penalty(problem, *model) for model in models] for problem in problems], axis=0)
        for (method, covariates), count in zip(models, counts, strict=True):
            print(f"{name}, {method}, {covariates}: the whole path's penalty in {count} of {SPLITS} splits", flush=True)
    for covariates in ("genomic", "combined") if genes else ():
        share = np.mean([same_genes(real("breast", 1000 + split, genes), covariates) for split in range(5)])
        print(f"breast, supergenes, {covariates}: the exhaustive search's genes in {share:.1%} of sets, over 5 splits")


if __name__ == "__main__":
    main()
