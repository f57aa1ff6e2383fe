"""Draws the exhibits, saves their files, and sets them in one page that needs no other file."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

import jinja2
import pandas as pd

from coxbench.comparison import words
from coxbench.comparison.cohort_scores import CohortScores
from coxbench.comparison.compare import Comparison
from coxbench.data.text.export import as_csv
from coxbench.report.sections import about, accuracy, choices, gene_value, held_out
from coxbench.report.sections import over_time as curves
from coxbench.report.sections import pathway_tables as pathways
from coxbench.report.sections.run_figures import run_figures
from coxbench.report.style import rendered, styled
from coxbench.report.view import Exhibit, View
from coxbench.study.store.results import Study

Maker = Callable[[View], Iterator[Exhibit]]

_OF_RESULTS: dict[str, list[Maker]] = {
    "The genes": [gene_value.information, gene_value.discoveries, gene_value.gain, gene_value.blocks],
    "Across the studies": [held_out.forest, held_out.transfer],
    "Accuracy": [accuracy.deviance, accuracy.differences, accuracy.metrics, accuracy.cost],
    "Over time": [curves.auc_over_time, curves.roc, curves.calibration],
    "Pathways": [pathways.contrasts, pathways.refit_tables, pathways.leading_sets, choices.pathway_stability],
    "Choices": [choices.complexity, choices.gene_stability],
}
_OF_EVERY_COHORT: dict[str, list[Maker]] = {"Record": [about.failures, about.summary, about.settings]}
_NUMERIC = re.compile(r"(<= )?[-+]?[\d.,]+(e[-+]\d+)?%?( to \S+| \(\S+ to \S+|/\d+( \(\d+%\))?)?|")
_OPEN_ROWS = 16  # a longer table under a figure starts folded


@dataclass
class _Shelf:
    """The content of each file so far, by its path in the study's folder."""

    files: dict[str, bytes]

    def put(self, exhibit: Exhibit, folder: str = "") -> dict[str, Any]:
        """Keeps an exhibit's files, and returns it as the template takes it."""
        stem = PurePosixPath("figures", folder, exhibit.name).as_posix()
        table, images = as_csv(exhibit.data), rendered(exhibit.figure, stem) if exhibit.figure else {}
        self.files |= {f"{stem}.csv": table} | images
        return {
            "id": f"{folder}-{exhibit.name}".lstrip("-"),
            "path": stem,
            "title": exhibit.title,
            "caption": exhibit.caption,
            "finding": exhibit.finding,
            "image": _embedded(images[f"{stem}.svg"], "image/svg+xml") if images else None,
            "csv": _embedded(table, "text/csv"),
            "table": None if exhibit.shown is None else _cells(exhibit.shown),
            "folded": bool(images) and exhibit.shown is not None and len(exhibit.shown) > _OPEN_ROWS,
        }


def render_page(
    study: Study, cohorts: list[CohortScores], comparison: Comparison, reference: str | None
) -> dict[str, bytes]:
    """The content of every file, by its path in the study's folder, report.html first."""
    shelf = _Shelf({})
    by_name, chapters = {scores.name: scores for scores in cohorts}, []
    folders = _folder_names([cohort.name for cohort in study.cohorts])
    with styled():
        for cohort in (cohort for cohort in study.cohorts if cohort.name in by_name):
            view, folder = View(cohort, by_name[cohort.name], comparison, reference), folders[cohort.name]
            sections = {
                heading: [shelf.put(exhibit, folder) for make in makers for exhibit in make(view)]
                for heading, makers in ((_OF_RESULTS if view.labels else {}) | _OF_EVERY_COHORT).items()
            }
            shelf.files |= run_figures(view, "figures/runs")
            chapters.append(
                {
                    "id": folder,
                    "name": cohort.name,
                    "size": about.size_of(cohort),
                    "answer": comparison.answers[cohort.name],
                    "lacking": sum(len(model.failed) + model.missing for model in cohort.models),
                    "sections": {heading: found for heading, found in sections.items() if found},
                }
            )
        across = [shelf.put(exhibit) for exhibit in gene_value.learning_curves(study, cohorts, comparison)]
    across += [shelf.put(_ranks(comparison.ranks))] if len(comparison.ranks) else []
    paragraph, papers = about.methods(study)
    html = _template().render(
        chapters=chapters,
        across=across,
        methods=paragraph,
        papers=papers,
        version=version("coxbench"),
        **about.recipe(study),
    )
    return {"report.html": html.encode(errors="replace")} | shelf.files


def _ranks(ranks: pd.DataFrame) -> Exhibit:
    caption = "Models ranked by their median test deviance in each cohort; 1 is best. Only those run on all are ranked."
    return Exhibit(
        "ranks", "Across the cohorts", caption, ranks.reset_index(allow_duplicates=True), shown=words.ranks(ranks)
    )


def _folder_names(names: list[str]) -> dict[str, str]:
    """Safe on any file system, and distinct on those that ignore case."""
    folders: dict[str, str] = {}
    for name in names:
        folder = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60] or "cohort"
        while folder in ("runs", "ranks", "methods", *folders.values()):
            folder += f"-{len(folders) + 1}"
        folders[name] = folder
    return folders


def _embedded(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def _cells(table: pd.DataFrame) -> dict[str, Any]:
    rows = [[words.cell(value) for value in row] for row in table.to_numpy(dtype=object)]
    numeric = [all(_NUMERIC.fullmatch(text) for text in column) for column in zip(*rows, strict=True)]
    return {"headings": list(table.columns), "rows": rows, "numeric": numeric}


def _template() -> jinja2.Template:
    home = files("coxbench.report")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (home / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")
