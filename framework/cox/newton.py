"""Newton's method for a Cox model on a few variables."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coxbench.cox.algebra import Floats, add_scaled, combine, dot, dots_into, extend_factor, kernel, solve_factored
from coxbench.cox.likelihood import expand, whiten
from coxbench.cox.risk_sets import RiskSets

# Of the Newton decrement. The last step is still taken, which leaves about this error in the coefficients.
EXACT = 1e-9


class CoxFit(NamedTuple):
    coef: Floats
    eta: Floats
    loglik: float
    objective: float  # the log likelihood less the prior's penalty
    information: Floats  # the prior's included
    diverged: bool  # the likelihood only approaches `loglik`, as some coefficient grows without bound


@kernel
def newton(sets: RiskSets, variables: Floats, precision: Floats, start: Floats, tolerance: float) -> CoxFit:
    """Maximise l − ½ Σ precision·coef² from `start`.

    A variable that is constant, or collinear with earlier ones, keeps its starting coefficient.
    """
    count, patients = variables.shape
    coef, eta = start.copy(), combine(start, variables)
    information, factor, gradient = np.empty((count, count)), np.empty((count, count)), np.empty(count)
    at, rounding = expand(sets, eta), np.empty(count)
    for j in range(count):
        rounding[j] = 1e-22 * dot(variables[j], variables[j], patients)
    objective, diverged = at.loglik - _penalty(precision, coef), True
    for _ in range(100):
        white = whiten(sets, at, variables)
        dots_into(gradient, variables, at.residual, count, patients)
        for j in range(count):
            gradient[j] -= precision[j] * coef[j]
            _white_dots(factor[j], white, j, len(sets.order))
            factor[j, j] += precision[j]
            for k in range(j + 1):
                information[j, k] = information[k, j] = factor[j, k]
            extend_factor(factor, j, 1e-13 * information[j, j] + rounding[j])
        step = solve_factored(factor, gradient, count)
        move, decrement = combine(step, variables), dot(step, gradient, count)
        # A longer step could leap so far along a direction of separation that it looked flat.
        stride = _spread(sets, move)
        length = min(1.0, max(4.0, _spread(sets, eta)) / stride)
        add_scaled(coef, length, step, count)
        add_scaled(eta, length, move, patients)
        if decrement < tolerance:
            # Under separation the gain dies away while the steps stay as long as ever.
            objective, diverged = objective + decrement / 2, stride > 0.1
            break
        while True:
            at = expand(sets, eta)
            reached = at.loglik - _penalty(precision, coef)
            if reached >= objective - 1e-13 * abs(objective) or length < 1e-12:
                break
            length /= 2
            add_scaled(coef, -length, step, count)
            add_scaled(eta, -length, move, patients)
        objective = reached
    return CoxFit(coef, eta, objective + _penalty(precision, coef), objective, information, diverged)


@kernel
def _white_dots(out: Floats, white: Floats, row: int, patients: int) -> None:
    dots_into(out, white, white[row], row + 1, patients)
    for k in range(row + 1):
        for i in range(patients, white.shape[1]):
            out[k] -= white[k, i] * white[row, i]


@kernel
def _penalty(precision: Floats, coef: Floats) -> float:
    total = 0.0
    for j in range(len(coef)):
        total += precision[j] * coef[j] ** 2 / 2
    return total


@kernel
def _spread(sets: RiskSets, values: Floats) -> float:
    low, high = np.inf, -np.inf
    for row in sets.order:
        low, high = min(low, values[row]), max(high, values[row])
    return high - low


def fit_cox(sets: RiskSets, variables: ArrayLike, prior: float | Floats = 0.0, start: Floats | None = None) -> CoxFit:
    """Fit variables × patients. `prior` is the precision of a normal prior, for all or for each."""
    variables = np.require(np.atleast_2d(variables), float, ["C", "W"])
    zeros = np.zeros(len(variables))
    return newton(sets, variables, zeros + prior, zeros if start is None else start, EXACT)
