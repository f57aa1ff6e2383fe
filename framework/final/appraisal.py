"""What REMARK and TRIPOD+AI ask to see of a model's predictions in one cohort. All of it is summaries."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from scipy.special import chdtrc, ndtri

from coxbench.cox.algebra import Floats
from coxbench.cox.baseline import Baseline
from coxbench.cox.newton import fit_cox
from coxbench.cox.risk_sets import Events, by_stratum
from coxbench.cox.splines import curve_terms, knots_of
from coxbench.data.cohort import Cohort
from coxbench.data.notes import public_notes
from coxbench.data.outcome import (
    Outcome,
    competing_of,
    entries_of,
    follow_up,
    of_competing,
    risk_sets_of,
    without_strata,
)
from coxbench.data.text.cells import as_text
from coxbench.data.units import reading_unit, rounded
from coxbench.errors import Undefined
from coxbench.final.final_model import FinalModel
from coxbench.metrics import Prediction, aalen_johansen
from coxbench.models.fitted import Forecast

_Z = ndtri(0.975)
STEPS_A_TICK = 12  # a curve over time has even steps, so that none gives a patient's own time
_FEW = 5  # patients, who could be recognised by their count
_THRESHOLDS = np.arange(1, 50) / 50
_TABLES = ("metrics", "curves", "groups", "calibration", "decisions")


def _share(count: int, total: int) -> str:
    return f"under {_FEW}" if 0 < count < _FEW else f"{count:,} ({count / total:.0%})"


def description_of(cohort: Cohort, y: Outcome, unit: str | None, rows: Any = slice(None)) -> dict[str, Any]:
    """The patients at `rows`, whose outcome is `y`: who was left out, and a line for each characteristic."""
    facts = {"Patients": f"{len(y):,}", "Events": f"{y['event'].sum():,} ({y['event'].mean():.0%})"}
    facts |= {"Competing events": f"{competing_of(y).sum():,}"} if competing_of(y).any() else {}
    facts["Follow-up"] = follow_up(y, unit)
    covariates, covariate_of = cohort.X[cohort.clinical].iloc[rows], dict[str, str]()
    for name, column in covariates.items() if len(y) >= 2 * _FEW else ():
        if cohort.schema.covariates[name] or column.nunique() <= min(5, len(y) / 10):
            counts = column.value_counts().sort_index()
            own = {f"{name}: {as_text(level)}": _share(count, len(y)) for level, count in counts.items()}
        else:
            quartiles = (rounded(value, 4).replace(",", "") for value in column.quantile([0.5, 0.25, 0.75]))
            own = {f"{name}, median (quartiles)": "{} ({} to {})".format(*quartiles)}
        own |= {f"{name}: imputed": _share(column.isna().sum(), len(y))} if column.hasnans else {}
        facts, covariate_of = facts | own, covariate_of | dict.fromkeys(own, str(name))
    shown = {"flow": public_notes(cohort.notes), "facts": list(map(list, facts.items()))}
    return shown | {"covariate_of": covariate_of, "imputed": bool(covariates.isna().any(axis=None))}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Appraisal:
    """Probabilities are of the event by `horizon`, and times are in the model's unit.

    curves: each risk group's chance of the event, and number at risk, at even times.
    groups: each group's hazard ratio against the lowest. `log_rank` has the statistic, its degrees and its p-value.
    calibration: observed against predicted, as a smooth curve. `ratio` is observed over expected, with its interval.
    decisions: the net benefit of treating by each rule, at each threshold.
    caveats: the warnings that name no patient.
    """

    name: str
    description: dict[str, Any]
    horizon: float
    metrics: pd.DataFrame
    curves: pd.DataFrame
    groups: pd.DataFrame
    log_rank: list[float]
    calibration: pd.DataFrame
    ratio: list[float]
    decisions: pd.DataFrame
    has_competing: bool = False
    caveats: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {name: getattr(self, name).to_dict("list") for name in _TABLES}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Appraisal:
        return cls(**stored | {name: pd.DataFrame(stored[name]) for name in _TABLES})


def appraise(
    model: FinalModel, prediction: Prediction, clinical: Prediction | None, horizon: float, **rest: Any
) -> Appraisal:
    """`rest` has the `name`, `description` and table of `metrics`."""
    y, origin, labels = prediction.y, model.origin, model.risk_groups(prediction.risk)
    groups = {name: labels == name for name in model.group_names if name in labels}
    chances: dict[str, Floats] = {}
    for name, one in (("model", prediction), ("clinical model", clinical)):
        with suppress(Undefined):
            chances |= {name: np.asarray(one.incidence([horizon]))[:, 0]} if one and horizon <= y["time"].max() else {}
    has_chances = "model" in chances
    return Appraisal(
        horizon=horizon,
        curves=_curves(y, groups, origin.time_unit),
        groups=group_ratios(y, groups, origin.ties),
        log_rank=log_rank(y, list(groups.values())),
        calibration=calibration_curve(y, chances["model"], horizon) if has_chances else pd.DataFrame(),
        ratio=observed_over_expected(y, chances["model"], horizon) if has_chances else [],
        decisions=net_benefits(y, chances, horizon) if has_chances else pd.DataFrame(),
        has_competing=bool(competing_of(y).any()),
        **rest,
    )


def _curves(y: Outcome, groups: dict[str, np.ndarray], unit: str | None) -> pd.DataFrame:
    shown_in = reading_unit(end := float(np.quantile(y["time"], 0.95)) or 1.0, unit)[1]
    ticks = np.array(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, end * shown_in)) / shown_in
    times, entry = np.linspace(0, ticks[-1], STEPS_A_TICK * (len(ticks) - 1) + 1), entries_of(y)
    at_risk = (y["time"] >= times[:, None]) & (True if entry is None else entry <= times[:, None])
    tables = (
        pd.DataFrame({"group": name, "time": times, "at_risk": at_risk[:, rows].sum(axis=1)})
        .assign(incidence=aalen_johansen(y[rows]).at(times))
        .query(f"time <= {y['time'][rows].max()}")
        for name, rows in groups.items()
    )
    return pd.concat(tables, ignore_index=True)


def group_ratios(y: Outcome, groups: dict[str, np.ndarray], ties: str) -> pd.DataFrame:
    masks, logs = np.array(list(groups.values())), np.full((3, len(groups)), np.nan)
    if len(masks) > 1 and not (fit := fit_cox(risk_sets_of(y, ties), masks[1:])).diverged:
        margin = _Z * np.sqrt(np.diag(np.linalg.pinv(fit.information)))
        logs[:, 1:] = fit.coef, fit.coef - margin, fit.coef + margin
    counts = {"group": list(groups), "patients": masks.sum(axis=1), "events": (masks & y["event"]).sum(axis=1)}
    return pd.DataFrame(counts | dict(zip(("hazard_ratio", "lower", "upper"), np.exp(logs), strict=True)))


def log_rank(y: Outcome, masks: list[np.ndarray]) -> list[float]:
    """Within strata, with the hypergeometric variance at tied times, as R's survdiff."""
    score, variance = np.zeros(len(masks)), np.zeros((len(masks), len(masks)))
    for sets in by_stratum(risk_sets_of(y)):
        events, members = Events(sets), np.array(masks, float)[:, sets.order]
        at_risk, tied = events.sums(members), np.repeat(sets.closes, sets.closes)
        shares, total = at_risk / at_risk.sum(axis=0), at_risk.sum(axis=0)
        weighted = shares * (total - tied) / np.maximum(total - 1, 1)
        score += (members[:, events.positions] - shares).sum(axis=1)
        variance += np.diag(weighted.sum(axis=1)) - weighted @ shares.T
    statistic, degrees = score @ np.linalg.pinv(variance, 1e-10) @ score, np.linalg.matrix_rank(variance, 1e-10)
    return [float(statistic), int(degrees), float(chdtrc(degrees, statistic))] if degrees else []


