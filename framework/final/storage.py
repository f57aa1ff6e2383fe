"""The model file: versioned, strict JSON. docs/models.md describes each field."""

import hashlib
import json
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coxbench.cox.algebra import Floats
from coxbench.cox.baseline import Baseline
from coxbench.data.formula import Variable
from coxbench.data.schema import EXPRESSION
from coxbench.errors import CoxbenchError
from coxbench.final.checks.overlap import Bands, Fingerprint, Profiles
from coxbench.final.checks.scale import ExpressionScale
from coxbench.final.final_model import FinalModel, Origin, features_of, linear_part
from coxbench.models.clinical.encoding import ClinicalEncoding
from coxbench.models.clinical.imputation import Imputation
from coxbench.models.fitted import Linear, RiskModel
from coxbench.models.preparation import GeneScaling
from coxbench.writing import check_replaceable, replacing

KIND = "coxbench model"
FORMAT = 2
LARGEST_FILE = 500_000_000  # bytes; a model of a million genes takes about a third of it

_FINGERPRINT, _FINGERPRINT_KIND = "fingerprint.json", "coxbench fingerprint: patients' data, not for sharing"

type Stored = dict[str, Any]


def save_model(model: FinalModel, path: str | os.PathLike[str]) -> None:
    """Write the model of `fit_model`, and beside it `NAME.fingerprint.json`, which is not for sharing.

    Each is written whole or not at all, and replaces only an earlier one.

    Parameters
    ----------
    model : FinalModel
        `fit_model(...).model`.
    path : path
    """
    if not isinstance(model, FinalModel):
        raise CoxbenchError(f"save_model takes `fit_model(cohort, method).model`, not a {type(model).__name__}.")
    path = Path(path).expanduser()
    check_model_path(path)
    model = model.pooled()
    stored = {
        "kind": KIND,
        "format": FORMAT,
        "origin": vars(model.origin),
        "recipe": model.recipe,
        "horizons": model.horizons,
        "cuts": model.cuts,
        "model": _risk_model_fields(model.risk_model),
        "clinical": model.clinical and _risk_model_fields(model.clinical),
        "development": model.development,
        "scales": {name: vars(scale) for name, scale in model.scales.items()},
    }
    if model.fingerprint:
        local = {"kind": _FINGERPRINT_KIND, "model": _identity(model), **_fingerprint_fields(model.fingerprint)}
        _write(local, beside(path, _FINGERPRINT), mode=0o600)
    _write(stored, path)


def beside(model: Path, suffix: str) -> Path:
    """`model.weights.csv` for `model.json`."""
    return model.with_name(f"{model.name.removesuffix('.json')}.{suffix}")


def _identity(model: FinalModel) -> str:
    """Ties a fingerprint to its model, so that one left by another fit is not trusted."""
    linear = linear_part(model.risk_model)
    return hashlib.sha256(
        np.concatenate([linear.gamma, linear.beta, model.scales[EXPRESSION].mean]).tobytes()
    ).hexdigest()


def _write(stored: Stored, path: Path, mode: int = 0o666) -> None:
    lines = (f' "{key}": {json.dumps(_strict(value), allow_nan=False)}' for key, value in stored.items())
    with replacing(path.resolve()) as partial:
        partial.touch(mode)
        partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def check_model_path(path: Path) -> None:
    namesake = path.with_suffix("") if path.suffix == ".json" else path.with_name(f"{path.name}.json")
    if namesake.is_file() and beside(path, _FINGERPRINT).exists() and not path.exists():
        raise CoxbenchError(f"The tables of {path} would replace those of {namesake}. Choose another model=.")
    for file, kind in ((path, KIND), (beside(path, _FINGERPRINT), _FINGERPRINT_KIND)):
        check_replaceable(file, rf'\s*\{{\s*"kind":\s*"{kind}"', "model")


