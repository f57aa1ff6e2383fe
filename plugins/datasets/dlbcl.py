"""The diffuse large B-cell lymphoma cohort of Rosenwald et al. (2002)."""

from collections.abc import Sequence

import pandas as pd

from coxbench import Cohort
from coxbench.extend import fetch, published_cohort, sha256, survset_genes

URL = "https://raw.githubusercontent.com/AthomsG/AM/b6f317016cbc3ff562c8efa8a341b7e51d55e0c4/datasets/patients.csv"
CHECK = sha256("68e621a12fdac0ef0375ee5b5f4d002a647416bd1f065d412a559211ebe05b1a")


def dlbcl(*, covariates: Sequence[str] = ("ipi",)) -> Cohort:
    """Lymphoma, overall survival: 222 patients with an IPI group, 7,399 genes (Rosenwald 2002)."""
    patients = pd.read_csv(fetch(URL, "dlbcl_patients.csv", CHECK), na_values="missing")
    patients.index = [f"LYM{number:03}" for number in patients["DLBCL sample (LYM number)"]]
    ipi = pd.Categorical(patients["IPI Group"].str.lower(), ["low", "medium", "high"])
    event, time = patients["Status at follow-up"] == "Dead", patients["Follow-up (years)"]
    genes = survset_genes("DLBCL", event, time)
    return published_cohort("dlbcl", genes, pd.DataFrame({"ipi": ipi}, genes.index), event, time, covariates=covariates)
