"""scikit-learn's own checks, with their numeric targets taken as times to an event."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import coxbench
from coxbench import registry

OTHER_WORDS = {
    "check_dtype_object",
    "check_estimator_sparse_array",
    "check_estimator_sparse_matrix",
    "check_estimators_empty_data_messages",
    "check_fit2d_1sample",
    "check_fit2d_predict1d",
    "check_n_features_in_after_fitting",
    "check_requires_y_none",
}
EXPECTED_FAILURES = dict.fromkeys(
    OTHER_WORDS, "The input is refused, but in other words or with another type of error."
)
EXPECTED_FAILURES["check_complex_data"] = "Complex numbers are refused, but in other words."
# The checks' arrays have no covariates and no gene ids, so these methods are expected to refuse them, and to say why.
NEED_NAMED_COLUMNS = {"clinical": "needs clinical covariates", "pathway_spca": "gene", "pathway_lasso": "gene"}
NEED_NAMED_COLUMNS["signature"] = "None of these genes"
WITHOUT_DATA = {
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimators_unfitted",
    "check_get_params_invariance",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_set_params",
    "check_valid_tag_types",
}
QUICK = {"forest": {"n_estimators": 1}, "boosting": {"n_estimators": 1}, "spca": {"repeats": 1}}
QUICK["signature"] = {"weights": {"TP53": 1}}


def taking_numbers(function):
    def call(self, X, y):
        return function(self, X, coxbench.make_outcome(np.ones(len(y)), np.ravel(y) - np.min(y) + 1.0))

    return call


@pytest.mark.parametrize("name", [n for n, e in registry.entries("method").items() if e.origin == registry.BUILT_IN])
def test_methods_pass_scikit_learns_checks(name, monkeypatch):
    method = coxbench.make_method(name, cv=2, **QUICK.get(name, {}))
    for step in ("fit", "score"):
        monkeypatch.setattr(type(method), step, taking_numbers(getattr(type(method), step)))
    outcomes = check_estimator(method, on_fail=None, on_skip=None)
    passed = {outcome["check_name"] for outcome in outcomes if outcome["status"] == "passed"}
    failed = {outcome["check_name"]: outcome["exception"] for outcome in outcomes if outcome["status"] == "failed"}
    assert passed >= WITHOUT_DATA
    if name in NEED_NAMED_COLUMNS:
        reasons = {str(error.__cause__ or error) for check, error in failed.items() if check not in EXPECTED_FAILURES}
        assert all(NEED_NAMED_COLUMNS[name] in reason for reason in reasons), reasons
    else:
        assert failed.keys() == EXPECTED_FAILURES.keys()
        assert sum(outcome["status"] == "passed" for outcome in outcomes) >= 30
