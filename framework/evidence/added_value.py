"""`added_value`: prepares the genes, draws until the p-value is settled, and combines the statistics."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from coxbench.cox.algebra import Floats
from coxbench.cox.cores import one_core
from coxbench.cox.risk_sets import TIES
from coxbench.data.cohort import Cohort
from coxbench.data.gene_sets import load_gene_sets
from coxbench.data.outcome import strata_of, studies_of
from coxbench.data.schema import single_genes
from coxbench.errors import CoxbenchError, Declined
from coxbench.evidence.discoveries import Discoveries
from coxbench.evidence.features import Adjustment, Singles, normal_scores
from coxbench.evidence.findings import LEVEL, AddedValue
from coxbench.evidence.gene_scores import STATISTICS, GeneScores
from coxbench.evidence.independence import Units, independent_units
from coxbench.evidence.null_model import NullModel

MOST_RESAMPLES = 1_000_000
# After so many draws, the test stops if so many were as extreme as the data (Besag and Clifford 1991),
# unless the verdict is still open.
_STAGES = {499: 50, 999: 70, 1999: 6, 3999: 2, 9999: 0}
_PILOT_DRAWS = 50
_ROUNDING = 1e-5  # in single precision
_FAR_BEYOND = 12  # times the mean excess in the draws' upper tail: under an exponential tail, a chance of 3 in 10⁷
_CELLS = 4_000_000  # draws × patients, or draws × genes, at a time


def added_value(
    cohort: Cohort, *, resamples: int | None = None, seed: int = 0, ties: str = "breslow", gene_sets: Any = None
) -> AddedValue:
    """Test whether the genes carry information on survival beyond a flexible model of the covariates.

    Score statistics after Goeman et al. (2005) are ranked among those of outcomes drawn under the clinical model.
    docs/added-value.md has the method, its error rate and its power.

    Parameters
    ----------
    cohort : Cohort
        Its strata and groups are respected. Without covariates, the test is against no model.
    resamples : int, optional
        The number of draws. By default from 499 to 9,999, as the p-value needs.
    seed : int, default: 0
    ties : {"breslow", "efron"}
    gene_sets : "go_bp", a GMT file, a mapping from set to genes, or a list of such, optional
        Sets to test too. They do not change `p`.

    Returns
    -------
    result : AddedValue
        With `p`, `components`, `covariates`, `genes`, `gene_sets` and `blocks`.
    """
    _check(cohort, resamples, seed, ties)
    schema, order = cohort.schema, np.argsort(cohort.X.index.to_numpy(dtype=str))
    # Where a covariate is imputed, genes that follow it would pass for information.
    is_complete = cohort.X[cohort.clinical].notna().all(axis=1).to_numpy()
    if not is_complete.all():
        if not is_complete.any():
            raise Declined("The test of added value needs patients who have every covariate.")
        found = added_value(cohort.subset(is_complete), resamples=resamples, seed=seed, ties=ties, gene_sets=gene_sets)
        note = f"It leaves out the {(~is_complete).sum():,} patients with an imputed covariate."
        return replace(found, note=f"{note} {found.note}".strip())
    units, studies = independent_units(cohort.y, order), studies_of(cohort.y)
    if units.y["event"].sum() < 2:
        raise Declined("The test of added value needs at least 2 events in different patients.")
    with one_core():
        null = NullModel(
            cohort.X[cohort.clinical].iloc[units.rows],
            schema,
            units.y,
            ties,
            studies if studies is None else studies[units.rows],
        )
        test = partial(_test, cohort, units, null, resamples, seed)
        found = test(cohort.genes if len(cohort.genes) else pd.Index(schema.scores), gene_sets)
        parts = schema.chosen_blocks() | {name: pd.Index([name]) for name in schema.scores}
        for name, columns in parts.items() if len(parts) > 1 else ():
            with suppress(Declined):
                found.blocks[name] = test(columns, None).p
    for name in map(str, np.unique(studies)) if studies is not None and len(set(studies)) > 1 else ():
        with suppress(Declined):
            found.studies[name] = added_value(
                cohort.subset(studies == name), resamples=resamples, seed=seed, ties=ties
            ).p
    return found


def _test(
    cohort: Cohort, units: Units, null: NullModel, resamples: int | None, seed: int, columns: pd.Index, gene_sets: Any
) -> AddedValue:
    random, (residuals, expected) = np.random.default_rng(seed), null.observed()
    # Weights from the observed outcome would set it apart from the draws.
    names, genes = _adjusted_genes(cohort, columns, units, null, null.draws(_PILOT_DRAWS, random)[1].mean(axis=0))
    scores = GeneScores(genes, random)
    observed, squares = scores(residuals, expected)
    found, table = Discoveries(squares, *_matches(cohort, names, gene_sets)), [observed]
    for stage, enough in ({resamples: 0} if resamples else _STAGES).items():
        for count in _batches(stage + 1 - sum(map(len, table)), max(genes.shape)):
            statistics, squares = scores(*null.draws(count, random))
            table.append(statistics)
            found.add(squares)
        each, p = _p_values(stacked := np.concatenate(table))
        if is_bound := not resamples and _is_far_beyond(stacked):
            p = 1 / (max(_STAGES) + 1)
        if is_bound or (round(p * (stage + 1)) > enough and abs(p - LEVEL) > LEVEL / 5):
            break
    return AddedValue(
        p=p,
        resamples=stage,
        patients=len(units.y),
        events=int(units.y["event"].sum()),
        components=dict(zip(STATISTICS, each.tolist(), strict=True)),
        covariates=null.terms,
        genes=found.genes(names, np.sign(genes @ residuals[0].astype(np.float32))),
        gene_sets=found.gene_sets(),
        note=units.note,
    )


def _check(cohort: Any, resamples: Any, seed: Any, ties: str) -> None:
    if not isinstance(cohort, Cohort):
        raise CoxbenchError(f"added_value needs a coxbench.Cohort, not a {type(cohort).__name__}.")
    if resamples is not None and not (isinstance(resamples, Integral) and 19 <= int(resamples) <= MOST_RESAMPLES):
        raise CoxbenchError(f"resamples must be a whole number from 19 to {MOST_RESAMPLES:,}, not {resamples!r}.")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise CoxbenchError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    if ties not in TIES:
        raise CoxbenchError(f"ties must be breslow or efron, not {ties!r}.")


def _adjusted_genes(
    cohort: Cohort, columns: pd.Index, units: Units, null: NullModel, weights: Floats
) -> tuple[pd.Index, Singles]:
    """Genes × patients: normal scores, less what the covariates say of them. Those with nothing left are dropped."""
    strata, low = strata_of(units.y), cohort.schema.low_expression
    stratum = np.zeros(len(units.y), int) if strata is None else np.unique(strata, return_inverse=True)[1]
    adjust, step = Adjustment(null.adjusters, stratum, weights), max(16, _CELLS // 16 // len(cohort.y))
    table, kept = cohort.X[columns].to_numpy(float), np.zeros(len(columns), bool)
    genes, is_filtered = np.empty((len(kept), len(units.y)), np.float32), columns.isin(low.genes if low else [])
    for start in range(0, len(kept), step):
        block, values = slice(start, start + step), table[:, start : start + step]
        usable = ~is_filtered[block] | ((values >= low.level).mean(axis=0) >= low.share) if low else True
        if len(units.rows) < len(values):
            values = pd.DataFrame(values).groupby(units.unit_of).mean().loc[0:].to_numpy()
        else:
            values = values[units.rows]
        values = adjust(normal_scores(np.ascontiguousarray(values.T)))
        kept[block] = usable & (np.einsum("ij,ij->i", values, values) > 1e-6)
        done = kept[:start].sum()
        genes[done : done + kept[block].sum()] = values[kept[block]]
    if not kept.any():
        raise Declined("The test of added value needs genes that vary beyond the covariates.")
    return columns[kept], genes[: kept.sum()]


def _matches(cohort: Cohort, names: pd.Index, gene_sets: Any) -> tuple[dict[str, Any], np.ndarray]:
    sources = gene_sets if isinstance(gene_sets, list | tuple) else [] if gene_sets is None else [gene_sets]
    probes = single_genes(cohort.schema.gene_map) if sources else None
    gene_of, ids = pd.factorize(names.map(probes) if probes else names)
    matches: dict[str, Any] = {}
    for sets in dict.fromkeys(map(load_gene_sets, sources)):
        matches[sets.source + f" #{len(matches) + 1}" * (sets.source in matches)] = sets.match(ids)
    return matches, gene_of


def _batches(count: int, width: int) -> Iterator[int]:
    size = min(500, max(100, _CELLS // width))
    return (min(size, count - start) for start in range(0, count, size))


def _p_values(table: Floats) -> tuple[Floats, float]:
    """Of the first row among all: for each statistic, and for the weighted sum of their Cauchy transforms."""
    below = [np.searchsorted(np.sort(column), column - _ROUNDING * np.abs(column)) for column in np.nan_to_num(table.T)]
    at_least = len(table) - np.column_stack(below)
    angles = (0.5 - at_least / (len(table) + 1)) * np.pi
    # The transform's lower tail is left out, since a p-value near 1 is no evidence against the other statistics.
    combined = np.where(angles > 0, np.tan(angles), angles) @ list(STATISTICS.values())
    each = at_least[0] / len(table)
    return each, float(max((combined >= combined[0]).mean(), each.min()))  # which tied draws could otherwise undercut


def _is_far_beyond(table: Floats) -> bool:
    """Whether more draws could only confirm the smallest p-value."""
    observed, tail = table[0], np.sort(table[1:], axis=0)[-(len(table) // 20) :]
    is_smooth = (np.diff(tail, axis=0) > _ROUNDING * tail[1:]).mean(axis=0) > 0.8  # a few carriers make it discrete
    return bool(
        (is_smooth & (observed - tail[0] > _FAR_BEYOND * (tail.mean(axis=0) - tail[0])) & (observed > tail[-1])).any()
    )
