"""The sheets of a workbook that hold tables, and which of them is meant."""

import re
import zipfile
from collections.abc import Collection
from typing import BinaryIO

from coxbench.data.text import limits
from coxbench.data.text.cells import name_key, texts
from coxbench.errors import CoxbenchError, some

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

type Sheet = list[list[str]]


def read_sheets(file: BinaryIO, source: str) -> dict[str, Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(file):
            _check_size(zipfile.ZipFile(file), source)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            sheet.name: [texts(row) for row in book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python()]
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise CoxbenchError(f"{source} is not a readable workbook ({error}). If it is an archive, unpack it.") from None
    return {name: rows for name, rows in sheets.items() if sum(len(row) - row.count("") > 1 for row in rows) > 1}


def size_of(sheet: Sheet) -> int:
    return len(sheet) * len(sheet[0])


def sheets_naming(sheets: dict[str, Sheet], wanted: Collection[str]) -> dict[str, Sheet]:
    keys = {name_key(name) for name in wanted}
    return {name: rows for name, rows in sheets.items() if any(keys <= set(map(name_key, row)) for row in rows[:30])}


def main_sheet(sheets: dict[str, Sheet], source: str) -> str:
    """A sheet of notes is much smaller than the data."""
    large = [name for name, rows in sheets.items() if size_of(rows) * 5 > max(map(size_of, sheets.values()))]
    if len(large) != 1:
        raise CoxbenchError(
            f"{source} has several sheets that could be the table ({some(large)}). Save that one alone."
            if large
            else f"{source} holds no table."
        )
    return large[0]


def _check_size(archive: zipfile.ZipFile, source: str) -> None:
    """A sheet is read whole, as a rectangle that reaches to its furthest cell."""
    limits.check_memory(sum(part.file_size for part in archive.infolist()) * limits.BYTES_PER_CHARACTER, source)
    for name in archive.namelist():
        with archive.open(name) as part:
            if corner := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096)):
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                limits.check_table(int(corner[2]), columns, source, limits.BYTES_PER_TEXT_CELL)
