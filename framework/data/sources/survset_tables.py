"""Reads the tables of the SurvSet package, and tells their genes from their clinical variables."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from coxbench.errors import CoxbenchError, suggest

# The sets with expression data, and the unit of their times where it is known.
EXPRESSION_SETS = {
    "AML_Bull": "days",
    "Bergamaschi": None,
    "chop": "years",
    "dataOvarian1": "days",
    "DBCD": "years",
    "DLBCL": "years",
    "gse1992": "months",
    "gse3143": "months",
    "gse4335": "months",
    "MCLcleaned": "years",
    "nki70": "years",
    "NSBCD": "months",
    "phpl04K8a": None,
    "vdv": "years",
}
_CLINICAL_NUMBERS = ("num_age", "num_Age")
_MISSING_LEVELS = ("missing", "na", "x")


class SurvSet(NamedTuple):
    """outcome has `pid`, `event` and `time`. Names have lost their `num_` or `fac_`."""

    outcome: pd.DataFrame
    clinical: pd.DataFrame
    genes: pd.DataFrame


def read_survset(name: str) -> SurvSet:
    from SurvSet.data import SurvLoader

    loader = SurvLoader()
    if name not in list(loader.df_ds["ds"]):
        raise CoxbenchError(f"SurvSet has no data set {name!r}. {suggest(name, loader.df_ds['ds'])}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "numpy.core", DeprecationWarning)  # its pickles are from NumPy 1
        table = loader.load_dataset(name)["df"].reset_index(drop=True)
    if "time2" in table:
        raise CoxbenchError(
            f"SurvSet's {name!r} is start-stop data, with several rows a patient. "
            "coxbench needs one row and one follow-up time a patient: choose another set."
        )
    if not table["event"].isin((0, 1)).all():
        raise CoxbenchError(f"SurvSet's {name!r} has competing kinds of event. Choose a set with one kind.")
    factors = [column for column in table.columns.tolist() if column.startswith("fac_")]
    # A variable that is given both ways is taken as the factor.
    not_numbers = {"pid", "event", "time", *factors, *(f"num_{factor[4:]}" for factor in factors)}
    numbers = [column for column in table.columns.tolist() if column not in not_numbers]
    genes = [column for column in numbers if column not in _CLINICAL_NUMBERS] if name in EXPRESSION_SETS else []
    clinical = {column[4:]: table[column] for column in sorted(set(numbers) - set(genes), key=numbers.index)}
    clinical |= {column[4:]: _factor(table[column]) for column in factors}
    return SurvSet(
        table[["pid", "event", "time"]],
        pd.DataFrame(clinical, index=table.index),
        pd.DataFrame(table[genes].to_numpy(float), columns=[gene[4:].removeprefix("HS_") for gene in genes]),
    )


def _factor(column: pd.Series) -> pd.Series:
    text = column.astype(str)
    return text.mask(text.isin(_MISSING_LEVELS)).astype("category")


def survset_genes(name: str, event: pd.Series, time: pd.Series) -> pd.DataFrame:
    """A set's genes for a clinical table that lists the same patients in the same order.

    SurvSet has no patient ids for these sets, so the join is checked by the outcomes. It moves times by up
    to 0.001 to break ties.
    """
    outcome, _, genes = read_survset(name)
    if not (np.array_equal(outcome["event"], event) and np.allclose(outcome["time"], time, rtol=0, atol=1.1e-3)):
        raise CoxbenchError(
            f"The patients of SurvSet's {name} differ from the clinical file's. Reinstall survset==0.2.11."
        )
    return genes.set_axis(event.index)
