"""`coxbench ui`: MLflow's pages for a study, served to this machine alone."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from coxbench.cli.config import compose
from coxbench.errors import CoxbenchError
from coxbench.study.tracking.mlflow_client import NO_TELEMETRY, SAVED_VIEW, database_uri, open_experiment, server_uri

HOST = "127.0.0.1"

_RUNS_TABLE = {"workflowType": "machine_learning", "viewStateShareKey": SAVED_VIEW}


def main(arguments: list[str]) -> int:
    config = compose(arguments, "ui")
    output, remote = Path(config["output"]).expanduser().resolve(), server_uri()
    if not remote and not (output / "mlflow.db").is_file():
        raise CoxbenchError(f"There is no mlflow.db in {config['output']}. Set output= to the folder of a run.")
    page = f"#/experiments/{open_experiment(output)[1]}/runs?{urlencode(_RUNS_TABLE)}"
    if remote and remote.startswith("http"):
        print(f"The runs are on the tracking server: {remote.rstrip('/')}/{page}")
        return 0
    port = _free_port(config["port"])
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    command += ["--backend-store-uri", remote or database_uri(output / "mlflow.db")]
    command += ["--artifacts-destination", (output / "mlartifacts").as_uri()]
    # MLflow's job runner starts a dozen processes that browsing has no use for.
    environment = os.environ | NO_TELEMETRY | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log = output / ".mlflow-ui.log"
    with (
        log.open("w") as file,
        subprocess.Popen(command, env=environment, stdout=file, stderr=file) as server,
    ):
        try:
            while server.poll() is None and not _is_taken(port):
                time.sleep(0.2)
            if server.poll() is None:
                print(f"Open http://{HOST}:{port}/{page}")
                print("If the metric columns are ever gone, open that link again. Ctrl-C stops the server.", flush=True)
            server.wait()
        except KeyboardInterrupt:
            _stop(server.pid)
            return 0
    raise CoxbenchError(f"MLflow's server stopped. See {log}.")


def _free_port(first: object) -> int:
    if not isinstance(first, int) or not 0 < first < 65536:
        raise CoxbenchError(f"port must be a number from 1 to 65535, not {first!r}.")
    for port in range(first, min(first + 100, 65536)):
        if not _is_taken(port):
            return port
    raise CoxbenchError(f"No port near {first} is free. Choose another with port=.")


def _is_taken(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _stop(pid: int) -> None:
    """`mlflow server` runs its web server as a child."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(pid)
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
