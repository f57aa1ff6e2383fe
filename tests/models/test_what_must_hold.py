import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

import coxbench
from coxbench import CoxbenchError, make_method
from coxbench.cox.likelihood import expand
from coxbench.cox.newton import fit_cox
from coxbench.cox.risk_sets import risk_sets
from coxbench.models.sharing import shared_work

GENE_METHODS = ["univariate", "pcr", "spcr", "pls", "spls", "ridge", "lasso", "spca"]
every_method = pytest.mark.parametrize("name", GENE_METHODS)


@pytest.fixture(scope="module")
def cohort(simulate):
    return simulate(90, 130, signal=1.6)


def fit(name, X, y, clinical=("age", "grade"), **params):
    return make_method(name, clinical=clinical, **params).fit(X, y)


def winsorised(X, training):
    low, high = np.nanquantile(training.X[training.genes], [0.025, 0.975], axis=0)
    return X[training.clinical].join(X[training.genes].clip(low, high, axis=1))


@pytest.mark.parametrize("name", [*GENE_METHODS, "boosting"])
def test_genes_are_clipped_to_their_training_percentiles(name, simulate):
    training, test = simulate(90, 30), simulate(40, 30, seed=1).X
    training.X.iloc[:9, 3], training.X.iloc[0, 2], test.iloc[0, 2:] = np.nan, 1e4, 500.0
    by_hand = fit(name, winsorised(training.X, training), training.y, clip=0).predict(winsorised(test, training))
    np.testing.assert_allclose(fit(name, training.X, training.y).predict(test), by_hand, atol=1e-7)


@pytest.mark.parametrize("method", ["ridge", "bayes_ridge"])
def test_tcgas_long_tails_wreck_no_model(method, real_data):
    folder = real_data / "panel" / "tcga_kirc"
    tables = {"expression": folder / "expression.csv.gz", "clinical": folder / "clinical.csv"}
    cohort = coxbench.load_dataset("files", **tables, time="time", event="event", covariates=["age", "stage"])
    models = {"clinical": "clinical", "default": method, "unclipped": make_method("ridge", clip=0)}
    deviance = coxbench.run_study(cohort, models, splits=6, metrics=[], workers=0).groupby("label")["deviance"].mean()
    assert deviance["default"] < deviance["clinical"] < deviance["unclipped"] - 5


@every_method
def test_order_of_rows_and_columns_and_units_change_nothing(name, cohort):
    random, y = np.random.default_rng(1), cohort.y.copy()
    y["time"] = y["time"].round()
    rows, rescaled = random.permutation(len(y)), cohort.X.copy()
    numbers = ["age", *cohort.genes]
    rescaled[numbers] = rescaled[numbers] * random.uniform(0.01, 100, len(numbers)) + 50
    rescaled, in_days = rescaled.iloc[:, random.permutation(rescaled.shape[1])], y[rows]
    in_days["time"] *= 365
    other = fit(name, rescaled.iloc[rows].reset_index(drop=True), in_days)
    np.testing.assert_allclose(other.predict(rescaled), fit(name, cohort.X, y).predict(cohort.X), atol=1e-6)


@every_method
def test_coefficients_reproduce_the_risk_on_the_inputs_scale(name, cohort):
    model = fit(name, cohort.X, cohort.y)
    inputs = pd.get_dummies(winsorised(cohort.X, cohort), prefix_sep="=", dtype=float)[model.coef_.index]
    assert model.selected_
    np.testing.assert_allclose((inputs - inputs.mean()) @ model.coef_, model.predict(cohort.X), atol=1e-9)


@every_method
def test_a_test_row_is_scored_whatever_the_other_test_rows_are(name, cohort):
    model, test = fit(name, cohort.X[:60], cohort.y[:60]), cohort.X[60:].copy()
    before = model.predict(test)
    test.iloc[1:, 2:] = np.nan
    assert model.predict(test)[0] == pytest.approx(before[0], abs=1e-12)
    assert model.predict(test[:1])[0] == pytest.approx(before[0], abs=1e-12)


