"""Keeps report.html and its files in step with the store."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coxbench.comparison.cohort_scores import CohortScores, by_cohort
from coxbench.comparison.compare import Comparison, compare_cohorts
from coxbench.errors import CoxbenchError, some
from coxbench.study.keys import digest, framework_code
from coxbench.study.store.folder import Store
from coxbench.study.store.results import Study
from coxbench.writing import write_files

log = logging.getLogger("coxbench")


@dataclass
class Report:
    """A study's comparison, from which the page is written. Hold the store's lock while writing."""

    study: Study
    reference: str | None = None

    def __post_init__(self) -> None:
        if self.study.results.empty:
            raise CoxbenchError("The study has no finished fit yet. Run its command again.")
        self.cohorts: list[CohortScores] = by_cohort(self.study)
        self.comparison: Comparison = compare_cohorts(self.cohorts, self.reference)

    def write(self, *, force: bool = False) -> list[Path]:
        """Returns its files, report.html first. They are left as they are if nothing has changed."""
        output, store = self.study.output, Store(self.study.output)
        assert output
        state = digest([self.study.fingerprint, self.reference, framework_code("report", "comparison")])
        last: dict[str, Any] = {"state": None, "files": []} | (store.read("report") or {})
        earlier = [output / name for name in last["files"]]
        if not force and last["state"] == state and all(path.is_file() for path in earlier):
            return earlier
        from coxbench.report.page import render_page  # late, since an unchanged study needs no matplotlib

        contents = render_page(self.study, self.cohorts, self.comparison, self.reference)
        # The folder may hold the user's own figures too. Ours are on record, or else named by the last page.
        store.claim()
        page = (output / "report.html").read_text("utf-8", "replace") if (output / "report.html").exists() else ""
        ours = {"report.html", *last["files"]} | {name for name in contents if name.startswith("figures/runs/")}
        named = set() if last["files"] else set(re.findall(r"· (figures/\S+)\.csv", page))
        theirs = [name for name in contents if (output / name).exists() and name not in ours and name[:-4] not in named]
        if theirs:
            log.warning("Left alone, since coxbench did not write them: %s. The page has its own.", some(theirs))
        contents = {name: content for name, content in contents.items() if name not in theirs}
        store.write("report", {"state": None, "files": list(dict.fromkeys([*last["files"], *contents]))})
        write_files(output, contents)
        for path in set(earlier) - {output / name for name in contents}:
            if path.resolve().is_relative_to(output / "figures"):
                path.unlink(missing_ok=True)
        store.write("report", {"state": state, "files": list(contents)})
        return [output / name for name in contents]
