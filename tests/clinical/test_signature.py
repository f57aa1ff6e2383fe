from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import CoxbenchError
from coxbench.cli import main

WEIGHTS = {"TP53": 0.5, "MYC": 0.25, "EGFR": -0.125}


@pytest.fixture
def cohort(simulate):
    cohort = simulate()
    return replace(cohort, X=cohort.X.rename(columns={"g0": "TP53", "g1": "MYC", "g9": "EGFR"}).eval("MYC = 3 * MYC"))


def risk(cohort, method="signature", **settings):
    return coxbench.make_method(method, schema=cohort.schema, **settings).fit(cohort.X, cohort.y).predict(cohort.X)


def test_it_is_the_cox_model_with_the_score_as_a_covariate(cohort):
    X = cohort.X.assign(score=cohort.X[list(WEIGHTS)] @ pd.Series(WEIGHTS))
    expected = risk(among := replace(cohort, X=X, clinical=["age", "grade", "score"]), "clinical")
    np.testing.assert_allclose(risk(cohort, weights=WEIGHTS), expected, atol=1e-8)
    np.testing.assert_allclose(risk(replace(cohort, X=X, scores=["score"]), column="score"), expected, atol=1e-8)
    np.testing.assert_allclose(risk(among, column="score"), expected, atol=1e-8)
    per_sd = pd.Series(WEIGHTS) * cohort.X[list(WEIGHTS)].std()
    np.testing.assert_allclose(risk(cohort, weights=per_sd, per_sd=True), expected, atol=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        "gene,weight\nTP53,0.5\nmyc,0.25\nEGFR,-0.125\n",
        "TP53\t0.5\nMYC\t0.25\nEGFR\t-0.125\n",
        "Table S2\n\nEntrez ID;Coefficient;p\n7157;0,5;0,01\n4609;0,25;0,2\n1956;-0,125;0,3\n",
        "w,name\n0.5,ENSG00000141510.17\n0.25,ENSG00000136997\n-0.125,ERBB1\n",
        f"Symbol,HR\nTP53,{np.exp(0.5)}\nMYC,{np.exp(0.25)}\nEGFR,{np.exp(-0.125)}\n",
        f"Gene,Hazard ratio (HR)\nTP53,{np.exp(0.5)}\nMYC,{np.exp(0.25)}\nEGFR,{np.exp(-0.125)}\n",
        f",x,exp.coef.\n1,TP53,{np.exp(0.5)}\n2,MYC,{np.exp(0.25)}\n3,EGFR,{np.exp(-0.125)}\n",
        ",s1\nTP53,0.5\nMYC,0.25\ng5,.\nEGFR,-0.125\n",
    ],
)
def test_files_as_people_save_them(text, cohort, tmp_path):
    (path := tmp_path / "weights.csv").write_text(text)
    np.testing.assert_allclose(risk(cohort, weights=path), risk(cohort, weights=WEIGHTS), atol=1e-9)


def test_p_values_are_not_taken_for_weights(cohort, tmp_path):
    (path := tmp_path / "weights.csv").write_text("gene,p\nTP53,0.001\nMYC,0.02\nEGFR,0.04\n")
    with pytest.raises(CoxbenchError, match="headed `weight`"):
        risk(cohort, weights=path)


def test_a_signature_is_tested_by_its_own_score(cohort, tmp_path):
    useless = coxbench.make_method("signature", weights={"g20": 1, "g21": -1})
    coxbench.run_study(cohort, useless, splits=2, workers=0, output=tmp_path, tracking=False, report=False)
    assert coxbench.added_value(cohort).p < 0.01
    assert "was found in the signature" in coxbench.compare(tmp_path).answers["simulated"].headline


def test_probes_share_their_genes_weight(simulate):
    cohort = replace(simulate(), gene_map={"g0": "7157", "g1": "7157", "g2": "4609"})
    np.testing.assert_allclose(risk(cohort, weights=WEIGHTS), risk(cohort, weights={"g0": 1, "g1": 1, "g2": 1}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either"),
        ({"weights": {"NOPE": 1}}, "None of these genes"),
        ({"weights": {"TP53": "high"}}, "no weight for TP53"),
        ({"weights": "absent.csv"}, "no file"),
        ({"column": "score"}, "dataset.scores"),
    ],
)
def test_bad_settings_stop_a_study_before_it_starts(settings, message, cohort):
    with pytest.raises(CoxbenchError, match=message):
        coxbench.run_study(cohort, coxbench.make_method("signature", **settings), splits=1, workers=0)


def test_the_match_is_shown_and_an_edited_file_is_fitted_again(cohort, tmp_path, caplog):
    path, deviances = tmp_path / "weights.csv", []
    for weight in (1, -1):
        path.write_text(f"gene,weight\nTP53,2\nMYC,{weight}\nNOPE,1\n")
        with caplog.at_level("INFO", "coxbench"):
            method = coxbench.make_method("signature", weights=path)
            results = coxbench.run_study(
                cohort, method, splits=1, workers=0, output=tmp_path / "out", tracking=False, report=False
            )
        deviances.append(results.set_index("method").at["signature", "deviance"])
    assert "Matched 2 of 3 genes, with 75% of the weight. Absent: NOPE." in caplog.text
    assert deviances[0] != deviances[1]


def test_a_score_column_needs_no_expression_file(cohort, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = cohort.X[["age"]].assign(
        score=cohort.X["TP53"] + cohort.X["MYC"] / 3, **pd.DataFrame(cohort.y, cohort.X.index)
    )
    table.iloc[:80].to_csv("a.csv", index=False)
    table.iloc[80:].to_csv("b.csv", index=False)
    outcome = ["dataset=files", "dataset.time=time", "dataset.event=event", "dataset.time_unit=years"]
    model = [*outcome, "dataset.clinical=a.csv", "dataset.covariates=age", "method=signature", "method.column=score"]
    assert main(["run", *model, "splits=3", "workers=0", "tracking=false", "report=false"]) == 0
    assert coxbench.compare("results").answers["a"].verdict == "genes add"
    assert main(["fit", *model, "tracking=false", "folds=2"]) == 0
    assert main(["predict", "dataset.clinical=b.csv"]) == 0
    assert main(["validate", *outcome, "dataset.clinical=b.csv", "resamples=5"]) == 0
    assert len(pd.read_csv("predictions.csv")) == 40 and list(Path("results/validation").glob("*/metrics.csv"))
