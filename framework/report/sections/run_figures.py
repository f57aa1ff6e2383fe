"""A figure of its own for each model's MLflow run."""

import numpy as np

from coxbench.report.plots import BETTER
from coxbench.report.style import FAINT, INK, MUTED, new_figure, rendered, short
from coxbench.report.view import View


def run_figures(view: View, folder: str) -> dict[str, bytes]:
    """Each model's deviance, split by split, among the others'. One figure serves them all, for speed."""
    if not view.labels:
        return {}
    table = view.scores["deviance"][view.labels]
    figure, (ax,) = new_figure(width=6.4, height=3.4, top=0.55, bottom=0.75)
    order = table.median(axis=1).sort_values().index
    table, places = table.loc[order], np.arange(1, len(table) + 1)
    ax.axhline(0, color=INK, linewidth=0.9)
    (others,) = ax.plot(np.repeat(places, table.shape[1]), table.to_numpy().ravel(), ".", color=FAINT)
    (baseline,) = ax.plot([], [], "_", color=MUTED, markersize=8, markeredgewidth=1.5)
    (own,) = ax.plot([], [], "o")
    ax.set(xticks=[], xlabel="Splits, from the easiest to the hardest", ylabel=BETTER[False].format("Test deviance"))
    ax.yaxis.get_major_locator().set_params(nbins=5)  # type: ignore[call-arg]
    key = figure.legend([own, baseline, others], ["this model", "", "all models"], loc="lower center", ncols=3)
    files: dict[str, bytes] = {}
    for label, model in view.models.items():
        counterpart = view.scores.models.at[label, "baseline"]
        paired = counterpart in view.models
        baseline.set_data(places, table.reindex(columns=[counterpart]).to_numpy().ravel())
        own.set_data(places, table[label].to_numpy())
        for line in (own, key.get_lines()[0]):
            line.set_color(view.colours([label])[0])
        key.get_texts()[1].set_text("without genes" * paired)
        key.get_lines()[1].set_visible(paired)
        ax.set_title(short(f"{view.cohort.name}: {label}, median {view.scores.ranking[label]:.1f}", 62))
        files |= rendered(figure, f"{folder}/{view.cohort.id}-{model.id}", ["png"], dpi=120)
    return files
