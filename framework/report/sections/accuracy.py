"""How well each model predicts: the gain from genes, Bøvelstad's box plots, the other metrics and the cost."""

from collections.abc import Iterator

import pandas as pd

from coxbench.comparison import words
from coxbench.report.plots import BETTER, box_table, boxes, key_above, log_ticks, model_rows
from coxbench.report.sections import plain_words
from coxbench.report.style import INK, MUTED, short
from coxbench.report.view import Exhibit, View
from coxbench.study import PLAIN_COX

_BOXES = "A box holds the middle half of the splits, and its bar is their median. A triangle is a split off the scale."
_PANELS = 3


def deviance(view: View) -> Iterator[Exhibit]:
    table, medians = view.scores["deviance"][view.labels], view.scores.ranking
    kinds = [model.covariates for model in view.models.values()]
    figure, (ax,), rows = model_rows(view.labels, kinds=kinds, top=0.4)
    key = {"no model": ax.axvline(0, color=INK, linewidth=0.9)}
    boxes(ax, rows, table.to_numpy().T, view.colours(table))
    if clinical := view.scores.find(PLAIN_COX):
        key["clinical median"] = ax.axvline(medians[clinical], color=MUTED, linestyle="--", linewidth=1.2)
    genomic = {
        (model.method, repr(model.settings)): medians[label]
        for label, model in view.models.items()
        if model.covariates == "genomic"
    }
    stars = {
        row: genomic[twin]
        for row, model in zip(rows, view.models.values(), strict=True)
        if model.covariates == "combined" and (twin := (model.method, repr(model.settings))) in genomic
    }
    if stars:
        (key["median with genes alone"],) = ax.plot(
            list(stars.values()), list(stars), "*", color=INK, markersize=10, mec="white", mew=0.5, zorder=4
        )
    key_above(figure, key)
    ax.set_xlabel(BETTER[False].format("Test deviance"))
    caption = f"How much better than no model each one explains the test patients' survival. {_BOXES}"
    yield Exhibit("deviance", "Every model's test deviance", caption, box_table(table), figure)


def differences(view: View) -> Iterator[Exhibit]:
    if view.differences.empty:
        return
    labels = [label for label in view.labels if label != view.reference]
    table = view.scores["deviance"][labels].sub(view.scores["deviance"][view.reference], axis=0)
    kinds = [view.models[label].covariates for label in labels]
    figure, (ax,), rows = model_rows(labels, kinds=kinds)
    ax.axvline(0, color=INK, linewidth=0.9)
    boxes(ax, rows, table.to_numpy().T, view.colours(table))
    ax.set_xlabel("Test deviance less the reference's (below 0 is better)")
    caption = (
        f"Each model minus the reference, {view.reference}, split by split, which takes out the luck of the split. "
        "The intervals allow for overlapping splits, but not for the number of models."
    )
    data = view.differences.merge(box_table(table).drop(columns=["mean", "splits"]), on="label")
    yield Exhibit("differences", f"Set against {view.reference}", caption, data, figure, words.paired(data))


def metrics(view: View) -> Iterator[Exhibit]:
    medians = view.scores.rows.groupby("label")[list(view.columns)].median().loc[view.labels]
    over_time = {column: time for metric in view.curves for time, column in view.horizons(metric).items()}
    listed = [column for column in view.columns if over_time.get(column, view.horizon) == view.horizon]
    higher = {column: view.traits(column).higher_is_better for column in listed}
    arrows = {True: " ↑", False: " ↓", None: ""}
    shown = medians[listed].rename(columns=lambda column: view.heading(column) + arrows[higher[column]])
    plotted = [column for column in listed if column != "deviance" and view.traits(column).display == "headline"]
    plotted = plotted[-_PANELS:]
    figure, kinds = None, [model.covariates for model in view.models.values()]
    if plotted:
        figure, axes, rows = model_rows(view.labels, len(plotted), kinds=kinds, bottom=0.8)
        for ax, column in zip(axes, plotted, strict=True):
            boxes(ax, rows, view.scores[column][view.labels].to_numpy().T, view.colours(view.labels))
            ax.set_xlabel(BETTER[higher[column]].format(short(view.heading(column), 16)).replace(" (", "\n("))
    caption = "Medians over the splits, which differ a little from the answer's means. An arrow points the better way."
    caption = " ".join([caption, *dict.fromkeys(filter(None, (view.traits(column).note for column in listed)))])
    terms = plain_words.explained({view.traits(one).title or one: view.columns[one] for one in listed})
    shown = shown.rename_axis("Model").reset_index()
    yield Exhibit("metrics", "All metrics, as medians", caption, medians.reset_index(), figure, shown, terms=terms)


def cost(view: View) -> Iterator[Exhibit]:
    if len(view.labels) < 2:
        return
    data = pd.DataFrame({"deviance": view.scores.ranking, "seconds": view.scores["seconds"].mean()})
    data = data.loc[view.scores.ranking.index]
    figure, axes, rows = model_rows(list(data.index), 2, bottom=0.7)
    for ax, values in zip(axes, (data["deviance"], data["seconds"].clip(lower=1e-4)), strict=True):
        ax.scatter(values, rows, c=view.colours(data.index), s=36, zorder=3)
    axes[0].set_xlabel(BETTER[False].format("Median deviance").replace(" (", "\n("))
    axes[1].set(xscale="log", xlabel="Mean seconds for a fit")
    log_ticks(axes[1])
    caption = "The models of one split share some work, so each takes longer when it is run alone."
    yield Exhibit("time", "Accuracy against time taken", caption, data.rename_axis("label").reset_index(), figure)
