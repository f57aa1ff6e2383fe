"""The fast way to read a large text matrix: a few columns of labels, then plain numbers."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from coxbench.data import limits
from coxbench.data.cells import decimal_mark, is_missing_number, is_number, may_be_thousands
from coxbench.data.ids import is_row_numbers
from coxbench.data.layout import find_delimiter, find_header, first_lines, is_remark, split_line

_MAX_LABEL_COLUMNS = 100


def plain_matrix(data: bytes, source: str, decimal: str | None) -> pd.DataFrame | None:
    """The matrix in UTF-8 `data`, with its labels as text columns. None if any line needs a closer look."""
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if not data.endswith(b"\n"):
        data += b"\n"
    bounds = np.array(list(islice(_line_bounds(data), 2 * limits.MAX_FEATURES)))
    limits.check_table(len(bounds), 1, source)
    sample = first_lines((data[start:end].decode().removesuffix("\r") for start, end in bounds), source)
    if any("\r" in line for line in sample):
        return None
    delimiter = find_delimiter(sample)
    rows = [split_line(line, delimiter) for line in sample]
    header = find_header(rows, source)
    names, bounds = header.names, bounds[header.row + 1 :]
    limits.check_table(len(bounds), len(names), source)

    body = (row for row in rows[header.row + 1 :] if len(row) == len(names) and not is_remark(row, len(names)))
    corner = [row[:_MAX_LABEL_COLUMNS] for row in islice(body, 30)]
    # After a column that only numbers the rows, ids such as 007 must stay text.
    is_numbered = names[0] == "" and is_row_numbers([row[0] for row in corner])
    labels = max(2 if is_numbered else 1, _count_label_columns(corner))
    numbers = [cell for row in corner for cell in row[labels:]]
    decimal = decimal_mark(numbers) or decimal
    if not numbers or (decimal is None and may_be_thousands(numbers)) or delimiter == decimal:
        return None

    from coxbench.data.digits import read_lines

    values, ends = read_lines(data, bounds, labels, len(names) - labels, delimiter, decimal or ".")
    text, kept = [], []
    for line, ((start, end), label_end) in enumerate(zip(bounds.tolist(), ends.tolist(), strict=True)):
        unread = data[start : end if label_end < 0 else label_end].decode().rstrip("\r")
        cells = split_line(unread, delimiter)
        if label_end >= 0 and len(cells) == labels and (cells != names[:labels] or not any(cells)):
            text.append(cells)
            kept.append(line)
        elif (
            label_end >= 0
            or '"' in unread
            or "\r" in unread
            or not is_remark([cell.strip() for cell in cells], len(names))
        ):
            return None
    values = values[: len(kept)] if kept == list(range(len(kept))) else values[kept]
    frame = pd.concat(
        [
            pd.DataFrame(text, columns=names[:labels], dtype=object),
            pd.DataFrame(values, columns=names[labels:], copy=False),
        ],
        axis=1,
    )
    frame.attrs = {"decimal": decimal}
    return frame


def _line_bounds(data: bytes) -> Iterator[tuple[int, int]]:
    start = 0
    while (end := data.find(b"\n", start)) >= 0:
        yield start, end
        start = end + 1


def _count_label_columns(rows: list[list[str]]) -> int:
    """How many columns there are up to the last that holds words."""
    worded = [
        position
        for position, cells in enumerate(zip(*rows, strict=True), 1)
        if not all(is_number(cell) or is_missing_number(cell) for cell in map(str.strip, cells))
    ]
    return max(worded, default=0)