def load_model(path: str | os.PathLike[str]) -> FinalModel:
    """Read a model that `coxbench fit` or `save_model` wrote. It is data: nothing in it is run.

    Parameters
    ----------
    path : path

    Returns
    -------
    model : FinalModel
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise CoxbenchError(f"There is no model file {path}. `coxbench fit` writes one.")
    if path.stat().st_size > LARGEST_FILE:
        raise CoxbenchError(f"{path} is over {LARGEST_FILE // 10**6} MB, which no model is.")
    try:
        stored = json.loads(path.read_bytes())
    except ValueError, RecursionError:
        stored = None
    if not isinstance(stored, dict) or stored.get("kind") != KIND:
        raise CoxbenchError(f"{path} is not a coxbench model, or it was cut short. `coxbench fit` writes one.")
    if stored.get("format") not in range(1, FORMAT + 1):
        raise CoxbenchError(
            f"{path} has format {stored.get('format')}, and this coxbench reads up to {FORMAT}. Upgrade coxbench."
        )
    try:
        model = _final_model(stored)
        if stored["format"] == 1:
            return replace(model, fingerprint=_inline_fingerprint(stored["fingerprint"], model))
        return replace(model, fingerprint=_local_fingerprint(beside(path, _FINGERPRINT), model))
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise CoxbenchError(f"{path} is damaged: {cause}. Copy it again, or fit the model again.") from None


def _inline_fingerprint(stored: Stored, model: FinalModel) -> Fingerprint:
    columns, means, deviations = ([band[name] for band in stored["bands"]] for name in ("columns", "mean", "deviation"))
    bands = Bands(columns, means, deviations, stored["hashes"])
    return Fingerprint(bands, model.risk_model.baseline.times, float(stored["tied"]))


def _local_fingerprint(path: Path, model: FinalModel) -> Fingerprint | None:
    """None where the file is absent, unreadable or another model's. A validation then says what it cannot check."""
    try:
        stored = json.loads(path.read_bytes())
        return _fingerprint(stored) if stored["model"] == _identity(model) else None
    except OSError, AttributeError, KeyError, TypeError, ValueError:
        return None


def _fingerprint_fields(fingerprint: Fingerprint) -> Stored:
    return {
        "event_times": fingerprint.event_times,
        "tied": fingerprint.tied,
        type(fingerprint.expression).__name__.lower(): vars(fingerprint.expression),
        "lenders": {name: own and _fingerprint_fields(own) for name, own in fingerprint.lenders.items()},
    }


def _fingerprint(stored: Stored) -> Fingerprint:
    if "bands" in stored:
        expression: Profiles | Bands = Bands(**stored["bands"])
    else:
        arrays = (np.array(stored["profiles"][name], dtype=float) for name in ("quantiles", "ranks"))
        expression = Profiles(stored["profiles"]["columns"], *arrays)
    lenders = {name: own and _fingerprint(own) for name, own in stored["lenders"].items()}
    return Fingerprint(expression, _numbers(stored, "event_times"), float(stored["tied"]), lenders)


def _strict(value: Any) -> Any:
    """JSON has no infinity, which a penalty can be: such a number is written as text."""
    if isinstance(value, np.ndarray | pd.Index):
        return value.tolist()
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _risk_model_fields(model: RiskModel) -> Stored:
    encoding, scaling, linear = model.encoding, model.scaling, linear_part(model)
    limits = np.where(np.isfinite(scaling.low), [scaling.low, scaling.high], None)  # type: ignore[call-overload]
    return {
        "covariates": {
            # A list, since the order counts and tools that rewrite JSON may sort an object's keys.
            "levels": list(encoding.levels.items()),
            "terms": [list(map(vars, term)) for term in encoding.terms],
            "imputation": encoding.imputation and vars(encoding.imputation),
            "centre": encoding.centre,
            "scale": encoding.scale,
            "weights": linear.gamma,
        },
        "genes": {
            **{name: getattr(scaling, name) for name in ("columns", "fill", "probes", "names", "centre", "scale")},
            "weights": linear.beta,
            "clip": limits.tolist() if np.isfinite(scaling.low).any() else None,
        },
        "baseline": model.baseline.to_dict(),
        "competing": model.competing and _risk_model_fields(model.competing),
    }


