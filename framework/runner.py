"""The one way in which a study runs, and `run_study`, which starts one from Python."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from coxbench.data.cohort import Cohort
from coxbench.errors import CoxbenchError
from coxbench.progress import logged_warnings
from coxbench.report.build import Report
from coxbench.study import DEFAULT_METHOD
from coxbench.study.execute.dispatch import Resources, check_primary, failures, fit_missing, gather
from coxbench.study.execute.processes import TRACKER, process_for, started_ahead
from coxbench.study.gene_test import attach_tests
from coxbench.study.keys import describe
from coxbench.study.model_request import Request
from coxbench.study.plan import Job, Plan, Protocol, plan_cohort
from coxbench.study.store.folder import Store
from coxbench.study.store.registration import register
from coxbench.study.store.results import Study
from coxbench.study.tracking.mirror import track, warm_up

log = logging.getLogger("coxbench")


@dataclass
class StudyRun:
    """`begin`, `fit` and `conclude`, in this order.

    report, tracking: whether a study with an output folder gets report.html and MLflow runs.
    notices: the warnings so far, for the report.
    problems: what went wrong without stopping the study.
    """

    plans: list[Plan]
    store: Store
    resources: Resources
    report: bool = True
    tracking: bool = True
    patient_rows: bool = False
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    _tracker: Any = None  # a process that logs to MLflow while this one draws the report

    def begin(self, force: bool = False) -> None:
        self.store.claim()
        with logged_warnings() as warnings:
            attach_tests(self.plans, self.store.cohorts(), force)
            register(self.plans, self.store)
        for plan in self.plans:
            plan.record.notices = list(dict.fromkeys([*self.notices, *warnings]))
        for plan in self.plans if force else ():
            for split, keys in plan.wanted().items():
                for key in keys:
                    self.store.forget_fit(key, split)

    def fit(self) -> None:
        try:
            fit_missing(self.plans, self.store, self.resources, self._start_tracker)
        except KeyboardInterrupt, OSError, CoxbenchError:
            self._stop_tracker()
            if self.store.output:
                with suppress(OSError), self.store.lock():
                    gather(self.store, {})
                log.warning("The finished fits are stored. Run the same command again to do the rest.")
            raise

    def _start_tracker(self) -> None:
        if self.store.output and self.tracking and self.resources.workers != 0:
            self._tracker = process_for(TRACKER)
            self._tracker.submit(warm_up, self.store.output)

    def _stop_tracker(self) -> None:
        if self._tracker:
            self._tracker.shutdown(kill_workers=True)
            self._tracker = None

    def _track(self, study: Study, files: list[Path]) -> None:
        if self._tracker:
            with suppress(RuntimeError):  # it has died, so this process takes over
                return self._tracker.submit(track, study, self.store, files, self.patient_rows).result()
        return track(study, self.store, files, self.patient_rows)

    def conclude(self, show: Callable[[Report], None] = lambda report: None) -> Study:
        """Bring results.csv, the report and MLflow up to date. `show` sees the comparison ahead of the slow part."""
        with self.store.lock(), ExitStack() as ending:
            ending.callback(self._stop_tracker)
            for plan in self.plans:  # another command may have asked for other metrics since
                self.store.save_cohort(plan.record)
            study = gather(self.store, {plan.record.id: plan.scoring for plan in self.plans})
            files: list[Path] = []
            if self.store.output and self.report and not study.results.empty:
                with suppress(RuntimeError):  # whatever goes wrong shows again when the files follow
                    if self._tracker:
                        self._tracker.submit(track, study, self.store, [], self.patient_rows)
                show(report := Report(study))
                page, *figures = report.write()
                files = [page, *(file for file in figures if file.parent.name == "runs")]  # none has a patient's row
            try:
                if self.store.output and self.tracking:
                    self._track(study, files)
            except CoxbenchError as error:
                self.problems.append(str(error))
                self.tracking = False
        sentences, at_fault = failures(study, {key for plan in self.plans for key in plan.estimators})
        for sentence in sentences:
            log.warning("%s", sentence)
        if at_fault and self.store.output:
            self.problems.append("Some fits failed or are missing. The same command tries them again, and only them.")
        return study


def run_study(
    cohort: Cohort,
    methods: str | Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    covariates: str | Sequence[str] | None = None,
    splits: int | str = Protocol.splits,
    seed: int = Protocol.seed,
    train_size: float | None = None,
    metrics: Sequence[str] | None = None,
    metric_options: Mapping[str, Mapping[str, Any]] | None = None,
    horizons: Any = None,
    ties: str | None = None,
    primary: str | None = None,
    added_value: bool = True,
    workers: int | None = None,
    cluster: str | None = None,
    time_limit: float | None = Resources.time_limit,
    output: str | os.PathLike[str] | None = None,
    force: bool = False,
    report: bool = True,
    tracking: bool = True,
) -> pd.DataFrame:
    """Fit each method on the same training sets and score it on the test sets, as `coxbench run` does.

    Parameters
    ----------
    cohort : Cohort
    methods : names or estimators, or a mapping from label to either, optional
        Each combined model brings its baseline without genes.
    covariates : {"genomic", "combined", "clinical"} or a list of them, optional
        An estimator's own setting wins.
    output : path, optional
        The folder for the store, results.csv, the report and MLflow. Without it nothing is written.
    splits, seed, train_size, metrics, metric_options, horizons, ties, primary
        How the cohort is split and the predictions judged, as on the command line.
    added_value : bool, default: True
        Whether to run the test of added value, on which the verdict of `compare` rests.
    workers, cluster, time_limit, force, report, tracking
        As on the command line. `workers=0` fits in this process.

    Returns
    -------
    results : pandas.DataFrame
        These models' rows of results.csv, for `compare`. A fit that fails is a row with its reason.
    """
    protocol = Protocol(
        splits=splits,
        seed=seed,
        train_size=train_size,
        metrics=metrics,
        metric_options=metric_options or {},
        horizons=horizons,
        ties=ties or Protocol.ties,
        primary=primary,
        added_value=added_value,
    )
    resources = Resources(workers=workers, cluster=cluster, time_limit=time_limit)
    kinds = [covariates] if covariates is None or isinstance(covariates, str) else covariates
    shared: dict[str, Any] = {"offered": {"ties": ties} if ties else {}}
    shared["label_shows"] = {"covariates"} if kinds is covariates else set()
    labelled = _labelled(DEFAULT_METHOD if methods is None else methods)
    requests = [Request(method, label=label, covariates=kind, **shared) for label, method in labelled for kind in kinds]
    provenance = {"command": "coxbench.run_study", "config": describe(vars(protocol), code=False)}
    with started_ahead(output, workers != 0 and not cluster, tracking):
        with logged_warnings() as warnings:
            (plan,) = plan_cohort(cohort, [Job(protocol, requests, provenance)])
        run = StudyRun([plan], Store(output), resources, report, tracking, notices=warnings)
        run.begin(force)
        run.fit()
    study = run.conclude()
    check_primary(study, primary)
    for problem in run.problems:
        log.warning("%s", problem)
    (ours,) = (found for found in study.cohorts if found.id == plan.record.id)
    ours.models = [model for model in ours.models if any(model.id == asked.id for asked in plan.models)]
    return Study(study.output, [ours]).results.query(f"split < {plan.splits}").reset_index(drop=True)


def _labelled(methods: str | Iterable[Any] | Mapping[str, Any]) -> list[tuple[str | None, Any]]:
    if isinstance(methods, Mapping):
        return [(str(label), method) for label, method in methods.items()]
    is_one = isinstance(methods, str) or hasattr(methods, "fit")
    return [(None, method) for method in ([methods] if is_one else methods)]
