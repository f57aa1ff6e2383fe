"""What is in a model: its gene weights, and hazard ratios with and without the gene score."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from coxbench.cox.algebra import Floats
from coxbench.cox.newton import CoxFit, fit_cox
from coxbench.cox.proportionality import proportional_hazards
from coxbench.data.cohort import Cohort
from coxbench.data.outcome import Outcome, risk_sets_of
from coxbench.final.checks.scale import mean_and_deviation
from coxbench.final.final_model import FinalModel, linear_part
from coxbench.metrics import kaplan_meier
from coxbench.models.preparation import ClinicalEncoding

GENE_SCORE = "gene score"
FINAL, CLINICAL, PREVALIDATED = "final", "clinical", "pre-validated"

# Two patients in different folds each help to score the other, so their chance agreement counts twice.
_PREVALIDATED_VARIANCE = 2
_RATIO_COLUMNS = ["fit", "term", "hazard_ratio", "lower", "upper", "p"]


class Effects(NamedTuple):
    hazard_ratios: pd.DataFrame
    proportional_hazards: pd.DataFrame


def gene_weights(model: FinalModel, X: pd.DataFrame) -> pd.DataFrame:
    """Each gene's log hazard ratio for one unit of the input, and for one standard deviation, largest first."""
    scaling, beta = model.risk_model.scaling, linear_part(model.risk_model).beta
    per_deviation = beta * scaling.apply(X).std(axis=1)
    table = pd.DataFrame({"gene": scaling.names, "weight": beta / scaling.scale, "weight_per_sd": per_deviation})
    table["mean"] = scaling.centre
    if scaling.names.equals(scaling.columns):
        table["low"], table["high"] = scaling.low, scaling.high
    else:
        by_gene = np.split(scaling.columns.to_numpy(), scaling.probes.cumsum()[:-1])
        table["probes"] = [", ".join(probes) for probes in by_gene]
    return table.iloc[np.argsort(-np.abs(per_deviation), kind="stable")].reset_index(drop=True)


def effects(model: FinalModel, cohort: Cohort, score: Floats, *, out_of_fold: bool) -> Effects:
    """From ordinary Cox fits on the cohort's covariates, alone and beside the gene `score`.

    A score that has seen these outcomes gets no hazard ratio, which would flatter it.
    """
    y, ties = cohort.y, model.origin.ties
    encoding, z = ClinicalEncoding.learn(cohort.X, cohort.schema.covariates, list(model.risk_model.encoding.knots))
    names, scale = encoding.names, encoding.scale
    terms = [
        name if name in encoding.levels else name.rstrip("'") for name, rows in encoding.rows.items() for _ in rows
    ]
    own = model.coef.iloc[: len(model.risk_model.encoding.names)]
    rows: list[tuple[object, ...]] = [(FINAL, name, np.exp(coef), *[np.nan] * 3) for name, coef in own.items()]
    fit = None
    if len(z):
        fit = _cox(y, z, len(z), ties)
        rows += _ratios(CLINICAL, fit, names, scale)
    mean, deviation = mean_and_deviation(score[:, None])
    if deviation[0]:
        z, terms = np.vstack([z, (score - mean) / deviation]), [*terms, GENE_SCORE]
        fit = _cox(y, z, len(names), ties)
        if out_of_fold:
            rows += _ratios(PREVALIDATED, fit, [*names, GENE_SCORE], np.append(scale, 1.0))
    ratios = pd.DataFrame(rows, columns=_RATIO_COLUMNS)
    if fit is None or fit.diverged:
        return Effects(ratios, pd.DataFrame(columns=["term", "chisq", "df", "p"]))
    drift = 1 - kaplan_meier(y).at(np.nextafter(y["time"], -np.inf))
    return Effects(ratios, proportional_hazards(risk_sets_of(y, ties), z, terms, fit.eta, drift))


def _cox(y: Outcome, variables: Floats, clinical: int, ties: str) -> CoxFit:
    """With the methods' remedy for separation: a N(0, 1) prior on the first, `clinical`, variables."""
    sets = risk_sets_of(y, ties)
    fit = fit_cox(sets, variables)
    if fit.diverged and clinical == len(variables):
        logging.getLogger("coxbench").warning(
            "A covariate separates the events, as a level without any does. "
            "Clinical hazard ratios are kept finite by a N(0, 1) prior on the standardised coefficients."
        )
    return fit_cox(sets, variables, prior=(np.arange(len(variables)) < clinical).astype(float)) if fit.diverged else fit


def _ratios(label: str, fit: CoxFit, names: list[str], scale: Floats) -> list[tuple[object, ...]]:
    """Wald intervals and tests. A constant or collinear variable has none."""
    if fit.diverged:
        return []
    estimable = np.flatnonzero(fit.coef)
    errors = np.full(len(names), np.nan)
    errors[estimable] = np.sqrt(np.diag(np.linalg.pinv(fit.information[np.ix_(estimable, estimable)], hermitian=True)))
    if label == PREVALIDATED:
        errors[-1] *= np.sqrt(_PREVALIDATED_VARIANCE)
    coef = np.where(fit.coef != 0, fit.coef, np.nan)
    with np.errstate(over="ignore"):
        ratios = [np.exp((coef + side * ndtri(0.975) * errors) / scale) for side in (0, -1, 1)]
    return [(label, *row) for row in zip(names, *ratios, 2 * ndtr(-np.abs(coef / errors)), strict=True)]
