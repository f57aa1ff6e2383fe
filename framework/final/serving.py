"""A saved model as an MLflow pyfunc: the JSON file, with this module as its loader."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path
from platform import python_version
from typing import Any

import pandas as pd

from coxbench.data.schema import EXPRESSION
from coxbench.errors import CoxbenchError, some
from coxbench.final.final_model import FinalModel
from coxbench.final.predicting import predict_patients
from coxbench.final.storage import load_model, save_model
from coxbench.study.tracking.mlflow_client import open_experiment

ID, STRATUM = "id", "stratum"


class ServedModel:
    """Takes a row for each patient, with covariates and genes as the training files had them."""

    def __init__(self, model: FinalModel) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row for each row given, in their order. `id` and `stratum` columns are optional."""
        from mlflow.exceptions import MlflowException

        try:
            return self._scores(pd.DataFrame(model_input).rename(columns=str))
        except CoxbenchError as error:  # the server passes on the message of no other exception
            raise MlflowException.invalid_parameter_value(str(error)) from error

    def _scores(self, table: pd.DataFrame) -> pd.DataFrame:
        model = self.model
        ids = table[ID].to_numpy() if ID in table else table.index.to_numpy()
        # Ids of our own, since the reader would drop or merge rows by theirs.
        table = table.set_axis(pd.Index([f"row {row + 1}" for row in range(len(table))], name=ID))
        clinical, others = [*model.covariates, *model.recipe.get("scores", ())], table.columns
        blocks = {}
        for name in model.recipe.get("blocks", ()):
            own = others[others.str.startswith(f"{name}:")]
            blocks[name], others = table[own].set_axis(own.str.removeprefix(f"{name}:"), axis=1), others.drop(own)
        if model.recipe.get("transform") == "log_cpm":  # sums over more genes than the model's
            genes = others.difference([ID, STRATUM, *model.recipe.get("covariates", ()), *clinical], sort=False)
        else:
            genes = others.intersection(model.scales[EXPRESSION].columns)
        expression = table[genes] if model.scales[EXPRESSION].columns else None
        patients = model.read(expression, table.filter(clinical), genes_in="columns", id=ID, blocks=blocks)
        if patients.incomplete:
            lacking = sorted({name for names in patients.incomplete.values() for name in names})
            raise CoxbenchError(f"Some rows lack {some(lacking)}: {some(patients.incomplete)}.")
        strata = table[STRATUM].astype(str).tolist() if STRATUM in table else None
        scores = predict_patients(model, patients.X.loc[table.index], strata=strata)
        return scores.set_axis(pd.Index(ids, name=ID)).reset_index()


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow calls this by name."""
    return ServedModel(load_model(path))


def log_model(model: FinalModel, output: Path) -> str:
    """Log a run with the model to the folder's MLflow store, and return a URI that `mlflow models` takes."""
    client, experiment = open_experiment(output)
    import mlflow.pyfunc
    from mlflow.entities import LoggedModelOutput, Metric, Param

    origin = model.origin
    run = client.create_run(experiment, run_name=f"{origin.cohort}: {origin.label}, final", tags={"command": "fit"})
    run_id, status = run.info.run_id, "FAILED"
    params = {"dataset": origin.cohort, "method": origin.method, **origin.settings}
    counts = {"patients": origin.patients, "events": origin.events, **origin.complexity}
    try:
        client.log_batch(
            run_id,
            [Metric(f"final/{name}", n, run.info.start_time, 0) for name, n in counts.items() if math.isfinite(n)],
            [Param(name, str(value)[:500]) for name, value in params.items()],
        )
        logged = client.create_logged_model(experiment, "model", run_id)
        requirements = [f"coxbench=={origin.version}"]
        with tempfile.TemporaryDirectory() as folder:
            save_model(replace(model, fingerprint=None), data := Path(folder, "model.json"))
            mlflow.pyfunc.save_model(
                Path(folder, "pyfunc"),
                loader_module=__name__,
                data_path=str(data),
                uv_project_path=folder,  # else MLflow adds the working directory's pyproject.toml and uv.lock
                conda_env={"dependencies": [f"python={python_version()}", "pip", {"pip": requirements}]},
            )
            client.log_model_artifacts(logged.model_id, str(Path(folder, "pyfunc")))
        client.finalize_logged_model(logged.model_id, "READY")
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)
    location = logged.artifact_location
    return location if location.startswith("file:") else logged.model_uri
