"""A metric is a function of a `Prediction`, and a direction."""

import numpy as np

from coxbench import Metric, Prediction, Undefined


def median_split(prediction: Prediction, *, quantile: float = 0.5) -> float:
    """Log ratio of the event rates of the patients above and below the median risk."""
    y, high = prediction.y, prediction.risk > np.quantile(prediction.risk, quantile)
    if not (y["event"][high].any() and y["event"][~high].any()):
        raise Undefined("One of the two groups has no event.")
    above, below = (y["event"][rows].sum() / y["time"][rows].sum() for rows in (high, ~high))
    return float(np.log(above / below))


MEDIAN_SPLIT = Metric(median_split, higher_is_better=True)
