"""`model_report`: one offline page on a model and its validations, with what REMARK and TRIPOD+AI ask for."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coxbench.comparison import words
from coxbench.data.pooling.common_genes import placeholder_note
from coxbench.data.units import estimate, rounded, spoken
from coxbench.errors import CoxbenchError, some
from coxbench.final.appraisal import Appraisal
from coxbench.final.final_model import FinalModel, linear_part
from coxbench.final.fitting import FinalFit
from coxbench.final.inspection import CLINICAL, FINAL, PREVALIDATED
from coxbench.final.page import performance
from coxbench.final.page.pictures import hazard_curves
from coxbench.final.validation import Validation
from coxbench.metrics import declared, metric_of
from coxbench.registry import entries
from coxbench.report.plots import key_above, log_ticks, model_rows
from coxbench.report.sections.plain_words import TERMS
from coxbench.report.shelf import Shelf, filled
from coxbench.report.style import BLUE, INK, ORANGE, VERMILION, styled
from coxbench.report.view import Exhibit
from coxbench.writing import check_replaceable, write_files

BEGINNING = r"(?s)<!doctype html>.*A coxbench model of survival"
FITS = {FINAL: "In the model", CLINICAL: "Without genes", PREVALIDATED: "Beside the gene score"}

_LEADING = 15
_CURVE_TERMS = "For K knots, the j-th is (dⱼ − dₖ₋₁) / (kₖ − k₁), where dⱼ = ((x − kⱼ)₊³ − (x − kₖ)₊³) / (kₖ − kⱼ)."
_POWER_TERMS = "With the outer knots scaled to ±1, they are x² to x^{0}, then (x − k)₊^{0} for each inner knot."
_TRANSFORMS = {"log2": "taken as log₂(x + 1)", "log_cpm": "taken as log₂(counts per million + 1)"}
_TERMS = {name: TERMS[name] for name in ("C-index", "Brier score", "Calibration", "p")} | {
    "Hazard ratio": "How many times as high the rate of events is. 1 is no effect.",
    "Slope": "1 if risks are as far apart as they should be. Below 1 they are too extreme.",
    "Cross-validated": "Each training patient was predicted by a model fitted without them.",
    "Net benefit": "Those rightly treated, less those treated needlessly, weighted by the threshold.",
}
_PAPERS = [
    "Austin PC, Harrell FE, van Klaveren D (2020). Graphical calibration curves and the integrated calibration index "
    "(ICI) for survival models. Statistics in Medicine 39:2714–2742.",
    "Vickers AJ, Cronin AM, Elkin EB, Gonen M (2008). Extensions to decision curve analysis. BMC Medical Informatics "
    "and Decision Making 8:53.",
]


def model_report(
    fit: FinalFit | FinalModel, path: str | os.PathLike[str], validations: Iterable[Validation | Appraisal] = ()
) -> None:
    """Write one HTML page on a model, which opens offline and holds no patient's row.

    Parameters
    ----------
    fit : what `fit_model` or `load_model` returns
        The first has the cross-validated performance too.
    path : path
    validations : list of what `validate_model` returns
        They are shown side by side.
    """
    if not isinstance(fit, FinalFit | FinalModel):
        raise CoxbenchError(f"model_report takes what fit_model or load_model returns, not a {type(fit).__name__}.")
    check_replaceable(path := Path(path).expanduser(), BEGINNING, "path")
    model, own, curves = (
        (fit.model, fit.appraisal, fit.hazard_curves) if isinstance(fit, FinalFit) else (fit, None, None)
    )
    outside = [one.appraisal if isinstance(one, Validation) else one for one in validations]
    names = [one.name for one in outside]
    repeats = (names[:place].count(name) for place, name in enumerate(names))
    outside = [
        replace(one, name=f"{one.name} ({n + 1})") if n else one for one, n in zip(outside, repeats, strict=True)
    ]
    appraisals, origin, shelf = [*filter(None, [own]), *outside], model.origin, Shelf()
    with styled():
        parts = {
            "Patients": (_patients(model, outside), ""),
            "The model": ([*_ratios(model, curves), *_genes(model)], origin.cohort),
            "Performance": (performance.discrimination(model, appraisals), some(one.name for one in appraisals)),
        }
        for number, found in enumerate(appraisals, 1):
            name = found.name + f" #{number}" * (found.name in parts)
            parts[name] = [*performance.risk_groups(model, found), *performance.calibration(model, found)], found.name
        chapters = {
            heading: [shelf.put(exhibit, f"part-{number}", f"{origin.label}, in {cohorts}.") for exhibit in exhibits]
            for number, (heading, (exhibits, cohorts)) in enumerate(parts.items(), 1)
        }
    known, preparation = entries("method").get(origin.method), _preparation(model)
    page = filled(
        "model.html",
        origin=origin,
        summary=[*_remarks(model, own), *map(_result, appraisals)],
        caveats=[f"{found.name}: {caveat}" for found in appraisals for caveat in found.caveats],
        preparation=preparation and f"Genes are {preparation}.",
        is_validated=bool(outside),
        terms=_TERMS | ({origin.method: known.about} if known and known.about else {}),
        chapters=chapters,
        equation=_equation(model),
        methods=_methods(model, own, outside, preparation),
        papers=_PAPERS * any(len(found.decisions) for found in appraisals),
    )
    write_files(path.parent, {path.name: page})


def _remarks(model: FinalModel, own: Appraisal | None) -> Iterator[str]:
    if model.origin.complexity and not len(model.risk_model.scaling.names) and (model.clinical or not model.covariates):
        folds = " The cross-validated figures are of folds, which may have kept some."
        yield "Tuning kept no gene." + folds * bool(own)
    if not model.origin.time_unit:
        yield "The unit of time was not stated."


def _preparation(model: FinalModel) -> str:
    """What is done to a patient's genes before they are weighted."""
    steps = [_TRANSFORMS.get(model.recipe.get("transform") or "")]
    steps += [
        f"in {name}, {_TRANSFORMS[kind]}"
        for name, own in model.recipe.get("blocks", {}).items()
        if (kind := own.get("transform")) in _TRANSFORMS
    ]
    steps += ["standardised within each study"] * model.recipe.get("standardised", False)
    steps += ["clipped to limits from the training patients"] * bool(np.isfinite(model.risk_model.scaling.low).any())
    return ", then ".join(filter(None, steps)) if model.features else ""


