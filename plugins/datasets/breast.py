"""The Dutch breast cancer cohort of van de Vijver et al. (2002), as in van Houwelingen et al. (2006)."""

from collections.abc import Sequence

import pandas as pd

from coxbench import Cohort
from coxbench.extend import fetch, published_cohort, sha256, survset_genes

URL = "https://raw.githubusercontent.com/cran/dynpred/8cb061ebbbf6ad336f2f603a3769802819069af2/data/nki.RData"
CHECK = sha256("98ce899ff02d376bc0a63fd000cc899f23490f69d8daf20504acd230f6146ecf")
GRADES = {"Well diff": "good", "Intermediate": "intermediate", "Poorly diff": "poor"}


def breast(*, covariates: Sequence[str] = ("diameter", "node", "grade")) -> Cohort:
    """Breast cancer, overall survival: 295 patients, 4,919 genes (van de Vijver 2002)."""
    import rdata

    patients = rdata.read_rda(fetch(URL, "nki.RData", CHECK), default_encoding="ascii")["nki"]
    patients.index = [f"NKI_{number:.0f}" for number in patients["patnr"]]
    clinical = pd.DataFrame(
        {
            "diameter": patients["diameter"],
            "node": pd.Categorical.from_codes((patients["posnodes"] > 0).astype(int), ["negative", "positive"]),
            "grade": pd.Categorical(patients["histolgrade"].map(GRADES).tolist(), list(GRADES.values())),
            "age": patients["age"],
        }
    )
    event, time = patients["d"], patients["tyears"]
    genes = survset_genes("DBCD", event, time)
    return published_cohort("breast", genes, clinical, event, time, covariates=covariates)
