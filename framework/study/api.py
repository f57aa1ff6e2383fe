"""`run_study`: a study from Python."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from coxbench.data.cohort import Cohort
from coxbench.errors import CoxbenchError
from coxbench.study import DEFAULT_METHOD
from coxbench.study.enrolment import register
from coxbench.study.identity import describe
from coxbench.study.lineup import Request, build_model, match_gene_sets
from coxbench.study.plan import Protocol, make_plan
from coxbench.study.results import Study
from coxbench.study.runner import Resources, check_primary, failures, fit_missing, gather
from coxbench.study.store import Store
from coxbench.study.tracking import track

log = logging.getLogger("coxbench")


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
    workers: int | None = None,
    cluster: str | None = None,
    time_limit: float | None = Resources.time_limit,
    output: str | os.PathLike[str] | None = None,
    tracking: bool = True,
) -> pd.DataFrame:
    """Fit each method on the same training sets and score it on the test sets.

    methods: names or estimators, or a mapping from label to either. By default, the default method and its baseline.
    covariates: `genomic`, `combined`, `clinical`, or a list of them. An estimator's own setting wins.
    output: the folder for the store, results.csv and MLflow. Without it nothing is written.
    The other arguments are the command line's options of the same names.

    Returns these models' rows of results.csv. A fit that fails is a row with its reason, not an exception.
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
    )
    resources = Resources(workers=workers, cluster=cluster, time_limit=time_limit)
    plan, store = make_plan(cohort, protocol), Store(output)
    provenance = {"command": "coxbench.run_study", "config": describe(vars(protocol), code=False)}
    for label, method in _labelled(DEFAULT_METHOD if methods is None else methods):
        for kind in [covariates] if covariates is None or isinstance(covariates, str) else covariates:
            request = Request(method, label=label, covariates=kind, offered={"ties": ties} if ties else {})
            if label and not (covariates is None or isinstance(covariates, str)):
                request.label_shows = {"covariates"}
            model = build_model(request, plan.cohort)
            if methods is None and model.baseline:
                plan.add(model.baseline, provenance)
            plan.add(model, provenance)
    if not plan.models:
        raise CoxbenchError("A study needs at least one method.")
    match_gene_sets(plan.estimators.values(), cohort)
    register([plan], store)
    fit_missing([plan], store, resources)
    with store.lock():
        study = gather(store, {plan.record.id: plan.scoring})
        if output is not None and tracking:
            try:
                track(study, store)
            except CoxbenchError as error:
                log.warning("%s", error)
    for sentence in failures(study, set(plan.estimators))[0]:
        log.warning("%s", sentence)
    check_primary(study, primary)
    (ours,) = (found for found in study.cohorts if found.id == plan.record.id)
    ours.models = [model for model in ours.models if any(model.id == asked.id for asked in plan.models)]
    return Study(study.output, [ours]).results.query(f"split < {plan.splits}").reset_index(drop=True)


def _labelled(methods: str | Iterable[Any] | Mapping[str, Any]) -> list[tuple[str | None, Any]]:
    if isinstance(methods, Mapping):
        return [(str(label), method) for label, method in methods.items()]
    is_one = isinstance(methods, str) or hasattr(methods, "fit")
    return [(None, method) for method in ([methods] if is_one else methods)]
