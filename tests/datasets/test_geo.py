"""GEO from a loopback server, with files in GEO's layouts, and GEO's real files."""

import gzip
from itertools import zip_longest
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pytest

from coxbench import CoxbenchError, load_dataset
from coxbench.data.sources.geo_formats import read_platform, read_series_matrix

MATRIX = "/geo/series/GSEnnn/GSE77/matrix/GSE77_series_matrix.txt.gz"
ANNOTATION = "/geo/platforms/GPLnnn/GPL96/annot/GPL96.annot.gz"
RECORD = "/acc.cgi?targ=self&form=xml&view=full&acc="
OUTCOME = {"time": "os months", "event": "status"}


def tabbed(table, **options):
    return table.to_csv(sep="\t", lineterminator="\n", **{"index": False} | options)


def series_matrix(accession, expression, characteristics):
    """`characteristics` is a list of cells for each sample; shorter lists are padded, as GEO does."""
    rows = [("Series_geo_accession", [accession]), ("Sample_geo_accession", expression.index)]
    rows += [("Sample_characteristics_ch1", row) for row in zip_longest(*characteristics, fillvalue="")]
    rows += [("Sample_platform_id", ["GPL96"] * len(expression))]
    header = "".join(f"!{key}" + "".join(f'\t"{cell}"' for cell in cells) + "\n" for key, cells in rows)
    table = tabbed(expression.T, index=True, index_label="ID_REF", na_rep="null")
    return f"{header}!series_matrix_table_begin\n{table}!series_matrix_table_end\n".encode()


def miniml(*tables):
    body = "".join(
        "<Data-Table>"
        + "".join(f"<Column><Name>{escape(name)}</Name></Column>" for name in table)
        + f'<Internal-Data rows="{len(table)}">\n{escape(tabbed(table, header=False))}'
        + "    </Internal-Data></Data-Table>"
        for table in tables
    )
    namespace = "http://www.ncbi.nlm.nih.gov/geo/info/MINiML"
    declaration = '<?xml version="1.0" encoding="UTF-8"?>'
    return f'{declaration}<MINiML xmlns="{namespace}"><Series>{body}</Series></MINiML>'.encode()


def platform(probes, genes, heading="^Annotation", column="Gene ID"):
    table = tabbed(pd.DataFrame({"ID": probes, column: genes}))
    return f"{heading}\n!platform_table_begin\n{table}!platform_table_end\n".encode()


@pytest.fixture
def series(server, simulate):
    """GSE77 on the server. Every third sample lacks `stage`, so its later characteristics move up."""
    cohort = simulate(30, 20, clinical=False)
    cohort.X.index = [f"GSM{row}" for row in range(30)]
    cohort.X = cohort.X.mask(cohort.X > 3)
    cells = [
        [
            *(["stage: II"] if row % 3 else []),
            f"os months: {time}; status (0: no, 1: yes): {event:d}",
            f"patient: P{row}",
        ]
        for row, (event, time) in enumerate(cohort.y.tolist())
    ]
    server.files[MATRIX] = gzip.compress(series_matrix("GSE77", cohort.X, cells))
    server.files[ANNOTATION] = gzip.compress(platform(cohort.X.columns, ["1///2", "", *range(3, 21)]))
    return cohort


def test_outcomes_come_from_ragged_characteristics(server, series):
    cohort = load_dataset("geo", series="gse77", **OUTCOME)
    np.testing.assert_array_equal(cohort.y, series.y)
    np.testing.assert_allclose(cohort.X, series.X)
    assert (cohort.name, cohort.time_unit, list(cohort.X.index)) == ("GSE77", "months", list(series.X.index))
    assert (cohort.gene_map["g0"], cohort.gene_map.get("g1"), cohort.gene_map["g2"]) == ("1///2", None, "3")
    assert len(load_dataset("geo", series="GSE77", platform="GPL96", covariates="stage", **OUTCOME).y) == 20
    assert server.requests == [MATRIX, ANNOTATION]


