"""Settles what a study will do on one cohort, before anything is fitted."""

import logging
import platform
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import metadata
from itertools import product
from typing import Any

import numpy as np

from coxbench import registry
from coxbench.cox.risk_sets import TIES
from coxbench.data.cohort import Cohort
from coxbench.data.notes import public_notes
from coxbench.data.outcome import studies_of
from coxbench.data.provenance import Source
from coxbench.errors import CoxbenchError
from coxbench.metrics import Scorer
from coxbench.study import DEFAULT_METHOD
from coxbench.study.keys import describe, digest, fitting_code, forget_code
from coxbench.study.model_request import NoCovariates, PlannedModel, Request, build_model, show_matches
from coxbench.study.scoring import Scoring
from coxbench.study.splits import Design, choose_design, name_constant_covariates
from coxbench.study.store.freshness import file_digest
from coxbench.study.store.records import WHOLE_COHORT, CohortRecord, ModelRecord

log = logging.getLogger("coxbench")

_LIBRARIES = ("coxbench", "numpy", "scipy", "pandas", "numba", "scikit-learn", "scikit-survival", "optuna")


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How a cohort is split and its predictions judged. `metrics` of None means all that are registered."""

    splits: int | str = 50
    seed: int = 0
    train_size: float | None = None
    metrics: Sequence[str] | None = None
    metric_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    horizons: Any = None
    ties: str = "breslow"
    primary: str | None = None
    added_value: bool = True

    def shares_splits(self, other: Protocol) -> bool:
        return (self.seed, self.train_size, self.ties) == (other.seed, other.train_size, other.ties)


@dataclass(frozen=True)
class Job:
    """What one call, or one point of a sweep, asks of a cohort. `provenance` has its `command` and `config`."""

    protocol: Protocol
    requests: Sequence[Request]
    provenance: dict[str, Any]
    number: int = 0


@dataclass
class Plan:
    """A cohort in the order of its ids, its splits and metrics, and the models to fit: `estimators`, by key."""

    cohort: Cohort
    design: Design
    splits: int
    scoring: Scoring
    record: CohortRecord
    source: Source | None
    is_tested: bool
    models: list[ModelRecord] = field(default_factory=list)
    estimators: dict[str, Any] = field(default_factory=dict)
    asked_by: dict[str, int] = field(default_factory=dict)  # by key, the number of the first job that wants it
    _planned: list[tuple[ModelRecord, PlannedModel, Job]] = field(default_factory=list)

    def add(self, model: PlannedModel, job: Job) -> ModelRecord:
        """Adds it once, however often it is asked for, unless under a second label of the user's own."""
        files = {path: file_digest(path) for path in Source.of("", model.settings).stamps}
        record = ModelRecord(
            id=model.id,
            key=digest([self._common_key, describe(model.estimator)]),
            files=files,
            label=model.label,
            method=model.method,
            covariates=model.covariates,
            settings=model.settings,
            parameters=_parameters(model),
            baseline_id=model.baseline.id if model.baseline else None,
            splits=self.splits,
            whole=model.whole,
            alone=self.splits * (self.design.scheme == "by_group" and studies_of(self.cohort.y) is not None),
            code=f"{digest(_shared_code())}-{digest(describe(type(model.estimator.core)))}",
            position=[time.time(), len(self.models)],
            citations=[list(citation) for citation in model.estimator.traits.citations],
            on_genes=model.on_genes,
            ablations=model.ablations,
            provenance=job.provenance | {"versions": versions()},
        )
        if twin := next((other for other in self.models if other.id == model.id), None):
            is_second_label = model.named and all(other.label != model.label for other in self.models)
            if twin.key == record.key and not is_second_label:
                twin.whole |= model.whole
                return twin
            record.id = digest([model.id, model.label if model.named else record.key])
        self.models.append(record)
        self.estimators[record.key] = model.estimator
        self.asked_by.setdefault(record.key, job.number)
        self._planned.append((record, model, job))
        return record

    def add_curved_baselines(self, curved: Sequence[str]) -> None:
        """Or genes that only follow a covariate's curve would get the credit for it."""
        for record, model, job in list(self._planned) if curved else ():
            if model.baseline and "clinical" not in model.settings and not model.estimator.traits.bends:
                request = model.baseline.request
                names = dict.fromkeys([*model.estimator.on_genes.curved_in(self.cohort.schema), *curved])
                request = replace(request, parameters={**request.parameters, "curved": list(names)})
                record.curved_baseline_id = self.add(build_model(request, self.cohort), job).id

    @cached_property
    def _common_key(self) -> str:
        return digest([self.record.digest, self.design.settings, self.record.draw, _shared_code()])

    def wanted(self) -> dict[int, list[str]]:
        """The keys of the models to fit on each split."""
        keys: dict[int, dict[str, None]] = {}
        for model in self.models:
            for split in [*model.alone_splits, *range(WHOLE_COHORT if model.whole else 0, model.splits)]:
                keys.setdefault(split, {})[model.key] = None
        return {split: list(keys[split]) for split in sorted(keys)}


