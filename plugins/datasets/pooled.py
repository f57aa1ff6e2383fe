"""Several studies as one cohort."""

from collections.abc import Sequence
from typing import Any

from coxbench import Cohort, CoxbenchError
from coxbench.extend import File, Names, load_cohorts


def pooled(
    *,
    cohorts: File | Sequence[Any] | None = None,
    covariates: Names = (),
    formula: str | None = None,
    impute: bool | None = None,
    name: str = "pooled",
) -> Cohort:
    """Several cohorts as one, with the genes and covariates that they share.

    docs/many-cohorts.md shows the file that lists them. The other options hold for every study.
    """
    if not cohorts:
        raise CoxbenchError("List the cohorts: dataset.cohorts=cohorts.yaml, or 'dataset.cohorts=[NAME,NAME]'.")
    shared = {"covariates": covariates, "formula": formula, "impute": impute}
    shared = {option: value for option, value in shared.items() if value not in (None, (), [])}
    return Cohort.concat(load_cohorts(cohorts, **shared), name=str(name))
