"""Gene sets: GO Biological Process, a GMT file or a mapping, matched to a cohort's genes."""

import hashlib
import json
import lzma
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coxbench.data.gene_sets.gene_ids import HUMAN, gene_keys, symbol_of
from coxbench.data.text.decoding import read_text
from coxbench.errors import CoxbenchError, some

# Well above the 8% of the lymphoma array's clone numbers that pass for Entrez ids in GO.
_LOWEST_MATCH = 0.25


class GeneSet(NamedTuple):
    name: str
    description: str
    genes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Match:
    """The sets that a cohort measures well enough. Shared between callers, so not to be changed.

    members: for each set, the sorted positions of its genes among the cohort's ids.
    unassigned: the positions of the genes in none of these sets.
    symbols: for each of the cohort's ids, its current symbol, or else the id itself.
    summary: the match rate, as a sentence.
    """

    names: list[str]
    descriptions: list[str]
    members: list[NDArray[np.intp]]
    unassigned: NDArray[np.intp]
    symbols: list[str]
    summary: str


@dataclass(frozen=True, eq=False, repr=False)
class GeneSets:
    """Named sets of gene ids. Two collections with the same sets are equal."""

    source: str
    sets: tuple[GeneSet, ...]

    def digest(self) -> str:
        """A hash of the sets and of the table by which their ids are matched."""
        return self._digest

    @cached_property
    def _digest(self) -> str:
        content = json.dumps(self.sets).encode() + (HUMAN / "genes.tsv.xz").read_bytes()
        return hashlib.sha256(content).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GeneSets) and self.digest() == other.digest()

    def __hash__(self) -> int:
        return hash(self.digest())

    def __repr__(self) -> str:
        return f"GeneSets({self.source!r}, {len(self.sets):,} sets)"

    def __deepcopy__(self, memo: object) -> GeneSets:
        return self  # immutable, and scikit-learn's clone would copy it for every fit

    def match(self, gene_ids: Iterable[object], min_size: int = 5) -> Match:
        """The sets with at least `min_size` of these genes. Raises where too few ids agree."""
        return _match(self, tuple(map(str, np.fromiter(gene_ids, dtype=object))), min_size)


type GeneSetSource = str | os.PathLike[str] | Mapping[str, Iterable[object]] | GeneSets


def load_gene_sets(source: GeneSetSource = "go_bp") -> GeneSets:
    """The sets named `go_bp`, those of a GMT file, or those of a mapping from name to gene ids."""
    if isinstance(source, GeneSets):
        return source
    if isinstance(source, Mapping):
        return _from_mapping(source)
    if source == "go_bp":
        return _go_bp()
    if not isinstance(source, str | os.PathLike) or not (path := Path(source).expanduser()).is_file():
        raise CoxbenchError(f"There is no file {str(source)[:200]!r}. gene_sets takes go_bp, a GMT file or a mapping.")
    status = path.stat()
    return _read_gmt(path.resolve(), status.st_mtime_ns, status.st_size)


@cache
def _go_bp() -> GeneSets:
    lines = lzma.decompress((HUMAN / "go_bp.gmt.xz").read_bytes()).decode().splitlines()
    rows = (line.split("\t") for line in lines)
    return GeneSets("GO Biological Process", tuple(GeneSet(row[0], row[1], tuple(row[2:])) for row in rows))


@lru_cache(maxsize=8)
def _read_gmt(path: Path, *version: int) -> GeneSets:
    """`version` only keys the cache, so that an edited file is read again."""
    lines = [line.split("\t") for line in read_text(path).split("\n")]
    rows = [[cell.strip(' "') for cell in line] for line in lines]
    sets = _collect(path.name, ((row[0], row[1], row[2:]) for row in rows if len(row) > 2))
    if not sets.sets:
        raise CoxbenchError(
            f"{path} is not a GMT file: each line needs a name, a description and genes, separated by tabs."
        )
    return sets


def _from_mapping(mapping: Mapping[str, Iterable[object]]) -> GeneSets:
    for name, genes in mapping.items():
        if isinstance(genes, str) or not isinstance(genes, Iterable):
            raise CoxbenchError(f"The gene set {name!r} must be a list of gene ids, not {genes!r}.")
    return _collect("the given gene sets", ((str(name), "", genes) for name, genes in mapping.items()))


def _collect(source: str, rows: Iterable[tuple[str, str, Iterable[object]]]) -> GeneSets:
    """Drops empty sets and exact repeats, and numbers different sets that share a name."""
    distinct = {(name, tuple(sorted(set(map(str, genes)) - {""}))): about for name, about, genes in rows}
    sets, seen = [], Counter[str]()
    for (name, genes), description in distinct.items():
        if genes:
            seen[name] += 1
            sets.append(GeneSet(name if seen[name] == 1 else f"{name} ({seen[name]})", description, genes))
    return GeneSets(source, tuple(sets))


@lru_cache(maxsize=8)
def _match(collection: GeneSets, ids: tuple[str, ...], min_size: int) -> Match:
    listed = list(dict.fromkeys(chain.from_iterable(gene_set.genes for gene_set in collection.sets)))
    listed_keys, keys = gene_keys(listed), gene_keys(ids)
    positions_of: dict[str, list[int]] = {}
    for position, key in enumerate(keys):
        positions_of.setdefault(key, []).append(position)
    # An id spelt as the cohort spells it matches even where only one side could tell which gene it is.
    key_of = dict(zip(listed, listed_keys, strict=True)) | dict(zip(ids, keys, strict=True))
    measured = {gene: key_of[gene] for gene in listed if key_of[gene] in positions_of}
    matched = sum(len(positions_of[key]) for key in set(measured.values()))
    rate = f"{matched:,} of {len(ids):,} genes ({matched / max(len(ids), 1):.0%}) are in {collection.source}"
    # Either share may be small for a good reason: a few sets on a whole genome, or all of GO on a panel.
    if matched <= _LOWEST_MATCH * len(ids) and len(measured) <= _LOWEST_MATCH * len(listed):
        raise CoxbenchError(
            f"Only {rate}. The cohort has ids such as {some(ids, 4)}; the sets have {some(listed, 4)}. "
            "Name the columns by gene symbol, Entrez id or Ensembl id, or give a probe-to-gene map."
        )
    if collection is _go_bp() and len(ids) > 1 and _are_column_numbers(ids):
        raise CoxbenchError(f"The genes are numbered ({some(ids, 3)}), not named. Name the columns by gene.")

    kept, members = [], []
    for gene_set in collection.sets:
        found = {measured[gene] for gene in gene_set.genes if gene in measured}
        if len(found) >= max(min_size, 1):
            kept.append(gene_set)
            members.append(np.array(sorted(position for key in found for position in positions_of[key])))
    if not kept:
        raise CoxbenchError(f"{rate}, but no set has {min_size} or more of them. Use larger gene sets.")
    unassigned = np.setdiff1d(np.arange(len(ids)), np.concatenate(members))
    return Match(
        names=[gene_set.name for gene_set in kept],
        descriptions=[gene_set.description for gene_set in kept],
        members=members,
        unassigned=unassigned,
        symbols=[symbol_of(key, default=name) for key, name in zip(keys, ids, strict=True)],
        summary=f"{rate}. {len(kept):,} of {len(collection.sets):,} sets have {min_size} or more of them, "
        f"which leaves {len(unassigned):,} genes in no set.",
    )


def _are_column_numbers(ids: tuple[str, ...]) -> bool:
    return any(ids == tuple(map(str, range(start, start + len(ids)))) for start in (0, 1))
