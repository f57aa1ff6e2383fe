"""Any data set of the SurvSet package (Drysdale 2022) that has one follow-up time a row."""

from collections.abc import Sequence

from coxbench import Cohort, CoxbenchError
from coxbench.extend import EXPRESSION_SETS, published_cohort, read_survset, time_factor


def survset(*, name: str | None = None, covariates: Sequence[str] | None = None, impute: bool = False) -> Cohort:
    """A data set of the SurvSet package, by `name`. Needs no download."""
    if name is None:
        raise CoxbenchError(f"Choose a set with dataset.name=. These have genes: {', '.join(EXPRESSION_SETS)}.")
    outcome, clinical, genes = read_survset(name)
    if covariates is None:  # a patchy variable would cost too many patients
        covariates = [column for column in clinical if clinical[column].isna().mean() <= 0.1]
    patient, unit = outcome["pid"].astype(str), EXPRESSION_SETS.get(name)
    # A few sets have a row for each eye, and a patient's rows must stay on one side of a split.
    ids = patient if patient.is_unique else patient + "-" + (patient.groupby(patient).cumcount() + 1).astype(str)
    outcome, clinical, genes, patient = (part.set_axis(ids) for part in (outcome, clinical, genes, patient))
    return published_cohort(
        "survset_breast" if name == "breast" else name,  # not the cohort that dataset=breast loads
        genes,
        clinical,
        outcome["event"],
        outcome["time"] / time_factor("years", unit or "years"),
        covariates=covariates,
        impute=impute,
        time_unit="years" if unit else None,
        group=None if patient.is_unique else patient,
    )
