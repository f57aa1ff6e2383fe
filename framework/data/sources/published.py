"""Puts together a published cohort, whose tables are already clean and in one row order."""

from collections.abc import Sequence

import pandas as pd

from coxbench.data.cohort import Cohort
from coxbench.data.notes import flow_note
from coxbench.data.outcome import make_outcome
from coxbench.data.read.options import listed
from coxbench.errors import CoxbenchError, suggest


def published_cohort(
    name: str,
    genes: pd.DataFrame,
    clinical: pd.DataFrame,
    event: pd.Series,
    time: pd.Series,
    *,
    covariates: str | Sequence[str] | None = None,
    impute: bool = False,
    time_unit: str | None = "years",
    group: pd.Series | None = None,
) -> Cohort:
    """Keeps the chosen covariates (by default all of `clinical`) and, unless it imputes, those who have them."""
    if covariates is not None:
        chosen = list(dict.fromkeys(listed(covariates)))
        for covariate in chosen:
            if covariate not in clinical:
                raise CoxbenchError(f"{name} has no covariate {covariate!r}. {suggest(covariate, clinical)}")
        clinical = clinical[chosen]
    lacking = (clinical[[]] if impute is True else clinical).assign(outcome=time + event).isna()
    keep = ~lacking.any(axis=1)
    notes: list[str] = []
    if not keep.all():
        counts = ", ".join(f"{column}: {count:,}" for column, count in lacking.sum().items() if count)
        notes.append(flow_note(f"Left out {(~keep).sum():,} of {len(keep):,} patients for missing values ({counts})"))
    clinical = clinical[keep]
    for column in clinical.select_dtypes("category"):
        clinical[column] = clinical[column].cat.remove_unused_categories()
    y = make_outcome(event[keep], time[keep], group=None if group is None else group[keep])
    X = pd.concat([clinical, genes[keep]], axis=1).rename_axis("id")
    return Cohort(X, y, list(clinical), name=name, impute=impute, time_unit=time_unit, notes=notes)
