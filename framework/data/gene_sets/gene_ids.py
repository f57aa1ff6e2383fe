"""Tells which human gene an id means, so that a cohort and its gene sets need not spell genes alike."""

import lzma
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

HUMAN = files("coxbench.data.gene_sets") / "human"

# TCGA's TP53|7157, DepMap's TP53 (7157), Brainarray's 7157_at, and 7157.0 from a numeric column with gaps.
_ENTREZ = re.compile(r"(?:.*\||.* \()?(\d+)(?:\)|_AT|\.0)?")
_ENSEMBL = re.compile(r"(ENS[A-Z]*G\d+)(?:\.\d+)?(?:_AT|_PAR_Y|\|.*)?")


class _Table(NamedTuple):
    symbol_of: dict[str, str]
    gene_of: dict[str, str]
    claimants_of: dict[str, list[str]]


@cache
def _table() -> _Table:
    table = _Table({}, {}, {})
    for line in lzma.decompress((HUMAN / "genes.tsv.xz").read_bytes()).decode().splitlines():
        gene, symbol, *other_names = line.split("\t")
        table.symbol_of[gene] = symbol
        for name in (symbol.upper(), *other_names):
            if (first := table.gene_of.setdefault(name, gene)) != gene:
                table.claimants_of.setdefault(name, [first]).append(gene)
    for name in table.claimants_of:
        del table.gene_of[name]
    return table


def gene_keys(ids: Sequence[str]) -> list[str]:
    """Each id's Entrez id where it has one, and otherwise the id itself in upper case.

    A name that several genes share goes to one of them only if `ids` has all the others by other names.
    """
    keys = [_key(name.strip().upper()) for name in ids]
    claimants_of, present = _table().claimants_of, set(keys)
    for position, key in enumerate(keys):
        if key in claimants_of and len(absent := set(claimants_of[key]) - present) == 1:
            keys[position] = absent.pop()
    return keys


def _key(name: str) -> str:
    if name.isdigit():
        return name
    gene_of = _table().gene_of
    if name in gene_of:
        return gene_of[name]
    if ensembl := _ENSEMBL.fullmatch(name):
        return gene_of.get(ensembl[1], ensembl[1])
    if entrez := _ENTREZ.fullmatch(name.removeprefix("LOC")):
        return entrez[1]
    dashed = name.replace(".", "-")  # R writes HLA-A as HLA.A
    return gene_of.get(dashed, name)


def is_gene_name(name: str) -> bool:
    """Whether it is a human gene's symbol, or once was."""
    return name.upper() in _table().gene_of or name.upper() in _table().claimants_of


def is_current_symbol(name: str) -> bool:
    return symbol_of(_table().gene_of.get(name.upper(), ""), "").upper() == name.upper()


def symbol_of(key: str, default: str) -> str:
    """The current symbol for one of `gene_keys`' keys."""
    return _table().symbol_of.get(key, default)
