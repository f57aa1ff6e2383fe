"""What must hold of every metric, and of the scorer that runs them."""

import dataclasses

import numpy as np
import pytest

from coxbench import CoxbenchError, Prediction, Undefined, make_outcome, score
from coxbench.metrics import Scorer, as_horizons, default_horizons, metric_of, roc_curves

ALL = ["deviance", "explained", "r2", "lrt_p", "slope", "auc", "auc_ipcw", "cindex", "uno_c", "brier"]


def predict(y, risk, y_train=None):
    return Prediction(y, risk, y_train, lambda times: np.exp(-np.outer(np.exp(risk), times) / 5))


@pytest.fixture(scope="module")
def scored(simulate):
    cohort = simulate(200, clinical=False)
    return cohort.y, cohort.X.iloc[:, :5].mean(axis=1).to_numpy()


@pytest.mark.parametrize("level", [0.0, 0.1, -3.7])
def test_a_constant_score_is_a_valid_prediction(scored, level):
    y, _ = scored
    values, reasons = Scorer(ALL, y, horizons=[3])(predict(y, np.full(len(y), level)))
    assert [values[name] for name in ("deviance", "explained", "r2", "lrt_p")] == [0, 0, 0, 1]
    assert [values[name] for name in ("cindex", "uno_c", "auc_3", "auc_ipcw_3")] == pytest.approx([0.5] * 4)
    assert list(reasons) == ["slope"]


def test_a_reversed_score_shows_in_the_slope_that_comes_with_r2(scored):
    y, risk = scored
    scorer = Scorer(["r2"], y)
    forward = scorer(predict(y, risk)).values
    assert scorer(predict(y, -risk)).values == pytest.approx({"r2": forward["r2"], "slope": -forward["slope"]})
    assert score("slope", y, 1e-6 * risk + 4) == pytest.approx(1e6 * forward["slope"])


def test_a_perfect_ordering_has_a_p_value_but_no_slope():
    y = make_outcome(np.ones(8), np.arange(1, 9))
    assert score("r2", y, -y["time"]) == pytest.approx(1 - 40320 ** (-2 / 8), rel=1e-6)  # l(0) = −log 8!
    with pytest.raises(Undefined, match="infinite"):
        score("slope", y, -y["time"])


def test_row_order_does_not_matter(scored):
    y, risk = scored
    y, order = make_outcome(y["event"], np.ceil(y["time"])), np.random.default_rng(0).permutation(len(y))
    scorer = Scorer(ALL, y)
    assert scorer(predict(y[order], risk.round(1)[order])).values == pytest.approx(
        scorer(predict(y, risk.round(1))).values
    )


def test_without_events_every_column_is_missing_with_a_reason(scored):
    y, risk = scored
    scorer = Scorer(ALL[:-1], y)
    values, reasons = scorer(predict(y[~y["event"]], risk[~y["event"]], y))
    assert list(values) == list(reasons) == list(scorer(predict(y, risk)).values)
    assert np.isnan(list(values.values())).all()


@pytest.mark.parametrize("last_is_event", [True, False])
def test_follow_up_past_the_training_set_breaks_nothing(scored, last_is_event):
    y, risk = scored
    train = np.sort(y[y["time"] < 6], order="time")
    train["event"][-1] = last_is_event
    assert not Scorer(ALL, y, horizons=[2, 4])(predict(y, risk, train)).reasons
    assert 0.6 < score("uno_c", y, risk, y_train=train) < 0.9


def test_a_score_that_only_tells_sites_apart_earns_nothing_within_strata(scored):
    y, _ = scored
    site = np.arange(len(y)) % 2
    time = y["time"] / (1 + 3 * site)
    pooled, stratified = make_outcome(y["event"], time), make_outcome(y["event"], time, stratum=site)
    assert score("cindex", pooled, site) > 0.58
    values = Scorer(ALL, stratified, horizons=1)(predict(stratified, site, stratified)).values
    assert [values[name] for name in ("deviance", "r2", "lrt_p")] == pytest.approx([0, 0, 1], abs=1e-9)
    assert [values[name] for name in ("cindex", "uno_c", "auc_1", "auc_ipcw_1")] == pytest.approx([0.5] * 4)


def test_two_copies_of_a_stratum_score_as_one(scored):
    y, risk = scored
    both = make_outcome(np.tile(y["event"], 2), np.tile(y["time"], 2), stratum=np.repeat(["a", "b"], len(y)))
    scorer = Scorer([name for name in ALL if name != "lrt_p"], y)
    one = scorer(predict(y, risk)).values
    # Stratum b is absent from training, as when a site is left out.
    two = scorer(predict(both, np.tile(risk, 2), both[: len(y)])).values
    assert two == pytest.approx(one | {"deviance": 2 * one["deviance"]})
    curves = roc_curves(Prediction(both, np.r_[risk, risk + 9]), [3])
    assert -np.trapezoid(curves.true_positive, curves.false_positive) == pytest.approx(one["auc_3"], abs=2e-3)


def test_a_horizon_without_controls_is_missing_alone(scored):
    y, risk = scored
    areas = score("auc", y, risk, times=[3, 99])
    assert areas["3"] > 0.6 and np.isnan(areas["99"])
    with pytest.raises(Undefined, match="followed for longer"):
        score("auc_ipcw", y, risk, time=99)