def _final_model(stored: Stored) -> FinalModel:
    risk_model, origin = _risk_model(stored["model"]), stored["origin"]
    columns = features_of(risk_model)
    scales = {EXPRESSION: stored["scale"] | {"columns": columns}} if stored["format"] == 1 else stored["scales"]
    if sorted(name for scale in scales.values() for name in scale["columns"]) != sorted(columns):
        raise ValueError("'scales' has other columns than the model")
    complexity = {name: float(n) if isinstance(n, str) else n for name, n in origin["complexity"].items()}
    return FinalModel(
        origin=Origin(**origin | {"complexity": complexity}),
        risk_model=risk_model,
        clinical=stored["clinical"] and _risk_model(stored["clinical"]),
        recipe=stored["recipe"],
        horizons=_numbers(stored, "horizons").tolist(),
        cuts=_numbers(stored, "cuts").tolist(),
        scales={name: _scale(scales[name]) for name in dict.fromkeys([EXPRESSION, *scales])},
        fingerprint=None,
        development=dict(stored.get("development", {})),
    )


def _risk_model(stored: Stored) -> RiskModel:
    (encoding, gamma), genes = _encoding(stored["covariates"]), stored["genes"]
    columns, names = pd.Index(genes["columns"]), pd.Index(genes["names"])
    probes = _numbers(genes, "probes", len(names)).astype(np.intp)
    if probes.sum() != len(columns):
        raise ValueError("'probes' does not add up to the columns")
    centre, scale, beta = _terms(genes, len(names))
    limits = np.array(genes.get("clip") or np.full((2, len(columns)), None), float).reshape(2, len(columns))
    low, high = np.where(np.isnan(limits), [[-np.inf], [np.inf]], limits)
    scaling = GeneScaling(columns, low, high, _numbers(genes, "fill", len(columns)), probes, names, centre, scale)
    for curve in stored["baseline"].values():
        _numbers(curve, "hazard", len(_numbers(curve, "time")))
    # A stratified model is left without a curve if each stratum had one event.
    baseline = Baseline.from_dict(stored["baseline"]) if stored["baseline"] else Baseline({}, True, True)
    competing = _risk_model(stored["competing"]) if stored.get("competing") else None
    return RiskModel(encoding, scaling, Linear(gamma, beta), baseline, competing)


def _terms(stored: Stored, count: int) -> list[Floats]:
    centre, scale, weights = (_numbers(stored, name, count) for name in ("centre", "scale", "weights"))
    if (scale <= 0).any():
        raise ValueError("a 'scale' is not positive")
    return [centre, scale, weights]


def _encoding(stored: Stored) -> tuple[ClinicalEncoding, Floats]:
    """In format 1, each covariate is a term by itself."""
    levels, imputation = dict(stored["levels"]), None
    terms = [tuple(Variable(**variable) for variable in term) for term in stored.get("terms", ())]
    if given := stored.get("imputation"):
        size = sum(len(factor or [1]) for factor in levels.values())
        covariance, limits = (np.array(given[name], float) for name in ("covariance", "limits"))
        imputation = Imputation(_numbers(given, "mean", size), covariance.reshape(size, size), limits.reshape(2, size))
        np.linalg.cholesky(imputation.covariance)
    bare = ClinicalEncoding(levels, terms or [(Variable.of(name),) for name in levels], imputation, *np.zeros((2, 0)))
    centre, scale, gamma = _terms(stored, len(bare.names))
    return replace(bare, centre=centre, scale=scale), gamma


def _scale(stored: Stored) -> ExpressionScale:
    mean, deviation = (_numbers(stored, name, len(stored["columns"])) for name in ("mean", "deviation"))
    lowest, highest = _numbers(stored, "limits", 2)
    return ExpressionScale(stored["columns"], mean, deviation, float(stored["usual"]), (lowest, highest))


def _numbers(stored: Stored, name: str, count: int | None = None) -> Floats:
    values = np.array(stored[name], dtype=float)
    if values.ndim != 1 or count not in (None, len(values)) or not np.isfinite(values).all():
        raise ValueError(f"{name!r} is not a list of {'' if count is None else f'{count:,} '}finite numbers")
    return values
