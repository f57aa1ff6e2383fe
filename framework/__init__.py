"""Do genes predict survival better than clinical variables, with which method, and how surely?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coxbench.errors import CoxbenchError, Declined, Undefined
from coxbench.hookspecs import hookimpl

if TYPE_CHECKING:
    from coxbench.data.cohort import Cohort, load_dataset
    from coxbench.data.outcome import make_outcome
    from coxbench.metrics import Metric, Prediction, score
    from coxbench.models.base import make_method
    from coxbench.models.pathways import PathwayModel, Supergenes
    from coxbench.models.screening import screen_genes
    from coxbench.study.api import run_study
    from coxbench.study.results import open_study

__all__ = [
    "Cohort",
    "CoxbenchError",
    "Declined",
    "Metric",
    "PathwayModel",
    "Prediction",
    "Supergenes",
    "Undefined",
    "hookimpl",
    "load_dataset",
    "make_method",
    "make_outcome",
    "open_study",
    "run_study",
    "score",
    "screen_genes",
]

# Imported on first use, so that `coxbench --help` waits for neither pandas nor scikit-learn.
_HOMES = {
    "Supergenes": "models.pathways",
    "PathwayModel": "models.pathways",
    "screen_genes": "models.screening",
    "Metric": "metrics",
    "Prediction": "metrics",
    "score": "metrics",
    "Cohort": "data.cohort",
    "load_dataset": "data.cohort",
    "make_method": "models.base",
    "make_outcome": "data.outcome",
    "open_study": "study.results",
    "run_study": "study.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coxbench' has no attribute {name!r}")
    return getattr(import_module(f"coxbench.{_HOMES[name]}"), name)
