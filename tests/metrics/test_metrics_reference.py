"""The metrics against R (survival, survivalROC) and scikit-survival."""

import numpy as np
import pytest
from sksurv import metrics as sksurv
from sksurv.datasets import load_breast_cancer
from sksurv.linear_model import CoxPHSurvivalAnalysis

from coxbench import Prediction, make_outcome, score
from coxbench.data.sources.survset_tables import read_survset
from coxbench.metrics import roc_curves


@pytest.fixture(scope="module", params=["tied", "breast", "DBCD", "DLBCL"])
def case(request, reference):
    values = reference(request.param)
    if request.param == "tied":
        event, time = values["input"]["event"], values["input"]["time"]
    elif request.param == "breast":
        y = load_breast_cancer()[1]
        event, time = y["e.tdm"], y["t.tdm"]
    else:
        outcome = read_survset(request.param).outcome
        event, time = outcome["event"], outcome["time"]
    return make_outcome(event, time)[values["input"]["test"]], values


@pytest.fixture(params=["continuous", "tied_marker"])
def evaluation(request, case):
    y, values = case
    expected = values["evaluation"][request.param]
    return y, expected["marker"], expected


def test_harrell_matches_r(evaluation):
    y, risk, expected = evaluation
    assert score("cindex", y, risk) == pytest.approx(expected["concordance"]["harrell"], abs=1e-9)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize(("metric", "key"), [("slope", "coef"), ("lrt_p", "p_value"), ("r2", "r2")])
def test_refit_matches_r(evaluation, ties, metric, key):
    y, risk, expected = evaluation
    assert score(metric, y, risk, ties=ties) == pytest.approx(expected["lrt"][ties][key], rel=1e-6)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_deviance_of_the_refitted_score_is_rs_statistic(evaluation, ties):
    y, risk, expected = evaluation
    fit = expected["lrt"][ties]
    refitted = fit["coef"] * np.array(risk)
    assert score("deviance", y, refitted, ties=ties) == pytest.approx(-fit["statistic"], rel=1e-6)
    assert score("explained", y, refitted, ties=ties) == pytest.approx(fit["r2"], rel=1e-6)


def test_roc_matches_survivalroc(evaluation):
    y, risk, expected = evaluation
    curves = roc_curves(Prediction(y, risk), [roc["time"] for roc in expected["roc"]])
    for row, roc in enumerate(expected["roc"]):
        np.testing.assert_allclose(curves.true_positive[row], roc["nne"]["TP"], atol=1e-9)
        np.testing.assert_allclose(curves.false_positive[row], roc["nne"]["FP"], atol=1e-9)
        assert score("auc", y, risk, time=roc["time"]) == pytest.approx(roc["nne"]["AUC"], abs=1e-9)
        assert score("auc", y, risk, time=roc["time"], span=0.05) == pytest.approx(roc["nne_auc_span_0.05"])


@pytest.mark.parametrize("decimals", [0, 6])
def test_weighted_metrics_match_scikit_survival(simulate, decimals):
    cohort = simulate(300, clinical=False)
    y = make_outcome(cohort.y["event"], cohort.y["time"].round(decimals))
    X = cohort.X.to_numpy()[:, :1].round(decimals)
    train = np.argsort(-y["time"], kind="stable")[::2]  # scikit-survival needs the longest time in training
    test = np.setdiff1d(np.arange(300), train)
    model = CoxPHSurvivalAnalysis().fit(X[train], y[train])
    risk, curves, times = model.predict(X[test]), model.predict_survival_function(X[test]), [1, 2, 4, 7]
    table = np.array([curve(times) for curve in curves])

    def ours(metric, **options):
        return score(metric, y[test], risk, y_train=y[train], **options)

    assert ours("uno_c") == pytest.approx(sksurv.concordance_index_ipcw(y[train], y[test], risk)[0])
    assert ours("uno_c", times=times) == pytest.approx(sksurv.concordance_index_ipcw(y[train], y[test], risk, 7)[0])
    areas = sksurv.cumulative_dynamic_auc(y[train], y[test], risk, times)[0]
    assert ours("auc_ipcw", times=times) == pytest.approx(dict(zip("1247", areas, strict=True)))
    integrated = sksurv.integrated_brier_score(y[train], y[test], table, times)
    assert ours("brier", times=times, survival=curves) == pytest.approx(integrated)
    assert ours("brier", times=times, survival=table) == pytest.approx(integrated)
    at_four = sksurv.brier_score(y[train], y[test], table[:, 2], 4)[1][0]
    assert ours("brier", time=4, survival=table[:, 2]) == pytest.approx(at_four)


def test_three_component_form_is_the_test_of_a_three_variable_fit(simulate):
    from scipy.stats import chi2

    cohort = simulate(clinical=False)
    components = cohort.X.to_numpy()[:, 3:6]
    statistic = -score("deviance", cohort.y, CoxPHSurvivalAnalysis().fit(components, cohort.y).predict(components))
    risk = components[:, 0]
    p_values = score("lrt_p", cohort.y, risk, components=components)
    assert p_values == pytest.approx({"": score("lrt_p", cohort.y, risk), "3df": chi2.sf(statistic, 3)}, rel=1e-6)
    assert score("r2", cohort.y, risk, components=components)["3df"] == pytest.approx(1 - np.exp(-statistic / 120))
    collinear = score("lrt_p", cohort.y, risk, components=np.c_[risk, 2 * risk, np.zeros(120)])
    assert collinear["3df"] == pytest.approx(collinear[""], rel=1e-6)
