"""Do genes predict survival better than clinical variables, with which method, and how surely?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coxbench.errors import CoxbenchError, Declined, Undefined
from coxbench.hookspecs import hookimpl

if TYPE_CHECKING:
    from coxbench.data.cohort import Cohort, load_dataset
    from coxbench.data.outcome import make_outcome
    from coxbench.metrics import Metric, Prediction, score

__all__ = [
    "Cohort",
    "CoxbenchError",
    "Declined",
    "Metric",
    "Prediction",
    "Undefined",
    "hookimpl",
    "load_dataset",
    "make_outcome",
    "score",
]

# Imported on first use, so that `coxbench --help` waits for neither pandas nor scikit-learn.
_HOMES = {
    "Metric": "metrics",
    "Prediction": "metrics",
    "score": "metrics",
    "Cohort": "data.cohort",
    "load_dataset": "data.cohort",
    "make_outcome": "data.outcome",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coxbench' has no attribute {name!r}")
    return getattr(import_module(f"coxbench.{_HOMES[name]}"), name)