@pytest.mark.parametrize("form", ["accession", "soft", "csv"])
def test_a_table_is_joined_by_id_not_by_position(server, series, tmp_path, form):
    table = pd.DataFrame({"case #": [f"P{row}" for row in range(30)], "size (mm)": np.arange(30) % 7 + 10})[::-1]
    server.files[RECORD + "GSE77"] = miniml(table)
    (tmp_path / "soft").write_text(f"^SERIES = GSE77\n!series_table_begin = Sizes\n{tabbed(table)}!series_table_end\n")
    table.to_csv(tmp_path / "csv", index=False)
    tables = () if form == "accession" else tmp_path / form
    cohort = load_dataset("geo", series="GSE77", tables=tables, covariates=["size"], **OUTCOME)
    np.testing.assert_array_equal(cohort.X["size"], np.arange(30) % 7 + 10)


def test_a_file_needs_no_network(server, series, tmp_path):
    (tmp_path / "mine.gz").write_bytes(server.files[MATRIX])
    assert load_dataset("geo", series=tmp_path / "mine.gz", **OUTCOME).gene_map is None
    with pytest.raises(CoxbenchError, match=r"Did you mean 'os months'.*dataset\.tables=GSE77"):
        load_dataset("geo", series=tmp_path / "mine.gz", time="os mnths", event="status")
    with pytest.raises(CoxbenchError, match=r"Choose dataset\.time.*os months"):
        load_dataset("geo", series=tmp_path / "mine.gz")
    assert not server.requests


def test_the_submitters_annotation_stands_in_for_geos(server, series):
    del server.files[ANNOTATION]
    soft = platform(series.X.columns, "TP53", "^PLATFORM = GPL96", "Gene Symbol")
    server.files["/acc.cgi?targ=self&form=text&view=full&acc=GPL96"] = soft
    assert load_dataset("geo", series="GSE77", **OUTCOME).gene_map["g5"] == "TP53"


def test_another_platforms_annotation_is_refused(series, tmp_path):
    (tmp_path / "other").write_bytes(platform(["g1", "x"], [1, 2]))
    with pytest.raises(CoxbenchError, match="only 1 of the 20 probes"):
        load_dataset("geo", series="GSE77", annotation=tmp_path / "other", **OUTCOME)


@pytest.mark.parametrize("path", [MATRIX, RECORD + "GSE77", ANNOTATION])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda body: body[:-40], "cut off"),
        (lambda body: (gzip.decompress(body) if body[0] == 0x1F else body)[:-40], "cut off"),
        (lambda body: b"<!DOCTYPE html>\n<html><body>Service unavailable</body></html>", "web page"),
        (lambda body: b"Error: too many requests\n", "is not a GEO"),
    ],
)
def test_a_spoilt_download_is_named_and_not_kept(server, series, path, spoil, message):
    server.files[RECORD + "GSE77"] = miniml(pd.DataFrame({"id": series.X.index, "size": np.arange(30) % 7}))
    whole, server.files[path] = server.files[path], spoil(server.files[path])
    with pytest.raises(CoxbenchError, match=message):
        load_dataset("geo", series="GSE77", covariates="size", **OUTCOME)
    server.files[path] = whole
    assert len(load_dataset("geo", series="GSE77", covariates="size", **OUTCOME).y) == 30


def test_an_unknown_series_mentions_platforms(server):
    with pytest.raises(CoxbenchError, match=r"GSE123nnn/GSE123456/matrix.*dataset\.platform"):
        load_dataset("geo", series="GSE123456", **OUTCOME)


