"""What is in a model: its gene weights, and hazard ratios with and without the gene score."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from coxbench.cox.algebra import Floats
from coxbench.cox.newton import CoxFit, fit_cox
from coxbench.cox.proportionality import proportional_hazards
from coxbench.data.cohort import Cohort
from coxbench.data.outcome import Outcome, risk_sets_of
from coxbench.final.checks.scale import mean_and_deviation
from coxbench.final.contrasts import Contrast, contrasts_of
from coxbench.final.final_model import FinalModel, linear_part
from coxbench.metrics import kaplan_meier
from coxbench.models.clinical.encoding import ClinicalEncoding

GENE_SCORE = "gene score"
FINAL, CLINICAL, PREVALIDATED = "final", "clinical", "pre-validated"

# Two patients in different folds each help to score the other, so their chance agreement counts twice.
_PREVALIDATED_VARIANCE = 2
_RATIO_COLUMNS = ["fit", "term", "hazard_ratio", "lower", "upper", "p"]
_PLACE = ["covariate", "at", "value", "reference"]


class Effects(NamedTuple):
    hazard_ratios: pd.DataFrame
    hazard_curves: pd.DataFrame | None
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


def effects(model: FinalModel, cohort: Cohort, curved: Sequence[Any], score: Floats, *, out_of_fold: bool) -> Effects:
    """From ordinary Cox fits on the cohort's covariates, alone and beside the gene `score`.

    A score that has seen these outcomes gets no hazard ratio, which would flatter it.
    """
    y, ties = cohort.y, model.origin.ties
    schema, levels = cohort.schema, (model.clinical or model.risk_model).encoding.levels
    encoding, z = ClinicalEncoding.learn(cohort.X, levels, schema.formula, curved, schema.impute)
    contrasts = list(contrasts_of(encoding, cohort.X))
    terms, size = [term.name for term in encoding.rows for _ in term.rows], len(encoding.names)
    tables, fit = [], None
    if len(gamma := linear_part(model.risk_model).gamma):
        if (own := model.risk_model.encoding).names != encoding.names:  # a method's own bend becomes its mean slope
            parts, rows = gamma[:, None] * own.apply(cohort.X), {term.name: term.rows for term in own.rows}
            slopes = (np.linalg.lstsq(z[term.rows].T, parts[rows[term.name]].sum(axis=0))[0] for term in encoding.rows)
            gamma = np.concatenate(list(slopes), dtype=float)
        tables.append(_ratios(FINAL, contrasts, gamma))
    if size:
        fit = _cox(y, z, size, ties)
        tables += [_ratios(CLINICAL, contrasts, fit.coef, fit.information)] * (not fit.diverged)
    mean, deviation = mean_and_deviation(score[:, None])
    if deviation[0]:
        z, terms = np.vstack([z, (score - mean) / deviation]), [*terms, GENE_SCORE]
        fit = _cox(y, z, size, ties)
        if out_of_fold and not fit.diverged:
            contrasts = [one._replace(change=np.append(one.change, 0)) for one in contrasts]
            contrasts.append(Contrast(GENE_SCORE, np.eye(size + 1)[-1]))
            tables.append(_ratios(PREVALIDATED, contrasts, fit.coef, fit.information))
    table = pd.DataFrame([row for rows in tables for row in rows], columns=[*_RATIO_COLUMNS, *_PLACE])
    on_curve = table["covariate"].notna()
    ratios = table.loc[~on_curve, _RATIO_COLUMNS].reset_index(drop=True)
    curves = table.loc[on_curve, ["fit", *_PLACE, *_RATIO_COLUMNS[2:5]]] if on_curve.any() else None
    if fit is None or fit.diverged:
        return Effects(ratios, curves, pd.DataFrame(columns=["term", "chisq", "df", "p"]))
    drift = 1 - kaplan_meier(y).at(np.nextafter(y["time"], -np.inf))
    return Effects(ratios, curves, proportional_hazards(risk_sets_of(y, ties), z, terms, fit.eta, drift))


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


def _ratios(
    label: str, contrasts: list[Contrast], coef: Floats, information: Floats | None = None
) -> list[tuple[object, ...]]:
    """With `information`, Wald intervals and tests. A constant or collinear variable then has no ratio."""
    changes = np.array([contrast.change for contrast in contrasts]).reshape(len(contrasts), len(coef))
    logs, errors = changes @ coef, np.full(len(contrasts), np.nan)
    if information is not None:
        estimable = np.flatnonzero(coef)
        covariance = np.linalg.pinv(information[np.ix_(estimable, estimable)], hermitian=True)
        errors = np.sqrt(np.vecdot(changes[:, estimable] @ covariance, changes[:, estimable]))
        errors[-1:] *= np.sqrt(_PREVALIDATED_VARIANCE if label == PREVALIDATED else 1)
        logs[changes.any(axis=1) & ~changes[:, estimable].any(axis=1)] = np.nan
    with np.errstate(all="ignore"):
        margin = ndtri(0.975) * errors
        columns = np.exp(logs), np.exp(logs - margin), np.exp(logs + margin), 2 * ndtr(-np.abs(logs / errors))
    return [(label, one.term, *row, *(one.place or [None] * 4)) for one, *row in zip(contrasts, *columns, strict=True)]
