"""Files that hold both tables: R's, made by tests/reference/r_files.R, and workbooks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import CoxbenchError
from coxbench.cli import main

FOLDER = Path(__file__).parents[1] / "reference" / "r_files"
ROLES = {"time": "days", "event": "dead", "covariates": ["age", "grade"], "time_unit": "days"}


def from_r(expression, clinical=None, **options):
    files = {"expression": FOLDER / expression, "clinical": clinical and FOLDER / clinical}
    return coxbench.load_dataset("files", **files, **ROLES | options)


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (["matrix.rds", "patients.rds"], {}),
        (["matrix.rds", "patients.rds"], {"time": ["start", "end"]}),
        (["matrix.rds", "patients.rds"], {"time": "span"}),
        (["eset.rda"], {"time": "y.time", "event": "y.status"}),
        (["eset.rda", "eset.rda"], {}),
        (["eset.rda", "patients.csv"], {}),
        (["genes.csv", "se.rds"], {}),
        (["tibble.rds"], {"genes": "probe*"}),
        *(([name], {}) for name in ("both.RData", "geoquery.rds", "se.rds", "ranged.rds", "bundle.rds")),
    ],
)
def test_r_files_give_the_cohort_that_csv_files_do(files, options):
    expected = from_r("genes.csv", "patients.csv", categorical={"grade": "low"})
    found = from_r(*files, **options)
    pd.testing.assert_frame_equal(found.X, expected.X)
    np.testing.assert_array_equal(found.y, expected.y)
    has_map = files[0] in ("eset.rda", "geoquery.rds", "se.rds", "ranged.rds")
    assert found.gene_map == ({f"probe{n}": f"GENE{n}" for n in range(1, 13)} if has_map else None)


def test_r_columns_that_share_a_name_are_all_read_as_in_a_csv_file(tmp_path):
    genes = pd.read_csv(FOLDER / "genes.csv", index_col=0).T
    pd.concat([genes, genes["probe2"].rename("probe1")], axis=1).to_csv(path := tmp_path / "namesakes.csv")
    found = from_r("namesakes.rds", "patients.csv")
    np.testing.assert_allclose(found.X["probe1"], genes.loc[found.X.index, ["probe1", "probe2"]].mean(axis=1))
    pd.testing.assert_frame_equal(found.X, from_r(path, "patients.csv").X)


@pytest.mark.parametrize("name", ["numbered.rds", "unnamed.rds"])
def test_a_container_pairs_its_own_samples_whatever_their_names(name):
    expected, found = from_r("eset.rda"), from_r(name)
    pd.testing.assert_frame_equal(found.X, expected.X.rename(index=lambda id: f"1{id[1:]}"))


@pytest.mark.parametrize(
    ("files", "message"),
    [(["no_colnames.rds", "patients.csv"], "no colnames"), (["matrix.rds", "twice.rds"], "2 columns are named")],
)
def test_r_tables_that_could_be_misread_are_refused(files, message):
    with pytest.raises(CoxbenchError, match=message):
        from_r(*files)


@pytest.mark.parametrize("content", [b"", b"id,time\n1,2\n", (FOLDER / "se.rds").read_bytes()[:900]])
def test_a_damaged_r_file_is_named(content, tmp_path):
    (path := tmp_path / "cohort.rds").write_bytes(content)
    with pytest.raises(CoxbenchError, match=r"cohort\.rds is damaged"):
        coxbench.load_dataset("files", expression=path, **ROLES)


def test_a_real_expression_set_runs_to_a_report(real_data, tmp_path, caplog):
    options = f"dataset=files dataset.expression={real_data}/r/GSE30009_eset.rda dataset.time=days_to_death"
    options += " dataset.event=vital_status dataset.covariates=[age_at_initial_pathologic_diagnosis,debulking]"
    assert main(["run", *options.split(), "splits=2", "workers=0", "tracking=false", f"output={tmp_path}"]) == 0
    assert "103 patients · 57 events · 359 genes" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("options", [{}, {"genes": "GENE*"}])
def test_both_tables_in_one_workbook(order, options, tables, roles, build, tmp_path):
    sheets = {"genes": tables[0].T.reset_index(), "about": pd.DataFrame([["a", "b"]] * 2), "patients": tables[1]}
    with pd.ExcelWriter(path := tmp_path / "both.xlsx") as book:
        for name, sheet in list(sheets.items())[::order]:
            sheet.to_excel(book, sheet_name=name, index=False)
    found = coxbench.load_dataset("files", expression=path, clinical=path, **roles, **options)
    assert found.digest() == build().digest()
