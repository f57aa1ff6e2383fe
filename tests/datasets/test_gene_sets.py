import gzip
import pickle

import pandas as pd
import pytest

from coxbench import CoxbenchError
from coxbench.data.gene_sets.collections import load_gene_sets
from coxbench.data.gene_sets.gene_ids import gene_keys

SYMBOLS = ["TP53", "CDK1", "CXCL8", "HLA-A", "BRCA1"]
SPELLINGS = [
    ["tp53", " Cdk1", "cxcl8", "hla-a", "Brca1"],
    ["P53", "CDC2", "IL8", "HLA.A", "BRCA1"],
    [7157, 983, 3576, 3105, 672],
    [7157.0, 983.0, 3576.0, 3105.0, 672.0],
    ["ENSG00000141510.17", "ENSG00000170312", "ENSG00000169429.11", "ENSG00000206503", "ENSG00000012048.23"],
    ["TP53|7157", "CDC2|983", "IL8|3576", "?|3105", "BRCA1 (672)"],
]


@pytest.mark.parametrize("ids", SPELLINGS)
def test_every_spelling_matches_on_either_side(ids):
    match = load_gene_sets({"set": SYMBOLS}).match(["unheard of", *ids])
    assert (match.members[0].tolist(), match.unassigned.tolist()) == ([1, 2, 3, 4, 5], [0])
    assert match.symbols == ["unheard of", *SYMBOLS]
    assert match.summary.startswith("5 of 6 genes (83%)")
    assert load_gene_sets({"set": ids}).match(SYMBOLS).members[0].tolist() == [0, 1, 2, 3, 4]


def test_a_shared_alias_is_matched_only_when_the_other_gene_is_present():
    assert gene_keys(["MLL2"]) == ["MLL2"]  # both KMT2B and KMT2D have gone by it
    assert gene_keys(["MLL2", "KMT2B"]) == gene_keys(["KMT2D", "KMT2B"])
    assert load_gene_sets({"set": ["MLL2"]}).match(["KMT2B", "MLL2"], min_size=1).members[0].tolist() == [1]


def test_size_counts_distinct_measured_genes():
    sets = load_gene_sets({"kept": ["a", "b", "c", "z"], "one gene twice": ["TP53", "P53", "a"]})
    match = sets.match(["a", "b", "c", "TP53", "7157"], min_size=3)
    assert (match.names, match.unassigned.tolist()) == (["kept"], [3, 4])
    with pytest.raises(CoxbenchError, match="no set has 5"):
        sets.match(["a", "b", "c"])


@pytest.mark.parametrize(
    "encode",
    [str.encode, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode("utf-8-sig"))],
)
def test_an_untidy_gmt_file_reads_as_a_tidy_one(tmp_path, encode):
    (tmp_path / "tidy.gmt").write_text("A\tfirst\tx\ty\nB\t\tz\nA (2)\tsecond\tw\n")
    untidy = 'A\tfirst\ty\tx\tx\t\t\r\n\r\n"B"\t\tz \r\nA\tfirst\tx\ty\r\nA\tsecond\tw\t\r\nempty\tset\t\t\r\n'
    (tmp_path / "sets.txt").write_bytes(encode(untidy))
    assert load_gene_sets(tmp_path / "sets.txt").sets == load_gene_sets(str(tmp_path / "tidy.gmt")).sets


def test_the_digest_follows_the_content(tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_text("A\t\tx\ty\n")
    before = load_gene_sets(path)
    assert before.digest() == load_gene_sets({"A": {"y", "x"}}).digest()
    assert load_gene_sets(pickle.loads(pickle.dumps(before))).match("xy", 2) is before.match("xy", 2)
    path.write_text("A\t\tx\ty\tz\n")
    assert load_gene_sets(path).digest() != before.digest()


def test_bad_sources_are_explained(tmp_path):
    (tmp_path / "sets.csv").write_text("A,x,y\n")
    for source, message in [
        ("go", "go_bp"),
        (tmp_path / "sets.csv", "tabs"),
        ({"A": "TP53"}, "list of gene"),
    ]:
        with pytest.raises(CoxbenchError, match=message):
            load_gene_sets(source)


def test_a_low_match_shows_ids_from_both_sides():
    with pytest.raises(CoxbenchError, match=r"Only 0 of 2 genes.*1007_s_at, 1053_at.*BRCA1, CDK1"):
        load_gene_sets({"set": SYMBOLS}).match(["1007_s_at", "1053_at"])


def test_column_numbers_are_not_entrez_ids():
    with pytest.raises(CoxbenchError, match="numbered"):
        load_gene_sets("go_bp").match(range(500))


def test_go_equals_an_independent_extraction(real_data):
    theirs = load_gene_sets(real_data / "genesets" / "go_bp_direct.entrez.gmt").sets
    ours = [(name, about, tuple(sorted(genes))) for name, about, genes in load_gene_sets("go_bp").sets]
    assert ours == [row for row in theirs if row.description != "biological_process"]


def test_real_cohorts_match_real_collections(real_data):
    genes = pd.read_csv(real_data / "cohorts" / "nki" / "genes.csv", dtype=str).dropna().drop_duplicates("entrez")
    for source, sets in [("go_bp", 1633), (real_data / "genesets" / "h.all.v7.5.1.symbols.gmt", 50)]:
        by_entrez, by_symbol = (load_gene_sets(source).match(genes[kind]) for kind in ("entrez", "symbol"))
        assert len(by_entrez.names) == sets and by_entrez.names == by_symbol.names
    with pytest.raises(CoxbenchError, match="Only"):  # clone numbers look like Entrez ids
        load_gene_sets("go_bp").match(pd.read_parquet(real_data / "cohorts" / "dlbcl" / "expression.parquet").columns)
