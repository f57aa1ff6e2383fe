"""Patient ids: finding them in a table, and matching one table's with another's."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from coxbench.data.notes import flow_note
from coxbench.data.text.cells import is_missing, is_number, name_key, texts

_PATIENT = r"(bcr)?(patient|case|subject|participant|donor|pat|pt)(submitter)?"
_IDENTIFIER = r"(id|identifier|barcode|name|no|number|code)"
PATIENT_COLUMN = re.compile(rf"{_PATIENT}{_IDENTIFIER}?|pid")
ID_COLUMN = re.compile(rf"({_PATIENT}|sample|array|submitter){_IDENTIFIER}?|p?id|barcode|gsm|geoaccession")
_BARCODE = re.compile(r"(TCGA)[-._](\w\w)[-._]([A-Z0-9]{4})(?:[-._](\d\d).*)?", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\W_]")
_PADDING = re.compile(r"^x?0*(?=\d)")  # R puts an X before a digit, and Excel drops leading zeros
_FIRST_NON_TUMOUR_CODE = "10"


def is_row_numbers(labels: Sequence[str]) -> bool:
    """Whether labels merely count the rows, as R and pandas write them. To join by those is to join by position."""
    return any(all(label == str(row) for row, label in enumerate(labels, first)) for first in (0, 1))


def has_labels(frame: pd.DataFrame) -> bool:
    """Whether the index means something. Unnamed integers are what is left of row numbers after a filter."""
    return frame.index.name is not None or frame.index.dtype.kind not in "iu"


def id_columns(table: pd.DataFrame) -> list[int]:
    """Positions of the columns that could hold ids, the likeliest first."""
    named, others = [], []
    for position, name in enumerate(table.columns[:500]):
        cells = [text for text in texts(table.iloc[:200, position]) if text]
        if ID_COLUMN.fullmatch(name_key(name)) or re.search(r"[\W_](id|ID)$|[a-z]I[dD]$", name):
            named.append(position)
        elif not name and is_row_numbers(texts(table.iloc[:, position])):
            continue
        elif position == 0 or (len(set(cells)) > len(cells) / 2 and not any(map(is_number, cells))):
            others.append(position)
    return named + others


def loose(id: str) -> str:
    """What is left of an id after R, Excel and TCGA's barcodes have each had their way with it."""
    if barcode := _BARCODE.fullmatch(id):
        id = "-".join(barcode.groups()[:3])
    id = id.casefold().removeprefix("'")
    if not id.isalnum():
        id = _PUNCTUATION.sub("-", id)
    return _PADDING.sub("", id) if id[:1] in "x0" else id


def one_tumour_each(ids: Sequence[str], table: str, notes: list[str]) -> dict[int, str]:
    """Row to id, for the rows to keep. TCGA's sample barcodes become those of their patients.

    Of a patient's tumour samples, the one with the lowest type code is kept (01 is the primary tumour),
    and of those the first barcode in alphabetical order.
    """
    kept, tumours, normal = {}, defaultdict(list), 0
    for row, id in enumerate(ids):
        barcode = _BARCODE.fullmatch(id)
        if not barcode or not barcode[4]:
            kept[row] = id
        elif barcode[4] >= _FIRST_NON_TUMOUR_CODE:
            normal += 1
        else:
            tumours["-".join(barcode.groups()[:3]).upper()].append((id[13:].upper(), row))
    for patient, samples in tumours.items():
        # Rows with the very same barcode stay, to be treated like any repeated id.
        kept.update({row: patient for sample, row in samples if sample == min(samples)[0]})
    if tumours or normal:
        notes.append(
            flow_note(
                f"TCGA barcodes in the {table} table: dropped {normal:,} normal or control samples and "
                f"{len(ids) - len(kept) - normal:,} further tumour samples, keeping each patient's lowest sample "
                "type, then first barcode"
            )
        )
    named = {row: kept[row] for row in sorted(kept) if not is_missing(kept[row])}
    if len(named) < len(kept):
        notes.append(flow_note(f"{len(kept) - len(named):,} left out of the {table} table for having no id"))
    return named


def match_ids(samples: Sequence[str], patients: Sequence[str], column: str, notes: list[str]) -> dict[str, str]:
    """Each expression id's clinical id: the same text, or else the only near miss on either side."""
    exact = set(samples) & set(patients)
    matches = {id: id for id in exact}
    near: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, ids in enumerate((samples, patients)):
        for id in dict.fromkeys(ids) if len(exact) < len(samples) else ():
            near[loose(id)][side].append(id)
    respelled, doubtful = [], []
    for ours, theirs in near.values():
        if not (set(ours) - exact and set(theirs) - exact):
            continue
        if len(ours) == len(theirs) == 1:
            matches[ours[0]] = theirs[0]
            respelled.append(f"{ours[0]} = {theirs[0]}")
        else:
            doubtful.append(f"{' or '.join(ours)} against {' or '.join(theirs)}")
    matched = set(matches.values())
    notes.append(f"Matched {len(matched):,} patients by id, in the clinical column {column or 'without a heading'}.")
    for count_of, ids in (
        ("matched despite another spelling", respelled),
        ("near misses left unmatched as ambiguous", doubtful),
        ("left out with no clinical row", [id for id in dict.fromkeys(samples) if id not in matches]),
        ("left out with no expression", [id for id in dict.fromkeys(patients) if id not in matched]),
    ):
        if ids:
            notes.append(flow_note(f"{len(ids):,} {count_of}", ids))
    return matches
