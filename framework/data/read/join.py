"""Pairs each patient's expression with the same patient's clinical row."""

import re
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache

import numpy as np
import pandas as pd

from coxbench.data.read.expression import with_labels
from coxbench.data.read.missing_codes import is_declared
from coxbench.data.read.options import Choices, listed
from coxbench.data.schema import Schema
from coxbench.data.text import limits
from coxbench.data.text.cells import find_column, is_missing, name_key, texts
from coxbench.data.text.patient_ids import (
    ID_COLUMN,
    has_labels,
    id_columns,
    is_row_numbers,
    loose,
    match_ids,
    one_tumour_each,
)
from coxbench.errors import CoxbenchError, some, suggest

type Tables = tuple[pd.DataFrame, pd.DataFrame]

_ROW_COUNTER = re.compile(r"|x\d?|v?\d|n[or]?|s/?no?|num(ber)?|row\w*|index|order|unnamed.*")
_RIVAL_SHARE = 0.5  # of the ids that the best column matches
_CLINICAL_NAME = re.compile(
    r"age|sex|gender|stage|grade|batch|site|time|event|status|(os|dss|dfs|rfs|pfs|pfi)([._ ].*)?"
)


def join(
    expression: pd.DataFrame | None,
    clinical: pd.DataFrame | None,
    choices: Choices,
    decimal: str | None,
    notes: list[str],
    known_genes: Collection[str] = (),
) -> Tables:
    """Expression (patients × features) and clinical rows, row for row, both indexed by the patient's id."""
    for table in (expression, clinical):
        if not isinstance(table, pd.DataFrame | None):
            raise CoxbenchError(f"A table must be a pandas DataFrame, not {type(table).__name__}.")
    if expression is None:
        if clinical is None:
            raise CoxbenchError("Name the tables: dataset.expression=FILE, dataset.clinical=FILE or both.")
        genes, rows = _clinical_alone(_with_text_columns(clinical), choices, notes)
    elif clinical is not None:
        genes, rows = _two_tables(with_labels(expression), _with_text_columns(clinical), choices, notes)
    elif choices.genes or choices.platform or (known_genes and set(choices.columns) - {choices.id}):
        genes, rows = _one_table(_with_text_columns(expression), choices, notes, known_genes)
    elif known_genes:
        genes = _expression_alone(with_labels(expression), choices, notes, known_genes)
        rows = pd.DataFrame(index=genes.index)
    else:
        raise CoxbenchError(
            "Give dataset.clinical too, or say which columns of the one table are genes: "
            "'dataset.genes=[TP53,MYC]', dataset.genes=ENSG* or dataset.genes=first..last. "
            "A table without genes is dataset.clinical."
        )
    limits.check_cohort(len(genes), genes.shape[1], "The expression table")
    for column, codes in choices.missing_codes.items():
        if column in choices.recipe.get("missing", ()) and column not in ("*", *choices.columns):
            continue  # such as the training cohort's event column
        if column in genes.columns and column not in rows.columns:
            continue
        for name in [name for name in choices.columns if name != choices.id] if column == "*" else [column]:
            name = find_column(rows, name, "dataset.missing")
            rows[name] = rows[name].mask(is_declared(rows[name], codes, decimal))
    return genes.rename_axis(index=None, columns=None), rows


