"""Makes a cohort of a GEO series: its matrix, the tables that hold its outcomes, and its platform."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from coxbench.data.cohort import Cohort
from coxbench.data.read.options import Choices, listed
from coxbench.data.sources import geo_records
from coxbench.data.sources.geo_formats import SAMPLE_ID, SeriesMatrix
from coxbench.data.sources.geo_records import Source, as_accession
from coxbench.data.text.cells import is_missing, is_number, name_key, texts
from coxbench.data.text.tables import read_table
from coxbench.errors import CoxbenchError, some, suggest


class _Link(NamedTuple):
    """A way to join a table to the samples. The greater of two is the better."""

    by_accession: bool
    matched: int
    ours: str
    theirs: str


def geo_cohort(
    series: Source,
    *,
    platform: str | None = None,
    annotation: Source | bool | None = None,
    tables: Source | Sequence[Source] = (),
    expression: Source | None = None,
    name: str | None = None,
    short_names: Mapping[str, str] | None = None,
    **options: Any,
) -> Cohort:
    """`options` go to `Cohort.from_frames`. `short_names` maps a covariate's name to GEO's for it.

    A series that is given as a file downloads nothing that is not asked for by accession.
    """
    matrix = geo_records.series_matrix(series, platform, needs_expression=expression is None)
    by_accession = as_accession(series, "GSE") is not None
    wanted = {name: (short_names or {}).get(name, name) for name in Choices.of(options).columns}
    has_outcome = bool(options.get("time") and options.get("event"))
    sources: Sequence[Source] = listed(tables)
    has_all = has_outcome and all(_full_name(matrix.samples, name) for name in wanted.values())
    if by_accession and not sources and not has_all:
        sources = [matrix.accession]
    notes: list[str] = []
    found = [table for source in sources for table in geo_records.series_tables(source)]
    samples = _with_tables(matrix.samples, found, notes)
    if not has_outcome:
        raise CoxbenchError(f"Choose dataset.time and dataset.event from: {some(samples.columns, 60)}.")

    for short, long in wanted.items():
        if not (column := _full_name(samples, long)):
            hint = "" if sources else f" To look in its own tables too, set dataset.tables={matrix.accession}."
            raise CoxbenchError(
                " ".join([f"{matrix.accession} has no {long!r}. {suggest(long, samples)}{hint}", *notes])
            )
        # The outcome keeps its full names, which may state a unit or a coding.
        if short == options["event"]:
            options["event"] = column
        elif short in (times := listed(options["time"])):
            options["time"] = [column if time == short else time for time in times]
        else:
            samples = samples.rename(columns={column: short})

    if expression is None:
        genes, options = matrix.expression, options | {"genes_in": "rows", "id": SAMPLE_ID}
    else:
        genes = read_table(expression, numbers=True)
    if annotation is True or (annotation is None and by_accession and expression is None):
        annotation = matrix.platform
    gene_map = _gene_map(annotation, matrix, notes) if annotation else None
    cohort = Cohort.from_frames(genes, samples, gene_map=gene_map, name=name or matrix.accession, **options)
    cohort.notes[:0] = notes
    return cohort


def _full_name(samples: pd.DataFrame, name: str) -> str | None:
    """GEO's names often end in a remark in brackets, which need not be typed."""
    if name in samples:
        return name
    for shorten in (str, lambda column: column.partition("(")[0]):
        found = [column for column in samples if name_key(shorten(column)) == name_key(name)]
        if len(found) > 1:
            raise CoxbenchError(f"{name!r} could be any of {some(map(repr, found))}. Write it in full.")
        if found:
            return found[0]
    return None


def _with_tables(samples: pd.DataFrame, tables: list[pd.DataFrame], notes: list[str]) -> pd.DataFrame:
    """Joins each table by the ids that it shares with the samples, or with a table joined before it."""
    waiting = [pd.DataFrame({str(name): texts(cells) for name, cells in table.items()}) for table in tables]
    while links := [(link, place) for place, table in enumerate(waiting) if (link := _link(samples, table))]:
        (_, matched, ours, theirs), place = max(links)
        table = waiting.pop(place)
        table = table[~table[theirs].map(is_missing)].set_index(theirs)
        renamed = {name: f"{name}_table{len(tables) - len(waiting)}" for name in table if name in samples}
        samples = samples.join(table.rename(columns=renamed), on=ours).fillna("")
        notes.append(f"Joined a table by its {theirs!r} to {ours!r}: {matched:,} of {len(samples):,} samples.")
    for table in waiting:
        notes.append(f"A table with {some(table.columns, 3)} shares no unique ids with the samples.")
    return samples


def _link(samples: pd.DataFrame, table: pd.DataFrame) -> _Link | None:
    """The best pair of id columns, if there is any."""
    ids = {name: [cell for cell in cells if not is_missing(cell)] for name, cells in table.items()}
    keys = {name: set(cells) for name, cells in ids.items() if len(set(cells)) == len(cells)}
    labels = {name: set(cells) for name, cells in samples.items() if cells.nunique() > len(samples) / 2}
    links = []
    for ours, theirs in product(labels, keys):
        shared = labels[ours] & keys[theirs]
        # Numbers agree by chance, as ages do with row numbers, so their columns must agree in name too.
        if shared and (name_key(ours) == name_key(theirs) or not all(map(is_number, shared))):
            links.append(_Link(ours == SAMPLE_ID, int(samples[ours].isin(shared).sum()), ours, theirs))
    return max(links, default=None)


def _gene_map(annotation: Source, matrix: SeriesMatrix, notes: list[str]) -> pd.DataFrame | None:
    try:
        table = geo_records.platform_table(annotation)
    except CoxbenchError as error:
        raise CoxbenchError(f"{error}\nOnly pathway methods need it: dataset.annotation=false skips it.") from None
    if table.shape[1] < 2:
        notes.append(f"{annotation} names no genes. For pathway methods, give a map in dataset.annotation.")
        return None
    probes = matrix.expression.index
    if (
        "ID" in table
        and (known := probes.str.casefold().isin(table["ID"].astype(str).str.casefold()).sum()) < len(probes) / 2
    ):
        raise CoxbenchError(
            f"{annotation} lists only {known:,} of the {len(probes):,} probes. "
            f"Give the annotation of the series' platform, {matrix.platform}."
        )
    return table
