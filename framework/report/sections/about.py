"""The cohort, what failed, and how to repeat the study. The page travels, so nothing here is about one patient."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from coxbench.citations import Citation
from coxbench.comparison.words import counted
from coxbench.data.notes import shareable
from coxbench.data.outcome import competing_of, follow_up, groups_of, studies_of
from coxbench.errors import some
from coxbench.metrics import declared
from coxbench.report.view import Exhibit, View
from coxbench.study.store.results import CohortResults, Study

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_WITHHELD = "It may quote patients' data: see the terminal, or the reason column of results.csv."
_UNSHOWN = "A warning that may name patients was shown only in the terminal."
_PROTOCOL = Citation(
    "Each cohort was divided into training and test sets, and all its models had the same splits",
    "Bøvelstad HM, Nygård S, Borgan Ø (2009). Survival prediction from clinico-genomic models - "
    "a comparative study. BMC Bioinformatics 10:413.",
)
_NO_LEAK = Citation("Every step, tuning included, was learned from the training set alone")
_DEVIANCE = Citation(
    "Predictions were scored by the test deviance: minus twice the gain in Cox log partial likelihood over a "
    "model without covariates, with nothing refitted"
)
_INTERVALS = Citation(
    "Differences were paired by split, and their 90% intervals are corrected for overlapping training sets",
    "Nadeau C, Bengio Y (2003). Inference for the generalization error. Machine Learning 52:239–281.",
)
_HELD_OUT = Citation(
    "Where studies or groups were left out in turn, their gains were also summarised with random effects",
    "Higgins JPT, Thompson SG, Spiegelhalter DJ (2009). A re-evaluation of random-effects meta-analysis. "
    "Journal of the Royal Statistical Society A 172:137–159.",
)
_TEST = (
    Citation(
        "Whether the genes carry information was tested apart from how much a model gains",
        "Pepe MS, Kerr KF, Longton G, Wang Z (2013). Testing for improvement in prediction model performance. "
        "Statistics in Medicine 32:1467–1482.",
    ),
    Citation(
        "On all patients, score statistics of the genes, adjusted for a Cox model with splines for numeric covariates, "
        "were combined and ranked among those of outcomes drawn under that model",
        "Goeman JJ, Oosting J, Cleton-Jansen AM, Anninga JK, van Houwelingen HC (2005). Testing association of a "
        "pathway with survival using gene expression data. Bioinformatics 21:1950–1957.",
    ),
)


def size_of(cohort: CohortResults) -> str:
    parts = {"patient": len(cohort.ids), "event": int(cohort.y["event"].sum()), "gene": cohort.genes}
    parts["split"] = max(model.splits for model in cohort.models)
    return " · ".join(counted(count, noun) for noun, count in parts.items())


def summary(view: View) -> Iterator[Exhibit]:
    cohort = view.cohort
    covariates = [f"{name} ({some(levels, 8)})" if levels else name for name, levels in cohort.clinical.items()]
    separated = sum(fit.separation for model in cohort.models for fit in model.fits.values())
    facts = {
        "Size": size_of(cohort),
        "Follow-up": follow_up(cohort.y, cohort.time_unit),
        "Who was left out": " ".join(cohort.flow),
        "Clinical covariates": ", ".join(covariates) or "none",
        "Late entry": counted(int(np.count_nonzero(cohort.outcome.get("entry", ()))), "patient")
        * ("entry" in cohort.outcome),
        "Competing events": f"{competing_of(cohort.y).sum():,}; risks are incidences, deviance is cause-specific"
        * ("competing" in cohort.outcome),
        "Clinical terms": cohort.formula,
        "Splits": _splits(view),
        "Separation": f"{counted(separated, 'fit')} needed a N(0, 1) prior on the clinical coefficients"
        * bool(separated),
        "Ties in the metrics": cohort.design["ties"].capitalize(),
        "Hash of the data": cohort.digest,
    }
    data = pd.DataFrame([fact for fact in facts.items() if fact[1]], columns=["Item", "Value"])
    yield Exhibit("cohort", "The cohort", "", data, shown=data)


def _splits(view: View) -> str:
    design = view.cohort.design
    scheme = {
        "random": "at random, stratified by event",
        "by_group": "one group left out at a time",
        "given": "as given",
    }
    if studies_of(view.cohort.y) is not None:
        scheme["by_group"] = "one study left out at a time, and standardised by its own expression"
    if groups_of(view.cohort.y) is not None:
        scheme["random"] += ", with groups kept together"
    sizes = ""
    if view.labels:
        train, test = (np.nanmedian(view.scores[column]) for column in ("n_train", "n_test"))
        sizes = f"; typically {train:,.0f} patients to train and {test:,.0f} to test"
    return f"{scheme[design['scheme']]}{sizes}; seed {design['seed']}"


def failures(view: View) -> Iterator[Exhibit]:
    rows = []
    for model in view.cohort.models:
        splits = defaultdict(list)
        for fit in model.failed:
            state = "declined" if fit.declined else "failed"
            splits[state, _reason(fit.reason, view.cohort)].append(fit.split if fit.split >= 0 else "whole cohort")
        rows += [(model.label, state, len(found), some(found, 10), reason) for (state, reason), found in splits.items()]
        if model.missing:
            rows.append((model.label, "not run", model.missing, "", "The run ended before it reached them."))
    if rows:
        data = pd.DataFrame(rows, columns=["Model", "State", "Fits", "Splits", "Reason"])
        caption = (
            "These fits are in no figure or test. A model that fails on its hardest splits looks better than it is."
        )
        yield Exhibit("failures", "Failed splits", caption, data, shown=data)


def _reason(error: str, cohort: CohortResults) -> str:
    """An error can name a patient or print a row of values."""
    return _WITHHELD if len(_NUMBER.findall(error)) > 3 else shareable(error, cohort.ids, _WITHHELD)


def notices(study: Study) -> list[str]:
    ids = [id for cohort in study.cohorts for id in cohort.ids]
    return list(dict.fromkeys(shareable(text, ids, _UNSHOWN) for cohort in study.cohorts for text in cohort.notices))


def methods(study: Study) -> tuple[str, list[str]]:
    """A paragraph on what this study did, and the papers that it cites."""
    users: dict[Citation, set[str]] = defaultdict(set)
    for model in (model for cohort in study.cohorts for model in cohort.models):
        for citation in model.citations:
            users[Citation(*citation)].add(model.method)
    of_metrics = dict.fromkeys(declared(name).method for cohort in study.cohorts for name in cohort.metrics)
    citations = [_PROTOCOL, _NO_LEAK, *users, _DEVIANCE, *filter(None, of_metrics)]
    schemes = {cohort.design["scheme"] for cohort in study.cohorts}
    citations += [_INTERVALS] * bool(schemes - {"by_group"}) + [_HELD_OUT] * ("by_group" in schemes)
    citations += _TEST * any(cohort.added_value for cohort in study.cohorts)
    papers = list(dict.fromkeys(citation.paper for citation in citations if citation.paper))
    sentences = (
        citation.sentence.replace("{names}", some(sorted(users.get(citation, ())), 20))
        + (f" [{papers.index(citation.paper) + 1}]." if citation.paper else ".")
        for citation in citations
    )
    return " ".join(sentences), papers


def recipe(study: Study) -> dict[str, list[str]]:
    """The commands that asked for these models, and the versions that they ran on."""
    runs = [model.provenance for cohort in study.cohorts for model in cohort.models]
    versions = (", ".join(f"{name} {version}" for name, version in run["versions"].items()) for run in runs)
    return {"commands": list(dict.fromkeys(run["command"] for run in runs)), "versions": list(dict.fromkeys(versions))}


def settings(view: View) -> Iterator[Exhibit]:
    models = view.cohort.models
    if any(model.settings or not model.label.startswith(model.method) for model in models):
        rows = [(model.label, model.method, model.covariates, _listed(model.settings)) for model in models]
        data = pd.DataFrame(rows, columns=["Model", "Method", "Covariates", "Settings"])
        yield Exhibit("models", "The models", "Settings that are not listed were at their defaults.", data, shown=data)


def _listed(given: dict[str, Any]) -> str:
    """A long list or mapping, such as folds or weights, may have an entry for each patient."""
    return ", ".join(
        f"{name}=({len(value):,} entries)"
        if isinstance(value, list | dict) and len(str(value)) > 60
        else f"{name}={value}"
        for name, value in given.items()
    )
