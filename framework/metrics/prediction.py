"""The two types that a metric plugin meets."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coxbench.data.outcome import Outcome, as_outcome, strata_of
from coxbench.errors import CoxbenchError, Undefined

Floats = NDArray[np.float64]
Value = float | Mapping[str, float | Undefined]


@dataclass(frozen=True)
class Metric:
    """A function of a `Prediction` and keyword options, and the direction in which it is better.

    The function returns a number, or a mapping from suffix to number for several columns (`auc_5`; the
    suffix "" is the bare name). It raises `Undefined` where it has no value, or puts one in the mapping.

    higher_is_better: None where neither direction is.
    shown_with: metrics without which this one misleads. A study adds them.
    """

    function: Callable[..., Value]
    higher_is_better: bool | None
    _: KW_ONLY
    shown_with: tuple[str, ...] = ()


def _no_curves(times: ArrayLike) -> Floats:
    raise Undefined("This metric needs survival curves: pass survival=.")


@dataclass(frozen=True, eq=False)
class Prediction:
    """One model's predictions for m test patients. The arrays are read-only copies.

    y: their outcome.
    risk: their linear predictor; larger is riskier.
    y_train: the training patients' outcome.
    survival: a function from k times to the m × k probabilities of surviving past them.
    components: m × 3 leading component scores, from supervised principal component methods.
    """

    y: Outcome
    risk: Floats
    y_train: Outcome | None = None
    survival: Callable[[Any], Floats] = _no_curves
    components: Floats | None = None

    def __post_init__(self) -> None:
        arrays = {"y": as_outcome(self.y), "risk": _scores("risk", self.risk, len(self.y), dimensions=1)}
        if self.y_train is not None:
            arrays["y_train"] = as_outcome(self.y_train)
        if self.components is not None:
            arrays["components"] = _scores("components", self.components, len(self.y), dimensions=2)
        for name, array in arrays.items():
            array.flags.writeable = False
            object.__setattr__(self, name, array)


def _scores(name: str, values: ArrayLike, patients: int, dimensions: int) -> Floats:
    scores = np.array(values, dtype=float)
    if scores.ndim != dimensions or len(scores) != patients:
        entry = "number" if dimensions == 1 else "row"
        raise CoxbenchError(f"{name} needs one {entry} for each of {patients} patients, not shape {scores.shape}.")
    if not np.isfinite(scores).all():
        raise CoxbenchError(f"{name} has missing or infinite values. Every patient needs a score.")
    return scores


def rows_by_stratum(y: Outcome) -> dict[str | None, NDArray[np.intp]]:
    """The row numbers of each stratum. Without strata, all rows stand under None."""
    strata = strata_of(y)
    if strata is None:
        return {None: np.arange(len(y))}
    return {str(label): np.flatnonzero(strata == label) for label in np.unique(strata)}