def test_a_real_series_without_expression_takes_it_from_a_file(real_data, server, tmp_path):
    path = real_data / "geo" / "GSE62564_series_matrix.txt.gz"
    server.files[f"/geo/series/GSE62nnn/GSE62564/matrix/{path.name}"] = path.read_bytes()
    options = {"series": "GSE62564", "time": "os day", "event": "os bin", "covariates": ["age", "sex"]}
    with pytest.raises(CoxbenchError, match="no expression table"):
        load_dataset("geo", **options)
    assert not list(server.cache.iterdir())
    samples = read_series_matrix(path, needs_expression=False).samples
    assert set(samples["tissue"]) == {"neuroblastoma"}  # its row differs from sample to sample
    made_up = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 498)), columns=samples["title"])
    made_up.rename(index="g{}".format).to_csv(tmp_path / "expression.csv")
    cohort = load_dataset("geo", expression=tmp_path / "expression.csv", **options)
    assert (len(cohort.y), cohort.y["event"].sum(), cohort.time_unit) == (498, 105, "days")


def test_real_files_are_read(real_data):
    matrix = read_series_matrix(real_data / "geo" / "GSE42872_series_matrix.txt.gz")
    assert (matrix.accession, matrix.platform, matrix.expression.shape) == ("GSE42872", "GPL6244", (33297, 6))
    assert matrix.expression.loc["7892501", "GSM1052615"] == 7.24559
    annotation = read_platform(real_data / "geo" / "GPL97.annot.gz")
    assert (len(annotation), *annotation.iloc[0]) == (22645, "200000_s_at", "10594")
    soft = read_platform(real_data / "geo" / "GPL96_family_head_edited.soft.gz")
    assert list(soft.iloc[0]) == ["1007_s_at", "780"]


def real_table(path):
    lines = [line.split("\t") for line in path.read_text().splitlines() if "\t" in line]
    return pd.DataFrame(lines[1:], columns=lines[0])


def serve_subset(server, folder, real_data, matrix_path, unlog=False):
    """Serves a real subset of a series' expression, and returns its logged values and clinical table."""
    logged = pd.read_parquet(real_data / "cohorts" / folder / "expression.parquet").astype(float).iloc[:, :200]
    cells = [["bone relapses (1=yes, 0=no): 0"]] * len(logged)
    server.files[matrix_path] = gzip.compress(series_matrix(folder.upper(), 2**logged if unlog else logged, cells), 1)
    genes = pd.read_csv(real_data / "geo" / "GPL96_probe_map.csv", dtype=str, index_col="probe")["entrez"]
    server.files[ANNOTATION] = platform(logged.columns, [genes.get(name, name) for name in logged])
    return logged, pd.read_csv(real_data / "cohorts" / folder / "clinical.csv", index_col="id")


def test_wang_has_all_relapses_in_years_on_a_log_scale(real_data, server):
    path = "/geo/series/GSE2nnn/GSE2034/matrix/GSE2034_series_matrix.txt.gz"
    logged, clinical = serve_subset(server, "gse2034", real_data, path, unlog=True)
    server.files[RECORD + "GSE2034"] = miniml(real_table(real_data / "geo" / "GSE2034_clinical_table.txt"))
    cohort = load_dataset("wang")
    clinical = clinical.loc[cohort.X.index]
    assert (len(clinical), cohort.time_unit, list(cohort.X["er"])) == (121, "years", list(clinical["er"]))
    assert cohort.y.tolist() == list(zip(clinical["event"], clinical["time"] / 12, strict=True))
    np.testing.assert_allclose(cohort.X[cohort.genes], np.log2(2 ** logged.loc[cohort.X.index] + 1))
    assert cohort.schema.gene_map["200600_at"] == "4478"


