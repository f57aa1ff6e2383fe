"""The largest input that is read. Anything larger is refused before it can exhaust memory."""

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

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def free_memory() -> int:
    """Bytes that this process may still take. psutil sees the host, not a container's limit."""
    limits = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(int(limit) - used for limit in limits if limit.isdigit())])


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
