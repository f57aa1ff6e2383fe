"""What a user gets at the end of a run or a sweep."""

import pandas as pd
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from coxbench.comparison import words
from coxbench.comparison.cohort_scores import CohortScores
from coxbench.metrics import declared
from coxbench.report.build import Report
from coxbench.study.store.results import CohortResults

_METRICS_SHOWN = 3  # what fits in 80 columns


def present(report: Report) -> None:
    console = Console(highlight=False)
    comparison, records = report.comparison, {cohort.name: cohort for cohort in report.study.cohorts}
    for scores in report.cohorts:
        _print(console, f"{scores.name}: medians over the splits", _medians(scores, records[scores.name]))
        gains, genes = (table[table["dataset"] == scores.name] for table in (comparison.gains, comparison.genes))
        if len(gains):
            _print(console, f"{scores.name}: change from adding the genes", words.gains(gains, genes, brief=True))
            console.print(Text(words.printable(words.gains_note(gains, genes)), "dim"))
    if len(comparison.ranks):
        _print(console, "Ranks by median deviance", words.ranks(comparison.ranks))
    for name, answer in comparison.answers.items():
        console.print(Text(f"\n{words.printable(name)}: {answer.verdict}", "bold"))
        for line in (answer.headline, *answer.sentences):
            console.print(Text(words.printable(line)), soft_wrap=True)


def _medians(scores: CohortScores, cohort: CohortResults) -> pd.DataFrame:
    present = [name for name in cohort.metrics if name in scores]
    metrics = sorted(present, key=lambda name: declared(name).display != "headline")[:_METRICS_SHOWN]
    metrics = list(dict.fromkeys([*metrics, *(other for name in metrics for other in declared(name).shown_with)]))
    counts = [(model.label, len(model.fits), len(model.failed)) for model in cohort.models]
    table = pd.DataFrame(counts, columns=["Model", "Splits", "Failed"])
    # Such splits score as the clinical model does, which explains rows that look alike.
    empty = [sum(fit.n_selected == 0 for fit in model.fits.values()) for model in cohort.models]
    if any(count for count, model in zip(empty, cohort.models, strict=True) if model.covariates != "clinical"):
        table["No genes"] = empty
    return table.assign(**{name: table["Model"].map(scores[name].median()) for name in metrics if name in scores})


def _print(console: Console, title: str, frame: pd.DataFrame) -> None:
    first, *rest = (Text(words.printable(heading)) for heading in frame.columns)
    columns = (Column(heading, justify="right", no_wrap=len(heading) < 18) for heading in rest)
    table = Table(Column(first, overflow="fold"), *columns, box=None, pad_edge=False, header_style="underline")
    for row in frame.to_numpy(dtype=object):
        table.add_row(*(Text(words.cell(value)) for value in row))
    console.print(Text(f"\n{words.printable(title)}", "bold"), table, sep="\n")
