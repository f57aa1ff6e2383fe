"""A column's role has one home, and survives what users do to tables."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, StratifiedKFold

import coxbench
from coxbench import CoxbenchError, make_method


@pytest.fixture
def tables():
    random = np.random.default_rng(0)
    ids = [f"P{row:02}" for row in range(80)]
    counts = pd.DataFrame(random.poisson([5e4] * 40 + [0.02] * 20, (80, 60)), ids).add_prefix("g")
    clinical = pd.DataFrame({"years": random.exponential(5, 80), "died": random.integers(2, size=80)}, ids)
    return counts, clinical.assign(age=random.normal(60, 9, 80), er=["positive", "negative"] * 40)


def from_counts(tables, **options):
    roles = {"time": "years", "event": "died", "covariates": ["age"], "transform": "log_cpm"}
    return coxbench.Cohort.from_frames(*tables, **roles | options)


def test_the_filter_survives_concatenation(tables):
    cohort = from_counts(tables)
    joined = pd.concat([cohort.X[["age"]], cohort.X[cohort.genes]], axis=1)
    joined.attrs.clear()
    for roles in ({"schema": cohort.schema}, {"clinical": cohort.clinical}):
        assert len(make_method("ridge", penalty=10, **roles).fit(joined, cohort.y).selected_) == 40


def test_a_fit_without_the_schema_says_what_it_lacks(tables):
    cohort = from_counts(tables, covariates=[])
    with pytest.raises(CoxbenchError, match=r"schema=cohort\.schema"):
        make_method("ridge").fit(cohort.X, cohort.y)


def test_a_subset_keeps_the_transform_and_equals_where(tables):
    whole = from_counts(tables)
    subset, chosen = whole.subset(tables[1]["er"] == "positive"), from_counts(tables, where={"er": "Positive"})
    assert len(subset.y) == 40
    assert subset.recipe["transform"] == "log_cpm"
    assert subset.digest() == chosen.digest()


def test_any_dataset_takes_where():
    whole = coxbench.load_dataset("gse1992")
    name, levels = next(item for item in whole.schema.covariates.items() if item[1])
    chosen = coxbench.load_dataset("gse1992", where={name: levels[0]})
    assert list(chosen.X.index) == list(whole.X.index[whole.X[name] == levels[0]])


def test_a_number_whose_name_looks_like_a_level_is_no_factor(simulate):
    cohort = simulate()
    X = cohort.X.assign(a=cohort.X["age"] > 55, b=cohort.X["age"] > 65).drop(columns=["age", "grade"])
    X = X.astype(float)
    plain = make_method("bayes_ridge", clinical=["a", "b"]).fit(X, cohort.y).predict(X)
    X = X.rename(columns={"a": "age=55+", "b": "age=65+"})
    np.testing.assert_allclose(
        make_method("bayes_ridge", clinical=["age=55+", "age=65+"]).fit(X, cohort.y).predict(X), plain
    )


@pytest.mark.parametrize("splitter", [StratifiedKFold(4), GroupKFold(4)])
def test_cv_takes_scikit_learns_splitters(splitter, simulate):
    cohort, groups = simulate(), np.arange(120) // 3
    y = coxbench.make_outcome(cohort.y["event"], cohort.y["time"], group=groups)
    pairs = list(splitter.split(cohort.X, y["event"], y["group"] if isinstance(splitter, GroupKFold) else None))
    one, other = (make_method("ridge", schema=cohort.schema, cv=cv).fit(cohort.X, y) for cv in (splitter, pairs))
    pd.testing.assert_frame_equal(one.cv_results_, other.cv_results_)
    assert list(one.feature_names_in_) == list(cohort.X.columns)
