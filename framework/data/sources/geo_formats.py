"""Reads GEO's files: series matrices, a series' own tables, and platform annotations."""

import csv
import io
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pandas as pd

from coxbench.data.text import limits
from coxbench.data.text.cells import name_key
from coxbench.data.text.decoding import read_text
from coxbench.data.text.tables import read_table
from coxbench.errors import CoxbenchError

SAMPLE_ID = "geo_accession"
_SAMPLE_FIELDS = (SAMPLE_ID, "title", "source_name_ch1", "description")
# Best first: an Entrez id outlives a symbol.
_GENE_COLUMNS = ("entrezgeneid", "entrezgene", "geneid", "genesymbol", "symbol", "geneassignment")
_CELL = re.compile(r'\t(?:"(.*?)"(?=\t|\s*\Z)|([^\t]*))', re.DOTALL)  # GEO does not escape a quote inside a cell
_BRACKETED = re.compile(r"\((?:[^()]|\([^()]*\))*\)|\[[^][]*\]")


class SeriesMatrix(NamedTuple):
    """samples: a row each, with a column for each characteristic. expression: probes × samples."""

    accession: str
    platform: str
    samples: pd.DataFrame
    expression: pd.DataFrame


def read_series_matrix(path: Path, *, needs_expression: bool = True) -> SeriesMatrix:
    text = _read(path)
    header = text[: max(text.find("!series_matrix_table_begin"), 0) or None]
    fields = defaultdict(list)
    for key, line in re.findall(r"^!(\w+)(\t.*?)\n*(?=^!|\Z)", header, flags=re.MULTILINE | re.DOTALL):
        fields[key].append([re.sub(r"[\x00-\x20]+", " ", "".join(cell)).strip('" ') for cell in _CELL.findall(line)])
    if "Series_geo_accession" not in fields:
        raise CoxbenchError(f"{path.name} is not a GEO series matrix, such as GSE2034_series_matrix.txt.gz.")
    tables = _blocks(text, "series_matrix", path)
    if not tables or f"Sample_{SAMPLE_ID}" not in fields:
        raise _cut_off(path)
    accession, samples = fields["Series_geo_accession"][0][0], _samples(fields)
    if needs_expression and "\n" not in tables[0].strip():
        raise CoxbenchError(
            f"{accession} has no expression table, as is usual for sequencing. Download the table from its "
            "supplementary files, and give that as dataset.expression."
        )
    limits.check_table(tables[0].count("\n"), len(samples), path.name)
    expression = _parse(tables[0], path, index_col=0, dtype={0: str}, low_memory=False)
    return SeriesMatrix(accession, fields.get("Sample_platform_id", [[""]])[0][0], samples, expression)


def _samples(fields: dict[str, list[list[str]]]) -> pd.DataFrame:
    """Characteristics are read by key, since a sample that lacks one has its later ones moved up a row."""
    count = len(fields[f"Sample_{SAMPLE_ID}"][0])
    samples: list[dict[str, str]] = [{} for _ in range(count)]
    for name in _SAMPLE_FIELDS:
        for row in fields[f"Sample_{name}"][:1]:
            for sample, value in zip(samples, row, strict=False):
                sample[name] = value
    for channel, suffix in (("ch1", ""), ("ch2", "_ch2")):
        for number, row in enumerate(fields[f"Sample_characteristics_{channel}"], start=1):
            for sample, cell in zip(samples, row, strict=False):
                for key, value in _pairs(cell, default_key=f"characteristics_{number}"):
                    key += "_ch1" if not suffix and key in _SAMPLE_FIELDS else suffix
                    if sample.setdefault(key, value) != value:
                        sample[key] += f"; {value}"
    return pd.DataFrame(samples).fillna("")


