"""The test of added value. benchmarks/error_rate.py measures its error rate and power far more closely."""

from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.interpolate import CubicSpline

import coxbench
from coxbench import CoxbenchError, added_value, make_outcome
from coxbench.cox.dealing import deal
from coxbench.cox.risk_sets import risk_sets
from coxbench.cox.splines import curve_terms
from coxbench.evidence.features import normal_scores


def misled(seed, *, labels=None, curve=0.0, site_effect=0.0, copies=1):
    """Genes that follow age, its square and the site, and say nothing more."""
    random = np.random.default_rng(seed)
    age, site, rows = random.normal(size=150), random.integers(4, size=150), np.arange(150).repeat(copies)
    genes = random.normal(size=(150, 40)) + np.outer(age + curve * age**2 + site_effect * site, np.arange(40) < 10)
    death = random.exponential(np.exp(-0.6 * age - curve * age**2 - site_effect * (site - 1.5)))
    X = pd.DataFrame(genes[rows] + random.normal(0, 0.1, (len(rows), 40))).add_prefix("g").assign(age=age[rows])
    given = {labels: rows if copies > 1 else site} if labels else {}
    return coxbench.Cohort(
        X.rename(index=str), make_outcome(death[rows] < 1, np.minimum(death, 1)[rows], **given), ["age"]
    )


def rejections(**setting):
    return sum(added_value(misled(seed, **setting), resamples=99, seed=seed).p <= 0.05 for seed in range(40))


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"curve": 0.5},
        {"site_effect": 0.6, "labels": "stratum"},
        {"site_effect": 0.6, "labels": "group"},
        {"copies": 3, "labels": "group"},
    ],
)
def test_genes_that_only_follow_the_design_add_nothing(setting):
    assert rejections(**setting) <= 6  # 2 are expected, and more than 6 once in 300


@pytest.mark.parametrize("setting", [{"site_effect": 0.6}, {"copies": 3}])
def test_those_cohorts_do_mislead_a_test_that_is_not_told(setting):
    assert rejections(**setting) >= 30


def test_deals_have_the_chances_worked_out_by_hand():
    # In the first stratum an event, a censoring and an event, in that order. The other has one patient.
    sets, hazard, censoring = (
        risk_sets([1, 2, 3, 1], [1, 0, 1, 1], [0, 0, 0, 1]),
        np.array([1, 2, 5, 9.0]),
        np.array([4, 1, 1, 9.0]),
    )
    counts = Counter(
        map(tuple, deal(sets, np.log(hazard), np.log(censoring), 40_000, np.random.default_rng(0)).tolist())
    )
    for first, second, third in permutations(range(3)):
        chance = hazard[first] / 8 * censoring[second] / (censoring[second] + censoring[third])
        assert counts[third, second, first, 3] / 40_000 == pytest.approx(chance, abs=0.008)


def test_normal_scores_are_scipys_with_ties_and_gaps():
    values = np.random.default_rng(0).integers(20, size=(2, 500)).astype(float)
    values[1, ::7] = np.nan
    ranks = stats.rankdata(values, axis=1, nan_policy="omit")
    expected = np.nan_to_num(stats.norm.ppf(ranks / (np.isfinite(values).sum(axis=1, keepdims=True) + 1)))
    np.testing.assert_allclose(normal_scores(values), expected, atol=0.02)


def test_curve_terms_span_the_natural_splines():
    knots, x = np.array([0.0, 1, 2.5, 4]), np.linspace(0, 4, 50)
    target, basis = (
        CubicSpline(knots, [1, -2, 0.5, 3], bc_type="natural")(x),
        np.vstack([x**0, x, curve_terms(x, knots)]),
    )
    np.testing.assert_allclose(np.linalg.lstsq(basis.T, target)[0] @ basis, target, atol=1e-10)
    np.testing.assert_allclose(np.diff(curve_terms(np.arange(4.0, 9), knots), 2), 0, atol=1e-10)


