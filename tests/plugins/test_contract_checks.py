import os

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import coxbench
from coxbench import Metric, registry
from coxbench.cli import main
from coxbench.testing import check_dataset, check_method, check_metric, run_checks, simulated_cohort

QUICK = {
    "signature": {"weights": {"CDK1": 1, "PLK1": 1}},
    "forest": {"n_estimators": 5},
    "boosting": {"n_estimators": 10},
}


def built_in(kind):
    return [name for name, entry in registry.entries(kind).items() if entry.origin == registry.BUILT_IN]


def failures(kind, plugin):
    return {result.name for result in run_checks(kind, plugin, skip=["worker"]) if result.status == "failed"}


@pytest.mark.parametrize("name", built_in("method"))
def test_built_in_methods_keep_the_contract(name):
    check_method(name, skip=["worker"], cv=2, **QUICK.get(name, {}))


@pytest.mark.parametrize("name", built_in("metric"))
def test_built_in_metrics_keep_the_contract(name):
    check_metric(name, skip=["worker"])


@pytest.mark.parametrize("name", ["breast", "dlbcl"])
def test_built_in_datasets_keep_the_contract(real_data, name):
    check_dataset(name, skip=["worker"])


class Mean(BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return X.to_numpy().mean(axis=1)


class Reversed(Mean):
    def predict(self, X):
        return -super().predict(X)


class Unseeded(Mean):
    def fit(self, X, y):
        self.weights_ = np.random.default_rng().uniform(0.5, 1, X.shape[1])
        return self

    def predict(self, X):
        return X @ self.weights_


class Meddling(Mean):
    def fit(self, X, y):
        X *= 2
        return self


class Constant(Mean):
    def predict(self, X):
        return np.ones(len(X))


class ScaledByBatch(Mean):
    def predict(self, X):
        return super().predict(X - X.mean())


class Positional(Mean):
    def predict(self, X):
        return super().predict(X.iloc[:, :10])


@pytest.mark.parametrize(
    ("estimator", "caught_by"),
    [
        (Mean, set()),
        (Reversed, {"risk_sign", "genes_alone"}),
        (Constant, {"risk_sign", "genes_alone"}),
        (Unseeded, {"repeatable", "row_order"}),
        (Meddling, {"inputs_unchanged"}),
        (ScaledByBatch, {"one_patient"}),
    ],
)
def test_wrong_methods_are_caught(estimator, caught_by):
    assert failures("method", estimator) - {"column_order"} == caught_by


def test_a_method_that_goes_by_column_position_is_caught():
    assert "column_order" in failures("method", Positional) - failures("method", Mean)


def correlation(prediction):
    return np.corrcoef(prediction.risk, prediction.y["time"])[0, 1]


def sorting(prediction):
    prediction.risk.sort()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_wrong_metrics_are_caught():
    assert failures("metric", Metric(correlation, True)) == {"risk_sign", "constant_scores", "one_patient"}
    assert "inputs_unchanged" in failures("metric", Metric(sorting, True))
    assert "row_order" in failures("metric", Metric(lambda prediction: prediction.risk[0], None))


def test_wrong_datasets_are_caught():
    cohort = simulated_cohort()
    leaky = coxbench.Cohort(cohort.X.assign(months=12 * cohort.y["time"]), cohort.y, cohort.clinical)
    assert failures("dataset", lambda: leaky) == {"outcome_not_in_X"}
    with pytest.raises(AssertionError, match="repeatable"):
        check_dataset(lambda: simulated_cohort(seed=None), skip=["worker"])


def test_the_command_reports_each_fault_of_a_loose_plugin(fresh_registry, tmp_path, capsys):
    (tmp_path / "faulty.py").write_text(f"""
import os
import coxbench
from sklearn.base import BaseEstimator

class Faulty(BaseEstimator):
    def fit(self, X, y):
        assert os.getpid() == {os.getpid()}, "wrong process"
        return self
    def predict(self, X):
        return -X.mean(axis=1)

@coxbench.hookimpl
def register_methods(register):
    register("faulty", Faulty)
""")
    assert main(["check", "faulty", f"plugins=[{tmp_path / 'faulty.py'}]", "method.cv=2"]) == 1
    shown = capsys.readouterr().out
    assert "the sign is reversed" in shown and "failed  worker: In a worker it fails" in shown
    assert "ok      repeatable" in shown
