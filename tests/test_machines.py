"""Read-only installs, Windows's habits and limits on memory."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import coxbench
from coxbench.cli import main
from coxbench.data.text import limits
from coxbench.study.execute.pool import default_workers
from coxbench.study.execute.worker import WorkerSetup
from coxbench.study.tracking.mlflow_client import open_experiment


def python(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, check=False)
    return done.returncode, (done.stdout + done.stderr).decode(errors="replace")


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (blocked := tmp_path / "file").touch()
    code = "from coxbench.cox.algebra import *; print(dot(np.ones(3), np.ones(3), 3))"
    status, said = python(code, NUMBA_CACHE_DIR=f"{blocked}/x", NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator")
    assert status == 0 and "3.0" in said and "NUMBA_CACHE_DIR" in said


def test_output_survives_windows_encoding():
    status, said = python("from coxbench.cli import main; main(['list'])", PYTHONIOENCODING="cp1252")
    assert status == 0 and "−2(l(η)" in said


def test_mlflows_database_is_closed_when_it_is_renamed(tmp_path, monkeypatch):
    replace, was_open = Path.replace, []

    def watched(path, target):
        was_open.append(any(file.path == str(path) for file in psutil.Process().open_files()))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", watched)
    monkeypatch.setenv("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "QueuePool")
    (folder := tmp_path / "my study").mkdir()
    open_experiment(folder)
    assert was_open and not any(was_open) and (folder / "mlflow.db").stat().st_size


@pytest.mark.parametrize(
    ("own", "file"), [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")]
)
def test_a_jobs_limit_decides_what_is_refused_and_how_many_work(own, file, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(own)
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(str(psutil.Process().memory_info().rss + 400_000_000))
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    assert default_workers([(WorkerSetup(b"", {}, {}), [])]) == 1
    with pytest.raises(coxbench.CoxbenchError, match=r"0\.4 GB is free"):
        limits.check_memory(1e9, "expr.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces ulimit -v")
def test_ulimit_refuses_a_large_file(tmp_path):
    (path := tmp_path / "large.csv.gz").write_bytes(gzip.compress(b"1" * 20_000_000) * 40)
    code = "import resource, psutil; from coxbench.data.text.tables import read_table; "
    code += "resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9,) * 2); "
    assert "is too large" in python(code + f"read_table({str(path)!r})")[1]


def test_running_out_of_memory_is_a_message(monkeypatch, capsys):
    monkeypatch.setattr("coxbench.cli.launch.load_dataset", lambda *_: bytearray(2**60))
    assert main(["run"]) == 1 and "The memory ran out" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces ulimit -v")
@pytest.mark.parametrize(("limit", "expected"), [(10**9, "1.5 GB to start"), (18 * 10**8, "Results:")])
def test_a_study_under_ulimit_runs_or_says_why_not(limit, expected, tmp_path):
    options = ["run", "dataset=survset", "dataset.name=nki70", "splits=1", "tracking=false", f"output={tmp_path}"]
    code = f"import resource; resource.setrlimit(resource.RLIMIT_AS, ({limit},) * 2); "
    said = python(code + f"from coxbench.cli import main; main({options})")[1]
    assert expected in said and "fail" not in said
