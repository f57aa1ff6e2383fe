"""The expression matrix: its labels and its numbers."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coxbench.data.read.missing_codes import equals_any, is_declared, refuse_missing_codes
from coxbench.data.read.options import Choices
from coxbench.data.text.cells import as_numbers, is_missing, is_missing_number, is_number, name_key, texts
from coxbench.data.text.patient_ids import ID_COLUMN, has_labels, is_row_numbers
from coxbench.errors import CoxbenchError, some

type Matrix = NDArray[np.float64]

# Columns that describe a gene, as cBioPortal, GCT, GEO, featureCounts, RSEM and the GDC name them.
ANNOTATION = re.compile(
    r"(hugo|hgnc|gene)?symbol|(entrez|ensembl)(gene)?(id)?|gene(id|name|type|biotype)?|probe(set)?(id)?|idref"
    r"|name|description|chr|chromosome|start|end|strand|length|cytoband|locusid|transcriptid\(s\)|feature(id)?"
)
_TALLY = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)|(Grand )?[Tt]otal:?|TOTAL|Sum|Mean|Average")
_DATE = re.compile(r"\d{1,2}-(Mar|Sep|Oct|Dec)(-\d+)?|\d{4}-\d\d-\d\d.*")


def with_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with its row labels as a text index, and without columns that only describe genes."""
    names = texts(frame.columns)
    frame = frame.set_axis(pd.Index(names, dtype=object, name=frame.columns.names[0]), axis=1)
    ends = sorted({*range(len(names))[:10], *range(len(names))[-10:]})
    # In capitals, a short name may be a gene's.
    described = [i for i in ends if ANNOTATION.fullmatch(name_key(names[i])) and not re.fullmatch("[A-Z]{3}", names[i])]
    if has_labels(frame):
        labels, heading = texts(frame.index.get_level_values(0)), frame.index.names[0]
    else:
        position = _label_column(frame, ends, described)
        labels, heading = texts(frame.iloc[:, position]), names[position]
        described += [position, *([0] if names[0] == "" else [])]
    if entrez := [i for i in described if "entrez" in names[i].lower()]:
        ids = texts(frame.iloc[:, entrez[0]])
        labels = [id if is_missing(label) else label for label, id in zip(labels, ids, strict=True)]
    if described:
        frame = frame.iloc[:, np.delete(np.arange(len(names)), described)]
    return frame.set_axis(pd.Index(labels, dtype=object, name=heading))


def _label_column(frame: pd.DataFrame, ends: list[int], described: list[int]) -> int:
    names = frame.columns
    named = [i for i in ends if i in described or ID_COLUMN.fullmatch(name_key(names[i]))]
    worded = [i for i in ends if not pd.api.types.is_numeric_dtype(frame.dtypes.iloc[i])]
    if ends and names[0] == "":
        first = texts(frame.iloc[:, 0])
        if is_row_numbers(first) or (1 in named and all(map(str.isdigit, first))):
            worded = [i for i in worded if i == 1 and not frame.iloc[:, 1].str.fullmatch(r"[-+\d.,eE]*").all()]
        else:
            return 0
    elif 0 in worded and frame.iloc[:, 0].astype(str).str.contains("[a-zA-Z]{2}").all():
        return 0
    if not named + worded:
        raise CoxbenchError(
            "The expression table has no ids, only row numbers, and tables are never joined by position. "
            "Put the patients' ids or the genes' names in a first column with a heading, or in a named index."
        )
    # A table with words in a later column is all text, and its first column may still be a patient's.
    worded.sort(
        key=lambda i: (names[i] != "", any(is_number(cell) and "." in cell for cell in texts(frame.iloc[:9, i])))
    )
    return (named + worded)[0]


def read_values(frame: pd.DataFrame, choices: Choices, decimal: str | None, notes: list[str]) -> pd.DataFrame:
    """Patients × genes as one block of floats, without tallies and unnamed or excluded features."""
    names = frame.columns.tolist()
    unnamed = {"", "NA", "N/A", "NaN", "null", "?", "-", "---", "."}
    dropped = np.array([name in unnamed or _TALLY.fullmatch(name) is not None for name in names], dtype=bool)
    if dropped.any():
        tallies = some(dict.fromkeys(name or "(blank)" for name in frame.columns[dropped]))
        notes.append(f"Dropped {dropped.sum():,} features that are totals or have no name: {tallies}.")
        frame = frame.loc[:, ~dropped]
    if dates := [name for name in names if name[:1].isdigit() and _DATE.fullmatch(name)]:
        notes.append(f"A spreadsheet seems to have turned {len(dates):,} gene names into dates: {some(dates)}.")
    return read_numbers(frame, choices, decimal)


