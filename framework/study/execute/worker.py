"""A worker process, and the handle by which a study feeds it, times it and replaces it."""

import multiprocessing
import os
import pickle
import signal
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from coxbench import registry
from coxbench.errors import CoxbenchError
from coxbench.study.execute.processes import WORKER, process_for
from coxbench.study.keys import module_code
from coxbench.study.scoring import reason_for
from coxbench.study.store.records import FitRecord

_STARTS = 3
_SIGKILL = 9  # which has no name on Windows
_LOST = (TimeoutError, CancelledError, RuntimeError)  # loky's errors for a dead or stopped worker are RuntimeErrors

_in_worker: dict[str, Any] = {}


@dataclass(eq=False)
class WorkerSetup:
    """A pickled `Workload`, and the code behind it.

    plugins: the content of each loose plugin file, by path.
    code: by module, the digest that a worker's own copy must have, or its fits would get the wrong key.
    """

    workload: bytes = field(repr=False)
    plugins: dict[str, bytes] = field(repr=False)
    code: dict[str, str] = field(repr=False)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Task:
    """The models, by key, that one split still lacks."""

    split: int
    keys: list[str]


class Worker:
    """Fits in a process of its own, so that a hang or a crash costs one fit. Serves one thread."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._process: Any = None
        self._loaded = ""
        self._stopped = False

    def fits(self, setup: WorkerSetup, task: Task, time_limit: float | None) -> Iterator[FitRecord]:
        begun = False
        for position, key in enumerate(task.keys):
            if not begun and not self._ready(setup):
                return
            start, rest = time.monotonic(), None if begun else Task(task.split, task.keys[position:])
            try:
                fit, begun = self._executor.submit(_next_fit, rest).result(time_limit and min(time_limit, 1e6)), True
            except _LOST as error:
                self.close()
                if self._stopped:
                    return
                reason = _cause_of_death(self._process, time_limit if isinstance(error, TimeoutError) else None)
                fit, begun = FitRecord(key, task.split, reason, seconds=round(time.monotonic() - start, 6)), False
            yield fit

    def stop(self) -> None:
        """For good, and from any thread. The fit in hand is dropped, not failed."""
        self._stopped = True
        self.close()

    def close(self) -> None:
        if executor := self._executor:
            executor.shutdown(kill_workers=True)
        self._loaded = ""

    def _ready(self, setup: WorkerSetup) -> bool:
        for _ in range(_STARTS):
            if self._stopped or (self._loaded == setup.id and self._process.is_alive()):
                return not self._stopped
            if not (self._loaded and self._process.is_alive()):
                self._executor = process_for(WORKER)
            try:
                pid = self._executor.submit(_load, setup).result()
                self._process = {child.pid: child for child in multiprocessing.active_children()}[pid]
                self._loaded = setup.id
                return not self._stopped
            except (*_LOST, KeyError):
                self.close()
        raise CoxbenchError("Workers keep dying as they load the cohort. If memory is short, lower workers=.")


def _cause_of_death(process: Any, time_limit: float | None) -> str:
    if time_limit:
        return f"It ran past the time limit of {time_limit:g} s (time_limit=)."
    if (status := process.exitcode or 0) >= 0:
        return f"Its worker died with exit status {status}."
    hint = ", as when memory runs out" if -status == _SIGKILL else ""
    return f"Its worker died of signal {-status} ({signal.strsignal(-status)}){hint}."


def _load(setup: WorkerSetup) -> int:
    _in_worker.clear()
    try:
        _in_worker["workload"] = _unpacked(setup)
    except Exception as error:
        raise CoxbenchError(f"A worker could not load the study. {reason_for(error)}") from None
    return os.getpid()


def _next_fit(task: Task | None) -> FitRecord:
    """The first fit of a new task, or the next of the one in hand."""
    if task:
        _in_worker.pop("fits", None)  # which ends the last split's shared work
        _in_worker["fits"] = _in_worker["workload"].fits(task.split, task.keys)
    return next(_in_worker["fits"])


def _unpacked(setup: WorkerSetup) -> Any:
    for name, source in setup.plugins.items():
        if (path := Path(name)).name in {loaded.name for loaded in registry.plugin_files()}:
            continue
        if not (path.is_file() and path.read_bytes() == source):  # another machine, or edited since
            path = Path(tempfile.mkdtemp(prefix="coxbench-")) / path.name
            path.write_bytes(source)
        registry.add_plugin_file(path)
    for module, expected in setup.code.items():
        if module_code(import_module(module).__name__) != expected:
            raise CoxbenchError(f"Its copy of {module} is not the one that the study started with. Make them the same.")
    return pickle.loads(setup.workload)
