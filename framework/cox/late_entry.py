"""The likelihood's sums where patients enter late, so that risk sets shrink as well as grow along the walk.

The Hessian is then a difference of squares: −vᵀl″v = Σ μᵢ vᵢ² − Σ (the mean of v at each event)².
Arrays are in walking order, and what belongs to an event stands at that patient's position.
Each kernel takes `sets.until` as an argument, since numba compiles nothing that follows a test of one for None.
"""

import numpy as np

from coxbench.cox.algebra import Floats, kernel
from coxbench.cox.risk_sets import RiskSets, Until

_CANCELLED = 1e-6  # once a sum has fallen to this share of its peak, it is added up anew
_LEAST_LOG_WEIGHT = -300.0


@kernel
def weigh(sets: RiskSets, until: Until, eta: Floats, weight: Floats, inverse: Floats, afresh: Floats) -> float:
    """Returns l. Writes each weight, one over each event's total, and where the sums must be taken `afresh`."""
    if until is None:
        return np.nan
    size, peak, loglik, product = len(sets.order), -np.inf, 0.0, 1.0
    for i in range(size):
        weight[i] = eta[sets.order[i]] + sets.offset[i]
        peak = max(peak, weight[i])
    leaving, total, largest, start = np.zeros(size + 1), 0.0, 0.0, 0
    for i in range(size):
        value = max(weight[i] - peak, _LEAST_LOG_WEIGHT)
        weight[i], loglik, total = np.exp(value), loglik + sets.event[i] * value, total - leaving[i]
        if sets.opens[i]:
            total, largest, start = 0.0, 0.0, i
        elif total < _CANCELLED * largest:
            total, afresh[i] = 0.0, 1.0
            for j in range(start, i):
                total += weight[j] if until[j] > i else 0.0
            largest = total
        total += weight[i]
        largest = max(largest, total)
        leaving[until[i]] += weight[i]
        tied, of_tied = sets.closes[i], 0.0
        for k in range(i - tied + 1, i + 1 if sets.efron else 0):
            of_tied += weight[k]
        for r in range(tied):
            inverse[i - r] = 1.0 / (total - r / tied * of_tied)
            product *= inverse[i - r]
            if not 1e-100 < product < 1e100:
                loglik, product = loglik + np.log(product), 1.0
    return loglik + np.log(product)


@kernel
def exposure(sets: RiskSets, until: Until, amounts: Floats) -> Floats:
    """For each patient, the sum of the `amounts` of the events that it was at risk for."""
    if until is None:
        return amounts
    size = len(amounts)
    tails, own = np.zeros(size + 1), np.empty(size)
    for i in range(size - 1, -1, -1):
        tails[i] = tails[i + 1] + amounts[i]
    for i in range(size):
        own[i], tied = tails[i] - tails[until[i]], sets.closes[i]
        if tied > 1:
            shared = 0.0
            for r in range(tied):
                shared += amounts[i - r] * (1.0 - r / tied * sets.efron)
            for k in range(i - tied + 1, i + 1):
                own[k] = shared + tails[i + 1] - tails[until[k]]
    return own


@kernel
def centre(
    sets: RiskSets, until: Until, weight: Floats, inverse: Floats, afresh: Floats, root: Floats, variables: Floats
) -> Floats:
    """For each variable, `root` times it, and after that its mean at each event in turn.

    It is taken from its stratum's first value, so that a constant gives exact zeros.
    """
    if until is None:
        return variables
    size, order, opens, closes = len(sets.order), sets.order, sets.opens, sets.closes
    # Between two bounds, a sum only runs on.
    lists, event_count, tie_count, bound_count = np.empty((3, size + 1), np.int64), 0, 0, 0
    for i in range(size):
        lists[0, event_count] = lists[1, tie_count] = lists[2, bound_count] = i
        event_count, tie_count = event_count + (sets.event[i] > 0), tie_count + (closes[i] > 1)
        bound_count += opens[i] or afresh[i] > 0
    lists[2, bound_count] = size
    events, tied_ends, bounds = lists[0, :event_count], lists[1, :tie_count], lists[2, : bound_count + 1]
    out, change, values = np.empty((len(variables), size + len(events))), np.empty(size + 1), np.empty(size)
    for v in range(len(variables)):
        change[:], start, first = 0.0, 0, 0.0
        for b in range(len(bounds) - 1):
            low, total = bounds[b], 0.0
            if opens[low]:
                start, first = low, variables[v, order[low]]
            for j in range(start, low):
                total += values[j] if until[j] > low else 0.0
            change[low] = 0.0
            for i in range(np.uint32(low), np.uint32(bounds[b + 1])):
                value = variables[v, order[i]] - first
                out[v, i], values[i] = root[i] * value, weight[i] * value
                change[np.uint32(until[i])] -= values[i]
                total += values[i] + change[i]
                change[i] = total
        for end in tied_ends:
            of_tied = 0.0
            for k in range(end - closes[end] + 1, end + 1 if sets.efron else 0):
                of_tied += values[k]
            for r in range(1, closes[end]):
                change[end - r] = change[end] - r / closes[end] * of_tied
        for place in range(len(events)):
            out[v, np.uint32(size + place)] = change[np.uint32(events[place])] * inverse[np.uint32(events[place])]
    return out
