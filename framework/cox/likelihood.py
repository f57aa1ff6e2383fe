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
from coxbench.cox.algebra import Floats, dot, exponentiate, kernel
from coxbench.cox.late_entry import centre, exposure, weigh
from coxbench.cox.risk_sets import RiskSets

_LARGEST_LOG_WEIGHT = 30.0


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
    """Evaluate at η. Weights are taken relative to a recent large one, so no η overflows.

    The slow operations have loops of their own, which the compiler can vectorise.
    """
    order, event, opens, closes, efron = sets.order, sets.event, sets.opens, sets.closes, sets.efron
    size = len(order)
    work, residual = np.zeros((6, size)), np.zeros(len(eta))
    share, keep, draws, link, root, totals = work[0], work[1], work[2], work[3], work[4], work[5]
    if sets.until is not None:
        loglik, exposures = weigh(sets, sets.until, eta, share, keep, link), exposure(sets, sets.until, keep)
        for i in range(size):
            expected = share[i] * max(exposures[i], 0.0)
            residual[order[i]], root[i] = event[i] - expected, np.sqrt(expected)
        return Expansion(loglik, residual, share, keep, root, link)
    loglik, product, total, peak = 0.0, 1.0, 0.0, 0.0
    for i in range(size):
        value = eta[order[i]] + sets.offset[i]
        if opens[i] or value > peak + _LARGEST_LOG_WEIGHT:
            keep[i], peak = -np.inf if opens[i] else peak - value, value
        share[i] = value - peak
        loglik += event[i] * value - closes[i] * peak
    exponentiate(share)
    for i in range(size):
        if keep[i] < 0.0:
            total *= np.exp(keep[i])
        keep[i] = total
        totals[i] = total = total + share[i]
    for i in range(size):
        inverse = 1.0 / totals[i]
        share[i], keep[i] = share[i] * inverse, keep[i] * inverse

    exposed = 0.0
    for i in range(size - 1, -1, -1):
        tied, survivors = closes[i], 1.0
        product *= totals[i] if tied else 1.0
        if tied > 1 or product > 1e200:  # one logarithm serves many events
            loglik, product = loglik - np.log(product) - max(tied - 1, 0) * np.log(totals[i]), 1.0
        if efron and tied > 1:  # the r-th risk set is a mixture of those without the tied events and with them
            for k in range(i - tied + 1, i + 1):
                survivors *= keep[k]
            for r in range(1, tied):
                remaining = 1.0 - r / tied * (1.0 - survivors)
                mixture = r / tied * survivors / remaining
                draws[i] -= mixture
                draws[max(i - tied, 0)] += mixture
                link[i] += mixture * (1.0 - mixture)
                product *= remaining
                if product < 1e-200:
                    loglik, product = loglik - np.log(product), 1.0
        exposed += draws[i] + tied
        expected = share[i] * exposed
        residual[order[i]], root[i] = event[i] - expected, expected * keep[i]
        exposed *= keep[i]
    for i in range(size):
        root[i] = np.sqrt(root[i])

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
    return likelihood_at(sets, np.require(eta, float, ["C", "W"]))


@kernel
def likelihood_at(sets: RiskSets, eta: Floats) -> float:
    """Handing a whole expansion to Python takes longer than computing it."""
    return expand(sets, eta).loglik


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
    return products - cores.product(left[:, size:], right[:, size:].T) if sets.until is not None else products


@kernel
def whiten(sets: RiskSets, at: Expansion, variables: Floats) -> Floats:
    """L applied to each row, in walking order. The `white_products` of the result are the variables' information."""
    order, share, keep, root = sets.order, at.share, at.keep, at.root
    if sets.until is not None:
        return centre(sets, sets.until, share, keep, at.link, root, variables)
    out = np.empty((len(variables), len(order)))
    for j in range(0, len(variables), 2):  # two means at once, since each step waits for the last
        k, mean, other = min(j + 1, len(variables) - 1), 0.0, 0.0
        for i in range(len(order)):
            first, second, weight, kept, joining = (
                variables[j, order[i]],
                variables[k, order[i]],
                root[i],
                keep[i],
                share[i],
            )
            out[j, i], out[k, i] = weight * (first - mean), weight * (second - other)
            mean, other = kept * mean + joining * first, kept * other + joining * second
    for j in range(len(variables) if sets.efron else 0):
        _couple_ties(sets.closes, at.link, out[j])
    return out


@kernel
def hessian_product(sets: RiskSets, at: Expansion, variable: Floats) -> Floats:
    """−l″ times a vector."""
    order, share, root = sets.order, at.share, at.root
    white, out, carried = whiten(sets, at, variable[None, :])[0], np.zeros(len(variable)), 0.0
    if sets.until is not None:
        amounts, place = np.zeros(len(order)), len(order)
        for i in range(len(order)):
            if sets.event[i]:
                amounts[i], place = at.keep[i] * white[place], place + 1
        for i, exposed in enumerate(exposure(sets, sets.until, amounts)):
            out[order[i]] = root[i] * white[i] - share[i] * exposed
        return out
    if sets.efron:
        _couple_ties(sets.closes, at.link, white)
    for i in range(len(order) - 1, -1, -1):
        out[order[i]] = value = root[i] * white[i] + share[i] * carried
        carried -= value
    return out
