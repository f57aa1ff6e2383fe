"""How well a model does in each cohort: discrimination, risk groups, calibration and net benefit."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from coxbench.comparison import words
from coxbench.data.units import estimate, reading_unit, spoken
from coxbench.final.appraisal import STEPS_A_TICK, Appraisal
from coxbench.final.final_model import FinalModel
from coxbench.final.page.pictures import GROUP_COLOURS
from coxbench.metrics import declared, metric_of
from coxbench.report.plots import BETTER, model_rows
from coxbench.report.style import BLUE, INK, MUTED, ORANGE, new_figure
from coxbench.report.view import Exhibit


def headline_rows(found: Appraisal, unit: str | None) -> Iterator[tuple[str, pd.Series]]:
    """The metrics in which gains are stated, those of a horizon only at the main one, and any calibration slope."""
    rows = [row for _, row in found.metrics.dropna(subset="value").iterrows()]
    for row in sorted(rows, key=lambda row: not declared(metric_of(row["metric"])).counts_pairs):
        name = metric_of(row["metric"]) or row["metric"]
        metric, suffix = declared(name), row["metric"].removeprefix(name)
        is_slope = metric.refits and metric.higher_is_better is None
        if (metric.states_gain or is_slope) and suffix in ("", f"_{found.horizon:.10g}"):
            yield (metric.title or name) + f" at {spoken(found.horizon, unit)}" * bool(suffix), row


def discrimination(model: FinalModel, appraisals: Sequence[Appraisal]) -> Iterator[Exhibit]:
    rows = [
        {"cohort": found.name, "measure": title, **row.drop("reason")}
        for found in appraisals
        for title, row in headline_rows(found, model.origin.time_unit)
    ]
    if not rows:
        return
    columns = ["cohort", "measure", "metric", "value", "lower", "upper", "clinical", "gain", "gain_lower", "gain_upper"]
    data = pd.DataFrame(rows).reindex(columns=columns)
    shown = pd.DataFrame({"Cohort": data["cohort"], "Measure": data["measure"]})
    shown["Model"] = [estimate(row, "{:.3f}".format) for row in data[columns[3:6]].to_numpy()]
    if has_gain := data["gain"].notna().any():
        shown["Clinical model"] = [estimate([value, np.nan, np.nan], "{:.3f}".format) for value in data["clinical"]]
        shown["Gain"] = [estimate(row, "{:+.3f}".format) for row in data[columns[7:]].to_numpy()]
    first = data[data["measure"] == data["measure"].iloc[0]]
    figure, axes, places = model_rows(list(first["cohort"]), 1 + has_gain, bottom=0.7)
    titles = (
        BETTER[declared(metric_of(first["metric"].iloc[0])).higher_is_better],
        "Gain in {} (over the clinical model)",
    )
    for ax, names, title in zip(axes, (columns[3:6], columns[7:]), titles, strict=False):
        ax.hlines(places, first[names[1]], first[names[2]], colors=BLUE, linewidth=2.2)
        ax.scatter(first[names[0]], places, color=BLUE, s=42, zorder=3, edgecolors="white")
        ax.set_xlabel(title.format(first["measure"].iloc[0]).replace(" (", "\n("))
    if has_gain:
        axes[1].axvline(0, color=INK, linewidth=0.9)
    caption = "A positive gain favours the model. The 95% bootstrap intervals are a little narrow if cross-validated."
    yield Exhibit("discrimination", "How well it tells patients apart", caption, data, figure, shown)


def risk_groups(model: FinalModel, found: Appraisal) -> Iterator[Exhibit]:
    curves, is_incidence = found.curves, found.has_competing
    grid = np.unique(curves["time"])
    unit, factor = reading_unit(grid[-1], model.origin.time_unit)
    ticks, names = grid[::STEPS_A_TICK], list(found.groups["group"])
    figure, (ax,) = new_figure(height=3.4 + 0.2 * len(names), left=1.1, top=0.35, bottom=0.85 + 0.2 * len(names))
    beneath = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points", "annotation_clip": False}
    ax.annotate("At risk", (0, 0), (-22, -44), ha="right", color=MUTED, **beneath)  # type: ignore[arg-type]
    for row, name in enumerate(names):
        own, colour, depth = curves[curves["group"] == name], GROUP_COLOURS[name], -58 - 14 * row
        heights = own["incidence"] if is_incidence else 1 - own["incidence"]
        ax.step(own["time"] * factor, heights, where="post", color=colour, label=f"{name} risk")
        at_risk = own.set_index("time")["at_risk"].reindex(ticks, fill_value=0)
        cells = [(0, -22, name), *((time * factor, 0, f"{count:,}") for time, count in at_risk.items())]
        for time, shift, text in cells:
            ax.annotate(text, (time, 0), (shift, depth), ha="right" if shift else "center", color=colour, **beneath)  # type: ignore[arg-type]
    ax.set(
        xlim=(0, grid[-1] * factor),
        ylim=(0, 1.02),
        xticks=(ticks * factor).round(6),
        xlabel=(unit or "time").capitalize(),
    )
    ax.set_ylabel("Cumulative incidence" if is_incidence else "Survival")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=len(names), borderaxespad=0)
    shown = found.groups[["group", "patients", "events"]].set_axis(["Risk group", "Patients", "Events"], axis=1)
    ratios = found.groups[["hazard_ratio", "lower", "upper"]].to_numpy(float)
    shown["Hazard ratio"] = ["1", *(estimate(row) for row in ratios[1:])]
    test = ""
    if found.log_rank:
        test = f" Log-rank χ² = {found.log_rank[0]:.1f} on {found.log_rank[1]} df, {words.p_is(found.log_rank[2])}."
    cuts = " The groups are cut at the thirds of the training patients' risk scores."
    estimator = "Aalen-Johansen" if is_incidence else "Kaplan-Meier"
    caption = f"{estimator} curves.{cuts * (len(names) > 1)}{test}"
    yield Exhibit("risk-groups", "Risk groups", caption, curves, figure, shown)


def calibration(model: FinalModel, found: Appraisal) -> Iterator[Exhibit]:
    if found.decisions.empty:
        return
    when, curve, decisions = spoken(found.horizon, model.origin.time_unit), found.calibration, found.decisions
    figure, (left, right) = new_figure(2, height=3.3)
    top = min(1.0, 1.1 * curve.max(axis=None)) if len(curve) else 1.0
    left.plot([0, 1], [0, 1], color=MUTED, linestyle=":", linewidth=1)
    left.plot(curve.get("predicted", []), curve.get("observed", []), color=BLUE)
    left.set(
        title="Calibration", xlim=(0, top), ylim=(0, top), xlabel=f"Predicted risk by {when}", ylabel="Observed risk"
    )
    for name, colour in (("model", BLUE), ("clinical model", ORANGE), ("treat all", MUTED)):
        if name in decisions:
            right.plot(decisions["threshold"], decisions[name], "--" if colour == MUTED else "-", c=colour, label=name)
    right.axhline(0, color=INK, linewidth=0.9, label="treat none")
    most = max(decisions.iloc[:, 1:].max(axis=None), 0.01)
    right.set(
        title="Decision curve",
        xlim=(0, top),
        ylim=(-0.15 * most, 1.1 * most),
        xlabel="Risk at which one would treat",
        ylabel="Net benefit",
    )
    right.legend(loc="upper right")
    ratio = f" Observed over expected events: {estimate(found.ratio)}." if found.ratio else ""
    caption = f"Calibration is best on the dotted line.{ratio} The highest decision curve is the best rule to treat by."
    yield Exhibit(
        "calibration", f"Calibration and net benefit at {when}", caption, pd.concat([curve, decisions], axis=1), figure
    )
