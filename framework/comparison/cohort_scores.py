"""One cohort's rows of results.csv, arranged for pairing."""

from contextlib import suppress
from functools import cached_property

import pandas as pd

from coxbench.comparison.statistics import Difference, corrected_test
from coxbench.data.units import spoken
from coxbench.errors import CoxbenchError, some, suggest
from coxbench.metrics import declared, metric_of
from coxbench.metrics.horizons import main_horizon
from coxbench.study import DEFAULT_METHOD
from coxbench.study.store.records import CohortRecord
from coxbench.study.store.results import Study

_ABOUT_MODELS = ["method", "covariates", "baseline", "primary"]
_NEEDED = ["dataset", "label", "split", "deviance", "n_train", "n_test", *_ABOUT_MODELS]


class CohortScores:
    """`models` has a row for each label. `scores[column]` is a table of splits × labels, NaN where a fit failed."""

    def __init__(self, name: str, rows: pd.DataFrame, cohort: CohortRecord | None) -> None:
        self.name, self.rows = name, rows
        self._primary = cohort.primary if cohort else DEFAULT_METHOD
        self._unit = cohort.time_unit if cohort else None
        about = rows.reindex(columns=["added_value_p", "n_covariates", "curved"]).replace("", None)
        # Joined tables may hold tests of several sets of covariates, and the weakest evidence then speaks.
        self.added_value_p = float(about["added_value_p"].astype(float).max())
        self.score_p: dict[str, float] = dict(rows.reindex(columns=["label", "score_p"]).dropna().to_numpy())
        self.has_covariates = not (about["n_covariates"] == 0).all()
        self.curved: str = next(iter(about["curved"].dropna()), "")
        self.models = rows.drop_duplicates("label").set_index("label")[_ABOUT_MODELS]
        self.test_to_train = float((rows["n_test"].astype(float) / rows["n_train"].astype(float)).mean())
        # Studies and sites are independent, so the correction for overlapping test sets does not apply to them.
        self.leaves_out_groups = "held_out" in rows and bool(rows["held_out"].dropna().ne("").any())
        self.test_to_train *= not self.leaves_out_groups
        self._tables: dict[str, pd.DataFrame] = {}

    def __getitem__(self, column: str) -> pd.DataFrame:
        if column not in self._tables:
            self._tables[column] = self._by_split[column].astype(float).unstack()[self.models.index]
        return self._tables[column]

    def __contains__(self, column: str) -> bool:
        return column in self.rows and bool(self.rows[column].notna().any())

    @cached_property
    def _by_split(self) -> pd.DataFrame:
        return self.rows.set_index(["split_id", "label"])

    @cached_property
    def ranking(self) -> pd.Series:
        """Median deviance, best first, of the models that have one."""
        return self["deviance"].median().dropna().sort_values(kind="stable")

    @cached_property
    def is_even(self) -> bool:
        """Whether the models that have results have them on the very same splits, so that medians compare."""
        return bool(self["deviance"][self.ranking.index].dropna(how="all").notna().all(axis=None))

    def p_of(self, label: str) -> float:
        """The test that speaks for a model: of its own score if that was given, and else of all genes."""
        return self.score_p.get(label, self.added_value_p)

    def difference(self, label: str, other: str | None, column: str = "deviance") -> Difference:
        """`label` minus `other` on the splits that both have. None is the null model, whose deviance is 0."""
        table = self[column]
        return corrected_test(table[label] - (0 if other is None else table[other]), self.test_to_train)

    def horizons(self, metric: str) -> dict[float, str]:
        """The columns of a metric that is taken at several times, by time."""
        times = {}
        for column in (column for column in self.rows if column.startswith(f"{metric}_") and column in self):
            with suppress(ValueError):
                times[float(column.removeprefix(f"{metric}_"))] = column
        return dict(sorted(times.items()))

    @cached_property
    def gain_columns(self) -> dict[str, str]:
        """The columns in which the genes' gain is stated, with their names for readers."""
        columns = {"deviance": "Deviance"}
        for name in dict.fromkeys(filter(None, map(metric_of, self.rows))):
            if (metric := declared(name)).states_gain and name in self:
                columns[name] = metric.title or name
            elif metric.states_gain and (time := main_horizon(list(self.horizons(name)))):
                columns[self.horizons(name)[time]] = f"{metric.title or name} at {spoken(time, self._unit)}"
        return columns

    @cached_property
    def pairs(self) -> list[tuple[str, str | None]]:
        """Each model with genes and what it must beat: its baseline or, in a cohort without covariates, no model."""
        if not self.has_covariates:
            return [(label, None) for label in self.models.index]
        combined = self.models[
            (self.models["covariates"] == "combined") & self.models["baseline"].isin(self.models.index)
        ]
        return list(combined["baseline"].items())

    def find(self, name: str) -> str | None:
        """The model of that label, or else that method's plainest, with the clinical covariates if it can."""
        models = self.models.loc[self.ranking.index]
        if name in models.index:
            return name
        labels = models.index[models["method"] == name]
        return min(labels, key=lambda label: (models.at[label, "covariates"] != "combined", len(label)), default=None)

    def reference(self, asked: str | None = None) -> str | None:
        """The model that the others are set against."""
        names = [*filter(None, [asked]), *self.models.index[self.models["primary"]], self._primary]
        return next(filter(None, map(self.find, [*names, *self.ranking.index])), None)


