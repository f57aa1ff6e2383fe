"""Runs a study's tasks on a dask.distributed cluster. Its workers need coxbench, but no shared disk."""

import logging
import pickle
import queue
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from coxbench.errors import CoxbenchError
from coxbench.study.pool import Batch
from coxbench.study.records import Fit
from coxbench.study.scoring import reason_for
from coxbench.study.worker import Shipment, Task, Worker

_CONNECT_SECONDS = 10


class _Station:
    """A cohort on a Dask worker, with a process for each thread that has worked on it.

    Dask drops it once the study ends or its client is gone, and those processes end with it.
    """

    def __init__(self, shipment: Shipment) -> None:
        self.shipment = shipment
        self.workers: dict[int, Worker] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Station, (self.shipment,)

    def __sizeof__(self) -> int:
        return len(self.shipment.workload)


def run_on_cluster(batches: list[Batch], keep: Callable[[Fit], None], address: str, time_limit: float | None) -> None:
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
        arrivals = Queue(client=client)
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        tasks = {}
        for shipment, batch in batches:
            station = client.submit(_Station, shipment, key=f"cohort-{shipment.id}")
            for task in batch:
                key = f"split-{shipment.id}-{task.split}"
                future = client.submit(_fit, station, task, time_limit, arrivals.name, key=key)
                future.add_done_callback(ended.put)
                tasks[future] = task
        try:
            _gather(tasks, ended, arrivals, keep)
        finally:
            with suppress(OSError, RuntimeError):
                arrivals.close()


def _gather(
    tasks: dict[Any, Task], ended: "queue.SimpleQueue[Any]", arrivals: Any, keep: Callable[[Fit], None]
) -> None:
    from distributed import KilledWorker

    seen: set[tuple[str, int]] = set()

    def keep_new(fit: Fit) -> None:
        # Dask starts a task again when its worker is lost, so a fit can come twice.
        if (fit.key, fit.split) not in seen:
            seen.add((fit.key, fit.split))
            keep(fit)

    try:
        while tasks:
            done = [ended.get() for _ in range(ended.qsize())]
            with suppress(TimeoutError):
                keep_new(pickle.loads(arrivals.get(timeout=0.2)))
            for message in arrivals.get(batch=True):
                keep_new(pickle.loads(message))
            for future in done:
                task = tasks.pop(future)
                try:
                    future.result()
                except KilledWorker:
                    for key in task.keys:
                        keep_new(Fit(key, task.split, "Dask lost every worker that took this split."))
                future.release()
    except CoxbenchError:
        raise
    except Exception as error:
        raise CoxbenchError(f"The study on the cluster stopped. {reason_for(error)}") from error


def _fit(station: _Station, task: Task, time_limit: float | None, arrivals: str) -> None:
    from distributed import Queue, get_client

    sent = Queue(arrivals, client=get_client())
    try:
        worker = station.workers.setdefault(threading.get_ident(), Worker())
        for fit in worker.fits(station.shipment, task, time_limit):
            sent.put(pickle.dumps(fit))
    finally:
        sent.close()
