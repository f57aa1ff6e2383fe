from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

import coxbench
from coxbench import CoxbenchError, Declined, Undefined, make_method, make_outcome
from coxbench.cox.dealing import deal
from coxbench.cox.likelihood import expand, hessian_product, white_products, whiten
from coxbench.data.outcome import risk_sets_of, with_fields

LINEAR = [
    "univariate",
    "pcr",
    "spcr",
    "pls",
    "spls",
    "ridge",
    "lasso",
    "elastic_net",
    "spca",
    "bayes_ridge",
    "pathway_lasso",
]


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_fit_curves_and_hazards_test_match_r(ties, cohort_of, reference):
    cohort, expected, times = (
        cohort_of(entry="entry"),
        reference("outcomes")["late"][ties],
        reference("outcomes")["times"],
    )
    fit = coxbench.fit_model(cohort, make_method("clinical", ties=ties), folds=0)
    ratios, model = fit.hazard_ratios.query("fit == 'clinical'"), fit.estimator
    np.testing.assert_allclose(model.coef_, expected["coef"], atol=1e-6)
    np.testing.assert_allclose(
        (np.log(ratios["upper"] / ratios["hazard_ratio"]) / 1.959964) ** 2, expected["variance"], rtol=1e-4
    )
    assert coxbench.score("deviance", cohort.y, model.predict(cohort.X), ties=ties) == pytest.approx(
        expected["deviance"]
    )
    np.testing.assert_allclose(
        1 - model.predict_cumulative_incidence(cohort.X[:3], times, "b"), expected["survival"], atol=1e-6
    )
    np.testing.assert_allclose(fit.proportional_hazards["chisq"], expected["zph"], atol=1e-6)


def test_the_lasso_matches_glmnet(table, cohort_of, reference):
    model = make_method("lasso", penalty=0.04, clip=0, standardize=False).fit(
        table.filter(like="x"), cohort_of(entry="entry").y
    )
    np.testing.assert_allclose(model.coef_, reference("outcomes")["lasso"], atol=1e-6)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("spread", [1, 6])
def test_derivatives_agree_with_finite_differences(ties, spread, cohort_of):
    sets, random = risk_sets_of(cohort_of(entry="entry").y, ties), np.random.default_rng(0)
    eta, variables = spread * random.normal(size=120), random.normal(size=(3, 120))
    at, white = expand(sets, eta), whiten(sets, expand(sets, eta), variables)
    for variable, information in zip(variables, white_products(sets, white, white), strict=True):
        up, down = (expand(sets, eta + step * variable) for step in (1e-4, -1e-4))
        assert (up.loglik - down.loglik) / 2e-4 == pytest.approx(at.residual @ variable, abs=1e-4)
        product = hessian_product(sets, at, variable)
        np.testing.assert_allclose(product, (down.residual - up.residual) / 2e-4, atol=1e-4)
        np.testing.assert_allclose(information, variables @ product, atol=1e-6)


def test_a_huge_risk_that_leaves_takes_no_digits_with_it():
    y = make_outcome([1, 1, 0, 1], [1, 2, 3, 9], entry=[0, 0, 0, 5])
    assert expand(risk_sets_of(y), np.array([0, 0, 0, 80.0])).loglik == pytest.approx(-np.log(6))


@pytest.mark.parametrize("name", LINEAR)
def test_every_method_sees_entry_as_the_strata_that_it_makes(name, simulate):
    """Half enter after the other half have left, so the two never share a risk set."""
    cohort, is_late = simulate(genes=30), np.arange(120) % 2
    sets = {"gene_sets": {f"set {k}": list(cohort.genes[k::5]) for k in range(5)}} if "pathway" in name else {}
    folds = [(np.flatnonzero(np.arange(120) % 3 != k), np.flatnonzero(np.arange(120) % 3 == k)) for k in range(3)]
    late = make_outcome(cohort.y["event"], cohort.y["time"] + 100 * is_late, entry=100 * is_late)
    risks = [
        make_method(name, schema=cohort.schema, cv=folds, **sets).fit(cohort.X, y).predict(cohort.X)
        for y in (late, with_fields(cohort.y, stratum=is_late), with_fields(late, entry=None))
    ]
    if name in ("pls", "spls", "spca", "pathway_lasso"):  # these centre, or draw their own folds, within strata
        assert np.corrcoef(risks[:2])[0, 1] > 0.8
    else:
        np.testing.assert_allclose(risks[0], risks[1], atol=1e-5)
    assert np.abs(risks[0] - risks[2]).max() > 0.05


