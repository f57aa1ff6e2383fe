"""The look of every figure, and how one is saved. Figures are made inside `with styled():`, without pyplot."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from coxbench.comparison.words import printable

INK, MUTED, FAINT = "#1d2733", "#5b6775", "#d9dee4"
# Okabe and Ito's colours, which stay apart under each kind of colour blindness. Markers repeat the distinction.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, "#8c6d31")
MARKERS = "os^Dv<>P"
WIDTH = 7.0  # inches: a journal's page, and still legible on a phone
FONT_SIZE = 9

_SETTINGS: Any = {
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": INK,
    "text.parse_math": False,  # a name with two dollar signs is not a formula
    "text.usetex": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # spares measuring every label to place the title
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "grid.color": "#eceff2",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "coxbench",
}
_FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 2}},
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the SVG has the text, whatever its script
        yield


def new_figure(
    panels: int = 1,
    *,
    width: float = WIDTH,
    height: float = 3.6,
    left: float = 0.7,
    right: float = 0.2,
    top: float = 0.35,
    bottom: float = 0.55,
    gap: float = 0.8,
) -> tuple[Figure, list[Axes]]:
    """Panels side by side. All sizes are inches: fixed margins draw several times faster than a layout engine."""
    figure = Figure((width, height))
    each = (width - left - right - gap * (panels - 1)) / panels
    starts = (left + panel * (each + gap) for panel in range(panels))
    tall = (height - top - bottom) / height
    return figure, [figure.add_axes((start / width, bottom / height, each / width, tall)) for start in starts]


def stamp(figure: Figure, text: str) -> None:
    """Adds a line below everything, so that a figure still says what it is of once it has left the page."""
    width, height = figure.get_size_inches()
    line = short(text, int(width * 15))
    taller = height + 0.1 + 0.14 * len(line.splitlines())
    for ax in figure.axes:
        left, bottom, wide, tall = ax.get_position().bounds
        ax.set_position((left, 1 - (1 - bottom) * height / taller, wide, tall * height / taller))
    figure.set_size_inches(width, taller)
    figure.text(0.005, 0.05 / taller, line, color=MUTED, fontsize=7.5, va="bottom")


def rendered(figure: Figure, stem: str, formats: Sequence[str] = ("svg", "png"), dpi: int = 300) -> dict[str, bytes]:
    """The content of `stem.svg` and `stem.png`, by name."""
    files = {}
    with styled():
        for kind in formats:
            figure.savefig(content := io.BytesIO(), format=kind, dpi=dpi, **_FORMATS[kind])
            files[f"{stem}.{kind}"] = content.getvalue()
    return files


def short(text: object, width: int = 32) -> str:
    """A user's name on at most two lines. Its end is kept, since settings that differ stand there."""
    lines = textwrap.wrap(printable(text), width)
    if len(lines) > 2:
        lines = [lines[0], "…" + printable(text)[1 - width :]]
    return "\n".join(lines)


@cache
def inches(text: str) -> float:
    """The width of a label's longest line."""
    font = FontProperties(family=["DejaVu Sans"], size=FONT_SIZE)
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / 72
