"""The pictures of a model: its covariates' curves, and a validation's risk groups and calibration."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from coxbench.data.units import spoken
from coxbench.final.inspection import CLINICAL
from coxbench.final.validation import Validation
from coxbench.report.style import (
    BLUE,
    FAINT,
    MARKERS,
    MUTED,
    ORANGE,
    PALETTE,
    VERMILION,
    new_figure,
    rendered,
    short,
    styled,
)

GROUP_COLOURS = {"low": BLUE, "medium": ORANGE, "high": VERMILION, "all": MUTED}


def hazard_curves(curves: pd.DataFrame) -> Figure:
    """A panel for each covariate: the saved model's curves or, for a genomic model, the clinical fit's."""
    names = curves["covariate"].unique()
    with styled():
        figure, axes = new_figure(len(names), width=1.5 + 3.8 * len(names), height=4, top=0.55)
        for ax, name in zip(axes, names, strict=True):
            own = curves[curves["covariate"] == name]
            for colour, (at, lines) in zip(cycle(PALETTE), own.groupby("at", sort=False)):
                band, line = (lines[lines["fit"] == fit] for fit in (CLINICAL, lines["fit"].iloc[0]))
                ax.plot(line["value"], line["hazard_ratio"], color=colour, label=short(at, 30))
                ax.fill_between(band["value"], band["lower"], band["upper"], color=colour, alpha=0.12, lw=0)
            ax.axhline(1, color=MUTED, linewidth=0.8)
            low, high = own["hazard_ratio"].min() / 2.5, own["hazard_ratio"].max() * 2.5
            ax.set(yscale="log", ylim=(low, high), xlabel=short(name))
            ax.set_ylabel(f"Hazard ratio against {own['reference'].iloc[0]:g}")
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
            ax.yaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())
            if own["at"].any():
                ax.legend(loc="best")
        figure.text(0.02, 0.95, "Lines: the model. Bands: 95% intervals of the fit without genes.", color=MUTED)
    return figure


def draw_validation(validation: Validation, stem: str) -> dict[str, bytes]:
    """`stem.svg` and `stem.png`. A model that gives these patients no probabilities has no calibration panel."""
    table, unit = validation.calibration, validation.model.origin.time_unit
    table = table[table["group"].isin(validation.model.group_names)].dropna(subset=["predicted", "observed"])
    with styled():
        figure, axes = new_figure(2, width=9, height=4.1) if len(table) else new_figure(1, width=5.5, height=4.1)
        _risk_groups(axes[0], validation)
        if len(table):
            _calibration(axes[1], table, unit, validation.kind)
    return rendered(figure, stem)


def _risk_groups(ax: Axes, validation: Validation) -> None:
    for name in validation.model.group_names:
        curve = validation.curves[validation.curves["group"] == name]
        events = validation.patients.loc[validation.patients["group"] == name, "event"]
        if len(events):
            label = f"{name}: {len(events):,} patients, {events.sum():,} events"
            ax.step(curve["time"], curve[validation.kind], where="post", color=GROUP_COLOURS[name], label=label)
            ax.fill_between(
                curve["time"], curve["lower"], curve["upper"], step="post", color=GROUP_COLOURS[name], alpha=0.12, lw=0
            )
    unit = validation.model.origin.time_unit
    estimator = "Kaplan-Meier" if validation.kind == "survival" else "Aalen-Johansen"
    ax.set(title="Risk groups, cut on the training cohort", ylabel=f"{estimator} {validation.kind}, with 95% intervals")
    ax.set(xlabel=(unit or "time").capitalize(), xlim=(0, None), ylim=(0, 1.02))
    ax.legend(loc="best")


def _calibration(ax: Axes, table: pd.DataFrame, unit: str | None, kind: str) -> None:
    ax.plot([0, 1], [0, 1], color=FAINT, zorder=0)
    for position, (horizon, rows) in enumerate(table.groupby("horizon")):
        marker, colours = MARKERS[position % len(MARKERS)], rows["group"].map(GROUP_COLOURS).tolist()
        ax.vlines(rows["predicted"], rows["lower"], rows["upper"], colours, lw=0.8, alpha=0.6)
        ax.scatter(rows["predicted"], rows["observed"], c=colours, marker=marker, zorder=3, clip_on=False)
        ax.scatter([], [], color=MUTED, marker=marker, label=f"at {spoken(horizon, unit)}")
    ax.set(title="Calibration of each group", xlabel=f"Predicted {kind}", ylabel=f"Observed {kind}")
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02))
    ax.legend(loc="upper left")
