import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from coxbench.cox.algebra import exponentiate, extend_factor, shrink_factor, solve_factored
from coxbench.cox.likelihood import expand, hessian_product, log_likelihood, whiten
from coxbench.cox.newton import fit_cox
from coxbench.cox.risk_sets import TIES, risk_sets


def by_definition(time, event, strata, ties, eta):
    total = eta[event].sum()
    for when, stratum in set(zip(time[event], strata[event], strict=True)):
        at_risk = (time >= when) & (strata == stratum)
        dying = (time == when)[at_risk] & event[at_risk]
        for r in range(dying.sum()):
            total -= logsumexp(eta[at_risk], b=1 - dying * (r / dying.sum() if ties == "efron" else 0))
    return total


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6), st.integers(1, 25), st.sampled_from(TIES), st.integers(1, 3))
def test_value_and_derivatives_agree_with_the_definition(seed, size, ties, strata_count):
    random = np.random.default_rng(seed)
    time, event = random.integers(5, size=size), random.random(size) < 0.7
    strata, eta = random.integers(strata_count, size=size), random.normal(size=size)
    sets = risk_sets(time, event, strata, ties)
    at, steps = expand(sets, eta), 1e-5 * np.eye(size)
    assert at.loglik == pytest.approx(by_definition(time, event, strata, ties, eta))
    assert log_likelihood(sets, 900 * eta) == pytest.approx(
        by_definition(time, event, strata, ties, 900 * eta), abs=1e-9
    )
    gradient = [(log_likelihood(sets, eta + h) - log_likelihood(sets, eta - h)) / 2e-5 for h in steps]
    np.testing.assert_allclose(at.residual, gradient, atol=1e-7)
    hessian = [(expand(sets, eta - h).residual - expand(sets, eta + h).residual) / 2e-5 for h in steps]
    white = whiten(sets, at, np.eye(size))
    np.testing.assert_allclose(white @ white.T, hessian, atol=1e-7)
    np.testing.assert_allclose(hessian_product(sets, at, eta), hessian @ eta, atol=1e-7)


def test_a_subset_of_rows_ignores_the_others():
    random = np.random.default_rng(0)
    time, event, eta, rows = (
        random.random(20),
        random.random(20) < 0.7,
        random.normal(size=20),
        np.arange(3, 15),
    )
    at = expand(risk_sets(time, event, rows=rows), eta)
    assert at.loglik == pytest.approx(log_likelihood(risk_sets(time[rows], event[rows]), eta[rows]))
    assert not np.delete(at.residual, rows).any()


@pytest.mark.parametrize(("ties", "expected"), [("breslow", np.log((3 + np.sqrt(33)) / 2)), ("efron", 1.676857)])
def test_the_case_solved_by_hand(ties, expected):
    sets = risk_sets([9, 1, 6, 1, 8, 6], [1, 1, 1, 0, 0, 1], ties=ties)
    assert fit_cox(sets, [0, 1, 1, 1, 0, 0]).coef == pytest.approx([expected], abs=1e-6)


def test_constant_and_collinear_variables_get_no_weight():
    sets, x = risk_sets([9, 1, 6, 1, 8, 6], [1, 1, 1, 0, 0, 1]), np.array([0, 1, 1, 1, 0, 0])
    fit = fit_cox(sets, [np.full(6, 0.3), x, 3 * x + 1])
    assert fit.coef == pytest.approx([0, 1.475285, 0], abs=1e-6)
    assert not fit.diverged


def test_separation_is_told_from_a_large_effect():
    time, group = np.arange(200.0), np.arange(200) < 100
    assert fit_cox(risk_sets(time, np.ones(200)), group).diverged
    assert fit_cox(risk_sets(time, np.ones(200)), -time).diverged
    time[100] = 98.5
    assert not fit_cox(risk_sets(time, np.ones(200)), group).diverged


def test_a_factor_shrinks_to_that_of_the_smaller_matrix():
    rows = np.random.default_rng(0).normal(size=(6, 10))
    factor, rest = rows @ rows.T, np.delete(rows, 2, axis=0)
    for row in range(6):
        extend_factor(factor, row, 0.0)
    shrink_factor(factor, 2, 6)
    np.testing.assert_allclose(solve_factored(factor, np.ones(5), 5), np.linalg.solve(rest @ rest.T, np.ones(5)))


def test_the_vectorised_exponential_is_numpys():
    values = np.append(np.linspace(-699, 30, 10_001), [-np.inf, np.nan])
    exponentiate(found := values.copy())
    np.testing.assert_allclose(found, np.exp(values), rtol=1e-13)
    np.testing.assert_allclose(found[np.abs(values) < 10], np.exp(values[np.abs(values) < 10]), rtol=1e-15)


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("spread", [20, 300, 5000])
def test_no_spread_of_risks_overflows(ties, spread):
    random = np.random.default_rng(spread)
    time, event, strata = random.integers(60, size=400), random.random(400) < 0.8, random.integers(2, size=400)
    eta = spread * (random.normal(size=400) - time / 10)
    at = expand(risk_sets(time, event, strata, ties), eta)
    assert at.loglik == pytest.approx(by_definition(time, event, strata, ties, eta), rel=1e-12)
    assert at.residual.sum() == pytest.approx(0, abs=1e-9)
