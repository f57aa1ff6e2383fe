"""Mirrors a study in MLflow: a run for each cohort and model, with step = split.

What a run lacks is worked out from the run itself, so the next pass completes one that was cut short.
"""

import json
import math
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from numbers import Real
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import pandas as pd

from coxbench.data.provenance import stamp_of
from coxbench.data.text.export import write_csv
from coxbench.errors import CoxbenchError
from coxbench.study.keys import digest
from coxbench.study.scoring import reason_for
from coxbench.study.store.folder import Store
from coxbench.study.store.results import CohortResults, ModelResults, Study
from coxbench.study.tracking.mlflow_client import (
    SAVED_VIEW,
    experiment_name,
    local_database,
    open_experiment,
    tracking_uri,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

Steps = dict[tuple[str, int], float]

# Without a saved view, MLflow's table shows no metric at all.
_COLUMNS = (
    "median/deviance",
    "median/cindex",
    "added_value/p",
    "median/selected_genes",
    "median/seconds",
    "splits_ok",
    "splits_failed",
)
_VIEW = {
    "orderByKey": "metrics.`median/deviance`",
    "orderByAsc": True,
    "selectedColumns": [f"metrics.`{name}`" for name in _COLUMNS],
}


def track(study: Study, store: Store, files: Sequence[Path] = (), *, patient_rows: bool = False) -> None:
    """Hold the store's lock. A file named `<cohort id>-<model id>` goes to that run, others to the primary's."""
    assert study.output
    ledger, database = _ledger(store), local_database(study.output)
    is_own = database == study.output / "mlflow.db"
    whose, target = "own" if is_own else "study", digest([tracking_uri(study.output), experiment_name()])

    def state() -> str:
        """With the database's stamp, since a run may have been deleted. A server has none, and is always asked."""
        stamps = database and [stamp_of(database), database.with_name("mlartifacts").exists()]
        return digest([study.fingerprint, sorted(file.name for file in files), patient_rows, stamps])

    if database and ledger.get(target) == state():
        return
    try:
        mirror = _Mirror(*open_experiment(study.output), store)
        mirror.study_id = ledger[whose] = ledger.get(whose) or mirror.recovered_id(is_own) or uuid.uuid4().hex
        store.write("tracking", ledger | {target: None})
        mirror.update(study, files, patient_rows)
    except Exception as error:
        raise CoxbenchError(
            f"MLflow is not up to date. The results are stored: run the command again to log them. "
            f"{reason_for(error)[:250]}"
        ) from error
    store.write("tracking", ledger | {target: state()})


def _ledger(store: Store) -> dict[str, Any]:
    """The ids that mark this study's runs: `own` in the folder's database, and `study` in any other store."""
    ledger, folder = store.read("tracking") or {}, str(store.output)
    ledger.setdefault("own", ledger.get("study"))
    inode, then = (Path(folder) / "store").stat().st_ino, str(ledger.get("folder") or folder)  # a move keeps its inode
    if then != folder and (ledger.get("inode", inode) != inode or (Path(then) / "store" / "tracking.json").exists()):
        ledger["study"] = uuid.uuid4().hex  # a copy: the runs in a shared store remain the original's
    return ledger | {"folder": folder, "inode": inode}


class _Mirror:
    def __init__(self, client: "MlflowClient", experiment: str, store: Store) -> None:
        self.client, self.experiment, self.store, self.study_id = client, experiment, store, ""
        self.folder = digest(str(store.output))
        self.artifacts = client.get_experiment(experiment).artifact_location

    def recovered_id(self, is_own: bool) -> str | None:
        """For a study that has lost its ledger: the id on the runs that its folder logged."""
        for query in [f"tags.`coxbench.folder` = '{self.folder}'", *["tags.`coxbench.study` != ''"] * is_own]:
            if run := next(filter(self._is_stored, self._runs(query)), None):
                return run.data.tags["coxbench.study"]
        return None

    def _is_stored(self, run: "Run") -> bool:
        return self.store.has_fits(run.data.tags["coxbench.key"])

    def update(self, study: Study, files: Sequence[Path], patient_rows: bool) -> None:
        found = list(self._runs(f"tags.`coxbench.study` = '{self.study_id}'"))
        # A copy that went unnoticed may have logged fits that this store never had. Those runs are left alone.
        run_ids = {
            run.info.run_id
            for run in found
            if self._is_stored(run) or run.data.tags.get("coxbench.folder") == self.folder
        }
        runs = {
            (run.data.tags["coxbench.model"], run.data.tags["coxbench.key"]): run
            for run in found
            if self._has_artifacts(run)
        }
        stems = {_stem(cohort, model) for cohort in study.cohorts for model in cohort.models}
        for cohort in study.cohorts:
            for model in cohort.models:
                own = [file for file in files if file.stem == _stem(cohort, model)]
                if model is (cohort.primary_model or cohort.models[0]):
                    own += [file for file in files if file.stem not in stems]
                earlier = runs.get((_stem(cohort, model), model.key))
                run_ids.discard(self._update_run(earlier, cohort, model, own, patient_rows))
        for outdated in run_ids:
            self.client.delete_run(outdated)
        self.client.set_experiment_tag(self.experiment, f"mlflow.sharedViewState.{SAVED_VIEW}", json.dumps(_VIEW))

    def _has_artifacts(self, run: "Run") -> bool:
        """A run whose files are gone, or lie in another study's folder, gives way to a new one."""
        home = _local_folder(run)
        return not home or (run.info.artifact_uri.startswith(self.artifacts) and home.exists())

    def _runs(self, query: str) -> Iterator["Run"]:
        token = None
        while True:
            page = self.client.search_runs([self.experiment], query, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _update_run(
        self, run: "Run | None", cohort: CohortResults, model: ModelResults, files: list[Path], patient_rows: bool
    ) -> str:
        """A run stays RUNNING until it holds everything."""
        steps, tags = (
            _steps(model),
            _tags(cohort, model) | {"coxbench.study": self.study_id, "coxbench.folder": self.folder},
        )
        summary = _summary(model, steps) | _test_summary(cohort)
        extras = [
            [(file.name, file.stat().st_mtime_ns) for file in files],
            patient_rows,
            bool(model.whole_fit),
            cohort.tested_with,
        ]
        tags["coxbench.state"] = digest([tags, list(steps.items()), summary, extras])
        if run and run.info.status != "RUNNING" and tags.items() <= run.data.tags.items():
            return run.info.run_id
        logged = self._logged(run) if run else {}
        # A step cannot be taken back, so a run that holds an outdated value gives way to a new one.
        if run and all(_same(value, steps.get(key)) for key, value in logged.items() if _per_split(key)):
            self.client.update_run(run.info.run_id, status="RUNNING")
        else:
            run, logged = self.client.create_run(self.experiment, tags=tags), {}
        last = max((key[1] for key in logged if not _per_split(key)), default=-1)
        metrics = {key: value for key, value in steps.items() if key not in logged}
        # MLflow shows the last step of a summary.
        metrics |= {(key, last + 1): value for key, value in summary.items() if run.data.metrics.get(key) != value}
        self._log(run, metrics, _params(cohort, model), tags)

        run_id = run.info.run_id
        # MLflow remembers a run's folder for as long as the process lives, even if the study has moved meanwhile.
        home = _local_folder(run)
        with TemporaryDirectory() as scratch:
            (folder := home or Path(scratch)).mkdir(parents=True, exist_ok=True)
            _write_artifacts(folder, cohort, model, patient_rows)
            for file in files:
                shutil.copyfile(file, folder / file.name)
            if not home:
                self.client.log_artifacts(run_id, scratch)
        at_fault = any(not fit.declined for fit in model.failed)
        status = "FAILED" if at_fault else "KILLED" if model.missing else "FINISHED"
        duration = round(1000 * sum(fit.seconds for fit in model.fits.values()))  # of the fits, not of the logging
        self.client.set_terminated(run_id, status, end_time=run.info.start_time + duration)
        return run_id

    def _log(self, run: "Run", metrics: Steps, params: dict[str, str], tags: dict[str, str]) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self.client.log_batch(
            run.info.run_id,
            metrics=[Metric(key, value, now, step) for (key, step), value in metrics.items()],
            params=[Param(key, value) for key, value in params.items() if key not in run.data.params],
            tags=[RunTag(key, value) for key, value in tags.items() if run.data.tags.get(key) != value],
        )

    def _logged(self, run: "Run") -> Steps:
        histories = (self.client.get_metric_history(run.info.run_id, key) for key in run.data.metrics)
        return {(metric.key, metric.step): metric.value for history in histories for metric in history}


def _local_folder(run: "Run") -> Path | None:
    uri = urlparse(run.info.artifact_uri)
    return Path(url2pathname(uri.path)) if uri.scheme == "file" else None


def _stem(cohort: CohortResults, model: ModelResults) -> str:
    return f"{cohort.id}-{model.id}"


def _per_split(key: tuple[str, int]) -> bool:
    return key[0].startswith("split/")


def _same(logged: float, value: float | None) -> bool:
    return value is not None and (logged == value or (math.isnan(logged) and math.isnan(value)))


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:200]


def _steps(model: ModelResults) -> Steps:
    """MLflow would turn the infinite penalty of a model without genes into 1.8e308, so that is NaN."""
    steps = {}
    for fit in (fit for fit in model.fits.values() if fit.ok):
        values = fit.complexity | fit.scores | {"seconds": fit.seconds, "selected_genes": fit.n_selected}
        for name, value in values.items():
            if isinstance(value, Real):
                steps[f"split/{_key(name)}", fit.split] = float(value) if math.isfinite(value) else math.nan
    return steps


def _summary(model: ModelResults, steps: Steps) -> dict[str, float]:
    columns: dict[str, list[float]] = {}
    for (key, _), value in steps.items():
        if not math.isnan(value):
            columns.setdefault(key.removeprefix("split/"), []).append(value)
    summary = {"splits_ok": sum(fit.ok for fit in model.fits.values()), "splits_failed": len(model.failed)}
    return {
        **summary,
        **{f"median/{name}": median(values) for name, values in columns.items()},
        **{f"mean/{name}": fmean(values) for name, values in columns.items()},
    }


def _test_summary(cohort: CohortResults) -> dict[str, float]:
    if not cohort.test:
        return {}
    components = {f"added_value/p_{name.replace(' ', '_')}": p for name, p in cohort.test.components.items()}
    return {"added_value/p": cohort.test.p} | components


def _tags(cohort: CohortResults, model: ModelResults) -> dict[str, str]:
    return {
        "mlflow.runName": f"{cohort.name}: {model.label}"[:250],
        "dataset": cohort.name,
        "label": model.label,
        "coxbench.model": _stem(cohort, model),
        "coxbench.key": model.key,
        **{f"version.{library}": version for library, version in model.provenance["versions"].items()},
    }


def _params(cohort: CohortResults, model: ModelResults) -> dict[str, str]:
    params = {"dataset": cohort.name, "method": model.method, "covariates": model.covariates}
    about = {"data_hash": cohort.digest, "patients": len(cohort.ids), "genes": cohort.genes} | cohort.design
    settings = {f"method.{name}": value for name, value in model.settings.items()}
    return {_key(name): str(value)[:500] for name, value in (params | about | settings).items()}


def _write_artifacts(folder: Path, cohort: CohortResults, model: ModelResults, patient_rows: bool) -> None:
    """The cohort's notes and the reasons for failures stay behind, since they can name patients."""
    (folder / "config.json").write_text(json.dumps(model.provenance, indent=2), encoding="utf-8")
    if cohort.added_value:
        (folder / "added_value.json").write_text(json.dumps(cohort.added_value), encoding="utf-8")
    fits = [fit for fit in model.fits.values() if fit.ok]
    tables = {
        "complexity": [{"split": fit.split} | fit.complexity for fit in fits if fit.trials],
        "trials": [{"split": fit.split} | trial for fit in fits for trial in fit.trials or ()],
        "pathways": (model.whole_fit and model.whole_fit.pathways) or [],
        "risks": [
            {"split": fit.split, "id": cohort.ids[row], "risk": risk}
            for fit in (fits if patient_rows else ())
            for row, risk in zip(fit.test_rows, fit.risk, strict=True)
        ],
    }
    for name, rows in tables.items():
        if rows:
            write_csv(pd.DataFrame(rows), folder / f"{name}.csv")
