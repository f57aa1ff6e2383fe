"""Runs a study's tasks on the cores of this machine."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

from coxbench.data.text import limits
from coxbench.study.execute.worker import Task, Worker, WorkerSetup
from coxbench.study.store.records import FitRecord

type Batch = tuple[WorkerSetup, list[Task]]

_IDLE_WORKER_BYTES = 300e6
_COPIES_OF_COHORT = 6  # as sent, as loaded, the split's rows, and a fit's own


def default_workers(batches: list[Batch]) -> int:
    """One for each core that this process may use, as far as free memory goes."""
    import joblib

    each = _IDLE_WORKER_BYTES + _COPIES_OF_COHORT * max(len(setup.workload) for setup, _ in batches)
    return max(1, min(joblib.cpu_count(), int(limits.free_memory() / each)))


def run_locally(batches: list[Batch], keep: Callable[[FitRecord], None], count: int, time_limit: float | None) -> None:
    """Hands each fit to `keep` the moment it is done, from the thread that tends its worker."""
    waiting = deque((setup, task) for setup, tasks in batches for task in tasks)
    workers = [Worker() for _ in range(min(count, len(waiting)))]

    def tend(worker: Worker) -> None:
        with closing(worker):
            while True:
                try:
                    setup, task = waiting.popleft()
                except IndexError:
                    return
                for fit in worker.fits(setup, task, time_limit):
                    keep(fit)

    with ThreadPoolExecutor(len(workers)) as threads:
        try:
            for tending in as_completed([threads.submit(tend, worker) for worker in workers]):
                tending.result()
        finally:
            waiting.clear()
            for worker in workers:
                worker.stop()
