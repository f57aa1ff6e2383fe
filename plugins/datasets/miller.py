"""The Uppsala breast cancer cohort of Miller et al. (2005), GSE3494."""

from collections.abc import Sequence

from coxbench import Cohort
from coxbench.extend import geo_cohort, listed

SHORT_NAMES = {
    "age": "age at diagnosis",
    "size": "tumor size",
    "pgr": "PgR status",
    "er": "ER status",
    "grade": "Elston histologic grade",
    "node": "Lymph node status",
    "p53": "p53 seq mut status",
}
REFERENCES = {"pgr": "PgR-", "er": "ER-", "node": "LN-", "p53": "p53-"}


def miller(*, covariates: Sequence[str] = ("age", "size", "pgr"), impute: bool = False) -> Cohort:
    """Breast cancer, disease-specific survival: 236 patients, 22,283 probes (Miller 2005, GSE3494)."""
    return geo_cohort(
        "GSE3494",
        name="miller",
        platform="GPL96",
        time="DSS TIME",
        event="DSS EVENT",
        event_value=1,
        time_unit="years",
        covariates=covariates,
        impute=impute,
        categorical={name: level for name, level in REFERENCES.items() if name in listed(covariates)},
        short_names=SHORT_NAMES,
    )
