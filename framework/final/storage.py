"""The model file: versioned, strict JSON. docs/models.md describes each field."""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coxbench.cox.algebra import Floats
from coxbench.cox.baseline import Baseline
from coxbench.errors import CoxbenchError
from coxbench.final.model import FinalModel, Origin, linear_part
from coxbench.final.overlap import Band, Fingerprint
from coxbench.final.scale import ExpressionScale
from coxbench.models.model import Linear, RiskModel
from coxbench.models.preparation import ClinicalEncoding, GeneScaling
from coxbench.study.store import replacing

KIND = "coxbench model"
FORMAT = 1
LARGEST_FILE = 500_000_000  # bytes; a model of a million genes takes about a third of it

Stored = dict[str, Any]


def save_model(model: FinalModel, path: str | os.PathLike[str]) -> None:
    """Write the model of `fit_model`, whole or not at all. Only an earlier model is ever replaced."""
    if not isinstance(model, FinalModel):
        raise CoxbenchError(f"save_model takes `fit_model(cohort, method).model`, not a {type(model).__name__}.")
    path = Path(path).expanduser()
    check_replaceable(path)
    fingerprint = model.fingerprint
    stored = {
        "kind": KIND,
        "format": FORMAT,
        "origin": vars(model.origin),
        "recipe": model.recipe,
        "horizons": model.horizons,
        "cuts": model.cuts,
        "model": _risk_model_fields(model.risk_model),
        "clinical": model.clinical and _risk_model_fields(model.clinical),
        "scale": vars(model.scale),
        "fingerprint": vars(fingerprint) | {"bands": [vars(band) for band in fingerprint.bands]},
    }
    lines = (f' "{key}": {json.dumps(_strict(value), allow_nan=False)}' for key, value in stored.items())
    with replacing(path.resolve()) as partial:
        partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def check_replaceable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise CoxbenchError(f"{path} is a folder or a device. Name a file for the model.")
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if KIND.encode() not in file.read(200):
                raise CoxbenchError(f"{path} exists and is not a model, so it is left alone. Choose another name.")


def load_model(path: str | os.PathLike[str]) -> FinalModel:
    """Read a model that `coxbench fit` or `save_model` wrote. It is data: nothing in it is run."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise CoxbenchError(f"There is no model file {path}. `coxbench fit` writes one.")
    if path.stat().st_size > LARGEST_FILE:
        raise CoxbenchError(f"{path} is over {LARGEST_FILE // 10**6} MB, which no model is.")
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict) or stored.get("kind") != KIND:
        raise CoxbenchError(f"{path} is not a coxbench model, or it was cut short. `coxbench fit` writes one.")
    if stored.get("format") != FORMAT:
        raise CoxbenchError(
            f"{path} has format {stored.get('format')}, and this coxbench reads format {FORMAT}. Upgrade coxbench."
        )
    try:
        return _final_model(stored)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise CoxbenchError(f"{path} is damaged: {cause}. Copy it again, or fit the model again.") from None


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
    return {
        "covariates": {
            # A list, since the order counts and tools that rewrite JSON may sort an object's keys.
            "levels": list(encoding.levels.items()),
            "centre": encoding.centre,
            "scale": encoding.scale,
            "weights": linear.gamma,
        },
        "genes": {
            **{name: getattr(scaling, name) for name in ("columns", "fill", "probes", "names", "centre", "scale")},
            "weights": linear.beta,
        },
        "baseline": model.baseline.to_dict(),
    }


def _final_model(stored: Stored) -> FinalModel:
    risk_model, origin = _risk_model(stored["model"]), stored["origin"]
    scale, fingerprint, columns = stored["scale"], stored["fingerprint"], len(risk_model.scaling.columns)
    complexity = {name: float(n) if isinstance(n, str) else n for name, n in origin["complexity"].items()}
    lowest, highest = _numbers(scale, "limits", 2)
    bands = [Band(band["columns"], *_moments(band, len(band["columns"]))) for band in fingerprint["bands"]]
    return FinalModel(
        origin=Origin(**origin | {"complexity": complexity}),
        risk_model=risk_model,
        clinical=stored["clinical"] and _risk_model(stored["clinical"]),
        recipe=stored["recipe"],
        horizons=_numbers(stored, "horizons").tolist(),
        cuts=_numbers(stored, "cuts").tolist(),
        scale=ExpressionScale(*_moments(scale, columns), float(scale["usual"]), (lowest, highest)),
        fingerprint=Fingerprint(bands, fingerprint["hashes"], float(fingerprint["tied"])),
    )


def _risk_model(stored: Stored) -> RiskModel:
    covariates, genes = stored["covariates"], stored["genes"]
    levels, columns, names = dict(covariates["levels"]), pd.Index(genes["columns"]), pd.Index(genes["names"])
    terms = sum(1 if factor is None else len(factor) - 1 for factor in levels.values())
    centre, scale, gamma = _terms(covariates, terms)
    encoding = ClinicalEncoding(levels, centre, scale)
    probes = _numbers(genes, "probes", len(names)).astype(np.intp)
    if probes.sum() != len(columns):
        raise ValueError("'probes' does not add up to the columns")
    centre, scale, beta = _terms(genes, len(names))
    scaling = GeneScaling(columns, _numbers(genes, "fill", len(columns)), probes, names, centre, scale)
    for curve in stored["baseline"].values():
        _numbers(curve, "hazard", len(_numbers(curve, "time")))
    return RiskModel(encoding, scaling, Linear(gamma, beta), Baseline.from_dict(stored["baseline"]))


def _terms(stored: Stored, count: int) -> list[Floats]:
    centre, scale, weights = (_numbers(stored, name, count) for name in ("centre", "scale", "weights"))
    if (scale <= 0).any():
        raise ValueError("a 'scale' is not positive")
    return [centre, scale, weights]


def _moments(stored: Stored, count: int) -> tuple[Floats, Floats]:
    return _numbers(stored, "mean", count), _numbers(stored, "deviation", count)


def _numbers(stored: Stored, name: str, count: int | None = None) -> Floats:
    values = np.array(stored[name], dtype=float)
    if values.ndim != 1 or count not in (None, len(values)) or not np.isfinite(values).all():
        raise ValueError(f"{name!r} is not a list of {'' if count is None else f'{count:,} '}finite numbers")
    return values