@every_method
@pytest.mark.parametrize("events", [2, 4, 40])
def test_awkward_data_gives_finite_scores(name, events, cohort):
    X, y = cohort.X.copy(), cohort.y.copy()
    y["event"][np.flatnonzero(y["event"])[events:]] = False
    y["time"][:6] = 0
    X["g10"], X["g11"], X["g12"] = 3.3, X["g0"], np.nan
    X.iloc[3, 5] = np.nan
    X = X.assign(months=X["age"] * 12, centre=1.0, rare=["yes"] + ["no"] * (len(X) - 1))
    model = fit(name, X, y, ["age", "grade", "months", "centre", "rare"], ties="efron")
    assert np.abs(model.predict(X)).max() < 30
    assert not model.coef_[["g10", "g12", "centre"]].any()


@every_method
def test_genes_that_do_not_vary_leave_the_clinical_model(name, cohort):
    X = cohort.X[["age", "grade"]].assign(g0=1.0, g1=2.0)
    np.testing.assert_allclose(fit(name, X, cohort.y).predict(X), fit("clinical", X, cohort.y).predict(X))


@every_method
def test_one_gene_is_enough(name, cohort):
    assert fit(name, cohort.X[["age", "grade", "g0"]], cohort.y).coef_["g0"] > 0


def test_supervised_pca_keeps_a_signature_whose_genes_are_all_strong(cohort):
    signature = cohort.X.iloc[:, 2:7].mean(axis=1).to_numpy()[:, None]
    X = signature + 0.05 * np.random.default_rng(0).normal(size=(90, 12))
    assert len(make_method("spca").fit(X, cohort.y).selected_) == 12


@every_method
def test_shared_work_changes_no_result(name, cohort):
    with shared_work():
        fit("spls", cohort.X, cohort.y, covariates="genomic")
        fit("spls", cohort.X, cohort.y, n_genes=[90, 100, 110])
        fit("spcr", cohort.X, cohort.y)
        fit("pcr", cohort.X, cohort.y, covariates="genomic")
        fit("ridge", cohort.X, cohort.y)
        together = fit(name, cohort.X, cohort.y)
    alone = fit(name, cohort.X, cohort.y)
    np.testing.assert_array_equal(together.coef_, alone.coef_)
    np.testing.assert_array_equal(together.cv_results_, alone.cv_results_)


@pytest.mark.parametrize("name", ["clinical", *GENE_METHODS])
def test_a_level_without_events_gets_the_prior(name, cohort):
    y = cohort.y.copy()
    y["event"][cohort.X["grade"] == "low"] = False
    model = fit(name, cohort.X, y)
    assert model.separation_
    assert 0 < model.coef_["grade=high"] < 6
    assert not fit(name, cohort.X, cohort.y).separation_


def test_the_prior_is_standard_normal_on_standardised_coefficients(cohort):
    y = cohort.y.copy()
    y["event"][cohort.X["grade"] == "low"] = False
    model = fit("clinical", cohort.X, y)
    z = pd.get_dummies(cohort.X[["age", "grade"]], prefix_sep="=", dtype=float)[model.coef_.index]
    residual = expand(risk_sets(y["time"], y["event"]), model.predict(cohort.X)).residual
    np.testing.assert_allclose(residual @ z / z.std(ddof=0), model.coef_ * z.std(ddof=0), atol=1e-7)


def test_no_death_in_the_best_grade_of_the_breast_cohort(real_data):
    cohort = coxbench.load_dataset("breast")
    good_deaths = (cohort.X["grade"] == "good").to_numpy() & cohort.y["event"]
    deviances = []
    for seed in range(40):
        train = np.random.default_rng(seed).permutation(np.flatnonzero(~good_deaths))[:200]
        model = fit("clinical", cohort.X.iloc[train], cohort.y[train], cohort.clinical)
        test = np.setdiff1d(np.arange(295), train)
        assert model.separation_
        deviances.append(coxbench.score("deviance", cohort.y[test], model.predict(cohort.X.iloc[test])))
    # All four of those deaths are then test rows, so an unlucky draw passes 10. A diverged fit scores over 100.
    assert np.quantile(deviances, 0.75) < 10
    assert max(deviances) < 25


