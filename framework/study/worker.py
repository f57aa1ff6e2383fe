"""A worker process, and the handle by which a study feeds it, times it and replaces it."""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from coxbench import registry
from coxbench.errors import CoxbenchError
from coxbench.study.identity import module_code
from coxbench.study.records import Fit
from coxbench.study.scoring import reason_for

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
_STARTS = 3
_PR_SET_PDEATHSIG = 1


@dataclass(eq=False)
class Shipment:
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
        self._process: subprocess.Popen[bytes] | None = None
        self._loaded = ""
        self._stopped = False

    def fits(self, shipment: Shipment, task: Task, time_limit: float | None) -> Iterator[Fit]:
        left = list(task.keys)
        while left and (process := self._ready(shipment)):
            _send(process.stdin, Task(task.split, left))
            while left:
                start = time.monotonic()
                fit = _receive_within(process, time_limit)
                key = left.pop(0)
                if fit is None:
                    seconds = time.monotonic() - start
                    reason = _cause_of_death(process, seconds, time_limit)
                    if not self._stopped:
                        yield Fit(key, task.split, reason, seconds=round(seconds, 6))
                    break
                yield fit

    def stop(self) -> None:
        """For good, and from any thread. The fit in hand is dropped, not failed."""
        self._stopped = True
        if self._process:
            _kill(self._process)

    def close(self) -> None:
        if self._process:
            _kill(self._process)
            with suppress(BrokenPipeError), self._process:
                pass  # leaving the block closes the pipes and waits

    def _ready(self, shipment: Shipment) -> "subprocess.Popen[bytes] | None":
        for _ in range(_STARTS):
            if self._stopped:
                return None
            if self._process is None or self._process.poll() is not None:
                self.close()
                self._process, self._loaded = _start(), ""
            if self._loaded != shipment.id:
                _send(self._process.stdin, shipment)
                if problem := _receive_within(self._process, None):
                    raise CoxbenchError(f"A worker could not load the study. {problem}")
                if problem is None:
                    continue
                self._loaded = shipment.id
            return None if self._stopped else self._process
        raise CoxbenchError("Workers keep dying as they load the cohort. If memory is short, lower workers=.")


def _start() -> "subprocess.Popen[bytes]":
    one_thread = {f"{library}_NUM_THREADS": "1" for library in _THREAD_LIMITS}
    # With this process's import path, a class from a user's own module unpickles there too.
    program = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve({os.getpid()})"
    return subprocess.Popen(
        [sys.executable, "-c", program, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | one_thread,
        start_new_session=True,  # Ctrl-C goes to the study alone, which then stops its workers
    )


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    with suppress(BrokenPipeError):  # the next read tells of the death
        pickle.dump(message, pipe, protocol=5)
        pipe.flush()


def _receive_within(process: "subprocess.Popen[bytes]", seconds: float | None) -> Any:
    """The worker's next message, or None once it is dead."""
    assert process.stdout
    timer = threading.Timer(min(seconds or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), _kill, [process])
    timer.daemon = True
    timer.start()
    try:
        return pickle.load(process.stdout)
    except (EOFError, pickle.UnpicklingError):
        _kill(process)
        process.wait()
        return None
    finally:
        timer.cancel()


def _cause_of_death(process: "subprocess.Popen[bytes]", seconds: float, time_limit: float | None) -> str:
    if time_limit and seconds >= time_limit:
        return f"It ran past the time limit of {time_limit:g} s (time_limit=)."
    if process.returncode >= 0:
        return f"Its worker died with exit status {process.returncode}."
    hint = ", as when memory runs out" if -process.returncode == signal.SIGKILL else ""
    return f"Its worker died of signal {-process.returncode} ({signal.strsignal(-process.returncode)}){hint}."


def _kill(process: "subprocess.Popen[bytes]") -> None:
    if process.returncode is None and os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)  # with whatever the method has started
    process.kill()


def serve(parent: int) -> None:
    """The worker's side: answers a `Shipment` with a problem or "", and a `Task` with each fit in turn."""
    _die_with(parent)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a method prints must not land among the replies
    sys.stdout = sys.stderr
    while requests.peek(1):
        request = pickle.load(requests)
        if isinstance(request, Shipment):
            try:
                workload = _unpacked(request)
                _send(replies, "")
            except Exception as error:
                _send(replies, reason_for(error))
        else:
            for fit in workload.fits(request.split, request.keys):
                _send(replies, fit)


def _unpacked(shipment: Shipment) -> Any:
    for name, source in shipment.plugins.items():
        if (path := Path(name)).name in {loaded.name for loaded in registry.plugin_files()}:
            continue
        if not (path.is_file() and path.read_bytes() == source):  # another machine, or edited since
            path = Path(tempfile.mkdtemp(prefix="coxbench-")) / path.name
            path.write_bytes(source)
        registry.add_plugin_file(path)
    for module, expected in shipment.code.items():
        if module_code(import_module(module).__name__) != expected:
            raise CoxbenchError(f"Its copy of {module} is not the one that the study started with. Make them the same.")
    return pickle.loads(shipment.workload)


def _die_with(parent: int) -> None:
    """No worker outlives its study, even one ended by `kill -9`."""
    if sys.platform == "linux":  # the kernel's signal also reaches a fit that hangs holding the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
