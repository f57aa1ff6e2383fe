"""One `coxbench run`, from its configs to its exit status."""

import logging
import shlex
from collections import defaultdict
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from rich.console import Console

from coxbench.cli.choices import check_parameters, datasets_of, requests_of
from coxbench.cli.conclude import conclude
from coxbench.cli.config import CommandLine, Config, add_plugins, as_plain
from coxbench.data.cohort import Cohort, load_dataset
from coxbench.data.source import Source
from coxbench.errors import CoxbenchError
from coxbench.study.enrolment import register
from coxbench.study.identity import digest
from coxbench.study.lineup import NoCovariates, build_model, match_gene_sets
from coxbench.study.mlflow_client import server_uri
from coxbench.study.plan import Plan, Protocol, make_plan
from coxbench.study.runner import Resources, check_primary, failures, fit_missing, gather, missing_work
from coxbench.study.store import Store
from coxbench.study.tracking import track

log = logging.getLogger("coxbench")

Job = tuple[int, Config]


class Session:
    """All jobs of a sweep become one study, so that they share workers, work and a summary."""

    def __init__(self, configs: list[Config], command: str, *, is_job: bool = False) -> None:
        self.config, self.command = configs[0], command
        for name in ("output", "workers", "cluster", "time_limit", "tracking"):
            if any(config[name] != self.config[name] for config in configs):
                raise CoxbenchError(f"A sweep is one study, so {name} takes one value.")
        for name in ("tracking", "metric_options", "train_sizes"):
            if not isinstance(self.config[name], dict):
                raise CoxbenchError(f"{name} holds several options. Set one as {name}.NAME=VALUE.")
        if not all(isinstance(switch, bool) for switch in self.config["tracking"].values()):
            raise CoxbenchError("The options of tracking are true or false.")
        if not self.config["output"]:
            raise CoxbenchError("output must name a folder.")
        if not is_job:
            check_parameters(configs)
        self.resources = Resources(**{option.name: self.config[option.name] for option in fields(Resources)})
        self.store = Store(self.config["output"])
        self.problems: list[str] = []
        self._first_job: dict[tuple[str, int], int] = {}  # by a model's key and its number of splits
        self.plans = self._plan(configs)
        if not is_job:
            register(self.plans, self.store)

    def fit(self) -> None:
        try:
            fit_missing(self.plans, self.store, self.resources)
        except (KeyboardInterrupt, OSError, CoxbenchError):
            with suppress(OSError), self.store.lock():
                gather(self.store, {})
            log.warning("The finished fits are stored. Run the same command again to do the rest.")
            raise

    def launch(self, line: CommandLine) -> None:
        """Jobs only add fits to the store. results.csv and MLflow are written here, once they have ended."""
        lacking = {key for _, tasks in missing_work(self.plans, self.store) for task in tasks for key in task.keys}
        if not lacking:
            return
        keys_by_job: dict[int, set[str]] = defaultdict(set)
        for (key, _), job in self._first_job.items():
            keys_by_job[job] |= {key} & lacking
        try:
            line.launch(partial(_job, self.command, dict(keys_by_job)))
        except Exception as error:
            self.problems.append(f"A job of the sweep did not finish: {error}")

    def conclude(self) -> int:
        console = Console(highlight=False)
        with self.store.lock():
            for plan in self.plans:  # another command may have asked for other metrics since
                self.store.save_cohort(plan.record)
            study = gather(self.store, {plan.record.id: plan.scoring for plan in self.plans})
            files = conclude(study, console)
            tracked = self.config["tracking"]["enabled"]
            try:
                if tracked:
                    track(study, self.store, files, patient_rows=self.config["tracking"]["patient_rows"])
            except CoxbenchError as error:
                self.problems.append(str(error))
                tracked = False
        sentences, at_fault = failures(study, {key for plan in self.plans for key in plan.estimators})
        for sentence in sentences:
            log.warning("%s", sentence)
        check_primary(study, self.config["primary"])
        if at_fault:
            self.problems.append("Some fits failed or are missing. The same command tries them again, and only them.")
        print(f"\nResults: {Path(self.config['output']) / 'results.csv'}")
        if tracked and not server_uri():
            print(f"Browse the runs: coxbench ui {shlex.quote('output=' + str(self.config['output']))}")
        for problem in self.problems:
            log.error("Error: %s", problem)
        return 1 if self.problems else 0

    def _plan(self, configs: list[Config]) -> list[Plan]:
        """A cohort that cannot be had or used is named, and the others go on."""
        sources: dict[str, tuple[Source, list[Job]]] = {}
        for job, config in enumerate(configs):
            for name, options in datasets_of(config):
                source = Source.of(name, options)
                sources.setdefault(digest([name, source.options]), (source, []))[1].append((job, config))
        plans = []
        for source, jobs in sources.values():
            try:
                cohort = load_dataset(source.dataset, **source.options)
                log.info("%s", cohort.describe())
                plans += self._plan_cohort(cohort, source.dataset, jobs)
            except CoxbenchError as error:
                if len(sources) == 1:
                    raise
                log.warning("Leaving out %s.", source.dataset)
                self.problems.append(f"{source.dataset} was left out. {error}")
        if not plans:
            raise CoxbenchError("\n".join(self.problems))
        return plans

    def _plan_cohort(self, cohort: Cohort, dataset: str, jobs: list[Job]) -> list[Plan]:
        plans: dict[str, Plan] = {}
        skipped: list[NoCovariates] = []
        asked, baselines = [], []
        protocols = [_protocol(config, dataset) for _, config in jobs]
        for (job, config), protocol in zip(jobs, protocols, strict=True):
            if (key := repr(replace(protocol, metrics=None, metric_options={}, horizons=None))) not in plans:
                plans[key] = make_plan(cohort, protocol, *filter(protocol.shares_splits, protocols))
            for request in requests_of(config):
                try:
                    model = build_model(request, cohort)
                except NoCovariates as error:
                    skipped.append(error)
                    continue
                asked.append((plans[key], model, job, config))
                if model.baseline:
                    baselines.append((plans[key], model.baseline, job, config))
        if not asked:
            raise skipped[0]
        if skipped:
            log.info("%s has no clinical covariates, so the models that need them are skipped.", cohort.name)
        match_gene_sets([model.estimator for _, model, *_ in asked], cohort)
        for plan, model, job, config in asked + baselines:
            record = plan.add(model, {"command": self.command, "config": config})
            self._first_job.setdefault((record.key, plan.splits), job)
        return [plan for plan in plans.values() if plan.models]


def _protocol(config: Config, dataset: str) -> Protocol:
    given = {option.name: config[option.name] for option in fields(Protocol) if config[option.name] is not None}
    given.setdefault("train_size", config["train_sizes"].get(dataset))
    return Protocol(**given)


def _job(command: str, keys_by_job: dict[int, set[str]], config: DictConfig) -> None:
    """One job of a launcher's sweep, in whatever process or on whatever node the launcher chose."""
    hydra, options = HydraConfig.get(), as_plain(config)
    if keys := keys_by_job.get(hydra.job.num):
        add_plugins(options)
        # The launcher has shared out the cores already.
        if options["workers"] is None:
            options["workers"] = OmegaConf.select(hydra.launcher, "cpus_per_task") or 1
        logging.getLogger("coxbench").setLevel(logging.WARNING)
        session = Session([options], command, is_job=True)
        for plan in session.plans:
            plan.models = [model for model in plan.models if model.key in keys]
        fit_missing(session.plans, session.store, session.resources)
