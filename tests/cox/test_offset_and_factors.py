"""Solvers take an offset and a penalty factor for each gene. Both are checked by the conditions for an optimum."""

import numpy as np
import pytest

from coxbench.cox.likelihood import expand
from coxbench.cox.risk_sets import risk_sets
from coxbench.extend import Fold, Genes, LassoPath, RidgePath, fit_cox, largest_penalty


# The larger ones have more components than ridge finds.
@pytest.fixture(params=[(30, 90), (200, 90), (450, 500), (500, 450)])
def problem(request):
    random, (count, size) = np.random.default_rng(0), request.param
    z, genes, offset = random.normal(size=(2, size)), random.normal(size=(count, size)), random.normal(size=size)
    genes -= genes.mean(axis=1, keepdims=True)
    time, event = random.exponential(np.exp(-offset - genes[0])).round(1), random.random(size) < 0.7
    fold = Fold(risk_sets(time, event, ties="efron", offset=offset), z, Genes(genes))

    def gradients(fit):
        residual = expand(risk_sets(time, event, ties="efron"), offset + fit.gamma @ z + fit.beta() @ genes).residual
        return z @ residual, genes @ residual

    return fold, random.uniform(0.2, 5, count), gradients


def test_an_offset_shifts_its_variables_coefficient():
    random = np.random.default_rng(0)
    x, time, event = random.normal(size=60), random.exponential(size=60), random.random(60) < 0.7
    plain, shifted = (fit_cox(risk_sets(time, event, offset=share * x), x) for share in (0, 0.4))
    assert shifted.coef == pytest.approx(plain.coef - 0.4)
    assert shifted.loglik == pytest.approx(plain.loglik)


def test_ridge(problem):
    fold, factors, gradients = problem
    (fit,) = RidgePath([fold], 1e-9, factors)(20.0)
    clinical, of_genes = gradients(fit)
    np.testing.assert_allclose(clinical, 0, atol=1e-6)
    np.testing.assert_allclose(of_genes, 20 * factors * fit.beta(), atol=1e-6)


def test_lasso(problem):
    fold, factors, gradients = problem
    penalty = 0.3 * largest_penalty(fold, factors)
    (fit,) = LassoPath([fold], 1e-9, factors=factors)(penalty)
    (clinical, of_genes), chosen = gradients(fit), fit.beta() != 0
    pull = of_genes / (len(fold.rows) * penalty * factors)
    assert 0 < chosen.sum() < len(chosen)
    np.testing.assert_allclose(clinical, 0, atol=1e-6)
    np.testing.assert_allclose(pull[chosen], np.sign(fit.beta()[chosen]), atol=1e-6)
    assert np.abs(pull[~chosen]).max() <= 1
