"""One `coxbench run`, from its configs to its exit status."""

import logging
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from coxbench.cli.asked_for import datasets_of, requests_of, with_scores
from coxbench.cli.config import CommandLine, Config, add_plugins, as_plain
from coxbench.cli.summary import present
from coxbench.data.cohort import load_dataset
from coxbench.data.provenance import Source
from coxbench.errors import CoxbenchError
from coxbench.progress import logged_warnings
from coxbench.runner import StudyRun
from coxbench.study.execute.dispatch import Resources, check_primary, fit_missing, missing_work
from coxbench.study.gene_test import attach_tests
from coxbench.study.keys import digest
from coxbench.study.plan import Job, Protocol, plan_cohort
from coxbench.study.store.folder import Store
from coxbench.study.tracking.mlflow_client import server_uri

log = logging.getLogger("coxbench")

_ONE_VALUE = ("output", "workers", "cluster", "time_limit", "force", "report", "tracking")


def prepare(configs: list[Config], command: str, sweep: Sequence[Config] = ()) -> StudyRun:
    """All jobs of a sweep become one study, so that they share workers, work and a summary.

    sweep: all its configs, where `configs` has only a launcher's one job.
    """
    config = configs[0]
    for name in _ONE_VALUE:
        if any(other[name] != config[name] for other in configs):
            raise CoxbenchError(f"A sweep is one study, so {name} takes one value.")
    for name in ("tracking", "metric_options", "train_sizes"):
        if not isinstance(config[name], dict):
            raise CoxbenchError(f"{name} holds several options. Set one as {name}.NAME=VALUE.")
    if not all(
        isinstance(switch, bool) for switch in (config["force"], config["report"], *config["tracking"].values())
    ):
        raise CoxbenchError("force, report and the options of tracking are true or false.")
    if not config["output"]:
        raise CoxbenchError("output must name a folder.")
    resources = Resources(**{option.name: config[option.name] for option in fields(Resources)})
    tracking = config["tracking"]
    run = StudyRun(
        [], Store(config["output"]), resources, config["report"], tracking["enabled"], tracking["patient_rows"]
    )
    sources: dict[str, tuple[Source, list[Job]]] = {}
    for number, config in enumerate(configs):
        for name, options in datasets_of(config):
            source = Source.of(name, with_scores(name, options, sweep or configs))
            job = Job(
                _protocol(config, name), list(requests_of(config)), {"command": command, "config": config}, number
            )
            sources.setdefault(digest([name, source.options]), (source, []))[1].append(job)
    for source, jobs in sources.values():
        try:
            cohort = load_dataset(source.dataset, **source.options)
            log.info("%s", cohort.describe())
            with logged_warnings() as warnings:
                run.plans += plan_cohort(cohort, jobs)
            run.notices += warnings
        except CoxbenchError as error:  # a cohort that cannot be had or used is named, and the others go on
            if len(sources) == 1:
                raise
            log.warning("Leaving out %s.", source.dataset)
            run.problems.append(f"{source.dataset} was left out. {error}")
            others = [other.options for other, _ in sources.values() if other is not source]
            own = (
                f"{key}={Path(str(value)).name}"
                for key, value in source.options.items()
                if any(o.get(key, value) != value for o in others)
            )
            name = ", ".join([source.dataset, *own])
            reason = "The terminal gave the reason, which may name patients." if source.stamps else error
            run.notices.append(f"The cohort {name} could not be loaded, and is missing here. {reason}")
    if not run.plans:
        raise CoxbenchError("\n".join(run.problems))
    return run


def launch(run: StudyRun, line: CommandLine, command: str, configs: list[Config]) -> None:
    """A launcher's jobs only add fits to the store. All else is written here, once they have ended."""
    lacking = {key for _, tasks in missing_work(run.plans, run.store) for task in tasks for key in task.keys}
    first = {(key, plan.splits): job for plan in reversed(run.plans) for key, job in plan.asked_by.items()}
    keys_by_job: dict[int, set[str]] = defaultdict(set)
    for (key, _), job in first.items():
        keys_by_job[job] |= {key} & lacking
    try:
        if lacking:
            line.launch(partial(_job, command, configs, dict(keys_by_job)))
    except Exception as error:
        run.problems.append(f"A job of the sweep did not finish: {error}")


def finish(run: StudyRun, config: Config) -> int:
    """The exit status."""
    study = run.conclude(present)
    check_primary(study, config["primary"])
    print()
    if run.report and not study.results.empty:
        print(f"Report: {Path(config['output']) / 'report.html'}")
    print(f"Results: {Path(config['output']) / 'results.csv'}")
    if run.tracking and not server_uri():
        print(f"Browse the runs: coxbench ui {shlex.quote('output=' + str(config['output']))}")
    for problem in run.problems:
        log.error("Error: %s", problem)
    return 1 if run.problems else 0


def _protocol(config: Config, dataset: str) -> Protocol:
    given = {option.name: config[option.name] for option in fields(Protocol) if config[option.name] is not None}
    given.setdefault("train_size", config["train_sizes"].get(dataset))
    return Protocol(**given)


def _job(command: str, sweep: list[Config], keys_by_job: dict[int, set[str]], config: DictConfig) -> None:
    """One job of a launcher's sweep, in whatever process or on whatever node the launcher chose."""
    hydra, options = HydraConfig.get(), as_plain(config)
    if keys := keys_by_job.get(hydra.job.num):
        add_plugins(options)
        # The launcher has shared out the cores already.
        if options["workers"] is None:
            options["workers"] = OmegaConf.select(hydra.launcher, "cpus_per_task") or 1
        logging.getLogger("coxbench").setLevel(logging.WARNING)
        run = prepare([options], command, sweep)
        attach_tests(run.plans, run.store.cohorts())
        for plan in run.plans:
            plan.models = [model for model in plan.models if model.key in keys]
        fit_missing(run.plans, run.store, run.resources)
