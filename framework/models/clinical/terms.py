"""A clinical model's terms: which there are, where their knots lie, and the variables that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from coxbench.cox.algebra import Floats
from coxbench.cox.splines import curve_terms, knots_of, power_terms
from coxbench.data.formula import Formula, Term, Value, Variable, columns_of
from coxbench.errors import CoxbenchError

_POWERS = ("bs", "poly")


def terms_of(covariates: Sequence[Any], formula: Formula | None, curved: Sequence[Any] = ()) -> list[Term]:
    """The formula's terms in these covariates, each covariate that it leaves out, and a spline for the `curved`."""
    terms = [term for term in (formula.terms if formula else ()) if set(columns_of([term])) <= set(covariates)]
    named = columns_of(terms)
    terms = sorted([*terms, *((Variable.of(name),) for name in covariates if name not in named)], key=len)
    for line in map(Variable.of, curved):
        spline = (replace(line, curve="rcs", df=3),)
        if not any(len(term) == 1 and term[0].curve and columns_of([term]) == [line.label] for term in terms):
            terms = [spline if term == (line,) else term for term in terms] + [spline] * ((line,) not in terms)
    # A spline holds its straight line. As in R, a factor has every level where the rest of its term is not a term.
    terms = [term for term in terms if not any(_holds(other, term) for other in terms if other != term)]
    return [
        tuple(
            replace(variable, every_level=True)
            if (rest := tuple(other for other in term if other != variable))
            and not any(_holds(other, rest) for other in terms)
            else variable
            for variable in term
        )
        for term in terms
    ]


def _holds(term: Term, other: Term) -> bool:
    """Whether `term` spans `other`."""
    lines = [Variable(variable.label, variable.expression) for variable in term]
    return len(term) == len(other) and all(variable in (*term, *lines) for variable in other)


def with_knots(variable: Variable, covariates: Mapping[Any, Value], ids: pd.Index) -> Variable:
    """`cr` has formulaic's knots, `ns` and `bs` have R's, and `rcs` has Harrell's."""
    if not variable.curve:
        return variable
    values, kind, knots = np.asarray(variable.value(covariates, ids)), variable.curve, np.array(variable.knots)
    if len(knots) and not ((values.min() < knots) & (knots < values.max())).any():
        raise CoxbenchError(
            f"No knot of {variable.label} lies between its least and greatest value, {values.min():.4g} and "
            f"{values.max():.4g}. Give knots in its unit."
        )
    if kind == "rcs":
        knots = knots if len(knots) else knots_of(values, variable.df + 1)
    elif not len(knots):
        spans = max(variable.df - (variable.degree - 1) * (kind in _POWERS), 1)
        knots = np.quantile(np.unique(values) if kind == "cr" else values, np.linspace(0, 1, spans + 1))
    else:
        knots = np.append(knots, [values.min(), values.max()])
    knots = np.unique(knots)
    return replace(variable, knots=tuple(knots.tolist()) if len(knots) > 2 - (kind in _POWERS) else ())


def variables_of(term: Term, covariates: Mapping[Any, Value], ids: pd.Index) -> dict[Any, Floats]:
    """By name, as in `age`, `age'` for a bend, `stage=II` and `age:stage=II`."""

    def products(left: dict[Any, Floats], right: dict[Any, Floats]) -> dict[Any, Floats]:
        return {f"{a}:{b}": first * second for b, second in right.items() for a, first in left.items()}

    return reduce(products, (_variables(variable, variable.value(covariates, ids)) for variable in term))


def _variables(variable: Variable, value: Value) -> dict[Any, Floats]:
    if isinstance(value, dict):
        return {f"{variable.label}={level}": share for level, share in list(value.items())[not variable.every_level :]}
    knots = np.array(variable.knots)
    bends = power_terms(value, knots, variable.degree) if variable.curve in _POWERS else curve_terms(value, knots)
    return {variable.label: value} | {str(variable.label) + "'" * marks: bend for marks, bend in enumerate(bends, 1)}
