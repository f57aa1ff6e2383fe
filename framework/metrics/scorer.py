"""Runs metrics by name: one with `score`, or a study's with `Scorer`."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coxbench import registry
from coxbench.cox.algebra import Floats
from coxbench.data.outcome import Outcome
from coxbench.errors import CoxbenchError, Undefined, suggest
from coxbench.metrics.horizons import Horizons, as_horizons, default_horizons
from coxbench.metrics.prediction import Metric, Prediction


def score(
    metric: str,
    y: Outcome,
    risk: ArrayLike,
    *,
    y_train: Outcome | None = None,
    survival: Any = None,
    components: ArrayLike | None = None,
    incidence: Any = None,
    **options: Any,
) -> Any:
    """Compute one metric of test patients' risk scores.

    Parameters
    ----------
    metric : str
        A registered name, such as "cindex".
    y : structured array, shape = (n_patients,)
        The test patients' outcome.
    risk : array-like, shape = (n_patients,)
        Their linear predictor; larger is riskier.
    y_train : structured array, optional
        The training outcome, from which censoring weights are estimated.
    survival : optional
        What `predict_survival_function` returns, a function from times to an array of shape
        (n_patients, n_times), or that array at the metric's `times`.
    components : array-like, shape = (n_patients, 3), optional
        Leading component scores, for the metrics that refit them.
    incidence : optional
        With competing events: as `survival`, from `predict_cumulative_incidence`.
    **options
        The metric's own, such as `time=5`, in the unit of `y`.

    Returns
    -------
    value : float or dict
        A dict is by suffix, with NaN where the metric is undefined.
    """
    found = _lookup(metric, options)
    parts: dict[str, Any] = {"risk": risk, "y_train": y_train, "components": components}
    curves = {"survival": survival, "incidence": incidence}
    parts |= {name: _as_function(given) for name, given in curves.items() if given is not None}
    value = found(Prediction(y, **parts), **options)
    if not isinstance(value, Mapping):
        return float(value)
    return {suffix: math.nan if isinstance(part, Undefined) else float(part) for suffix, part in value.items()}


def _as_function(survival: Any) -> Callable[[Floats], Floats]:
    if callable(survival):
        return survival
    curves = np.asarray(survival)
    if curves.dtype == object:  # scikit-survival's step functions refuse times past their last
        return lambda times: np.array([curve(np.minimum(times, curve.x[-1])) for curve in curves])
    return lambda times: curves


def _option_names(metric: Metric) -> list[str]:
    return list(registry.signature(metric.function).parameters)[1:]


def _lookup(name: str, options: Mapping[str, Any]) -> Metric:
    entry = registry.entry("metric", name)
    metric = entry.load()
    if not isinstance(metric, Metric):
        raise CoxbenchError(f"The {entry} must be registered as Metric(function, higher_is_better).")
    for option, value in options.items():
        try:
            registry.signature(metric.function).bind_partial(None, **{option: value})
        except TypeError:
            hint = suggest(option, _option_names(metric))
            raise CoxbenchError(f"The {entry} has no option {option!r}. {hint}") from None
    return metric


class Scores(NamedTuple):
    """Values by column, NaN where there is none, and the reason for each NaN."""

    values: dict[str, float]
    reasons: dict[str, str]


class Scorer:
    """A study's metrics, with their options settled once so that every split is judged alike.

    y, time_unit: the whole cohort's, from which the default horizons are drawn.
    horizons, ties: go to each metric that has an option named `times` or `ties`.
    options: by metric, such as `{"auc": {"span": 0.1}}`. These win.
    """

    def __init__(
        self,
        metrics: str | Iterable[str],
        y: Outcome,
        time_unit: str | None = None,
        *,
        horizons: Horizons | None = None,
        ties: str = "breslow",
        options: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        names, options = [metrics] if isinstance(metrics, str) else list(metrics), options or {}
        names += [companion for name in names for companion in _lookup(name, {}).shown_with]
        self.metrics = {name: _lookup(name, options.get(name, {})) for name in names}
        for name in options.keys() - self.metrics.keys():
            raise CoxbenchError(f"There are options for {name!r}, which is not among the metrics: add it.")
        self.horizons = default_horizons(y, time_unit) if horizons is None else as_horizons(horizons, time_unit)
        if horizons is not None and self.horizons[-1] >= y["time"].max():
            raise CoxbenchError(
                f"Nobody is followed past the horizon {self.horizons[-1]:g}: the longest follow-up is "
                f"{y['time'].max():g} {time_unit or 'time units'}. Choose earlier horizons."
            )
        shared = {"times": self.horizons, "ties": ties}
        self.options = {
            name: {key: shared[key] for key in _option_names(metric) if key in shared}
            | _in_unit(options.get(name, {}), time_unit)
            for name, metric in self.metrics.items()
        }

    def __call__(self, prediction: Prediction) -> Scores:
        scores = Scores({}, {})
        for name, metric in self.metrics.items():
            values, reasons = columns_of(name, metric, prediction, self.options[name])
            scores.values.update(values)
            scores.reasons.update(reasons)
        return scores


def columns_of(name: str, function: Callable[..., Any], prediction: Prediction, options: Mapping[str, Any]) -> Scores:
    scores = Scores({}, {})
    try:
        value = function(prediction, **options)
    except Undefined as undefined:
        value = undefined
    for suffix, part in value.items() if isinstance(value, Mapping) else [("", value)]:
        column = name if suffix == "" else f"{name}_{suffix}"
        defined = not isinstance(part, Undefined) and math.isfinite(part)
        scores.values[column] = float(part) if defined else math.nan
        if not defined:
            scores.reasons[column] = str(part) if isinstance(part, Undefined) else f"It came out as {part}."
    return scores


def _in_unit(options: Mapping[str, Any], time_unit: str | None) -> dict[str, Any]:
    converted = dict(options)
    if options.get("times") is not None:
        converted["times"] = as_horizons(options["times"], time_unit)
    if isinstance(options.get("time"), str):
        (converted["time"],) = as_horizons(options["time"], time_unit)
    return converted


def metric_of(column: str, names: Iterable[str] | None = None) -> str | None:
    """The metric, among `names` or all, that a results column comes from: `auc_ipcw` for `auc_ipcw_5`."""
    stem = column.partition(" (")[0] + "_"
    found = [name for name in (registry.entries("metric") if names is None else names) if stem.startswith(f"{name}_")]
    return max(found, key=len, default=None)


def declared(name: str | None) -> Metric:
    """A metric's traits. One whose plugin is no longer installed has the defaults, and no direction."""
    with suppress(CoxbenchError):
        return _lookup(name or "", {})
    return Metric(float, None)
