"""What a hazard ratio compares: a unit of a plain term, or two readable values of a covariate."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from coxbench.cox.algebra import Floats
from coxbench.data.formula import columns_of
from coxbench.models.clinical.encoding import ClinicalEncoding

_FEW_VALUES, _POINTS, _MOST_SETTINGS = 6, 60, 12


class Contrast(NamedTuple):
    """`change` is that of the standardised variables. A point of a curve has no `term`, but a `place` on it."""

    term: Any
    change: Floats
    place: tuple[Any, str, float, Any] | None = None  # the covariate, the others' setting, its value and reference


def contrasts_of(encoding: ClinicalEncoding, X: pd.DataFrame) -> Iterator[Contrast]:
    """Where a covariate has a curve, an interaction or several terms, no one coefficient is its effect."""
    uses = Counter(name for term in encoding.terms for name in columns_of([term]))
    involved = [term for term in encoding.terms if len(term) > 1 or term[0].knots]
    entangled = {*columns_of(involved), *(name for name, count in uses.items() if count > 1)}
    units, done = np.diag(1 / encoding.scale), set[Any]()
    for term, found in zip(encoding.terms, encoding.rows, strict=True):
        names = columns_of([term])
        for name in (name for name in names if name in entangled - done):
            done.add(name)
            yield from _comparisons(encoding, X, name)
        if entangled.isdisjoint(names) or (len(names) > 1 and not any(variable.knots for variable in term)):
            yield from (Contrast(encoding.names[row], units[row]) for row in found.rows)


def _comparisons(encoding: ClinicalEncoding, X: pd.DataFrame, name: Any) -> Iterator[Contrast]:
    values = {other: levels or _round_values(X[other]) for other, levels in encoding.levels.items()}
    partners = [other for other in columns_of(t for t in encoding.terms if name in columns_of([t])) if other != name]
    (reference, *others), is_factor = values[name], bool(encoding.levels[name])
    grid = [] if is_factor else np.linspace(X[name].quantile(0.025), X[name].quantile(0.975), _POINTS).tolist()
    settings = product(*(encoding.levels[other] or values[other][:1] for other in partners))
    for setting in (dict(zip(partners, found, strict=True)) for found in islice(settings, _MOST_SETTINGS)):
        fixed = {other: found[0] for other, found in values.items()} | setting
        z = encoding.apply(pd.DataFrame(fixed | {name: [reference, *others, *grid]})).T
        at = ", ".join(f"{other}={_spelt(value)}" for other, value in setting.items())
        for value, change in zip(others, z[1:] - z[0], strict=False):
            compared = f"{name}={_spelt(value)}" + f" vs {_spelt(reference)}" * (not is_factor)
            yield Contrast(compared + f", at {at}" * bool(at), change)
        for value, change in zip(grid, z[1 + len(others) :] - z[0], strict=True):
            yield Contrast(None, change, (name, at, value, reference))


def _round_values(column: pd.Series) -> list[Any]:
    """A few within the usual range. The one nearest to the median, which is the reference, comes first."""
    values, (low, median, high) = column.dropna().unique(), column.quantile([0.025, 0.5, 0.975])
    if len(values) > _FEW_VALUES:
        ticks = np.array(MaxNLocator(_FEW_VALUES, steps=[1, 2, 5, 10]).tick_values(low, high)).round(12)
        values = np.union1d(ticks[(low <= ticks) & (ticks <= high)], [] if low < high else [low])
    ordered = sorted(values.tolist())
    return list(dict.fromkeys([min(ordered, key=lambda value: abs(value - median)), *ordered]))


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:g}"
