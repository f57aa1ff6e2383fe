"""Puts expression on a log scale, once. Each patient's values depend on no other patient."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.read.options import Choices
from coxbench.data.schema import Recipe
from coxbench.errors import CoxbenchError, some

type Matrix = NDArray[np.float64]

_LARGEST_LOG = 30  # of a billion
_LEAST_LIBRARY = 0.9  # the share of the training reads that a new table's features must cover


def transformed(genes: pd.DataFrame, choices: Choices, notes: list[str]) -> pd.DataFrame:
    """Expression on a log scale, with one column a name."""
    if not (values := genes.to_numpy()).size:
        return genes
    if choices.transform is None:
        _refuse_unlogged(values)
    elif choices.transform != "none":
        if (negative := (values < 0).mean()) and (choices.transform == "log_cpm" or np.nanmax(values) < 40):
            raise CoxbenchError(
                f"{negative:.1%} of the expression values are negative, so they are not counts or intensities "
                f"for {choices.transform}. If they are logged already, set dataset.transform=none."
            )
        _refuse_logged(values, choices)
        if choices.transform == "log_cpm":
            values = values * (1e6 / _library_sizes(genes, choices.recipe, notes))[:, None]
        values = np.maximum(values, 0)
        values += 1
        np.log2(values, out=values)
        notes.append(f"Expression is log2({'counts per million' if choices.transform == 'log_cpm' else 'value'} + 1).")
        if negative:
            notes.append(f"{negative:.1%} of the values were negative and were read as 0.")
        genes = pd.DataFrame(values, genes.index, genes.columns, copy=False)
    return genes if genes.columns.is_unique else _averaged(genes, notes)


def _sample(values: Matrix) -> Matrix:
    return values[:: max(1, len(values) // 100), :: max(1, values.shape[1] // 5000)]


def _refuse_unlogged(values: Matrix) -> None:
    sample = _sample(values)
    sample = sample[~np.isnan(sample)]
    if not sample.size:
        return
    lowest, high, highest = np.quantile(sample, [0, 0.99, 0.999])
    # No log2 of a count nears 40. Z-scores can, but they also go below zero.
    if high > 100 or (highest > 40 and lowest >= 0):
        raise CoxbenchError(
            f"Expression reaches {np.nanmax(values):,.0f}, so it does not look logged. Set dataset.transform to "
            "log_cpm for read counts, log2 for intensities, TPM or FPKM, or none to use the values as they are."
        )


def _refuse_logged(values: Matrix, choices: Choices) -> None:
    """Counts are whole or large. Other unlogged values are large somewhere, or vary in step with their size."""
    highest, sample = np.fmax.reduce(values, axis=None), np.nan_to_num(_sample(values))
    if not 2 < highest < _LARGEST_LOG or not (sample % 1).any():
        return
    if choices.transform == "log2" and values.shape[1] < 1000:
        means = sample.mean(axis=0)
        if ((means > 0.5) & (means < 2.5)).mean() > 0.9 and sample.all():  # ratios to a reference
            return
        top = sample[:, means >= max(np.quantile(means, 0.75), 1e-9)]
        # A saved model checks the scale itself, which a few patients or genes cannot show.
        if choices.recipe or min(sample.shape) < 5 or np.median(top.std(axis=0) / top.mean(axis=0)) > 0.3:
            return
    raise CoxbenchError(
        f'Expression has decimals and never passes {highest:.3g}, so it is logged already, as Xena\'s "counts" are, '
        f"and {choices.transform} would log it again. Set dataset.transform=none."
    )


def recipe_of(genes: pd.DataFrame, choices: Choices) -> Recipe:
    """What it takes to transform new patients as these are about to be."""
    recipe = Recipe(transform=choices.transform or "none", features=genes.shape[1])
    if choices.transform == "log_cpm":
        recipe["library"] = choices.recipe.get("library") or _library_shares(genes)
    return recipe


def _library_shares(counts: pd.DataFrame) -> dict[str, float]:
    """Each feature's mean share of a patient's reads."""
    values = np.nan_to_num(counts.to_numpy())
    shares = pd.Series(1 / np.maximum(values.sum(axis=1), 1e-300) @ values / len(values), counts.columns)
    return {name: float(f"{share:.6g}") for name, share in shares.groupby(level=0, sort=False).sum().items()}


def _library_sizes(counts: pd.DataFrame, recipe: Recipe, notes: list[str]) -> Matrix:
    """Each patient's reads: over the features of the training table, where a model names them."""
    library, covered = pd.Series(recipe.get("library", {}), dtype=float), 1.0
    if (known := counts.columns.isin(library.index)).any():
        absent = library[~library.index.isin(counts.columns)].sort_values(ascending=False)
        covered = 1 - absent.sum() / library.sum()
        lacks = f"lacks {len(absent):,} of the training features, which had {1 - covered:.1%} of the reads"
        if covered < _LEAST_LIBRARY:
            raise CoxbenchError(
                f"The table {lacks} ({some(absent.index, 3)}), so counts per million would shift. Give the whole "
                "table of counts, or fit the model on the features that both have, with dataset.genes."
            )
        if len(absent):
            notes.append(f"The table {lacks}. Library sizes are scaled up to match.")
        if not known.all():
            notes.append(f"Library sizes leave out {(~known).sum():,} features that the training table lacked.")
            counts = counts.loc[:, known]
    elif (trained := recipe.get("features")) and trained != counts.shape[1]:
        differs = f"Counts per million were over {trained:,} features in training, and are over {counts.shape[1]:,}"
        if counts.shape[1] < trained / 2:
            raise CoxbenchError(f"{differs}. Give the whole table of counts, not only the model's genes.")
        notes.append(f"{differs} here, which shifts every score. A model fitted anew records its features.")
    totals = np.nansum(counts.to_numpy(), axis=1)
    if not totals.all():
        raise CoxbenchError(f"There are no counts at all for {some(counts.index[totals == 0])}. Remove them.")
    return totals / covered


def _averaged(genes: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    means = genes.loc[:, genes.columns.duplicated(keep=False)].T.groupby(level=0).mean().T
    notes.append(f"Averaged the features that share a name, for {means.shape[1]:,} names: {some(means.columns)}.")
    first = genes.loc[:, ~genes.columns.duplicated()]
    values = first.to_numpy(copy=True)
    values[:, first.columns.get_indexer(means.columns)] = means.to_numpy()
    return pd.DataFrame(values, first.index, first.columns, copy=False)
