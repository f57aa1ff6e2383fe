"""Where the table is in a sheet of cells: its delimiter, its header, and the rows that are neither."""

import csv
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import median_high

from coxbench.data.text import limits
from coxbench.data.text.cells import is_missing, is_missing_number, is_number, name_key, texts
from coxbench.errors import CoxbenchError

SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 300_000
_DELIMITERS = "\t;,|"

log = logging.getLogger("coxbench")

type Row = list[str] | str  # its cells, or a line that needs no closer look


@dataclass(frozen=True)
class Header:
    row: int
    names: list[str]
    cells: list[str]  # as written, by which a repeat of it is known


def is_comment(first_cell: str) -> bool:
    """`#` starts comments in cBioPortal's and GCT's files, `!` and `^` in GEO's."""
    return first_cell.lstrip('" ').startswith(("#", "!", "^"))


def is_remark(row: Sequence[str], width: int) -> bool:
    """Whether a row below the header is empty, a comment, a footnote or a unit. `#12` can be an id."""
    is_uniform = len(row) == width > 10 and row[1] == row[-1] and len(set(row[1:])) == 1
    if is_uniform and not (is_number(row[1]) or is_missing_number(row[1].strip())):
        return True  # TCGA's matrices say `normalized_count` under every barcode
    filled = len(row) - row.count("")
    if not filled or (is_comment(row[0]) and (len(row) != width or filled == 1 or row[0].startswith("# "))):
        return True
    return filled == 1 and width > 2 and (len(row) == 1 or " " in row[0])


def first_lines(lines: Iterable[str], source: str) -> list[str]:
    """Any comments at the top, and enough of the other lines to see the layout."""
    sample, rows, characters = [], 0, 0
    for line in lines:
        if len(line) > limits.MAX_FEATURES:
            limits.check_table(1, max(map(line.count, _DELIMITERS)) or line.count(" "), source)
        sample.append(line)
        if line and not is_comment(line):
            rows, characters = rows + 1, characters + len(line)
        if rows == SAMPLE_ROWS or (rows > 5 and characters > _SAMPLE_CHARACTERS):
            break
    return sample


def find_delimiter(lines: Sequence[str]) -> str:
    """The delimiter that cuts the most lines to one width. Of equals, the one that is rarer inside cells."""
    lines = [line for line in lines if line.strip() and not is_comment(line)]

    def agreement(delimiter: str) -> int:
        widths = Counter(len(split_line(line, delimiter)) for line in lines)
        return max((widths[width] + widths[width - 1] * (width > 2) for width in widths if width > 1), default=0)

    best = max(_DELIMITERS, key=agreement)
    return best if 2 * agreement(best) >= min(len(lines), agreement(" ") + 1) else " "


def split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = line.strip()
    elif '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # cut at the wrong delimiter, a line is one cell that is too long
        return [line]


def find_header(rows: Sequence[Sequence[str]], source: str, wanted: Collection[str] = ()) -> Header:
    """The header among a sheet's first rows: the row that names the wanted columns, or else the first full one."""
    filled = [len(row) - row.count("") for row in rows]
    content = [i for i, row in enumerate(rows) if filled[i] and not is_comment(row[0])]
    if not content:
        raise CoxbenchError(f"{source} holds no table.")
    row = _row_naming(wanted, rows[: content[0] + 30], content)
    if row is None:
        usual = median_high(filled[i] for i in content)
        row = next(i for i in content if filled[i] > max(usual / 2, 1) or filled[i] == usual)
        above = next((i for i in reversed(range(row)) if filled[i]), None)
        # A full row of numbers is data: the header above it starts with `#`, or lacks its first cell.
        if above is not None and filled[above] >= filled[row] - 1 and _is_data(rows[row]):
            row = above
    names = texts(rows[row])
    body = [rows[i] for i in content if i > row and filled[i] > 1]
    # R's write.table gives the column of row names no heading.
    if body and all(len(cells) == len(names) + 1 for cells in body) and any(cells[-1] for cells in body):
        names.insert(0, "")
    return Header(row, names, list(rows[row]))


def _row_naming(wanted: Collection[str], rows: Sequence[Sequence[str]], content: list[int]) -> int | None:
    keys = {name_key(name) for name in wanted}
    hits = [len(keys.intersection(map(name_key, row))) for row in rows] if keys else [0]
    return max(range(len(hits)), key=lambda i: (hits[i], i in content, -i)) if max(hits) else None


def _is_data(row: Sequence[str]) -> bool:
    cells = texts(row[1:50])
    return any(map(is_number, cells)) and all(is_number(cell) or is_missing(cell) for cell in cells)


def count_label_columns(corner: Sequence[Sequence[str]], header: Header) -> int:
    """How many columns of a matrix's first rows there are up to the last that holds words."""
    worded = [
        position
        for position, cells in enumerate(zip(*corner, strict=True), 1)
        if not all(is_number(cell) or is_missing_number(cell) for cell in cells[:30])
    ]
    # After a column without a heading, which may only number the rows, ids such as 007 must stay text.
    return max([*worded, 2 if header.names[0] == "" and corner[0][0] in ("0", "1") else 1])


def body_rows(rows: Sequence[Row], header: Header, source: str, is_whole: bool) -> list[Row]:
    """The rows below the header at its width, without empty rows, remarks and repeats of the header."""
    width, body, short = len(header.names), list[Row](), list[int]()
    for number, row in enumerate(rows[header.row + 1 :], header.row + 2):
        if isinstance(row, str):
            body.append(row)
            continue
        if is_remark(row, width) or row == header.cells:
            continue
        if any(row[width:]):
            raise CoxbenchError(
                f"Row {number} of {source} has {len(row):,} cells, and its header {width:,}. "
                "Quote cells that hold the delimiter, and give every column a heading."
            )
        if any(header.names[len(row) :]):
            short.append(number)
        body.append(row if len(row) == width else (row + [""] * width)[:width])
    if short == [len(rows)] and not is_whole:
        raise CoxbenchError(f"{source} stops in the middle of its last row. Copy it again, or complete the row.")
    if short:
        log.warning(
            f"{len(short):,} rows of {source} end early, first row {short[0]}; their last cells count as empty."
        )
    if not body:
        raise CoxbenchError(f"{source} has a header but no rows.")
    return body
