import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil
from faulty_plugin import toy_cohort

import coxbench

PLUGIN = Path(__file__).with_name("faulty_plugin.py")
TOY = [f"plugins=[{PLUGIN}]", "dataset=toy", "method=faulty", "metrics=[cindex]"]
COMMAND = [sys.executable, "-m", "coxbench.cli"]
# The same without the report, whose figures take longer than these studies.
NO_REPORT = "import sys; from coxbench.cli import main; raise SystemExit(main([*sys.argv[1:], 'report=false']))"
QUICK_COMMAND = [sys.executable, "-c", NO_REPORT]


def run(*arguments, status=0, command=QUICK_COMMAND, **options):
    done = subprocess.run([*command, "run", *arguments], capture_output=True, text=True, timeout=200, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def study(methods, cohort=None, **options):
    options = {
        "splits": 3,
        "workers": 0,
        "tracking": False,
        "report": False,
        "added_value": False,
        "metrics": [],
    } | options
    return coxbench.run_study(cohort or toy_cohort(), methods, **options)


def results(output):
    """results.csv as text, without the times."""
    return pd.read_csv(Path(output) / "results.csv", dtype=str).drop(columns="seconds").to_csv(index=False)


def stored(output):
    return {path: path.read_bytes() for path in Path(output).glob("store/fits/*/*.json")}


def lines(diary):
    return Path(diary).read_text().split() if Path(diary).exists() else []


def wait_until(condition, seconds=200):
    start = time.monotonic()
    while not condition():
        waited = time.monotonic() - start
        assert waited < seconds, "timed out"
        time.sleep(min(0.005 + waited / 50, 0.05))


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def started(command, **options):
    """A process that is ended, with its children, when the block is left."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
