"""The flexible clinical model that the genes must beat, and outcomes drawn under it."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from coxbench.cox.algebra import Floats, beyond
from coxbench.cox.dealing import deal, refitted_residuals
from coxbench.cox.newton import fit_cox
from coxbench.cox.splines import curve_terms, knots_of
from coxbench.data.outcome import Outcome, risk_sets_of, with_fields
from coxbench.data.schema import Schema
from coxbench.models.clinical.encoding import ClinicalEncoding
from coxbench.models.preparation import standardise

_MOST_CODED_LEVELS = 5
_PATIENTS_A_TERM = 3
_PATIENTS_A_KNOT, _MOST_KNOTS = 42, 15
_PILED = 0.15  # a share of the patients at the lowest value, as with no positive nodes, earns it a term
_PRIOR = 1.0  # the precision of a standardised coefficient, as in the remedy for separation
_BEND_PRIOR = 4.0  # of a term that only bends a line
_PLAINLY = 0.01  # for all numeric covariates together


class NullModel:
    """A factor, and a number with few values, has a level each. Any other is a spline. A formula adds its terms.

    variables: terms × patients, standardised.
    adjusters: those, and in a large cohort finer splines. A gene that is freed of them has no part in a curve that
        the model misses.
    terms: for each covariate, its `form`, `df`, and the likelihood-ratio `p_curved` of its departure from a line.
    """

    def __init__(
        self, table: pd.DataFrame, schema: Schema, y: Outcome, ties: str, studies: np.ndarray | None = None
    ) -> None:
        encoding, lines = ClinicalEncoding.learn(table, schema.covariates)
        numbers = {term.name: lines[term.rows[0]] for term in encoding.rows if not term.is_factor}
        if schema.formula:
            lines = np.concatenate(
                [lines, beyond(lines, ClinicalEncoding.learn(table, schema.covariates, schema.formula)[1])]
            )
        if studies is not None and len(lines):  # a covariate may weigh differently in each
            members = [studies == study for study in np.unique(studies)]
            within = np.concatenate([(lines - lines[:, own].mean(axis=1, keepdims=True)) * own for own in members])
            lines = np.concatenate([lines, beyond(np.concatenate([lines, members]), within)])
        for knots in (4, 3, 0):
            bends = {name: _bends(values, knots) for name, values in numbers.items()}
            if len(lines) + sum(map(len, bends.values())) <= min(len(y) / _PATIENTS_A_TERM, y["event"].sum()):
                break
        self.sets, self.variables = risk_sets_of(y, ties), np.concatenate([lines, *bends.values()])
        self._precision = np.where(np.arange(len(self.variables)) < len(lines), _PRIOR, _BEND_PRIOR)
        self._fit = fit_cox(self.sets, self.variables, self._precision)
        self._censoring = fit_cox(
            risk_sets_of(with_fields(y, event=~y["event"], competing=None)), self.variables, self._precision
        )
        finer = min(len(y) // _PATIENTS_A_KNOT, _MOST_KNOTS, len(y) // 10 // max(len(numbers), 1))
        splines = (curve_terms(values, knots_of(values, finer)) for values in numbers.values() if finer > 4)
        self.adjusters = np.concatenate([self.variables, *splines])
        owners = np.repeat([-1, *range(len(bends))], [len(lines), *map(len, bends.values())])
        curved = {name: self._p_without(owners == place) for place, name in enumerate(bends) if len(bends[name])}
        rows = [
            (name, _form(numbers.get(name), name in curved), len(own) + len(bends.get(name, ())), curved.get(name))
            for name, own, *_ in encoding.rows
        ]
        self.terms = pd.DataFrame(rows, columns=["covariate", "form", "df", "p_curved"]).astype({"p_curved": float})
        self.terms["curved"] = self.terms["p_curved"] < _PLAINLY / max(len(curved), 1)

    def _p_without(self, dropped: np.ndarray) -> float:
        straight = fit_cox(self.sets, self.variables[~dropped], self._precision[~dropped])
        return float(chdtrc(dropped.sum(), max(2 * (self._fit.loglik - straight.loglik), 0)))

    def observed(self) -> tuple[Floats, Floats]:
        """The martingale residuals and expected events, each 1 × patients."""
        return refitted_residuals(self.sets, self.sets.order[None], self.variables, self._precision, self._fit)

    def draws(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """The same for outcomes on which the genes have no bearing, each draws × patients."""
        orders = deal(self.sets, self._fit.eta, self._censoring.eta, count, random)
        return refitted_residuals(self.sets, orders, self.variables, self._precision, self._fit)


def _bends(values: Floats, knots: int) -> Floats:
    """The terms beyond a straight line, made uncorrelated with it and with each other."""
    levels = np.unique(values)
    if not knots or len(levels) < 3:
        return np.zeros((0, len(values)))
    is_coded = len(levels) <= _MOST_CODED_LEVELS and knots == 4
    terms = values == levels[2:, None] if is_coded else curve_terms(values, knots_of(values, knots))
    if not is_coded and len(levels) > knots and (values == levels[0]).mean() > _PILED:
        terms = np.vstack([terms, values == levels[0]])
    bends = np.linalg.qr(np.vstack([np.ones(len(values)), values, terms]).T)[0].T[2:].copy()
    standardise(bends)
    return bends


def _form(values: Floats | None, bends: bool) -> str:
    if values is None or not bends:
        return "factor" if values is None else "linear"
    return "a level for each value" if len(np.unique(values)) <= _MOST_CODED_LEVELS else "spline"
