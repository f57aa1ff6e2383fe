"""Scores new patients, after naming whatever in their data the model cannot vouch for."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from coxbench.cox.algebra import Floats
from coxbench.data.cohort import Cohort
from coxbench.data.outcome import strata_of
from coxbench.data.read.assemble import Patients
from coxbench.data.read.expression import read_numbers
from coxbench.data.read.missing_codes import coded_value, is_declared, is_usual_code
from coxbench.data.read.options import Choices
from coxbench.data.schema import EXPRESSION
from coxbench.errors import CoxbenchError, some
from coxbench.final.checks.scale import values_of
from coxbench.final.final_model import FinalModel, linear_part
from coxbench.metrics.horizons import Horizons, as_horizons
from coxbench.models.preparation import are_calls, as_table

log = logging.getLogger("coxbench")

_STRAY_SHARE = 0.1  # up to this share of patients off the scale are odd samples; more means another scale
_FAR_COVARIATE = 8  # standard deviations
_FEWEST_TO_STANDARDISE = 20


def predict_patients(
    model: FinalModel,
    patients: pd.DataFrame | Patients | Cohort,
    *,
    horizons: Horizons | None = None,
    strata: Sequence[str] | str | None = None,
    impute_absent: bool = False,
    check_scale: bool = True,
) -> pd.DataFrame:
    """Predict new patients' risk and survival.

    Parameters
    ----------
    model : FinalModel
    patients : pandas.DataFrame, Cohort, or what `model.read` returns
        A table is like a cohort's `X`, and is taken as transformed.
    horizons : list, optional
        Times in the model's unit, or such as "5y". By default the model's.
    strata : str or list of str, optional
        Each patient's, or everyone's, for the survival probabilities of a stratified model.
    impute_absent : bool, default: False
        Give the training mean to genes that the table lacks, rather than refuse.
    check_scale : bool, default: True
        Refuse expression that is on another scale. No score depends on this, unless the model is of pooled studies:
        the patients are then standardised together, and False says that they are already.

    Returns
    -------
    predictions : pandas.DataFrame, shape = (n_patients, 1 + n_horizons)
        By id, the `risk` score and the chance of no event by each horizon, such as `survival_5`. With competing
        events, the chance of the event in its place: `incidence_5`.
    """
    is_read = isinstance(patients, Patients | Cohort)
    table = patients.X if is_read else _without_codes(model, as_table(patients).rename(columns=str))
    times = model.horizons if horizons is None else supported_horizons(model, horizons)
    rescale = check_scale and model.recipe.get("standardised", False)
    table = checked(model, table, impute_absent=impute_absent, check_scale=check_scale, rescale=rescale)
    labels = _own_strata(patients) if strata is None else strata
    columns = {"risk": model.risk_model.risk(table)}
    if (known := with_baseline(model, labels, len(table))).any():
        chances = np.full((len(table), len(times)), np.nan)
        kind = "incidence" if model.risk_model.competing else "survival"
        labels = None if labels is None else np.broadcast_to(np.asarray(labels, dtype=str), len(table))[known]
        chances[known] = getattr(model.risk_model.forecast(table[known], labels), kind)(times)
        columns |= {f"{kind}_{time:.10g}": column for time, column in zip(times, chances.T, strict=True)}
    return pd.DataFrame(columns, index=table.index.rename("id"))


def supported_horizons(model: FinalModel, horizons: Horizons) -> list[float]:
    origin = model.origin
    times = as_horizons(horizons, origin.time_unit)
    if times[-1] > origin.follow_up:
        raise CoxbenchError(
            f"The model knows nothing of survival at {times[-1]:g}: its patients were followed for at most "
            f"{origin.follow_up:.4g} {origin.time_unit or 'time units'}. Choose earlier horizons."
        )
    return times


def with_baseline(model: FinalModel, strata: Sequence[str] | np.ndarray | str | None, patients: int) -> np.ndarray:
    """Which patients the model has a baseline hazard for. Says so if some have none."""
    if not model.risk_model.baseline.stratified:
        return np.ones(patients, bool)
    if strata is None:
        log.warning(
            "There are no survival probabilities, since the model has a baseline hazard for each of %s. "
            "For patients from those, add a column with these names, and name it in dataset.strata.",
            some(model.strata),
        )
        return np.zeros(patients, bool)
    if np.ndim(strata) and len(strata) != patients:
        raise CoxbenchError(f"strata has {len(strata):,} labels for {patients:,} patients.")
    labels = np.broadcast_to(np.asarray(strata, dtype=str), patients)
    if not (known := np.isin(labels, model.strata)).all():
        log.warning(
            "There are no survival probabilities in %s, since the model has a baseline hazard only for %s.",
            some(np.unique(labels[~known])),
            some(model.strata),
        )
    return known


def checked(
    model: FinalModel, table: pd.DataFrame, *, impute_absent: bool, check_scale: bool, rescale: bool = False
) -> pd.DataFrame:
    """The model's covariates and genes. Raises, or warns, where they are not what it was fitted on."""
    table = table.set_axis(table.columns.astype(str), axis=1)
    _check_covariates(model, table)
    absent = ~pd.Index(model.features).isin(table.columns)
    if absent.any():
        _name_absent(model, absent, impute_absent)
    try:
        values = values_of(table, model.features).copy()
    except (TypeError, ValueError) as error:
        raise CoxbenchError(f"Expression must be numbers: {error}.") from None
    if (gaps := np.isnan(values) & ~absent).any():
        log.warning(
            "%s missing values of the model's genes (%s) take the training mean, in %s.",
            f"{gaps.sum():,}",
            some(np.array(model.features)[gaps.any(axis=0)], 3),
            some(f"{table.index[row]} ({gaps[row].mean():.1%})" for row in _most_first(gaps.sum(axis=1))),
        )
    if rescale and len(table) < _FEWEST_TO_STANDARDISE:
        mend = " If they are standardised already, predict with check_scale=false." * ("standardised" in model.recipe)
        raise CoxbenchError(f"Standardising needs at least {_FEWEST_TO_STANDARDISE} patients, not {len(table)}.{mend}")
    if rescale and "standardised" in model.recipe:
        log.info("The model is of pooled studies, so these patients' genes are standardised together, as a study's.")
    features = pd.Index(model.features)
    for name, scale in model.scales.items():
        own = features.get_indexer(scale.columns)
        if rescale and (name == EXPRESSION or not are_calls(values[:, own])):
            values[:, own] = scale.matched(values[:, own])
        else:
            _check_scale(model, name, values[:, own], table.index, refuse=check_scale)
    return pd.concat([table[model.covariates], pd.DataFrame(values, table.index, features)], axis=1)


