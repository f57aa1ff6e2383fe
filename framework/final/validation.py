"""Judges a saved model on a cohort that it has not seen."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from coxbench import registry
from coxbench.cox.algebra import Floats
from coxbench.data.cohort import Cohort
from coxbench.data.gene_sets.gene_ids import gene_keys
from coxbench.data.notes import shareable
from coxbench.data.outcome import Outcome, in_unit, special_fields, strata_of
from coxbench.data.units import time_factor
from coxbench.errors import CoxbenchError, Undefined, some
from coxbench.final.appraisal import Appraisal, appraise, description_of
from coxbench.final.bootstrap import metric_table
from coxbench.final.checks.overlap import Bands, Fingerprint
from coxbench.final.checks.scale import mean_and_deviation, values_of
from coxbench.final.final_model import FinalModel
from coxbench.final.predicting import checked, supported_horizons, with_baseline
from coxbench.final.risk_groups import calibration, survival_curves
from coxbench.metrics import Prediction, Scorer, declared, default_horizons, metric_of
from coxbench.metrics.horizons import Horizons, main_horizon
from coxbench.models.fitted import RiskModel
from coxbench.progress import logged_warnings

log = logging.getLogger("coxbench")

_MOST_RESAMPLES = 100_000
_FEW_EVENTS = 30
_UNLIKE_FOLLOW_UP = 5  # times as long or as short: less than between any two units but weeks and months
_NOT_A_VALIDATION = (
    "A model flatters its own patients, so this is no validation. "
    "Give another cohort, or compare methods on this one with `coxbench run`."
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Validation:
    """Times are in the model's unit.

    metrics: by metric, its value and 95% interval, the clinical model's value, and the gain with its interval.
    calibration: by horizon and risk group, predicted and observed survival; with competing events, incidence.
    curves: the risk groups' Kaplan-Meier or Aalen-Johansen curves.
    patients: by id, the risk score, the risk group and the outcome.
    appraisal: the summaries on a model's page.
    left_out: the ids that were recognised as training patients.
    warnings: those that were logged on the way, such as what could not be checked.
    """

    model: FinalModel
    cohort: str
    appraisal: Appraisal
    metrics: pd.DataFrame
    calibration: pd.DataFrame
    curves: pd.DataFrame
    patients: pd.DataFrame
    left_out: list[str]
    warnings: list[str]

    @property
    def kind(self) -> str:
        """What its probabilities are of."""
        return "incidence" if "incidence" in self.curves else "survival"


def validate_model(
    model: FinalModel,
    cohort: Cohort,
    *,
    horizons: Horizons | None = None,
    metrics: Sequence[str] | None = None,
    resamples: int = 1000,
    seed: int = 0,
    rescale: bool = False,
    impute_absent: bool = False,
    check_scale: bool = True,
) -> Validation:
    """Score an outside cohort, with nothing refitted, and compare the scores with its outcomes.

    Parameters
    ----------
    model : FinalModel
    cohort : Cohort
    metrics : list of str, optional
    resamples, seed : int
        Of the bootstrap behind the intervals.
    rescale : bool, default: False
        Give each gene the training mean and standard deviation, for a cohort from another platform.
    horizons, impute_absent, check_scale
        As in `predict_patients`.

    Returns
    -------
    validation : Validation
        With `metrics`, `calibration`, `curves`, `patients` and `warnings`.
    """
    for name, value, most in (("resamples", resamples, _MOST_RESAMPLES), ("seed", seed, 2**63)):
        if not isinstance(value, int | np.integer) or not 0 <= value <= most:
            raise CoxbenchError(f"{name} must be a whole number from 0 to {most:,}, not {value!r}.")
    with logged_warnings() as warnings:
        y, rescale = _in_model_unit(model, cohort), rescale or model.recipe.get("standardised", False)
        _check_outcome(model, y)
        table = _with_renamed_genes(model, cohort.X, cohort) if rescale else cohort.X
        seen = _training_patients(model, table, y)
        by_id = np.argsort(cohort.X.index.to_numpy(dtype=str))  # so that row order changes no resample
        X, y = table.iloc[by_id[~seen[by_id]]], y[by_id[~seen[by_id]]]
        if not (events := y["event"].sum()):
            raise CoxbenchError(f"No patient of {cohort.name} has an event, so there is nothing to judge the model by.")
        if events < _FEW_EVENTS:
            log.warning("With %d events, every estimate is rough, and so are the intervals.", events)
        table = checked(model, X, impute_absent=impute_absent, check_scale=check_scale, rescale=rescale)
        scorer = Scorer(
            registry.loadable("metric") if metrics is None else metrics,
            y,
            model.origin.time_unit,
            horizons=_shared_horizons(model, y) if horizons is None else supported_horizons(model, horizons),
            ties=model.origin.ties,
        )
        has_curves = bool(with_baseline(model, strata_of(y), len(y)).all())
        prediction = _prediction(model.risk_model, table, y, has_curves)
        clinical = None
        if model.clinical and (lacking := [name for name in model.clinical.encoding.levels if name not in X.columns]):
            log.warning("The model is not compared with the clinical model, which needs %s.", some(lacking))
        elif model.clinical:
            clinical = _prediction(model.clinical, X, y, has_curves)
    groups = model.risk_groups(prediction.risk)
    curves = survival_curves(y, groups, model.group_names)
    patients = {"risk": prediction.risk, "group": groups, "time": y["time"], "event": y["event"].astype(int)}
    patients |= {name: y[name] * 1 for name in special_fields(y)}
    measured = metric_table(scorer, prediction, clinical, resamples, seed)
    description = description_of(cohort, y, model.origin.time_unit, by_id[~seen[by_id]])
    description["flow"] += [f"Left out {seen.sum():,} patients whom the model was fitted on."] * bool(seen.any())
    description["flow"] += ["Each gene was given its training mean and standard deviation."] * bool(rescale)
    about = {"name": cohort.name, "description": description, "metrics": measured.reset_index()}
    about["caveats"] = _caveats(warnings, measured, cohort.X.index)
    horizon = main_horizon(scorer.horizons) or scorer.horizons[0]
    return Validation(
        model=model,
        cohort=cohort.name,
        appraisal=appraise(model, prediction, clinical, horizon, **about),
        metrics=measured,
        calibration=calibration(prediction, groups, model.group_names, curves, scorer.horizons),
        curves=curves,
        patients=pd.DataFrame(patients, index=X.index.rename("id")),
        left_out=cohort.X.index[seen].tolist(),
        warnings=warnings,
    )


def _caveats(warnings: list[str], metrics: pd.DataFrame, ids: pd.Index) -> list[str]:
    """With the reasons why a leading metric has no value."""
    lacking = ((declared(metric_of(name)), reason) for name, reason in metrics["reason"].items() if reason)
    caveats = [shareable(text, ids, "A warning that may name patients is in validation.json.") for text in warnings]
    caveats += [f"No {metric.title}: {reason}" for metric, reason in lacking if metric.states_gain]
    return list(dict.fromkeys(caveats))


def _check_outcome(model: FinalModel, y: Outcome) -> None:
    if model.risk_model.competing and "competing" not in special_fields(y):
        raise CoxbenchError(
            "The model allows for competing events. Mark this cohort's too: set dataset.competing_value."
        )
    if "entry" in model.origin.outcome and "entry" not in special_fields(y):
        log.warning(
            "The training patients entered late. If these did too, set dataset.entry, or the results are biased."
        )


def _in_model_unit(model: FinalModel, cohort: Cohort) -> Outcome:
    ours, theirs, y = model.origin.time_unit, cohort.time_unit, cohort.y
    if ours and not theirs:
        raise CoxbenchError(f"The model's times are in {ours}. Say what this cohort's are in: set dataset.time_unit.")
    if ours and theirs and ours != theirs:
        y = in_unit(y, time_factor(theirs, ours))
        log.info("Times were converted from %s to the model's %s.", theirs, ours)
    if not ours:
        longest, follow_up = y["time"].max(), model.origin.follow_up
        if not follow_up / _UNLIKE_FOLLOW_UP < longest < follow_up * _UNLIKE_FOLLOW_UP:
            raise CoxbenchError(
                f"Follow-up reaches {longest:.4g} here and {follow_up:.4g} in training, so the units may differ, "
                "and the model's is unknown. Fit it again with dataset.time_unit, and set that here too."
            )
        log.warning("The model was fitted without a time unit, so this cohort's is taken to be the same.")
    return y


def _training_patients(model: FinalModel, X: pd.DataFrame, y: Outcome) -> np.ndarray:
    """Which rows to leave out. Raises where the cohort is largely the training cohort."""
    origin, fingerprint = model.origin, model.fingerprint
    is_alike = (len(y), y["event"].sum()) == (origin.patients, origin.events)
    if fingerprint is None:
        scale = max(model.scales.values(), key=lambda scale: len(scale.columns))
        means = mean_and_deviation(values_of(X, scale.columns))[0]
        has_same_means = len(means) and np.allclose(means, scale.mean, atol=1e-3)
        if is_alike and (has_same_means or 0.99 < y["time"].max() / origin.follow_up <= 1):
            raise CoxbenchError(f"This is {origin.cohort}, which the model was fitted on. {_NOT_A_VALIDATION}")
        log.warning(
            "Could not check whether these patients were among the training patients, by expression or by event times: "
            "the model's .fingerprint.json file is not beside it. Make sure that the cohorts share nobody."
        )
        return np.zeros(len(y), bool)
    ours, theirs = np.unique(y["time"][y["event"]]), fingerprint.event_times
    is_same = is_alike and len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=1e-3)
    seen = _recognised(fingerprint, X, y, f"{origin.cohort}, which the model was fitted on", is_same)
    for name, lender in fingerprint.lenders.items():
        if lender:
            seen = seen | _recognised(lender, X, y, f"{name}, which the model borrowed from")
        else:
            log.warning(
                "The model borrowed from %s, which cannot be checked. Make sure that these patients are new.", name
            )
    if isinstance(fingerprint.expression, Bands):
        log.warning("A model of format 1 may not know its training patients once they are scaled anew. Fit it again.")
    if seen.any():
        log.warning("Left out %d patients whom the model was fitted on: %s.", seen.sum(), some(X.index[seen]))
    return seen


def _recognised(
    fingerprint: Fingerprint, X: pd.DataFrame, y: Outcome, source: str, is_same: bool = False
) -> np.ndarray:
    if (seen := fingerprint.expression.recognises(X)) is None:
        log.warning(
            "With so few genes in common, patients of %s, could be looked for only by their event times.", source
        )
        seen = np.zeros(len(y), bool)
    if seen.mean() > 0.5:
        raise CoxbenchError(
            f"{seen.sum():,} of these {len(y):,} patients ({some(X.index[seen], 3)}) have the expression of patients "
            f"in {source}. {_NOT_A_VALIDATION}"
        )
    if shared := len(fingerprint.event_times) if is_same else fingerprint.shared_event_times(y[~seen]):
        raise CoxbenchError(
            f"{shared:,} event times here are exactly those of {source}, so the cohorts share patients. "
            f"{_NOT_A_VALIDATION}"
        )
    return seen


def _with_renamed_genes(model: FinalModel, X: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Adds the model's absent columns where this platform measures their genes under other names or probes."""
    scalings = [cause.scaling for cause in model.risk_model.causes]
    named = pd.concat(pd.Series(scaling.names.repeat(scaling.probes), scaling.columns) for scaling in scalings)
    if (absent := named[~named.index.isin(X.columns)]).empty:
        return X
    # With a map, an unmapped probe is no gene, though its number may look like an Entrez id.
    measured = pd.Series(cohort.gene_map or {name: name for name in cohort.schema.expression}, dtype=object)
    measured = measured[measured.index.isin(X.columns)]
    probes_of = measured.groupby(np.array(gene_keys(measured.tolist()))).groups
    own = model.recipe.get("genes", {})
    pairs = zip(absent.index, gene_keys([own.get(name, name) for name in absent.tolist()]), strict=True)
    if not (found := {column: probes_of[gene] for column, gene in pairs if gene in probes_of}):
        return X
    examples = some((f"{column} = {probes[0]}" for column, probes in found.items()), 3)
    log.info("%s of the model's columns are matched by gene, not by name: %s.", f"{len(found):,}", examples)
    return X.join(pd.DataFrame({column: X[probes].median(axis=1) for column, probes in found.items()}))


def _shared_horizons(model: FinalModel, y: Outcome) -> list[float]:
    """Up to three round times that both cohorts' follow-up covers."""
    follow_up = model.origin.follow_up
    times = [time for time in default_horizons(y, model.origin.time_unit) if time <= follow_up] or model.horizons
    times = [time for time in times if time < y["time"].max()] or [y["time"].max() / 2]
    return sorted({times[0], times[(len(times) - 1) // 2], times[-1]})


def _prediction(model: RiskModel, table: pd.DataFrame, y: Outcome, has_curves: bool) -> Prediction:
    forecast = model.forecast(table, strata_of(y))

    @cache  # every resample asks for the same times
    def at(kind: str, times: tuple[float, ...]) -> Floats:
        if not has_curves:
            raise Undefined("The model is stratified, and has no baseline hazard for these patients.")
        if not model.competing and "competing" in special_fields(y):
            raise Undefined("The model was fitted without competing events, so it gives no cumulative incidence.")
        return forecast.incidence(times) if kind == "incidence" else forecast.survival(times)

    return Prediction(
        y,
        forecast.risks[0],
        survival=lambda times: at("survival", tuple(np.ravel(times))),
        incidence=lambda times: at("incidence", tuple(np.ravel(times))),
    )
