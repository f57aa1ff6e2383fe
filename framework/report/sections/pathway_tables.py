"""Chen and Wang's tables, and the paired comparisons that one split could not give them."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from coxbench.comparison import words
from coxbench.comparison.statistics import Difference
from coxbench.errors import some
from coxbench.models.parameters import STEP_OPTIONS
from coxbench.report.view import Exhibit, View
from coxbench.study.store.results import ModelResults

_STEP_SETTINGS = {"pathways", *STEP_OPTIONS}
_REFIT_NOTE = (
    "Medians over the splits, from a Cox model refitted to the test patients' scores; the 3 df columns refit three "
    "components. A median p-value describes the splits and tests nothing. A negative slope is a reversed score."
)
_SETS_SHOWN = 10


def _family(model: ModelResults) -> tuple[str, str, dict[str, Any]]:
    """What a model is, apart from its pathway step."""
    ignored = _STEP_SETTINGS.union(model.ablations)
    settings = {name: value for name, value in model.settings.items() if name.partition(".")[0] not in ignored}
    return model.on_genes or model.method, model.covariates, settings


def _whole_step(model: ModelResults) -> dict[str, Any]:
    """Its settings, were it no ablation or control."""
    return {
        name: value for name, value in model.settings.items() if name.removeprefix("pathways.") not in model.ablations
    }


def _rivals(view: View) -> Iterator[tuple[str, str, str]]:
    """Each full pathway model with the same method on genes, on shuffled sets, and short of one part."""
    for label, model in view.models.items():
        if not model.on_genes or model.ablations:
            continue
        for name, other in view.models.items():
            if _family(other) != _family(model):
                continue
            if not other.on_genes:
                yield label, name, "genes"
            elif (changes := other.ablations) and _whole_step(other) == model.settings:
                yield label, name, "shuffled sets" if "shuffle" in changes else "ablation"


def contrasts(view: View) -> Iterator[Exhibit]:
    rivals = list(_rivals(view))
    elsewhere = {column for name in view.curves for time, column in view.horizons(name).items() if time != view.horizon}
    directed = [column for column in view.columns if view.traits(column).higher_is_better is not None]
    columns = [column for column in directed if column not in elsewhere and view.traits(column).has_interval]
    rows = [
        (label, other, kind, column, *_gain(view, label, other, column))
        for label, other, kind in rivals
        for column in columns
    ]
    if not rows:
        return
    data = pd.DataFrame(rows, columns=["label", "against", "kind", "metric", *Difference._fields]).drop(columns="p")
    deviance = data[(data["metric"] == "deviance") & (data["splits"] > 0)]
    shown = words.paired(deviance)
    shown.insert(1, "Against", deviance["against"])
    caption = (
        f"{_tally(deviance)}The change in test deviance, split by split: below 0 the pathway model is better. "
        "The intervals allow for overlapping splits, but not for the number of comparisons. The CSV adds other metrics."
    )
    yield Exhibit("pathway-contrasts", "Do the pathways help?", caption, data, shown=shown, finding=_tally(deviance))


def _gain(view: View, label: str, other: str, column: str) -> Difference:
    """`label` minus `other`, with the splits won counted in the metric's own direction."""
    found = view.scores.difference(label, other, column)
    return found._replace(won=found.splits - found.won - found.tied) if view.traits(column).higher_is_better else found


def _tally(deviance: pd.DataFrame) -> str:
    sentences = ""
    for kind in ("genes", "shuffled sets"):
        if len(found := deviance[deviance["kind"] == kind]):
            better, worse = (found["high"] < 0).sum(), (found["low"] > 0).sum()
            clear = f"pathways are better in {better} and worse in {worse} of {words.counted(len(found), 'comparison')}"
            sentences += f"Against {kind}, {clear if better or worse else 'the data cannot tell a difference'}. "
    return sentences


def _heading(view: View, column: str) -> str:
    suffix = column.removeprefix(view.columns[column]).lstrip("_").replace("df", " df")
    return ", ".join(filter(None, [view.traits(column).title or view.columns[column], suffix]))


def refit_tables(view: View) -> Iterator[Exhibit]:
    refits = [column for column in view.columns if view.traits(column).refits]
    columns = {
        column: _heading(view, column)
        for column in sorted(refits, key=lambda column: column not in view.cohort.metrics)
    }
    rivals = list(_rivals(view))
    full = [label for label, model in view.models.items() if model.on_genes and not model.ablations]
    tables = {
        ("table1", "Genes against pathways (Chen and Wang's Table 1)"): {
            *full,
            *(other for _, other, kind in rivals if kind == "genes"),
        },
        ("table2", "Ablations and controls (their Table 2)"): {
            label for *pair, kind in rivals if kind != "genes" for label in pair
        },
    }
    for (name, title), members in tables.items():
        if members and columns:
            labels = [label for label in view.labels if label in members]
            data = pd.DataFrame({column: view.scores[column][labels].median() for column in columns}).reset_index()
            shown = data.rename(columns=columns | {"label": "Model"})
            yield Exhibit(f"pathway-{name}", title, _REFIT_NOTE, data, shown=shown)


def leading_sets(view: View) -> Iterator[Exhibit]:
    fitted = [(model.label, model.whole_fit.pathways) for model in view.cohort.models if model.whole_fit]
    headings = {
        "set": "Gene set",
        "description": "Description",
        "correlation": "Correlation",
        "size": "Size",
        "n_selected": "Selected",
    }
    for number, (label, rows) in enumerate((pair for pair in fitted if pair[1]), 1):
        data = pd.DataFrame(rows)
        top = data.head(_SETS_SHOWN)
        shown = top[list(headings)].assign(correlation=top["correlation"].abs()).rename(columns=headings)
        shown["Genes (univariate rank)"] = list(map(_with_ranks, top["genes"], top["univariate_ranks"], strict=True))
        caption = (
            f"{label}, fitted to every patient. Sets are ranked by how closely their supergene follows its score. "
            "They describe this cohort, and no test set has checked them. The CSV has more sets and all their genes."
        )
        name = "pathway-tables3-4" + (f"-{number}" if number > 1 else "")
        yield Exhibit(name, "The leading gene sets (Chen and Wang's Tables 3 and 4)", caption, data, shown=shown)


def _with_ranks(genes: str, ranks: str) -> str:
    named = [f"{gene} ({rank})" for gene, rank in zip(genes.split(", "), ranks.split(", "), strict=False) if gene]
    return some(named, 8)
