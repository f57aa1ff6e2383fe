"""What the parts of the page are made from, and what each of them hands back."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from matplotlib.figure import Figure

from coxbench import registry
from coxbench.errors import CoxbenchError
from coxbench.metrics import Prediction
from coxbench.report.comparison import Comparison
from coxbench.report.scores import Scores
from coxbench.report.style import PALETTE
from coxbench.study.records import Fit
from coxbench.study.results import CohortResults, ModelResults

KINDS = ("clinical", "genomic", "combined")


@dataclass
class Exhibit:
    """A figure or a table on the page. `data` is saved as `name`.csv, and `shown` is printed on the page.

    finding: sentences that belong at the top of the page too.
    """

    name: str
    title: str
    caption: str
    data: pd.DataFrame
    figure: Figure | None = None
    shown: pd.DataFrame | None = None
    finding: str = ""


class View:
    """One cohort. `models` are those with a result, by label, in the order asked for within each kind."""

    def __init__(self, cohort: CohortResults, scores: Scores, comparison: Comparison, reference: str | None) -> None:
        self.cohort, self.scores, self.reference = cohort, scores, scores.reference(reference)
        self.genes = comparison.genes[comparison.genes["dataset"] == cohort.name]
        self.differences = comparison.differences[comparison.differences["dataset"] == cohort.name]
        ordered = sorted(cohort.models, key=lambda model: KINDS.index(model.covariates))
        self.models = {model.label: model for model in ordered if model.label in scores.ranking}
        self.labels = list(self.models)

    def fits(self, label: str) -> list[Fit]:
        return [fit for fit in self.models[label].fits.values() if fit.ok]

    @cached_property
    def predictions(self) -> dict[str, list[Prediction]]:
        """By label, in the order of `fits`."""
        return {label: [self.cohort.prediction(fit) for fit in self.fits(label)] for label in self.labels}

    def featured(self, among: list[str]) -> list[str]:
        """As many as colours tell apart: the reference and its baseline, then the best. Controls stay grey."""
        baseline = self.reference and self.scores.models.at[self.reference, "baseline"]
        ranking = [label for label in self.scores.ranking.index if label in among]
        plain = [label for label in ranking if not step_changes(self.models[label])]
        ranked = dict.fromkeys([self.reference, baseline, *(plain or ranking)])
        return [str(label) for label in ranked if label in among][: len(PALETTE)]

    @cached_property
    def columns(self) -> dict[str, str]:
        """The metric behind each column of scores that has a value. Its plugin need not be installed any more."""
        found = dict.fromkeys(column for label in self.labels for fit in self.fits(label) for column in fit.scores)
        names = sorted(self.cohort.metrics, key=len, reverse=True)
        return {
            column: next((name for name in names if f"{column.partition(' (')[0]}_".startswith(f"{name}_")), column)
            for column in found
            if column in self.scores
        }

    def horizons(self, metric: str) -> dict[float, str]:
        """The columns of a metric that is taken at several times, by time."""
        times = {}
        for column in (column for column, name in self.columns.items() if name == metric):
            with suppress(ValueError):
                times[float(column.removeprefix(f"{metric}_"))] = column
        return dict(sorted(times.items()))

    @cached_property
    def horizon(self) -> float | None:
        """The time for what is shown at one time: five years if it is among the horizons, or else their middle."""
        times = list(self.horizons("auc")) or self.cohort.horizons
        five_years = {"years": 5, "months": 60, "days": 5 * 365.25}.get(self.cohort.time_unit or "")
        return five_years if five_years in times else times[len(times) // 2] if times else None

    def when(self, time: float) -> str:
        return f"{time:g} {self.cohort.time_unit}" if self.cohort.time_unit else f"time {time:g}"


def higher_is_better(metric: str) -> bool | None:
    with suppress(CoxbenchError):
        return registry.lookup("metric", metric).higher_is_better
    return None


def has_pathways(model: ModelResults) -> bool:
    return "pathways" in model.settings or any(fit.pathways for fit in model.fits.values())


def step_changes(model: ModelResults) -> set[str]:
    """The settings that make a pathway model an ablation or a control."""
    settings = {name.removeprefix("pathways."): value for name, value in model.settings.items()}
    switches = {"shuffle": True, "screen_genes": False, "clusters": False, "threshold": 0}
    return {name for name, value in switches.items() if settings.get(name) == value and has_pathways(model)}