def truncated(patients, seed, effect=1.0):
    """Only those still alive at their sequencing are seen, and the first genes go with being sequenced late."""
    random = np.random.default_rng(seed)
    x, delay = random.normal(size=(2, patients))
    entry, death = random.uniform(0, 6, patients) * (x + delay > 0), random.exponential(4 * np.exp(-effect * x))
    end, seen = entry + random.exponential(8, patients), death > entry
    X = pd.DataFrame(random.normal(size=(patients, 20)) + delay[:, None]).add_prefix("g").assign(x=x)
    y = make_outcome((death <= end)[seen], np.minimum(death, end)[seen], entry=entry[seen])
    return coxbench.Cohort(X[seen], y, ["x"])


def test_it_recovers_the_coefficient_that_ignoring_it_misses():
    cohort = truncated(20_000, 0)
    right, wrong = (
        make_method("clinical", clinical=["x"]).fit(cohort.X, y).coef_["x"]
        for y in (cohort.y, with_fields(cohort.y, entry=None))
    )
    assert right == pytest.approx(1, abs=0.04) and wrong < 0.9


def test_genes_that_only_follow_the_time_of_entry_do_not_add():
    cohorts = [truncated(400, seed) for seed in range(60)]
    p = np.array([coxbench.added_value(cohort, resamples=99).p for cohort in cohorts])
    assert (p <= 0.05).sum() <= 7 and 0.38 < p.mean() < 0.62
    ignored = [replace(cohort, y=with_fields(cohort.y, entry=None)) for cohort in cohorts[:10]]
    assert sum(coxbench.added_value(cohort, resamples=99).p <= 0.05 for cohort in ignored) > 5


def test_a_draw_gives_nobody_an_exit_before_entry_or_in_another_stratum(cohort_of):
    y = cohort_of(entry="entry").y
    sets = risk_sets_of(y)
    orders = deal(sets, np.linspace(-1, 1, 120), np.zeros(120), 20, np.random.default_rng(0))
    assert (np.sort(orders) == np.arange(120)).all() and (orders != sets.order).any()
    assert (y["entry"][orders] < sets.time).all() and (y["stratum"][orders] == y["stratum"][sets.order]).all()


def test_concordance_compares_only_those_at_risk(table, cohort_of):
    y, risk = cohort_of(entry="entry", strata=None).y, table["x1"].round(1).to_numpy()
    time, event = y["time"], y["event"]
    pairs = (
        event[:, None] & (y["entry"] < time[:, None]) & ((time > time[:, None]) | ((time == time[:, None]) & ~event))
    )
    assert coxbench.score("cindex", y, risk) == pytest.approx(((np.sign(risk[:, None] - risk) + 1) / 2)[pairs].mean())


def test_what_has_no_form_for_it_declines(cohort_of):
    cohort = cohort_of(entry="entry", strata=None)
    for metric in ("auc", "auc_ipcw", "brier", "uno_c"):
        with pytest.raises(Undefined, match="late entry"):
            coxbench.score(metric, cohort.y, cohort.X["x1"])
    with pytest.raises(Declined, match="handles_entry"):
        coxbench.as_method(CoxPHSurvivalAnalysis()).fit(pd.DataFrame(cohort.X.to_dict()), cohort.y)


def test_entry_from_dates_or_another_unit(table, cohort_of):
    start = pd.Timestamp("2010-01-13") + pd.to_timedelta(np.arange(120) * 7, "D")
    dates = {
        name: (start + pd.to_timedelta(table[name].to_numpy(), "D")).strftime("%d/%m/%Y") for name in ("entry", "time")
    }
    expected = cohort_of(entry="entry").y
    assert (
        cohort_of(table.assign(start=start.strftime("%d/%m/%Y"), **dates), entry="entry", time=["start", "time"]).y
        == expected
    ).all()
    weeks = cohort_of(table.assign(entry_weeks=table["entry"] / 7), entry="entry_weeks", time_unit="days")
    np.testing.assert_allclose(weeks.y["entry"], expected["entry"])
    with pytest.raises(CoxbenchError, match="holds dates"):
        cohort_of(table.assign(entry=dates["entry"]), entry="entry")
    with pytest.raises(CoxbenchError, match="at or after exit for P007,"):
        cohort_of(table.assign(entry=table["entry"].mask(table.index == "P007", table["time"])), entry="entry")


def test_a_number_for_entry_beside_dates_needs_its_unit(table, cohort_of):
    end = pd.Timestamp("2010-01-13") + pd.to_timedelta(table["time"].to_numpy(), "D")
    dated = table.assign(start="2010-01-13", time=end.strftime("%Y-%m-%d"), entry=table["entry"] / 365.25)
    with pytest.raises(CoxbenchError, match="states no unit"):
        cohort_of(dated, entry="entry", time=["start", "time"])
    y = cohort_of(dated, entry="entry", time=["start", "time"], time_unit="years").y
    np.testing.assert_allclose(y["entry"] / y["time"], table["entry"] / table["time"])
