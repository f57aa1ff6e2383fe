"""Observed survival in the risk groups, beside what the model predicts for them."""

import numpy as np
import pandas as pd

from coxbench.cox.risk_sets import life_table
from coxbench.data.outcome import Outcome, risk_sets_of, without_strata
from coxbench.errors import Undefined
from coxbench.metrics import Prediction

EVERYONE = "all"


def survival_curves(y: Outcome, groups: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Each group's Kaplan-Meier curve from time 0, with pointwise 95% log-log intervals."""
    return pd.concat(
        [_curve(y[rows]).assign(group=name) for name, rows in _members(groups, names).items()], ignore_index=True
    )[["group", "time", "at_risk", "survival", "lower", "upper"]]


def calibration(
    prediction: Prediction, groups: np.ndarray, names: list[str], curves: pd.DataFrame, horizons: list[float]
) -> pd.DataFrame:
    """By horizon and group: the mean predicted survival, and the observed. Past a group's follow-up it is unknown."""
    try:
        predicted = prediction.survival(np.array(horizons))
    except Undefined:
        predicted = np.full((len(groups), len(horizons)), np.nan)
    rows = []
    for column, horizon in enumerate(horizons):
        for name, members in _members(groups, names).items():
            curve = curves[curves["group"] == name]
            observed = curve.loc[curve["time"] <= horizon, ["survival", "lower", "upper"]].to_numpy()[-1]
            if horizon > curve["time"].max() and observed[0] > 0:
                observed = np.full(3, np.nan)
            counts = members.sum(), prediction.y["event"][members].sum()
            rows.append((horizon, name, *counts, predicted[members, column].mean(), *observed))
    return pd.DataFrame(
        rows, columns=["horizon", "group", "patients", "events", "predicted", "observed", "lower", "upper"]
    )


def _members(groups: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    return {name: groups == name for name in names if name in groups} | {EVERYONE: np.ones(len(groups), bool)}


def _curve(y: Outcome) -> pd.DataFrame:
    from sksurv.nonparametric import kaplan_meier_estimator

    if y["event"].any():
        times, survival, (lower, upper) = kaplan_meier_estimator(y["event"], y["time"], conf_type="log-log")
    else:
        times = np.unique(y["time"])
        survival = lower = upper = np.ones(len(times))
    curve = pd.DataFrame({"time": times, "survival": survival, "lower": lower, "upper": upper})
    start = pd.DataFrame({"time": [0.0], "survival": 1.0, "lower": 1.0, "upper": 1.0})
    curve = pd.concat([start, curve], ignore_index=True)
    # At 0 and at 1 the interval has no width, which would claim a certainty that is not there.
    curve.loc[curve["survival"].isin([0, 1]), ["lower", "upper"]] = np.nan
    return curve.assign(at_risk=[len(y), *life_table(risk_sets_of(without_strata(y))).at_risk])
