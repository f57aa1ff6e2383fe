"""The breast cancer cohort of Hu et al. (2006), which is installed with SurvSet."""

from collections.abc import Sequence

from coxbench import Cohort
from coxbench.plugins.datasets.survset import survset


def gse1992(
    *, covariates: Sequence[str] = ("age", "er_positive", "node_status", "grade", "size"), impute: bool = False
) -> Cohort:
    """Breast cancer, relapse-free survival: 15,528 genes by symbol (Hu 2006). Needs no download."""
    return survset(name="gse1992", covariates=covariates, impute=impute)
