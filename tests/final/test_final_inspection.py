from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import coxbench


def sixty_patients(stratified):
    i = np.arange(1, 61)
    X = pd.DataFrame({"a": np.sin(i), "f": pd.Categorical((i % 3).astype(str))})
    strata = i % 2 * (i > 20) if stratified else None
    y = coxbench.make_outcome(i % 4 != 0, i * 7 % 23 + 1 + (i % 3 == 0) * (i % 5), stratum=strata)
    return coxbench.Cohort(X, y, ["a", "f"])


# cox.zph(coxph(Surv(time, event) ~ a + f [+ strata(s)], ties = ...))$table, from R's survival 3.8.12.
@pytest.mark.parametrize(
    ("ties", "stratified", "chisq", "p_of_all"),
    [
        ("breslow", False, [0.0523437535938, 0.0589363253824, 0.1435162870958], 0.986146837581),
        ("breslow", True, [0.0596857009354, 0.0098447349036, 0.0810958007685], 0.994005195434),
        ("efron", False, [0.0554201784543, 0.0949921482980, 0.1932891385263], 0.978665320268),
        ("efron", True, [0.0528144257724, 0.0272766710785, 0.0963249277158], 0.992274770018),
    ],
)
def test_proportional_hazards_as_in_r(ties, stratified, chisq, p_of_all):
    fit = coxbench.fit_model(sixty_patients(stratified), coxbench.make_method("clinical", ties=ties), folds=0)
    tests = fit.proportional_hazards
    assert tests[["term", "df"]].to_numpy().tolist() == [["a", 1], ["f", 2], ["all terms", 3]]
    np.testing.assert_allclose(tests["chisq"], chisq, rtol=1e-6)
    assert tests["p"].iloc[-1] == pytest.approx(p_of_all, rel=1e-7)


def test_hazard_ratios_as_in_r():
    ratios = coxbench.fit_model(sixty_patients(False), "clinical", folds=0).hazard_ratios
    expected = [
        [0.909999271, 0.5852630990, 1.414916940, 0.67536860770],
        [1.623755357, 0.7688834741, 3.429104081, 0.20376170091],
        [1.945634143, 0.9084388444, 4.167030331, 0.08674133895],
    ]
    np.testing.assert_allclose(ratios[ratios["fit"] == "clinical"].iloc[:, 2:], expected, rtol=1e-4)


def test_crossing_hazards_are_found():
    random, arm = np.random.default_rng(0), np.arange(200) % 2
    X = pd.DataFrame({"arm": arm, "age": random.normal(size=200)})
    cohort = coxbench.Cohort(X, coxbench.make_outcome(np.ones(200), random.weibull(0.7 + 2 * arm)), ["arm", "age"])
    p = coxbench.fit_model(cohort, "clinical", folds=0).proportional_hazards.set_index("term")["p"]
    assert p["arm"] < 1e-6 and p["age"] > 0.01


def test_an_out_of_fold_score_is_that_of_the_method_tuned_without_the_fold(ridge, training):
    held_out = (ridge.out_of_fold["fold"] == 2).to_numpy()
    method = coxbench.make_method("ridge", clinical=training.clinical).fit(training.X[~held_out], training.y[~held_out])
    assert method.penalty_ != ridge.estimator.penalty_
    np.testing.assert_allclose(ridge.out_of_fold["risk"][held_out], method.predict(training.X[held_out]), atol=1e-12)


def test_the_prevalidated_ratio_finds_signal_and_not_overfitting(ridge, simulate):
    def gene_score(fit):
        return fit.hazard_ratios.set_index("term").loc["gene score"]

    assert gene_score(ridge)["lower"] > 1.3
    noise = simulate(100, 300, signal=0)
    overfitted = coxbench.fit_model(noise, coxbench.make_method("ridge", penalty=30), folds=5)
    assert overfitted.estimator.score(noise.X, noise.y) > 0.9
    assert gene_score(overfitted)["lower"] < 1


def test_a_level_without_events_gives_finite_ratios(training, caplog):
    y = coxbench.make_outcome(training.y["event"] & (training.X["grade"] != "low").to_numpy(), training.y["time"])
    fit = coxbench.fit_model(replace(training, y=y), "ridge", folds=2)
    assert fit.hazard_ratios["hazard_ratio"].between(0.1, 1000).all()
    assert fit.proportional_hazards["p"].notna().all()
    assert "separates the events" in caplog.text


def test_sites_fake_a_gene_effect_until_they_are_strata():
    random, site = np.random.default_rng(0), np.arange(240) % 2
    ids = pd.Index([f"P{row}" for row in range(240)], name="id")
    genes = pd.DataFrame(random.normal(size=(240, 50)) + site[:, None] * random.normal(size=50), ids).add_prefix("g")
    age = random.normal(size=240)
    death = random.exponential(np.exp(-1.5 * site - 0.5 * age))
    clinical = pd.DataFrame({"age": age, "site": site, "time": death.clip(max=2), "event": death < 2}, ids)

    def gain_and_ratio(**strata):
        cohort = coxbench.Cohort.from_frames(genes, clinical, time="time", event="event", covariates="age", **strata)
        study = coxbench.run_study(cohort, ["clinical", "ridge"], splits=6, metrics=["deviance"], workers=0)
        deviance = study.groupby("method")["deviance"].mean()
        ratios = coxbench.fit_model(cohort, coxbench.make_method("ridge", penalty=300), folds=5).hazard_ratios
        return deviance["clinical"] - deviance["ridge"], ratios.set_index("term").loc["gene score", "lower"]

    gain, lower = gain_and_ratio()
    assert gain > 10 and lower > 1.3
    gain, lower = gain_and_ratio(strata="site")
    assert gain < 0.5 and lower < 1


def test_the_prevalidated_interval_is_wider_than_an_ordinary_covariates(ridge, training):
    score = ridge.out_of_fold["gene_score"]
    X = training.X[training.clinical].assign(score=score / score.std(ddof=0))
    ordinary = coxbench.fit_model(coxbench.Cohort(X, training.y, list(X)), "clinical", folds=0).hazard_ratios.iloc[-1]
    ours = ridge.hazard_ratios.iloc[-1]
    assert ours["hazard_ratio"] == pytest.approx(ordinary["hazard_ratio"])
    assert ours["upper"] / ours["lower"] == pytest.approx((ordinary["upper"] / ordinary["lower"]) ** np.sqrt(2))
