"""What is read off at given times: AUC(t), ROC curves and calibration."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coxbench.data.units import reading_unit
from coxbench.errors import Undefined
from coxbench.metrics import aalen_johansen, declared
from coxbench.report.plots import BETTER, curve_figure, series_style
from coxbench.report.style import FAINT, MUTED
from coxbench.report.view import Exhibit, View

_FALSE_POSITIVE = np.linspace(0, 1, 51)
_RISK_GROUPS = 5
_SMALLEST_GROUP = 10  # patients; fewer would say little about the model and much about them


def auc_over_time(view: View) -> Iterator[Exhibit]:
    name = next((name for name in view.curves if declared(name).higher_is_better), "")
    if len(columns := view.horizons(name)) < 2:
        return
    metric = declared(name)
    by_time = {time: view.scores[column][view.labels] for time, column in columns.items()}
    summaries = {
        time: {"auc": table.mean(), "sd": table.std(), "splits": table.count()} for time, table in by_time.items()
    }
    data = pd.concat({time: pd.DataFrame(parts) for time, parts in summaries.items()}, names=["time", "label"])
    data = data.reset_index()[["label", "time", "auc", "sd", "splits"]]
    shown_in, factor = reading_unit(max(columns), view.cohort.time_unit)
    figure, ax, note = _lines(view, data.assign(time=data["time"] * factor), "time", "auc")
    ax.axhline(0.5, color=MUTED, linestyle=":", linewidth=1)
    unit = f" ({shown_in})" if shown_in else ""
    ax.set(xlabel=f"Follow-up time{unit}", ylabel=BETTER[metric.higher_is_better].format(metric.title or name))
    caption = "How well a model tells those with an event by each time from the rest: the mean over splits."
    caption += f" 0.5 is chance.{note}"
    yield Exhibit("auc", "AUC over time", caption, data, figure)


def roc(view: View) -> Iterator[Exhibit]:
    if view.horizon is None or not (name := next((name for name in view.curves if declared(name).roc), None)):
        return
    curves = [curve for label in view.labels if (curve := _mean_roc(view, name, label, view.horizon)) is not None]
    if not curves:
        return
    data = pd.concat(curves)
    figure, ax, note = _lines(view, data, "false_positive", "true_positive", square=True, markevery=(5, 10))
    ax.set(xlabel=BETTER[False].format("1 − specificity"), ylabel=BETTER[True].format("Sensitivity"))
    ax.set(xlim=(0, 1), ylim=(0, 1.01))
    caption = f"The splits' nearest-neighbour ROC curves, averaged at each false positive rate.{note}"
    yield Exhibit("roc", f"ROC curves at {view.when(view.horizon)}", caption, data, figure)


def _mean_roc(view: View, metric: str, label: str, time: float) -> pd.DataFrame | None:
    options = {name: value for name, value in view.cohort.metrics[metric].items() if name not in ("time", "times")}
    roc_curves: Any = declared(metric).roc
    curves = (roc_curves(prediction, time, **options) for prediction in view.predictions[label])
    heights = [
        np.interp(_FALSE_POSITIVE, curve.false_positive[0, ::-1], curve.true_positive[0, ::-1])
        for curve in curves
        if not np.isnan(curve.auc[0])
    ]
    if not heights:
        return None
    points = {"false_positive": _FALSE_POSITIVE, "true_positive": np.mean(heights, axis=0)}
    return pd.DataFrame({"label": label, "time": time} | points)


def calibration(view: View) -> Iterator[Exhibit]:
    if view.horizon is None:
        return
    rows = [row for label in view.labels for row in _risk_groups(view, label, view.horizon)]
    if not rows:
        return
    data = pd.DataFrame(rows, columns=["label", "time", "group", "patients", "predicted", "observed"])
    figure, ax, note = _lines(view, data, "predicted", "observed", square=True)
    limits = (0, min(1.02, 1.08 * data[["predicted", "observed"]].max().max() + 0.01))
    ax.set(xlim=limits, ylim=limits, xlabel="Predicted risk (on the diagonal is best)", ylabel="Observed risk")
    estimator = "Aalen-Johansen" if "competing" in view.cohort.outcome else "Kaplan-Meier"
    caption = (
        f"Test predictions of an event by {view.when(view.horizon)}, pooled over the splits and cut into up to "
        f"{_RISK_GROUPS} groups of like size, against each group's {estimator} estimate.{note}"
    )
    yield Exhibit("calibration", f"Calibration at {view.when(view.horizon)}", caption, data, figure)


def _risk_groups(view: View, label: str, time: float) -> Iterator[tuple[str, float, int, int, float, float]]:
    predicted = []
    for fit, prediction in zip(view.fits(label), view.predictions[label], strict=True):
        with suppress(Undefined):  # a stratum that is left out whole has no baseline hazard
            predicted.append((fit.test_rows, prediction.incidence([time])[:, 0]))
    if not predicted:
        return
    patients, risk = map(np.concatenate, zip(*predicted, strict=True))
    count = max(1, min(_RISK_GROUPS, len(np.unique(patients)) // (2 * _SMALLEST_GROUP)))
    groups = np.searchsorted(np.quantile(risk, np.arange(1, count) / count), risk)
    for number, group in enumerate(np.unique(groups), 1):
        members = patients[groups == group]
        if (size := len(np.unique(members))) >= _SMALLEST_GROUP:
            observed = float(aalen_johansen(view.cohort.y[members]).at(time))
            yield label, time, number, size, float(risk[groups == group].mean()), observed


def _lines(
    view: View, data: pd.DataFrame, x: str, y: str, *, square: bool = False, markevery: tuple[int, int] | None = None
) -> tuple[Figure, Axes, str]:
    """A line for each model, and a sentence about those that had no colour left."""
    groups = {str(label): group for label, group in data.groupby("label", sort=False)}
    featured = view.featured(list(groups))
    figure, ax = curve_figure(featured, square=square)
    for label, group in groups.items():
        style: dict[str, Any] = {"color": FAINT, "linewidth": 1, "zorder": 1}
        if label in featured:
            position = featured[label]
            style = series_style(position) | {"markevery": markevery, "zorder": 3 - position / 10}
        ax.plot(group[x].to_numpy(), group[y].to_numpy(), **style)
    if square:
        ax.plot([0, 1], [0, 1], color=MUTED, linestyle=":", linewidth=1)
    return figure, ax, " The other models are grey; the CSV has them all." if len(groups) > len(featured) else ""
