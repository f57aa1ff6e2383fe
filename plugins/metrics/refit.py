"""Chen and Wang's measures, from a Cox model refitted to the test patients' scores."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from coxbench import Metric, Prediction, Undefined
from coxbench.extend import Floats, Value, fit_cox
from coxbench.plugins.metrics.deviance import CAUSE_SPECIFIC, null_model


class _Refit(NamedTuple):
    statistic: float
    degrees: int
    slope: float | None


def _refit(prediction: Prediction, ties: str, on_components: bool) -> _Refit:
    sets, null = null_model(prediction, ties)
    scores = np.array(prediction.components if on_components else prediction.risk[:, None])
    rounding = 1e-12 * np.abs(scores).max(initial=0) * len(scores) ** 0.5
    for rows in prediction.strata:
        scores[rows] -= scores[rows].mean(axis=0)
    # An orthogonal basis drops what is constant or collinear, and so counts the degrees of freedom.
    basis, sizes, directions = np.linalg.svd(scores, full_matrices=False)
    degrees, scale = int((sizes > rounding).sum()), len(scores) ** 0.5
    if not degrees:
        return _Refit(0.0, 0, None)
    variables: Floats = np.ascontiguousarray(scale * basis[:, :degrees].T)
    fit = fit_cox(sets, variables)
    slope = None if fit.diverged else float(fit.coef[0] * scale * directions[0, 0] / sizes[0])
    return _Refit(max(2 * (fit.loglik - null), 0.0), degrees, slope)


def _of_score_and_components(measure: Callable[[_Refit], float], prediction: Prediction, ties: str) -> Value:
    of_score = measure(prediction.once(_refit, ties, False))
    if prediction.components is None:
        return of_score
    return {"": of_score, "3df": measure(prediction.once(_refit, ties, True))}


def lrt_p(prediction: Prediction, *, ties: str = "breslow") -> Value:
    """P-value of the likelihood-ratio test of a Cox model refitted to the score."""
    return _of_score_and_components(
        lambda fit: chdtrc(fit.degrees, fit.statistic) if fit.degrees else 1.0, prediction, ties
    )


def r2(prediction: Prediction, *, ties: str = "breslow") -> Value:
    """R² of a Cox model refitted to the score, 1 − exp(−LRT/m)."""
    return _of_score_and_components(lambda fit: 1 - math.exp(-fit.statistic / len(prediction.y)), prediction, ties)


def slope(prediction: Prediction, *, ties: str = "breslow") -> float:
    """Calibration slope, the score's refitted coefficient: 1 is calibrated and negative is reversed."""
    fit = prediction.once(_refit, ties, False)
    if fit.slope is not None:
        return fit.slope
    if not fit.degrees:
        raise Undefined("The score is constant, so it has no slope.")
    raise Undefined("The score separates the events perfectly, so the slope is infinite.")


LRT_P = Metric(
    lrt_p,
    False,
    handles=CAUSE_SPECIFIC,
    shown_with=("slope",),
    display="table",
    title="Refit p",
    refits=True,
    has_interval=False,
)
R2 = Metric(r2, True, handles=CAUSE_SPECIFIC, shown_with=("slope",), display="table", title="R²", refits=True)
SLOPE = Metric(
    slope,
    None,
    handles=CAUSE_SPECIFIC,
    display="table",
    title="Slope",
    note="A negative slope is a reversed score, whatever R² and the refit p say.",
    refits=True,
)
