"""What the parts of the page are made from, and what each of them hands back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd
from matplotlib.figure import Figure

from coxbench.comparison.cohort_scores import CohortScores
from coxbench.comparison.compare import Comparison
from coxbench.data.units import spoken
from coxbench.metrics import Metric, Prediction, declared, metric_of
from coxbench.metrics.horizons import main_horizon
from coxbench.report.style import MUTED, PALETTE
from coxbench.study.store.records import FitRecord
from coxbench.study.store.results import CohortResults

KINDS = ("clinical", "genomic", "combined")


@dataclass
class Exhibit:
    """A figure or a table on the page. `data` is saved as `name`.csv, and `shown` is printed on the page.

    finding: sentences that belong at the top of the page too.
    terms: what the words that first appear here mean.
    reference: what its figure compares with, if not the page's reference.
    """

    name: str
    title: str
    caption: str
    data: pd.DataFrame
    figure: Figure | None = None
    shown: pd.DataFrame | None = None
    finding: str = ""
    terms: dict[str, str] = field(default_factory=dict)
    reference: str | None = None


class View:
    """One cohort. `models` are those with a result, by label, in the order asked for within each kind."""

    def __init__(
        self, cohort: CohortResults, scores: CohortScores, comparison: Comparison, reference: str | None
    ) -> None:
        self.cohort, self.scores, self.reference = cohort, scores, scores.reference(reference)
        self.lead = comparison.answers[cohort.name].label
        self.genes = comparison.genes[comparison.genes["dataset"] == cohort.name]
        self.gains = comparison.gains[comparison.gains["dataset"] == cohort.name]
        self.differences = comparison.differences[comparison.differences["dataset"] == cohort.name]
        ordered = sorted(cohort.models, key=lambda model: KINDS.index(model.covariates))
        self.models = {model.label: model for model in ordered if model.label in scores.ranking}
        self.labels = list(self.models)
        self.palette: dict[str, int] = {}  # the page fills it in, since a model keeps its colour across cohorts

    def fits(self, label: str) -> list[FitRecord]:
        return [fit for fit in self.models[label].fits.values() if fit.ok]

    @cached_property
    def predictions(self) -> dict[str, list[Prediction]]:
        """By label, in the order of `fits`."""
        return {label: [self.cohort.prediction(fit) for fit in self.fits(label)] for label in self.labels}

    @cached_property
    def ranked(self) -> list[str]:
        """In their claim to a colour: the reference and its baseline, then the best. Controls stay grey."""
        baseline = self.reference and self.scores.models.at[self.reference, "baseline"]
        plain = [label for label in self.scores.ranking.index if not self.models[label].ablations]
        return [str(label) for label in dict.fromkeys([self.reference, baseline, *plain]) if label in self.models]

    def featured(self, among: list[str]) -> dict[str, int]:
        """Those of these that have a colour, each with its place in the palette."""
        return {label: place for label, place in self.palette.items() if label in among}

    def colours(self, labels: Iterable[str]) -> list[str]:
        return [PALETTE[self.palette[label]] if label in self.palette else MUTED for label in labels]

    def heading(self, column: str) -> str:
        """A column of scores, for readers: `AUC(t) at 5 years`."""
        name = self.columns[column]
        title, times = self.traits(column).title or name, {own: time for time, own in self.horizons(name).items()}
        return f"{title} at {self.when(times[column])}" if column in times else title + column.removeprefix(name)

    @cached_property
    def columns(self) -> dict[str, str]:
        """The metric behind each column of scores that has a value. Its plugin need not be installed any more."""
        found = dict.fromkeys(column for label in self.labels for fit in self.fits(label) for column in fit.scores)
        return {column: metric_of(column, self.cohort.metrics) or column for column in found if column in self.scores}

    def traits(self, column: str) -> Metric:
        return declared(self.columns[column])

    @cached_property
    def curves(self) -> list[str]:
        """The metrics that are drawn over time."""
        return [name for name in self.cohort.metrics if declared(name).display == "curve" and self.horizons(name)]

    def horizons(self, metric: str) -> dict[float, str]:
        return self.scores.horizons(metric)

    @cached_property
    def horizon(self) -> float | None:
        times = list(self.horizons(self.curves[0])) if self.curves else self.cohort.horizons
        return main_horizon(times)

    def when(self, time: float) -> str:
        return "time " * (not self.cohort.time_unit) + spoken(time, self.cohort.time_unit)
