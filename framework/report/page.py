"""A study's page: which exhibits it has, and in what order."""

import re
from collections.abc import Callable, Iterator
from itertools import zip_longest

import pandas as pd

from coxbench.comparison import words
from coxbench.comparison.cohort_scores import CohortScores
from coxbench.comparison.compare import Comparison
from coxbench.report.sections import about, accuracy, choices, gene_value, held_out, plain_words
from coxbench.report.sections import over_time as curves
from coxbench.report.sections import pathway_tables as pathways
from coxbench.report.sections.run_figures import run_figures
from coxbench.report.shelf import Shelf, filled
from coxbench.report.style import PALETTE, styled
from coxbench.report.view import Exhibit, View
from coxbench.study.store.results import Study

type Maker = Callable[[View], Iterator[Exhibit]]

_OF_RESULTS: dict[str, list[Maker]] = {
    "The genes": [gene_value.information, gene_value.discoveries, gene_value.gain, gene_value.blocks],
    "Across the studies": [held_out.forest, held_out.transfer],
    "Accuracy": [accuracy.deviance, accuracy.differences, accuracy.metrics, accuracy.cost],
    "Over time": [curves.auc_over_time, curves.roc, curves.calibration],
    "Pathways": [pathways.contrasts, pathways.refit_tables, pathways.leading_sets, choices.pathway_stability],
    "Choices": [choices.complexity, choices.gene_stability],
}
_OF_EVERY_COHORT: dict[str, list[Maker]] = {"Record": [about.failures, about.summary, about.settings]}


def render_page(
    study: Study, cohorts: list[CohortScores], comparison: Comparison, reference: str | None
) -> dict[str, bytes]:
    """The content of every file, by its path in the study's folder, report.html first."""
    shelf = Shelf()
    by_name, chapters = {scores.name: scores for scores in cohorts}, []
    views = [
        View(cohort, by_name[cohort.name], comparison, reference) for cohort in study.cohorts if cohort.name in by_name
    ]
    claims = dict.fromkeys(
        label for labels in zip_longest(*(view.ranked for view in views)) for label in labels if label
    )
    palette = dict(zip(claims, range(len(PALETTE)), strict=False))
    folders = _folder_names([cohort.name for cohort in study.cohorts])
    with styled():
        for view in views:
            cohort, folder, view.palette = view.cohort, folders[view.cohort.name], palette
            subject = f"{cohort.name}: {about.size_of(cohort)}."
            sections = {
                heading: [shelf.put(one, folder, subject, view.reference) for make in makers for one in make(view)]
                for heading, makers in ((_OF_RESULTS if view.labels else {}) | _OF_EVERY_COHORT).items()
            }
            shelf.files |= run_figures(view, "figures/runs")
            chapters.append(
                {
                    "id": folder,
                    "name": cohort.name,
                    "size": about.size_of(cohort),
                    "answer": comparison.answers[cohort.name],
                    "plain": plain_words.summary_of(view, comparison.answers[cohort.name]),
                    "flow": " ".join(cohort.flow),
                    "lacking": sum(len(model.failed) + model.missing for model in cohort.models),
                    "sections": {heading: found for heading, found in sections.items() if found},
                }
            )
        across = [
            shelf.put(one, "", one.title) for one in gene_value.learning_curves(study, cohorts, comparison, palette)
        ]
    across += [shelf.put(_ranks(comparison.ranks))] if len(comparison.ranks) else []
    paragraph, papers = about.methods(study)
    html = filled(
        "study.html",
        notices=about.notices(study),
        terms=plain_words.terms_of(study),
        chapters=chapters,
        across=across,
        methods=paragraph,
        papers=papers,
        **about.recipe(study),
    )
    return {"report.html": html} | shelf.files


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
        while folder in ("runs", "ranks", "methods", "con", "prn", "aux", "nul", *folders.values()):
            folder += f"-{len(folders) + 1}"
        folders[name] = folder
    return folders
