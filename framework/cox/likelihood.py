"""The Cox log partial likelihood l(η), with its gradient and Hessian in O(n).

Walking from the last time to the first, a risk set is the previous one plus one patient, so its
weighted mean and variance follow Welford's recursion. That gives an exact square root of the
Hessian, −l″ = LᵀL, where (Lv)ᵢ = rootᵢ · (vᵢ − the mean of v before patient i joined).
docs/numerics.md derives it. Under late entry Lv has a further entry for each event, whose square counts
negatively, so whitened variables are multiplied by `white_dot` or `white_products` alone.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coxbench.cox import cores
from coxbench.cox.algebra import Floats, dot, kernel
from coxbench.cox.late_entry import centre, exposure, weigh
from coxbench.cox.risk_sets import RiskSets


class Expansion(NamedTuple):
    """l and its derivatives at one η. Under late entry, `share`, `keep` and `link` are what `weigh` writes."""

    loglik: float
    residual: Floats  # the gradient: events minus expected events, aligned with η
    share: Floats  # in walking order: a patient's share of the risk set on joining it
    keep: Floats  # 1 − share
    root: Floats
    link: Floats  # Efron's rule couples tied events, by I + link linkᵀ for each time


@kernel
def expand(sets: RiskSets, eta: Floats) -> Expansion:
    """Evaluate at η. Weights are taken relative to the largest so far, so no η overflows."""
    order, event, opens, closes, efron = sets.order, sets.event, sets.opens, sets.closes, sets.efron
    size = len(order)
    work = np.zeros((5, size))
    share, keep, draws, link, root = work[0], work[1], work[2], work[3], work[4]
    if len(sets.until):
        loglik, residual = weigh(sets, eta, share, keep, link), np.zeros(len(eta))
        for i, exposed in enumerate(exposure(sets, keep)):
            expected = share[i] * max(exposed, 0.0)
            residual[order[i]], root[i] = event[i] - expected, np.sqrt(expected)
        return Expansion(loglik, residual, share, keep, root, link)
    loglik, product, total, peak = 0.0, 1.0, 0.0, 0.0
    for i in range(size):
        value = eta[order[i]] + sets.offset[i]
        if opens[i]:
            total, peak = 0.0, value
        weight = np.exp(-abs(value - peak))
        if value > peak:
            total, peak, weight = total * weight, value, 1.0
        inverse = 1.0 / (total + weight)
        share[i], keep[i] = weight * inverse, total * inverse
        total += weight
        loglik += event[i] * value - closes[i] * peak
        draws[i] = tied = closes[i]
        # Efron's r-th risk set is a mixture of the one without the tied events and the one with them.
        survivors = 1.0
        if efron:
            for k in range(i - tied + 1, i + 1):
                survivors *= keep[k]
        for r in range(tied):
            remaining = 1.0
            if efron and r > 0:
                remaining -= r / tied * (1.0 - survivors)
                mixture = r / tied * survivors / remaining
                draws[i] -= mixture
                draws[max(i - tied, 0)] += mixture
                link[i] += mixture * (1.0 - mixture)
            product *= total * remaining
            if not 1e-200 < product < 1e200:  # one logarithm serves many events
                loglik, product = loglik - np.log(product), 1.0

    residual, exposed = np.zeros(len(eta)), 0.0
    for i in range(size - 1, -1, -1):
        exposed += draws[i]
        expected = share[i] * exposed
        residual[order[i]] = event[i] - expected
        root[i] = np.sqrt(expected * keep[i])
        exposed *= keep[i]

    for i in range(size if efron else 0):
        if link[i] > 0.0:
            between, norm = np.sqrt(link[i]), 1.0
            for k in range(i - closes[i] + 1, i + 1):
                link[k] = between * share[k] / root[k] if root[k] > 0.0 else 0.0
                norm += link[k] ** 2
            for k in range(i - closes[i] + 1, i + 1):
                link[k] /= np.sqrt(1.0 + np.sqrt(norm))
    return Expansion(loglik - np.log(product), residual, share, keep, root, link)


def log_likelihood(sets: RiskSets, eta: ArrayLike) -> float:
    return expand(sets, np.require(eta, float, ["C", "W"])).loglik


@kernel
def likelihood_beyond(whole: RiskSets, part: RiskSets, eta: Floats) -> float:
    """What the patients outside `part` add to l."""
    return expand(whole, eta).loglik - expand(part, eta).loglik


@kernel
def _couple_ties(closes: NDArray[np.int64], link: Floats, values: Floats) -> None:
    for i in range(len(closes)):
        if closes[i] > 1:
            total = 0.0
            for k in range(i - closes[i] + 1, i + 1):
                total += link[k] * values[k]
            for k in range(i - closes[i] + 1, i + 1):
                values[k] += link[k] * total


@kernel
def white_dot(patients: int, left: Floats, right: Floats) -> float:
    """`patients` is the number in the risk sets."""
    product = dot(left, right, patients)
    for i in range(np.uint32(patients), np.uint32(len(left))):
        product -= left[i] * right[i]
    return product


def white_products(sets: RiskSets, left: Floats, right: Floats) -> Floats:
    size = len(sets.order)
    products = cores.product(left[:, :size], right[:, :size].T)
    return products - cores.product(left[:, size:], right[:, size:].T) if len(sets.until) else products


@kernel
def whiten(sets: RiskSets, at: Expansion, variables: Floats) -> Floats:
    """L applied to each row, in walking order. The `white_products` of the result are the variables' information."""
    order, share, keep, root = sets.order, at.share, at.keep, at.root
    if len(sets.until):
        return centre(sets, share, keep, at.link, root, variables)
    out = np.empty((len(variables), len(order)))
    for j in range(len(variables)):
        mean = 0.0
        for i in range(len(order)):
            value = variables[j, order[i]]
            out[j, i] = root[i] * (value - mean)
            mean = keep[i] * mean + share[i] * value  # in this form a step waits for one multiply-add only
    for j in range(len(variables) if sets.efron else 0):
        _couple_ties(sets.closes, at.link, out[j])
    return out


@kernel
def hessian_product(sets: RiskSets, at: Expansion, variable: Floats) -> Floats:
    """−l″ times a vector."""
    order, share, root = sets.order, at.share, at.root
    white, out, carried = whiten(sets, at, variable[None, :])[0], np.zeros(len(variable)), 0.0
    if len(sets.until):
        amounts, place = np.zeros(len(order)), len(order)
        for i in range(len(order)):
            if sets.event[i]:
                amounts[i], place = at.keep[i] * white[place], place + 1
        for i, exposed in enumerate(exposure(sets, amounts)):
            out[order[i]] = root[i] * white[i] - share[i] * exposed
        return out
    if sets.efron:
        _couple_ties(sets.closes, at.link, white)
    for i in range(len(order) - 1, -1, -1):
        out[order[i]] = value = root[i] * white[i] + share[i] * carried
        carried -= value
    return out
