"""The test patients' partial likelihood at the predicted scores, with nothing refitted."""

import numpy as np

from coxbench import CoxbenchError, Metric, Prediction, Undefined
from coxbench.extend import TIES, RiskSets, log_likelihood


def null_model(prediction: Prediction, ties: str) -> tuple[RiskSets, float]:
    """The test patients' risk sets, and their log partial likelihood when all scores are equal."""
    if ties not in TIES:
        raise CoxbenchError(f"ties must be {' or '.join(TIES)}, not {ties!r}.")
    y = prediction.y
    if not y["event"].any():
        raise Undefined("No test patient has an event.")
    sets = prediction.risk_sets(ties)
    return sets, (prediction.twin or prediction).once(_likelihood, ties, 0)


def _likelihood(prediction: Prediction, ties: str, slope: float) -> float:
    return log_likelihood(prediction.risk_sets(ties), slope * (prediction.risk - prediction.risk[0]))


def deviance(prediction: Prediction, *, ties: str = "breslow") -> float:
    """Difference in deviance from the null model, −2(l(η) − l(0)). Negative is better than no model."""
    return 2 * (null_model(prediction, ties)[1] - prediction.once(_likelihood, ties, 1))


def explained(prediction: Prediction, *, ties: str = "breslow") -> float:
    """Explained variation, 1 − exp(deviance/m). Negative is worse than no model."""
    with np.errstate(over="ignore"):
        return 1 - np.exp(deviance(prediction, ties=ties) / len(prediction.y))


CAUSE_SPECIFIC = ("entry", "competing")  # the partial likelihood is that of the event's own hazard
DEVIANCE = Metric(deviance, higher_is_better=False, title="Deviance", handles=CAUSE_SPECIFIC)
EXPLAINED = Metric(explained, higher_is_better=True, handles=CAUSE_SPECIFIC, display="table", title="Explained")
