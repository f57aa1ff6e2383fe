"""`coxbench predict`: risk scores and survival probabilities for new patients."""

import logging
from typing import Any

from coxbench.cli.config import compose
from coxbench.cli.model_files import dataset_of, path_of, protect_inputs, show, switches, write_tables
from coxbench.data.cohort import Cohort, load_dataset
from coxbench.data.read.assemble import Patients
from coxbench.data.read.from_files import read_patients
from coxbench.final.final_model import FinalModel
from coxbench.final.predicting import predict_patients
from coxbench.final.storage import load_model
from coxbench.writing import check_replaceable

_SHOWN = 5


def main(arguments: list[str]) -> int:
    config = compose(arguments, "predict")
    model, path = load_model(path_of(config, "model")), path_of(config, "predictions")
    name, options = dataset_of(config)
    protect_inputs([path], [config["model"], *options.values()])
    check_replaceable(path, r"id,risk(,(survival|incidence)_[\d.e+-]+)*\r\n.*,-?\d[\d.e+-]*,*\r\n", "predictions")
    patients = _patients(model, name, options)
    for note in patients.notes:
        logging.getLogger("coxbench").info("%s", note)
    checks = switches(config, "impute_absent", "check_scale")
    scores = predict_patients(model, patients, horizons=config["horizons"], **checks)
    write_tables({path: scores})
    times = f", with times in {model.origin.time_unit}" if model.origin.time_unit else ""
    count = f"{len(scores):,} patient{'s' * (len(scores) != 1)}"
    show(f"Wrote {count} to {path}{times}. It begins:", scores.iloc[:_SHOWN, :_SHOWN].reset_index())
    return 0


def _patients(model: FinalModel, name: str, options: dict[str, Any]) -> Patients | Cohort:
    if name != "files":
        return load_dataset(name, **options)
    return read_patients(model.scoring_recipe, model.features, **options)
