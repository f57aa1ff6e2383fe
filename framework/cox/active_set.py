"""The lasso on a small working set of variables, by Newton steps on those that are not zero.

The Cholesky factor of their Hessian is updated as variables come and go. It is rebuilt at the
current η only once its staleness has cost about as much as rebuilding.
"""

import numpy as np

from coxbench.cox.algebra import (
    Floats,
    Indices,
    add_scaled,
    combine,
    dot,
    extend_factor,
    kernel,
    shrink_factor,
    solve_factored,
)
from coxbench.cox.likelihood import Expansion, RiskSets, expand, hessian_product, whiten_into

_DAMPING = 1e-9  # keeps the factor of full rank when genes are duplicated or outnumber the patients
_MOST_STEPS = 2_000
_BLOCK = 96


@kernel
def minimise(
    sets: RiskSets,
    variables: Floats,
    l1: Floats,
    l2: Floats,
    coef: Floats,
    factor: Floats,
    size: int,
    factored_at: Expansion,
    waste: float,
    tolerance: float,
) -> tuple[Indices, Floats, Expansion, Expansion, float, bool]:
    """Minimise −l + Σ l1·|coef| + ½ Σ l2·coef², in place, until no KKT violation exceeds `tolerance`.

    `factor` covers the first `size` variables, with the Hessian at `factored_at`. Returns the variables
    that it covers now, η, the expansion there, the new `factored_at` and `waste`, and whether it converged.
    """
    count, patients = variables.shape
    members, inside = np.arange(count), np.zeros(count, np.bool_)
    inside[:size] = True
    slope, sign, eta = np.empty(count), np.empty(count), combine(coef, variables)
    at, previous = expand(sets, eta), np.inf
    for _ in range(_MOST_STEPS):
        worst, worst_outside = 0.0, 0.0
        for j in range(count):
            gradient = dot(variables[j], at.residual, patients) - l2[j] * coef[j]
            sign[j] = 1.0 if coef[j] > 0.0 or (coef[j] == 0.0 and gradient > 0.0) else -1.0
            slope[j] = gradient - l1[j] * sign[j]
            if coef[j] != 0.0 or l1[j] == 0.0:
                worst = max(worst, abs(slope[j]))
            else:
                worst_outside = max(worst_outside, slope[j] * sign[j])
        if max(worst, worst_outside) <= tolerance:
            return members[:size], eta, at, factored_at, waste, True

        if worst > previous / 20:  # count the extra steps that shrinking the violation twentyfold would take
            waste += np.log(20.0) / max(np.log(previous / worst), 0.4) - 1
        previous = max(worst, worst_outside)
        if waste > 0.5 + size / 40:
            factored_at, waste = at, 0.0
            _rebuild(sets, at, variables, l2, members, size, factor)
        for j in range(count):
            # Most violations that are no worse than the members' go away once the members have moved.
            violates = slope[j] * sign[j] > max(tolerance, 1.01 * worst, 0.3 * worst_outside)
            if not inside[j] and (violates or coef[j] != 0.0 or l1[j] == 0.0):
                product = hessian_product(sets, factored_at, variables[j])
                members[size], inside[j] = j, True
                for k in range(size + 1):
                    factor[size, k] = dot(variables[members[k]], product, patients)
                _close_row(factor, size, l2[j])
                size += 1

        step, size = _signed_step(factor, members, inside, size, coef, slope, sign, l1)
        move, length = combine(step, variables), 1.0
        add_scaled(eta, 1.0, move, patients)
        floor = at.loglik - 1e-13 * (1 + abs(at.loglik))
        while True:
            at, extra_penalty = expand(sets, eta), 0.0
            for j in range(count):
                change = length * step[j]
                extra_penalty += l1[j] * (abs(coef[j] + change) - abs(coef[j]))
                extra_penalty += l2[j] * change * (coef[j] + change / 2)
            if at.loglik - extra_penalty >= floor or length < 1e-12:
                break
            length, waste = length / 2, np.inf
            add_scaled(eta, -length, move, patients)
        add_scaled(coef, length, step, count)
    return members[:size], eta, at, factored_at, waste, False


@kernel
def _signed_step(
    factor: Floats,
    members: Indices,
    inside: np.ndarray,
    size: int,
    coef: Floats,
    slope: Floats,
    sign: Floats,
    l1: Floats,
) -> tuple[Floats, int]:
    """Follow the Newton step; a coefficient that would change sign stops at zero and leaves the factor."""
    step, remaining, right = np.zeros(len(coef)), 1.0, np.empty(size)
    while True:
        for k in range(size):
            right[k] = remaining * slope[members[k]]
        newton = solve_factored(factor, right, size)
        length, leaving = 1.0, -1
        for k in range(size):
            j = members[k]
            if l1[j] > 0.0 and newton[k] * sign[j] < 0.0 and -(coef[j] + step[j]) / newton[k] < length:
                length, leaving = max(-(coef[j] + step[j]) / newton[k], 0.0), k
        for k in range(size):
            step[members[k]] += length * newton[k]
        if leaving < 0:
            return step, size
        j = members[leaving]
        step[j], inside[j], remaining = -coef[j], False, remaining * (1.0 - length)
        shrink_factor(factor, leaving, size)
        size -= 1
        for k in range(leaving, size):
            members[k] = members[k + 1]


@kernel
def _rebuild(
    sets: RiskSets, at: Expansion, variables: Floats, l2: Floats, members: Indices, size: int, factor: Floats
) -> None:
    white = np.empty((size, len(sets.order)))
    for row in range(size):
        whiten_into(sets, at, variables[members[row]], white[row])
    for first in range(0, size, _BLOCK):  # only the lower triangle is needed
        last = min(first + _BLOCK, size)
        products = np.dot(white[first:last], white[:last].T)
        for row in range(first, last):
            for k in range(row + 1):
                factor[row, k] = products[row - first, k]
            _close_row(factor, row, l2[members[row]])


@kernel
def _close_row(factor: Floats, row: int, l2: float) -> None:
    factor[row, row] += _DAMPING * factor[row, row] + l2 + 1e-20
    extend_factor(factor, row, 0.0)
