"""Where studies were left out in turn: each one's gain with their summary, and each study as a training set."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from coxbench.comparison import words
from coxbench.comparison.statistics import random_effects
from coxbench.errors import Undefined
from coxbench.metrics import Prediction, declared
from coxbench.report.plots import BETTER, model_rows
from coxbench.report.style import INK, MUTED, inches, new_figure, short
from coxbench.report.view import Exhibit, View

_RESAMPLES, _MOST_STUDIES = 200, 40
_Z90 = 1.6448536
_SUMMARY, _NEW = "Random effects", "A new study"


def _score(metric: str, prediction: Prediction) -> float:
    try:
        value = declared(metric)(prediction)
    except Undefined:
        return np.nan
    return value * (100 / len(prediction.y) if metric == "deviance" else 1) if isinstance(value, float) else np.nan


def _measures(view: View) -> dict[str, str]:
    """Deviance, and the first metric in which gains are stated."""
    others = [(name, title) for name, title in view.scores.gain_columns.items() if view.columns.get(name) == name]
    return dict(others[1:2]) | {"deviance": "Deviance for 100 patients"}


def _changes(ours: Prediction, baseline: np.ndarray, metrics: list[str]) -> np.ndarray:
    """The observed changes, and then those in bootstrap samples of the test patients."""
    size = len(ours.y)
    samples = [np.arange(size), *np.random.default_rng(0).integers(size, size=(_RESAMPLES, size))]
    pairs = ([Prediction(ours.y[rows], risk[rows]) for risk in (ours.risk, baseline)] for rows in samples)
    return np.array([[_score(metric, new) - _score(metric, old) for metric in metrics] for new, old in pairs])


def forest(view: View) -> Iterator[Exhibit]:
    if not (view.scores.leaves_out_groups and view.lead and 2 <= len(view.fits(view.lead)) <= _MOST_STUDIES):
        return
    cohort, measures, baseline = view.cohort, _measures(view), view.cohort.baseline(view.models[view.lead])
    rows = []
    for fit in view.fits(view.lead):
        if (other := baseline.fits.get(fit.split) if baseline else None) and not other.ok:
            continue
        ours = cohort.prediction(fit)
        changes = pd.DataFrame(_changes(ours, np.array(other.risk) if other else 0 * ours.risk, list(measures)))
        about = cohort.held_out(fit), len(ours.y), int(ours.y["event"].sum())
        rows += [(*about, name, changes.at[0, k], changes[k][1:].std()) for k, name in enumerate(measures)]
    data = pd.DataFrame(rows, columns=["study", "patients", "events", "metric", "change", "error"])
    data = data.assign(low=data["change"] - _Z90 * data["error"], high=data["change"] + _Z90 * data["error"])
    studies, notes = list(dict.fromkeys(data["study"])), []
    for metric, own in data[data["error"] > 1e-9].groupby("metric", sort=False):
        if len(own) > 1:
            found = random_effects(own["change"].to_numpy(), own["error"].to_numpy())
            ends = {_SUMMARY: found[:3], _NEW: (found.mean, *found[3:5])}
            table = pd.DataFrame(ends, ["change", "low", "high"]).T.dropna().rename_axis("study").reset_index()
            data = pd.concat([data, table.assign(metric=metric, tau=found.tau, i_squared=found.i_squared)])
            notes.append(
                f"{measures[str(metric)]}: τ = {found.tau:.2g}, I² = {found.i_squared:.0%} ({words.p_is(found.p)})."
            )
    labels = list(dict.fromkeys(data["study"]))
    figure, axes, places = model_rows(
        labels, len(measures), kinds=[str(label in studies) for label in labels], bottom=0.7
    )
    by_study = data.drop_duplicates("study").set_index("study")
    shown = by_study[["patients", "events"]].astype("Int64").rename(columns=str.capitalize)
    for ax, (metric, title) in zip(axes, measures.items(), strict=True):
        ends = data[data["metric"] == metric].set_index("study").reindex(labels)
        colours = [
            view.colours([view.lead])[0] if label in studies else INK if label == _SUMMARY else MUTED
            for label in labels
        ]
        ax.axvline(0, color=INK, linewidth=0.9)
        ax.hlines(places, ends["low"], ends["high"], colors=colours, linewidth=2.2)
        ax.scatter(ends["change"], places, c=colours, s=42, zorder=3, edgecolors="white")
        ax.set_xlabel(BETTER[declared(metric).higher_is_better].format(title).replace(" (", "\n("))
        shown[title] = [words.change(row) for row in ends.assign(mean=ends["change"], metric=metric).itertuples()]
    if tested := cohort.test.studies if cohort.test else {}:
        p = pd.Series(tested | {_SUMMARY: view.scores.added_value_p})
        shown["p, added value"] = p.reindex(labels).map(words.p_value)
        notes.append("The last p is the test on all studies together.")
    caption = (
        f"The change from adding the genes to each held-out study, with {view.lead} trained on the others, and 90% "
        "intervals. The summary weights studies by their precision, unlike the mean above. The interval for a new "
        f"study needs three. {' '.join(notes)}"
    )
    yield Exhibit("studies", "The gain in each study", caption, data, figure, shown.rename_axis("Study").reset_index())


def transfer(view: View) -> Iterator[Exhibit]:
    if not view.lead or not (model := view.models[view.lead]).alone:
        return
    y, (metric, title) = view.cohort.y, next(iter(_measures(view).items()))
    studies, rows = np.unique(y["study"]).tolist(), []
    trained = [*zip(studies, model.alone_fits, strict=True), *(("all the others", fit) for fit in model.fits.values())]
    for source, fit in ((source, fit) for source, fit in trained if fit and fit.ok):
        tested, risk = y[fit.test_rows], np.array(fit.risk)
        for study in np.unique(tested["study"]):
            own = Prediction(tested[tested["study"] == study], risk[tested["study"] == study])
            rows.append((source, str(study), *(_score(name, own) for name in _measures(view))))
    data = pd.DataFrame(rows, columns=["trained_on", "tested_on", *_measures(view)])
    table = data.pivot(index="trained_on", columns="tested_on", values=metric).reindex([*studies, "all the others"])
    names = [short(name, 16) for name in table.index]
    left = max(map(inches, names)) + 0.6
    figure, (ax,) = new_figure(
        width=left + 1.2 * len(studies) + 0.4, height=0.5 * len(table) + 1, left=left, bottom=0.75
    )
    better = table * (1 if declared(metric).higher_is_better else -1)
    ax.pcolormesh(better.rank(pct=True).where(table.notna()), cmap="Blues", vmin=0, vmax=2.2, edgecolors="white")
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        ax.text(column + 0.5, row + 0.5, words.cell(value), ha="center", va="center")
    ax.set_xticks(np.arange(table.shape[1]) + 0.5, [short(name, 16) for name in table.columns])
    ax.set_yticks(np.arange(len(table)) + 0.5, names)
    ax.set(xlabel="Tested on", ylabel="Trained on", title=title, ylim=(len(table), 0))
    caption = f"{title} of {view.lead}. Within a column, darker is better."
    yield Exhibit("transfer", "From one study to another", caption, data, figure)
