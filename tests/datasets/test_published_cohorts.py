import hashlib

import numpy as np
import pandas as pd
import pytest

from coxbench import CoxbenchError, load_dataset
from coxbench.data.sources.downloads import sha256
from coxbench.data.sources.survset_tables import read_survset, survset_genes
from coxbench.plugins.datasets import neuroblastoma


@pytest.mark.parametrize(
    ("name", "folder", "shape", "events"),
    [("breast", "nki", (295, 4922), 79), ("dlbcl", "dlbcl", (222, 7400), 127)],
)
def test_cohorts_equal_their_independent_copies(real_data, name, folder, shape, events):
    cohort = load_dataset(name)
    assert (cohort.X.shape, cohort.y["event"].sum(), cohort.time_unit) == (shape, events, "years")
    clinical = pd.read_csv(real_data / "cohorts" / folder / "clinical.csv", index_col="id").dropna(
        subset=cohort.clinical
    )
    assert list(cohort.X.index) == list(clinical.index)
    assert cohort.X[cohort.clinical].to_numpy().tolist() == clinical[cohort.clinical].to_numpy().tolist()
    np.testing.assert_array_equal(cohort.y["event"], clinical["event"])
    np.testing.assert_allclose(cohort.y["time"], clinical["time"], atol=1e-8)
    expression = pd.read_parquet(real_data / "cohorts" / folder / "expression.parquet").loc[clinical.index]
    np.testing.assert_allclose(cohort.X[cohort.genes], expression, atol=1e-6)


def test_only_a_chosen_covariate_costs_patients(real_data):
    assert "18 of 240" in load_dataset("dlbcl").notes[0]
    assert load_dataset("dlbcl", covariates=[]).X.shape == (240, 7399)


def test_a_join_by_row_order_is_checked():
    outcome = read_survset("DBCD").outcome[::-1]
    with pytest.raises(CoxbenchError, match="differ from the clinical file"):
        survset_genes("DBCD", outcome["event"], outcome["time"])


def test_gse1992_has_symbols_years_and_no_missing_level():
    cohort = load_dataset("gse1992")
    assert (len(cohort.y), len(cohort.genes), cohort.genes[0]) == (118, 15528, "A1BG")
    assert list(cohort.X["grade"].cat.categories) == ["1", "2", "3"]
    everyone = load_dataset("gse1992", covariates="age")
    assert (len(everyone.y), everyone.y["event"].sum(), everyone.y["time"].max()) == (124, 35, 118 / 12)


@pytest.mark.parametrize(
    ("name", "genes", "covariates"),
    [
        ("chop", 3833, 0),
        ("gse3143", 8659, 1),
        ("gse4335", 12793, 7),
        ("AML_Bull", 6283, 0),
        ("MCLcleaned", 574, 0),
        ("nki70", 70, 5),
        ("vdv", 4705, 0),
    ],
)
def test_survset_tells_genes_from_covariates(name, genes, covariates):
    cohort = load_dataset("survset", name=name)
    assert (cohort.name, len(cohort.genes), len(cohort.clinical)) == (name, genes, covariates)
    assert cohort.time_unit == "years" and 4 < cohort.y["time"].max() < 25


def test_a_patients_two_eyes_form_one_group():
    cohort = load_dataset("survset", name="retinopathy")
    assert (len(cohort.y), len(set(cohort.y["group"])), len(cohort.genes)) == (394, 197, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "heart"}, "start-stop"),
        ({"name": "follic"}, "competing"),
        ({"name": "CHOP"}, "Did you mean 'chop'"),
        ({"name": "nki70", "covariates": ["grade"]}, "Did you mean 'Grade'"),
        ({}, "dataset.name"),
    ],
)
def test_survset_refuses(options, message):
    with pytest.raises(CoxbenchError, match=message):
        load_dataset("survset", **options)


@pytest.fixture
def serve_neuroblastoma(server, monkeypatch):
    """Serves a made-up file of the published layout, whose first 120 patients are of high risk."""

    def serve(codes, deaths=76):
        rows = ["\t".join(["t", "d", "r", *(f"g{gene}" for gene in range(9978))])]
        for row in range(362):
            dead = row < deaths - 6 or row >= 356
            rows.append(f"{1 + row / 50}\t{dead:d}\t{codes[min(row // 120, 2)]}" + f"\t{row % 7}" * 9978)
        server.files["/file"] = "\n".join(rows).encode()
        monkeypatch.setattr(neuroblastoma, "URL", f"{server.url}/file")
        monkeypatch.setattr(neuroblastoma, "CHECK", sha256(hashlib.sha256(server.files["/file"]).hexdigest()))

    return serve


@pytest.mark.parametrize("codes", [(1, 0, 0), ("HR", "IR", "LR")])
def test_neuroblastoma_is_read_by_position(serve_neuroblastoma, codes):
    serve_neuroblastoma(codes)
    cohort = load_dataset("neuroblastoma")
    assert (cohort.X.shape, cohort.y["event"].sum(), cohort.y["time"][50]) == ((362, 9979), 76, 2)
    assert list(cohort.X["risk"]) == ["high"] * 120 + ["low or intermediate"] * 242


def test_neuroblastoma_is_checked_against_the_paper(serve_neuroblastoma):
    serve_neuroblastoma((1, 0, 0), deaths=286)
    with pytest.raises(CoxbenchError, match="21% deaths"):
        load_dataset("neuroblastoma")
