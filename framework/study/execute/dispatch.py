"""Fits what the store lacks, then brings the views of the store up to date."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle

from coxbench import registry
from coxbench.data.text.export import write_csv
from coxbench.errors import CoxbenchError
from coxbench.progress import progress_bar
from coxbench.study import PLAIN_COX
from coxbench.study.execute.cluster import run_on_cluster
from coxbench.study.execute.pool import default_workers, run_locally
from coxbench.study.execute.worker import Task, WorkerSetup
from coxbench.study.execute.workload import Workload
from coxbench.study.keys import digest, imported_by_name, module_code
from coxbench.study.plan import Plan
from coxbench.study.scoring import Scoring
from coxbench.study.splits import is_count
from coxbench.study.store.folder import Store
from coxbench.study.store.records import FitRecord
from coxbench.study.store.results import Study, read_study
from coxbench.writing import replacing

log = logging.getLogger("coxbench")


@dataclass(frozen=True, kw_only=True)
class Resources:
    """Where fits run; never what they give.

    workers: processes; None for one a core, and 0 for this very process, where a debugger works.
    cluster: the address of a Dask scheduler, to use in their place.
    time_limit: seconds for one model on one split, or None for no limit.
    """

    workers: int | None = None
    cluster: str | None = None
    time_limit: float | None = 3600

    def __post_init__(self) -> None:
        if self.workers is not None and not is_count(self.workers):
            raise CoxbenchError(f"workers must be a count, not {self.workers!r}. Leave it out to use every core.")
        if self.time_limit is not None and not (isinstance(self.time_limit, int | float) and self.time_limit > 0):
            raise CoxbenchError(f"time_limit must be a positive number of seconds, not {self.time_limit!r}.")


def missing_work(plans: Sequence[Plan], store: Store) -> list[tuple[Plan, list[Task]]]:
    """The fits that are absent from the store, or failed last time."""
    met: set[tuple[str, int]] = set()  # two plans share their fits where only the metrics differ
    work = [(plan, tasks) for plan in plans if (tasks := list(_missing(plan, store, met)))]
    if stored := len(met) - sum(len(task.keys) for _, tasks in work for task in tasks):
        log.info("%s of %s fits are in the store already.", f"{stored:,}", f"{len(met):,}")
    return work


def fit_missing(
    plans: Sequence[Plan], store: Store, resources: Resources, starting: Callable[[], None] = lambda: None
) -> None:
    """`starting` is called first, if anything is missing."""
    if not (work := missing_work(plans, store)):
        return
    starting()
    with progress_bar() as bar:
        fitting = bar.add_task("Fitting", total=sum(len(task.keys) for _, tasks in work for task in tasks))

        def keep(fit: FitRecord) -> None:
            store.save_fit(fit)
            bar.advance(fitting)

        if resources.workers == 0 and not resources.cluster:
            for workload, tasks in ((_workload(plan), tasks) for plan, tasks in work):
                for fit in (fit for task in tasks for fit in workload.fits(task.split, task.keys)):
                    keep(fit)
            return
        batches = [(_setup(plan, bool(resources.cluster)), tasks) for plan, tasks in work]
        if resources.cluster:
            run_on_cluster(batches, keep, resources.cluster, resources.time_limit)
        else:
            run_locally(batches, keep, resources.workers or default_workers(batches), resources.time_limit)


def _missing(plan: Plan, store: Store, met: set[tuple[str, int]]) -> Iterator[Task]:
    for split, keys in plan.wanted().items():
        new = [key for key in keys if (key, split) not in met]
        met.update((key, split) for key in new)
        if lacking := [key for key in new if not ((fit := store.fit(key, split)) and fit.ok)]:
            # The first to need shared work pays for it, so each split takes its models in another order.
            yield Task(split, sorted(lacking, key=lambda key: digest([key, split])))


def _workload(plan: Plan) -> Workload:
    estimators = {key: _pickled(estimator) for key, estimator in plan.estimators.items()}
    return Workload(plan.cohort, plan.design, plan.scoring, estimators)


def _setup(plan: Plan, is_remote: bool) -> WorkerSetup:
    used = [getattr(function, "func", function) for function in plan.scoring.functions]
    for estimator in plan.estimators.values():
        used += [type(part) for part in (estimator, *estimator.get_params().values()) if hasattr(part, "fit")]
    modules = {"coxbench", *imported_by_name(used)}
    checked = {name: module_code(name) for name in modules if is_remote or name.partition(".")[0] != "coxbench"}
    plugins = {str(path): path.read_bytes() for path in registry.plugin_files()}
    return WorkerSetup(_pickled(_workload(plan)), plugins, checked)


def _pickled(thing: Any) -> bytes:
    try:
        return cloudpickle.dumps(thing, protocol=5)
    except Exception as error:
        raise CoxbenchError(f"A method or metric cannot be sent to the workers: {error}.") from error


def gather(store: Store, scorings: dict[str, Scoring]) -> Study:
    """Read the study, score what lacks these metrics (by cohort id), and write results.csv. Hold the lock."""
    study = read_study(store)
    for cohort in study.cohorts:
        scoring = scorings.get(cohort.id)
        for fit in (fit for model in cohort.models for fit in model.fits.values()):
            if scoring and scoring.is_due(fit):
                scoring.score(fit)
                store.save_fit(fit)
    if store.output:
        store.claim()
        with replacing(store.output / "results.csv") as partial:
            write_csv(study.results, partial)
    return study


def check_primary(study: Study, primary: str | None) -> None:
    for cohort in study.cohorts:
        on_genes_alone = {name for model in cohort.models for name in (model.method, model.label)}
        if any(model.covariates == "combined" for model in cohort.models):
            on_genes_alone.clear()
        if cohort.primary == primary and not cohort.primary_model and primary not in on_genes_alone:
            log.warning("primary=%s names no single combined model of %s.", primary, cohort.name)


def failures(study: Study, asked: set[str]) -> tuple[list[str], bool]:
    """A sentence for each model, among the keys asked for, that lacks fits; and whether any is at fault."""
    sentences, at_fault = [], False
    for cohort in study.cohorts:
        for model in (model for model in cohort.models if model.key in asked):
            name, total = f"{cohort.name}: {model.label}", model.splits + model.whole
            faults = [fit for fit in model.failed if not fit.declined]
            if fits := faults or model.failed:
                verb = "failed" if faults else "declined"
                sentences.append(f"{name} {verb} {len(fits)} of {total} fits. {fits[0].reason}")
            if faults and len(faults) == total and model.covariates == "clinical" and model.method != PLAIN_COX:
                sentences.append("If it cannot do without genes, give its class `shrinks_clinical = False`.")
            if model.missing:
                sentences.append(f"{name} lacks {model.missing} of {total} fits.")
            at_fault |= bool(faults or model.missing)
        if len(counts := {model.splits for model in cohort.models}) > 1:
            sentences.append(
                f"{cohort.name}: its models have from {min(counts)} to {max(counts)} splits, "
                "so their medians are not comparable. Run them with the same splits=."
            )
    return sentences, at_fault
