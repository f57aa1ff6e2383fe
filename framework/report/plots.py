"""The few shapes that the figures take. Models run down the page, so that forty read as well as one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from coxbench.report.style import INK, MARKERS, MUTED, PALETTE, inches, new_figure, short

BETTER = {True: "{} (higher is better)", False: "{} (lower is better)", None: "{}"}


def model_rows(
    labels: Sequence[str],
    panels: int = 1,
    *,
    kinds: Sequence[str] = (),
    top: float = 0.15,
    right: float = 0.25,
    bottom: float = 0.55,
) -> tuple[Figure, list[Axes], np.ndarray]:
    """Panels that share a row for each label, and the rows' positions. A gap opens where the kind changes."""
    names = [short(label) for label in labels]
    gaps = [0.5 * (0 < row < len(kinds) and kinds[row] != kinds[row - 1]) for row in range(len(names))]
    rows = np.arange(len(names)) + np.cumsum(gaps)
    pitch = 0.36 if any("\n" in name for name in names) else 0.27
    height, left = top + bottom + max(pitch * (rows[-1] + 1.4), 0.7), min(max(map(inches, names)), 3) + 0.3
    figure, axes = new_figure(panels, height=height, left=left, right=right, top=top, bottom=bottom, gap=0.3)
    for ax in axes:
        ax.set(ylim=(rows[-1] + 0.7, -0.7))
        ax.yaxis.set_visible(False)
        ax.spines["left"].set_visible(False)
        ax.xaxis.set_major_locator(MaxNLocator(6 if panels == 1 else 3 if panels < 3 else 2, steps=[1, 2, 5, 10]))
        ax.grid(axis="x")
        if panels > 2:
            ax.tick_params(labelsize=7.5)
            ax.xaxis.set_major_formatter("{x:g}")
    beside = axes[0].get_yaxis_transform()
    edge = -0.1 / (axes[0].get_position().width * figure.get_figwidth())
    for name, row in zip(names, rows, strict=True):
        axes[0].text(edge, row, name, transform=beside, ha="right", va="center")
    return figure, axes, rows


def boxes(ax: Axes, rows: np.ndarray, values: Sequence[Any], colours: Sequence[str]) -> None:
    """Tukey's box plots. Far outliers sit at the edge, so that they hide nothing."""
    stats = boxplot_stats(
        [np.extract(np.isfinite(found), found) for found in (np.asarray(one, float) for one in values)]
    )
    style: dict[str, Any] = {
        "medianprops": {"color": INK, "linewidth": 1.8},
        "whiskerprops": {"color": MUTED, "linewidth": 0.8},
    }
    drawn = ax.bxp(
        stats,
        rows,
        widths=0.6,
        orientation="horizontal",
        patch_artist=True,
        showcaps=False,
        showfliers=False,
        manage_ticks=False,
        **style,
    )
    for box, colour in zip(drawn["boxes"], colours, strict=True):
        box.set(facecolor=f"{colour}55", edgecolor=colour, linewidth=0.8)
    if outliers := [(value, row) for row, box in zip(rows, stats, strict=True) for value in box["fliers"]]:
        found, places = np.array(outliers).T
        low, high = np.nanmin([box["whislo"] for box in stats]), np.nanmax([box["whishi"] for box in stats])
        reach = (high - low) / 2 if ax.get_xscale() == "linear" and high > low else np.inf
        shown = np.clip(found, low - reach, high + reach)
        for marker, chosen in ((".", shown == found), ("<", shown > found), (">", shown < found)):
            ax.plot(shown[chosen], places[chosen], marker, color=MUTED, markersize=4, markeredgewidth=0)


def box_table(table: pd.DataFrame) -> pd.DataFrame:
    """The numbers behind the boxes of a table of splits × models."""
    quantiles = table.quantile([0, 0.25, 0.5, 0.75, 1]).set_axis(["min", "q1", "median", "q3", "max"]).T
    return quantiles.assign(mean=table.mean(), splits=table.count()).rename_axis("label").reset_index()


def log_ticks(ax: Axes) -> None:
    """Plain numbers for a logarithmic axis, once its data are drawn."""
    low, high = ax.get_xlim()
    if ax.get_xscale() == "symlog":
        ax.set(xlim=(-0.5, high), xticks=[0, *100 ** np.arange(0.5, np.log10(high) / 2)])
    elif high < 6 * low:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high < 30 * low else LogLocator(numticks=4))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def series_style(position: int | None) -> dict[str, Any]:
    return (
        {"color": MUTED, "marker": "o"}
        if position is None
        else {"color": PALETTE[position], "marker": MARKERS[position]}
    )


def curve_figure(keyed: Mapping[str, int], *, square: bool = False) -> tuple[Figure, Axes]:
    """One panel, with a key at its right for the labels that `series_style` will draw, each at its position."""
    names = [short(label, 28) for label in keyed]
    right = 3.0 if square else min(max(map(inches, names), default=0), 2.3) + 0.8
    figure, (ax,) = new_figure(height=3.9 if square else 3.3, top=0.15, right=right)
    handles = [Line2D([], [], **series_style(position)) for position in keyed.values()]
    ax.legend(handles, names, loc="upper left", bbox_to_anchor=(1.02, 1), labelspacing=0.8)
    ax.grid()
    return figure, ax


def key_above(figure: Figure, handles: Mapping[str, Any]) -> None:
    figure.legend(list(handles.values()), list(handles), loc="upper right", ncols=len(handles), columnspacing=1.4)
