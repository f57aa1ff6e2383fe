"""scikit-learn's own checks, with their numeric targets taken as times to an event."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

import coxbench
from coxbench import registry

# Each of these inputs is refused, but the check wants scikit-learn's wording or its type of error.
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
NOT_APPLICABLE = {"check_array_api_input", "check_complex_data"}
NEED_NAMED_COLUMNS = {"clinical", "pathway_spca", "pathway_lasso"}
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


def taking_numbers(function):
    def call(self, X, y):
        return function(self, X, coxbench.make_outcome(np.ones(len(y)), np.ravel(y) - np.min(y) + 1.0))

    return call


@pytest.mark.parametrize("name", [n for n, e in registry.entries("method").items() if e.origin == registry.BUILT_IN])
def test_methods_pass_scikit_learns_checks(name, monkeypatch):
    method = coxbench.make_method(name, cv=2, **QUICK.get(name, {}))
    for step in ("fit", "score"):
        monkeypatch.setattr(type(method), step, taking_numbers(getattr(type(method), step)))
    ran = 0
    for estimator, check in estimator_checks_generator(method):
        title = check.func.__name__
        if title in WITHOUT_DATA or not (name in NEED_NAMED_COLUMNS or title in OTHER_WORDS | NOT_APPLICABLE):
            check(estimator)
            ran += 1
    assert ran >= (len(WITHOUT_DATA) if name in NEED_NAMED_COLUMNS else 30)
