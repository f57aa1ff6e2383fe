"""A published number for each gene, such as a signature's weight, and which of a cohort's columns each belongs to."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coxbench.data.gene_sets.gene_ids import gene_keys
from coxbench.data.schema import Schema, single_genes
from coxbench.data.text.cells import (
    as_number,
    column_numbers,
    is_missing,
    is_number,
    texts,
)
from coxbench.data.text.patient_ids import is_row_numbers
from coxbench.data.text.tables import read_table
from coxbench.errors import CoxbenchError, some

log = logging.getLogger("coxbench")

type Weights = Mapping[Any, float] | pd.Series | str | os.PathLike[str]

# Headings, in order of preference, without their spaces and signs.
_RATIO = re.compile(r"(adj|adjusted|a|cox|uni\w*|multi\w*)?(hr|hazardratios?(hr)?|exp(coef|beta|b))")
_KINDS = (
    re.compile(r"weights?"),
    re.compile(
        r"(cox|lasso|regression|gene)?(weight|coeff?|coefficient|beta|estimate|l(n|og2?)(hr|hazardratio)|s[01])s?"
    ),
    _RATIO,
    re.compile(r"(cox)?[zt]?(score|value|statistic)?"),
)
_GENE = re.compile(r"(gene|hugo|hgnc)?symbol|(entrez|ensembl)(gene)?(id)?|gene(s|id|name)?|probe(set)?(id)?|id|name")


def read_weights(source: Weights) -> dict[str, float]:
    """By gene. The weights of a gene that is listed twice are added."""
    if isinstance(source, str | os.PathLike):
        genes, numbers = _from_file(os.fspath(source))
    elif isinstance(source, Mapping | pd.Series):
        genes, numbers = texts(source.keys()), pd.to_numeric(texts(pd.Series(source)), errors="coerce")
    else:
        raise CoxbenchError(f"Gene weights are a file, or a mapping from gene to weight, not {source!r}.")
    weights = pd.Series(numbers, genes, float)
    if not np.isfinite(weights).all() or not weights.any():
        lacking = some(weights.index[~np.isfinite(weights)]) or "any gene"
        raise CoxbenchError(f"There is no weight for {lacking}. Give each gene a number.")
    return {str(gene): float(weight) for gene, weight in weights[weights != 0].groupby(level=0).sum().items()}


def _from_file(path: str) -> tuple[list[str], Any]:
    table, decimal, _ = read_table(path)
    headings = texts(table.columns)
    if len(headings) == 2 and is_number(headings[1]):  # it has no header
        table = pd.DataFrame([headings, *table.to_numpy()], columns=(headings := ["gene", "weight"]))
    columns = [texts(table.iloc[:, place]) for place in range(len(headings))]
    keys = [re.sub(r"[\W_]", "", heading).casefold() for heading in headings]
    place = _weight_column(keys, columns)
    others = [other for other in range(len(keys)) if other != place and not is_row_numbers(columns[other])]
    if place is None or not others:
        raise CoxbenchError(
            f"{path} has the columns {some(headings, 8)}. It needs one of genes, and one headed `weight` "
            "(log hazard ratios or scores, positive if riskier) or `HR`."
        )
    numbers = column_numbers(table.iloc[:, place].replace(".", "0"), decimal)  # as glmnet prints a zero
    is_ratio = bool(_RATIO.fullmatch(keys[place]))
    log.info("%s: the weights are %sits column %r.", Path(path).name, "the logs of " * is_ratio, headings[place])
    others.sort(key=lambda other: (not _GENE.fullmatch(keys[other]), all(map(is_number, columns[other]))))
    rows = zip(*(columns[other] for other in others), strict=True)
    with np.errstate(all="ignore"):
        numbers = np.log(numbers) if is_ratio else numbers
    return [next((cell for cell in row if not is_missing(cell)), "") for row in rows], numbers


def _weight_column(keys: list[str], columns: list[list[str]]) -> int | None:
    """By its heading, or else the only one with negative numbers, which no p-value, id or ratio has."""
    for kind in _KINDS:
        if named := [place for place, key in enumerate(keys) if key and kind.fullmatch(key)]:
            return named[0] if len(named) == 1 else None
    signed = [place for place, cells in enumerate(columns) if any(as_number(cell) < 0 for cell in cells)]
    return signed[0] if len(signed) == 1 else None


class MatchedWeights(NamedTuple):
    """`by_column` shares each gene's weight among its probes. `share` is the part of the absolute weight found."""

    by_column: pd.Series
    share: float
    summary: str


def match_weights(weights: Mapping[str, float], schema: Schema) -> MatchedWeights:
    """By a column's own name, or else by the gene that it measures, whether symbol, Entrez or Ensembl id."""
    probes = single_genes(schema.gene_map) or {name: str(name) for name in schema.expression.tolist()}
    measured = [name for name in schema.expression.tolist() if name in probes]
    columns_of: dict[str, list[Any]] = {}
    for column, key in zip(measured, gene_keys([probes[name] for name in measured]), strict=True):
        columns_of.setdefault(key, []).append(column)
    by_column: dict[Any, float] = {}
    absent = []
    for (gene, weight), key in zip(weights.items(), gene_keys(list(weights)), strict=True):
        is_probe = gene in schema.genes and not (schema.gene_map and key in columns_of)
        columns = [gene] if is_probe else columns_of.get(key, [])
        absent += [gene] * (not columns)
        for column in columns:
            by_column[column] = by_column.get(column, 0.0) + weight / len(columns)
    if not by_column:
        raise CoxbenchError(
            f"None of these genes ({some(weights, 3)}) is among the cohort's ({some(schema.genes, 3) or 'none'}). "
            "If those are probes, give dataset.gene_map."
        )
    share = 1 - sum(abs(weights[gene]) for gene in absent) / sum(map(abs, weights.values()))
    summary = f"Matched {len(weights) - len(absent):,} of {len(weights):,} genes, with {share:.0%} of the weight."
    return MatchedWeights(pd.Series(by_column), share, summary + f" Absent: {some(absent)}." * bool(absent))
