"""Starts a study's processes, and ties them to it. It imports little, so that both happen at once."""

import ctypes
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from loky import ProcessPoolExecutor

WORKER = ("coxbench.study.execute.workload", "coxbench.models.method")
TRACKER = ("coxbench.study.tracking.mirror", "mlflow.store.tracking.sqlalchemy_store")

_PR_SET_PDEATHSIG = 1
_THREADS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "NUMBA_NUM", "VECLIB_MAXIMUM")
_ENVIRONMENT = {f"{library}_THREADS": "1" for library in _THREADS} | {
    "LOKY_MAX_MEMORY_LEAK_SIZE": str(2**60),  # loky would take a loaded cohort for a leak, and restart
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": os.environ.get("MLFLOW_LOGGING_LEVEL", "WARNING"),  # read as MLflow is imported
}

_ahead: dict[tuple[str, ...], Any] = {}


def process_for(role: tuple[str, ...]) -> Any:
    """An executor of one process, which begins by importing the modules of its role."""
    if executor := _ahead.pop(role, None):
        return executor
    executor = ProcessPoolExecutor(1, initializer=die_with, initargs=(os.getpid(),), env=_ENVIRONMENT)
    executor.submit(_prepare, role)
    return executor


@contextmanager
def started_ahead(output: object, is_local: bool, tracking: bool) -> Iterator[None]:
    """Those that a new study is sure to need. Their imports take seconds, which can pass while it is planned."""
    is_new = is_local and not (output and Path(str(output), "store").expanduser().exists())
    is_safe = threading.current_thread() is threading.main_thread()  # a process dies with the thread that started it
    roles = [WORKER, *[TRACKER] * bool(output and tracking)] if is_new and is_safe else []
    _ahead.update({role: process_for(role) for role in roles})
    try:
        yield
    finally:
        for unused in filter(None, (_ahead.pop(role, None) for role in roles)):
            unused.shutdown(kill_workers=True)


def _prepare(role: tuple[str, ...]) -> None:
    gc.set_threshold(100_000)  # imports, numba and MLflow make millions of objects that are no garbage
    if role == TRACKER and hasattr(os, "nice"):
        os.nice(10)  # nothing waits for it until the report is drawn
    for module in role:
        import_module(module)


def die_with(parent: int) -> None:
    """loky's workers would outlive a study that is ended by `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the study, which then stops its workers
    if sys.platform == "linux":  # the kernel's signal also reaches a fit that hangs holding the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        if os.name == "nt":  # where an orphan keeps its parent's id
            import psutil

            psutil.wait_procs([psutil.Process(parent)])
        while os.name != "nt" and os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
