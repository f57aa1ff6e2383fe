from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coxbench
from coxbench import CoxbenchError, Metric, Prediction, Undefined, make_method, make_outcome
from coxbench.cli import main
from coxbench.data.outcome import with_fields
from coxbench.metrics import aalen_johansen


@pytest.mark.parametrize("case", ["plain", "late"])
def test_incidence_matches_r(case, cohort_of, reference):
    cohort = cohort_of(competing_value=2, entry="entry" if case == "late" else None)
    expected, times = reference("outcomes")["incidence"][case], reference("outcomes")["times"]
    model = make_method("clinical", schema=cohort.schema).fit(cohort.X, cohort.y)
    np.testing.assert_allclose(
        model.predict_cumulative_incidence(cohort.X[:3], times, "b"), expected["predicted"], atol=1e-6
    )
    np.testing.assert_allclose(aalen_johansen(cohort.y).at(times), expected["observed"], atol=1e-6)


def test_the_variance_of_the_incidence_is_binomial_without_censoring():
    cause = np.arange(40) % 3 == 0
    found = aalen_johansen(make_outcome(cause, np.arange(40) // 2 + 1, competing=~cause))
    np.testing.assert_allclose(found.variance[:-1], (found.values * (1 - found.values) / 40)[:-1], atol=1e-12)


def simulated(patients, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(patients, 6)), columns=["age", *"abcde"]).rename(index=f"S{seed}-{{}}".format)
    own, other = 0.1 * np.exp(0.7 * X["a"]), 0.08 * np.exp(0.8 * X["age"] + 0.5 * X["b"])
    ends = np.array([random.uniform(2, 25, patients), random.exponential(1 / own), random.exponential(1 / other)])
    y = make_outcome(ends.argmin(axis=0) == 1, ends.min(axis=0), competing=ends.argmin(axis=0) == 2)
    return coxbench.Cohort(X, y, ["age"], time_unit="years"), own / (own + other) * (1 - np.exp(-10 * (own + other)))


@pytest.mark.parametrize("method", ["ridge", "bayes_ridge"])
def test_predicted_incidence_is_unbiased_where_censoring_the_rival_is_not(method):
    cohort, truth = simulated(10_000, 0)
    right, wrong = (
        make_method(method, schema=cohort.schema).fit(cohort.X, y).predict_cumulative_incidence(cohort.X, [10])[:, 0]
        for y in (cohort.y, with_fields(cohort.y, competing=None))
    )
    assert abs((right - truth).mean()) < 0.01 and (wrong - truth).mean() > 0.1
    assert np.corrcoef(right, truth)[0, 1] > 0.97


def test_metrics_by_their_definitions(table, cohort_of):
    y, horizon = cohort_of(competing_value=2, strata=None).y, 7.5
    time, event, rival, ended = y["time"], y["event"], y["competing"], y["event"] | y["competing"]
    predicted = 1 / (1 + np.exp(-table["x1"].round(1).to_numpy()))

    def followed(until):
        steps = np.unique(time[time <= until])
        return np.prod(
            [1 - (~ended & (time == t)).sum() / max(((time > t) | (~ended & (time == t))).sum(), 1) for t in steps]
        )

    def score(metric, **options):
        return coxbench.score(metric, y, np.zeros(120), incidence=predicted[:, None], **options)

    own, free = 1 / np.array([followed(t) or np.inf for t in time]), time > horizon
    cases, beats = own * (event & ~free), (np.sign(predicted[:, None] - predicted) + 1) / 2
    weights = np.where(free, 1 / followed(horizon), own * ended)
    assert score("brier", time=horizon) == pytest.approx((weights * ((cases > 0) - predicted) ** 2).mean())
    assert score("auc_ipcw", time=horizon) == pytest.approx(
        np.average(beats, weights=np.outer(cases, weights * (cases == 0)))
    )
    later, earlier = (time > time[:, None]) | ((time == time[:, None]) & ~event), rival & (time < time[:, None])
    assert score("cindex") == pytest.approx(beats[event[:, None] & (later | earlier)].mean())
    pairs = cases[:, None] * (later * own[:, None] + earlier * own)
    assert score("uno_c", time=horizon) == pytest.approx(np.average(beats, weights=pairs))
    ranked, radius = np.sort(predicted), int(120 * 0.1 + 0.5)
    reach = ranked[np.minimum(ranked.searchsorted(predicted) + radius, 119)] - predicted
    near = np.array(
        [aalen_johansen(y[np.abs(predicted - p) <= r]).at(horizon) for p, r in zip(predicted, reach, strict=True)]
    )
    assert score("auc", time=horizon, span=0.1) == pytest.approx(np.average(beats, weights=np.outer(near, 1 - near)))


def test_nothing_is_computed_the_old_way(cohort_of):
    y = cohort_of(competing_value=2).y
    with pytest.raises(Undefined, match="competing events"):
        Metric(lambda prediction: 1.0, True)(Prediction(y, np.zeros(120)))
    with pytest.raises(Undefined, match="incidence="):
        coxbench.score("brier", y, np.zeros(120), survival=np.full((120, 1), 0.5), time=5)


def test_a_censored_third_outcome_is_pointed_out(table, cohort_of):
    words = table.assign(cause=np.array(["Living", "Died of Disease", "Died of Other Causes"])[table["cause"]])
    assert "dataset.competing_value" in cohort_of().describe()
    assert "dataset.competing_value" in cohort_of(words, event_value="Died of Disease").describe()
    assert "competing_value" not in cohort_of(table.assign(cause=table["cause"] % 2)).describe()
    named = cohort_of(words, event_value="Died of Disease", competing_value="died of other causes")
    assert (
        named.y == cohort_of(competing_value=2, event_value=None).y
    ).all() and "competing_value" not in named.describe()
    for value, message in ((3, "No patient has '3'"), (1, "in both")):
        with pytest.raises(CoxbenchError, match=message):
            cohort_of(competing_value=value)


def test_a_few_competing_events_get_one_hazard(cohort_of):
    cohort = cohort_of(competing_value=2, strata=None)
    y = with_fields(cohort.y, competing=cohort.y["competing"] & (cohort.y["competing"].cumsum() < 4))
    few, none = (
        make_method("clinical", schema=cohort.schema).fit(cohort.X, one) for one in (y, with_fields(y, competing=None))
    )
    lower = none.predict_cumulative_incidence(cohort.X, [12]) - few.predict_cumulative_incidence(cohort.X, [12])
    assert lower.min() > 0 and lower.max() < 0.05


def test_a_saved_model_gives_and_validates_incidence(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("a", 0), ("b", 1)):
        cohort = simulated(1500, seed)[0]
        outcome = {"years": cohort.y["time"], "status": cohort.y["event"] + 2 * cohort.y["competing"], "seen": 0.0}
        cohort.X.assign(**outcome).rename_axis("id").to_csv(f"{name}.csv")
    roles = [
        "dataset.genes=a..e",
        "dataset.time=years",
        "dataset.event=status",
        "dataset.event_value=1",
        "dataset.entry=seen",
    ]
    fit = ["fit", "dataset.expression=a.csv", "dataset.covariates=age", "method=lasso", "folds=0", "tracking=false"]
    assert main([*fit, *roles, "dataset.competing_value=2"]) == 0
    for _ in range(2):
        assert main(["predict", "dataset.expression=b.csv", "horizons=10"]) == 0
    predicted = pd.read_csv("predictions.csv", index_col="id")["incidence_10"]
    assert np.abs(predicted - simulated(1500, 1)[1]).mean() < 0.04
    validate = ["validate", "dataset.expression=b.csv", *roles[:-1], "horizons=10", "resamples=5"]
    assert main(validate) == 1 and "dataset.competing_value" in capsys.readouterr().err
    assert main([*validate, "dataset.competing_value=2"]) == 0
    folder = next(Path("results/validation").iterdir())
    groups = pd.read_csv(folder / "calibration.csv")
    assert (groups["lower"] < groups["observed"]).all() and (groups["observed"] < groups["upper"]).all()
    everyone = groups.set_index("group").loc["all", ["predicted", "observed"]].tolist()
    assert everyone == pytest.approx([predicted.mean(), aalen_johansen(simulated(1500, 1)[0].y).at(10)])
    assert pd.read_csv(folder / "metrics.csv", index_col=0).at["brier", "gain"] > 0.02


@pytest.mark.parametrize("name", ["blca_dyrskjot", "tcga_kirc"])
def test_real_cohorts_run_to_a_report(name, real_data, tmp_path):
    folder = real_data / "panel" / name
    roles = {"time": "time", "event": "cause", "event_value": 1, "competing_value": 2, "covariates": ["age", "stage"]}
    cohort = coxbench.load_dataset(
        "files", expression=folder / "expression.csv.gz", clinical=folder / "clinical.csv", **roles
    )
    results = coxbench.run_study(cohort, splits=2, workers=0, output=tmp_path, tracking=False)
    assert results[["cindex", "uno_c", "brier"]].notna().all(axis=None)
    assert "Aalen-Johansen" in (tmp_path / "report.html").read_text()
