"""The German neuroblastoma cohort of Oberthür et al. (2008), from the file that Bøvelstad et al. used."""

from collections.abc import Sequence

import pandas as pd

from coxbench import Cohort, CoxbenchError
from coxbench.extend import fetch, git_blob, published_cohort, some

FILE = "NB2004_clin_and_genes_neuroblastoma_noTies.txt"
URL = (
    f"https://raw.githubusercontent.com/vegarsti/fhtboost/0f76df551e693063b0a8235a7bebd038f658d87a/neuroblastoma/{FILE}"
)
CHECK = git_blob("8e806be1912f78ab8e5c4f31f1976c850702fc95")
SHAPE = (362, 3 + 9978)
SHARE_DEAD = 0.21


def neuroblastoma(*, covariates: Sequence[str] = ("risk",)) -> Cohort:
    """Neuroblastoma, overall survival: 362 patients, 9,978 genes (Oberthür 2008)."""
    table = pd.read_csv(fetch(URL, FILE, CHECK), sep="\t", low_memory=False)
    if table.shape != SHAPE:
        raise CoxbenchError(f"{FILE} should have {SHAPE} rows and columns, but has {table.shape}.")
    table.index = [f"NB{row:03}" for row in range(1, len(table) + 1)]
    time, event, risk = (table.iloc[:, position] for position in range(3))
    if not event.isin((0, 1)).all() or abs(event.mean() - SHARE_DEAD) > 0.01:
        raise CoxbenchError(f"The second column of {FILE} is not the published status, with 21% deaths.")
    genes = pd.DataFrame(table.iloc[:, 3:].to_numpy(float), table.index, table.columns[3:])
    clinical = pd.DataFrame({"risk": _high_or_not(risk, event)}, table.index)
    return published_cohort("neuroblastoma", genes, clinical, event, time, covariates=covariates)


def _high_or_not(risk: pd.Series, event: pd.Series) -> pd.Series:
    """The file's codes are undocumented. High risk is the group with by far the most deaths."""
    mortality = event.groupby(risk).mean().sort_values()
    if len(mortality) not in (2, 3) or mortality.iloc[-1] < 2 * mortality.iloc[-2]:
        raise CoxbenchError(f"Cannot tell the high-risk group among {some(mortality.index)} in {FILE}.")
    labels = dict.fromkeys(mortality.index, "low or intermediate") | {mortality.index[-1]: "high"}
    return risk.map(labels).astype(pd.CategoricalDtype(["low or intermediate", "high"]))
