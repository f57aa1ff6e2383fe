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
    inverse,
    roc_curves,
    weighted_mean,
)
from coxbench.plugins.metrics.concordance import tie_bounds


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
    areas, pairs = [], []
    for rows, uncensored in censoring_by_stratum(prediction):
        rows = rows[prediction.risk[rows].argsort()]
        y, risk = prediction.y[rows], prediction.risk[rows]
        controls = y["time"] > times[:, None]
        cases = ~controls * (y["event"] * inverse(uncensored.at(y["time"])))
        controls_below = np.zeros((len(times), len(rows) + 1))
        controls_below[:, 1:] = controls.cumsum(axis=1)
        below, not_above = tie_bounds(risk, risk)
        beaten = (controls_below[:, below] + controls_below[:, not_above]) / 2
        areas.append((cases * beaten).sum(axis=1) * inverse(cases.sum(axis=1) * controls_below[:, -1]))
        pairs.append(np.count_nonzero(cases, axis=1) * controls_below[:, -1])
    return weighted_mean(areas, pairs)


_HEAGERTY = Citation(
    "AUC(t) is the nearest-neighbour estimate",
    "Heagerty PJ, Lumley T, Pepe MS (2000). Time-dependent ROC curves for censored survival data and a diagnostic "
    "marker. Biometrics 56:337–344.",
)
AUC = Metric(auc, higher_is_better=True, display="curve", title="AUC(t)", roc=roc_curves, method=_HEAGERTY)
AUC_IPCW = Metric(auc_ipcw, higher_is_better=True, display="curve", title="AUC(t)")
