"""Do the genes add? The one comparison behind the terminal summary, the page and `coxbench.compare`."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coxbench.comparison.answers import Answer, Verdict, answer, verdict_of
from coxbench.comparison.cohort_scores import CohortScores, by_cohort, check_reference
from coxbench.comparison.statistics import Difference, holm
from coxbench.evidence.findings import LEVEL
from coxbench.study.store.results import Study, open_study


@dataclass(frozen=True, repr=False)
class Comparison:
    """Differences are in test deviance, so negative is better. `low` and `high` bound a 90% interval.

    answers: by cohort, in sentences. Printing the comparison prints them.
    genes: each combined model against its counterpart without genes.
    gains: the same in deviance, C-index and Brier score: the change in each `metric`, whichever way is better.
    differences: each model against the cohort's reference model.
    ranks: by median deviance in each cohort, and their mean. Empty unless several cohorts share two models.
    """

    answers: dict[str, Answer]
    genes: pd.DataFrame
    gains: pd.DataFrame
    differences: pd.DataFrame
    ranks: pd.DataFrame

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}: {found.verdict}\n{found}" for name, found in self.answers.items())


def compare(results: pd.DataFrame | Study | str | os.PathLike[str], *, reference: str | None = None) -> Comparison:
    """Whether the genes add to the clinical model, and how the methods stand to each other.

    Parameters
    ----------
    results : path, Study or pandas.DataFrame
        A study's output folder, or what `run_study` returns. Several cohorts' tables may be concatenated.
    reference : str, optional
        The label or method that `differences` are taken from; by default the primary model.

    Returns
    -------
    comparison : Comparison
    """
    study = results if isinstance(results, pd.DataFrame | Study) else open_study(results)
    return compare_cohorts(by_cohort(study), reference)


def compare_cohorts(cohorts: list[CohortScores], reference: str | None) -> Comparison:
    check_reference(cohorts, reference)
    gains = [_gains(scores) for scores in cohorts]
    return Comparison(
        {scores.name: answer(scores, table) for scores, table in zip(cohorts, gains, strict=True)},
        _stacked([_genes(scores) for scores in cohorts]),
        _stacked(gains),
        _stacked([_differences(scores, scores.reference(reference)) for scores in cohorts]),
        _ranks(cohorts),
    )


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def _paired(scores: CohortScores, pairs: list[tuple[str, str]], other: str) -> pd.DataFrame:
    rows = [(scores.name, *pair, *scores.difference(*pair)) for pair in pairs]
    return pd.DataFrame(rows, columns=["dataset", "label", other, *Difference._fields])


def _gains(scores: CohortScores) -> pd.DataFrame:
    rows = [
        (scores.name, label, baseline or "no model", column, title, *scores.difference(label, baseline, column))
        for label, baseline in scores.pairs
        for column, title in scores.gain_columns.items()
        if baseline or column == "deviance"
    ]
    table = pd.DataFrame(rows, columns=["dataset", "label", "baseline", "metric", "title", *Difference._fields])
    return table.drop(columns=["won", "tied", "p"])


def _genes(scores: CohortScores) -> pd.DataFrame:
    table = _paired(scores, [(label, baseline) for label, baseline in scores.pairs if baseline], "baseline")
    primary = scores.models.loc[table["label"], "primary"].to_numpy()
    if primary.sum() > 1:  # joined tables that each named their own: that is no single choice made in advance
        primary = np.zeros_like(primary)

    def adjusted(p: np.ndarray) -> np.ndarray:
        return np.where(primary, p, holm(np.where(primary, np.nan, p)))

    p = table["p"].to_numpy(dtype=float)
    table["primary"], table["p_adjusted"] = primary, adjusted(p)
    usual = np.array([verdict_of(scores.p_of(row.label), row.mean) for row in table.itertuples()], dtype=str)
    verdicts = {
        Verdict.UNUSED: ((table["tied"] == table["splits"]) & (table["splits"] > 0)).to_numpy(bool),
        Verdict.WORSE: adjusted(1 - p) < LEVEL,
    }
    table["verdict"] = np.select(list(verdicts.values()), list(map(str, verdicts)), usual)
    return table.sort_values(["primary", "mean", "label"], ascending=[False, True, True], ignore_index=True)


def _differences(scores: CohortScores, reference: str | None) -> pd.DataFrame:
    pairs = [(label, reference) for label in scores.ranking.index if reference and label != reference]
    return _paired(scores, pairs, "reference").drop(columns="p")


def _ranks(cohorts: list[CohortScores]) -> pd.DataFrame:
    """Of the models that every cohort has, on the splits that they all have: any other rank is among unequals."""
    shared = pd.DataFrame({scores.name: scores.ranking for scores in cohorts}).dropna().index
    medians = pd.DataFrame({scores.name: scores["deviance"][shared].dropna().median() for scores in cohorts}).dropna()
    if min(medians.shape) < 2:
        return pd.DataFrame()
    ranks = medians.round(6).rank()
    ranks.insert(0, "mean rank", ranks.mean(axis=1), allow_duplicates=True)
    return ranks.iloc[np.argsort(ranks.iloc[:, 0].to_numpy(), kind="stable")].rename_axis("label")
