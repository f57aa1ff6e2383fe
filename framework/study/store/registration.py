"""Enters a run's cohorts and models in the store, beside those of earlier runs."""

import logging
from collections.abc import Iterable, Sequence

from coxbench.study import DEFAULT_METHOD
from coxbench.study.keys import digest
from coxbench.study.plan import Plan
from coxbench.study.store.folder import Store
from coxbench.study.store.freshness import files_of, mark_earlier_data
from coxbench.study.store.records import CohortRecord, ModelRecord

log = logging.getLogger("coxbench")


def register(plans: Sequence[Plan], store: Store) -> None:
    """Comes before any fit, so that each counts from the moment it is stored."""
    store.claim()
    for plan in plans:
        cohort, old = plan.record, _same_cohort(plan.record, store.cohorts())
        if plan.source:
            cohort.files = files_of(plan.source, store.output)
        if old:
            cohort.id = old.id
            if not cohort.source:
                cohort.source, cohort.files = old.source, old.files
            if (old.digest, old.draw) != (cohort.digest, cohort.draw):
                log.info("The data or splits of %s have changed: the earlier results are set aside.", old.name)
        earlier = {model.id: model for model in store.models(cohort)}
        cohort.primary = _primary(cohort.primary, old.primary if old else "", earlier.values())
        store.save_cohort(cohort)
        for model in plan.models:
            model.id = _own_id(model, earlier)
            model.position = earlier.get(model.id, model).position
            store.save_model(cohort, model)
    _mark_outdated(plans, store)
    mark_earlier_data(store, [plan.record for plan in plans])


def _same_cohort(new: CohortRecord, stored: list[CohortRecord]) -> CohortRecord | None:
    """By its source or else its content, since files move, and Python may add to a command's study."""
    equal = [old for old in stored if (old.name, old.digest, old.design) == (new.name, new.digest, new.design)]
    edited = [old for old in stored if new.source and (old.source, old.design) == (new.source, new.design)]
    return next(iter(edited + [old for old in stored if old.id == new.id] + equal), None)


def _primary(asked: str, before: str, earlier: Iterable[ModelRecord]) -> str:
    seen = {name for model in earlier if model.covariates == "combined" for name in (model.method, model.label)}
    if asked != before and asked in seen:
        log.warning("primary=%s was run here before. Its p-value is too small if its results led you to it.", asked)
    return asked or before or DEFAULT_METHOD


def _own_id(model: ModelRecord, earlier: dict[str, ModelRecord]) -> str:
    """Other code under another label, as in label=v2, stands beside the first. Baselines are found by their id."""
    aside, old = digest([model.id, model.label]), earlier.get(model.id)
    is_rival = old and old.key != model.key and old.label != model.label
    return aside if model.covariates != "clinical" and (is_rival or aside in earlier) else model.id


def _mark_outdated(plans: Sequence[Plan], store: Store) -> None:
    """A model that this run does not ask for keeps its fits, but must not pass for the work of today's code."""
    current = {(model.method, model.code) for plan in plans for model in plan.models}
    methods, frameworks = {method for method, _ in current}, {code.partition("-")[0] for _, code in current}
    for cohort in store.cohorts():
        for model in store.models(cohort):
            is_judged = model.method in methods or model.code.partition("-")[0] not in frameworks
            if is_judged and model.outdated == ((model.method, model.code) in current):
                model.outdated = not model.outdated
                store.save_model(cohort, model)
