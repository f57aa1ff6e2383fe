"""`coxbench validate`: how well a saved model does on an outside cohort."""

import hashlib
import json
import logging
import re
import shlex
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from coxbench.cli.config import compose
from coxbench.cli.model_files import dataset_of, path_of, show, switches, with_interval, write_tables
from coxbench.data.cohort import Cohort, load_dataset
from coxbench.data.units import spoken
from coxbench.final.appraisal import Appraisal
from coxbench.final.final_model import FinalModel
from coxbench.final.page.model_page import model_report
from coxbench.final.page.pictures import draw_validation
from coxbench.final.storage import load_model
from coxbench.final.validation import Validation, validate_model
from coxbench.writing import write_files

_TABLES = ("metrics", "calibration", "curves", "patients")


def main(arguments: list[str]) -> int:
    config = compose(arguments, "validate")
    path = path_of(config, "model")
    model = load_model(path)
    name, options = dataset_of(config)
    cohort = _cohort(model, name, options, rescale=config["rescale"])
    logging.getLogger("coxbench").info("%s", cohort.describe())
    validation = validate_model(
        model,
        cohort,
        **{option: config[option] for option in ("horizons", "metrics", "resamples", "seed")},
        **switches(config, "rescale", "impute_absent", "check_scale"),
    )
    folder = _new_folder(path_of(config, "output") / "validation", f"{path.stem}-on-{cohort.name}")
    record: dict[str, Any] = {
        "command": shlex.join(["coxbench", "validate", *arguments]),
        "version": version("coxbench"),
        "settings": config,
        "model": {"path": str(path.resolve()), "sha256": hashlib.sha256(path.read_bytes()).hexdigest()},
        "cohort": {"name": cohort.name, "digest": cohort.digest(), "notes": cohort.notes},
        "warnings": validation.warnings,
        "appraisal": validation.appraisal.to_dict(),
    }
    write_files(folder, {"validation.json": json.dumps(record, indent=2).encode()})
    write_tables({folder / f"{table}.csv": getattr(validation, table) for table in _TABLES})
    write_files(folder, draw_validation(validation, "survival"))
    model_report(model, folder / "report.html", _appraisals(folder.parent, record["model"]["sha256"]))
    _summarise(validation)
    print(f"\nreport.html, the tables and survival.png are in {folder}.")
    return 0


def _appraisals(parent: Path, model: str) -> list[Appraisal]:
    """The latest validation of this very model in each cohort."""
    found = {}
    for file in sorted(parent.glob("*/validation.json"), key=lambda file: file.stat().st_mtime_ns):
        with suppress(OSError, ValueError, LookupError, TypeError):  # not one of ours, or of version 0.1.0
            if (record := json.loads(file.read_bytes()))["model"]["sha256"] == model:
                found[record["cohort"]["name"], record["cohort"]["digest"]] = Appraisal.from_dict(record["appraisal"])
    return list(found.values())


def _new_folder(parent: Path, name: str) -> Path:
    """NAME, or else NAME-2 and so on. Making it is the claim, so commands that run together get one each."""
    name, number = re.sub(r"[^\w.-]+", "_", name)[:150], 1
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        with suppress(FileExistsError):
            (folder := parent / (name if number == 1 else f"{name}-{number}")).mkdir()
            return folder
        number += 1


def _cohort(model: FinalModel, name: str, options: dict[str, Any], *, rescale: bool) -> Cohort:
    if name != "files":
        return load_dataset(name, **options)
    recipe = model.scoring_recipe if options.get("covariates") == [] else model.recipe
    # Another platform has features of its own, and rescaling takes out any shift in the library size.
    kept = {key: value for key, value in recipe.items() if not (rescale and key in ("library", "features"))}
    return load_dataset(name, **options | {"recipe": kept})


def _summarise(validation: Validation) -> None:
    metrics, patients, origin = validation.metrics, validation.patients, validation.model.origin
    table = pd.DataFrame({"model": with_interval(metrics, "value")})
    if "gain" in metrics:
        table["clinical"] = metrics["clinical"]
        table["gain (positive is better)"] = with_interval(metrics, "gain", "gain_lower", "gain_upper")
    counts = f"{len(patients):,} patients with {patients['event'].sum():,} events"
    show(f"{origin.label} on {validation.cohort}, {counts}; 95% bootstrap intervals", table.reset_index())
    for reason, undefined in metrics[metrics["reason"] != ""].groupby("reason"):
        print(f"  No {', '.join(undefined.index)}: {reason}")
    groups = validation.calibration
    table = groups[["horizon", "group", "patients", "events", "predicted"]].assign(
        horizon=[spoken(horizon, origin.time_unit) for horizon in groups["horizon"]],
        observed=with_interval(groups, "observed"),
    )
    show(f"{validation.kind.capitalize()} by risk group, with 95% intervals", table)