def _result(found: Appraisal) -> str:
    rows = (row for _, row in found.metrics.dropna(subset="value").iterrows())
    if (row := next((row for row in rows if declared(metric_of(row["metric"])).counts_pairs), None)) is None:
        return f"It was tried in {found.name}."
    against = f", against {100 * row['clinical']:.1f} for the clinical model" if pd.notna(row.get("clinical")) else ""
    share = f"{100 * row['value']:.1f} of 100 pairs of patients"
    return f"In {found.name}, it tells who has the event first in {share}{against}."


def _patients(model: FinalModel, outside: Sequence[Appraisal]) -> Iterator[Exhibit]:
    origin = model.origin
    counts = [["Patients", origin.patients], ["Events", origin.events]]
    own = model.development or {"flow": ["The model's file, of format 1, says no more."], "facts": counts}
    cohorts = [(f"{origin.cohort} (development)", own, origin.patients)]
    cohorts += [(f"{one.name} (validation)", one.description, one.groups["patients"].sum()) for one in outside]
    rows = [(name, " ".join(about["flow"]) or "Nobody was left out.", f"{size:,}") for name, about, size in cohorts]
    flow = pd.DataFrame(rows, columns=["Cohort", "Before the analysis", "Analysed"])
    yield Exhibit("flow", "Patient flow", "", flow, shown=flow)
    table = pd.concat([pd.Series(dict(about["facts"]), name=name, dtype=object) for name, about, _ in cohorts], axis=1)
    covariate_of = {fact: name for _, about, _ in cohorts for fact, name in about.get("covariate_of", {}).items()}
    table = table.iloc[np.argsort(table.rename(covariate_of).index.factorize()[0], kind="stable")]  # levels together
    table = table.rename_axis("Characteristic").reset_index(allow_duplicates=True)
    yield Exhibit("characteristics", "Characteristics", "", table, shown=table)


def _ratios(model: FinalModel, curves: pd.DataFrame | None) -> Iterator[Exhibit]:
    if not len(data := pd.DataFrame(model.development.get("hazard_ratios", {}))):
        return
    data = data.astype(dict.fromkeys(["hazard_ratio", "lower", "upper", "p"], float))
    terms, shown = list(dict.fromkeys(data["term"])), {}
    figure, (ax,), places = model_rows(terms, top=0.4)
    ax.axvline(1, color=INK, linewidth=0.9)
    key = {}
    for (fit, title), colour, nudge in zip(FITS.items(), (BLUE, ORANGE, VERMILION), (-0.22, 0, 0.22), strict=True):
        if len(own := data[data["fit"] == fit].set_index("term")):
            ends = own.reindex(terms)[["hazard_ratio", "lower", "upper"]]
            ratio, lower, upper = ends.clip(1e-3, 1e3).to_numpy().T
            ax.hlines(places + nudge, lower, upper, colors=colour, linewidth=1.4)
            (key[title],) = ax.plot(ratio, places + nudge, "o", color=colour)
            shown[title] = [estimate(row, "{:#.3g}".format) for row in ends.to_numpy()]
    ax.set(xscale="log", xlabel="Hazard ratio, for one unit or against the reference")
    log_ticks(ax)
    key_above(figure, key)
    caption = "The intervals cover 95%, and are those of ordinary Cox fits."
    if FITS[PREVALIDATED] in shown:
        caption += " The gene score is cross-validated, and its ratio is for one standard deviation."
    yield Exhibit("hazard-ratios", "Hazard ratios", caption, data, figure, pd.DataFrame({"Term": terms} | shown))
    if curves is not None:
        yield Exhibit("hazard-curves", "Curved effects", "", curves, hazard_curves(curves))


