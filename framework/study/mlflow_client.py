"""Opens MLflow: the database in a study's folder, or the server that MLFLOW_TRACKING_URI names."""

import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

from coxbench.errors import CoxbenchError

if TYPE_CHECKING:
    from mlflow import MlflowClient

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true"}

SAVED_VIEW = "coxbench"  # the runs table with our columns, as MLflow's Share button would store it

_UNLESS_SET = {
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # the default of 7 waits minutes for a server that is down
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def database_uri(database: Path) -> str:
    return "sqlite:///" + quote(database.as_posix(), safe="/:")


def tracking_uri(output: Path) -> str:
    return server_uri() or database_uri(output.resolve() / "mlflow.db")


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "coxbench"


def open_experiment(output: Path) -> tuple["MlflowClient", str]:
    """A client, and the id of the experiment that holds this folder's runs. Creates what is missing."""
    os.environ.update(_UNLESS_SET | dict(os.environ) | NO_TELEMETRY)
    from mlflow import MlflowClient

    output = output.resolve()
    output.mkdir(parents=True, exist_ok=True)
    with FileLock(output / ".mlflow.lock"):  # MLflow takes no lock while it creates its tables
        if not server_uri() and not (output / "mlflow.db").exists():
            _create_database(output / "mlflow.db")
        client = MlflowClient(tracking_uri(output))
        is_remote = client.tracking_uri.startswith(("http", "databricks"))
        return client, _experiment_id(client, None if is_remote else output)


def _create_database(database: Path) -> None:
    """Under another name, since a database whose creation is cut short can never be opened again."""
    from mlflow import MlflowClient

    from coxbench.study.store import replacing

    with replacing(database) as partial:
        MlflowClient(database_uri(partial)).search_experiments(max_results=1)


def _experiment_id(client: "MlflowClient", output: Path | None) -> str:
    from mlflow.exceptions import MlflowException

    name = experiment_name()
    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            return client.create_experiment(name, (output / "mlartifacts").as_uri() if output else None)
        except MlflowException:
            if (experiment := client.get_experiment_by_name(name)) is None:  # else another run was quicker
                raise
    if experiment.lifecycle_stage != "active":
        raise CoxbenchError(f"The experiment {name!r} was deleted. Restore it, or set MLFLOW_EXPERIMENT_NAME.")
    return experiment.experiment_id
