"""The diffuse large B-cell lymphoma cohort of Rosenwald et al. (2002)."""

from collections.abc import Sequence

from coxbench import Cohort
from coxbench.plugins.datasets.shipped import shipped_cohort


def dlbcl(*, covariates: Sequence[str] = ("ipi",), impute: bool = False) -> Cohort:
    """Lymphoma, overall survival: 222 patients with an IPI group, 7,399 genes (Rosenwald 2002)."""
    return shipped_cohort("dlbcl", "DLBCL", {"ipi": ["low", "medium", "high"]}, covariates, impute)
