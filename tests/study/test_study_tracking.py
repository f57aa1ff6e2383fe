import itertools
import json
import os
import shutil
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import pandas as pd
import pytest
from faulty_plugin import Faulty, toy_cohort
from study_helpers import COMMAND, TOY, free_port, is_listening, run, started, wait_until

import coxbench
from coxbench.study.tracking.mlflow_client import open_experiment

# MLflow and SQLAlchemy warn of their own dealings with each other.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")


def runs_of(output):
    client, experiment = open_experiment(output)
    return client, client.search_runs([experiment])


def assert_mirrored(output):
    client, runs = runs_of(output)
    models = dict(iter(coxbench.open_study(output).results.groupby(["dataset", "label"])))
    assert sorted(one.info.run_name for one in runs) == sorted(": ".join(names) for names in models)
    for one in runs:
        rows = models[one.data.tags["dataset"], one.data.tags["label"]].query("status == 'ok'")
        for column in ("deviance", "seconds"):
            history = client.get_metric_history(one.info.run_id, f"split/{column}")
            logged = sorted((metric.step, metric.value) for metric in history)
            assert logged == list(zip(rows["split"], rows[column], strict=True))
        assert one.data.metrics["median/deviance"] == pytest.approx(rows["deviance"].median())
        assert one.data.metrics["splits_ok"] == len(rows)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """Made by two commands started together on one new folder, whose name is awkward in a URI."""
    folder = tmp_path_factory.mktemp("tracking") / "résultats [1] 50%?"
    command = [*COMMAND, "run", *TOY, "splits=4", "workers=0", f"output={folder}"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW")}
    with started(command, env=environment) as one, started([*command, "method.shrink=0.2"], env=environment) as two:
        assert (one.wait(), two.wait()) == (0, 0)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """For studies from Python, which share it because a new database is slow to make."""
    return tmp_path_factory.mktemp("python")


def test_two_commands_started_together_fill_one_store_and_one_database(output):
    assert_mirrored(output)
    client, runs = runs_of(output)
    (plain,) = (one for one in runs if one.info.run_name == "toy: faulty (combined)")
    assert {"toy: clinical", "toy: faulty (combined, shrink=0.2)"} < {one.info.run_name for one in runs}
    assert plain.data.params["data_hash"] == toy_cohort().digest()
    assert plain.data.metrics["split/shrink"] == 0.1
    assert "version.numpy" in plain.data.tags
    assert "config.json" in [file.path for file in client.list_artifacts(plain.info.run_id)]


def test_a_resumed_study_with_nothing_to_do_imports_no_mlflow(output, run_here):
    arguments = [*TOY, "splits=4", f"output={output}"]
    run_here(*arguments, report=True)
    imports = run(*arguments, command=COMMAND, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "8 of 8 fits are in the store" in imports
    assert imports.count(" coxbench.study.execute.worker\n") == 1  # a worker would import it again
    assert " mlflow\n" not in imports


def test_logging_that_is_cut_short_anywhere_is_completed_without_duplicates(folder, monkeypatch):
    from mlflow import MlflowClient

    def study(splits, seed):
        coxbench.run_study(toy_cohort(), Faulty(), splits=splits, seed=seed, metrics=[], workers=0, output=folder)

    def lost_reply(call):
        def cut(*arguments, **options):
            call(*arguments, **options)
            raise ConnectionError

        return cut

    calls = ("create_run", "log_batch", "set_terminated")
    for seed, call in zip(itertools.count(1), calls):
        with monkeypatch.context() as patch:
            patch.setattr(MlflowClient, call, lost_reply(getattr(MlflowClient, call)))
            study(2, seed)
        study(3, seed)
    assert_mirrored(folder)
    study(2, 1)
    assert_mirrored(folder)


def test_optunas_trials_reach_mlflow(folder):
    tuned = coxbench.make_method("ridge", tuner="optuna", trials=4)
    coxbench.run_study(toy_cohort(), {"tuned": tuned}, splits=2, seed=9, metrics=[], workers=0, output=folder)
    client, runs = runs_of(folder)
    (run_id,) = (one.info.run_id for one in runs if one.data.tags["label"] == "tuned")
    trials = pd.read_csv(client.download_artifacts(run_id, "trials.csv"))
    assert trials["split"].value_counts().min() >= 4
    assert set(trials.query("best")["split"]) == {0, 1}


def test_ui_serves_the_runs_on_loopback(output):
    port = free_port()
    command = [*COMMAND, "ui", f"output={output}", f"port={port}"]
    with started(command, stdout=subprocess.PIPE, text=True) as ui:
        link, experiment = ui.stdout.readline().split()[1], open_experiment(output)[1]
        assert link.startswith(f"http://127.0.0.1:{port}/#/experiments/{experiment}/runs?")
        address = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id={experiment}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as reply:
            assert b'"coxbench"' in reply.read()
        ui.terminate()
        assert ui.wait() == 0
        wait_until(lambda: not is_listening(port), seconds=20)


@contextmanager
def tracking_server(folder, port):
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", f"--port={port}", "--workers=1"]
    command += [f"--backend-store-uri=sqlite:///{folder}/server.db"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with started(command, cwd=folder, env=environment):
        wait_until(lambda: is_listening(port))
        yield


def test_a_server_that_was_down_is_caught_up_and_gets_no_patient_unless_asked(tmp_path, monkeypatch, run_here):
    def server_has_patients():
        return any(b"patient0" in path.read_bytes() for path in server.rglob("*") if path.is_file())

    port, server = free_port(), tmp_path / "server"
    server.mkdir()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    arguments = [*TOY, "splits=3", "workers=0", f"output={tmp_path / 'out'}"]
    assert "MLflow is not up to date" in run_here(*arguments, status=1)
    with tracking_server(server, port):
        assert "6 of 6 fits are in the store" in run_here(*arguments, report=True)
        assert list(server.rglob("report.html"))
        assert not server_has_patients()
        run_here(*arguments, "tracking.patient_rows=true")
        assert server_has_patients()
        assert_mirrored(tmp_path / "out")
    assert not (tmp_path / "out" / "mlflow.db").exists()


def tracked(output, shrink=0.1):
    coxbench.run_study(toy_cohort(), Faulty(shrink=shrink), splits=2, metrics=[], workers=0, output=output)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    tracked(folder := tmp_path_factory.mktemp("original"))
    return folder


def test_a_copied_or_moved_folder_writes_only_inside_itself(original, tmp_path):
    (first,) = {one.info.run_id for one in runs_of(original)[1] if "faulty" in one.info.run_name.lower()}
    before = contents(original)
    tracked(shutil.copytree(original, tmp_path / "copy"), shrink=0.2)
    tracked((tmp_path / "copy").rename(tmp_path / "moved"), shrink=0.3)
    assert_mirrored(tmp_path / "moved")
    client, runs = runs_of(tmp_path / "moved")
    assert all(one.info.artifact_uri.startswith((tmp_path / "moved").as_uri()) for one in runs)
    assert client.get_run(first).info.lifecycle_stage == "active"
    assert [p.name for p, c in contents(original).items() if before.get(p) != c] == [] and not (
        tmp_path / "copy"
    ).exists()


def test_copies_that_share_a_store_keep_their_own_runs_and_folders(original, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared/mlflow.db")
    tracked(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    tracked(tmp_path / "a", shrink=0.2)
    ours, before = {one.info.run_id for one in runs_of(tmp_path / "a")[1]}, contents(tmp_path / "a")
    tracked(tmp_path / "b", shrink=0.3)
    assert ours < {one.info.run_id for one in runs_of(tmp_path / "a")[1]}
    assert contents(tmp_path / "a") == before


@pytest.mark.parametrize("harm", ["run", "experiment", "artifacts", "ledger", "database", "half the database"])
def test_the_next_run_restores_what_was_lost(harm, original, tmp_path):
    tracked(folder := shutil.copytree(original, tmp_path / "copy"))
    (client, runs), database = runs_of(folder), folder / "mlflow.db"
    {
        "run": lambda: client.delete_run(runs[0].info.run_id),
        "experiment": lambda: client.delete_experiment(runs[0].info.experiment_id),
        "artifacts": lambda: shutil.rmtree(folder / "mlartifacts"),
        "ledger": lambda: (folder / "store" / "tracking.json").write_text("[1"),
        "database": lambda: database.write_bytes(b"no database" * 100),
        "half the database": lambda: database.write_bytes(database.read_bytes()[:300_000]),
    }[harm]()
    tracked(folder)
    assert_mirrored(folder)
    assert all(list(folder.glob(f"mlartifacts/{one.info.run_id}/*/config.json")) for one in runs_of(folder)[1])


def test_a_study_with_workers_is_logged_by_another_process_with_its_report(tmp_path):
    run(*TOY, "splits=2", f"output={tmp_path}", command=COMMAND)
    assert_mirrored(tmp_path)
    assert len(list(tmp_path.glob("mlartifacts/*/*/report.html"))) == 1
    assert len(list(tmp_path.glob("mlartifacts/*/*/deviance-by-split.png"))) == 2
    for one in runs_of(tmp_path)[1]:
        assert "artifacts/report.html" in one.data.tags["mlflow.note.content"]
        (config,) = tmp_path.glob(f"mlartifacts/{one.info.run_id}/*/config.json")
        assert json.loads(config.read_text())["config"]["method"]["method"] == one.data.params["method"]


def test_mlflow_keeps_its_own_messages_off_the_terminal(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW")}
    printed = run(*TOY, "splits=1", f"output={tmp_path / 'results'}", env=environment)
    assert (tmp_path / "results" / "mlflow.db").exists()
    assert "INFO" not in printed