def by_cohort(study: Study | pd.DataFrame) -> list[CohortScores]:
    results, cohorts = (study.results, study.cohorts) if isinstance(study, Study) else (study, [])
    named = {cohort.name: cohort for cohort in cohorts}
    if "status" in results and "deviance" not in results and (results["status"] == "failed").all():
        results = results.assign(deviance=float("nan"))
    if lacking := [column for column in _NEEDED if column not in results]:
        raise CoxbenchError(f"The results have no column {some(lacking)}. Give what run_study returns, or a folder.")
    if results.empty:
        raise CoxbenchError("The results have no rows to compare.")
    rows = results.reset_index(drop=True).astype({"dataset": str, "label": str, "primary": bool, "deviance": float})
    rows = rows.drop_duplicates(["dataset", "label", "split", "deviance"])  # joined tables repeat their baseline
    if len(twice := rows[rows.duplicated(["dataset", "label", "split"])]):
        raise CoxbenchError(
            f"{twice['dataset'].iloc[0]} has two different results for one split of {twice['label'].iloc[0]}. "
            "Give each cohort, and each seed, its own name in the dataset column."
        )
    rows = rows.assign(split_id=_split_ids(rows))
    rows = rows[~rows.duplicated(["dataset", "label", "split_id"])]  # a split that repeats another counts once
    return [CohortScores(str(name), group, named.get(str(name))) for name, group in rows.groupby("dataset", sort=False)]


def _split_ids(rows: pd.DataFrame) -> pd.Series:
    """What pairs two rows. A failed fit takes its neighbours' id; a table without ids is paired by number and size."""
    sizes = (
        rows["split"].astype(str)
        + "/"
        + rows["n_train"].astype(float).astype(str)
        + "/"
        + rows["n_test"].astype(float).astype(str)
    )
    ids = rows.get("split_id", sizes).replace("", None).fillna(sizes).where(rows["n_test"].notna())
    return ids.fillna(ids.groupby([rows["dataset"], rows["split"]]).transform("first")).fillna(
        rows["split"].astype(str)
    )


def check_reference(cohorts: list[CohortScores], asked: str | None) -> None:
    if asked is not None and not any(scores.find(asked) for scores in cohorts):
        known = dict.fromkeys(label for scores in cohorts for label in scores.ranking.index)
        raise CoxbenchError(f"No model with results is called {asked!r}. {suggest(asked, known)}")
