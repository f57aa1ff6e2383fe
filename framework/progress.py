"""Progress bars, which show only in a terminal, and a record of the warnings on the way."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


def progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_interactive)


def tracked[Item](items: Iterable[Item], title: str, total: int) -> Iterator[Item]:
    with progress_bar() as bar:
        yield from bar.track(items, total, description=title)


class TransferBar:
    """What pooch takes for a progress bar. It sets `total` before the first chunk."""

    total = 0

    def __init__(self, bar: Progress, title: str) -> None:
        self._bar, self._task = bar, bar.add_task(title, total=None)

    def update(self, size: int) -> None:
        self._bar.update(self._task, advance=size, total=self.total or None)

    def reset(self) -> None:
        self._bar.reset(self._task)

    def close(self) -> None:
        self._bar.refresh()


@contextmanager
def logged_warnings() -> Iterator[list[str]]:
    log, messages = logging.getLogger("coxbench"), list[str]()

    def keep(record: logging.LogRecord) -> bool:
        messages.extend([record.getMessage()] * (record.levelno >= logging.WARNING))
        return True

    log.addFilter(keep)
    try:
        yield messages
    finally:
        log.removeFilter(keep)