def _with_text_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The table with text for headings, and a meaningful index as its first column."""
    if has_labels(table):
        index = table.index.to_frame(index=False)
        index.columns = [name or "id" for name in table.index.names]
        index = index.loc[:, ~index.columns.isin(table.columns)] if table.index.name else index
        table = pd.concat([index, table.reset_index(drop=True)], axis=1)
    return table.set_axis(pd.Index(texts(table.columns), dtype=object), axis=1)


def _id_candidates(table: pd.DataFrame, choices: Choices, required: bool = True) -> list[int]:
    if choices.id is not None:
        return [table.columns.get_loc(find_column(table, choices.id, "the patients' ids"))]
    roles = {
        name_key(name)
        for name in (*listed(choices.time), *listed(choices.event), *listed(choices.entry), *choices.covariates)
    }
    candidates = [i for i in id_columns(table) if name_key(table.columns[i]) not in roles]
    if candidates or not required:
        return candidates
    raise CoxbenchError(
        f"No column of patient ids was found among {some(filter(None, table.columns), 8)}, and tables are never "
        "joined by position. Give that column a heading, and name it in dataset.id."
    )


def _two_tables(genes: pd.DataFrame, clinical: pd.DataFrame, choices: Choices, notes: list[str]) -> Tables:
    id_column, genes = _orient(genes, clinical, choices)
    id_column = id_column if choices.id else _without_rival(id_column, genes.index, clinical)
    if choices.genes or choices.exclude:
        genes = genes.loc[:, _chosen(genes.columns, choices)]
    samples = one_tumour_each(genes.index.tolist(), "expression", notes)
    patients = one_tumour_each(texts(clinical.iloc[:, id_column]), "clinical", notes)
    matches = match_ids(list(samples.values()), list(patients.values()), clinical.columns[id_column], notes)
    if not matches:
        raise CoxbenchError(" ".join(notes))
    matched = set(matches.values())
    clinical = clinical.iloc[list(patients)].set_axis(list(patients.values()))
    clinical = _one_row_each(clinical[[id in matched for id in patients.values()]], choices, notes)
    rows = np.array([row for row, id in samples.items() if id in matches])
    partners = clinical.index.get_indexer([matches[samples[row]] for row in rows])
    clinical = clinical.iloc[partners]
    genes = (genes if len(rows) == len(genes) else genes.iloc[rows]).set_axis(clinical.index)
    return _without_clinical_columns(genes, clinical, choices, notes), clinical


def _without_clinical_columns(
    genes: pd.DataFrame, clinical: pd.DataFrame, choices: Choices, notes: list[str]
) -> pd.DataFrame:
    """Drop clinical columns that strayed in. The gene TP53 stays, though a clinical TP53 gives its mutations."""
    chosen = {name.casefold() for name in choices.columns}
    columns = {name.casefold(): position for position, name in enumerate(clinical.columns) if name}
    strays = []
    for position, name in enumerate(genes.columns.tolist()):
        key = name.casefold()
        if name in choices.covariates or (_CLINICAL_NAME.fullmatch(key) and name not in listed(choices.genes)):
            strays.append(position)
        elif key in columns:
            ours, theirs = map(_rounded, (genes.iloc[:, position], clinical.iloc[:, columns[key]]))
            if ours.equals(theirs) or (key in chosen and not name.isupper()) or name.islower():
                strays.append(position)
    if not strays:
        return genes
    notes.append(f"Not taken as genes, being clinical columns: {some(genes.columns[strays])}.")
    return genes.iloc[:, np.delete(np.arange(genes.shape[1]), strays)]


def _rounded(column: pd.Series) -> pd.Series:
    return pd.Series(pd.to_numeric(texts(column), errors="coerce"), dtype=np.float32)


def _orient(genes: pd.DataFrame, clinical: pd.DataFrame, choices: Choices) -> tuple[int, pd.DataFrame]:
    """The clinical column and the side of the expression table that share the most ids."""
    sides = {"columns": genes.index, "rows": genes.columns}  # where the patients are, by where the genes are
    candidates = {i: texts(clinical.iloc[:, i]) for i in _id_candidates(clinical, choices)}
    key_of = cache(loose)
    keys = {i: set(map(key_of, ids)) - {""} for i, ids in candidates.items()}
    best = {}
    for genes_in, labels in sides.items():
        if choices.genes_in in (None, genes_in) and 0 < len(labels) <= 2 * limits.MAX_PATIENTS:
            ours = set(map(key_of, labels.tolist()))
            column = max(keys, key=lambda i: len(keys[i] & ours))
            # Numeric ids also occur among Entrez ids, but make up far less of that side.
            best[genes_in] = (len(keys[column] & ours) ** 2 / len(ours), column)
    scores = [score for score, _ in best.values()]
    if not any(scores):
        column = next(iter(candidates))
        raise CoxbenchError(
            f"The tables share no patient id. The clinical column {clinical.columns[column]!r} has "
            f"{some(candidates[column], 3)}; the expression table's rows are {some(genes.index, 3)} and its "
            f"columns {some(genes.columns, 3)}. Name the right clinical column in dataset.id, or mend the ids."
        )
    if len(scores) == 2 and min(scores) > 0.8 * max(scores):
        raise CoxbenchError("The ids match both rows and columns. Set dataset.genes_in to rows or columns.")
    genes_in = max(best, key=lambda side: best[side][0])
    return best[genes_in][1], genes.T if genes_in == "rows" else genes


def _without_rival(best: int, samples: pd.Index, clinical: pd.DataFrame) -> int:
    """Where another column holds the same ids in another order, the expression table's heading decides."""
    ours = set(map(loose, samples.tolist())) - {""}

    def rows_by_id(column: int) -> dict[str, int]:
        return {key: row for row, key in enumerate(map(loose, texts(clinical.iloc[:, column]))) if key in ours}

    pairing, named = rows_by_id(best), id_columns(clinical)
    rivals = []
    for column in (column for column in range(min(clinical.shape[1], 500)) if column != best):
        cells = [text for text in texts(clinical.iloc[:200, column]) if not is_missing(text)]
        counts_rows = is_row_numbers(cells) and _ROW_COUNTER.fullmatch(name_key(clinical.columns[column]))
        if column not in named and (len(set(cells)) < len(cells) or counts_rows):
            continue
        if not ours.isdisjoint(map(loose, cells)) and len(theirs := rows_by_id(column)) >= _RIVAL_SHARE * len(pairing):
            rivals += [column] * (any(pairing.get(id, row) != row for id, row in theirs.items()))
    if not rivals:
        return best
    heading = name_key(str(samples.name or ""))
    if len(headed := [i for i in (best, *rivals) if heading and name_key(clinical.columns[i]) == heading]) == 1:
        return headed[0]
    raise CoxbenchError(
        f"The clinical columns {' and '.join(repr(clinical.columns[i]) for i in (best, *rivals))} each hold the "
        "expression table's ids, but for different patients. Name the right one in dataset.id."
    )


