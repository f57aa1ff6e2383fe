"""Builds the two tables in plugins/datasets/clinical/ from the studies' public patient files.

python scripts/build_clinical_tables.py
"""

from pathlib import Path

import pandas as pd
import rdata

from coxbench.extend import fetch, sha256

TARGET = Path(__file__).parents[1] / "plugins" / "datasets" / "clinical"
NKI = "https://raw.githubusercontent.com/cran/dynpred/8cb061ebbbf6ad336f2f603a3769802819069af2/data/nki.RData"
NKI_CHECK = sha256("98ce899ff02d376bc0a63fd000cc899f23490f69d8daf20504acd230f6146ecf")
DLBCL = "https://raw.githubusercontent.com/AthomsG/AM/b6f317016cbc3ff562c8efa8a341b7e51d55e0c4/datasets/patients.csv"
DLBCL_CHECK = sha256("68e621a12fdac0ef0375ee5b5f4d002a647416bd1f065d412a559211ebe05b1a")
GRADES = {"Well diff": "good", "Intermediate": "intermediate", "Poorly diff": "poor"}


def breast() -> pd.DataFrame:
    patients = rdata.read_rda(fetch(NKI, "nki.RData", NKI_CHECK), default_encoding="ascii")["nki"]
    columns = {
        "id": patients["patnr"].map("NKI_{:.0f}".format),
        "years": patients["tyears"],
        "dead": patients["d"].astype(int),
        "diameter": patients["diameter"],
        "node": (patients["posnodes"] > 0).map({False: "negative", True: "positive"}),
        "grade": patients["histolgrade"].map(GRADES),
        "age": patients["age"],
    }
    return pd.DataFrame(columns)


def dlbcl() -> pd.DataFrame:
    patients = pd.read_csv(fetch(DLBCL, "dlbcl_patients.csv", DLBCL_CHECK), na_values="missing")
    columns = {
        "id": patients["DLBCL sample (LYM number)"].map("LYM{:03}".format),
        "years": patients["Follow-up (years)"],
        "dead": (patients["Status at follow-up"] == "Dead").astype(int),
        "ipi": patients["IPI Group"].str.lower(),
    }
    return pd.DataFrame(columns)


if __name__ == "__main__":
    for build in (breast, dlbcl):
        build().to_csv(TARGET / f"{build.__name__}.csv", index=False, lineterminator="\n")