def plan_cohort(cohort: Cohort, jobs: Sequence[Job]) -> list[Plan]:
    """A plan for each way of splitting. Every combined model brings its baseline without genes."""
    plans: dict[str, Plan] = {}
    asked: list[tuple[Plan, PlannedModel, Job]] = []
    skipped: list[CoxbenchError] = []
    for job in jobs:
        if (key := repr(replace(job.protocol, metrics=None, metric_options={}, horizons=None))) not in plans:
            alike = (other.protocol for other in jobs if job.protocol.shares_splits(other.protocol))
            plans[key] = make_plan(cohort, job.protocol, *alike)
        for request in job.requests:
            try:
                asked.append((plans[key], build_model(request, cohort), job))
            except NoCovariates as error:
                skipped.append(error)
    if not asked:
        raise skipped[0] if skipped else CoxbenchError("A study needs at least one method.")
    if skipped:
        log.info("%s has no clinical covariates, so the models that need them are skipped.", cohort.name)
    show_matches([model for _, model, _ in asked], cohort)
    for plan in plans.values():
        asked += [
            (plan, *less) for less in _less_each_block([found[1:] for found in asked if found[0] is plan], cohort)
        ]
    for plan, model, job in asked + [(plan, model.baseline, job) for plan, model, job in asked if model.baseline]:
        plan.add(model, job)
    return [plan for plan in plans.values() if plan.models]


def _less_each_block(asked: list[tuple[PlannedModel, Job]], cohort: Cohort) -> Iterator[tuple[PlannedModel, Job]]:
    """The leading model without each block in turn, which shows what that block adds. A user's own subsets stand."""
    blocks = list(cohort.schema.chosen_blocks())
    if len(blocks) < 2 or any("blocks" in model.settings for model, _ in asked):
        return
    on_all = [
        (model, job)
        for model, job in asked
        if model.covariates != "clinical"
        and not model.estimator.traits.pathways
        and model.estimator.features(cohort.schema) is cohort.genes
    ]
    on_all.sort(key=lambda pair: (pair[1].protocol.primary or DEFAULT_METHOD) not in (pair[0].label, pair[0].method))
    for (model, job), block in product(on_all[:1], blocks):
        parameters = {**model.request.parameters, "blocks": [name for name in blocks if name != block]}
        shows = model.request.label_shows | {"blocks"}
        yield build_model(replace(model.request, parameters=parameters, label_shows=shows, whole=False), cohort), job


def make_plan(cohort: Cohort, protocol: Protocol, *others: Protocol) -> Plan:
    """`others` are those of a sweep that share its splits. Every metric that any of them asks for is kept."""
    if not isinstance(cohort, Cohort):
        raise CoxbenchError(f"A study needs a coxbench.Cohort, not a {type(cohort).__name__}.")
    if protocol.ties not in TIES:
        raise CoxbenchError(f"ties must be breslow or efron, not {protocol.ties!r}.")
    if not isinstance(protocol.added_value, bool):
        raise CoxbenchError(f"added_value must be true or false, not {protocol.added_value!r}.")
    forget_code()
    source = cohort.source
    order = np.argsort(cohort.X.index.to_numpy(dtype=str))
    cohort = replace(cohort, X=cohort.X.iloc[order], y=cohort.y[order])
    design, splits = choose_design(cohort, protocol.splits, protocol.seed, protocol.train_size)
    name_constant_covariates(cohort, design, splits)
    if design.scheme == "by_group" and studies_of(cohort.y) is not None:
        log.info("A held-out study is standardised by its own expression. Its outcomes inform no model.")
    scorers = [
        Scorer(
            dict.fromkeys(["deviance", *_listed(one.metrics)]),
            cohort.y,
            cohort.time_unit,
            horizons=one.horizons,
            ties=one.ties,
            options=one.metric_options,
        )
        for one in (protocol, *others)
    ]
    origin = {"dataset": source.dataset, "options": describe(source.options, code=False)} if source else {}
    content, about = cohort.digest(), design.settings | {"ties": protocol.ties}
    record = CohortRecord(
        id=digest([origin or [cohort.name, content], about]),
        name=cohort.name,
        digest=content,
        source=origin,
        design=about,
        ids=cohort.X.index.tolist(),
        outcome={name: cohort.y[name].tolist() for name in cohort.y.dtype.names or ()},
        genes=len(cohort.genes),
        clinical=dict(cohort.recipe["covariates"]),
        blocks={name: len(columns) for name, columns in cohort.schema.chosen_blocks().items() if cohort.blocks},
        formula=cohort.formula or "",
        time_unit=cohort.time_unit,
        notes=list(map(str, cohort.notes)),
        flow=public_notes(cohort.notes),
        horizons=sorted({time for scorer in scorers for time in scorer.horizons}),
        metrics=describe({name: options for scorer in scorers for name, options in scorer.options.items()}, code=False),
        primary=protocol.primary or "",
        draw=digest(design.rows(cohort, 0)[1].tolist())[:8],
    )
    return Plan(cohort, design, splits, Scoring(scorers, cohort.y), record, source, protocol.added_value)


def _parameters(model: PlannedModel) -> dict[str, Any]:
    plain = (str, bool, int, float)
    given = {name: value for name, value in model.estimator.get_params().items() if isinstance(value, plain)}
    return {name: value for name, value in given.items() if "__" not in name} | model.settings


def _shared_code() -> list[Any]:
    """A release stands for the built-in methods that a plugin may call. Optuna's decides its trials."""
    return [fitting_code(), versions()["coxbench"], versions()["optuna"]]


def _listed(metrics: str | Iterable[str] | None) -> list[str]:
    if metrics is None:
        return registry.loadable("metric")
    return [metrics] if isinstance(metrics, str) else list(metrics)


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}