def test_miller_goes_from_samples_to_patients_to_outcomes(real_data, server):
    path = "/geo/series/GSE3nnn/GSE3494/matrix/GSE3494-GPL96_series_matrix.txt.gz"
    logged, clinical = serve_subset(server, "gse3494", real_data, path)
    tables = [real_data / "geo" / f"GSE3494_{kind}_table.txt" for kind in ("clinical", "gsm_to_patient")]
    server.files[RECORD + "GSE3494"] = miniml(*map(real_table, tables))
    cohort, followed = load_dataset("miller"), clinical.dropna(subset="time")
    assert sorted(cohort.X.index) == sorted(followed.index)
    followed = followed.loc[cohort.X.index]
    assert cohort.y.tolist() == list(zip(followed["event"], followed["time"], strict=True))
    np.testing.assert_array_equal(cohort.X[["age", "size"]], followed[["age", "size_mm"]])
    np.testing.assert_allclose(cohort.X[cohort.genes], logged.loc[cohort.X.index])
    assert list(load_dataset("miller", covariates=["node", "grade", "er", "p53"]).X["node"].cat.categories) == [
        "LN-",
        "LN+",
    ]
    from_files = load_dataset(
        "geo",
        series="GSE3494",
        platform="GPL96",
        tables=tables,
        time="DSS TIME",
        event="DSS EVENT",
        event_value=1,
    )
    np.testing.assert_array_equal(from_files.y, cohort.y)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("age=54", {"age": "54"}),
        ("Died(0=No,1=Yes) = 1", {"Died(0=No,1=Yes)": "1"}),
        ("[SURTIM=69.2 (months; integer, 0=alive (or lost), na=unknown: x)]", {"SURTIM": "69.2"}),
        ("age: 54, sex: F, site: breast, left", {"age": "54", "sex": "F", "site": "breast, left"}),
        ("age=54; size=2,5;", {"age": "54", "size": "2,5"}),
        ("age: 54; 5-year status: 1", {"age": "54", "5-year status": "1"}),
        ("m stage (0: no; 1: yes): 1", {"m stage (0: no; 1: yes)": "1"}),
        ("age, years: >=54", {"age, years": ">=54"}),
        ("death 0=no, 1=yes: 1", {"death 0=no, 1=yes": "1"}),
        ("status [0: alive; 1: dead]: 1", {"status [0: alive; 1: dead]": "1"}),
        ("[AGE=69.2],[SEX=M]", {"AGE": "69.2", "SEX": "M"}),
        ("ratio=1:2", {"ratio": "1:2"}),
        ("ki67:20", {"ki67": "20"}),
        ("er: pos, 5yr relapse: 1", {"er": "pos", "5yr relapse": "1"}),
        ("size <= 2cm", {"characteristics_1": "size <= 2cm"}),
        *((f"note: a{sign}b", {"note": "a b"}) for sign in "\r\n\t\x0b\x1a\x01"),
        ('note: 5" wide', {"note": '5" wide'}),
    ],
)
def test_characteristics_as_series_write_them(cell, expected, tmp_path):
    expression = pd.DataFrame(np.ones((3, 2)), ["GSM1", "GSM2", "GSM3"], ["a_at", "b_at"])
    (path := tmp_path / "matrix.txt").write_bytes(series_matrix("GSE77", expression, [[cell], [cell], ["last: 1"]]))
    samples = read_series_matrix(path).samples.set_index("geo_accession")
    assert samples.drop(columns="last").loc["GSM2"].to_dict() == expected and samples.at["GSM3", "last"] == "1"


def test_probes_match_in_any_case_and_gene_assignment_names_genes(tmp_path):
    expression = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (20, 3)), columns=["tc1.hg", "tc2.hg", "tc3.hg"])
    expression = expression.rename(index="GSM{}".format)
    outcome = [[f"os months: {5 + row}", f"status: {row % 2}"] for row in range(20)]
    (tmp_path / "matrix.txt").write_bytes(series_matrix("GSE77", expression, outcome))
    genes = ["NM_1 // TP53 // p53 // 17p // 7157 /// NM_2 // TP53 // and/or // 17p // 7157", "---"]
    genes.append("NM_3 // MYC // a // 8q // 4609 /// NM_4 // PVT1 // b // 8q // 5820")
    (tmp_path / "gpl").write_bytes(platform(expression.columns.str.upper(), genes, "^PLATFORM", "gene_assignment"))
    cohort = load_dataset("geo", series=tmp_path / "matrix.txt", annotation=tmp_path / "gpl", **OUTCOME)
    assert cohort.gene_map == {"tc1.hg": "TP53", "tc3.hg": "MYC /// PVT1"}
