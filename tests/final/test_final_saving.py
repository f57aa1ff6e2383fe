import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import CoxbenchError
from coxbench.models.foreign.adapter import Adapter

FORMAT_1 = Path(__file__).with_name("format_1.json")
SETS = {f"set{start}": [f"G{gene}" for gene in (0, 1, *range(start, start + 4))] for start in range(2, 30, 4)}
METHODS = ["clinical", "univariate", "pcr", "spcr", "pls", "spls", "ridge", "lasso", "elastic_net", "spca"]
METHODS += ["bayes_ridge"]


def reloaded(model, folder):
    coxbench.save_model(model, folder / "model.json")
    return coxbench.load_model(folder / "model.json")


def assert_reproduces(fit, patients, folder, strata=None):
    model = reloaded(fit.model, folder)
    scores = coxbench.predict_patients(model, patients, strata=strata)
    risk = fit.estimator.predict(patients)
    survival = fit.model.risk_model.baseline.survival(risk, model.horizons, strata)
    np.testing.assert_allclose(survival, fit.estimator.baseline_.survival(risk, model.horizons, strata), atol=0.01)
    assert risk.std() > 0.1
    np.testing.assert_allclose(scores.to_numpy(), np.column_stack([risk, survival]), rtol=0, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_reproduces_its_predictions(method, training, outside, tmp_path):
    fit = coxbench.fit_model(training, method, folds=0)
    assert_reproduces(fit, outside.X, tmp_path)
    assert len(fit.weights) or method == "clinical"

    # The weights are on the input's scale: with the hazard ratios they give the score, up to a constant.
    ratios = fit.hazard_ratios.query("fit == 'final'").set_index("term")["hazard_ratio"]
    patients = outside.X.assign(age=60.0) if method == "bayes_ridge" else outside.X  # whose age may bend
    X = patients.assign(**{f"grade={level}": outside.X["grade"] == level for level in ("medium", "high")})
    genes = np.clip(X[fit.weights["gene"]].to_numpy(), *fit.weights[["low", "high"]].to_numpy().T)
    by_hand = X[ratios.index].to_numpy(float) @ np.log(ratios) + genes @ fit.weights["weight"].to_numpy()
    assert np.ptp(by_hand - fit.estimator.predict(patients)) < 1e-10


@pytest.mark.parametrize("method", ["pathway_spca", "pathway_lasso", "ridge"])
def test_so_does_one_with_pathways_probes_gaps_and_strata(method, training, outside, tmp_path):
    sites = np.tile(["north", "south"], 100)
    y = coxbench.make_outcome(training.y["event"], training.y["time"], stratum=sites[:150])
    cohort = replace(training, y=y, gene_map={f"g{probe}": f"G{probe // 2}" for probe in range(80)})
    step = {"gene_sets": SETS, "nested": False, "clusters": False}
    if method == "ridge":
        estimator = coxbench.PathwayModel(coxbench.make_method(method, ties="efron"), **step)
    else:
        estimator = coxbench.make_method(method, **step, **({"threshold": 0} if method == "pathway_spca" else {}))
    fit = coxbench.fit_model(cohort, estimator, folds=2)
    patients = outside.X.copy()
    patients.loc[patients.index[:5], "g0"] = np.nan
    assert_reproduces(fit, patients, tmp_path, sites)
    assert set(fit.pathways["set"]) == set(SETS)
    assert "g0, g1" in fit.weights["probes"].tolist()


def test_an_infinite_penalty_is_strict_json(training, outside, tmp_path):
    fit = coxbench.fit_model(training, coxbench.make_method("ridge", penalty=np.inf), folds=0)
    assert_reproduces(fit, outside.X[outside.clinical], tmp_path)
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    assert coxbench.load_model(tmp_path / "model.json").origin.complexity == {"penalty": np.inf}


def test_the_file_holds_no_id_covariate_or_expression_value(ridge, training, tmp_path):
    coxbench.save_model(ridge.model, tmp_path / "model.json")
    text, numbers = (tmp_path / "model.json").read_text(), set()
    json.loads(text, parse_float=lambda number: numbers.add(float(number)))
    assert len(numbers) > 300
    assert not numbers & set(training.X.drop(columns="grade").to_numpy().flat)
    assert not any(id in text for id in training.X.index)


def test_format_1_still_opens():
    model = coxbench.load_model(FORMAT_1)
    patient = pd.DataFrame({"age": [70], "grade": "high", **{f"g{gene}": gene / 4 - 0.5 for gene in range(6)}})
    scores = coxbench.predict_patients(model, patient, horizons="24m")
    np.testing.assert_allclose(scores.iloc[0], [1.782827919045412, 0.02655483584680261], rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "id,age\n1,2", "not a coxbench model"),
        (lambda text: text.replace('"format": 1', '"format": 3'), "format 3.*Upgrade"),
        (lambda text: text.replace('"weights": [', '"weights": [1, ', 1), "damaged: 'weights'"),
        (lambda text: text.replace('"baseline"', '"base"'), "lacks 'baseline'"),
    ],
)
def test_a_bad_file_is_named(change, message, tmp_path):
    (tmp_path / "model.json").write_text(change(FORMAT_1.read_text()))
    with pytest.raises(CoxbenchError, match=message):
        coxbench.load_model(tmp_path / "model.json")


@pytest.mark.parametrize("method", ["forest", "boosting"])
def test_trees_are_refused_before_they_are_fitted(method, training, monkeypatch):
    monkeypatch.setattr(Adapter, "fit", lambda *_: pytest.fail("fitted"))
    with pytest.raises(CoxbenchError, match=f"{method} is not a linear model"):
        coxbench.fit_model(training, method)


def test_a_method_that_shrinks_covariates_is_saved_beside_itself_without_genes(training, outside, tmp_path):
    model = reloaded(coxbench.fit_model(training, "bayes_ridge", folds=0).model, tmp_path)
    alone = coxbench.make_method("bayes_ridge", clinical=training.clinical, covariates="clinical")
    expected = alone.fit(training.X, training.y).predict(outside.X)
    np.testing.assert_allclose(model.clinical.risk(outside.X), expected, rtol=0, atol=1e-12)
    unshrunk = coxbench.fit_model(training, "ridge", folds=0).model.clinical
    assert np.abs(unshrunk.risk(outside.X) - expected).max() > 1e-3
