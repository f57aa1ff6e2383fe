"""Finds a GEO record, given as an accession or as a file."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from coxbench.data.sources.downloads import NotOnServer, cached, fetch_and_read
from coxbench.data.sources.geo_formats import SeriesMatrix, read_platform, read_series_matrix, read_series_tables
from coxbench.errors import CoxbenchError

FILES = "https://ftp.ncbi.nlm.nih.gov/geo"
QUERY = "https://www.ncbi.nlm.nih.gov/geo/query/acc.cgi"

type Source = str | Path


def as_accession(source: Source, prefix: str) -> str | None:
    text = str(source).strip().upper()
    return text if re.fullmatch(rf"{prefix}[0-9]+", text) else None


def series_matrix(series: Source, platform: str | None, *, needs_expression: bool) -> SeriesMatrix:
    read = partial(read_series_matrix, needs_expression=needs_expression)
    if not (accession := as_accession(series, "GSE")):
        return read(Path(series))
    # Only a series on several platforms has them in its files' names.
    stems = [accession]
    if platform is not None:
        if not (platform := as_accession(platform, "GPL")):
            raise CoxbenchError("dataset.platform must be an accession such as GPL96.")
        stems.insert(0, f"{accession}-{platform}")
    folder = f"{FILES}/series/{_folder(accession)}/matrix"
    names = [f"{stem}_series_matrix.txt.gz" for stem in stems]
    try:
        matrix = _first_on_server({name: f"{folder}/{name}" for name in names}, read)
    except NotOnServer:
        raise CoxbenchError(
            f"GEO has no {names[0]} in {folder}/. Check the accession. "
            "A series on several platforms needs one of them in dataset.platform, such as GPL96."
        ) from None
    if platform not in (None, matrix.platform):
        raise CoxbenchError(f"{accession} is on {matrix.platform}, not {platform}. Drop dataset.platform.")
    return matrix


def series_tables(source: Source) -> list[pd.DataFrame]:
    if not (accession := as_accession(source, "GSE")):
        return read_series_tables(Path(source))
    url = f"{QUERY}?targ=self&form=xml&view=full&acc={accession}"
    return fetch_and_read(url, f"{accession}.xml", partial(read_series_tables, record_only=True))


def platform_table(source: Source) -> pd.DataFrame:
    """GEO's own annotation of a platform, or the submitter's where it has made none."""
    if not (accession := as_accession(source, "GPL")):
        return read_platform(Path(source))
    urls = {
        f"{accession}.annot.gz": f"{FILES}/platforms/{_folder(accession)}/annot/{accession}.annot.gz",
        f"{accession}.soft": f"{QUERY}?targ=self&form=text&view=full&acc={accession}",
    }
    return _first_on_server(urls, partial(read_platform, record_only=True))


def _folder(accession: str) -> str:
    return f"{accession[:3]}{accession[3:-3]}nnn/{accession}"


def _first_on_server[Record](urls: dict[str, str], read: Callable[[Path], Record]) -> Record:
    *earlier, last = [name for name in urls if cached(name)] or urls
    for name in earlier:
        try:
            return fetch_and_read(urls[name], name, read)
        except NotOnServer:
            continue
    return fetch_and_read(urls[last], last, read)
