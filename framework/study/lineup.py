"""Turns what a user asks for into estimators with labels, each combined one with its gene-free baseline."""

import inspect
import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from sklearn.base import clone

import coxbench
from coxbench import registry
from coxbench.data.cohort import Cohort
from coxbench.data.gene_sets import load_gene_sets
from coxbench.errors import CoxbenchError, suggest
from coxbench.models.base import COVARIATES, as_method, make_method
from coxbench.study.identity import describe, digest

SHARED = ("standardize", "ties", "cv", "random_state", "tuner", "trials")


class NoCovariates(CoxbenchError):
    """The model needs clinical covariates, and the cohort has none."""


@dataclass
class Request:
    """A model as it is asked for.

    method: a registered name, or an estimator.
    parameters: the method's own. Those `offered` are meant for several methods, and go to each that has them.
    pathways: the options of the pathway step to put before the method, or None.
    label_shows: the settings that a `label` does not already stand for, and that are added to it.
    """

    method: Any
    _: KW_ONLY
    label: str | None = None
    covariates: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    offered: Mapping[str, Any] = field(default_factory=dict)
    pathways: Mapping[str, Any] | None = None
    whole: bool = False
    label_shows: set[str] = field(default_factory=set)


@dataclass
class Model:
    """An unfitted estimator and its names. `named` says that the label is the user's own."""

    id: str
    estimator: Any
    method: str
    covariates: str
    settings: dict[str, Any]
    label: str
    named: bool
    whole: bool
    baseline: "Model | None"


def parameters_of(estimator: Any) -> dict[str, Any]:
    """By the names that users write, which for a wrapped estimator have no prefix."""
    own = estimator.get_params(deep=False)
    inner = own.pop("estimator", None) if _is_wrapper(estimator) else None
    return own if inner is None else parameters_of(inner) | own


def build_model(request: Request, cohort: Cohort) -> Model:
    method, estimator = _estimator(request)
    covariates = _covariates(estimator, request.covariates, cohort)
    if covariates != "genomic" and not cohort.clinical:
        raise NoCovariates(
            f"{cohort.name} has no clinical covariates, which a {covariates} model needs. "
            "Choose some with dataset.covariates, or set covariates=genomic."
        )
    settings = _settings(method, estimator)
    if request.pathways is not None and estimator.uses_genes and covariates != "clinical":
        estimator = _with_pathways(estimator, request.pathways)
        settings = _settings(method, estimator)
    estimator.set_params(covariates=covariates, clinical=list(cohort.clinical) if estimator.clinical is None else estimator.clinical)
    identity = digest(describe(estimator, code=False))
    if "gene_sets" in estimator.get_params(deep=False):
        # From here on the sets count by content, and travel to the workers.
        estimator.set_params(gene_sets=load_gene_sets(estimator.gene_sets))

    shown = {"covariates": covariates} if estimator.uses_genes else {}
    shown = {
        name: value
        for name, value in (shown | settings).items()
        if not request.label or name in request.label_shows
    }
    details = ", ".join(
        value if name == "covariates" else f"{name}={_brief(value)}" for name, value in shown.items()
    )
    label = (request.label or method) + (f" ({details})" if details else "")
    baseline = build_model(_without_genes(estimator), cohort) if covariates == "combined" else None
    return Model(
        identity, estimator, method, covariates, settings, label, bool(request.label), request.whole, baseline
    )


def _estimator(request: Request) -> tuple[str, Any]:
    is_name = isinstance(request.method, str)
    if not is_name and (isinstance(request.method, type) or not hasattr(request.method, "fit")):
        raise CoxbenchError(f"A method is a registered name or an estimator object, not {request.method!r}.")
    estimator = make_method(request.method) if is_name else as_method(clone(request.method))
    known = parameters_of(estimator)
    # Without genes nothing is scaled or tuned, so a sweep over such settings fits that model once.
    offered = {
        name: value
        for name, value in request.offered.items()
        if name in known and (estimator.uses_genes or name == "ties" or name not in SHARED)
    }
    if is_name:
        return request.method, make_method(request.method, **offered | dict(request.parameters))
    return _registered_name(estimator), estimator.set_params(**offered)


def _covariates(estimator: Any, asked: str | None, cohort: Cohort) -> str:
    covariates = estimator.covariates or asked or ("combined" if cohort.clinical else "genomic")
    if covariates not in COVARIATES:
        raise CoxbenchError(f"There is no covariates={covariates}. {suggest(covariates, COVARIATES)}")
    return covariates if estimator.uses_genes else "clinical"


def _with_pathways(estimator: Any, options: Mapping[str, Any]) -> Any:
    own = estimator.get_params(deep=False)
    if "gene_sets" not in own:
        estimator = coxbench.PathwayModel(estimator).set_params(
            **{name: own[name] for name in SHARED if name in own}
        )
    for name in options.keys() - (known := estimator.get_params(deep=False)).keys():
        raise CoxbenchError(f"There is no option pathways.{name}. {suggest(name, known)}")
    return estimator.set_params(**options)


def _without_genes(estimator: Any) -> Request:
    method = estimator.estimator if _is_pathway_step(estimator) else estimator
    if as_method(method).shrinks_clinical:
        return Request(as_method(clone(method)).set_params(covariates="clinical", ties=estimator.ties))
    return Request("clinical", offered={"ties": estimator.ties})


def _is_wrapper(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("coxbench.models.") and hasattr(estimator, "estimator")


def _is_pathway_step(estimator: Any) -> bool:
    return _is_wrapper(estimator) and hasattr(estimator, "gene_sets")


def _registered_name(estimator: Any) -> str:
    while _is_wrapper(estimator):
        estimator = estimator.estimator
    kind = type(estimator)
    spelt = f"{kind.__module__}:{kind.__qualname__}"
    names = (name for name, entry in registry.entries("method").items() if entry.thing in (kind, spelt))
    return next(names, kind.__name__)


def _settings(method: str, estimator: Any) -> dict[str, Any]:
    """The parameters that differ from their defaults."""
    if _is_pathway_step(estimator):
        step = _changed(estimator)
        source = describe(estimator.gene_sets, code=False)
        step = {
            name if name in SHARED else f"pathways.{name}": value
            for name, value in step.items()
            if name != "gene_sets"
        }
        return _settings(method, estimator.estimator) | {"pathways": source} | step
    inner = _settings(method, estimator.estimator) if _is_wrapper(estimator) else {}
    return inner | _changed(estimator)


def _changed(estimator: Any) -> dict[str, Any]:
    defaults = inspect.signature(type(estimator)).parameters
    return {
        name: describe(value, code=False)
        for name, value in estimator.get_params(deep=False).items()
        if name not in ("clinical", "covariates") and not (name == "estimator" and _is_wrapper(estimator))
        if name not in defaults or describe(value, code=False) != describe(defaults[name].default, code=False)
    }


def _brief(value: Any) -> str:
    text = Path(value).name if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 40 else digest(value)[:6]


def match_gene_sets(estimators: Iterable[Any], cohort: Cohort) -> None:
    """Says how well each collection of gene sets matches. Raises where one does not suit the cohort."""
    users = {one.gene_sets: one for one in estimators if "gene_sets" in one.get_params(deep=False)}
    for gene_sets, estimator in users.items():
        genes = estimator.prepare(cohort.X, cohort.y)[1].names
        logging.getLogger("coxbench").info("%s: %s", cohort.name, gene_sets.match(genes).summary)
