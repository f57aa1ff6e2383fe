from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import Cohort, CoxbenchError
from coxbench.models.clinical.imputation import Imputation


def with_gaps(cohort):
    X = cohort.X.copy()
    X.iloc[::5, 0], X.iloc[::7, 1] = np.nan, np.nan
    return replace(cohort, X=X, impute=True, formula="ns(age, 2) + grade")


def test_the_relation_is_found_when_gaps_follow_another_covariate():
    random = np.random.default_rng(0)
    first = random.normal(size=5000)
    second = 10 + 2 * first + random.normal(size=5000)
    imputation = Imputation.learn(np.array([first, np.where(first > 0, np.nan, second)]))
    assert imputation.mean[1] == pytest.approx(10, abs=0.15)  # the complete cases' mean is 8.4
    filled = imputation.apply(np.array([[-1.0, 50.0], [np.nan, np.nan]]), [])
    assert filled[1] == pytest.approx([8, second[first <= 0].max()], abs=0.1)


def test_neither_outcomes_nor_genes_nor_row_order_count(simulate):
    cohort, rows = with_gaps(simulate()), np.random.default_rng(0).permutation(120)
    other = cohort.X.assign(g0=0.0).iloc[rows]
    first, second = (
        coxbench.make_method("ridge", schema=cohort.schema).fit(X, cohort.y).model_.encoding.apply(cohort.X)
        for X in (cohort.X, other)
    )
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_without_gaps_it_changes_nothing(simulate):
    cohort = simulate()
    plain, imputing = (
        coxbench.fit_model(one, "ridge", folds=0).model for one in (cohort, replace(cohort, impute=True))
    )
    np.testing.assert_allclose(imputing.coef, plain.coef)
    patient = cohort.X.iloc[:1].assign(age=np.nan, grade=None)
    assert np.isfinite(coxbench.predict_patients(imputing, patient)).all(axis=None)
    with pytest.raises(CoxbenchError, match="impute"):
        coxbench.predict_patients(plain, patient)


def test_test_patients_never_inform_the_imputation_or_the_knots(simulate, tmp_path):
    cohort = with_gaps(simulate())
    cohort, risks = replace(cohort, test_ids=list(cohort.X.index[90:])), []
    X = cohort.X.copy()
    X.loc[X.index[91:], "age"] += 30
    for number, edition in enumerate([cohort, replace(cohort, X=X)]):
        folder = tmp_path / str(number)
        coxbench.run_study(edition, "clinical", output=folder, workers=0, report=False, tracking=False)
        risks.append(coxbench.open_study(folder).cohorts[0].models[0].fits[0].risk)
    assert np.isnan(X["age"].iloc[90]) and risks[0][0] == risks[1][0] and risks[0][1] != risks[1][1]


def test_genes_do_not_add_by_standing_in_for_a_missing_stage():
    random = np.random.default_rng(0)
    stage = random.normal(size=400)
    X = pd.DataFrame(random.normal(size=(400, 30)) + stage[:, None]).add_prefix("g")
    y = coxbench.make_outcome(np.ones(400), random.exponential(np.exp(-stage)))
    gaps = random.random(400) < 0.3
    assert coxbench.added_value(Cohort(X.assign(stage=np.where(gaps, 0, stage)), y, ["stage"])).p < 0.001
    found = coxbench.added_value(Cohort(X.assign(stage=np.where(gaps, np.nan, stage)), y, ["stage"], impute=True))
    assert found.p > 0.05 and found.patients == (~gaps).sum() and "imputed" in found.note


def test_a_built_in_cohort_keeps_its_incomplete_patients():
    cohort = coxbench.load_dataset("dlbcl", impute=True)
    assert len(cohort.y) == 240 and "18 missing" in cohort.describe()
    assert cohort.digest() != coxbench.load_dataset("dlbcl").digest()
