"""The two parts of the answer: whether the genes carry information and where, and how much a model gains."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd
from matplotlib.ticker import MaxNLocator

from coxbench.comparison import words
from coxbench.comparison.cohort_scores import CohortScores
from coxbench.comparison.compare import Comparison
from coxbench.comparison.statistics import Difference
from coxbench.data.pooling.common_genes import placeholder_note
from coxbench.errors import some
from coxbench.evidence.findings import LEVEL
from coxbench.report.plots import BETTER, curve_figure, model_rows, series_style
from coxbench.report.style import INK, PALETTE
from coxbench.report.view import Exhibit, View
from coxbench.study.store.results import CohortResults, Study

_SHOWN = 10
_STATISTICS = {
    "single genes": "Looks for a few strong genes.",
    "modules": "Looks at groups of genes that rise and fall together.",
    "all genes": "Looks for many weak genes.",
}
_ERROR_RATES = {
    "z": "A gene's score beyond the covariates. Above 0, more expression means more risk.",
    "Family-wise p": "The chance that any gene at all would score as high by luck.",
    "q": "The false discovery rate: the share of false findings to expect among the genes down to this one.",
}


def information(view: View) -> Iterator[Exhibit]:
    if not (test := view.cohort.test):
        return
    data = pd.DataFrame({"statistic": ["combined", *test.components], "p": [test.p, *test.components.values()]})
    least = 1 / (test.resamples + 1)
    shown = pd.DataFrame({"Statistic": data["statistic"], "p": [_p(p, least) for p in data["p"]]})
    caption = (
        f"One test on {test.patients:,} patients and {test.events:,} events, against {test.resamples:,} outcomes "
        f"drawn under {'a flexible clinical model' if len(test.covariates) else 'no model'}. The combined p-value is "
        f"the result; the others show what kind of signal it rests on. {test.note}"
    )
    yield Exhibit("added-value", "Is there information in the genes?", caption, data, shown=shown, terms=_STATISTICS)
    if len(terms := test.covariates):
        shown = terms[["covariate", "form", "df"]].set_axis(["Covariate", "Form", "Terms"], axis=1)
        shown["p for a curve"] = terms["p_curved"].astype(float).map(words.p_value)
        finding = (
            f"The effect of {some(test.curved)} is curved, so gains are measured against the better of a straight and "
            f"a curved clinical model. curved=[{','.join(map(str, test.curved))}] gives the curve to every model."
        ) * bool(test.curved)
        caption = "Numbers may bend, so that genes get no credit for following a covariate's curve."
        yield Exhibit("covariate-forms", "The clinical model in the test", caption, terms, shown=shown, finding=finding)


def _p(p: float, least: float) -> str:
    return f"<= {least:.2g}" if p == least else words.p_value(p)


def discoveries(view: View) -> Iterator[Exhibit]:
    if not (test := view.cohort.test):
        return
    least, genes = 1 / (test.resamples + 1), test.genes
    counts = [words.counted(int((genes[column] < LEVEL).sum()), "gene") for column in ("q", "p_family")]
    found = f"{counts[0]} at a false discovery rate of 5%, and {counts[1]} at a family-wise error rate of 5%."
    shown = genes.head(_SHOWN).assign(p_family=lambda top: [_p(p, least) for p in top["p_family"]])
    shown = shown.assign(q=shown["q"].map(words.p_value)).set_axis(["Gene", "z", "Family-wise p", "q"], axis=1)
    caption, finding = found + placeholder_note(shown["Gene"]), found * bool(test.p < LEVEL)
    yield Exhibit("informative-genes", "Which genes?", caption, genes, None, shown, finding, _ERROR_RATES)
    if len(sets := test.gene_sets):
        found = f"{words.counted(int((sets['p_family'] < LEVEL).sum()), 'set')} at a family-wise error rate of 5%."
        top = sets.nlargest(_SHOWN, "z").drop(columns="collection")
        shown = top.assign(p_family=top["p_family"].map(words.p_value))
        shown = shown.set_axis(["Gene set", "Description", "Size", "z", "Family-wise p"], axis=1)
        caption = f"{found} This says that a set carries information, not that it has more than other genes do."
        finding = found * bool(test.p < LEVEL)
        yield Exhibit("informative-sets", "Which gene sets?", caption, sets, shown=shown, finding=finding)


def gain(view: View) -> Iterator[Exhibit]:
    if (gains := view.gains[view.gains["splits"] > 0]).empty:
        return
    labels = [label for label in dict.fromkeys([*view.genes["label"], *gains["label"]]) if label in set(gains["label"])]
    colours = view.colours(labels)
    figure, axes, rows = model_rows(labels, gains["metric"].nunique(), bottom=0.75)
    for ax, (metric, table) in zip(axes, gains.groupby("metric", sort=False), strict=True):
        ends = table.set_index("label").reindex(labels)
        ax.axvline(0, color=INK, linewidth=0.9)
        ax.hlines(rows, ends["low"], ends["high"], colors=colours, linewidth=2.2)
        ax.scatter(ends["mean"], rows, c=colours, s=42, zorder=3, edgecolors="white")
        better = BETTER[view.traits(str(metric)).higher_is_better]
        ax.set_xlabel(better.format(table["title"].iloc[0]).replace(" (", "\n(").replace(" is better", " better"))
    caption = f"The change on the test patients from adding the genes. {words.gains_note(gains, view.genes)}"
    others = gains[gains["metric"] != "deviance"].pivot(index="label", columns="metric", values=["mean", "low", "high"])
    others.columns = [f"{metric}_{part}" for part, metric in others.columns]
    data = view.genes.join(others.sort_index(axis=1), on="label") if len(view.genes) else gains
    shown, baselines = words.gains(gains, view.genes), some(gains["baseline"].unique(), 2)
    yield Exhibit("gain", "How much does a model gain?", caption, data, figure, shown, reference=baselines)


def blocks(view: View) -> Iterator[Exhibit]:
    """From each pair of models that differ by one block. A model without genes has none."""
    tested, rows = view.cohort.test.blocks if view.cohort.test else {}, []
    if not tested and len(view.cohort.blocks) < 2:
        return
    used = {
        label: model.settings.get("blocks", list(view.cohort.blocks))
        for label, model in view.models.items()
        if model.covariates != "clinical" and view.cohort.blocks and not model.on_genes
    }
    kin = {label: (m.method, m.covariates, m.settings | {"blocks": None}) for label, m in view.models.items()}
    for label, own in used.items():
        fewer = {other: theirs for other, theirs in used.items() if kin[other] == kin[label]}
        fewer |= {baseline: [] for model, baseline in view.scores.pairs if model == label and baseline}
        for other, theirs in fewer.items():
            if len(added := [block for block in own if block not in theirs]) == 1 == len(own) - len(theirs):
                change = view.scores.difference(label, other)
                rows.append((added[0], ", ".join(theirs) or "the covariates", view.models[label].method, *change))
    data = pd.DataFrame(rows, columns=["block", "added_to", "label", *Difference._fields])
    data = pd.DataFrame({"block": list(view.cohort.blocks | tested)}).merge(data, how="left")
    data = data.fillna({"splits": 0}).astype({"splits": int, "won": "Int64"}).assign(p=data["block"].map(tested))
    shown = pd.DataFrame({"Block": data["block"], "Features": data["block"].map(view.cohort.blocks).astype("Int64")})
    shown = shown.assign(**{"p, alone": data["p"].astype(float).map(words.p_value), "Added to": data["added_to"]})
    shown = shown.join(words.paired(data).drop(columns="Tied"))
    caption = (
        "p tests a block by itself, beyond the covariates. The change is in test deviance, when a model is fitted "
        "with the block and without it; below 0 is a gain. A sweep over method.blocks adds other pairs."
    )
    yield Exhibit("blocks", "What each block adds", caption, data, shown=shown)


def learning_curves(
    study: Study, cohorts: list[CohortScores], comparison: Comparison, palette: dict[str, int]
) -> Iterator[Exhibit]:
    """For each cohort that was run at several training sizes."""
    sizes = {scores.name: scores.rows["n_train"].astype(float).median() for scores in cohorts}
    alike: dict[str, list[CohortResults]] = defaultdict(list)
    for cohort in study.cohorts:
        alike[repr([cohort.digest, cohort.design | {"train_size": None}])].append(cohort)
    gains = comparison.gains[comparison.gains["splits"] > 0]
    tables = (gains[gains["dataset"].isin([cohort.name for cohort in group])] for group in alike.values())
    for number, table in enumerate((table for table in tables if table["dataset"].nunique() > 1), 1):
        data = table.assign(n_train=table["dataset"].map(sizes)).sort_values("n_train", kind="stable")
        deviance = data[data["metric"] == "deviance"].copy()
        # Test sets shrink as training sets grow, and deviance is a sum over their patients.
        tested = {scores.name: scores.rows["n_test"].astype(float).median() for scores in cohorts}
        deviance[["mean", "low", "high"]] = deviance[["mean", "low", "high"]].mul(
            -100 / deviance["dataset"].map(tested), axis=0
        )
        labels = {label: place for label, place in palette.items() if label in set(deviance["label"])}
        figure, ax = curve_figure(labels)
        ax.axhline(0, color=INK, linewidth=0.9)
        for label, position in labels.items():
            line = deviance[deviance["label"] == label]
            ax.plot(line["n_train"], line["mean"], **series_style(position))
            if label == next(iter(labels)):
                ax.fill_between(
                    line["n_train"], line["low"], line["high"], color=PALETTE[position], alpha=0.12, linewidth=0
                )
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        ax.set(xlabel="Training patients", ylabel="Gain in deviance for 100 test patients")
        name = data["dataset"].iloc[0].rpartition(" (")[0] or data["dataset"].iloc[0]
        caption = (
            "A line that still rises says that more patients would help. The band is the first model's 90% interval."
        )
        stem = "learning-curve" + f"-{number}" * (number > 1)
        data["n_test"] = data["dataset"].map(tested)
        yield Exhibit(stem, f"{name}: the gain against the number of training patients", caption, data, figure)
