"""Splines in Harrell's form: a number stays itself, and gains terms that bend it."""

import numpy as np

from coxbench.cox.algebra import Floats


def knots_of(values: Floats, count: int = 4) -> Floats:
    """At the usual quantiles, or among the distinct values where ties join those. Empty if there can be no curve."""
    distinct = np.unique(values)
    if len(distinct) <= count:
        return distinct if len(distinct) > 2 else distinct[:0]
    quantiles = np.linspace(0.1, 0.9, 3) if count == 3 else np.linspace(0.05, 0.95, count)
    knots = np.unique(np.quantile(values, quantiles))
    return knots if len(knots) > 2 else np.quantile(distinct, quantiles)


def curve_terms(values: Floats, knots: Floats) -> Floats:
    """Terms × patients. Each is 0 below its knot, and straight beyond the last."""
    if not len(knots):
        return np.zeros((0, len(values)))
    cubes = np.maximum(values - knots[:, None], 0) ** 3
    slopes = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    return (slopes[:-1] - slopes[-1]) / (knots[-1] - knots[0])


def power_terms(values: Floats, knots: Floats, degree: int) -> Floats:
    """Terms × patients, which with the number span its B-splines. With only the outer knots, its polynomials."""
    if not len(knots):
        return np.zeros((0, len(values)))
    middle, reach = (knots[-1] + knots[0]) / 2, (knots[-1] - knots[0]) / 2
    powers = ((values - middle) / reach) ** np.arange(2, degree + 1)[:, None]
    return np.concatenate([powers, (np.maximum(values - knots[1:-1, None], 0) / reach) ** degree])
