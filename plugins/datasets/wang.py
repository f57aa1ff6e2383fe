"""The node-negative breast cancer cohort of Wang et al. (2005), GSE2034."""

from collections.abc import Sequence
from dataclasses import replace

from coxbench import Cohort, make_outcome
from coxbench.extend import geo_cohort


def wang(*, covariates: Sequence[str] = ("er",), impute: bool = False) -> Cohort:
    """Breast cancer, time to relapse: 286 patients, 22,283 probes (Wang 2005, GSE2034)."""
    # The series matrix lists only relapses to bone. All relapses are in the series' own table.
    cohort = geo_cohort(
        "GSE2034",
        name="wang",
        time="time to relapse or last follow-up (months)",
        event="relapse (1=True)",
        covariates=covariates,
        impute=impute,
        short_names={"er": "ER Status"},
        transform="log2",
    )
    return replace(cohort, y=make_outcome(cohort.y["event"], cohort.y["time"] / 12), time_unit="years")