def _one_row_each(clinical: pd.DataFrame, choices: Choices, notes: list[str]) -> pd.DataFrame:
    if clinical.index.is_unique:
        return clinical
    used = clinical[list({find_column(clinical, name, "a role") for name in choices.columns if name != choices.id})]
    distinct = clinical[~used.reset_index(names="\0id").duplicated().to_numpy()]
    if not distinct.index.is_unique:
        raise CoxbenchError(
            f"The clinical table has rows that disagree for {some(distinct.index[distinct.index.duplicated()])}. "
            "Keep one row a patient, or join by sample id and set dataset.group to the patient column."
        )
    notes.append(f"Dropped {len(clinical) - len(distinct):,} clinical rows that repeat another.")
    return distinct


def _one_table(table: pd.DataFrame, choices: Choices, notes: list[str], known_genes: Collection[str]) -> Tables:
    id_column = _id_candidates(table, choices)[0]
    if choices.genes:
        is_gene = _chosen(table.columns, choices)
    elif choices.platform:
        is_gene = _chosen(table.columns, choices) & choices.platform.has(Schema({}, table.columns))
    elif choices.transform == "log_cpm" and "library" not in choices.recipe:
        raise CoxbenchError("Counts per million sum over every gene: say which columns those are in dataset.genes.")
    else:
        is_gene = table.columns.isin(list(known_genes))
    is_gene[id_column] = False
    is_gene &= ~table.columns.isin([find_column(table, name, "a role") for name in choices.columns])
    kept = one_tumour_each(texts(table.iloc[:, id_column]), "expression", notes)
    notes.append(f"Patients' ids are taken from {table.columns[id_column] or 'the first column'}.")
    table = table.iloc[list(kept)].set_axis(list(kept.values()))
    return table.loc[:, is_gene], table.loc[:, ~is_gene]


def _clinical_alone(table: pd.DataFrame, choices: Choices, notes: list[str]) -> Tables:
    """Where nothing is joined, a table without ids can do with its rows' numbers."""
    named = (
        i
        for i in _id_candidates(table, choices, required=False)
        if ID_COLUMN.fullmatch(name_key(table.columns[i])) or table.iloc[:, i].is_unique
    )
    if not (choices.id or choices.blocks or next(named, None) is not None):
        table = pd.concat(
            [pd.Series([f"row {row + 1}" for row in range(len(table))], table.index, name="id"), table], axis=1
        )
    return _one_table(table, replace(choices, genes=None, transform=None, recipe={}), notes, ())


def _expression_alone(
    genes: pd.DataFrame, choices: Choices, notes: list[str], known_genes: Collection[str]
) -> pd.DataFrame:
    in_rows, in_columns = (labels.isin(list(known_genes)).sum() for labels in genes.axes)
    if choices.genes_in is None and in_rows == in_columns:
        raise CoxbenchError(
            f"The model's genes ({some(known_genes, 3)}) are in neither the rows ({some(genes.index, 3)}) "
            f"nor the columns ({some(genes.columns, 3)}) of the expression table."
            if not in_rows
            else "The model's genes match both rows and columns. Set dataset.genes_in to rows or columns."
        )
    if choices.genes_in == "rows" or (choices.genes_in is None and in_rows > in_columns):
        genes = genes.T
    if choices.transform != "log_cpm" or "library" in choices.recipe:
        genes = genes.loc[:, genes.columns.isin(list(known_genes))]  # the others may be clinical text
    elif choices.exclude:
        genes = genes.loc[:, _chosen(genes.columns, choices)]
    kept = one_tumour_each(genes.index.tolist(), "expression", notes)
    return genes.iloc[list(kept)].set_axis(list(kept.values()))


def _chosen(columns: pd.Index, choices: Choices) -> np.ndarray:
    excluded = _selected(columns, listed(choices.exclude), "dataset.exclude")
    return _selected(columns, listed(choices.genes), "dataset.genes") & ~excluded if choices.genes else ~excluded


def _selected(columns: pd.Index, selectors: list[str], option: str) -> np.ndarray:
    """The columns that any selector picks: a name, a pattern such as `ENSG*`, or a range `first..last`."""
    names = columns.tolist()
    position = {name: i for i, name in enumerate(names)}
    chosen = np.array(columns.isin(selectors))
    for selector in (selector for selector in selectors if selector not in position):
        first, dots, last = selector.partition("..")
        if dots and all(end in position for end in (first, last) if end):
            start, stop = sorted((position[first] if first else 0, position[last] if last else len(names)))
            chosen[start : stop + 1] = True
        elif any(matched := [fnmatchcase(name, selector) for name in names]):
            chosen |= matched
        else:
            wrong = last if dots and (not first or first in position) else first
            raise CoxbenchError(f"No column matches {wrong!r} in {option}. {suggest(wrong, names[:50_000])}")
    return chosen
