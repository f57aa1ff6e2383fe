"""Opens MLflow: the database in a study's folder, or the server that MLFLOW_TRACKING_URI names."""

import logging
import os
import re
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from filelock import FileLock
from platformdirs import user_data_path

from coxbench.errors import CoxbenchError
from coxbench.writing import replacing

if TYPE_CHECKING:
    from mlflow import MlflowClient

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true"}

SAVED_VIEW = "coxbench"  # the runs table with our columns, as MLflow's Share button would store it

_ARTIFACTS = "mlartifacts"
# A kept connection would outlive a database that is replaced, and Windows renames no file that is open.
_NO_POOL = {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}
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


def local_database(output: Path) -> Path | None:
    """The tracking store's file, where it is one."""
    uri = tracking_uri(output)
    return (
        Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0])).resolve()
        if uri.startswith("sqlite:///")
        else None
    )


def open_experiment(output: Path) -> tuple[MlflowClient, str]:
    """A client, and the id of the experiment that holds this folder's runs. Creates or mends what it can."""
    os.environ.update(_UNLESS_SET | dict(os.environ) | NO_TELEMETRY | _NO_POOL)
    from mlflow import MlflowClient

    uri, database = tracking_uri(output), local_database(output)
    if database is None:
        # A server keeps its own artifacts. Those of any other store belong in no one study's folder.
        shared = None if uri.startswith(("http", "databricks", "file")) else user_data_path("coxbench") / _ARTIFACTS
        return (client := MlflowClient(uri)), _experiment_id(client, shared, restore=False)
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(database.with_name(".mlflow.lock")):  # MLflow takes no lock while it creates its tables
        if database.exists() and _is_damaged(database):
            aside = database.replace(database.with_name(f"{database.name}.damaged-{uuid.uuid4().hex[:6]}"))
            logging.getLogger("coxbench").warning(
                "%s was damaged, and is made anew. The old one is %s.", database, aside.name
            )
        if not database.exists():
            with replacing(database) as partial:  # one whose creation is cut short can never be opened again
                MlflowClient(database_uri(partial)).search_experiments(max_results=1)
        client = MlflowClient(uri)
        _follow_move(database)
        return client, _experiment_id(client, database.with_name(_ARTIFACTS), restore=True)


def _is_damaged(database: Path) -> bool:
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        try:
            return not database.stat().st_size or connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                return True
            raise


def _follow_move(database: Path) -> None:
    """Artifacts lie beside the database. MLflow holds their absolute paths, and has no call that changes those."""
    here = database.with_name(_ARTIFACTS)
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        experiments = connection.execute("SELECT experiment_id, name, artifact_location FROM experiments").fetchall()
        for experiment, name, old in experiments:
            if old == here.as_uri() or not re.fullmatch(f"file:.*/{_ARTIFACTS}", old or ""):
                continue
            if name == experiment_name() or not server_uri():
                change = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?"
                connection.execute(change, (here.as_uri(), experiment))
            for table, column in (("runs", "artifact_uri"), ("logged_models", "artifact_location")):
                query = f"SELECT {column} FROM {table} WHERE experiment_id = ?"
                for (uri,) in connection.execute(query, (experiment,)).fetchall():
                    if (here / (rest := uri.removeprefix(f"{old}/"))).exists():  # it came along
                        change = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                        connection.execute(change, (f"{here.as_uri()}/{rest}", uri))


def _experiment_id(client: MlflowClient, artifacts: Path | None, *, restore: bool) -> str:
    from mlflow.exceptions import MlflowException

    name = experiment_name()
    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            return client.create_experiment(name, artifacts.as_uri() if artifacts else None)
        except MlflowException:
            if (experiment := client.get_experiment_by_name(name)) is None:  # else another run was quicker
                raise
    if experiment.lifecycle_stage != "active":
        if not restore:
            raise CoxbenchError(f"The experiment {name!r} was deleted. Restore it, or set MLFLOW_EXPERIMENT_NAME.")
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id
