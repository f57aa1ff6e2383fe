from typing import ClassVar

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.base import clone
from sksurv.linear_model import CoxPHSurvivalAnalysis

import coxbench
from coxbench import CoxbenchError, make_method
from coxbench.models.factory import as_method
from coxbench.models.tuning.search import search


class TunedCox(CoxPHSurvivalAnalysis):
    search_space: ClassVar = {"alpha": (1.0, 1e4, "log")}


@pytest.mark.parametrize("name", ["ridge", "lasso", "elastic_net", "univariate", "spcr", "spls", "spca"])
def test_trials_have_the_criterion_of_the_built_in_grid(simulate, name):
    cohort = simulate()
    model = make_method(name, clinical=cohort.clinical, tuner="optuna", trials=12).fit(cohort.X, cohort.y)
    assert len(model.trials_) == 12
    for trial in model.trials_.query("state == 'complete'").tail(3).to_dict("records"):
        only = {key: [trial[key]] for key in model.complexity_}
        grid = make_method(name, clinical=cohort.clinical, **only).fit(cohort.X, cohort.y)
        assert trial["criterion"] == pytest.approx(grid.cv_results_["criterion"].item(), rel=1e-4)


def test_optuna_may_still_choose_no_genes(simulate):
    cohort = simulate(signal=0, seed=2)
    model = make_method("univariate", clinical=cohort.clinical, tuner="optuna", trials=8).fit(cohort.X, cohort.y)
    assert model.n_genes_ == 0 and not model.trials_["best"].any()


def test_a_plugin_is_tuned_on_the_same_folds_and_criterion_as_ridge(simulate):
    cohort = simulate(80, 10, clinical=False)
    model = as_method(TunedCox()).set_params(trials=4, cv=4).fit(cohort.X, cohort.y)
    trials = model.trials_.sort_values("alpha", ascending=False)
    ridge = make_method("ridge", penalty=trials["alpha"].tolist(), cv=4).fit(cohort.X, cohort.y)
    np.testing.assert_allclose(trials["criterion"], ridge.cv_results_["criterion"], rtol=1e-5)
    assert model.complexity_ == {"alpha": ridge.penalty_} == {"alpha": trials.query("best")["alpha"].item()}
    pd.testing.assert_frame_equal(model.trials_, clone(model).fit(cohort.X, cohort.y).trials_)


@pytest.mark.parametrize("params", [{"alpha": 0}, {"alpha": 3.0}, {"tuner": "none"}])
def test_what_the_user_sets_is_not_tuned_even_at_its_default(simulate, params):
    cohort = simulate(60, 3, clinical=False)
    model = clone(as_method(TunedCox()).set_params(**params)).fit(cohort.X, cohort.y)
    assert model.estimator_.alpha == params.get("alpha", 0) and not hasattr(model, "trials_")


def test_poor_trials_stop_early_and_failed_ones_are_survived():
    def criteria(setting):
        if setting["kind"] == ("bad",):
            raise ArithmeticError
        yield from (-step * (setting["x"] - 3) ** 2 for step in range(1, 11))

    space = {"x": optuna.distributions.FloatDistribution(0, 10), "kind": [("good",), None, ("bad",)]}
    trials = search(space, criteria, folds=10, budget=40, seed=0)
    assert {(t.state, len(t.criteria)) for t in trials} == {("complete", 10), ("pruned", 3), ("failed", 0)}
    assert trials[np.nanargmax([t.criterion for t in trials])].setting["x"] == pytest.approx(3, abs=0.3)
    with pytest.raises(ArithmeticError):
        search({"kind": [("bad",)]}, criteria, folds=10, budget=3, seed=0)


@pytest.mark.parametrize(
    ("space", "message"), [({"alpah": (1, 2)}, "Did you mean 'alpha'"), ({"alpha": (0.0, 1.0, "log")}, "invalid")]
)
def test_a_wrong_search_space_is_named(simulate, space, message):
    cohort, estimator = simulate(clinical=False), type("Wrong", (TunedCox,), {"search_space": space})()
    with pytest.raises(CoxbenchError, match=message):
        as_method(estimator).fit(cohort.X, cohort.y)


def test_test_rows_never_reach_the_search(simulate, tmp_path):
    def fit(cohort, folder):
        method = make_method("boosting", tuner="optuna", trials=3, n_estimators=3, cv=3)
        coxbench.run_study(cohort, [method], workers=0, metrics=["deviance"], output=tmp_path / folder, tracking=False)
        return coxbench.open_study(tmp_path / folder).cohorts[0].models[0].fits[0]

    cohort = simulate(90, 10, clinical=False)
    X, y, test_ids = cohort.X.copy(), cohort.y.copy(), cohort.X.index[60:]
    X.iloc[60:], y[60:] = -X.iloc[60:], y[60:][::-1]
    one = fit(coxbench.Cohort(cohort.X, cohort.y, test_ids=test_ids), "one")
    other = fit(coxbench.Cohort(X, y, test_ids=test_ids), "other")
    assert len(one.trials) == 3 and (one.trials, one.complexity) == (other.trials, other.complexity)
    assert one.risk != other.risk
