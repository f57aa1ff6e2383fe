"""The largest input that is read. Anything larger is refused before it can exhaust memory."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from coxbench.errors import CoxbenchError

MAX_PATIENTS = 100_000
MAX_FEATURES = 2_000_000
# Memory taken at the peak of loading, by each thing read.
BYTES_PER_NUMBER = 32
BYTES_PER_TEXT_CELL = 160
BYTES_PER_CHARACTER = 4
BYTES_PER_PARQUET_COLUMN = 15_000

_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def free_memory() -> int:
    """Bytes that this process may still take. psutil sees the host, not the limit of a container, job or `ulimit`."""
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available, *(limit - used.rss for limit in _group_limits())]
    if hasattr(psutil, "RLIMIT_AS"):
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, getattr(used, "data", used.rss))):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - taken)
    return max(min(free), 0)


def _group_limits() -> Iterator[int]:
    """Of this process's control group and those above it, which is where SLURM sets a job's."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                path = _GROUPS / controllers / folder / ("memory.limit_in_bytes" if controllers else "memory.max")
                if os.access(path, os.R_OK) and (limit := path.read_text().strip()).isdigit():
                    yield int(limit)


def check_memory(needed: float, source: str) -> None:
    if needed > (free := free_memory()):
        raise CoxbenchError(
            f"{source} is too large: reading it takes about {needed / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:,.1f} GB is free. Keep fewer features, or use a larger machine."
        )


def check_cohort(patients: int, features: int, source: str) -> None:
    if patients > MAX_PATIENTS or features > MAX_FEATURES:
        raise CoxbenchError(
            f"{source} is too large: the limits are {MAX_PATIENTS:,} patients and {MAX_FEATURES:,} features."
        )


def check_table(rows: int, columns: int, source: str, bytes_per_cell: int = BYTES_PER_NUMBER) -> None:
    """Refuse a table that is too large whichever way round it lies."""
    headings = 100  # room for titles, headers and annotation
    check_cohort(min(rows, columns) - headings, max(rows, columns) - headings, source)
    check_memory(rows * columns * bytes_per_cell, source)