def _own_strata(patients: pd.DataFrame | Patients | Cohort) -> Sequence[str] | np.ndarray | None:
    if isinstance(patients, Cohort):
        return strata_of(patients.y)
    return patients.strata if isinstance(patients, Patients) else None


def _most_first(counts: np.ndarray) -> np.ndarray:
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


def _check_covariates(model: FinalModel, table: pd.DataFrame) -> None:
    encoding = model.risk_model.encoding
    distances = dict(zip(encoding.names, np.abs(encoding.apply(table)), strict=True))
    for name in (name for name, levels in encoding.levels.items() if levels is None):
        values = values_of(table, [name])[:, 0]
        far = distances.get(name, np.inf) > _FAR_COVARIATE  # of one that is only in a threshold or a log, any may be
        # A lone patient has no others to stand apart from, so a code is judged against the training patients.
        for row in np.flatnonzero(far & is_usual_code(values) & ((values < 0) | (values > 900))):
            if f"{values[row]:g}" not in model.recipe.get("not_missing", ()):
                raise coded_value(f"{name!r} of patient {table.index[row]}", values[row], Choices(), name)
        if name in distances and far.any():
            log.warning(
                "%s is over %d standard deviations from its training mean, %.4g, in %s. Is it in the same unit?",
                name,
                _FAR_COVARIATE,
                encoding.centre[encoding.names.index(name)],
                some(table.index[far]),
            )
    for name, gaps in table[model.covariates].isna().items():
        if gaps.any():
            log.info("%s is imputed for %s.", name, some(table.index[gaps]))


def _without_codes(model: FinalModel, table: pd.DataFrame) -> pd.DataFrame:
    """For a table that no reader has seen: the model's own codes become gaps, and any other is refused."""
    choices = Choices(recipe=model.recipe)
    genes = table[table.columns.intersection(model.features)]
    covariates = table[table.columns.intersection(model.covariates)].copy()
    for name in covariates.select_dtypes("number"):
        codes = [*choices.missing_codes.get("*", ()), *choices.missing_codes.get(name, ())]
        covariates[name] = covariates[name].mask(is_declared(covariates[name], codes, None))
    return pd.concat([covariates, read_numbers(genes, choices)], axis=1)


def _name_absent(model: FinalModel, absent: np.ndarray, impute: bool) -> None:
    scalings = [(cause.scaling, np.abs(linear_part(cause).beta)) for cause in model.risk_model.causes]
    per_unit = pd.concat(pd.Series(np.repeat(beta / s.scale / s.probes, s.probes), s.columns) for s, beta in scalings)
    weights = (per_unit.groupby(level=0).sum() * model.deviations)[model.features].to_numpy()
    share = weights[absent].sum() / (weights.sum() or 1)
    lacks = (
        f"The data lacks {absent.sum():,} of the model's {len(absent):,} genes, with {share:.1%} of their weight: "
        f"{some(np.array(model.features)[absent])}."
    )
    if not pd.Index(model.features)[absent].isin(model.scales[EXPRESSION].columns).any() and not impute:
        raise CoxbenchError(
            f"{lacks} Add them to their table, with 0 where nobody has a mutation, or set impute_absent=true."
        )
    if absent.all():
        raise CoxbenchError(f"{lacks} Name the genes as the training table did, or validate with rescale=true.")
    if not impute:
        raise CoxbenchError(
            f"{lacks} Fit the model again on the genes that both have, with dataset.genes=THIS_EXPRESSION_FILE. "
            "Or set impute_absent=true to give them their training means, which weakens it."
        )
    log.warning("%s They take their training means.", lacks)


def _check_scale(model: FinalModel, name: str, values: Floats, ids: pd.Index, *, refuse: bool) -> None:
    scale, recipe = model.scales[name], model.recipe.get("blocks", {}).get(name, model.recipe)
    distances = scale.distances(values)

    def finding(rows: np.ndarray) -> str:
        return (
            f"{name.capitalize()} is not on the training scale in {rows.sum():,} of {len(ids):,} patients "
            f"({some(ids[rows], 3)}): their genes lie a median of {np.nanmedian(distances[rows]):.2g} standard "
            f"deviations from the training means, where {scale.usual:.2g} is usual."
        )

    off = scale.is_off(distances)
    if refuse and off.sum() > _STRAY_SHARE * len(off):
        raise CoxbenchError(
            f"{finding(off)} Check dataset.transform (the model's is {recipe.get('transform')}). To validate "
            "on another platform, set rescale=true. check_scale=false scores them as they are."
        )
    if (doubtful := off | scale.is_shifted(distances)).any():
        log.warning("%s Their scores may mean little.", finding(doubtful))
