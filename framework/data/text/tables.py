"""Reads CSV, TSV, gzip, xlsx and Parquet files into DataFrames, whatever their extension says, and R's files."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pandas as pd
import pyarrow as pa

from coxbench.data.text import limits
from coxbench.data.text.cells import decimal_mark, is_number, may_be_thousands, texts
from coxbench.data.text.decoding import opened, read_text
from coxbench.data.text.layout import (
    SAMPLE_ROWS,
    Header,
    Row,
    body_rows,
    count_label_columns,
    find_delimiter,
    find_header,
    first_lines,
    is_comment,
    is_remark,
)
from coxbench.data.text.r_objects import is_r_file, read_r
from coxbench.data.text.workbooks import MAGIC, Sheet, main_sheet, read_sheets, sheets_naming, size_of
from coxbench.errors import CoxbenchError


class Table(NamedTuple):
    """`decimal` is the mark that the file's cells prove, which settles a column whose own cells do not.

    gene_map: what the file itself says of its probes' genes.
    """

    frame: pd.DataFrame
    decimal: str | None = None
    gene_map: pd.DataFrame | None = None


def read_table(
    path: str | Path, wanted: Collection[str] = (), *, numbers: bool = False, decimal: str | None = None
) -> Table:
    """A table whose cells are text, or typed if it is from Parquet or R.

    wanted: names of columns, which mark its header.
    numbers: it is a matrix, so the columns after its labels come as floats if they are plainly written.
    """
    source = str(path)
    if is_r_file(path):
        found = read_r(path, wanted)
        return Table(found.expression if numbers or found.clinical is None else found.clinical)
    with opened(path) as file:
        magic = file.read(4)
        file.seek(0)
        if magic == b"PAR1":
            return Table(_read_parquet(file, source))
        if magic in MAGIC:
            return _of_sheets(read_sheets(file, source), source, wanted, numbers)
    text = read_text(path)
    limits.check_table(text.count("\n"), 1, source)
    lines = text.split("\n")
    del text
    delimiter = find_delimiter(first := first_lines(lines, source))
    sample = [row for row in _rows(first, delimiter, source) if isinstance(row, list)]
    header = find_header(sample, source, wanted)
    limits.check_table(len(lines), len(header.names), source)
    body = body_rows(list(_rows(lines, delimiter, source, header)), header, source, is_whole=not lines[-1])
    return _parsed(body, sample, header, delimiter, source, numbers, decimal)


def read_both(path: str | Path, wanted: Collection[str], *, has_genes: bool) -> tuple[Table, Table | None] | None:
    """The expression and the clinical table, from a file that can hold both. `wanted` marks the clinical one.

    A workbook with one table gives only that, so that it need not be read again.
    has_genes: the user has said which columns are genes, as for one table with everything.
    """
    source = str(path)
    if is_r_file(path):
        found = read_r(path, wanted)
        return Table(found.expression, None, found.features), None if found.clinical is None else Table(found.clinical)
    with opened(path) as file:
        if file.read(4) not in MAGIC:
            return None
        sheets = read_sheets(file, source)
    if len(sheets) > 1:
        naming, others = sheets_naming(sheets, wanted) if wanted else {}, dict(sheets)
        name = main_sheet(naming, source) if naming else sorted(sheets, key=lambda name: size_of(sheets[name]))[-2]
        clinical = others.pop(name)
        if not has_genes or max(map(size_of, others.values())) >= size_of(clinical):
            return _of_sheets(others, source, (), True), _of_sheets({name: clinical}, source, wanted, False)
    return _of_sheets(sheets, source, wanted, not wanted), None


def _of_sheets(sheets: dict[str, Sheet], source: str, wanted: Collection[str], numbers: bool) -> Table:
    rows = sheets[main_sheet(sheets_naming(sheets, wanted) or sheets, source)]
    start = next((i for i, row in enumerate(rows) if any(row) and not is_comment(row[0])), 0)
    header = find_header(sample := rows[: start + SAMPLE_ROWS], source, wanted)
    # Numeric cells were spelled here, with a point.
    return _parsed(body_rows(rows, header, source, True), sample, header, "\t", source, numbers, ".")


def _rows(lines: Iterable[str], delimiter: str, source: str, header: Header | None = None) -> Iterator[Row]:
    """Each row's cells. A full line that ends in a number is plainly data, and stays a line."""
    numbered = enumerate((line.strip() for line in lines) if delimiter == " " else lines, 1)
    for number, line in numbered:
        is_open, last = line.count('"') % 2, line.rpartition(delimiter)[2].strip('" ')
        is_full = header and line.count(delimiter) == len(header.names) - 1 and last != header.names[-1]
        if is_full and is_number(last) and not is_open and not is_comment(line[:9]):
            yield line
            continue
        line = line.replace('"', "") if is_open and line[:1] == "#" else line  # a comment's quotes need not balance
        continued = (f"{text}\n" for _, text in chain([(number, line)], numbered))
        try:
            row = next(csv.reader(continued, delimiter=delimiter, skipinitialspace=True))
            if is_open and any(cell.count(delimiter) > cell.count("\n") > 1 for cell in row):
                raise csv.Error
        except csv.Error:
            raise CoxbenchError(f"A quote on line {number} of {source} is not closed. Close or remove it.") from None
        yield [cell.strip() for cell in row]