@pytest.mark.parametrize(("unit", "year"), [("years", 1), ("months", 12), ("days", 365), (None, 1e-3), (None, 1e5)])
def test_default_horizons_are_round_and_inside_follow_up(scored, unit, year):
    y = make_outcome(scored[0]["event"], scored[0]["time"] * year)
    horizons = np.array(default_horizons(y, unit))
    assert 4 <= len(horizons) <= 12
    assert (y["time"] > horizons[-1]).mean() >= 0.2 and y["event"][y["time"] <= horizons[0]].sum() >= 5
    np.testing.assert_allclose(2 * horizons / year, np.round(2 * horizons / year))


def test_default_horizons_stop_before_a_common_end_of_follow_up(scored):
    y, _ = scored
    assert max(default_horizons(make_outcome(y["event"] & (y["time"] < 2), np.minimum(y["time"], 2)), "years")) < 2


def test_horizons_convert_to_the_cohorts_unit():
    assert as_horizons(["5y", "18 months", 6, "60"], "months") == [6, 18, 60]
    assert as_horizons("1y", "days") == [365.25]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizons": ["5y"]}, "unit is unknown"),
        ({"horizons": ["soon"]}, "not a time"),
        ({"horizons": [-1]}, "not a time"),
        ({"horizons": [60]}, "Nobody is followed past"),
        ({"options": {"auc": {"spam": 0.1}}}, "Did you mean 'span'"),
        ({"options": {"brier": {"time": 1}}}, "not among the metrics"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(scored, settings, message):
    with pytest.raises(CoxbenchError, match=message):
        Scorer(["auc"], scored[0], **settings)


def test_options_reach_their_metric(scored):
    y, risk = scored
    scorer = Scorer(["auc", "auc_ipcw"], y, "years", horizons="3y", options={"auc": {"times": ["6m"], "span": 0.2}})
    expected = {
        "auc_0.5": score("auc", y, risk, time=0.5, span=0.2),
        "auc_ipcw_3": score("auc_ipcw", y, risk, time=3),
    }
    assert scorer(predict(y, risk)).values == expected
    assert [metric_of(column) for column in [*expected, "r2_3df", "penalty"]] == [
        "auc",
        "auc_ipcw",
        "r2",
        None,
    ]


def test_a_prediction_is_checked_and_cannot_be_changed(scored):
    y, risk = scored
    prediction = Prediction(y, risk)
    with pytest.raises(ValueError, match="read-only"):
        prediction.risk[0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        prediction.risk = risk
    with pytest.raises(CoxbenchError, match="each of 200 patients"):
        Prediction(y, risk[1:])
    with pytest.raises(CoxbenchError, match="missing or infinite"):
        Prediction(y, risk * np.nan)
    with pytest.raises(Undefined, match="survival curves"):
        score("brier", y, risk)
    with pytest.raises(CoxbenchError, match="breslow or efron"):
        score("deviance", y, risk, ties="exact")


def test_a_model_that_kept_no_components_has_a_p_value_of_one(scored):
    y, risk = scored
    assert score("lrt_p", y, risk, components=np.empty((len(y), 0)))["3df"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_tiny_strata_ties_and_wild_scores_give_a_value_or_a_reason(scored, seed):
    random = np.random.default_rng(seed)
    scorer = Scorer(ALL, scored[0], horizons=[1, 3])
    for size in random.integers(1, 12, 30):
        event, time, stratum = random.integers([[2], [5], [3]], size=(3, size))
        y = make_outcome(event, time, stratum=stratum)
        values, reasons = scorer(predict(y, random.integers(-2, 3, size) * 100.0, y[::2]))
        assert {column for column, value in values.items() if np.isnan(value)} == set(reasons)
        assert not any(values[column] < 0 or values[column] > 1 + 1e-9 for column in ("auc_3", "uno_c", "lrt_p"))


@pytest.mark.parametrize("competes", [False, True])
def test_the_auc_of_a_large_resample_follows_its_definition(competes):
    random = np.random.default_rng(0)
    risk, cause = random.standard_t(3, 700), random.choice(3, 700, p=[0.3, 0.5, 0.2] if competes else [0.3, 0.7, 0])
    time, rows = random.exponential(np.exp(-risk.clip(-2, 2))).round(1), random.integers(700, size=900)
    rows = rows[np.argsort(-time[rows], kind="stable")]
    risk, cause, time = risk[rows], cause[rows], time[rows]
    ranked, incidence = np.sort(risk), np.zeros((2, 900))
    for place, own in enumerate(ranked):
        radius = ranked[min(ranked.searchsorted(own) + 45, 899)] - own
        near, free = np.abs(risk - own) <= radius, 1.0
        for when in np.unique(time[near & (cause > 0)]):
            at_risk, now = (near & (time >= when)).sum(), near & (time == when)
            incidence[:, place] += (when <= np.array([0.5, 2])) * free * (now & (cause == 1)).sum() / at_risk
            free *= 1 - (now & (cause > 0)).sum() / at_risk
    higher = (np.sign(ranked[:, None] - ranked) + 1) / 2
    expected = [cases @ higher @ (1 - cases) / (cases.sum() * (1 - cases).sum()) for cases in incidence]
    y = make_outcome(cause == 1, time, competing=cause == 2 if competes else None)
    np.testing.assert_allclose(roc_curves(Prediction(y, risk), [0.5, 2], span=0.05).auc, expected, rtol=1e-10)
