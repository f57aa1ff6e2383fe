from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator

import coxbench
from coxbench import CoxbenchError, validate_model

QUICK = {"metrics": ["deviance", "cindex", "brier"], "resamples": 20}


def with_genes(cohort, change):
    return replace(cohort, X=cohort.X[cohort.clinical].join(change(cohort.X[cohort.genes])))


def renamed(cohort, rows, time_factor=1.0):
    y = coxbench.make_outcome(cohort.y["event"][rows], cohort.y["time"][rows] * time_factor)
    return replace(cohort, X=cohort.X.iloc[rows].set_axis([f"N{row}" for row in range(len(rows))]), y=y)


def test_metrics_gain_calibration_and_groups(ridge, training, outside):
    found = validate_model(ridge.model, outside, horizons="3y", metrics=["deviance", "cindex"], resamples=200)
    clinical = coxbench.make_method("clinical", clinical=training.clinical).fit(training.X, training.y)
    y, risk = outside.y, ridge.estimator.predict(outside.X)
    ours, theirs = (
        concordance_index_censored(y["event"], y["time"], r)[0] for r in (risk, clinical.predict(outside.X))
    )
    cindex = found.metrics.loc["cindex"]
    np.testing.assert_allclose(cindex[["value", "clinical", "gain"]].tolist(), [ours, theirs, ours - theirs])
    assert ours - 0.07 < cindex["lower"] < ours - 0.02 and ours + 0.02 < cindex["upper"] < ours + 0.07
    assert (found.metrics["gain_lower"] > 0).all()

    assert pd.Series(ridge.model.risk_groups(ridge.estimator.predict(training.X))).value_counts().tolist() == [50] * 3
    high = risk > ridge.model.cuts[1]
    times, survival = kaplan_meier_estimator(y["event"][high], y["time"][high])
    groups = found.calibration.set_index("group")
    assert groups.loc["high", "observed"] == pytest.approx(survival[times <= 3][-1])
    assert groups.loc["high", "predicted"] == pytest.approx(
        ridge.model.risk_model.baseline.survival(risk[high], 3).mean()
    )
    assert groups["observed"][["low", "medium", "high"]].is_monotonic_decreasing


def test_the_gain_is_paired(training, outside):
    model = coxbench.fit_model(training, coxbench.make_method("ridge", penalty=np.inf), folds=0).model
    metrics = validate_model(model, outside, **QUICK).metrics
    assert (metrics["upper"] > metrics["lower"]).all()
    np.testing.assert_allclose(metrics[["gain", "gain_lower", "gain_upper"]], 0, atol=1e-9)


def test_grouped_copies_do_not_narrow_the_intervals(ridge, outside):
    def width(cohort):
        cindex = validate_model(ridge.model, cohort, metrics=["cindex"], resamples=100).metrics.loc["cindex"]
        return cindex["upper"] - cindex["lower"]

    rows = np.repeat(np.arange(60), 6)
    copies = renamed(outside, rows)
    grouped = replace(copies, y=coxbench.make_outcome(copies.y["event"], copies.y["time"], group=rows))
    assert width(grouped) > 1.8 * width(copies)


def test_units_and_row_order_change_nothing(ridge, outside):
    expected = validate_model(ridge.model, outside, **QUICK)
    y = coxbench.make_outcome(outside.y["event"], outside.y["time"] * 365.25)
    found = validate_model(ridge.model, replace(outside, X=outside.X[::-1], y=y[::-1], time_unit="days"), **QUICK)
    pd.testing.assert_frame_equal(found.metrics, expected.metrics)
    pd.testing.assert_frame_equal(found.calibration, expected.calibration)
    with pytest.raises(CoxbenchError, match="time_unit"):
        validate_model(ridge.model, replace(outside, time_unit=None))


def test_another_platform_is_refused_until_rescaled(ridge, outside):
    other = with_genes(outside, lambda genes: genes * np.linspace(2, 3, 80) + np.linspace(6, 12, 80))
    with pytest.raises(CoxbenchError, match="rescale=true"):
        validate_model(ridge.model, other)
    found = validate_model(ridge.model, other, rescale=True, **QUICK).patients["risk"]
    np.testing.assert_allclose(found, validate_model(ridge.model, outside, rescale=True, **QUICK).patients["risk"])
    assert np.corrcoef(found, ridge.estimator.predict(outside.X))[0, 1] > 0.99


@pytest.mark.parametrize(
    "change", [lambda x: x, lambda x: x.round(3), lambda x: x.astype("float32"), lambda x: (x - x.mean()) / x.std() + 5]
)
def test_the_training_cohort_is_recognised_by_its_expression(change, ridge, training):
    disguised = with_genes(renamed(training, np.arange(150)[::-1], time_factor=1.01), change)
    with pytest.raises(CoxbenchError, match=r"have the expression of patients.*no validation"):
        validate_model(ridge.model, disguised, rescale=True)


def test_or_by_its_event_times(ridge, training):
    half = with_genes(
        renamed(training, np.arange(0, 150, 2), time_factor=12), lambda x: x.iloc[:, ::-1].set_axis(x.columns, axis=1)
    )
    with pytest.raises(CoxbenchError, match="event times here are exactly those"):
        validate_model(ridge.model, replace(half, time_unit="months"))


def test_rounded_times_tell_the_training_cohort_from_another(training, outside):
    def coarse(cohort):
        y = coxbench.make_outcome(cohort.y["event"], np.ceil(cohort.y["time"] * 4) / 4)
        return replace(cohort, X=cohort.X[cohort.clinical], y=y)

    model = coxbench.fit_model(coarse(training), "clinical", folds=0).model
    assert not validate_model(model, coarse(outside), **QUICK).left_out
    with pytest.raises(CoxbenchError, match="no validation"):
        validate_model(model, coarse(training))


def test_a_few_training_patients_are_left_out(ridge, training, outside, caplog):
    old = renamed(training, np.arange(30))
    mixed = replace(outside, X=pd.concat([old.X, outside.X]), y=np.concatenate([old.y, outside.y]))
    found = validate_model(ridge.model, mixed, **QUICK)
    assert found.left_out == old.X.index.tolist() and "Left out 30 patients" in caplog.text
    pd.testing.assert_frame_equal(found.metrics, validate_model(ridge.model, outside, **QUICK).metrics)


def test_another_platforms_probes_are_matched_by_gene(training, outside):
    def renamed(cohort, names, **changes):
        return replace(cohort, X=cohort.X.rename(columns=names), **changes)

    symbols = {"g0": "TP53", "g1": "CDC2"}
    model = coxbench.fit_model(renamed(training, symbols), "ridge", folds=0).model
    expected = coxbench.validate_model(model, renamed(outside, symbols), rescale=True, resamples=0)
    probes = renamed(outside, {"g0": "a_at", "g1": "b_at"}, gene_map={"a_at": "7157", "b_at": "CDK1"})
    found = coxbench.validate_model(model, probes, rescale=True, resamples=0)
    np.testing.assert_allclose(found.patients["risk"], expected.patients["risk"], atol=1e-12)
    with pytest.raises(CoxbenchError, match="lacks 2 of"):
        coxbench.validate_model(model, probes, resamples=0)
