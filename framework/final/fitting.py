"""Tunes a method on a whole cohort, and cross-validates the tuned method."""

import logging
from dataclasses import dataclass, replace
from decimal import ROUND_UP, Context
from importlib.metadata import version
from typing import Any

import pandas as pd
from sklearn.base import clone

from coxbench.data.cohort import Cohort
from coxbench.data.outcome import special_fields
from coxbench.data.schema import EXPRESSION, Recipe, single_genes
from coxbench.errors import CoxbenchError, some
from coxbench.final.appraisal import Appraisal, description_of
from coxbench.final.checks.overlap import Fingerprint
from coxbench.final.checks.scale import ExpressionScale
from coxbench.final.cross_validation import cross_validated
from coxbench.final.final_model import FinalModel, Origin, features_of, gene_score, thirds
from coxbench.final.inspection import effects, gene_weights
from coxbench.metrics import default_horizons
from coxbench.models.fitted import Linear, RiskModel
from coxbench.models.method import Method
from coxbench.study import DEFAULT_METHOD, PLAIN_COX
from coxbench.study.model_request import PlannedModel, Request, build_model, show_matches
from coxbench.study.splits import is_count

log = logging.getLogger("coxbench")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FinalFit:
    """A model to save, and what was learned in fitting it.

    estimator: the fitted method, with its `cv_results_` and so on.
    hazard_curves: the hazard ratio along each number that has a curve or an interaction.
    out_of_fold: by patient, the scores of a model that was tuned and fitted without that patient's fold.
    appraisal: how well those scores do, for the model's page.
    """

    model: FinalModel
    estimator: Any
    weights: pd.DataFrame
    hazard_ratios: pd.DataFrame
    hazard_curves: pd.DataFrame | None
    proportional_hazards: pd.DataFrame
    out_of_fold: pd.DataFrame | None
    appraisal: Appraisal | None

    @property
    def pathways(self) -> pd.DataFrame | None:
        return getattr(self.estimator, "pathways_", None)


def fit_model(
    cohort: Cohort, method: Any = DEFAULT_METHOD, *, covariates: str | None = None, folds: int = 10, seed: int = 0
) -> FinalFit:
    """Tune and fit a linear method on all of a cohort.

    Parameters
    ----------
    cohort : Cohort
    method : str or estimator
    covariates : {"genomic", "combined", "clinical"}, optional
        By default `combined` if the cohort has covariates.
    folds : int, default: 10
        For the out-of-fold scores, each a whole tuned fit. 0 does without them.
    seed : int, default: 0

    Returns
    -------
    fit : FinalFit
        Its `model` can be saved, and predicts new patients.
    """
    request = method if isinstance(method, Request) else Request(method, covariates=covariates)
    for name, value in (("folds", folds), ("seed", seed)):
        if not is_count(value):
            raise CoxbenchError(f"{name} must be a whole number, 0 or more, not {value!r}.")
    if folds == 1:
        raise CoxbenchError("folds must be 2 or more, or 0 for no out-of-fold scores.")
    asked = build_model(request, cohort)
    if not asked.estimator.traits.linear:
        raise _not_linear(asked)
    show_matches([asked], cohort)
    asked.estimator.seeded(seed).set_params(schema=cohort.schema)
    estimator = clone(asked.estimator).fit(cohort.X, cohort.y)
    if not isinstance(estimator.model_.predictor, Linear):
        raise _not_linear(asked)
    baseline = _baseline(asked, estimator, cohort)
    model = _final_model(asked, estimator, baseline and clone(baseline).fit(cohort.X, cohort.y).model_, cohort)
    held_out = cross_validated(asked.estimator, baseline, cohort, folds, seed) if folds else None
    score = gene_score(model.risk_model, cohort.X) if held_out is None else held_out.scores["gene_score"].to_numpy()
    found = effects(model, cohort, estimator.on_genes.curved_in(cohort.schema), score, out_of_fold=held_out is not None)
    description = description_of(cohort, cohort.y, cohort.time_unit)
    model = replace(model, development=description | {"hazard_ratios": found.hazard_ratios.to_dict("list")})
    return FinalFit(
        model=model,
        estimator=estimator,
        weights=gene_weights(model, cohort.X),
        out_of_fold=held_out and held_out.scores,
        appraisal=held_out.appraisal(model, description, seed) if held_out else None,
        **found._asdict(),
    )


def _baseline(asked: PlannedModel, estimator: Any, cohort: Cohort) -> Method | None:
    if not cohort.clinical or asked.covariates == "clinical":
        return None
    baseline = asked.baseline or build_model(Request(PLAIN_COX, offered={"ties": estimator.on_genes.ties}), cohort)
    return baseline.estimator.set_params(schema=cohort.schema)


def _not_linear(asked: PlannedModel) -> CoxbenchError:
    return CoxbenchError(
        f"{asked.method} is not a linear model, and only weights can be saved without a pickle. "
        "Fit a linear method such as ridge or lasso; `coxbench run` shows what that gives up."
    )


def _final_model(asked: PlannedModel, estimator: Any, clinical: RiskModel | None, cohort: Cohort) -> FinalModel:
    X, y, fitted, ties = cohort.X, cohort.y, estimator.model_, estimator.on_genes.ties
    used = features_of(fitted)
    schema, columns = cohort.schema, pd.Index(used)
    further = {name: columns.intersection(block, sort=False).tolist() for name, block in schema.blocks.items()}
    further |= {name: [name] for name in columns.difference(schema.genes)}
    groups = {EXPRESSION: columns.intersection(schema.expression, sort=False).tolist()}
    groups |= {name: own for name, own in further.items() if own}
    origin = Origin(
        label=asked.label,
        method=asked.method,
        settings={name: value for name, value in asked.settings.items() if name != "cv" or isinstance(value, int)},
        complexity=estimator.complexity_,
        separation=bool(estimator.separation_),
        ties=ties,
        outcome=special_fields(y),
        cohort=cohort.name,
        patients=len(y),
        events=int(y["event"].sum()),
        follow_up=float(Context(prec=3, rounding=ROUND_UP).create_decimal(f"{y['time'].max():.12g}")),  # one patient's
        time_unit=cohort.time_unit,
        version=version("coxbench"),
    )
    model = FinalModel(
        origin=origin,
        risk_model=fitted,
        clinical=clinical,
        recipe=_recipe(cohort, groups),
        horizons=[float(f"{time:.4g}") for time in default_horizons(y, cohort.time_unit)],
        cuts=thirds(fitted.risk(X)),
        scales={name: ExpressionScale.learn(X, columns) for name, columns in groups.items()},
        fingerprint=replace(Fingerprint.learn(X[cohort.genes], used, y), lenders=estimator.lenders),
    ).pooled(y)
    if lone := [label for label in fitted.baseline.curves if label not in model.risk_model.baseline.curves]:
        log.warning(
            "There will be no survival probabilities in %s: a lone event would identify its patient.", some(lone)
        )
    return model


def _recipe(cohort: Cohort, groups: dict[str, list[str]]) -> Recipe:
    """New patients need only the blocks and scores that have a weight."""
    recipe = cohort.recipe
    if blocks := {name: own for name, own in recipe.pop("blocks", {}).items() if name in groups}:
        recipe["blocks"] = blocks
    recipe.pop("scores", None)
    if scores := [name for name in groups if name not in (EXPRESSION, *blocks)]:
        recipe["scores"] = scores
    if probes := single_genes(cohort.schema.gene_map):
        recipe["genes"] = {name: probes[name] for name in groups[EXPRESSION] if name in probes}
    return recipe
