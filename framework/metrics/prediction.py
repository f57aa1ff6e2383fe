"""The two types that a metric plugin meets."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coxbench.citations import Citation
from coxbench.cox.algebra import Floats
from coxbench.cox.risk_sets import RiskSets, by_stratum
from coxbench.data.outcome import SPECIAL, Outcome, as_outcome, risk_sets_of, special_fields
from coxbench.errors import CoxbenchError, Undefined

type Value = float | Mapping[str, float | Undefined]


@dataclass(frozen=True)
class Metric:
    """What a metric plugin registers.

    Parameters
    ----------
    function : callable
        Takes a `Prediction` and keyword options. It returns a number, or a mapping from suffix to number for several
        columns (`auc_5`; the suffix "" is the bare name). It raises `Undefined` where it has no value, or puts one
        in the mapping.
    higher_is_better : bool or None
        None where neither direction is.
    shown_with : tuple of str
        Metrics without which this one misleads. A study adds them.
    handles : tuple of str
        Which of the outcome's fields "entry" and "competing" it allows for. With any other it is undefined.
    display : {"headline", "table", "curve"}
        In the terminal and in box plots; in tables alone; or, with a column for each horizon, as a curve over time.
    title : str
        Its name for readers, such as "C-index".
    note : str
        What a reader of its column must know.
    states_gain : bool
        The answer gives the genes' gain in this metric too.
    counts_pairs : bool
        It is the share of pairs of patients that are put in the right order, which is how the report opens.
    refits : bool
        It refits a Cox model to the scores, and so belongs in Chen and Wang's tables.
    has_interval : bool
        Whether a bootstrap interval of it means anything.
    roc : callable, optional
        From a `Prediction`, times and the metric's other options to the ROC curves behind it.
    method : Citation, optional
        A sentence for the report's methods.
    """

    function: Callable[..., Value]
    higher_is_better: bool | None
    _: KW_ONLY
    shown_with: tuple[str, ...] = ()
    handles: tuple[str, ...] = ()
    display: Literal["headline", "table", "curve"] = "headline"
    title: str = ""
    note: str = ""
    states_gain: bool = False
    counts_pairs: bool = False
    refits: bool = False
    has_interval: bool = True
    roc: Callable[..., Any] | None = None
    method: Citation | None = None

    def __call__(self, prediction: Prediction, /, **options: Any) -> Value:
        for name in (name for name in special_fields(prediction.y) if name not in self.handles):
            raise Undefined(f"It has no form for {SPECIAL[name]}.")
        return self.function(prediction, **options)


def _no_curves(times: ArrayLike) -> Floats:
    raise Undefined("This metric needs survival curves: pass survival=.")


def _no_incidence(times: ArrayLike) -> Floats:
    raise Undefined("With competing events this metric needs their model's cumulative incidence: pass incidence=.")


@dataclass(frozen=True, eq=False)
class Prediction:
    """One model's predictions for m test patients. The arrays are read-only copies.

    y: their outcome.
    risk: their linear predictor; larger is riskier.
    y_train: the training patients' outcome.
    survival: a function from k times to the m × k probabilities of surviving past them.
    components: m × 3 leading component scores, from supervised principal component methods.
    incidence: likewise, of the event by those times. Without competing events it is 1 − survival by default.
    twin: another model's prediction for the same outcomes, whose work on those alone serves this one too.
    """

    y: Outcome
    risk: Floats
    y_train: Outcome | None = None
    survival: Callable[[Any], Floats] = _no_curves
    components: Floats | None = None
    incidence: Callable[[Any], Floats] = _no_incidence
    twin: Prediction | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        arrays = {"y": as_outcome(self.y), "risk": _scores("risk", self.risk, len(self.y), dimensions=1)}
        if self.y_train is not None:
            arrays["y_train"] = as_outcome(self.y_train)
        if self.components is not None:
            arrays["components"] = _scores("components", self.components, len(self.y), dimensions=2)
        for name, array in arrays.items():
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        if self.incidence is _no_incidence and not self.has_competing:
            object.__setattr__(self, "incidence", lambda times: 1 - np.asarray(self.survival(times), dtype=float))

    @property
    def has_competing(self) -> bool:
        return "competing" in special_fields(self.y)

    def markers(self, times: Floats) -> Floats:
        """Patients × times, what ranks them: the risk score or, with competing events, their incidence if known."""
        with suppress(Undefined):
            if self.has_competing:
                return np.asarray(self.incidence(times), dtype=float).reshape(len(self.y), len(times))
        return np.broadcast_to(self.risk[:, None], (len(self.y), len(times)))

    def once[Result](self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """`function(self, *arguments)`, computed only for the first metric that asks."""
        if (key := (function, arguments)) not in (known := vars(self).setdefault("_known", {})):
            known[key] = function(self, *arguments)
        return cast(Result, known[key])

    def risk_sets(self, ties: str) -> RiskSets:
        return (self.twin or self).once(_risk_sets, ties)

    @property
    def strata(self) -> list[NDArray[np.intp]]:
        """Each stratum's rows in walking order: the latest time first, and the censored ahead of tied events."""
        return (self.twin or self).once(_strata)


def _risk_sets(prediction: Prediction, ties: str) -> RiskSets:
    return risk_sets_of(prediction.y, ties)


def _strata(prediction: Prediction) -> list[NDArray[np.intp]]:
    return [sets.order.astype(np.intp) for sets in by_stratum(prediction.risk_sets("breslow"))]


def _scores(name: str, values: ArrayLike, patients: int, dimensions: int) -> Floats:
    scores = np.array(values, dtype=float)
    if scores.ndim != dimensions or len(scores) != patients:
        entry = "number" if dimensions == 1 else "row"
        raise CoxbenchError(f"{name} needs one {entry} for each of {patients} patients, not shape {scores.shape}.")
    if not np.isfinite(scores).all():
        raise CoxbenchError(f"{name} has missing or infinite values. Every patient needs a score.")
    return scores