def _parsed(
    body: list[Row],
    sample: Sequence[list[str]],
    header: Header,
    delimiter: str,
    source: str,
    numbers: bool,
    decimal: str | None,
) -> Table:
    names, width = pd.Index(header.names, dtype=object), len(header.names)
    full = (row for row in sample[header.row + 1 :] if len(row) >= width and not is_remark(row, width))
    corner = [row[: min(width, SAMPLE_ROWS)] for row in islice(full, SAMPLE_ROWS)]
    labels = count_label_columns(corner, header) if numbers and corner else width
    cells = [cell for row in corner for cell in row[labels if labels < width else 0 :]]
    mark = decimal_mark(cells) or decimal
    data = b"\n".join((row if isinstance(row, str) else _quoted(row, delimiter)).encode() for row in body)
    options = {"sep": delimiter, "header": None, "skipinitialspace": True, "low_memory": False}
    frame = None
    if labels < width and (mark or not may_be_thousands(cells)):
        frame = pd.read_csv(
            io.BytesIO(data), dtype=dict.fromkeys(range(labels), object), decimal=mark or ".", **options
        )
    if frame is not None and all(dtype.kind in "iuf" for dtype in set(frame.dtypes.iloc[labels:])):
        values = pd.DataFrame(frame.iloc[:, labels:].to_numpy(float), copy=False)  # one block, which turns quickly
        frame = pd.concat([frame.iloc[:, :labels].fillna(""), values], axis=1)
    else:  # as text, any spelling can be read, and a wrong cell named
        limits.check_table(len(body), width, source, limits.BYTES_PER_TEXT_CELL)
        frame = pd.read_csv(io.BytesIO(data), dtype=object, na_filter=False, **options)
        frame = pd.DataFrame(frame.to_numpy(), dtype=object, copy=False)
    used = [i for i, name in enumerate(names) if name or any(texts(frame.iloc[:, i]))]
    frame = frame.set_axis(names, axis=1)
    return Table(frame if len(used) == width else frame.iloc[:, used], mark)


def _quoted(cells: list[str], delimiter: str) -> str:
    return delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells)


def _read_parquet(file: BinaryIO, source: str) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        stored = parquet.ParquetFile(file, thrift_string_size_limit=2**31 - 1, thrift_container_size_limit=2**24)
        limits.check_table(stored.metadata.num_rows, stored.metadata.num_columns, source)
        limits.check_memory(stored.metadata.num_columns * limits.BYTES_PER_PARQUET_COLUMN, source)
        return stored.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise CoxbenchError(f"{source} is not a whole Parquet file ({error}). Copy it again.") from None
