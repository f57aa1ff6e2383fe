"""Laplace's approximation to a Cox model whose coefficients have independent normal priors."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf

from coxbench.cox.algebra import Floats
from coxbench.cox.cores import all_cores, product
from coxbench.cox.likelihood import Expansion, expand, hessian_product, white_products, whiten
from coxbench.cox.risk_sets import RiskSets
from coxbench.errors import CoxbenchError

_TOLERANCE = 1e-6  # of the Newton decrement
_STEPS_PER_FACTOR = 8
_MOST_FACTORS = 100


def _solved(factor: Floats, right: Floats) -> Floats:
    """As `cho_solve`, which takes several times as long for a single vector."""
    half = solve_triangular(factor, right, lower=True, check_finite=False)
    return solve_triangular(factor, half, trans=1, lower=True, check_finite=False)


@dataclass(frozen=True)
class Posterior:
    """Normal, around the mode `coef`. `log_evidence` is the log marginal partial likelihood."""

    sets: RiskSets
    variables: Floats
    variance: Floats  # of each coefficient's prior
    coef: Floats
    at: Expansion
    information: Floats  # the likelihood's alone
    factor: Floats  # its lower triangle is the Cholesky factor of the posterior precision
    log_evidence: float

    def solve(self, right: Floats) -> Floats:
        """The posterior covariance times `right`."""
        return _solved(self.factor, right)

    def under_priors(self, variances: Floats) -> tuple[Floats, Floats]:
        """The log evidence and the mode under other priors of the leading coefficients, one a row of `variances`.

        The likelihood keeps its quadratic form, so nothing is refitted.
        """
        size = variances.shape[1]
        covariance, coef = self.solve(np.eye(len(self.coef), size)), self.coef[:size]
        added = 1 / variances - 1 / self.variance[:size]
        system = np.eye(size) + added[:, :, None] * covariance[:size]
        pull = np.linalg.solve(system, (added * coef)[:, :, None])[:, :, 0]
        loss = np.log(variances / self.variance[:size]).sum(axis=1) + np.linalg.slogdet(system)[1] + pull @ coef
        return self.log_evidence - loss / 2, self.coef - pull @ covariance.T

    def adjusted(self, others: Floats) -> tuple[Floats, Floats, Floats]:
        """The information of further variables given these, their own, and their products with these."""
        pulled = np.array([hessian_product(self.sets, self.at, other) for other in others]).T
        products = product(self.variables, pulled)
        explained = solve_triangular(self.factor, products, lower=True, check_finite=False)
        own = others @ pulled
        return own - explained.T @ explained, own, products


def laplace(
    sets: RiskSets, variables: Floats, variance: Floats, start: Floats, information: Floats | None = None
) -> Posterior:
    """Find the mode from `start`. `information`, of a fit nearby, guides the first steps.

    Forming the information is the costly part, so one serves several steps.
    """
    coef, eta = start, start @ variables
    at = expand(sets, eta)
    objective = at.loglik - coef @ (coef / variance) / 2
    for _ in range(_MOST_FACTORS):
        is_current = information is None
        if information is None:
            white = whiten(sets, at, variables)
            information = white_products(sets, white, white)
        precision = information.copy().T  # in LAPACK's order
        precision[np.diag_indices(len(variance))] += 1 / variance
        with all_cores(len(variance) ** 3 / 6):
            factor, failed = dpotrf(precision, lower=True, overwrite_a=True, clean=False)
        if failed:
            break
        for _ in range(_STEPS_PER_FACTOR + len(variance) // 100):
            gradient = variables @ at.residual - coef / variance
            step = _solved(factor, gradient)
            decrement = step @ gradient
            if is_current and decrement < 100 * _TOLERANCE:
                volume = np.log(factor.diagonal()).sum() + np.log(variance).sum() / 2
                return Posterior(sets, variables, variance, coef + step, at, information, factor, objective - volume)
            if decrement < _TOLERANCE:
                break
            move, is_current = step @ variables, False
            while True:
                at = expand(sets, eta + move)
                reached = at.loglik - (coef + step) @ ((coef + step) / variance) / 2
                if reached >= objective - 1e-12 * abs(objective) or not step.any():
                    break
                step, move = step / 2, move / 2
            coef, eta, objective = coef + step, eta + move, reached
        information = None
    raise CoxbenchError("The Bayesian Cox fit did not converge.")