@pytest.mark.parametrize("name", ["pls", "pcr"])
def test_components_run_from_the_clinical_fit_to_the_full_one(name, cohort):
    X = cohort.X[["age", "g0", "g1", "g7", "g8"]]
    full = fit_cox(risk_sets(cohort.y["time"], cohort.y["event"]), X.T)
    np.testing.assert_allclose(fit(name, X, cohort.y, ["age"], n_components=4, clip=0).coef_, full.coef, atol=1e-7)
    np.testing.assert_allclose(
        fit(name, X, cohort.y, ["age"], n_components=0).predict(X), fit("clinical", X, cohort.y, ["age"]).predict(X)
    )


def test_pls_by_the_gram_matrix_is_pls_by_the_genes(cohort, monkeypatch):
    by_gram = fit("spls", cohort.X, cohort.y).cv_results_
    monkeypatch.setattr("coxbench.cox.solvers.components._FEW_PATIENTS", 0)
    np.testing.assert_allclose(by_gram, fit("spls", cohort.X, cohort.y).cv_results_, rtol=1e-8)


def test_folds_that_correct_a_leaders_gram_matrix_agree_with_those_that_make_their_own(cohort, monkeypatch):
    own = fit("spcr", cohort.X, cohort.y).cv_results_
    monkeypatch.setattr("coxbench.cox.solvers.components._FEW_PATIENTS", 0)
    np.testing.assert_allclose(own, fit("spcr", cohort.X, cohort.y).cv_results_, rtol=1e-8)


def test_pls_components_span_the_krylov_space_of_the_weighted_problem(cohort):
    X, y = cohort.X.drop(columns="grade"), cohort.y
    sets, scaled = risk_sets(y["time"], y["event"]), ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    residual = expand(sets, fit_cox(sets, scaled[:, 0]).eta).residual
    weights, z, genes = y["event"] - residual, np.column_stack([np.ones(len(y)), scaled[:, 0]]), scaled[:, 1:]
    free = genes - z @ np.linalg.solve(z.T @ (weights[:, None] * z), z.T @ (weights[:, None] * genes))
    first = free.T @ residual
    second = free.T @ (weights * (free @ first))
    expected = fit_cox(sets, [scaled[:, 0], genes @ first, genes @ second]).eta
    np.testing.assert_allclose(fit("pls", X, y, ["age"], n_components=2, clip=0).predict(X), expected, atol=1e-6)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("shape", [(60, 300), (300, 40)])
def test_penalised_fits_are_optimal_with_ties_and_strata(shape, ties, simulate):
    cohort = simulate(*shape)
    y = coxbench.make_outcome(cohort.y["event"], cohort.y["time"].round(), stratum=np.arange(shape[0]) % 2)
    genes, sets = cohort.X[cohort.genes], risk_sets(y["time"], y["event"], y["stratum"], ties)

    def gradient_and_weights(name, penalty):
        model = fit(name, cohort.X, y, ties=ties, penalty=penalty, clip=0, standardize=False)
        residual = expand(sets, model.predict(cohort.X)).residual
        assert residual @ cohort.X["age"] == pytest.approx(0, abs=1e-5)
        return residual @ genes.to_numpy(), model.coef_[cohort.genes].to_numpy()

    gradient, beta = gradient_and_weights("ridge", 3.0)
    np.testing.assert_allclose(gradient, 3.0 * beta, atol=1e-6)
    gradient, beta = gradient_and_weights("lasso", 0.01)
    np.testing.assert_allclose(gradient[beta != 0] / shape[0], 0.01 * np.sign(beta[beta != 0]), rtol=1e-6)
    assert np.abs(gradient / shape[0]).max() < 0.01 * (1 + 1e-6)


def test_pca_of_many_patients_is_that_of_an_svd(simulate):
    cohort = simulate(450, 500, clinical=False)
    centred = (cohort.X - cohort.X.mean()).to_numpy()
    components = np.linalg.svd(centred, full_matrices=False).U[:, :3]
    expected = fit_cox(risk_sets(cohort.y["time"], cohort.y["event"]), components.T).eta
    model = fit("pcr", cohort.X, cohort.y, None, n_components=3, clip=0, standardize=False)
    np.testing.assert_allclose(model.predict(cohort.X), expected, atol=1e-6)


