"""Joins a table in clinical/ to its genes in SurvSet."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from coxbench import Cohort
from coxbench.extend import published_cohort, survset_genes


def shipped_cohort(
    name: str, survset: str, levels: Mapping[str, list[str]], covariates: Sequence[str], impute: bool = False
) -> Cohort:
    factors = {column: pd.CategoricalDtype(names) for column, names in levels.items()}
    file = Path(__file__).with_name("clinical") / f"{name}.csv"
    clinical = pd.read_csv(file, index_col="id", dtype=factors)
    event, time = clinical.pop("dead"), clinical.pop("years")
    return published_cohort(
        name, survset_genes(survset, event, time), clinical, event, time, covariates=covariates, impute=impute
    )
