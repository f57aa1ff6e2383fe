"""What the models chose: their complexity, and how steadily the same genes and gene sets."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from coxbench.data.pooling.common_genes import placeholder_note
from coxbench.report.plots import boxes, log_ticks, model_rows, series_style
from coxbench.report.style import FAINT, inches, short
from coxbench.report.view import Exhibit, View
from coxbench.study.store.records import FitRecord

_PANELS = 2
_FEATURES_DRAWN = 15
_TOP_SETS = 10


def complexity(view: View) -> Iterator[Exhibit]:
    fits = {label: view.fits(label) for label, model in view.models.items() if model.covariates != "clinical"}
    if not any(fit.complexity or fit.n_selected is not None for found in fits.values() for fit in found):
        return
    chosen = {label: pd.DataFrame([fit.complexity for fit in found]) for label, found in fits.items()}
    no_genes = [_share_without_genes(found) for found in fits.values()]
    numeric = Counter(name for table in chosen.values() for name in table.select_dtypes("number"))
    names = [name for name, _ in numeric.most_common(_PANELS)]
    kinds = [view.models[label].covariates for label in fits]
    colours = view.colours(fits)
    figure, (*axes, last), rows = model_rows(list(fits), len(names) + 1, kinds=kinds, bottom=0.75)
    for ax, name in zip(axes, names, strict=True):
        values = [pd.to_numeric(table.get(name, []), errors="coerce") for table in chosen.values()]
        finite = [value for found in values for value in found if math.isfinite(value)]
        low, high = min(finite, default=0), max(finite, default=0)
        if wide := low >= 0 and high > 30 * (low or 1):
            ax.set_xscale("log" if low else "symlog")
        boxes(ax, rows, values, colours)
        if wide:
            log_ticks(ax)
        ax.set_xlabel(short(name, 14))
    last.hlines(rows, 0, 100, colors=FAINT, linewidth=1)
    last.scatter(100 * np.array(no_genes), rows, c=colours, s=30, zorder=3, clip_on=False)
    last.set(xlim=(0, 100), xticks=[0, 50, 100], xlabel="no genes\n(% of splits)")
    data = pd.DataFrame(
        {
            "label": list(fits),
            "share_without_genes": no_genes,
            "median_genes": [
                pd.Series([fit.n_selected for fit in found], dtype=float).quantile(0.5, "nearest")
                for found in fits.values()
            ],
        }
    ).join(pd.DataFrame([_quartiles(table) for table in chosen.values()]))
    shown = pd.DataFrame(
        {
            "Model": list(fits),
            "Chosen: median (quartiles)": ["; ".join(map(_typical, table.items())) for table in chosen.values()],
            "Genes with a weight": data["median_genes"].round().astype("Int64"),
            "No genes": ["" if math.isnan(share) else f"{share:.0%}" for share in no_genes],
        }
    )
    caption = (
        "What tuning chose in each training set, and how often it chose to use no genes. "
        "No genes is an infinite penalty, which the boxes leave out."
    )
    yield Exhibit("complexity", "The complexity that was chosen", caption, data, figure, shown)


def _share_without_genes(fits: list[FitRecord]) -> float:
    counts = [fit.n_selected for fit in fits if fit.n_selected is not None]
    return counts.count(0) / len(counts) if counts else math.nan


def _nearest_quartiles(values: pd.Series) -> np.ndarray:
    """Values that were really chosen, which also spares arithmetic with infinity."""
    return np.quantile(values.dropna().to_numpy(dtype=float), [0.25, 0.5, 0.75], method="nearest")


def _quartiles(table: pd.DataFrame) -> dict[str, float]:
    return {
        f"{name}_{part}": value
        for name, values in table.select_dtypes("number").dropna(axis=1, how="all").items()
        for part, value in zip(("q1", "median", "q3"), _nearest_quartiles(values), strict=True)
    }


def _typical(item: tuple[Any, pd.Series]) -> str:
    name, values = item
    if values.dtype.kind not in "iuf" or values.isna().all():
        return f"{name} mostly {Counter(map(str, values)).most_common(1)[0][0]}"
    first, median, third = map(_brief, _nearest_quartiles(values))
    return f"{name} {median}" + (f" ({first} to {third})" if first != third else "")


def _brief(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}".replace("inf", "∞")


def gene_stability(view: View) -> Iterator[Exhibit]:
    lists = {
        label: [fit.selected or [] for fit in fits]
        for label, fits in zip(view.labels, map(view.fits, view.labels), strict=True)
        if all(fit.selected is not None for fit in fits)
        and any(0 < (fit.n_selected or 0) < view.cohort.genes for fit in fits)
    }
    about = "The share of training sets in which a gene got a weight, for the models that keep a short list of genes."
    # Pathway models name genes where the others name probes, so the two do not share a figure.
    on_columns = [label for label in lists if not view.models[label].on_genes]
    yield from _stability(view, lists, "gene", about, on_columns)


def pathway_stability(view: View) -> Iterator[Exhibit]:
    lists = {
        label: [_leading_sets(fit) for fit in view.fits(label)]
        for label, model in view.models.items()
        if "shuffle" not in model.ablations
    }
    about = f"The share of training sets in which a gene set ranked among the first {_TOP_SETS}."
    yield from _stability(view, lists, "pathway", about, list(lists))


def _leading_sets(fit: FitRecord) -> list[str]:
    """Clusters are drawn anew in each training set, so one name is not one cluster."""
    sets = [row for row in fit.pathways or () if row["correlation"] and not row["is_cluster"]]
    return [_set_name(row) for row in sets[:_TOP_SETS]]


def _set_name(row: dict[str, Any]) -> str:
    described = row["description"] and row["description"] != row["set"] and "://" not in row["description"]
    return f"{row['description']} ({row['set']})" if described else row["set"]


def overlap(lists: list[list[str]]) -> float:
    """The mean Jaccard index over pairs of splits. Two empty lists have none."""
    codes, _ = pd.factorize(np.array([name for names in lists for name in names], dtype=object))
    sizes = np.array([len(names) for names in lists])
    member = csr_array((np.ones(len(codes)), codes, np.append(0, sizes.cumsum())))
    first, second = np.triu_indices(len(lists), 1)
    shared = (member @ member.T).toarray()[first, second]
    either = sizes[first] + sizes[second] - shared
    return float((shared[either > 0] / either[either > 0]).mean())


def _stability(
    view: View, lists: dict[str, list[list[str]]], noun: str, about: str, drawn: list[str]
) -> Iterator[Exhibit]:
    lists = {label: found for label, found in lists.items() if len(found) > 1 and any(found)}
    if not lists:
        return
    counts = {label: Counter(name for names in found for name in names) for label, found in lists.items()}
    overlaps = {label: overlap(found[:1000]) for label, found in lists.items()}  # pairs grow with the square
    rows = [
        (label, name, count / len(lists[label]), overlaps[label])
        for label, found in counts.items()
        for name, count in found.most_common(100)
    ]
    drawn = [label for label in drawn if label in lists] or list(lists)
    featured: Mapping[str, int | None] = view.featured(drawn) or {drawn[0]: None}
    shares = pd.DataFrame({label: pd.Series(counts[label]) / len(lists[label]) for label in featured}).fillna(0)
    shares = shares.loc[shares.sum(axis=1).nlargest(_FEATURES_DRAWN).index]
    key = [short(label, 30) for label in featured]
    figure, (ax,), places = model_rows(list(shares.index), right=min(max(map(inches, key)), 2.4) + 0.75)
    ax.hlines(places, 0, 100, colors=FAINT, linewidth=0.6)
    nudges = (np.arange(len(featured)) - (len(featured) - 1) / 2) * 0.1
    dots = [
        ax.plot(100 * shares[label].to_numpy(), places + nudge, linestyle="", clip_on=False, **series_style(position))[
            0
        ]
        for (label, position), nudge in zip(featured.items(), nudges, strict=True)
    ]
    ax.legend(dots, key, loc="upper left", bbox_to_anchor=(1.02, 1), labelspacing=0.8, handletextpad=0.2)
    ax.set(xlim=(0, 100), xlabel="% of splits (higher is steadier)")
    shown = pd.DataFrame(
        {
            "Model": list(lists),
            "Overlap": [f"{value:.2f}" for value in overlaps.values()],
            "Ever chosen": [len(found) for found in counts.values()],
            "In half the splits or more": [
                sum(2 * count >= len(lists[label]) for count in found.values()) for label, found in counts.items()
            ],
        }
    )
    caption = f"{about} Overlap is the mean Jaccard index of two splits' lists: 1 if they always agree, 0 if never."
    caption += placeholder_note(shares.index)
    data = pd.DataFrame(rows, columns=["label", noun, "share_of_splits", "overlap"])
    yield Exhibit(f"{noun}-stability", f"How stable the chosen {noun}s are", caption, data, figure, shown)