def test_the_grid_is_extended_while_its_end_is_best():
    random = np.random.default_rng(0)
    genes = random.normal(size=(600, 26))
    y = coxbench.make_outcome(np.ones(600), random.exponential(np.exp(-0.5 * genes[:, :23].sum(axis=1))))
    assert make_method("univariate").fit(genes, y).n_genes_ >= 23


def test_unpenalised_terms_stop_at_half_the_events(cohort):
    model = fit("univariate", cohort.X[:30], cohort.y[:30])
    assert model.cv_results_["n_genes"].max() + 3 == cohort.y["event"][:30].sum() // 2


def test_stopping_the_lasso_early_keeps_its_choice(cohort):
    early, whole = fit("lasso", cohort.X, cohort.y), fit("lasso", cohort.X, cohort.y, stop_early=False)
    assert len(early.cv_results_) < len(whole.cv_results_) == 51
    assert early.penalty_ == whole.penalty_


def test_scikit_learn_tools_work(cohort):
    X, X_test, y, _ = train_test_split(cohort.X, cohort.y, random_state=0)
    model = make_method("ridge", clinical=cohort.clinical)
    search = GridSearchCV(make_pipeline(clone(model)), {"ridge__penalty": [1e-1, 300.0]}, cv=3).fit(X, y)
    assert search.best_params_ == {"ridge__penalty": 300.0}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X_test), search.predict(X_test))


def test_survival_curves_run_from_one_to_beyond_the_last_event(cohort):
    (curve,) = fit("ridge", cohort.X, cohort.y).predict_survival_function(cohort.X[:1])
    assert curve(0) == 1 > curve(3) > curve(1000) == curve(2000)


@pytest.mark.parametrize(
    ("change", "params", "message"),
    [
        (lambda X: X, {"clinical": ["grade"]}, "age would be taken for genes"),
        (lambda X: X, {"clinical": ["age", "grde"]}, "Did you mean 'grade'"),
        (lambda X: X.assign(site="a"), {}, "Genes must be numbers.*site"),
        (lambda X: X.assign(g3=-np.inf), {}, "'g3' has an infinite value"),
        (lambda X: X.assign(age=np.nan), {}, "'age' has no number"),
        (lambda X: X[1:], {}, "89 patients and y has 90"),
        (lambda X: X, {"penalty": -1}, "must be a positive number"),
        (lambda X: X, {"penality": 1}, "Did you mean 'penalty'"),
        (lambda X: X, {"ties": "exact"}, "ties='exact' is unknown"),
        (lambda X: X, {"clip": 2.5}, "must be a share"),
        (lambda X: X, {"cv": 1}, "too few folds"),
    ],
)
def test_bad_input_is_named(change, params, message, cohort):
    with pytest.raises(CoxbenchError, match=message):
        fit("ridge", change(cohort.X), cohort.y, **params)


def test_prediction_names_what_it_cannot_score(cohort):
    model = fit("ridge", cohort.X, cohort.y)
    with pytest.raises(CoxbenchError, match="level unknown"):
        model.predict(cohort.X.assign(grade="unknown"))
    with pytest.raises(CoxbenchError, match="lacks 1 of the model's 130 genes: g4"):
        model.predict(cohort.X.drop(columns="g4"))


def test_spca_finds_no_genes_in_rounding_error(simulate):
    for seed in range(4):
        cohort = simulate(100, 60, seed=seed)
        table = fit("spca", cohort.X, cohort.y).cv_results_
        assert table.loc[np.isinf(table["threshold"]), "criterion"].item() < 1e-9


def test_pls_keeps_its_digits_beside_a_gene_of_huge_scale(simulate):
    cohort = simulate(80, 200)
    tables = (cohort.X.assign(g0=scale * cohort.X["g0"]) for scale in (1e5, 1e8))
    large, huge = (fit("pls", X, cohort.y, n_components=4, standardize=False).predict(X) for X in tables)
    np.testing.assert_allclose(huge, large, atol=1e-4)