def _weights(model: FinalModel) -> pd.DataFrame:
    scaling, beta = model.risk_model.scaling, linear_part(model.risk_model).beta
    table = pd.DataFrame(
        {"gene": scaling.names, "weight": beta / scaling.scale, "mean": scaling.centre, "scaled": beta}
    )
    return table.iloc[np.argsort(-np.abs(beta), kind="stable")]


def _genes(model: FinalModel) -> Iterator[Exhibit]:
    if not len(table := _weights(model)):
        return
    top = table.head(_LEADING)
    figure, (ax,), places = model_rows(list(top["gene"]))
    ax.barh(places, top["scaled"], 0.6, color=np.where(top["scaled"] > 0, VERMILION, BLUE))
    ax.axvline(0, color=INK, linewidth=0.9)
    ax.set_xlabel("Log hazard ratio for one step of the gene's scale (above 0 is riskier)")
    caption = f"The {len(top)} largest of {len(table):,} weights. Correlated genes share theirs, so none is a test."
    yield Exhibit("genes", "The leading genes", caption + placeholder_note(top["gene"]), table, figure)


def _equation(model: FinalModel) -> str:
    fitted, genes, unit = model.risk_model, _weights(model), model.origin.time_unit
    clinical = zip(model.coef, fitted.encoding.names, fitted.encoding.centre, strict=False)
    terms = [*clinical, *genes[["weight", "gene", "mean"]].head(_LEADING).itertuples(index=False)]
    lines = [
        f"{weight:+.4g} × ({words.printable(name)} {'−' if centre >= 0 else '+'} {abs(centre):.4g})"
        for weight, name, centre in terms
    ]
    lines += [f"+ {len(genes) - _LEADING:,} more genes, in the CSV of the leading genes"] * (len(genes) > _LEADING)
    text = "risk = " + "\n       ".join(lines or ["0"])
    for variable in {str(one.label): one for term in fitted.encoding.terms for one in term if one.knots}.values():
        knots = some((f"{knot:.4g}" for knot in variable.knots), 22)
        text += f"\n\n{variable.label}' and so on bend x = {variable.label}, with knots k = {knots}. "
        text += _POWER_TERMS.format(variable.degree) if variable.curve in ("bs", "poly") else _CURVE_TERMS
    if fitted.competing or fitted.baseline.stratified:
        return f"{text}\n\nThe model's file has the baseline hazard of each stratum or cause."
    chances = fitted.baseline.survival([0.0], model.horizons)[0]
    baseline = ", ".join(
        f"{chance:.3f} at {spoken(time, unit)}" for time, chance in zip(model.horizons, chances, strict=True)
    )
    return f"{text}\n\nsurvival = S₀ ^ exp(risk), where S₀ is {baseline}"


def _methods(model: FinalModel, own: Appraisal | None, outside: Sequence[Appraisal], preparation: str) -> str:
    origin, fitted = model.origin, model.risk_model
    settings: dict[str, Any] = origin.settings | {name: rounded(value) for name, value in origin.complexity.items()}
    listed = ", ".join(f"{name} {value}" for name, value in settings.items() if len(str(value)) < 40)
    method = origin.method + f" ({listed})" * bool(listed)
    parts = [some(model.covariates, 30), words.counted(len(fitted.scaling.names), "gene") * bool(model.features)]
    appraisals = [*filter(None, [own]), *outside]
    sentences = {
        f"A Cox model of {' and '.join(filter(None, parts)) or 'no variable'} was fitted to {origin.patients:,} "
        f"patients of {origin.cohort}, with {origin.events:,} events, by the method {method} of "
        f"coxbench {origin.version}, with {origin.ties.capitalize()}'s rule for ties": True,
        f"The clinical terms were {model.recipe.get('formula')}": "formula" in model.recipe and model.covariates,
        f"Genes were {preparation}": preparation,
        "Each study or stratum had its own baseline hazard": fitted.baseline.stratified,
        "A coefficient diverged, so the standardised ones had a N(0, 1) prior": origin.separation,
        "Missing covariates were imputed from the others": model.development.get("imputed"),
        "Training patients were at risk from their time of entry": "entry" in origin.outcome,
        "Competing events had a cause-specific model, and risks are cumulative incidences": fitted.competing,
        "Internal performance was cross-validated, with all tuning repeated in each fold": own,
        f"The model was validated, with nothing refitted, in {some((found.name for found in outside), 50)}": outside,
        "Discrimination has bootstrap intervals. Risk groups were cut at the thirds of the training scores": appraisals,
        "Calibration curves are from a Cox model on a spline of the predictions [1], and decision curves allow for "
        "censoring [2]": any(len(found.decisions) for found in appraisals),
    }
    return " ".join(f"{sentence}." for sentence, applies in sentences.items() if applies)
