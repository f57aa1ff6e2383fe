"""The lasso on a small working set of variables, by Newton steps on those that are not zero.

The Cholesky factor of their Hessian is updated as variables come and go. It is rebuilt at the
current η only once its staleness has cost about as much as rebuilding.
"""

from typing import NamedTuple

import numpy as np

from coxbench.cox.algebra import (
    Floats,
    Indices,
    add_scaled,
    dot,
    extend_factor,
    kernel,
    shrink_factor,
    solve_factored,
)
from coxbench.cox.likelihood import Expansion, expand, hessian_product
from coxbench.cox.risk_sets import RiskSets

_DAMPING = 1e-9  # keeps the factor of full rank when genes are duplicated or outnumber the patients
_MOST_STEPS = 2_000
_BLOCK = 16
_WANTED_GAIN = 20.0  # the factor by which a step on a fresh Cholesky factor shrinks the violation
_LEAST_PROGRESS = 0.4  # the log gain credited to a step that stalls, so that one such step forces no rebuild
_CLEARLY_WORSE = 1.01  # than the members' worst violation, for an outsider to join


class WorkingSet(NamedTuple):
    """The clinical variables, then the `chosen` rows of `genes`."""

    clinical: Floats
    genes: Floats
    chosen: Indices


@kernel
def minimise(
    sets: RiskSets,
    working: WorkingSet,
    l1: Floats,
    l2: Floats,
    coef: Floats,
    eta: Floats,
    factor: Floats,
    size: int,
    factored_at: Expansion,
    waste: float,
    tolerance: float,
) -> tuple[Indices, Floats, Expansion, Expansion, float, bool]:
    """Minimise −l + Σ l1·|coef| + ½ Σ l2·coef², in place, until no KKT violation exceeds `tolerance`.

    `eta` belongs to `coef`. `factor` covers the first `size` variables, with the Hessian at `factored_at`.
    Returns the variables that it covers now, η, the expansion there, the new `factored_at` and `waste`,
    and whether it converged.
    """
    count, patients = len(coef), len(eta)
    members, inside = np.arange(count), np.zeros(count, np.bool_)
    inside[:size] = True
    slope, sign, eta = np.empty(count), np.empty(count), eta.copy()
    at, previous = expand(sets, eta), np.inf
    for _ in range(_MOST_STEPS):
        worst, worst_outside = 0.0, 0.0
        for j in range(count):
            gradient = dot(_variable(working, j), at.residual, patients) - l2[j] * coef[j]
            sign[j] = 1.0 if coef[j] > 0.0 or (coef[j] == 0.0 and gradient > 0.0) else -1.0
            slope[j] = gradient - l1[j] * sign[j]
            if coef[j] != 0.0 or l1[j] == 0.0:
                worst = max(worst, abs(slope[j]))
            else:
                worst_outside = max(worst_outside, slope[j] * sign[j])
        if max(worst, worst_outside) <= tolerance:
            return members[:size], eta, at, factored_at, waste, True

        if worst > previous / _WANTED_GAIN:  # count the extra steps that the wanted gain would take
            waste += np.log(_WANTED_GAIN) / max(np.log(previous / worst), _LEAST_PROGRESS) - 1
        previous = max(worst, worst_outside)
        factored = size
        if waste > 0.5 + size / 16:  # about the cost of a rebuild, in steps
            factored_at, waste, factored = at, 0.0, 0
        for j in range(count):
            # Most violations that are no worse than the members' go away once the members have moved.
            violates = slope[j] * sign[j] > max(tolerance, _CLEARLY_WORSE * worst)
            if not inside[j] and (violates or coef[j] != 0.0 or l1[j] == 0.0):
                members[size], inside[j] = j, True
                size += 1
        _admit(sets, factored_at, working, l2, members, factored, size, factor)

        step, size = _signed_step(factor, members, inside, size, coef, slope, sign, l1)
        move, length = np.zeros(patients), 1.0
        for j in range(count):
            if step[j] != 0.0:
                add_scaled(move, step[j], _variable(working, j), patients)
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
def _admit(
    sets: RiskSets,
    at: Expansion,
    working: WorkingSet,
    l2: Floats,
    members: Indices,
    first: int,
    size: int,
    factor: Floats,
) -> None:
    """Extend the factor by the members from `first` on. A block of them shares one pass over the others."""
    for start in range(first, size, _BLOCK):
        stop = min(start + _BLOCK, size)
        pulled = [hessian_product(sets, at, _variable(working, members[row])) for row in range(start, stop)]
        for k in range(0, stop, 2):
            next_k = min(k + 1, stop - 1)
            first_other, second_other = _variable(working, members[k]), _variable(working, members[next_k])
            for row in range(start, stop, 4):
                a, b, c, d = row, min(row + 1, stop - 1), min(row + 2, stop - 1), min(row + 3, stop - 1)
                rows = pulled[a - start], pulled[b - start], pulled[c - start], pulled[d - start]
                with_first, with_second = _eight_products(rows, first_other, second_other)
                factor[a, k], factor[b, k], factor[c, k], factor[d, k] = with_first
                factor[a, next_k], factor[b, next_k], factor[c, next_k], factor[d, next_k] = with_second
        for row in range(start, stop):
            factor[row, row] += _DAMPING * factor[row, row] + l2[members[row]] + 1e-20
            extend_factor(factor, row, 0.0)


@kernel
def _eight_products(rows: tuple[Floats, ...], x: Floats, y: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Four rows times two vectors. Each value is loaded once, where BLAS would first copy the scattered genes."""
    a, b, c, d = rows
    ax = bx = cx = dx = ay = by = cy = dy = 0.0
    for i in range(len(x)):
        ax, bx, cx, dx = ax + a[i] * x[i], bx + b[i] * x[i], cx + c[i] * x[i], dx + d[i] * x[i]
        ay, by, cy, dy = ay + a[i] * y[i], by + b[i] * y[i], cy + c[i] * y[i], dy + d[i] * y[i]
    return (ax, bx, cx, dx), (ay, by, cy, dy)


@kernel
def _variable(working: WorkingSet, j: int) -> Floats:
    fixed = len(working.clinical)
    return working.clinical[j] if j < fixed else working.genes[working.chosen[j - fixed]]
