"""Several studies as one cohort."""

from collections.abc import Sequence
from typing import Any

from coxbench import Cohort, CoxbenchError
from coxbench.extend import File, load_cohorts


def pooled(*, cohorts: File | Sequence[Any] | None = None, name: str = "pooled") -> Cohort:
    """Several cohorts as one, with the genes and covariates that they share.

    docs/many-cohorts.md shows the file that lists them.
    """
    if not cohorts:
        raise CoxbenchError("List the cohorts: dataset.cohorts=cohorts.yaml, or 'dataset.cohorts=[NAME,NAME]'.")
    studies = load_cohorts(cohorts)
    cohort = Cohort.concat(studies, name=str(name))
    cohort.notes[:0] = [f"{study.name}: {note}" for study in studies for note in study.notes]
    return cohort
