"""A published number for each gene, such as a signature's weight, and which of a cohort's columns each belongs to."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from coxbench.data.gene_sets.gene_ids import gene_keys
from coxbench.data.schema import Schema, single_genes
from coxbench.data.text.cells import column_numbers, is_missing, is_missing_number, is_number, name_key, texts
from coxbench.data.text.tables import read_table
from coxbench.errors import CoxbenchError, some

Weights: TypeAlias = Mapping[Any, float] | pd.Series | str | os.PathLike[str]

_WEIGHT = re.compile(r"(cox|lasso)?(weight|coef|coeff|coefficient|beta|estimate|loghr|lnhr)s?")
_RATIO = re.compile(r"hr|hazardratio|exp\(coef\)")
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
    table, decimal = read_table(path)
    headings = texts(table.columns)
    if len(headings) == 2 and is_number(headings[1]):  # it has no header
        table = pd.DataFrame([headings, *table.to_numpy()], columns=(headings := ["gene", "weight"]))
    keys = list(map(name_key, headings))
    numeric = [
        place
        for place, key in enumerate(keys)
        if not _GENE.fullmatch(key) and (place or not all(map(str.isdigit, texts(table.iloc[:, 0]))))
        if all(is_number(cell) or is_missing_number(cell) for cell in texts(table.iloc[:, place]))
    ]
    named = [place for pattern in (_WEIGHT, _RATIO) for place, key in enumerate(keys) if pattern.fullmatch(key)]
    if not named and len(numeric) != 1:
        raise CoxbenchError(f"{path} needs a column of genes and one headed `weight`. It has {some(headings, 8)}.")
    numbers = column_numbers(table.iloc[:, place := (named + numeric)[0]], decimal)
    others = sorted((other for other in range(len(keys)) if other != place), key=lambda i: not _GENE.fullmatch(keys[i]))
    rows = zip(*(texts(table.iloc[:, other]) for other in others), strict=True)
    with np.errstate(all="ignore"):
        numbers = np.log(numbers) if _RATIO.fullmatch(keys[place]) else numbers
    return [next((cell for cell in row if not is_missing(cell)), "") for row in rows], numbers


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
