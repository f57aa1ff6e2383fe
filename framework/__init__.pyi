from .comparison.compare import compare
from .data.cohort import Cohort, load_dataset
from .data.outcome import make_outcome
from .data.schema import Schema
from .errors import CoxbenchError, Declined, Undefined
from .evidence.added_value import added_value
from .final.fitting import fit_model
from .final.page.model_page import model_report
from .final.predicting import predict_patients
from .final.storage import load_model, save_model
from .final.validation import validate_model
from .hookspecs import hookimpl
from .metrics import Metric, Prediction, score
from .models.factory import as_method, make_method
from .models.pathways.pathway_model import PathwayModel
from .models.pathways.transformer import Supergenes
from .models.screening import screen_genes
from .runner import run_study
from .study.store.results import open_study

__all__ = [
    "Cohort",
    "CoxbenchError",
    "Declined",
    "Metric",
    "PathwayModel",
    "Prediction",
    "Schema",
    "Supergenes",
    "Undefined",
    "added_value",
    "as_method",
    "compare",
    "fit_model",
    "hookimpl",
    "load_dataset",
    "load_model",
    "make_method",
    "make_outcome",
    "model_report",
    "open_study",
    "predict_patients",
    "run_study",
    "save_model",
    "score",
    "screen_genes",
    "validate_model",
]