def test_it_finds_the_signal_and_says_where(simulate):
    sets = {f"from {first}": [f"g{gene}" for gene in range(first, first + 5)] for first in range(0, 60, 5)}
    found = added_value(cohort := simulate(300, 60), gene_sets=sets)
    assert found.p == 1e-4
    assert set(found.genes.query("p_family < 0.05")["gene"]) == set(sets["from 0"])
    assert set(found.genes.query("q < 0.01")["gene"]) == set(sets["from 0"]) and (found.genes["z"][:5] > 0).all()
    assert found.gene_sets.query("p_family < 0.05")["set"].tolist() == ["from 0"]
    assert found.covariates[["covariate", "form", "df"]].to_numpy().tolist() == [
        ["age", "spline", 3],
        ["grade", "factor", 2],
    ]
    assert found.components == added_value(cohort).components


def test_one_gene_gets_about_the_p_of_the_score_test(simulate):
    cohort = simulate(600, 6, signal=0.15, seed=3)
    cohort = coxbench.Cohort(cohort.X[["grade", "g0"]], cohort.y, ["grade"])
    screened = coxbench.screen_genes(cohort.X, cohort.y, schema=cohort.schema)
    found = added_value(cohort, resamples=4999)
    assert found.genes["z"][0] == pytest.approx(screened["z"].iloc[0], rel=0.1)
    assert found.p == pytest.approx(2 * stats.norm.sf(abs(found.genes["z"][0])), abs=0.015)


def test_neither_order_nor_units_nor_a_monotone_transform_matter(simulate):
    cohort, random = simulate(signal=0.3), np.random.default_rng(0)
    rows, X = random.permutation(120), cohort.X.assign(age=cohort.X["age"] * 365, **np.exp(cohort.X[cohort.genes]))
    y = make_outcome(cohort.y["event"], cohort.y["time"] * 12)
    other = coxbench.Cohort(X[random.permutation(X.columns)].iloc[rows], y[rows], ["age", "grade"])
    assert added_value(other, resamples=999).p == pytest.approx(added_value(cohort, resamples=999).p, abs=0.003)


@pytest.mark.parametrize("name", ["breast", "dlbcl"])
def test_the_first_papers_cohorts_have_information(name):
    assert added_value(coxbench.load_dataset(name)).p < 0.02


def test_without_covariates_and_with_gaps_constants_and_ties(simulate):
    cohort = simulate(200, clinical=False)
    X = cohort.X.mask(np.random.default_rng(0).random(cohort.X.shape) < 0.2).assign(g59=1.0)
    found = added_value(replace(cohort, X=X, y=make_outcome(cohort.y["event"], cohort.y["time"].round())), ties="efron")
    assert found.p < 0.001 and found.covariates.empty and len(found.genes) == 59


@pytest.mark.parametrize("options", [{"resamples": 0}, {"resamples": 10**9}, {"seed": -1}, {"ties": "exact"}])
def test_bad_options_are_refused(simulate, options):
    with pytest.raises(CoxbenchError, match=next(iter(options))):
        added_value(simulate(), **options)


def test_a_plain_curve_is_named_and_becomes_the_baseline():
    cohort = misled(0, curve=0.8)
    assert added_value(cohort, resamples=19).curved == ["age"]
    assert added_value(misled(0), resamples=19).curved == []
    comparison = coxbench.compare(table := coxbench.run_study(cohort, "ridge", splits=5, workers=0))
    means = table.groupby("label")["deviance"].mean()
    assert means["ridge (combined)"] < means["clinical"] - 3  # the gain that the curve explains
    assert comparison.genes["baseline"].tolist() == ['clinical (curved=["age"])']
    assert comparison.answers[cohort.name].verdict == "cannot tell"
    assert "age is curved" in str(comparison)


