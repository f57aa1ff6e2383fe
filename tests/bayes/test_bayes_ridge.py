from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench.cox.splines import curve_terms


def fit(cohort, X=None, y=None, method="bayes_ridge", **params):
    model = coxbench.make_method(method, clinical=cohort.clinical, **params)
    return model.fit(cohort.X if X is None else X, cohort.y if y is None else y)


def held_out_deviance(cohort, train, **params):
    model = fit(cohort, cohort.X.iloc[:train], cohort.y[:train], **params)
    return coxbench.score("deviance", cohort.y[train:], model.predict(cohort.X.iloc[train:]))


@pytest.mark.parametrize("genes", [40, 300])
@pytest.mark.parametrize("covariates", ["genomic", "combined", "clinical"])
def test_order_of_rows_and_columns_changes_nothing(simulate, genes, covariates):
    cohort, random = simulate(genes=genes), np.random.default_rng(0)
    rows, columns = random.permutation(len(cohort.y)), random.permutation(cohort.X.shape[1])
    model = fit(cohort, covariates=covariates)
    shuffled = coxbench.make_method("bayes_ridge", clinical=cohort.clinical[::-1], covariates=covariates)
    shuffled.fit(cohort.X.iloc[rows, columns], cohort.y[rows])
    np.testing.assert_allclose(shuffled.predict(cohort.X), model.predict(cohort.X), atol=1e-8)
    assert bool(model.selected_) == (covariates != "clinical")
    assert model.members_["probability"].sum() == pytest.approx(1)


def test_risk_is_linear_in_the_coefficients_and_ignores_units(simulate):
    cohort = simulate(genes=200)
    model, table = fit(cohort, clip=0), pd.get_dummies(cohort.X, prefix_sep="=", dtype=float)
    table["age'"], table["age''"] = curve_terms(
        table["age"].to_numpy(), np.quantile(table["age"], [0.05, 0.35, 0.65, 0.95])
    )
    by_hand = table[model.coef_.index] @ model.coef_
    np.testing.assert_allclose(model.predict(cohort.X), by_hand - by_hand.mean(), atol=1e-10)
    rescaled = cohort.X.assign(age=cohort.X["age"] * 365)
    rescaled[cohort.genes] = 7 * rescaled[cohort.genes] + 3
    np.testing.assert_allclose(fit(cohort, rescaled).predict(rescaled), fit(cohort).predict(cohort.X), atol=1e-8)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_many_patients_outweigh_the_prior(simulate, ties):
    cohort = simulate(3000, 3)
    strata = np.where(cohort.X["age"] > 60, "old", "young")
    y = coxbench.make_outcome(cohort.y["event"], np.ceil(cohort.y["time"] / 3), stratum=strata)
    ordinary = fit(cohort, y=y, method="clinical", ties=ties)
    final = coxbench.fit_model(
        replace(cohort, y=y), coxbench.make_method("bayes_ridge", ties=ties), covariates="clinical", folds=0
    )
    ratios = final.hazard_ratios.query("fit == 'final'")["hazard_ratio"]
    np.testing.assert_allclose(np.log(ratios), ordinary.coef_, rtol=0.03)


def test_finds_a_few_strong_genes_among_many():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(150, 1500))).add_prefix("g")
    y = coxbench.make_outcome(np.ones(150, bool), random.exponential(np.exp(0.8 * (X["g7"] - X["g900"]))))
    model = coxbench.make_method("bayes_ridge").fit(X, y)
    assert model.coef_[["g7", "g900"]].tolist() == pytest.approx([-0.8, 0.8], abs=0.25)
    assert model.coef_.drop(["g7", "g900"]).abs().max() < 0.05
    assert 2 <= model.single_genes_ < 3


def test_genes_help_when_they_matter_and_cost_little_when_not(simulate):
    def gain(signal):
        cohorts = [simulate(200, 200, signal=signal, seed=seed) for seed in range(20)]
        return np.mean([held_out_deviance(c, 130, covariates="clinical") - held_out_deviance(c, 130) for c in cohorts])

    assert gain(1.0) > 5
    assert gain(0.0) > -2  # useless genes cost about 1 here, as docs/bayes-ridge.md says


