import csv
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import CoxbenchError
from coxbench.data.text import limits
from coxbench.data.text.export import write_csv
from coxbench.data.text.tables import read_table


def workbook(frame):
    with pd.ExcelWriter(buffer := io.BytesIO()) as book:
        pd.DataFrame({"notes": ["read me"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="data", startrow=2, startcol=1)
    return buffer.getvalue()


SAVED = {
    "csv": lambda frame: frame.to_csv(),
    "tsv": lambda frame: frame.to_csv(sep="\t"),
    "gzip": lambda frame: gzip.compress(frame.to_csv().encode()),
    "parquet": lambda frame: frame.to_parquet(),
    "parquet without index": lambda frame: frame.reset_index().to_parquet(index=False),
    "xlsx": workbook,
    "decimal commas": lambda frame: frame.to_csv(sep=";", decimal=","),
    "quoted decimal commas": lambda frame: frame.to_csv(decimal=","),
    "all quoted": lambda frame: frame.to_csv(quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda frame: frame.to_csv().encode("utf-8-sig"),
    "utf-16": lambda frame: frame.to_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "windows": lambda frame: frame.to_csv(lineterminator="\r\n").encode("cp1252"),
    "cr": lambda frame: frame.to_csv(lineterminator="\r"),
    "title and footnote": lambda frame: f"Our cohort, 2020\n\n{frame.to_csv()}\n\nSource: the registry\n",
    "empty rows": lambda frame: frame.to_csv().replace("\n", "\n,,\n\n", 3),
    "trailing delimiter": lambda frame: frame.to_csv(lineterminator="\n").replace("\n", ",\n"),
    "no last line end": lambda frame: frame.to_csv().rstrip(),
    "hash header": lambda frame: "# made by a pipeline\n#" + frame.to_csv(sep="\t"),
    "write.table": lambda frame: frame.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "write.table with tabs": lambda frame: frame.to_csv(sep="\t", index_label=False),
    "write.csv": lambda frame: frame.rename_axis(None).to_csv(quoting=csv.QUOTE_NONNUMERIC),
    "row numbers": lambda frame: frame.reset_index().to_csv(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_every_way_of_saving_gives_the_same_cohort(save, tables, build, load):
    expression, clinical = tables
    for matrix in (expression, expression.T.rename_axis("gene")):
        assert load(save(matrix), save(clinical.set_index("id"))).digest() == build().digest()


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [
        ("cp1252", ["mäßig", "groß"]),
        ("cp1252", ["pequeño", "5 µm – 9 µm"]),
        ("cp1251", ["высокая степень", "низкая степень"]),
        ("utf-8", ["高分化", "低分化"]),
    ],
)
def test_encodings(encoding, levels, tables, load):
    text = tables[1].assign(grade=levels * 20).to_csv(index=False)
    assert set(load(clinical=text.encode(encoding)).X["grade"]) == set(levels)


def test_cbioportal_layout(tables, load):
    matrix = tables[0].T.rename_axis("Hugo_Symbol").reset_index()
    matrix.insert(1, "Entrez_Gene_Id", range(100, 160))
    matrix.loc[0, "Hugo_Symbol"], matrix.loc[2, "Hugo_Symbol"] = "", "GENE1"
    comments = "#Patient\tMonths\tStatus\tAge\tGrade\n#STRING\tNUMBER\tSTRING\tNUMBER\tSTRING\n#1\t1\t1\t1\t1\n"
    cohort = load(matrix.to_csv(sep="\t", index=False), comments + tables[1].to_csv(sep="\t", index=False))
    assert list(cohort.genes[:3]) == ["100", "GENE1", "GENE3"]
    np.testing.assert_allclose(cohort.X["GENE1"], tables[0][["GENE1", "GENE2"]].mean(axis=1))


@pytest.mark.parametrize("genes", ["GENE*", "GENE0..GENE59", ["GENE0..GENE30", "GENE31.."]])
def test_one_table(genes, tables, build, roles, tmp_path):
    tables[1].assign(weight=70).join(tables[0], on="id").to_csv(tmp_path / "all.csv", index=False)
    cohort = coxbench.load_dataset("files", expression=tmp_path / "all.csv", genes=genes, **roles)
    assert cohort.digest() == build().digest()
    with pytest.raises(CoxbenchError, match="which columns"):
        coxbench.load_dataset("files", expression=tmp_path / "all.csv", **roles)


def test_gene_map(load, tmp_path):
    (tmp_path / "map.csv").write_text("probe,symbol,entrez\nGENE0,TP53,7157\nGENE1,,\nGENE2,A,1\nGENE2,B,2\nX,C,3\n")
    assert load(gene_map=tmp_path / "map.csv").gene_map == {"GENE0": "7157", "GENE2": "1 /// 2"}


@pytest.mark.parametrize("style", ["%r", "%.17g", "%.3f", "%.6E", "%d", "%.25f"])
def test_numbers_are_read_as_python_reads_them(style, tmp_path):
    random = np.random.default_rng(0)
    values = random.normal(size=(200, 50)) * 10.0 ** random.integers(-3, 9, (200, 50))
    cells = [[style % value for value in row] for row in values.tolist()]
    cells[3][:5] = ["", "NA", "NaN", "null", '"nan"']
    text = "\n".join(",".join([f"r{i}", *row]) for i, row in enumerate([[f"c{i}" for i in range(50)], *cells]))
    cells[3][:5] = ["nan"] * 5
    (tmp_path / "matrix").write_text(text)
    found = read_table(tmp_path / "matrix", numbers=True, decimal=".").frame.iloc[:, 1:].to_numpy()
    np.testing.assert_allclose(found, np.array(cells, dtype=float), rtol=3e-16 if style == "%.25f" else 0)


@pytest.mark.parametrize("cell", ["1.2.3", "1e", "12 3", "Nah", "1e999", "-."])
def test_an_odd_cell_far_down_a_matrix_is_named(cell, tables, load):
    matrix = pd.concat([tables[0].T.add_suffix(f"_{copy}", axis=0) for copy in range(5)]).astype(object)
    matrix.iloc[-1, 0] = cell
    with pytest.raises(CoxbenchError, match="'GENE59_4' in patient 005 is"):
        load(matrix.to_csv())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "middle of its last row"),
        (lambda text: gzip.compress(text.encode())[:-200], "cut off"),
        (lambda text: text.replace("\n010,", "\n010,1,"), "Row 7 .* 62 cells"),
        (lambda text: text.replace("\n010,", '\n"010,'), "quote on line 7"),
        (lambda text: text.replace("\n010,", "\n010,about "), "'GENE0' in patient 010 is 'about"),
        (lambda text: text.split("\n")[0], "no rows"),
        (lambda text: "", "no table"),
        (lambda text: b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "not a table"),
        (lambda text: b"PAR1" + text.encode(), "Parquet"),
        (lambda text: b"PK\x03\x04" + text.encode(), "workbook"),
    ],
)
def test_damaged_files_are_named(damage, message, tables, load):
    with pytest.raises(CoxbenchError, match=message):
        load(damage(tables[0].to_csv()))


def test_mistyped_names_get_the_nearest(load, tmp_path):
    with pytest.raises(CoxbenchError, match="Did you mean 'os_months'"):
        load(time="os_month")
    with pytest.raises(CoxbenchError, match="Did you mean 'covariates'"):
        load(covariats="age")
    (tmp_path / "genes.csv").touch()
    with pytest.raises(CoxbenchError, match=r"Did you mean 'genes.csv'"):
        load(gene_map=tmp_path / "gene.csv")


@pytest.mark.parametrize(("mark", "decimal"), [(",", "point"), (".", "comma")])
def test_thousands_are_not_guessed(mark, decimal, tables, load):
    counts = (tables[0].abs() * 500).astype(int)
    text = counts.map(lambda count: f"{count:,}".replace(",", mark)).to_csv(sep=";")
    with pytest.raises(CoxbenchError, match="decimals or thousands"):
        load(text, transform="none")
    np.testing.assert_array_equal(load(text, transform="none", decimal=decimal).X.iloc[:, 2:], counts)


def test_input_past_the_limits_is_refused(load, monkeypatch):
    with pytest.raises(CoxbenchError, match="2,000,000 features"):
        load(gzip.compress(b"g,1\n" * 2_100_000, 1))
    with pytest.raises(CoxbenchError, match="2,000,000 features"):
        load(clinical=b"0," * 2_100_000)
    with zipfile.ZipFile(book := io.BytesIO(), "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", '<dimension ref="A1:XFD1048576"/>')
    with pytest.raises(CoxbenchError, match="too large"):
        load(book.getvalue())
    monkeypatch.setattr(limits, "free_memory", lambda: 10**9)
    with pytest.raises(CoxbenchError, match="GB of memory"):
        load(gzip.compress(b"0," * 10_000_000) * 500)  # 10 GB of text


def test_written_text_cannot_run_as_a_formula(tmp_path):
    ids = ["=1+1", "+cmd", "-A1", "@SUM(A1)", " =1", "a;=1", "007", "HLA-A", "-3"]
    write_csv(pd.DataFrame({"=risk": -0.125}, index=pd.Index(ids, name="id")), tmp_path / "out.csv", index=True)
    back = pd.read_csv(tmp_path / "out.csv")
    assert back["id"].tolist() == ["'=1+1", "'+cmd", "'-A1", "'@SUM(A1)", "' =1", "a;'=1", "007", "HLA-A", "-3"]
    assert (back["'=risk"] == -0.125).all()


@pytest.mark.parametrize("heading", ["", "what"])
def test_labels_may_be_the_last_column(heading, tables, load):
    genes = tables[0].T.rename(columns="P{}".format)
    clinical = tables[1].assign(id="P" + tables[1]["id"]).to_csv(index=False)
    moved = genes.assign(**{heading: genes.index}).to_csv(index=False)
    assert load(moved, clinical).digest() == load(genes.to_csv(), clinical).digest()