def test_a_curved_model_is_saved_whole(tmp_path):
    cohort = misled(0, curve=0.8)
    fit = coxbench.fit_model(cohort, coxbench.make_method("ridge", curved=["age"]), folds=0)
    coxbench.save_model(fit.model, tmp_path / "model.json")
    again = coxbench.predict_patients(coxbench.load_model(tmp_path / "model.json"), cohort)
    np.testing.assert_allclose(again["risk"], fit.estimator.predict(cohort.X), atol=1e-10)
    assert list(fit.estimator.coef_.index[:3]) == ["age", "age'", "age''"]
    with pytest.raises(CoxbenchError, match="no numeric covariate"):
        coxbench.run_study(cohort, coxbench.make_method("ridge", curved=["aeg"]))


def test_a_study_tests_once_stores_it_and_logs_it(simulate, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    from coxbench.study import gene_test

    calls, cohort = [], simulate(signal=0.5)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(
        gene_test, "added_value", lambda *given, **options: calls.append(1) or added_value(*given, **options)
    )
    for size in (60, 60, 90):
        coxbench.run_study(
            cohort, "ridge", splits=2, train_size=size, seed=0, workers=0, output=tmp_path, report=size == 90
        )
    assert len(calls) == 1
    p, study = added_value(cohort).p, coxbench.open_study(tmp_path)
    assert [stored.test.p for stored in study.cohorts] == [p, p]
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    runs = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert {run.data.metrics["added_value/p"] for run in runs} == {p}
    assert set(pd.read_csv(tmp_path / "figures" / "learning-curve.csv")["n_train"]) == {60, 90}


def test_genes_that_follow_having_any_positive_node_add_nothing():
    def p(seed):
        random = np.random.default_rng(seed)
        nodes = (random.random(300) < 0.5) * random.geometric(0.2, 300)
        genes = random.normal(size=(300, 30)) + 3 * np.outer(nodes > 0, np.arange(30) < 10)
        death = random.exponential(np.exp(-1.5 * (nodes > 0)))
        X = pd.DataFrame(genes).add_prefix("g").assign(nodes=nodes).rename(index=str)
        return added_value(coxbench.Cohort(X, make_outcome(death < 1, np.minimum(death, 1)), ["nodes"]), resamples=99).p

    assert sum(p(seed) <= 0.05 for seed in range(40)) <= 6


def test_sites_beside_single_patients_keep_everyone(simulate):
    cohort = simulate()
    y = make_outcome(
        cohort.y["event"], cohort.y["time"], group=np.where(np.arange(120) < 80, np.arange(120) % 2, np.arange(120))
    )
    assert added_value(replace(cohort, y=y), resamples=19).patients == 120


def test_tied_draws_give_no_small_p():
    event = np.arange(1000) < 200
    cohort = coxbench.Cohort(pd.DataFrame({"m": (np.arange(1000) < 1) * 1.0}), make_outcome(event, 2.0 - event))
    assert min(added_value(cohort, seed=seed).p for seed in range(8)) > 0.15


def test_collections_of_one_name_are_both_kept(simulate):
    sets = [{name: [f"g{gene}" for gene in range(first, first + 30)]} for name, first in (("a", 0), ("b", 30))]
    assert added_value(simulate(), resamples=19, gene_sets=sets).gene_sets["set"].tolist() == ["a", "b"]


def test_models_of_earlier_runs_meet_the_curve_too(tmp_path):
    options = {"splits": 3, "workers": 0, "output": tmp_path, "report": False, "tracking": False}
    coxbench.run_study(misled(0, curve=0.8), "ridge", added_value=False, **options)
    coxbench.run_study(misled(0, curve=0.8), "pcr", **options)
    coxbench.run_study(misled(0, curve=0.8), "pcr", force=True, added_value=False, **options)
    assert coxbench.compare(tmp_path).genes["baseline"].tolist() == ['clinical (curved=["age"])'] * 2
