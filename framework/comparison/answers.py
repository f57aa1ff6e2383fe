"""The comparison in plain sentences."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import pandas as pd

from coxbench import registry
from coxbench.comparison.cohort_scores import CohortScores
from coxbench.comparison.statistics import LEVEL, holm
from coxbench.comparison.words import counted, interval, p_is
from coxbench.errors import some
from coxbench.metrics import declared

_UNEVEN = "The models were not all scored on the same splits, so none is named the best."


class Verdict(StrEnum):
    ADD = "genes add"
    UNSURE = "cannot tell"
    HURT = "genes hurt"
    UNUSED = "no genes chosen"
    UNTESTED = "not tested"


@dataclass(frozen=True)
class Answer:
    """A cohort's answer. `label` is the combined model that the verdict rests on, if there is one."""

    verdict: Verdict
    headline: str
    sentences: list[str]
    label: str | None = None

    def __str__(self) -> str:
        return " ".join([self.headline, *self.sentences])


def answer(scores: CohortScores, genes: pd.DataFrame) -> Answer:
    """`genes` is the cohort's part of `Comparison.genes`."""
    if scores.ranking.empty:
        return Answer(Verdict.UNTESTED, "No model has a result yet.", [])
    paired = genes[genes["splits"] > 0]
    if paired.empty:
        return _without_pairs(scores)
    # Where nothing was named in advance the strongest speaks, and Holm's correction pays for the choice.
    lead, *others = paired.sort_values(["primary", "p_adjusted", "p"], ascending=[False, True, True]).itertuples()
    sentences = [*_size(scores, lead), _certainty(scores, lead, len(paired)), *_rest(others), *_best(scores)]
    if (lost := len(scores["deviance"][[lead.label, lead.baseline]].dropna(how="all")) - lead.splits) > 0:
        sentences.append(f"{counted(lost, 'split')} without a result for both models had to be left out.")
    if scores.models["primary"].any() and not genes["splits"][genes["primary"]].all():
        sentences.append("The model that was named in advance has no result.")
    return Answer(Verdict(lead.verdict), _headline(lead), list(filter(None, sentences)), lead.label)


def _headline(lead: Any) -> str:
    if lead.verdict == Verdict.UNSURE and lead.won > lead.splits / 2 and lead.mean < 0:
        return "The genes help in most splits, but the data cannot tell whether they add to the clinical model."
    return {
        Verdict.ADD: "The genes add to the clinical model.",
        Verdict.UNSURE: "The data cannot tell whether the genes add to the clinical model.",
        Verdict.HURT: f"With {lead.label}, the genes make the clinical model worse.",
        Verdict.UNUSED: f"With {lead.label}, the genes add nothing to the clinical model.",
        Verdict.UNTESTED: "One split cannot tell whether the genes add to the clinical model.",
    }[lead.verdict]


def _size(scores: CohortScores, lead: Any) -> list[str]:
    if lead.tied == lead.splits:
        return [f"In every split, {lead.label} predicted exactly as {lead.baseline} did: it made no use of the genes."]
    change = f"Against {lead.baseline}, {lead.label} changes the test deviance by {lead.mean:+.1f}"
    if lead.splits == 1:
        sentences = [f"{change}; lower is better."]
    else:
        ties = f", and ties in {lead.tied}" if lead.tied else ""
        sentences = [
            f"{change} on average (90% interval {interval(lead.low, lead.high)}; lower is better).",
            f"It wins {lead.won} of {lead.splits} splits ({lead.won / lead.splits:.0%}){ties}.",
        ]
    for name in (name for name in registry.entries("metric") if name in scores and declared(name).states_gain):
        if len(both := scores[name][[lead.baseline, lead.label]].dropna()):
            before, after = both.mean()
            sentences.append(f"The {declared(name).title} goes from {before:.3f} to {after:.3f}.")
    return sentences


def _certainty(scores: CohortScores, lead: Any, tested: int) -> str:
    if lead.verdict == Verdict.UNTESTED:
        return "The test and its interval need at least two splits."
    if lead.verdict == Verdict.UNUSED:
        return ""
    chosen = ", for the comparison named in advance" if lead.primary else ""
    if not lead.primary and tested > 1:
        chosen = f", after Holm's correction for taking the strongest of {tested} models"
    sentence = f"Allowing for the overlap of the splits, one-sided {p_is(lead.p_adjusted)}{chosen}."
    if lead.verdict != Verdict.UNSURE:
        return sentence
    if 1 / lead.splits > scores.test_to_train / 5:
        return f"{sentence} Few splits make for a wide interval."
    return (
        f"{sentence} This cohort is too small to be sure: more patients would narrow the interval, more splits hardly."
    )


def _rest(others: list[Any]) -> list[str]:
    tested = [other for other in others if other.verdict != Verdict.UNTESTED]
    if not tested:
        return []
    passed = [f"{other.label} ({p_is(other.p_adjusted)})" for other in tested if other.verdict == Verdict.ADD]
    found = f"a gain remains for {some(passed, 3)}" if passed else "none shows a gain"
    return [f"Of {counted(len(tested), 'other combined model')}, {found} after Holm's correction."]


def _best(scores: CohortScores) -> list[str]:
    ranking = scores.ranking.round(6)
    if len(ranking) < 3 or len(scores["deviance"]) < 2:
        return []
    if not scores.is_even:
        return [_UNEVEN]
    leaders = ranking.index[ranking == ranking.iloc[0]]
    return [f"The lowest median deviance is {ranking.iloc[0]:.1f}, with {some(leaders, 3)}."]


def _without_pairs(scores: CohortScores) -> Answer:
    """There is still the null model to beat."""
    ranking = scores.ranking
    tests = [scores.difference(label, None) for label in ranking.index]
    adjusted = pd.Series(holm([test.p for test in tests]), ranking.index).dropna().sort_values()
    lowest = f", the lowest of {len(tests)} models" if len(tests) > 1 else ""
    sentences = [
        f"The median test deviance of {ranking.index[0]} is {ranking.iloc[0]:.1f}{lowest}.",
        "Guessing scores 0.",
    ]
    sentences = sentences if scores.is_even else [_UNEVEN]
    if len(adjusted):
        passed = adjusted.index[adjusted < LEVEL]
        level = "one-sided, at 5%" + ", with Holm's correction" * (len(adjusted) > 1)
        sentences.append(f"A gain over guessing is shown for {some(passed, 3) or 'none'} ({level}).")
    combined = (scores.models["covariates"] == "combined").any()
    sentences.append(
        "The test needs results from the same method without genes too, which for most methods is method=clinical."
        if combined
        else "The test needs a combined model, with both genes and clinical covariates."
    )
    return Answer(Verdict.UNTESTED, "This study does not test whether the genes add to a clinical model.", sentences)
