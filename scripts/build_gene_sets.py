"""Builds the two tables in framework/data/gene_sets/human/ from Debian's Bioconductor annotation packages.

apt-get download r-bioc-org.hs.eg.db r-bioc-go.db
python scripts/build_gene_sets.py r-bioc-*.deb
"""

import lzma
import sqlite3
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

TARGET = Path(__file__).parents[1] / "framework" / "data" / "gene_sets" / "human"

# Annotation to the root means that a gene's process is unknown.
ROOT = "GO:0008150"

# Once the official symbol of one gene, but only ever a nickname of others. The source lists both alike.
FORMER_OWNER = {
    "CDC2": "CDK1",
    "ECGF1": "TYMP",
    "GBA": "GBA1",
    "HN1": "JPT1",
    "NP": "PNP",
    "SEPT2": "SEPTIN2",
}


def grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    groups = defaultdict(set)
    for key, value in pairs:
        groups[key].add(value)
    return groups


def process_rows(genes: sqlite3.Connection, ontology: sqlite3.Connection) -> list[list[str]]:
    """GMT rows: term, name, and the Entrez ids annotated to it directly."""
    names = dict(ontology.execute("SELECT go_id, term FROM go_term"))
    members = grouped(genes.execute("SELECT go_id, gene_id FROM go_bp JOIN genes USING (_id)"))
    return [[term, names[term], *sorted(members[term], key=int)] for term in sorted(members) if term != ROOT]


def gene_rows(genes: sqlite3.Connection) -> list[list[str]]:
    """Entrez id, symbol, and the gene's other names: aliases and Ensembl ids."""
    symbols = dict(
        genes.execute(
            "SELECT gene_id, symbol FROM genes JOIN gene_info USING (_id) JOIN genetype USING (_id) "
            "WHERE gene_type NOT IN ('biological-region', 'unknown') OR _id IN (SELECT _id FROM go_bp) "
            "ORDER BY CAST(gene_id AS INTEGER)"
        )
    )
    current = {symbol.upper() for symbol in symbols.values()}
    other_names = grouped(
        genes.execute(
            "SELECT gene_id, UPPER(alias_symbol) FROM genes JOIN alias USING (_id) "
            "UNION SELECT gene_id, ensembl_id FROM genes JOIN ensembl USING (_id)"
        )
    )
    rows = []
    for gene, symbol in symbols.items():
        names = [name for name in other_names[gene] - current if FORMER_OWNER.get(name, symbol) == symbol]
        if names or symbol != f"LOC{gene}":
            rows.append([gene, symbol, *sorted(name for name in names if not name.isdigit())])
    return rows


def write(name: str, rows: list[list[str]]) -> None:
    text = "".join("\t".join(row) + "\n" for row in rows)
    size = (TARGET / name).write_bytes(lzma.compress(text.encode()))
    print(f"{name}: {len(rows):,} rows, {size:,} bytes")


def main(packages: list[str]) -> None:
    with TemporaryDirectory() as folder:
        for package in packages:
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        genes, ontology = (
            sqlite3.connect(next(Path(folder).rglob(name))) for name in ("org.Hs.eg.sqlite", "GO.sqlite")
        )
        write("go_bp.gmt.xz", process_rows(genes, ontology))
        write("genes.tsv.xz", gene_rows(genes))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
