"""A cohort's answer in three lines: is there information, how large is the gain, and which model to use."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import pandas as pd

from coxbench.comparison.cohort_scores import CohortScores
from coxbench.comparison.words import change, counted, p_is, signed
from coxbench.errors import some
from coxbench.evidence.findings import LEVEL
from coxbench.metrics import declared, metric_of


class Verdict(StrEnum):
    """The last two are said of a model, never of a cohort."""

    ADD = "genes add"
    NO_GAIN = "information, no gain"
    UNMEASURED = "information, gain not measured"
    UNSURE = "cannot tell"
    UNTESTED = "not tested"
    UNUSED = "no genes chosen"
    WORSE = "method does worse"


@dataclass(frozen=True)
class Answer:
    """`headline` and `sentences` are the three lines, and `details` are for the report.

    label: the model whose gain the verdict rests on. `use` is the model to use. Either may be None.
    """

    verdict: Verdict
    headline: str
    sentences: list[str]
    details: list[str]
    label: str | None = None
    use: str | None = None

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.sentences])


def verdict_of(p: float, deviance_change: float) -> Verdict:
    if not p < LEVEL:
        return Verdict.UNTESTED if math.isnan(p) else Verdict.UNSURE
    return (
        Verdict.UNMEASURED if math.isnan(deviance_change) else Verdict.ADD if deviance_change < 0 else Verdict.NO_GAIN
    )


def answer(scores: CohortScores, gains: pd.DataFrame) -> Answer:
    """`gains` is the cohort's part of `Comparison.gains`."""
    gains = gains[gains["splits"] > 0]
    ranked = list(gains[gains["metric"] == "deviance"].sort_values(["mean", "label"]).itertuples())
    if not ranked:
        lines = ["Gain: not measured. That needs results of a combined model and of its baseline.", "Use: not decided."]
        return Answer(verdict_of(scores.added_value_p, math.nan), _information(scores, ""), lines, _best(scores))
    primary = scores.models.index[scores.models["primary"]]
    named = [row for row in ranked if row.label in primary and len(primary) == 1]
    lead = (named or ranked)[0]
    verdict = verdict_of(scores.p_of(lead.label), lead.mean)
    use, advice = _advice(scores, lead, ranked)
    picked = "" if named or len(ranked) == 1 else f", the best of {len(ranked)}"
    size = _size(gains[gains["label"] == lead.label], verdict)
    lines = [f"Gain: {size}, with {_short(scores, lead.label)}{picked}.", f"Use: {advice}."]
    details = [*_details(scores, lead), *_best(scores)]
    if picked:
        details.append("No model with a result was named in advance, and the best of several looks better than it is.")
    return Answer(verdict, _information(scores, lead.label, verdict), lines, details, lead.label, use)


def _information(scores: CohortScores, label: str, verdict: Verdict | None = None) -> str:
    if math.isnan(p := scores.p_of(label)):
        return "This study lacks the test of added value. A new run on a cohort with genes adds it."
    beyond = "beyond the covariates" if scores.has_covariates else "on survival"
    one, many = ("adds", "add") if verdict == Verdict.ADD else ("carries", "carry")
    carrier, within = (f"signature {one}", " in the signature") if label in scores.score_p else (f"genes {many}", "")
    found = f"The {carrier} information {beyond}" if p < LEVEL else f"No information {beyond} was found{within}"
    return f"{found} ({p_is(p)})." + f" The effect of {scores.curved} is curved." * bool(scores.curved)


def _short(scores: CohortScores, label: str) -> str:
    return label.removesuffix(" (combined)" if scores.has_covariates else " (genomic)")


def _size(gains: pd.DataFrame, verdict: Verdict) -> str:
    """In deviance, and in the first other metric."""
    rows = list(gains.itertuples())[1::-1]
    if rows[-1].low == rows[-1].high == 0:
        return "none, since no genes were chosen"
    names = [row.title if row.metric != "deviance" else row.metric for row in rows]
    if verdict == Verdict.UNSURE and rows[-1].low < 0 <= rows[-1].high:
        best = (row.high if declared(metric_of(row.metric)).higher_is_better else row.low for row in rows)
        return "at best " + ", ".join(
            f"{name} {signed(end, row.metric)}" for name, end, row in zip(names, best, rows, strict=True)
        )
    return ", ".join(f"{name} {change(row)}" for name, row in zip(names, rows, strict=True))


def _advice(scores: CohortScores, lead: Any, ranked: list[Any]) -> tuple[str | None, str]:
    """Genes need the test on their side, or a gain whose interval leaves out 0, and must beat every clinical model."""
    means, is_informed = scores["deviance"].mean().dropna(), scores.p_of(lead.label) < LEVEL
    clinical = min(means.index[scores.models.loc[means.index, "covariates"] == "clinical"], key=means.get, default=None)
    gaining = [
        row.label
        for row in ranked
        if (row.mean < 0 if scores.p_of(row.label) < LEVEL else row.high < 0 and row is lead)
        and scores.difference(row.label, clinical).mean < 0
    ]
    if (best := min(gaining, key=means.get, default=None)) is None:
        unless = f", or try curved=[{scores.curved.replace(', ', ',')}]" * bool(is_informed and scores.curved)
        return clinical, f"{clinical}, without the genes{unless}" if clinical else "none of these models"
    if lead.label in gaining and not scores.difference(best, lead.label).high < 0:
        return lead.label, _short(scores, lead.label)
    return best, f"{_short(scores, best)}, the best here; confirm it on new patients"


def _details(scores: CohortScores, lead: Any) -> list[str]:
    found = scores.difference(lead.label, lead.baseline if scores.has_covariates else None)
    ties = f", and ties in {found.tied}" * bool(found.tied)
    details = [f"Against {lead.baseline}, {lead.label} wins {found.won} of {counted(found.splits, 'split')}{ties}."]
    details.append(
        "Lower deviance is better, and the intervals cover 90%."
        if found.splits > 1
        else "An interval needs at least two splits."
    )
    tried = scores["deviance"].reindex(columns=[lead.label, lead.baseline]).dropna(how="all")
    if lost := len(tried) - found.splits:
        details.append(f"{counted(lost, 'split')} without a result for both models had to be left out.")
    if scores.leaves_out_groups:
        details.append("Each held-out study or group counts once and alike in these intervals.")
    elif found.splits > 1 and 1 / found.splits > scores.test_to_train / 5:
        details.append("Few splits make for wide intervals.")
    return details


def _best(scores: CohortScores) -> list[str]:
    ranking = scores.ranking.round(6)
    if ranking.empty:
        return ["No model has a result yet."]
    if not scores.is_even:
        return ["The models were not all scored on the same splits, so their medians do not compare."]
    leaders = ranking.index[ranking == ranking.iloc[0]]
    return [f"The lowest median deviance is {ranking.iloc[0]:.1f}, with {some(leaders, 3)}. Guessing scores 0."]
