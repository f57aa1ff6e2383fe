"""Observed survival in the risk groups, beside what the model predicts for them."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from coxbench.data.outcome import Outcome, special_fields
from coxbench.errors import Undefined
from coxbench.metrics import Prediction, aalen_johansen

EVERYONE = "all"


def survival_curves(y: Outcome, groups: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Each group's `survival` or, with competing events, its `incidence`, with 95% log-log bands."""
    curves = {name: _curve(y[rows]) for name, rows in _members(groups, names).items()}
    return pd.concat(curves, names=["group"]).reset_index("group").reset_index(drop=True)


def calibration(
    prediction: Prediction, groups: np.ndarray, names: list[str], curves: pd.DataFrame, horizons: list[float]
) -> pd.DataFrame:
    """By horizon and group: the mean predicted chance, and the observed. Past a group's follow-up it is unknown."""
    try:
        predicted = (prediction.incidence if prediction.has_competing else prediction.survival)(np.array(horizons))
    except Undefined:
        predicted = np.full((len(groups), len(horizons)), np.nan)
    rows = []
    for column, horizon in enumerate(horizons):
        for name, members in _members(groups, names).items():
            curve = curves[curves["group"] == name]
            observed = curve.loc[curve["time"] <= horizon, curves.columns[-3:]].to_numpy()[-1]
            if horizon > curve["time"].max() and observed[0] != prediction.has_competing:
                observed = np.full(3, np.nan)
            counts = members.sum(), prediction.y["event"][members].sum()
            rows.append((horizon, name, *counts, predicted[members, column].mean(), *observed))
    return pd.DataFrame(
        rows, columns=["horizon", "group", "patients", "events", "predicted", "observed", "lower", "upper"]
    )


def _members(groups: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    return {name: groups == name for name in names if name in groups} | {EVERYONE: np.ones(len(groups), bool)}


def _curve(y: Outcome) -> pd.DataFrame:
    found = aalen_johansen(y)
    is_incidence = "competing" in special_fields(y)
    values = np.append(0.0, found.values) if is_incidence else np.append(1.0, 1 - found.values).round(14)
    # At 0 and at 1 the interval has no width, which would claim a certainty that is not there.
    inside = np.where((values > 0) & (values < 1), values, np.nan)
    margin = ndtri(0.975) * np.sqrt(np.append(0.0, found.variance)) / (inside * -np.log(inside))
    with np.errstate(over="ignore"):
        ends = {"lower": inside ** np.exp(margin), "upper": inside ** np.exp(-margin)}
    at_risk = [(y["entry"] == 0).sum() if "entry" in special_fields(y) else len(y), *found.at_risk]
    kind = "incidence" if is_incidence else "survival"
    return pd.DataFrame({"time": np.append(0.0, found.times), "at_risk": at_risk, kind: values, **ends})
