"""Mirrors a study in MLflow: a run for each cohort and model, with step = split.

What a run lacks is worked out from the run itself, so the next pass completes one that was cut short.
"""

import json
import math
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from coxbench.data.provenance import stamp_of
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
from coxbench.study.tracking.run_contents import (
    Steps,
    dataset_of,
    description_of,
    params_of,
    stem_of,
    steps_of,
    summary_of,
    tags_of,
    test_summary_of,
    write_artifacts,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

_DESCRIPTION, _HEADLINE, _FIGURE = "mlflow.note.content", "median/deviance", "deviance-by-split.png"

# Without a saved view, MLflow's table shows no metric. With the wide Dataset column, a laptop would show none either.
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


def warm_up(output: Path) -> None:
    """A new database takes a second to make."""
    if local_database(output):
        open_experiment(output)


def track(study: Study, store: Store, files: Sequence[Path] = (), patient_rows: bool = False) -> None:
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
    def __init__(self, client: MlflowClient, experiment: str, store: Store) -> None:
        self.client, self.experiment, self.store, self.study_id = client, experiment, store, ""
        self.folder = digest(str(store.output))
        self.artifacts = client.get_experiment(experiment).artifact_location

    def recovered_id(self, is_own: bool) -> str | None:
        """For a study that has lost its ledger: the id on the runs that its folder logged."""
        for query in [f"tags.`coxbench.folder` = '{self.folder}'", *["tags.`coxbench.study` != ''"] * is_own]:
            if run := next(filter(self._is_stored, self._runs(query)), None):
                return run.data.tags["coxbench.study"]
        return None

    def _is_stored(self, run: Run) -> bool:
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
            if self._has_artifacts(run) and _DESCRIPTION in run.data.tags  # version 0.1.0 logged the last split first
        }
        stems = {stem_of(cohort, model) for cohort in study.cohorts for model in cohort.models}
        for cohort in study.cohorts:
            holder, link = cohort.primary_model or cohort.models[0], None
            for model in sorted(cohort.models, key=lambda model: model is not holder):
                own = [file for file in files if file.stem == stem_of(cohort, model)]
                if model is holder:
                    own += [file for file in files if file.stem not in stems]
                earlier = runs.get((stem_of(cohort, model), model.key))
                run = self._update_run(earlier, cohort, model, patient_rows)
                run_ids.discard(run_id := run.info.run_id)
                self._attach(run, {_FIGURE if file.stem in stems else file.name: file for file in own})
                if model is holder and any(file.name == "report.html" for file in own):
                    link = f"#/experiments/{self.experiment}/runs/{run_id}/artifacts/report.html"
                description = description_of(cohort, model, link)
                if not earlier or (earlier.info.run_id, earlier.data.tags[_DESCRIPTION]) != (run_id, description):
                    self.client.set_tag(run_id, _DESCRIPTION, description)
        for outdated in run_ids:
            self.client.delete_run(outdated)
        self.client.set_experiment_tag(self.experiment, f"mlflow.sharedViewState.{SAVED_VIEW}", json.dumps(_VIEW))

    def _has_artifacts(self, run: Run) -> bool:
        """A run whose files are gone, or lie in another study's folder, gives way to a new one."""
        home = _local_folder(run)
        return not home or (run.info.artifact_uri.startswith(self.artifacts) and home.exists())

    def _runs(self, query: str) -> Iterator[Run]:
        token = None
        while True:
            page = self.client.search_runs([self.experiment], query, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _update_run(self, run: Run | None, cohort: CohortResults, model: ModelResults, patient_rows: bool) -> Run:
        """A run stays RUNNING until it holds everything but the report's files."""
        steps = steps_of(model)
        tags = tags_of(cohort, model) | {"coxbench.study": self.study_id, "coxbench.folder": self.folder}
        summary = summary_of(model, steps) | test_summary_of(cohort)
        extras = [patient_rows, bool(model.whole_fit), cohort.tested_with]
        tags["coxbench.state"] = digest([tags, list(steps.items()), summary, extras])
        if run and run.info.status != "RUNNING" and tags.items() <= run.data.tags.items():
            return run
        logged = self._logged(run) if run else {}
        # A step cannot be taken back, so a run that holds an outdated value gives way to a new one.
        if run and all(_same(value, steps.get(key)) for key, value in logged.items() if _per_split(key)):
            self.client.update_run(run.info.run_id, status="RUNNING")
        else:
            run, logged = self.client.create_run(self.experiment, tags=tags | {_DESCRIPTION: ""}), {}
        if not (run.inputs and run.inputs.dataset_inputs):
            self.client.log_inputs(run.info.run_id, [dataset_of(cohort)])
        last = max((key[1] for key in logged if not _per_split(key)), default=-1)
        # MLflow shows the last step of a summary.
        metrics = {(key, last + 1): value for key, value in summary.items() if run.data.metrics.get(key) != value}
        if (_HEADLINE, last + 1) in metrics:  # Compare plots whichever metric a run logged first
            self._log(run, {(_HEADLINE, last + 1): metrics.pop((_HEADLINE, last + 1))}, {}, {})
        metrics |= {key: value for key, value in steps.items() if key not in logged}
        self._log(run, metrics, params_of(cohort, model), tags)
        with self._artifacts_of(run) as folder:
            write_artifacts(folder, cohort, model, patient_rows)
        at_fault = any(not fit.declined for fit in model.failed)
        status = "FAILED" if at_fault else "KILLED" if model.missing else "FINISHED"
        duration = round(1000 * sum(fit.seconds for fit in model.fits.values()))  # of the fits, not of the logging
        self.client.set_terminated(run.info.run_id, status, end_time=run.info.start_time + duration)
        return run

    def _attach(self, run: Run, files: dict[str, Path]) -> None:
        stamp = digest([(name, file.stat().st_mtime_ns) for name, file in files.items()])
        if files and run.data.tags.get("coxbench.files") != stamp:
            with self._artifacts_of(run) as folder:
                for name, file in files.items():
                    shutil.copyfile(file, folder / name)
            self.client.set_tag(run.info.run_id, "coxbench.files", stamp)

    @contextmanager
    def _artifacts_of(self, run: Run) -> Iterator[Path]:
        # MLflow remembers a run's folder for as long as the process lives, even if the study has moved meanwhile.
        home = _local_folder(run)
        with TemporaryDirectory() as scratch:
            (folder := home or Path(scratch)).mkdir(parents=True, exist_ok=True)
            yield folder
            if not home:
                self.client.log_artifacts(run.info.run_id, scratch)

    def _log(self, run: Run, metrics: Steps, params: dict[str, str], tags: dict[str, str]) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self.client.log_batch(
            run.info.run_id,
            metrics=[Metric(key, value, now, step) for (key, step), value in metrics.items()],
            params=[Param(key, value) for key, value in params.items() if key not in run.data.params],
            tags=[RunTag(key, value) for key, value in tags.items() if run.data.tags.get(key) != value],
        )

    def _logged(self, run: Run) -> Steps:
        histories = (self.client.get_metric_history(run.info.run_id, key) for key in run.data.metrics)
        return {(metric.key, metric.step): metric.value for history in histories for metric in history}


def _local_folder(run: Run) -> Path | None:
    uri = urlparse(run.info.artifact_uri)
    return Path(url2pathname(uri.path)) if uri.scheme == "file" else None


def _per_split(key: tuple[str, int]) -> bool:
    return key[0].startswith("split/")


def _same(logged: float, value: float | None) -> bool:
    return value is not None and (logged == value or (math.isnan(logged) and math.isnan(value)))
