"""Keeps report.html and its files in step with the store."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from coxbench.errors import CoxbenchError
from coxbench.report.comparison import Comparison, compare_cohorts
from coxbench.report.scores import Scores, by_cohort
from coxbench.study.identity import digest, framework_code
from coxbench.study.results import Study
from coxbench.study.store import Store


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Figures make so many objects that collecting garbage would scan the whole study again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass
class Report:
    """A study's comparison, from which the page is written. Hold the store's lock while writing."""

    study: Study
    reference: str | None = None

    def __post_init__(self) -> None:
        if self.study.results.empty:
            raise CoxbenchError("The study has no finished fit yet. Run its command again.")
        self.cohorts: list[Scores] = by_cohort(self.study.results)
        self.comparison: Comparison = compare_cohorts(self.cohorts, self.reference)

    @_collector_paused()
    def write(self, *, force: bool = False) -> list[Path]:
        """Returns its files, report.html first. They are left as they are if nothing has changed."""
        output, store = self.study.output, Store(self.study.output)
        assert output
        state = digest([self.study.fingerprint, self.reference, framework_code("report")])
        last = store.read("report") or {"state": None, "files": []}
        earlier = [output / name for name in last["files"]]
        if not force and last["state"] == state and all(path.is_file() for path in earlier):
            return earlier
        from coxbench.report.page import write_page  # late, since an unchanged study needs no matplotlib

        store.write("report", last | {"state": None})
        paths = write_page(self.study, self.cohorts, self.comparison, self.reference)
        # Only what an earlier report wrote is removed: the folder may hold the user's own figures too.
        for path in set(earlier) - set(paths):
            if path.resolve().is_relative_to(output / "figures"):
                path.unlink(missing_ok=True)
        store.write("report", {"state": state, "files": [path.relative_to(output).as_posix() for path in paths]})
        return paths
