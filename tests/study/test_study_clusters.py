import os
import shutil
import sys
from contextlib import ExitStack

import psutil
import pytest
from study_helpers import (
    PLUGIN,
    QUICK_COMMAND,
    TOY,
    free_port,
    is_gone,
    is_listening,
    lines,
    results,
    run,
    started,
    stored,
    wait_until,
)

SWEEP = ["-m", *TOY, "method=faulty,ridge", "splits=12", "tracking.enabled=false"]


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    return [*SWEEP, f"method.diary={tmp_path_factory.mktemp('diary') / 'diary'}", "method.pause=0.1"]


@pytest.fixture(scope="module")
def serial(arguments, tmp_path_factory):
    output = tmp_path_factory.mktemp("serial")
    run(*arguments, "workers=1", f"output={output}")
    assert results(output).count(",ok,") == 36
    return results(output)


@pytest.fixture
def diary(arguments, serial):
    path = arguments[-2].partition("=")[2]
    os.truncate(path, 0)
    return path


@pytest.mark.parametrize(
    ("how", "needs"),
    [
        ("workers=2", "coxbench"),
        ("hydra/launcher=parallel", "hydra_plugins.hydra_joblib_launcher"),
        ("hydra/launcher=submitit_local", "hydra_plugins.hydra_submitit_launcher"),
    ],
)
def test_workers_and_launchers_give_the_serial_results(arguments, serial, diary, tmp_path, how, needs):
    pytest.importorskip(needs)
    processes = 2 if how == "workers=2" else 1  # a launcher's job takes one core
    run(*arguments, how, cwd=tmp_path, env=os.environ | {"FAULTY_PROCESSES": str(processes)})
    assert results(tmp_path / "results") == serial
    assert len(lines(diary)) == 12
    assert len(set(lines(diary))) == processes
    assert [path.name for path in tmp_path.iterdir()] == ["results"]


def test_dask_gives_the_serial_results_without_a_shared_disk_though_a_worker_is_lost(
    arguments, serial, diary, tmp_path
):
    pytest.importorskip("distributed")
    port, dask, plugin = free_port(), [sys.executable, "-m", "dask"], shutil.copy(PLUGIN, tmp_path)
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    command = [*QUICK_COMMAND, "run", *arguments, f"plugins=[{plugin}]", f"cluster={address}"]
    with ExitStack() as stack:
        stack.enter_context(started([*dask, "scheduler", f"--port={port}", *local]))
        wait_until(lambda: is_listening(port))
        study = stack.enter_context(started(command, cwd=tmp_path, stderr=None))
        # Workers join only once the study has read its plugin file, and that file is gone.
        wait_until(lambda: any(one.raddr and one.raddr.port == port for one in connections(study)))
        os.remove(plugin)  # noqa: PTH107
        worker = [*dask, "worker", address, "--nthreads=1", "--no-nanny", *local]
        for _ in range(2):
            stack.enter_context(started(worker))
        wait_until(lambda: len(stored(tmp_path / "results")) >= 4 or study.poll() is not None)
        psutil.Process(int(lines(diary)[-1])).parent().kill()
        assert study.wait(100) == 0
        wait_until(lambda: all(map(is_gone, lines(diary))), seconds=20)
    assert results(tmp_path / "results") == serial


def connections(process):
    return psutil.Process(process.pid).net_connections()
