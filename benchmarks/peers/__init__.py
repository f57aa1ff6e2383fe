"""Installs the peers, each in an environment of its own under .peers/, and runs them on one thread."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from problems import Problem

HERE = Path(__file__).parent
HOME = HERE.parent.parent / ".peers"
FROM_PYPI = {"glmstar": ["glmstar==0.6.0"], "adelie": ["adelie==1.1.52", "numpy<2"], "xgboost": ["xgboost-cpu"]}
OLDER_PYTHON = {"adelie": "3.12"}  # the last that it has a wheel for
FROM_CONDA = ["r-base", "r-survival", "r-glmnet=5.0", "r-survivalroc", "r-jsonlite", "r-ranger"]


@dataclass(frozen=True)
class Answer:
    peer: str
    seconds: float
    values: Any


def install() -> None:
    uv = [sys.executable, "-m", "uv", "--quiet"]
    for peer, packages in FROM_PYPI.items():
        python = OLDER_PYTHON.get(peer, sys.executable)
        subprocess.run([*uv, "venv", "--allow-existing", "--python", python, HOME / peer], check=True)
        subprocess.run([*uv, "pip", "install", "--python", HOME / peer, *packages], check=True)
    if not (HOME / "r/bin/Rscript").exists():
        if not shutil.which("micromamba"):
            sys.exit("The R peers come from conda-forge. Put micromamba on PATH.")
        subprocess.run(["micromamba", "create", "-qy", "-p", HOME / "r", "-c", "conda-forge", *FROM_CONDA], check=True)


class Peers:
    """Hands the peers a problem's rows and folds, with every column standardised as our methods do it."""

    def __init__(self, problem: Problem, folder: Path) -> None:
        training = problem.method("lasso").prepare(problem.X, problem.y)[2]
        with (folder / "x.bin").open("wb") as file:
            training.z.tofile(file)
            training.genes.values.tofile(file)
        fold = np.empty(len(problem.y), int)
        for number, (_, held_out) in enumerate(problem.folds):
            fold[held_out] = number
        outcome = {"time": problem.y["time"].tolist(), "event": problem.y["event"].astype(int).tolist()}
        self._task = {**outcome, "fold": fold.tolist(), "clinical": len(training.z), "ties": problem.ties}
        self._folder = folder

    def run(self, peer: str, **task: Any) -> Answer:
        (self._folder / "task.json").write_text(json.dumps(self._task | task))
        if peer in FROM_PYPI or peer == "scikit-survival":
            command = [HOME / peer / "bin/python" if peer in FROM_PYPI else sys.executable, HERE / "lasso.py"]
        else:
            command = [HOME / "r/bin/Rscript", HERE / "peers.R"]
        one_thread = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")
        done = subprocess.run(
            [*command, peer, self._folder], env=os.environ | one_thread, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{peer} failed:\n{done.stderr[-2000:]}")
        answer = json.loads((self._folder / "answer.json").read_text())
        return Answer(peer, answer["seconds"], np.array(answer["values"], float))
