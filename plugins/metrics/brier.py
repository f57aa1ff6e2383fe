"""The squared error of predicted probabilities, weighted for censoring (Graf et al. 1999)."""

import numpy as np

from coxbench import CoxbenchError, Metric, Prediction, Undefined
from coxbench.extend import (
    Floats,
    Horizons,
    Value,
    at_horizons,
    censoring_by_stratum,
    chosen_times,
    competing_of,
    inverse,
    weighted_mean,
)


def brier(prediction: Prediction, *, time: float | None = None, times: Horizons | None = None) -> float:
    """Brier score, averaged from the first horizon to the last."""
    horizons = chosen_times(prediction, time, times)
    if np.isnan(curve := prediction.once(_errors, *horizons)).any():
        raise Undefined(f"Follow-up ends before time {horizons[-1]:g}, so censoring cannot be weighted.")
    return float(curve[0] if len(horizons) == 1 else np.trapezoid(curve, horizons) / np.ptp(horizons))


def brier_at(prediction: Prediction, *, time: float | None = None, times: Horizons | None = None) -> Value:
    """Brier score at each horizon."""
    return at_horizons(lambda horizons: prediction.once(_errors, *horizons), prediction, time, times)


def _errors(prediction: Prediction, *times: float) -> Floats:
    horizons = np.array(times)
    predicted = np.asarray(prediction.incidence(horizons), dtype=float)
    predicted = predicted[:, None] if predicted.ndim == 1 else predicted
    if predicted.shape != (len(prediction.y), len(horizons)) or ((predicted < 0) | (predicted > 1)).any():
        raise CoxbenchError(
            f"{'incidence' if prediction.has_competing else 'survival'} must give probabilities for "
            f"{len(prediction.y)} patients (rows) at {len(horizons)} increasing times (columns)."
        )
    errors, patients = [], []
    for rows, y, uncensored, weights in censoring_by_stratum(prediction):
        followed, chances = uncensored.at(horizons), predicted.T.take(rows, axis=1)
        of_ended = (y["event"] | competing_of(y)) * weights * (y["event"] - chances) ** 2
        alive = y["time"] > horizons[:, None]
        errors.append(np.where(alive, inverse(followed)[:, None] * chances**2, of_ended).mean(axis=1))
        patients.append(np.where(followed > 0, len(rows), 0.0))
    return weighted_mean(errors, patients)


BRIER = Metric(brier, higher_is_better=False, title="Brier, over time", handles=("competing",))
BRIER_AT = Metric(
    brier_at, higher_is_better=False, handles=("competing",), display="curve", title="Brier", states_gain=True
)
