from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

import coxbench
from coxbench import CoxbenchError, predict_patients
from coxbench.final.serving import ServedModel


def test_alone_as_in_a_batch_whatever_the_column_order(ridge, outside, caplog):
    batch = predict_patients(ridge.model, outside)
    alone = predict_patients(ridge.model, outside.X.iloc[[7], ::-1].assign(comment="new"))
    pd.testing.assert_frame_equal(alone, batch.iloc[[7]], rtol=0, atol=1e-12)
    assert not caplog.text


@pytest.mark.parametrize("patients", [1, 50])
@pytest.mark.parametrize("change", [lambda x: 2 ** (x + 3), lambda x: x + 8, lambda x: x / 100])
def test_another_scale_is_refused_and_the_check_changes_no_score(change, patients, ridge, outside, caplog):
    X = outside.X[outside.clinical].join(change(outside.X[outside.genes])).head(patients)
    with pytest.raises(CoxbenchError, match=r"not on the training scale.*P0000"):
        predict_patients(ridge.model, X)
    scores = predict_patients(ridge.model, X, check_scale=False)
    np.testing.assert_allclose(scores["risk"], ridge.estimator.predict(X), rtol=0, atol=1e-12)
    assert "not on the training scale" in caplog.text


@pytest.mark.parametrize(
    ("rows", "columns", "factor", "message"),
    [
        ([3], slice("g0", None), 50, "1 of 200 patients (P0003)"),
        (slice(None), slice("g0", None), 0.55, "200 of 200 patients"),
        ([3], "age", 365, "age is over 8 standard deviations"),
        ([3], "g1", np.nan, "(g1) take the training mean, in P0003"),
    ],
)
def test_what_is_doubtful_is_scored_and_named(rows, columns, factor, message, ridge, outside, caplog):
    X = outside.X.copy()
    X.loc[X.index[rows], columns] *= factor
    assert predict_patients(ridge.model, X).notna().all(axis=None)
    assert message in caplog.text


def test_absent_genes_and_unseen_levels_are_named(ridge, training, outside, caplog):
    with pytest.raises(CoxbenchError, match=r"lacks 1 of the model's 80 genes.*g2"):
        predict_patients(ridge.model, outside.X.drop(columns="g2"))
    imputed = predict_patients(ridge.model, outside.X.drop(columns="g2"), impute_absent=True)
    mean = training.X["g2"].clip(*training.X["g2"].quantile([0.025, 0.975])).mean()
    np.testing.assert_allclose(imputed["risk"], ridge.estimator.predict(outside.X.assign(g2=mean)))
    assert "g2" in caplog.text
    with pytest.raises(CoxbenchError, match="'grade' has the level unknown"):
        predict_patients(ridge.model, outside.X.assign(grade="unknown"))


def test_horizons_take_units_and_end_with_follow_up(ridge, outside):
    assert list(predict_patients(ridge.model, outside, horizons=["18m", 5])) == ["risk", "survival_1.5", "survival_5"]
    with pytest.raises(CoxbenchError, match="knows nothing of survival at 40"):
        predict_patients(ridge.model, outside, horizons="40y")


def test_an_unknown_stratum_gets_a_score_and_no_probability(training, outside, caplog):
    y = coxbench.make_outcome(training.y["event"], training.y["time"], stratum=np.tile(["a", "b"], 75))
    model = coxbench.fit_model(replace(training, y=y), "clinical", folds=0).model
    scores = predict_patients(model, outside.X.head(2), strata=["a", "new"], horizons=3)
    assert scores.notna().to_numpy().tolist() == [[True, True], [True, False]]
    assert "no survival probabilities in new" in caplog.text
    assert list(predict_patients(model, outside)) == ["risk"]
    assert "no baseline hazard" in coxbench.validate_model(model, outside, resamples=0).metrics["reason"]["brier"]


def test_counts_are_transformed_as_in_training(training):
    counts = (2 ** (training.X[training.genes] + 8)).round()
    clinical = training.X[training.clinical].assign(time=training.y["time"], event=training.y["event"])
    roles = {"time": "time", "event": "event", "covariates": training.clinical}
    cohort = coxbench.Cohort.from_frames(counts, clinical, transform="log_cpm", **roles)
    model = coxbench.fit_model(cohort, "lasso", folds=0).model
    expected = predict_patients(model, cohort).iloc[[4]]
    deeper, covariates = counts.iloc[[4]] * 3, clinical[training.clinical].iloc[[4]]
    np.testing.assert_allclose(predict_patients(model, model.read(deeper.T, covariates)), expected, atol=1e-12)
    served = ServedModel(model).predict(deeper.join(covariates))
    np.testing.assert_allclose(served.set_index("id"), expected, atol=1e-12)


def test_a_served_model_answers_every_row_or_none(ridge, outside):
    rows = outside.X.iloc[[5, 2, 5]].reset_index(names="id")
    answer = ServedModel(ridge.model).predict(rows)
    assert answer["id"].tolist() == ["P0005", "P0002", "P0005"]
    np.testing.assert_allclose(answer["risk"], ridge.estimator.predict(rows), atol=1e-12)
    with pytest.raises(MlflowException, match=r"lack age.*row 2"):
        ServedModel(ridge.model).predict(rows.assign(age=[50, None, 60]))


@pytest.mark.parametrize("covariates", ["clinical", "genomic"])
def test_a_served_model_needs_only_its_own_columns(covariates, training, outside):
    fit = coxbench.fit_model(training, "lasso", covariates=covariates, folds=0)
    row = outside.X[[*fit.model.covariates, *fit.model.features]].head(1)
    np.testing.assert_allclose(ServedModel(fit.model).predict(row)["risk"], fit.estimator.predict(row), atol=1e-12)


@pytest.fixture(scope="module")
def counted(training):
    counts = (2 ** (training.X[training.genes] + 8)).round()
    clinical = pd.DataFrame({"time": training.y["time"], "event": training.y["event"]}, counts.index)
    cohort = coxbench.Cohort.from_frames(counts, clinical, transform="log_cpm", time="time", event="event", missing=-7)
    return coxbench.fit_model(cohort, coxbench.make_method("univariate", n_genes=3), folds=0).model, counts


def test_counts_per_million_ignore_which_other_features_a_table_has(counted):
    model, counts = counted
    spare, expected = counts.columns.difference(model.features), predict_patients(model, model.read(counts))
    more = counts.assign(total_reads=counts.sum(axis=1), comment="fresh")
    pd.testing.assert_frame_equal(predict_patients(model, model.read(more)), expected)
    shift = predict_patients(model, model.read(counts.drop(columns=spare[-6:])))["risk"] - expected["risk"]
    assert abs(shift.mean()) < 0.005
    with pytest.raises(CoxbenchError, match="counts per million would shift"):
        model.read(counts.drop(columns=spare[::3]))


def test_missing_codes_add_to_the_models_own(counted):
    model, counts = counted
    coded = counts.assign(**{model.features[0]: [-7, -5, *counts[model.features[0]][2:]]})
    assert model.read(coded, missing=[-5]).X[model.features[0]].isna().sum() == 2


@pytest.mark.parametrize("column", ["age", "g3"])
def test_an_undeclared_code_is_refused_even_in_one_patient(column, ridge, outside):
    with pytest.raises(CoxbenchError, match=f"'{column}' .* P0000 is -999"):
        predict_patients(ridge.model, outside.X[:1].assign(**{column: -999.0}))
