"""Turns what a user asks for into estimators with labels, each combined one with its gene-free baseline."""

import inspect
import logging
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from sklearn.base import clone

from coxbench import registry
from coxbench.data.cohort import Cohort
from coxbench.data.gene_sets import load_gene_sets
from coxbench.errors import CoxbenchError, suggest
from coxbench.models.adapter import Adapter
from coxbench.models.base import Method, as_method, make_method
from coxbench.models.estimator import COVARIATES, check_clip
from coxbench.models.pathways import PathwayMethod, PathwayModel
from coxbench.models.search import TunableMethod
from coxbench.study.identity import brief, describe, digest

_SHARED = tuple(inspect.signature(Method).parameters)
_PATHWAY_OPTIONS = [name for name in inspect.signature(PathwayMethod).parameters if name not in _SHARED]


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


@dataclass(kw_only=True)
class Model:
    """An unfitted estimator and its names. `named` says that the label is the user's own.

    kind: the class that the method's author wrote, inside any wrapper.
    """

    id: str
    estimator: Any
    kind: type
    method: str
    covariates: str
    settings: dict[str, Any]
    label: str
    named: bool
    whole: bool
    baseline: "Model | None"


def build_model(request: Request, cohort: Cohort) -> Model:
    name, method, step = _unwrapped(request)
    covariates = _covariates(method, request.covariates, cohort)
    named = [method.clinical] if isinstance(method.clinical, str) else method.clinical
    # Columns of its own choice must be the baseline's too, or their gain would be credited to the genes.
    own = {} if named is None or set(named) == set(cohort.clinical) else {"clinical": list(named)}
    clinical = own.get("clinical", list(cohort.clinical))
    estimator = method.set_params(covariates=covariates, clinical=clinical)
    settings: dict[str, Any] = {}
    if step is not None and covariates != "clinical":
        estimator, settings = _with_pathways(method, step)
    check_clip(method.clip)
    _check(method)
    _check(estimator)
    settings = _settings(request, method) | settings | describe(own)
    if isinstance(estimator, PathwayMethod):
        # From here on the sets count by their content, and travel to the workers.
        estimator.set_params(gene_sets=load_gene_sets(estimator.gene_sets))
    return Model(
        id=digest([name, covariates, describe(clinical), settings]),
        estimator=estimator,
        kind=_kind(method),
        method=name,
        covariates=covariates,
        settings=settings,
        label=_label(request, name, ({"covariates": covariates} if method.uses_genes else {}) | settings),
        named=bool(request.label),
        whole=request.whole,
        baseline=build_model(_without_genes(request, method, own), cohort) if covariates == "combined" else None,
    )


def match_gene_sets(estimators: Iterable[Any], cohort: Cohort) -> None:
    """Says how well each collection of gene sets matches. Raises where one does not suit the cohort."""
    users = {one.gene_sets: one for one in estimators if isinstance(one, PathwayMethod)}
    for gene_sets, estimator in users.items():
        genes = estimator.prepare(cohort.X, cohort.y)[1].names
        logging.getLogger("coxbench").info("%s: %s", cohort.name, load_gene_sets(gene_sets).match(genes).summary)


def _unwrapped(request: Request) -> tuple[str, Any, Mapping[str, Any] | None]:
    """The method's name, a copy of it with its parameters set, and the options of its pathway step."""
    asked, step = request.method() if isinstance(request.method, type) else request.method, request.pathways
    if isinstance(asked, PathwayModel):
        outer = asked.get_params(deep=False)
        step = {name: outer[name] for name in _PATHWAY_OPTIONS}
        shared = {name: outer[name] for name in _SHARED if outer[name] is not None}
        asked = as_method(clone(asked.estimator)).set_params(**shared)
    method = make_method(asked) if isinstance(asked, str) else clone(as_method(asked))
    # Without genes nothing is scaled or tuned, so a sweep over such settings fits that model once.
    idle = () if method.uses_genes else set(_SHARED) - {"ties"}
    known = method.get_params()
    given = {name: value for name, value in request.offered.items() if name in known and name not in idle}
    given |= request.parameters
    method = make_method(asked, **given) if isinstance(asked, str) else method.set_params(**given)
    if "trials" in given and not getattr(method, "uses_optuna", True):
        method.set_params(trials=known["trials"])  # it would change nothing but the label and the key
    return asked if isinstance(asked, str) else _registered_name(method), method, step