def test_awkward_columns_get_finite_weights(simulate):
    cohort = simulate(40, 100)
    X = cohort.X.assign(
        g1=2.0,
        g2=cohort.X["g3"],
        age=-cohort.y["time"],  # separates perfectly
        grade=cohort.X["grade"].cat.add_categories("unseen"),
    )
    model = fit(cohort, X)
    assert np.isfinite(model.coef_).all() and not model.separation_
    assert model.coef_["g1"] == 0 and model.coef_["g2"] == pytest.approx(model.coef_["g3"])
    one_level = X.assign(grade=pd.Categorical(["high"] * 40, ["low", "medium", "high"]))
    assert fit(cohort, one_level, standardize=False).coef_["grade=high"] == pytest.approx(0)


def test_supergenes_of_noise_are_not_trusted(simulate):
    cohort = simulate(400, 300, signal=0.0)
    sets = {f"set {k}": list(cohort.genes[k::15]) for k in range(15)}

    def deviance(nested):
        method = coxbench.make_method("bayes_ridge", clinical=cohort.clinical, cv=5)
        model = coxbench.PathwayModel(method, gene_sets=sets, nested=nested).fit(cohort.X.iloc[:100], cohort.y[:100])
        assert model.traits.shrinks_clinical and len(model.pathways_) == 15
        return coxbench.score("deviance", cohort.y[100:], model.predict(cohort.X.iloc[100:]))

    without_genes = held_out_deviance(cohort, 100, covariates="clinical")
    assert deviance(nested=True) - without_genes < (deviance(nested=False) - without_genes) / 5


def test_saves_like_any_linear_model(simulate, tmp_path):
    cohort = simulate(80, 100)
    model = coxbench.fit_model(cohort, "bayes_ridge").model
    coxbench.save_model(model, tmp_path / "model.json")
    loaded = coxbench.predict_patients(coxbench.load_model(tmp_path / "model.json"), cohort.X)
    np.testing.assert_allclose(loaded["risk"], fit(cohort).predict(cohort.X), atol=1e-8)


@pytest.mark.parametrize("formula", [None, "age * grade"])
def test_the_order_of_a_factors_levels_changes_nothing(simulate, formula):
    cohort = replace(simulate(), formula=formula)
    X = cohort.X.assign(grade=cohort.X["grade"].cat.reorder_categories(["medium", "high", "low"]))
    np.testing.assert_allclose(fit(cohort, X).predict(X), fit(cohort).predict(cohort.X), atol=1e-6)


def test_a_number_bends_only_as_far_as_the_data_ask():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 2)), columns=["curved", "straight"])
    y = coxbench.make_outcome(np.ones(3000), random.exponential(np.exp(-0.4 * X["curved"] ** 2 - 0.5 * X["straight"])))

    def bends(method, **settings):
        model = coxbench.make_method(method, clinical=list(X), covariates="clinical", **settings).fit(X, y)
        lines = (pd.DataFrame(np.outer([-1.5, 0, 1.5], unit), columns=X.columns) for unit in np.eye(2))
        return [np.diff(model.predict(line), 2)[0] for line in lines]

    assert bends("bayes_ridge") == pytest.approx(bends("clinical", curved=["curved"]), abs=0.1)


def test_genes_are_clipped_half_an_interquartile_range_beyond_their_quartiles(simulate):
    cohort = simulate(genes=30)
    genes = cohort.X[cohort.genes]
    first, third = genes.quantile(0.25), genes.quantile(0.75)
    X = cohort.X.assign(**genes.clip(1.5 * first - third / 2, 1.5 * third - first / 2, axis=1))
    np.testing.assert_allclose(fit(cohort).predict(cohort.X), fit(cohort, X, clip=0).predict(X), atol=1e-7)
