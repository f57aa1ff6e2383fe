"""`coxbench validate`: how well a saved model does on an outside cohort."""

import logging
import re
from typing import Any

import pandas as pd

from coxbench.cli.config import compose
from coxbench.cli.model_files import dataset_of, path_of, protect_inputs, show, switches, with_interval, write_tables
from coxbench.data.cohort import Cohort, load_dataset
from coxbench.final.figures import draw_validation
from coxbench.final.model import FinalModel
from coxbench.final.storage import load_model
from coxbench.final.validation import Validation, validate_model

_TABLES = ("metrics", "calibration", "curves", "patients")


def main(arguments: list[str]) -> int:
    config = compose(arguments, "validate")
    path = path_of(config, "model")
    model = load_model(path)
    name, options = dataset_of(config)
    cohort = _cohort(model, name, options)
    logging.getLogger("coxbench").info("%s", cohort.describe())
    folder = path_of(config, "output") / "validation" / re.sub(r"[^\w.-]+", "_", f"{path.stem}-on-{cohort.name}")
    paths = {table: folder / f"{table}.csv" for table in _TABLES}
    protect_inputs(paths.values(), [path, *options.values()])
    validation = validate_model(
        model,
        cohort,
        **{option: config[option] for option in ("horizons", "metrics", "resamples", "seed")},
        **switches(config, "rescale", "impute_absent", "check_scale"),
    )
    write_tables({file: getattr(validation, table) for table, file in paths.items()})
    draw_validation(validation, folder / "survival")
    _summarise(validation)
    print(f"\nThe tables and survival.png are in {folder}.")
    return 0


def _cohort(model: FinalModel, name: str, options: dict[str, Any]) -> Cohort:
    if name != "files":
        return load_dataset(name, **options)
    recipe = model.scoring_recipe if options.get("covariates") == [] else model.recipe
    return load_dataset(name, **options | {"recipe": recipe})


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
        horizon=[f"{horizon:g} {origin.time_unit or ''}" for horizon in groups["horizon"]],
        observed=with_interval(groups, "observed"),
    )
    show("Survival by risk group, with 95% intervals", table)
