import json

import formulaic
import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import Cohort, CoxbenchError


@pytest.fixture(scope="module")
def trial(reference):
    table = pd.DataFrame(reference("formulas")["data"]).astype(int).rename(index="P{:03}".format)

    def cohort(formula, **options):
        return Cohort.from_frames(
            None, table, time="rfstime", event="status", formula=formula, categorical=["grade", "hormon"], **options
        )

    return cohort


def fitted(cohort, rows=slice(260)):
    return coxbench.fit_model(cohort.subset(rows), coxbench.make_method("clinical", ties="efron"), folds=0)


@pytest.mark.parametrize("number", range(7))
def test_fits_match_r(number, trial, reference, tmp_path):
    formula, expected = list(reference("formulas")["fits"].items())[number]
    cohort = trial(formula)
    coxbench.save_model(fitted(cohort).model, tmp_path / "model.json")
    risk = coxbench.predict_patients(coxbench.load_model(tmp_path / "model.json"), cohort.X.iloc[260:])["risk"]
    np.testing.assert_allclose(risk, expected["test_risk"], atol=1e-6)


def test_coefficients_of_an_interaction_match_r(trial, reference):
    coef = fitted(trial(formula := "grade * hormon + sqrt(nodes)")).model.coef
    assert list(coef.index) == ["grade=2", "grade=3", "hormon=1", "sqrt(nodes)", "grade=2:hormon=1", "grade=3:hormon=1"]
    np.testing.assert_allclose(coef, reference("formulas")["fits"][formula]["coef"], atol=1e-6)


def test_a_splines_ratio_and_interval_match_r(trial, reference):
    fit = fitted(trial(formula := "ns(age, df=3) + grade + log(nodes)"))
    ratios = fit.hazard_ratios.query("fit == 'clinical'").set_index("term")
    term, sign = ("age=60 vs 50", 1) if "age=60 vs 50" in ratios.index else ("age=50 vs 60", -1)
    log_ratio, error = reference("formulas")["fits"][formula]["age_60_against_50"]
    expected = sign * log_ratio + 1.959964 * error * np.array([0, -1, 1])
    np.testing.assert_allclose(
        np.log(ratios.loc[term, ["hazard_ratio", "lower", "upper"]].tolist()), expected, atol=1e-6
    )
    assert "age'" not in ratios.index and set(fit.hazard_curves["covariate"]) == {"age"}


def test_cr_spans_formulaics_own_basis(trial):
    cohort = trial("cr(size, df=4, constraints='center')")
    theirs = formulaic.model_matrix(f"{cohort.formula} - 1", cohort.X).set_axis(list("abcd"), axis=1)
    by_hand = coxbench.make_method("clinical", clinical=list("abcd")).fit(theirs, cohort.y)
    ours = coxbench.make_method("clinical", schema=cohort.schema).fit(cohort.X, cohort.y)
    np.testing.assert_allclose(ours.predict(cohort.X), by_hand.predict(theirs), atol=1e-7)


def test_covariates_beside_the_formula_enter_as_they_are(trial):
    cohort = trial("log(size) + C(nodes > 3)", covariates=["Age", "SIZE"])
    assert list(fitted(cohort).model.coef.index) == ["log(size)", "nodes > 3", "Age"]


def test_any_dataset_takes_a_formula():
    cohort = coxbench.load_dataset("gse1992", formula="rcs(age, 3) + grade")
    assert list(cohort.clinical) == ["age", "grade"]
    assert "age'" in coxbench.make_method("clinical", clinical=cohort.clinical).fit(cohort.X, cohort.y).coef_
    with pytest.raises(CoxbenchError, match="formula"):
        coxbench.make_method("clinical", clinical=["age", "grade"]).fit(cohort.X, cohort.y)


def test_odd_names_and_factors_made_by_the_formula(simulate):
    cohort = simulate()
    X = cohort.X.rename(columns={"age": "age (years)"}).assign(**{"t.stage": np.arange(120) % 3 + 1.0})
    cohort = Cohort(X, cohort.y, formula="~ log(`age (years)`) + factor(t.stage) + I(grade != 'LOW')")
    names = list(fitted(cohort, slice(120)).model.coef.index)
    assert names == ["log(age (years))", "t.stage=2", "t.stage=3", "I(grade != 'LOW')"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("log(pgr)", r"log\(x \+ 1\)"),
        ("log(grade)", "calculates with text"),
        ("ns(grade, 3)", "is a factor"),
        ("I(grade == 'IV')", "no patient has"),
        ("age > 60", r"I\(age > 60\)"),
        ("nss(age, 3)", "Did you mean 'ns'"),
        ("ns(age, 300)", "from 1 to 20"),
        ("ns(age, degree=2)", "takes df, knots"),
        ("ns(age, df=size)", "Cannot read"),
        ("agee", "Did you mean 'age'"),
        ("Surv(rfstime, status) ~ age", "dataset.time"),
        ("age + strata(grade)", "dataset.strata"),
        ("age + status", "reproduces the event"),
        ("age | size", "Cannot read"),
        ("1", "terms"),
        ("log(age", "Cannot read"),
        ("I(open('made', 'w'))", "no function open"),
        ("{age.__class__()}", "no function"),
    ],
)
def test_a_bad_formula_is_named(formula, message, trial):
    with pytest.raises(CoxbenchError, match=message):
        trial(formula)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("I(nodes %in% c(1, 2))", "I(nodes < 3)"),
        ("I(!(age > 50))", "I(age <= 50)"),
        ("as.numeric(age > 50)", "I(age > 50)"),
    ],
)
def test_r_spellings_give_the_same_model(theirs, ours, trial):
    np.testing.assert_allclose(fitted(trial(theirs)).model.coef, fitted(trial(ours)).model.coef)


def test_knots_outside_the_data_are_refused(trial):
    with pytest.raises(CoxbenchError, match="No knot"):
        fitted(trial("ns(age, knots=c(15000, 20000))"))


def test_a_saved_formula_is_not_run(trial, tmp_path):
    cohort, path = trial("log(age)"), tmp_path / "model.json"
    coxbench.save_model((model := fitted(cohort).model), path)
    stored = json.loads(path.read_text())
    stored["recipe"]["formula"] = f"I(open('{tmp_path / 'made'}', 'w'))"
    path.write_text(json.dumps(stored))
    assert coxbench.predict_patients(coxbench.load_model(path), cohort).equals(coxbench.predict_patients(model, cohort))
    stored["model"]["covariates"]["terms"][0][0]["expression"][0] = "eval"
    path.write_text(json.dumps(stored))
    with pytest.raises(CoxbenchError, match="damaged"):
        coxbench.load_model(path)
    assert not (tmp_path / "made").exists()


def test_the_test_of_added_value_knows_the_formulas_interaction():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 300))
    X = pd.DataFrame(random.normal(size=(300, 20)) + (a * b)[:, None]).add_prefix("g").assign(a=a, b=b)
    y = coxbench.make_outcome(np.ones(300), random.exponential(np.exp(-0.7 * a * b)))
    assert coxbench.added_value(Cohort(X, y, ["a", "b"])).p < 0.001
    assert coxbench.added_value(Cohort(X, y, formula="a * b")).p > 0.05
