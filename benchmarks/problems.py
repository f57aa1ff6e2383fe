"""The training sets that the speed benchmarks share, and their stopwatch."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import coxbench
from coxbench.models.folds import IndexPair, stratified_folds


@dataclass
class Problem:
    name: str
    X: pd.DataFrame
    y: Any
    clinical: list[str]
    ties: str = "breslow"
    gene_map: dict[str, str] | None = None

    def __post_init__(self) -> None:
        self.folds: list[IndexPair] = stratified_folds(self.y, 10, seed=0)

    @cached_property
    def schema(self) -> Any:
        return coxbench.Cohort(self.X, self.y, self.clinical, gene_map=self.gene_map).schema

    def method(self, name: str, **params: Any) -> Any:
        """Unclipped, as the peers are."""
        model = coxbench.make_method(name, schema=self.schema, ties=self.ties, clip=0, **params)
        return model if model.traits.own_folds else model.set_params(cv=self.folds)

    def fit(self, name: str, **params: Any) -> Any:
        return self.method(name, **params).fit(self.X, self.y)


def real(name: str, seed: int = 0, gene_map: Path | None = None) -> Problem:
    """A training set of the paper's size. `gene_map` is a CSV with an `entrez` for each gene column, in order."""
    cohort = coxbench.load_dataset(name)
    rows = np.sort(np.random.default_rng(seed).permutation(len(cohort.y))[: {"breast": 200, "dlbcl": 150}[name]])
    entrez = gene_map and pd.read_csv(gene_map, dtype=str)["entrez"].set_axis(cohort.genes).dropna().to_dict()
    return Problem(name, cohort.X.iloc[rows], cohort.y[rows], list(cohort.clinical), gene_map=entrez)


def simulated(patients: int, genes: int, tied: bool = False, seed: int = 0) -> Problem:
    """Genes that follow 20 factors, and a hazard from 3 covariates and 20 genes. Tied times take 10 values."""
    random = np.random.default_rng(seed)
    values = random.standard_normal((patients, 3 + genes))
    factors = random.standard_normal((patients, 20))
    for factor in range(20):
        values[:, 3 + factor :: 20] += 0.6 * factors[:, [factor]]
    eta = 0.4 * values[:, :3].sum(axis=1) + values[:, 3:23] @ random.normal(0, 0.2, 20)
    death, censoring = random.exponential(np.exp(-eta)), random.exponential(1.0, patients)
    times = np.minimum(death, censoring)
    if tied:
        times = np.ceil(10 * pd.Series(times).rank(pct=True).to_numpy())
    clinical = ["z0", "z1", "z2"]
    X = pd.DataFrame(values, columns=clinical + [f"g{gene}" for gene in range(genes)])
    name = f"{patients:,} × {genes:,}" + (", tied, Efron" if tied else "")
    return Problem(name, X, coxbench.make_outcome(death <= censoring, times), clinical, "efron" if tied else "breslow")


def timed[Result](work: Callable[[], Result], runs: int = 5) -> tuple[float, Result]:
    """The best of a few runs; as for the peers, no run starts after three seconds."""
    times: list[float] = []
    while len(times) < runs and sum(times) < 3:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result
