"""Reads CSV, TSV, gzip, xlsx and Parquet files into DataFrames, whatever their extension says."""

import csv
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from coxbench.data import limits
from coxbench.data.cells import decimal_mark, name_key, texts
from coxbench.data.layout import SAMPLE_ROWS, body_rows, find_delimiter, find_header, first_lines, is_comment
from coxbench.data.matrix import plain_matrix
from coxbench.data.text import decode, opened, read_text, read_utf8
from coxbench.errors import CoxbenchError, some

_LARGE_BYTES = 2_000_000  # below this, loading the compiled reader takes longer than it saves


def read_table(path: str | Path, wanted: Collection[str] = ()) -> pd.DataFrame:
    """A table whose cells are text, or typed if it is Parquet. `wanted` names columns that mark its header."""
    frame = _read_binary(path, wanted)
    return parse_table(read_text(path), str(path), wanted) if frame is None else frame


def read_matrix(path: str | Path, decimal: str | None = None) -> pd.DataFrame:
    """Like `read_table`, and much faster for labels followed by plain numbers, which come as floats."""
    frame = _read_binary(path, ())
    return parse_matrix(read_utf8(path), str(path), decimal) if frame is None else frame


def parse_table(text: str, source: str, wanted: Collection[str] = ()) -> pd.DataFrame:
    limits.check_table(text.count("\n"), 1, source)
    lines = text.split("\n")
    delimiter = find_delimiter(first_lines(lines, source))
    limits.check_memory(text.count(delimiter) * limits.BYTES_PER_TEXT_CELL, source)
    rows = list(_split_rows(lines, delimiter, source))
    return _frame(rows, source, wanted, is_whole=not lines[-1])


def parse_matrix(text: str | bytes, source: str, decimal: str | None = None) -> pd.DataFrame:
    data = text.encode() if isinstance(text, str) else text
    frame = plain_matrix(data, source, decimal) if len(data) > _LARGE_BYTES else None
    # Cell by cell is slow, but reads every spelling, and can say which cell is wrong.
    return parse_table(decode(data), source) if frame is None else frame


def _split_rows(lines: list[str], delimiter: str, source: str) -> Iterator[list[str]]:
    stripped = (line.strip() for line in lines) if delimiter == " " else lines
    # A comment's quotes need not be balanced.
    ended = (line.replace('"', "") if line[:1] == "#" and line.count('"') % 2 else line for line in stripped)
    reader = csv.reader((f"{line}\n" for line in ended), delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for row in reader:
            if reader.line_num > start and any(cell.count(delimiter) > cell.count("\n") > 1 for cell in row):
                raise csv.Error
            start = reader.line_num + 1
            yield [cell.strip() for cell in row]
    except csv.Error:
        raise CoxbenchError(f"A quote on line {start} of {source} is not closed. Close or remove it.") from None


def _frame(rows: Sequence[list[str]], source: str, wanted: Collection[str], is_whole: bool = True) -> pd.DataFrame:
    start = next((i for i, row in enumerate(rows) if any(row) and not is_comment(row[0])), 0)
    header = find_header(rows[: start + SAMPLE_ROWS], source, wanted)
    limits.check_table(len(rows), len(header.names), source)
    cells = np.array(body_rows(rows, header, source, is_whole), dtype=object)
    used = [i for i, name in enumerate(header.names) if name or cells[:, i].any()]
    frame = pd.DataFrame(cells[:, used], columns=pd.Index(header.names, dtype=object)[used], dtype=object)
    frame.attrs = {"decimal": decimal_mark(cells[:SAMPLE_ROWS, :SAMPLE_ROWS].ravel().tolist())}
    return frame


def _read_binary(path: str | Path, wanted: Collection[str]) -> pd.DataFrame | None:
    """A Parquet file or a workbook. None for any other file."""
    with opened(path) as file:
        magic = file.read(4)
        file.seek(0)
        if magic == b"PAR1":
            return _read_parquet(file, str(path))
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return _read_workbook(file, str(path), wanted)
    return None


def _read_parquet(file: BinaryIO, source: str) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        stored = parquet.ParquetFile(file, thrift_string_size_limit=2**31 - 1, thrift_container_size_limit=2**24)
        limits.check_table(stored.metadata.num_rows, stored.metadata.num_columns, source)
        limits.check_memory(stored.metadata.num_columns * limits.BYTES_PER_PARQUET_COLUMN, source)
        return stored.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise CoxbenchError(f"{source} is not a whole Parquet file ({error}). Copy it again.") from None


def _read_workbook(file: BinaryIO, source: str, wanted: Collection[str]) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(file):
            _check_workbook(zipfile.ZipFile(file), source)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            sheet.name: [texts(row) for row in book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python()]
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise CoxbenchError(f"{source} is not a readable workbook ({error}). If it is an archive, unpack it.") from None
    keys = {name_key(name) for name in wanted}
    tables = [name for name, rows in sheets.items() if sum(len(row) - row.count("") > 1 for row in rows) > 1]
    naming = [name for name in tables if keys and any(keys <= set(map(name_key, row)) for row in sheets[name][:30])]
    sizes = {name: len(sheets[name]) * len(sheets[name][0]) for name in naming or tables}
    # A sheet of notes is much smaller than the data.
    large = [name for name, size in sizes.items() if size * 5 > max(sizes.values())]
    if len(large) != 1:
        raise CoxbenchError(
            f"{source} has several sheets that could be the table ({some(large)}). Save that one alone."
            if large
            else f"{source} holds no table."
        )
    frame = _frame(sheets[large[0]], source, wanted)
    frame.attrs["decimal"] = frame.attrs["decimal"] or "."  # as the numeric cells were spelled here
    return frame


def _check_workbook(archive: zipfile.ZipFile, source: str) -> None:
    """A sheet is read whole, as a rectangle that reaches to its furthest cell."""
    limits.check_memory(sum(part.file_size for part in archive.infolist()) * limits.BYTES_PER_CHARACTER, source)
    for name in archive.namelist():
        with archive.open(name) as part:
            if corner := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096)):
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                limits.check_table(int(corner[2]), columns, source, limits.BYTES_PER_TEXT_CELL)
