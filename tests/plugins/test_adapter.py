import pickle
from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge

import coxbench
from coxbench.metrics.survival_curves import kaplan_meier
from coxbench.models.factory import as_method


class Spy(BaseEstimator):
    seen: ClassVar[list] = []

    def __init__(self, clinical=None, random_state=None):
        self.clinical, self.random_state = clinical, random_state

    def fit(self, X, y):
        self.seen.append((X, y, self.clinical, self.random_state))
        return self

    def predict(self, X):
        return X.iloc[:, -1]


class Rescaled(CoxPHSurvivalAnalysis):
    def predict(self, X):
        return 1000 + 50 * super().predict(X)


class HazardRatio(CoxPHSurvivalAnalysis):
    def predict(self, X):
        return np.exp(2 * super().predict(X))


class Memory(BaseEstimator):
    """Perfect on its training patients, and no better than chance on others."""

    def fit(self, X, y):
        self.X_, self.risk_ = X.to_numpy(), -y["time"]
        return self

    def predict(self, X):
        return self.risk_[((X.to_numpy()[:, None] - self.X_) ** 2).sum(axis=2).argmin(axis=1)]


@pytest.fixture
def seen():
    Spy.seen.clear()
    return Spy.seen


def test_it_gets_encoded_imputed_inputs_the_clinical_names_and_the_seed(simulate, seen):
    cohort = simulate(genes=4)
    X = cohort.X.copy()
    X.iloc[3, 3], X["g2"] = np.nan, 7.0
    cohort.y["time"][0] = 0
    as_method(Spy()).set_params(clinical=cohort.clinical, random_state=5).fit(X, cohort.y)
    given, y, clinical, seed = seen[0]
    assert (clinical, seed, y.dtype.names) == (["age", "grade=medium", "grade=high"], 5, ("event", "time"))
    assert 0 < y["time"][0] < y["time"][1] == cohort.y["time"][1:].min() and cohort.y["time"][0] == 0
    assert list(given) == [*clinical, "g0", "g1", "g3"]
    np.testing.assert_allclose([given.mean(), given.std(ddof=0) - 1], 0, atol=1e-12)
    assert [len(X) for X, *_ in seen] == [120] + [108] * 10


@pytest.mark.parametrize("cox", [CoxPHSurvivalAnalysis(), make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis())])
def test_a_known_cox_model_is_left_as_it_is(simulate, cox):
    cohort = simulate(genes=3, clinical=False)
    own = clone(cox).fit(cohort.X, cohort.y).predict(cohort.X)
    np.testing.assert_allclose(
        as_method(cox).set_params(clip=0).fit(cohort.X, cohort.y).predict(cohort.X), own - own.mean(), atol=1e-6
    )


@pytest.mark.parametrize("distorted", [Rescaled(), HazardRatio()])
def test_calibration_makes_deviance_fair_and_keeps_the_ranking(simulate, distorted):
    cohort = simulate(900, 5, clinical=False)
    X, y, X_test, y_test = cohort.X.iloc[:300], cohort.y[:300], cohort.X.iloc[300:], cohort.y[300:]
    true, found = (as_method(one).fit(X, y).predict(X_test) for one in (CoxPHSurvivalAnalysis(), distorted))
    assert (np.argsort(true) == np.argsort(found)).all()
    assert coxbench.score("deviance", y_test, found) == pytest.approx(coxbench.score("deviance", y_test, true), 0.05)


def test_a_model_that_predicts_time_is_turned_round(simulate):
    cohort = simulate(genes=5, clinical=False)
    assert as_method(IPCRidge()).fit(cohort.X, cohort.y).score(cohort.X, cohort.y) > 0.65


def test_overfitted_scores_reach_neither_the_slope_nor_the_baseline(simulate):
    cohort = simulate(200, 20, signal=0, clinical=False)
    model = as_method(Memory()).fit(cohort.X, cohort.y)
    assert model.score(cohort.X, cohort.y) > 0.99 and model.calibration_slope_ < 0.2
    times = [1, 3, 6]
    np.testing.assert_allclose(model.baseline_.survival([0.0], times)[0], kaplan_meier(cohort.y).at(times), atol=0.02)
    hazard = model.baseline_.curves[""][1]
    first = np.flatnonzero(cohort.y["event"])[cohort.y["time"][cohort.y["event"]].argmin()]
    at_risk = cohort.y["time"] >= cohort.y["time"][first]
    assert hazard[0] == pytest.approx(1 / np.exp(model.out_of_fold_risk_[at_risk]).sum())


def test_a_gene_that_only_marks_the_site_earns_nothing_under_strata(simulate):
    cohort = simulate(600, 2, clinical=False)
    site = np.arange(600) % 2
    X, time = cohort.X.assign(marker=site + 0.2 * np.sin(np.arange(600))), cohort.y["time"] / 10.0**site
    pooled, stratified = (
        as_method(CoxPHSurvivalAnalysis()).fit(X, coxbench.make_outcome(cohort.y["event"], time, stratum=stratum))
        for stratum in (None, site)
    )
    assert pooled.estimator_.coef_[-1] > 0.6 and abs(stratified.estimator_.coef_[-1]) < 0.1
    assert stratified.estimator_.coef_[0] > 0.2 and set(stratified.baseline_.curves) == {"0", "1"}


def test_supergenes_are_rebuilt_for_each_of_its_folds(simulate, seen):
    cohort = simulate(80, 10, clinical=False)
    sets = {"a": cohort.genes[:5], "b": cohort.genes[5:]}
    model = coxbench.PathwayModel(Spy(), gene_sets=sets, cv=2).fit(cohort.X, cohort.y)
    assert [(list(X), len(X)) for X, *_ in seen] == [(["a", "b"], 80), (["a", "b"], 40), (["a", "b"], 40)]
    (fold, y_fold, *_), (whole, y, *_) = seen[1], seen[0]
    assert not np.allclose(fold.abs(), whole[np.isin(y["time"], y_fold["time"])].abs())
    assert model.predict(cohort.X).shape == (80,)


def test_parameters_go_by_plain_names_and_survive_copies():
    mine = CoxPHSurvivalAnalysis()
    method = as_method(mine).set_params(alpha=2.0, ties="efron", cv=4)
    for copy in (clone(method), pickle.loads(pickle.dumps(method)), clone(method).set_params(**method.get_params())):
        assert (copy.get_params()["alpha"], copy.estimator.ties, copy.ties, copy.cv) == (2.0, "efron", "efron", 4)
    assert mine.alpha == 0


def test_a_method_may_decline_a_cohort(simulate):
    class Picky(Spy):
        def fit(self, X, y):
            raise coxbench.Declined("It needs 1,000 patients.")

    results = coxbench.run_study(simulate(), [Picky(), "clinical"], splits=1, workers=0, metrics=["deviance"])
    assert results["status"].tolist() == ["failed", "failed", "ok"] and "1,000 patients" in results["reason"][0]
