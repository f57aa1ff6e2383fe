"""What a user gets at the end of a run or a sweep."""

from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from coxbench.report import words
from coxbench.report.build import Report
from coxbench.report.scores import Scores
from coxbench.study.results import CohortResults, Study

_METRICS_SHOWN = 3  # what fits in 80 columns
_USUAL_METRICS = ("deviance", "explained", "r2", "lrt_p", "slope", "uno_c")  # all but the first give way to others


def conclude(study: Study, console: Console) -> list[Path]:
    """Print the comparison and write the report. Returns the files to keep in MLflow, which hold no patient's row."""
    if study.results.empty:
        return []
    page, *files = present(Report(study), console)
    return [page, *(file for file in files if file.parent.name == "runs")]


def present(report: Report, console: Console, *, force: bool = False) -> list[Path]:
    comparison, records = report.comparison, {cohort.name: cohort for cohort in report.study.cohorts}
    for scores in report.cohorts:
        _print(console, f"{scores.name}: medians over the splits", _medians(scores, records[scores.name]))
        if len(genes := comparison.genes[comparison.genes["dataset"] == scores.name]):
            _print(
                console,
                f"{scores.name}: change in deviance from adding the genes",
                words.gains(genes).drop(columns="Tied"),
            )
            console.print(Text(words.gains_note(genes), "dim"))
    if len(comparison.ranks):
        _print(console, "Ranks by median deviance", words.ranks(comparison.ranks))
    for name, answer in comparison.answers.items():
        parts = map(words.printable, (f"{name}: {answer.headline}", " ".join(answer.sentences)))
        console.print(Text.assemble("\n", (next(parts), "bold"), " ", next(parts)), soft_wrap=not console.is_terminal)
    paths = report.write(force=force)
    here = Path.cwd()
    console.print(
        Text(f"\nReport: {paths[0].relative_to(here) if paths[0].is_relative_to(here) else paths[0]}"), soft_wrap=True
    )
    return paths


def _medians(scores: Scores, cohort: CohortResults) -> pd.DataFrame:
    present = [name for name in cohort.metrics if name in scores]
    metrics = sorted(present, key=lambda name: name in _USUAL_METRICS[1:])[:_METRICS_SHOWN]
    if "slope" in present and "slope" not in metrics and {"r2", "lrt_p"} & set(metrics):
        metrics.append("slope")
    counts = [(model.label, len(model.fits), len(model.failed)) for model in cohort.models]
    table = pd.DataFrame(counts, columns=["Model", "Splits", "Failed"])
    # Such splits score as the clinical model does, which explains rows that look alike.
    empty = [sum(fit.n_selected == 0 for fit in model.fits.values()) for model in cohort.models]
    if any(count for count, model in zip(empty, cohort.models, strict=True) if model.covariates != "clinical"):
        table["No genes"] = empty
    return table.assign(**{name: table["Model"].map(scores[name].median()) for name in metrics})


def _print(console: Console, title: str, frame: pd.DataFrame) -> None:
    first, *rest = (Text(words.printable(heading)) for heading in frame.columns)
    columns = (Column(heading, justify="right", no_wrap=len(heading) < 16) for heading in rest)
    table = Table(Column(first, overflow="fold"), *columns, box=None, pad_edge=False, header_style="underline")
    for row in frame.to_numpy(dtype=object):
        table.add_row(*(Text(words.cell(value)) for value in row))
    console.print(Text(f"\n{words.printable(title)}", "bold"), table, sep="\n")
