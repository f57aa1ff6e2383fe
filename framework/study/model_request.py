"""Turns what a user asks for into estimators with labels, each combined one with its gene-free baseline."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from sklearn.base import clone

from coxbench import registry
from coxbench.data.cohort import Cohort
from coxbench.errors import CoxbenchError, suggest
from coxbench.models.factory import as_method, make_method
from coxbench.models.method import Method
from coxbench.models.parameters import COVARIATES, STEP_OPTIONS
from coxbench.models.pathways.pathway_model import PathwayModel
from coxbench.study import DEFAULT_METHOD, PLAIN_COX
from coxbench.study.keys import brief, describe, digest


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
class PlannedModel:
    """An unfitted estimator and its names. `named` says that the label is the user's own.

    on_genes: for a pathway model, the name of the method that it gives its supergenes to.
    """

    id: str
    request: Request
    estimator: Method
    method: str
    on_genes: str
    covariates: str
    settings: dict[str, Any]
    label: str
    named: bool
    whole: bool
    baseline: PlannedModel | None

    @property
    def ablations(self) -> list[str]:
        """The settings that switch a part of a pathway model off."""
        traits = self.estimator.traits
        given = {name.removeprefix("pathways."): value for name, value in self.settings.items()}
        return [name for name, value in traits.ablations.items() if traits.pathways and given.get(name) == value]


def build_model(request: Request, cohort: Cohort) -> PlannedModel:
    if request.method == DEFAULT_METHOD and not len(cohort.genes) and cohort.clinical and not request.covariates:
        request = replace(request, method=PLAIN_COX)  # nothing is left of it but the clinical model
    name, method, step = _unwrapped(request)
    covariates = _covariates(method.on_genes, request.covariates, cohort)
    named = method.on_genes.clinical
    named = [named] if isinstance(named, str) else named
    if set(method.on_genes.scores) & set(cohort.clinical):
        named = [name for name in named or cohort.clinical if name not in method.on_genes.scores]
        covariates = covariates if named else "genomic"
    # Columns of its own choice must be the baseline's too, or their gain would be credited to the genes.
    own = {} if named is None or set(named) == set(cohort.clinical) else {"clinical": list(named)}
    clinical = own.get("clinical", list(cohort.clinical))
    estimator = method.set_params(covariates=covariates, clinical=clinical, schema=None)
    if step is not None and covariates != "clinical":
        estimator = _with_pathways(method, step)
    if covariates == "genomic":
        estimator.set_params(curved=None)
    elif not own:
        estimator.on_genes.curved_in(cohort.schema)
    if covariates == "clinical":  # so that a sweep fits its baseline once
        estimator.set_params(**dict.fromkeys(["blocks", *estimator.traits.of_genes]))
    elif estimator.blocks is not None:
        estimator.set_params(blocks=_block_names(estimator.blocks, cohort))
    estimator.check_settings()
    settings = describe(_settings(request, estimator) | own, code=False)
    estimator = estimator.bound_to(cohort)
    return PlannedModel(
        id=digest([name, covariates, describe(clinical), settings]),
        request=request,
        estimator=estimator,
        method=name,
        on_genes=(_registered_name(method.on_genes) if method.traits.pathways else name) * estimator.traits.pathways,
        covariates=covariates,
        settings=settings,
        label=_label(request, name, ({"covariates": covariates} if method.traits.uses_genes else {}) | settings),
        named=bool(request.label),
        whole=request.whole,
        baseline=build_model(_without_genes(request, method, own), cohort) if covariates == "combined" else None,
    )


def show_matches(models: Iterable[PlannedModel], cohort: Cohort) -> None:
    """Says how well gene sets and signatures match. Raises where a model does not suit the cohort."""
    with_genes = {model.id: model.estimator for model in models if model.covariates != "clinical"}
    for line in filter(None, dict.fromkeys(estimator.match(cohort.schema) for estimator in with_genes.values())):
        logging.getLogger("coxbench").info("%s: %s", cohort.name, line)


def _block_names(blocks: Any, cohort: Cohort) -> list[str] | None:
    chosen = list(cohort.schema.chosen_blocks(blocks))
    return None if chosen == list(cohort.schema.chosen_blocks()) else chosen


def _unwrapped(request: Request) -> tuple[str, Method, Mapping[str, Any] | None]:
    """The method's name, a copy of it with its parameters set, and the options of its pathway step."""
    asked, step = request.method() if isinstance(request.method, type) else request.method, request.pathways
    if type(asked) is PathwayModel:  # its baseline and its name are those of the method inside
        asked, step = asked.on_genes, asked.step
    method = make_method(asked) if isinstance(asked, str) else clone(as_method(asked))
    # Without genes nothing is scaled or tuned, so a sweep over such settings fits that model once.
    idle = () if method.traits.uses_genes else Method().get_params().keys() - {"ties", "curved"}
    known = method.get_params()
    given = {name: value for name, value in request.offered.items() if name in known and name not in idle}
    given |= request.parameters
    method = make_method(asked, **given) if isinstance(asked, str) else method.set_params(**given)
    if "trials" in given and not method.uses_optuna:
        method.set_params(trials=known["trials"])  # it would change nothing but the label and the key
    return asked if isinstance(asked, str) else _registered_name(method), method, step


def _covariates(method: Method, asked: str | None, cohort: Cohort) -> str:
    covariates = method.covariates or asked or ("combined" if cohort.clinical else "genomic")
    if covariates not in COVARIATES:
        raise CoxbenchError(f"There is no covariates={covariates}. {suggest(covariates, COVARIATES)}")
    covariates = covariates if method.traits.uses_genes else "clinical"
    if covariates != "genomic" and not cohort.clinical:
        raise NoCovariates(
            f"{cohort.name} has no clinical covariates, which a {covariates} model needs. "
            "Choose some with dataset.covariates, or set covariates=genomic."
        )
    return covariates


def _with_pathways(method: Method, options: Mapping[str, Any]) -> Method:
    for name in options.keys() - set(STEP_OPTIONS):
        raise CoxbenchError(f"There is no option pathways.{name}. {suggest(name, STEP_OPTIONS)}")
    return method.set_params(**options) if method.traits.pathways else PathwayModel(method, **options)


def _without_genes(request: Request, method: Method, columns: dict[str, Any]) -> Request:
    if not method.traits.shrinks_clinical:
        return Request(
            PLAIN_COX, parameters=columns, offered={"ties": method.on_genes.ties, "curved": method.on_genes.curved}
        )
    return replace(request, label=None, whole=False, parameters={**request.parameters, "covariates": "clinical"})


def _registered_name(method: Method) -> str:
    kind = type(method.core)
    spelt = f"{kind.__module__}:{kind.__qualname__}"
    names = (name for name, entry in registry.entries("method").items() if entry.thing in (kind, spelt))
    return next(names, kind.__name__)


def _settings(request: Request, method: Method) -> dict[str, Any]:
    """What differs from the method as it is registered, which may be an instance with settings of its own."""
    changed = describe(method.settings(), code=False)
    preset = describe(make_method(request.method).settings(), code=False) if isinstance(request.method, str) else {}
    undone = {name: method.on_genes.get_params().get(name) for name in sorted(preset.keys() - changed.keys())}
    return {name: value for name, value in changed.items() if (name, value) not in preset.items()} | undone


def _label(request: Request, method: str, details: dict[str, Any]) -> str:
    shown = [
        value if name == "covariates" else f"{name}={brief(value)}"
        for name, value in details.items()
        if not request.label or name in request.label_shows
    ]
    return (request.label or method) + (f" ({', '.join(shown)})" if shown else "")
