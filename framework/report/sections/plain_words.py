"""A cohort's answer for someone who is no statistician, and what the page's terms mean."""

import math
from collections.abc import Mapping

from coxbench import registry
from coxbench.comparison import words
from coxbench.comparison.answers import Answer, Verdict
from coxbench.report.view import View
from coxbench.study.store.results import Study

_HEADLINES = {
    Verdict.ADD: "Yes. The genes improve the prediction of survival{beyond}.",
    Verdict.NO_GAIN: "Not in practice. The genes bear on survival{beyond}, but this model could not use that.",
    Verdict.UNMEASURED: "The genes say something about survival{beyond}. This study did not measure how much.",
    Verdict.UNSURE: "These patients do not show that the genes improve the prediction of survival{beyond}.",
    Verdict.UNTESTED: "This study did not test whether the genes improve the prediction of survival.",
}
_KINDS = {
    "combined": "clinical variables and genes together",
    "clinical": "the clinical variables alone",
    "genomic": "genes alone",
}
TERMS = {
    "Split": "Models learn from some patients, and are scored on the rest. Each split divides them anew.",
    "Covariates": "The clinical variables. A clinical model has those, a genomic one genes, a combined one both.",
    "C-index": "How often, of two patients, the first to have the event has the higher risk. 0.5 is a coin toss.",
    "Deviance": "How badly a model fits the patients' survival. No model at all scores 0, and lower is better.",
    "Brier score": "The squared error of predicted chances. Lower is better.",
    "AUC(t)": "Like the C-index, for who has had the event by time t.",
    "Calibration": "Whether predicted risks match the observed ones.",
    "p": "How often chance alone would give a signal this strong. Below 0.05 counts as evidence.",
}


def summary_of(view: View, answer: Answer) -> dict[str, object]:
    beyond = ", beyond what the clinical variables say" * view.scores.has_covariates
    sentences = [_gain(view)]
    if answer.use in view.models:
        model = view.models[str(answer.use)]
        sentences.append(f"Use {answer.use}: a model of {_KINDS[model.covariates]}.")
    genes = "signature's genes" if answer.label in view.scores.score_p else "genes"
    headline = _HEADLINES[answer.verdict].format(beyond=beyond).replace("genes", genes)
    return {"headline": headline, "sentences": list(filter(None, sentences))}


def _gain(view: View) -> str:
    """In the first metric that is a share of pairs."""
    column = next(
        (name for name in view.scores.gain_columns if name in view.columns and view.traits(name).counts_pairs), None
    )
    if not (column and view.lead):
        return ""
    baseline = dict(view.scores.pairs).get(view.lead)
    both = view.scores[column][[view.lead, *filter(None, [baseline])]].dropna()
    if both.empty:
        return ""
    ours, theirs = 100 * both[view.lead].mean(), 100 * both[baseline].mean() if baseline else 50
    sentence = (
        f"Of 100 pairs of new patients, the model with genes tells who has the event first in {ours:.1f} on average, "
        f"against {theirs:.1f} {'without them' if baseline else 'for a coin toss'}."
    )
    change = view.scores.difference(view.lead, baseline, column)
    if math.isnan(change.low):
        return sentence
    low, high = (100 * (end - 0.5 * (not baseline)) for end in (change.low, change.high))
    return f"{sentence} The true difference is probably from {words.interval(low, high)}."


def terms_of(study: Study) -> dict[str, str]:
    """With the study's methods, as far as their plugins are still installed."""
    known = registry.entries("method")
    methods = dict.fromkeys(model.method for cohort in study.cohorts for model in cohort.models)
    return TERMS | {name: known[name].about for name in methods if name in known and known[name].about}


def explained(metrics: Mapping[str, str]) -> dict[str, str]:
    """Of metrics' names by title, those that the top of the page has not explained."""
    known = registry.entries("metric")
    new = {title: name for title, name in metrics.items() if title not in TERMS and name in known}
    return {title: known[name].about for title, name in new.items() if known[name].about}
