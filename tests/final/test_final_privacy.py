"""What a model's file may tell of its patients, and what is done with the file that stays behind."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import CoxbenchError
from coxbench.cli import main

QUICK = {"metrics": ["cindex"], "resamples": 0}


def saved(model, folder):
    coxbench.save_model(model, folder / "model.json")
    return json.loads((folder / "model.json").read_text())


def with_strata(cohort, labels):
    return replace(cohort, y=coxbench.make_outcome(cohort.y["event"], cohort.y["time"], stratum=labels))


def test_no_step_of_a_saved_hazard_is_one_patients(ridge, training, tmp_path):
    stored, deaths = saved(ridge.model, tmp_path), np.sort(training.y["time"][training.y["event"]])
    assert "fingerprint" not in stored and stored["origin"]["follow_up"] != training.y["time"].max()
    for part in ("model", "clinical"):
        curve = stored[part]["baseline"][""]
        assert not set(curve["time"]) & set(deaths)
        assert 1 not in np.diff(np.searchsorted(deaths, [0, *curve["time"]], side="right"))
        assert all(float(f"{hazard:.3g}") == hazard for hazard in curve["hazard"])


@pytest.mark.parametrize("seed", range(4))
def test_pooled_probabilities_are_within_a_hundredth(seed, simulate):
    cohort = simulate(160, 20, seed=seed)
    fit = coxbench.fit_model(cohort, "ridge", folds=0)
    times = [*fit.model.horizons, 0.5, 1.5, 2.5]
    pooled, exact = (b.survival([-1, 0, 1], times) for b in (fit.model.risk_model.baseline, fit.estimator.baseline_))
    assert cohort.y["event"].sum() >= 100
    assert np.abs(pooled - exact)[:, :-3].max() < 0.005
    assert np.abs(pooled - exact).mean(axis=0).max() < 0.01


def test_a_stratum_with_one_event_gets_no_curve(training, caplog):
    labels = np.where(np.arange(150) == training.y["event"].argmax(), "small", "large")
    assert coxbench.fit_model(with_strata(training, labels), "clinical", folds=0).model.strata == ["large"]
    assert "no survival probabilities in small" in caplog.text


@pytest.mark.parametrize("labels", [("", "b"), ("", "")])
def test_a_stratum_without_a_name_is_a_stratum(labels, training, outside, tmp_path):
    def probabilities(names, asked):
        saved(coxbench.fit_model(with_strata(training, np.tile(names, 75)), "clinical", folds=0).model, tmp_path)
        return coxbench.predict_patients(coxbench.load_model(tmp_path / "model.json"), outside.X[:3], strata=asked)

    named = probabilities([label or "a" for label in labels], ["a", "b", "c"])
    pd.testing.assert_frame_equal(probabilities(labels, ["", "b", "c"]), named)


@pytest.mark.parametrize("rows", [slice(15), slice(70), slice(None)])
def test_training_patients_standardised_anew_are_refused(rows, ridge, training, tmp_path):
    saved(ridge.model, tmp_path)
    genes = np.exp(training.X[training.genes][rows])
    X = training.X[training.clinical][rows].join((genes - genes.mean()) / genes.std())
    y = coxbench.make_outcome(training.y["event"][rows], np.ceil(training.y["time"][rows]))
    with pytest.raises(CoxbenchError, match="no validation"):
        coxbench.validate_model(coxbench.load_model(tmp_path / "model.json"), replace(training, X=X, y=y), rescale=True)


def test_without_its_own_fingerprint_a_validation_says_so(ridge, training, outside, tmp_path):
    saved(ridge.model, tmp_path)
    assert not coxbench.validate_model(coxbench.load_model(tmp_path / "model.json"), outside, **QUICK).warnings
    coxbench.save_model(coxbench.fit_model(outside, "lasso", folds=0).model, tmp_path / "other.json")
    shutil.copy(tmp_path / "other.fingerprint.json", tmp_path / "model.fingerprint.json")
    model = coxbench.load_model(tmp_path / "model.json")
    assert "Could not check" in coxbench.validate_model(model, outside, **QUICK).warnings[0]
    with pytest.raises(CoxbenchError, match="no validation"):
        coxbench.validate_model(model, training)


def test_saving_a_model_of_format_1_makes_it_shareable(tmp_path):
    old = coxbench.load_model(Path(__file__).with_name("format_1.json"))
    assert saved(old, tmp_path)["model"]["baseline"][""]["pooled"]
    new = coxbench.load_model(tmp_path / "model.json")
    assert new.fingerprint.expression == old.fingerprint.expression
    np.testing.assert_array_equal(new.coef, old.coef)


def test_each_validation_has_a_folder_and_a_record(ridge, outside, write_files):
    files = write_files(outside, "b")
    coxbench.save_model(replace(ridge.model, fingerprint=None), "model.json")
    for seed in (1, 2):
        assert main(["validate", *files, "resamples=2", "metrics=[cindex]", f"seed={seed}"]) == 0
    records = [json.loads(path.read_text()) for path in sorted(Path("results/validation").glob("*/validation.json"))]
    assert sorted(record["settings"]["seed"] for record in records) == [1, 2]
    assert "Could not check" in records[0]["warnings"][0]


def test_a_models_page_has_the_caveats_and_nobodys_own_values(simulate, tmp_path):
    cohort = simulate(200, 20)
    X = cohort.X.assign(grade=cohort.X["grade"].cat.add_categories("rare").mask(cohort.X.index == "P0000", "rare"))
    model = coxbench.fit_model(
        coxbench.Cohort(X, cohort.y, ["age", "grade"], time_unit="years"), "ridge", folds=0
    ).model
    few = simulate(5, 20, seed=3)
    few = coxbench.Cohort(
        few.X.drop(columns="g0").assign(age=[41.25, 52, 63, 64, 65]), few.y, few.clinical, time_unit="years"
    )
    few.X.loc["P0002", "g1"] = float("nan")
    validation = coxbench.validate_model(model, few, resamples=0, impute_absent=True, check_scale=False)
    coxbench.model_report(model, tmp_path / "page.html", [validation, validation])
    page = re.sub(r'base64,[^"]*', "", (tmp_path / "page.html").read_text("utf-8"))
    assert "P0002" in " ".join(validation.warnings) and "P0002" not in page and "41.25" not in page
    assert all(part in page for part in ("lacks 1 of", "every estimate is rough", "under 5", "cohort (2)"))