def read_numbers(frame: pd.DataFrame, choices: Choices, decimal: str | None = None) -> pd.DataFrame:
    """The cells as floats, with NaN for each missing value. A code that was not declared is refused."""

    def where(position: int) -> str:
        row, column = divmod(position, frame.shape[1])
        return f"The expression of {frame.columns[column]!r} in patient {frame.index[row]}"

    cells = frame.to_numpy()
    codes = choices.missing_codes.get("*", [])
    if cells.dtype == object and (words := [code for code in codes if not is_number(code)]):
        cells = np.where(is_declared(pd.Series(cells.ravel()), words, None).reshape(cells.shape), np.nan, cells)
    if cells.dtype == object and len(frame) > 2:
        _refuse_text_columns(frame)
    values = as_numbers(cells, decimal, where)
    if codes:
        values = np.where(equals_any(values, codes), np.nan, values)
    for name in frame.columns.intersection(list(choices.missing_codes)):
        coded = equals_any(values, choices.missing_codes[name]) & (frame.columns == name)
        values = np.where(coded, np.nan, values)
    if (infinite := np.isinf(values)).any():
        raise CoxbenchError(
            f"{where(int(infinite.argmax()))} is infinite, as the log of zero is. "
            "Give the unlogged values with dataset.transform=log2, or leave such cells empty."
        )
    refuse_missing_codes(values, where, choices)
    return with_values(frame, values)


def with_values(frame: pd.DataFrame, values: Matrix) -> pd.DataFrame:
    """The table as one block of floats. Read-only values are its own block, which pandas copies on an edit."""
    return pd.DataFrame(values, frame.index, frame.columns, copy=False) if values.flags.writeable else frame


def _refuse_text_columns(frame: pd.DataFrame) -> None:
    for position, cell in enumerate(texts(frame.iloc[0])):
        if not (is_number(cell) or is_missing_number(cell)) and not any(map(is_number, texts(frame.iloc[:, position]))):
            raise CoxbenchError(
                f"{frame.columns[position]!r} holds text, such as {cell[:40]!r}, so not all columns are genes. "
                "Say which are in dataset.genes, or name the others in dataset.exclude."
            )


def read_gene_map(table: pd.DataFrame | Mapping[str, str], features: pd.Index, notes: list[str]) -> dict[str, str]:
    """Probe to gene, for the probes measured. A table's gene column is its Entrez id, symbol or next column."""
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(list(dict(table).items()), columns=["probe", "gene"])
    table = table.reset_index(drop=not has_labels(table))
    columns = [texts(table.iloc[:, position]) for position in range(table.shape[1])]
    measured = set(features.tolist())
    spelt = {name.casefold(): name for name in measured} | {name: name for name in measured}
    as_measured = [[spelt.get(cell) or spelt.get(cell.casefold()) for cell in column] for column in columns]
    overlaps = [len(set(column) - {None}) for column in as_measured]
    if len(columns) < 2 or not max(overlaps):
        raise CoxbenchError(f"The gene map needs a column of genes and one of probes such as {some(features, 3)}.")
    probes = int(np.argmax(overlaps))
    names = [name_key(name) for name in texts(table.columns)]
    others = [position for position in range(len(columns)) if position != probes and names[position]]
    preferred = (r"entrez(gene)?(id)?", r"(gene|hugo|hgnc)?symbol", r"gene(id|name|assignment)?", ".*")
    genes = next(i for pattern in preferred for i in others or [1 - probes] if re.fullmatch(pattern, names[i]))
    targets: dict[str, set[str]] = {}
    for probe, cell in zip(as_measured[probes], columns[genes], strict=True):
        # Affymetrix lists transcripts, as in `NM_000546 // TP53 // tumor protein p53 /// ...`.
        listed = re.findall(r"(?:^|/// )[^/]* // (\S+)", cell) if names[genes] == "geneassignment" else [cell]
        for gene in (gene for gene in listed if probe and not is_missing(gene)):
            targets.setdefault(str(probe), set()).add(re.sub(r"^(\d+)\.0$", r"\1", gene))
    notes.append(f"The gene map's {table.columns[genes]} column covers {len(targets):,} of {len(measured):,} features.")
    return {probe: " /// ".join(sorted(found)) for probe, found in targets.items()}
