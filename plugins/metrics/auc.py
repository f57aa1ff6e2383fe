"""AUC(t): the chance that a patient with an event by time t scores higher than one who survives past it."""

import numpy as np

from coxbench import Metric, Prediction
from coxbench.extend import (
    Citation,
    Floats,
    Horizons,
    Value,
    at_horizons,
    censoring_by_stratum,
    competing_of,
    inverse,
    roc_curves,
    weighted_mean,
)
from coxbench.plugins.metrics.concordance import rankings


def auc(
    prediction: Prediction,
    *,
    time: float | None = None,
    times: Horizons | None = None,
    span: float | None = None,
) -> Value:
    """Heagerty's nearest-neighbour AUC at each horizon."""
    return at_horizons(lambda horizons: roc_curves(prediction, horizons, span=span).auc, prediction, time, times)


def auc_ipcw(prediction: Prediction, *, time: float | None = None, times: Horizons | None = None) -> Value:
    """The censoring-weighted AUC at each horizon."""
    return at_horizons(lambda horizons: _weighted_auc(prediction, horizons), prediction, time, times)


def _weighted_auc(prediction: Prediction, times: Floats) -> Floats:
    if prediction.has_competing and len(times) > 1:  # each time has its own scores
        return np.concatenate([_weighted_auc(prediction, time) for time in times[:, None]])
    areas, pairs = [], []
    for (rows, y, uncensored, weights), (order, below, not_above) in zip(
        censoring_by_stratum(prediction), rankings(prediction, times[0]), strict=True
    ):
        y, weights = y.take(order), weights[order]
        free = y["time"] > times[:, None]
        cases = ~free * (y["event"] * weights)
        controls = np.where(free, 1, competing_of(y) * weights * uncensored.at(times)[:, None])
        controls_below = np.zeros((len(times), len(rows) + 1))
        controls_below[:, 1:] = controls.cumsum(axis=1)
        beaten = (controls_below.take(below, axis=1) + controls_below.take(not_above, axis=1)) / 2
        areas.append((cases * beaten).sum(axis=1) * inverse(cases.sum(axis=1) * controls_below[:, -1]))
        pairs.append(np.count_nonzero(cases, axis=1) * np.count_nonzero(controls, axis=1) * 1.0)
    return weighted_mean(areas, pairs)


_HEAGERTY = Citation(
    "AUC(t) is the nearest-neighbour estimate",
    "Heagerty PJ, Lumley T, Pepe MS (2000). Time-dependent ROC curves for censored survival data and a diagnostic "
    "marker. Biometrics 56:337–344.",
)
AUC = Metric(
    auc,
    higher_is_better=True,
    handles=("competing",),
    display="curve",
    title="AUC(t)",
    roc=roc_curves,
    method=_HEAGERTY,
)
AUC_IPCW = Metric(auc_ipcw, higher_is_better=True, handles=("competing",), display="curve", title="Weighted AUC(t)")
