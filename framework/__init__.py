"""Do genes predict survival better than clinical variables, with which method, and how surely?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coxbench.errors import CoxbenchError, Declined, Undefined
from coxbench.hookspecs import hookimpl

if TYPE_CHECKING:
    from coxbench.data.cohort import Cohort, load_dataset
    from coxbench.data.outcome import make_outcome
    from coxbench.final.fitting import fit_model
    from coxbench.final.prediction import predict_patients
    from coxbench.final.storage import load_model, save_model
    from coxbench.final.validation import validate_model
    from coxbench.metrics import Metric, Prediction, score
    from coxbench.models.base import as_method, make_method
    from coxbench.models.pathways import PathwayModel, Supergenes
    from coxbench.models.screening import screen_genes
    from coxbench.report.comparison import compare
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
    "as_method",
    "compare",
    "fit_model",
    "hookimpl",
    "load_dataset",
    "load_model",
    "make_method",
    "make_outcome",
    "open_study",
    "predict_patients",
    "run_study",
    "save_model",
    "score",
    "screen_genes",
    "validate_model",
]

# Imported on first use, so that `coxbench --help` waits for neither pandas nor scikit-learn.
_HOMES = {
    "compare": "report.comparison",
    "fit_model": "final.fitting",
    "load_model": "final.storage",
    "predict_patients": "final.prediction",
    "save_model": "final.storage",
    "validate_model": "final.validation",
    "Supergenes": "models.pathways",
    "PathwayModel": "models.pathways",
    "screen_genes": "models.screening",
    "Metric": "metrics",
    "Prediction": "metrics",
    "score": "metrics",
    "Cohort": "data.cohort",
    "load_dataset": "data.cohort",
    "as_method": "models.base",
    "make_method": "models.base",
    "make_outcome": "data.outcome",
    "open_study": "study.results",
    "run_study": "study.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coxbench' has no attribute {name!r}")
    return getattr(import_module(f"coxbench.{_HOMES[name]}"), name)
