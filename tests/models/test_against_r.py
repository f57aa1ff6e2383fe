"""Every method that R can compute, on four data sets, to 1e-6 of the largest entry."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench.cox.likelihood import log_likelihood
from coxbench.cox.newton import fit_cox
from coxbench.cox.risk_sets import risk_sets

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:SurvSet", "ignore::DeprecationWarning:importlib")


def shipped(name, spec):
    if name == "tied":
        return np.array(spec["Z"], float), np.array(spec["X"]), spec["event"], spec["time"]
    if name == "breast":
        from sksurv.datasets import load_breast_cancer

        table, y = load_breast_cancer()
        z = [table["age"], table["size"], table["er"] == "positive", table["grade"] == "poorly differentiated"]
        return np.array(z, float).T, table.iloc[:, :76].to_numpy(float), y["e.tdm"], y["t.tdm"]
    from SurvSet.data import SurvLoader

    table = SurvLoader().load_dataset(name)["df"]
    numbers, stand_ins = table.filter(regex="^num_").to_numpy(float), spec["clinical_columns"]
    return numbers[:, stand_ins], np.delete(numbers, stand_ins, axis=1), table["event"], table["time"]


@pytest.fixture(scope="module", params=["breast", "tied", "DBCD", "DLBCL"])
def case(request, reference):
    r = reference(request.param)
    spec = r["input"]
    z, genes, event, time = shipped(request.param, spec)
    assert np.abs(genes).sum() == pytest.approx(spec["checksum"]["X_abs"])
    clinical = [f"z{k}" for k in range(z.shape[1])]
    X = pd.DataFrame(np.hstack([z, genes]), columns=clinical + [f"g{k}" for k in range(genes.shape[1])])
    y, fold = coxbench.make_outcome(event, time), np.array(spec["fold"])
    return SimpleNamespace(
        r=r,
        clinical=clinical,
        subset=[f"g{k}" for k in spec["gene_subset"]],
        X=X.iloc[spec["train"]],
        y=y[spec["train"]],
        X_test=X.iloc[spec["test"]],
        y_test=y[spec["test"]],
        cv=[(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(10)],
    )


def assert_close(ours, theirs):
    theirs = np.asarray(theirs, float)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6 * np.nanmax(np.abs(theirs)))


def centred(values):
    return values - np.mean(values)


def fit(case, method, **params):
    params = {"clinical": case.clinical, "standardize": False, "cv": case.cv, **params}
    return coxbench.make_method(method, clip=0, **params).fit(case.X, case.y)


def assert_same_model(case, model, expected, criterion=True):
    assert_close(centred(model.predict(case.X_test)), centred(expected["test_lp"]))
    if model.covariates != "genomic":
        assert_close(model.coef_[case.clinical], expected["clinical_coef"])
    if criterion:
        assert_close(model.cv_results_["criterion"].iloc[0], expected["cvl"])


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_clinical_model_and_its_survival_curves(case, ties):
    expected, model = case.r["coxph"][ties]["clinical"], fit(case, "clinical", ties=ties)
    assert_same_model(case, model, {**expected, "clinical_coef": expected["coef"]}, criterion=False)
    curves = [curve(expected["survival_times"]) for curve in model.predict_survival_function(case.X_test[:3])]
    assert_close(curves, expected["survival_first_3_test_rows"])
    assert_close(fit(case, "pcr", ties=ties, n_components=[0]).cv_results_["criterion"][0], expected["cvl"])
    sets, risk = risk_sets(case.y_test["time"], case.y_test["event"], ties=ties), model.predict(case.X_test)
    deviance = -2 * (log_likelihood(sets, risk) - log_likelihood(sets, 0 * risk))
    assert_close(deviance, expected["test_deviance_difference"])


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_newton_fit(case, ties):
    expected = case.r["coxph"][ties]["clinical_plus_genes_0_to_4"]
    ours = fit_cox(risk_sets(case.y["time"], case.y["event"], ties=ties), case.X.iloc[:, : len(case.clinical) + 5].T)
    assert_close(ours.coef, expected["coef"])
    assert_close(ours.loglik, expected["loglik"])
    np.testing.assert_allclose(np.sqrt(np.diag(np.linalg.inv(ours.information))), expected["se"], rtol=1e-5)


def test_score_tests(case):
    expected = case.r["score_test"]

    def screen(**params):
        return coxbench.screen_genes(case.X, case.y, clinical=case.clinical, clip=0, **params)["chi_square"]

    assert_close(screen(), expected["adjusted_breslow_all_genes"])
    assert_close(screen(ties="efron")[case.subset], expected["adjusted_efron_subset"])
    for ties in ("breslow", "efron"):
        assert_close(screen(ties=ties, covariates="genomic")[case.subset], expected[f"unadjusted_{ties}_subset"])


@pytest.mark.parametrize(("method", "key"), [("univariate", "univariate"), ("pcr", "pcr"), ("spcr", "supervised_pcr")])
def test_selection_and_components(case, method, key):
    for expected in case.r[key]:
        complexity = {name: [expected[name]] for name in ("n_genes", "n_components") if name in expected}
        assert_same_model(case, fit(case, method, **complexity), expected)


@pytest.mark.parametrize(("covariates", "key"), [("combined", "clinical"), ("genomic", "genomic_only")])
def test_ridge(case, covariates, key):
    for expected in case.r["ridge"][key]:
        model = fit(case, "ridge", covariates=covariates, penalty=[expected["lambda"]])
        assert_same_model(case, model, expected)
        assert_close(model.coef_[case.subset], expected["gene_coef_subset"])


def test_lasso(case):
    for path in case.r["lasso"]:
        for expected in path["fits"]:
            model = fit(case, "lasso", ties=path["ties"], standardize=path["standardize"], penalty=[expected["lambda"]])
            # glmnet standardises again in each fold, and we once for the training set.
            assert_same_model(case, model, expected, criterion=not path["standardize"])
            assert model.selected_ == [f"g{k}" for k in expected["nonzero_index"]]
            assert_close(model.coef_[model.selected_], expected["nonzero_coef"])


@pytest.mark.parametrize("scaling", ["raw", "standardized"])
def test_supervised_pca(case, scaling):
    expected, rows = case.r["superpc"][scaling], np.arange(len(case.y))
    cv = [(np.delete(rows, held_out), held_out) for held_out in expected["heldout_sets"]]
    model = fit(case, "spca", covariates="genomic", standardize=scaling == "standardized", cv=cv)
    assert_close(model.scores_[case.r["input"]["gene_subset"]], expected["scores_subset"])
    tried = model.cv_results_.iloc[:0:-1].replace(-np.inf, np.nan)
    assert_close(tried["threshold"], expected["thresholds"])
    assert_close(tried["criterion"], expected["cv_statistic"][0])
    assert_close(model.threshold_, expected["threshold"])
    assert model.selected_ == [f"g{k}" for k in expected["selected"]]
    # superpc scales each component its own way, and fits their coefficients in at most five Newton steps.
    theirs = np.array(expected["predict"][-1]["v_pred"])
    for ours, component in zip(model.component_scores(case.X_test).T, theirs.T, strict=False):
        assert_close(ours * (ours @ component) / (ours @ ours), component)
    risk, first = model.predict(case.X_test), np.array(expected["predict"][0]["v_pred_1df"])
    assert_close(risk / np.linalg.norm(risk), first / np.linalg.norm(first))
    if scaling == "raw" and len(np.unique(case.y["time"][case.y["event"]])) == case.y["event"].sum():
        assert_close(risk, first)
