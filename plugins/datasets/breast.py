"""The Dutch breast cancer cohort of van de Vijver et al. (2002), as in van Houwelingen et al. (2006)."""

from collections.abc import Sequence

from coxbench import Cohort
from coxbench.plugins.datasets.shipped import shipped_cohort

_LEVELS = {"node": ["negative", "positive"], "grade": ["good", "intermediate", "poor"]}


def breast(*, covariates: Sequence[str] = ("diameter", "node", "grade")) -> Cohort:
    """Breast cancer, overall survival: 295 patients, 4,919 genes (van de Vijver 2002)."""
    return shipped_cohort("breast", "DBCD", _LEVELS, covariates)
