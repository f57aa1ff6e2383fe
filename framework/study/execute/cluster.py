"""Runs a study's tasks on a dask.distributed cluster. Its workers need coxbench, but no shared disk."""

import logging
import multiprocessing
import pickle
import queue
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from coxbench.errors import CoxbenchError
from coxbench.study.execute.pool import Batch
from coxbench.study.execute.worker import Task, Worker, WorkerSetup
from coxbench.study.scoring import reason_for
from coxbench.study.store.records import FitRecord

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1
_WATCH_SECONDS = 1
_IDLE_SECONDS = 3

# On a Dask worker: the processes that await a next split, by setup and thread.
_idle: dict[tuple[str, int], tuple[Worker, threading.Timer]] = {}


def run_on_cluster(
    batches: list[Batch], keep: Callable[[FitRecord], None], address: str, time_limit: float | None
) -> None:
    """Hands each fit to `keep` as it arrives."""
    try:
        from distributed import Client, Queue
    except ImportError:
        raise CoxbenchError("cluster= needs Dask: pip install 'coxbench[dask]'.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False, direct_to_workers=False)
    except (OSError, ValueError) as error:
        raise CoxbenchError(f"No Dask scheduler answers at {address}: {error}") from None
    with client, warnings.catch_warnings():
        # The scheduler is meant to hold each cohort: it can then supply workers that join or restart.
        warnings.filterwarnings("ignore", "Sending large graph")
        if not client.nthreads():
            logging.getLogger("coxbench").info("Waiting for workers to join %s.", address)
        arrivals, tasks = Queue(client=client), {}
        try:
            for setup, batch in batches:
                sent = client.submit(pickle.loads, pickle.dumps(setup), key=f"cohort-{setup.id}")
                for task in batch:
                    key = f"split-{setup.id}-{task.split}"
                    tasks[client.submit(_fit, sent, task, time_limit, arrivals.name, client.id, key=key)] = task
            for fit in _arriving(tasks, arrivals):
                keep(fit)
        finally:
            with suppress(OSError, RuntimeError):
                arrivals.close()


def _arriving(tasks: dict[Any, Task], arrivals: Any) -> Iterator[FitRecord]:
    from distributed import KilledWorker

    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in tasks:
        future.add_done_callback(ended.put)
    seen: set[tuple[str, int]] = set()
    try:
        while tasks:
            time.sleep(_POLL_SECONDS)
            done = [ended.get() for _ in range(ended.qsize())]  # first, so that all their fits are in the queue
            fits = [pickle.loads(message) for message in arrivals.get(batch=True)]
            lost = [future for future in done if future.status == "error" and type(future.exception()) is KilledWorker]
            for task in (tasks[future] for future in lost):
                fits += [
                    FitRecord(key, task.split, "Dask lost every worker that took this split.") for key in task.keys
                ]
            for fit in fits:
                # Dask starts a task again when its worker is lost, so a fit can come twice.
                if (fit.key, fit.split) not in seen:
                    seen.add((fit.key, fit.split))
                    yield fit
            for future in done:
                if future.status != "finished" and future not in lost:
                    future.result()
                del tasks[future]
                future.release()
    except Exception as error:
        raise CoxbenchError(f"The study on the cluster stopped. {reason_for(error)}") from error


def _fit(setup: WorkerSetup, task: Task, time_limit: float | None, arrivals: str, study: str) -> None:
    """Runs in a thread of a Dask worker."""
    from distributed import Queue, get_client

    sent = Queue(arrivals, client=get_client())
    multiprocessing.current_process().daemon = False  # as a nanny's child it could start no process of its own
    try:
        with _borrowed(setup) as worker, _stopped_without(worker, study):
            for fit in worker.fits(setup, task, time_limit):
                sent.put(pickle.dumps(fit))
    finally:
        sent.close()


@contextmanager
def _borrowed(setup: WorkerSetup) -> Iterator[Worker]:
    """A process that outlasts its task by a moment, so that the next split need not start another."""
    place = (setup.id, threading.get_ident())

    def retire() -> None:
        if waiting := _idle.pop(place, None):
            waiting[0].close()

    worker, timer = _idle.pop(place, None) or (Worker(), None)
    if timer:
        timer.cancel()
    try:
        yield worker
    except BaseException:
        worker.close()
        raise
    timer = threading.Timer(_IDLE_SECONDS, retire)
    _idle[place] = worker, timer
    timer.start()


@contextmanager
def _stopped_without(worker: Worker, study: str) -> Iterator[None]:
    """Dask lets a running task go on after its client has gone, even one that hangs."""
    from distributed import get_client

    client, finished, abandoned = get_client(), threading.Event(), threading.Event()

    def watch() -> None:
        while not finished.wait(_WATCH_SECONDS):
            if any(event["action"] == "remove-client" for _, event in client.get_events(study)):
                abandoned.set()
                worker.stop()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
    if abandoned.is_set():
        raise CoxbenchError("The split was cancelled.")  # and its stopped worker must not serve another
