"""Survival curves in scikit-survival's form. Importing that library is slow, so this module is imported late."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sksurv.functions import StepFunction

from coxbench.cox.algebra import Floats


class SurvivalCurve(StepFunction):
    """Starts at 1, and stays flat after the last event, however long a patient is followed."""

    def __init__(self, times: Floats, survival: Floats) -> None:
        if times[0] > 0:
            times, survival = np.append(0.0, times), np.append(1.0, survival)
        super().__init__(times, survival)

    def __call__(self, x: ArrayLike) -> Any:
        return super().__call__(np.minimum(x, self.x[-1]))