def _check(estimator: Any) -> None:
    """A mistyped setting would otherwise fail every split and stay in the results or, as "no", pass for true."""
    for name, declared in inspect.signature(type(estimator)).parameters.items():
        if declared.annotation in (bool, bool | None) and isinstance(value := getattr(estimator, name), str):
            raise CoxbenchError(f"{name} must be true or false, not {value!r}.")
    if isinstance(estimator.cv, str | int | float) and not (isinstance(estimator.cv, int) and estimator.cv > 1):
        raise CoxbenchError(f"cv must be a number of folds, 2 or more, not {estimator.cv!r}.")
    if isinstance(estimator, TunableMethod):
        TunableMethod.check_tuner(estimator)  # an override may decline, which is a result and no mistake


def _covariates(method: Any, asked: str | None, cohort: Cohort) -> str:
    covariates = method.covariates or asked or ("combined" if cohort.clinical else "genomic")
    if covariates not in COVARIATES:
        raise CoxbenchError(f"There is no covariates={covariates}. {suggest(covariates, COVARIATES)}")
    covariates = covariates if method.uses_genes else "clinical"
    if covariates != "genomic" and not cohort.clinical:
        raise NoCovariates(
            f"{cohort.name} has no clinical covariates, which a {covariates} model needs. "
            "Choose some with dataset.covariates, or set covariates=genomic."
        )
    return covariates


def _with_pathways(method: Any, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The estimator, and the settings that the step adds. A pathway method has the step already."""
    for name in options.keys() - set(_PATHWAY_OPTIONS):
        raise CoxbenchError(f"There is no option pathways.{name}. {suggest(name, _PATHWAY_OPTIONS)}")
    if isinstance(method, PathwayMethod):
        return method.set_params(**options), {}
    wrapped = PathwayModel(method, **options)
    changed = {f"pathways.{name}": value for name, value in _changed(wrapped).items() if name != "gene_sets"}
    return wrapped, {"pathways": describe(wrapped.gene_sets, code=False)} | changed


def _without_genes(request: Request, method: Any, columns: dict[str, Any]) -> Request:
    if not method.shrinks_clinical:
        return Request("clinical", parameters=columns, offered={"ties": method.ties})
    return replace(request, label=None, whole=False, parameters={**request.parameters, "covariates": "clinical"})


def _kind(method: Any) -> type:
    return type(method.estimator if isinstance(method, Adapter) else method)


def _registered_name(method: Any) -> str:
    kind = _kind(method)
    spelt = f"{kind.__module__}:{kind.__qualname__}"
    names = (name for name, entry in registry.entries("method").items() if entry.thing in (kind, spelt))
    return next(names, kind.__name__)


def _settings(request: Request, method: Any) -> dict[str, Any]:
    """What differs from the method as it is registered, which may be an instance with settings of its own."""
    changed = _changed(method)
    preset = _changed(make_method(request.method)) if isinstance(request.method, str) else {}
    undone = {name: describe(method.get_params()[name], code=False) for name in sorted(preset.keys() - changed.keys())}
    return {name: value for name, value in changed.items() if (name, value) not in preset.items()} | undone


def _changed(estimator: Any) -> dict[str, Any]:
    """The parameters that differ from their class's defaults."""
    declared = inspect.signature(type(estimator)).parameters
    changed, hidden = {}, ["clinical", "covariates"]
    if isinstance(estimator, Adapter | PathwayModel):
        hidden += ["estimator", "fixed"]
    if isinstance(estimator, Adapter):
        changed = _changed(estimator.estimator) | {
            name: describe(estimator.get_params()[name], code=False) for name in estimator.fixed
        }
    for name, value in describe(estimator.get_params(deep=False), code=False).items():
        # In a list, a default of NaN equals itself.
        if name not in hidden and not (name in declared and value in [describe(declared[name].default, code=False)]):
            changed[name] = value
    return changed


def _label(request: Request, method: str, details: dict[str, Any]) -> str:
    shown = [
        value if name == "covariates" else f"{name}={brief(value)}"
        for name, value in details.items()
        if not request.label or name in request.label_shows
    ]
    return (request.label or method) + (f" ({', '.join(shown)})" if shown else "")