def _pairs(cell: str, default_key: str) -> list[tuple[str, str]]:
    """From `key: value`, `key=value` or `[KEY=value (remark)]`, or several between commas or semicolons."""
    if len(parts := re.split(r"(?<=\])[,; ]*(?=\[\w+=)", cell)) > 1:
        return [pair for part in parts for pair in _pairs(part, default_key)]
    is_annotated = bool(re.fullmatch(r"\[\w[^=\]]*=.*\]", cell))
    cell = cell[1:-1] if is_annotated else cell.rstrip(";")
    # Signs in brackets divide nothing: a key may explain its codes, as in `m stage (0: no; 1: yes): 1`.
    outside = _BRACKETED.sub(lambda found: "_" * len(found[0]), cell)
    starts = [0]
    for divide in re.finditer(
        r"[,;](?=\s*[^\W\d][^,;:=]*(:|(?<![<>])=))|;(?=[^;:]+:)|,(?= [^,;:=]*[a-zA-Z]: )", outside
    ):
        starts += [divide.end()] * bool(re.search("[:=]", outside[starts[-1] : divide.start()]))
    pairs = []
    for start, end in zip(starts, [*(start - 1 for start in starts[1:]), len(cell)], strict=True):
        sign = re.search(r"(?<!\d):|:(?!\d)", part := outside[start:end]) or re.search("(?<![<>])=|:", part)
        if sign and sign.start():
            value = cell[start + sign.end() : end]
            value = _BRACKETED.sub("", value) if is_annotated else value
            pairs.append((cell[start : start + sign.start()].strip(), value.strip()))
    return pairs or [(default_key, cell)] * bool(cell)


def read_series_tables(path: Path, *, record_only: bool = False) -> list[pd.DataFrame]:
    """The tables attached to a series, from its MINiML (XML) or SOFT record. Any other file is one table."""
    text = _read(path)
    if text.lstrip().startswith("<"):
        return _miniml_tables(text, path)
    if re.search(r"^(\^SERIES|!series_table_begin)", text, flags=re.MULTILINE):
        return [_text_table(block, path) for block in _blocks(text, "series", path)]
    return [_plain_table(path, record_only)]


def _miniml_tables(text: str, path: Path) -> list[pd.DataFrame]:
    try:
        series = ElementTree.fromstring(text.lstrip()).find("{*}Series")
    except ElementTree.ParseError:
        raise _cut_off(path) from None
    if series is None:
        raise CoxbenchError(f"{path.name} is not the record of a GEO series.")
    tables = []
    for table in series.iterfind("{*}Data-Table"):
        names = [column.findtext("{*}Name", "").strip() for column in table.iterfind("{*}Column")]
        rows = table.findtext("{*}Internal-Data", "").strip("\n ")
        tables.append(_text_table("\t".join(names) + "\n" + rows, path))
    return tables


def read_platform(path: Path, *, record_only: bool = False) -> pd.DataFrame:
    """Probes and their genes, from a platform's annotation or SOFT file. Other tables are read whole."""
    text = _read(path)
    if not re.search(r"^\^(Annotation|PLATFORM)", text, flags=re.MULTILINE):
        return _plain_table(path, record_only)
    tables = _blocks(text, "platform", path)
    if not tables:
        return pd.DataFrame()
    columns = {name_key(name): name for name in tables[0].partition("\n")[0].split("\t")}
    wanted = [columns[key] for key in ("id", *_GENE_COLUMNS) if key in columns]
    return _text_table(tables[0], path, usecols=wanted)[wanted[:2]]


def _plain_table(path: Path, record_only: bool) -> pd.DataFrame:
    if record_only:
        raise CoxbenchError(f"{path.name} is not a GEO record.")
    return read_table(path).frame


def _read(path: Path) -> str:
    text = "" if path.suffix.lower() in (".xlsx", ".parquet") else read_text(path)
    if re.search(r"<!doctype html|<html", text[:1000], flags=re.IGNORECASE):
        raise CoxbenchError(
            f"{path.name} is a web page, not data: GEO is busy, or the accession is wrong or still private."
        )
    return text


def _blocks(text: str, kind: str, path: Path) -> list[str]:
    """What stands between each `!<kind>_table_begin` line and its end."""
    blocks = []
    for rest in re.split(rf"!{kind}_table_begin.*\n?", text)[1:]:
        block, end, _ = rest.partition(f"!{kind}_table_end")
        if not end:
            raise _cut_off(path)
        blocks.append(block)
    return blocks


def _cut_off(path: Path) -> CoxbenchError:
    return CoxbenchError(f"{path.name} is cut off before its end. Download it again.")


def _text_table(block: str, path: Path, **options: object) -> pd.DataFrame:
    table = _parse(block, path, dtype=str, keep_default_na=False, quoting=csv.QUOTE_NONE, index_col=False, **options)
    return table.fillna("")


def _parse(block: str, path: Path, **options: object) -> pd.DataFrame:
    try:
        return pd.read_csv(io.BytesIO(block.encode()), sep="\t", **options)
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise CoxbenchError(f"A table in {path.name} is damaged: {str(error).strip()}.") from None