def calibration_curve(y: Outcome, predicted: Floats, horizon: float) -> pd.DataFrame:
    """A Cox model of each cause on a spline of the predictions' complementary log-log (Austin et al. 2020)."""
    low, high = np.quantile(predicted, [0.01, 0.99])
    grid = np.linspace(low, high, 40)
    scores = np.log(-np.log1p(-np.append(predicted, grid).clip(1e-9, 1 - 1e-9)))
    variables, size = np.vstack([scores, curve_terms(scores, knots_of(scores[: len(y)], 3))]), len(y)
    baselines, risks = [], []
    for cause in [y, *[of_competing(y)] * bool(competing_of(y).any())]:
        fit = fit_cox(sets := risk_sets_of(without_strata(cause)), variables[:, :size])
        if fit.diverged:
            return pd.DataFrame()
        baselines.append(Baseline.estimate(sets, fit.eta))
        risks.append(fit.coef @ variables[:, size:])
    return pd.DataFrame({"predicted": grid, "observed": Forecast(baselines, risks, None).incidence([horizon])[:, 0]})


def observed_over_expected(y: Outcome, predicted: Floats, horizon: float) -> list[float]:
    """With a 95% interval on the log scale, from the observed share's variance."""
    found = aalen_johansen(y)
    if not (observed := float(found.at(horizon))) or not predicted.any():
        return []
    margin = _Z * found.variance[found.times <= horizon][-1] ** 0.5 / observed
    return (observed / predicted.mean() * np.exp([0, -margin, margin])).tolist()


def net_benefits(y: Outcome, chances: dict[str, Floats], horizon: float) -> pd.DataFrame:
    """True less weighted false positives for each patient, if those above a threshold are treated (Vickers 2008)."""

    columns = {"threshold": _THRESHOLDS}
    for name, chance in (chances | {"treat all": np.ones(len(y))}).items():
        # Thresholds that treat as many patients treat the same ones.
        counts = (treated := chance > _THRESHOLDS[:, None]).sum(axis=1)
        distinct = dict(zip(counts, treated, strict=True))
        risks = {count: aalen_johansen(y[rows]).at(horizon) for count, rows in distinct.items() if count}
        risk = np.array([risks.get(count, 1.0) for count in counts])
        columns[name] = counts / len(y) * (risk - (1 - risk) * _THRESHOLDS / (1 - _THRESHOLDS))
    return pd.DataFrame(columns)
