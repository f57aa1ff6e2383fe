"""What a user gets at the end of a run or a sweep."""

from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from coxbench.study.results import CohortResults, Study


def conclude(study: Study, console: Console) -> list[Path]:
    """Print the comparison. Returns the files to keep in MLflow, which hold no patient's row."""
    for cohort in study.cohorts:
        console.print(_medians(study, cohort))
    return []


def _medians(study: Study, cohort: CohortResults) -> Table:
    rows = study.results[study.results["dataset"] == cohort.name]
    metrics = [name for name in cohort.metrics if name in rows][:4]
    table = Table("model", "splits", "failed", *metrics, title=Text(f"{cohort.name}: medians"), box=None)
    for model in cohort.models:
        medians = rows.loc[rows["label"] == model.label, metrics].astype(float).median()
        counts = (str(len(model.fits)), str(len(model.failed)))
        table.add_row(Text(model.label), *counts, *(f"{median:.3f}" for median in medians))
    return table
