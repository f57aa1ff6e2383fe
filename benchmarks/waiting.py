"""Times the rest of what users wait for, through the command line, against importing pandas.

python benchmarks/waiting.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from problems import timed

import coxbench

COXBENCH = Path(sys.executable).parent / "coxbench"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Bytecode is kept, as in an installed package, and numba starts with nothing compiled.
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba"), "PYTHONDONTWRITEBYTECODE": ""}

        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

        pandas, _ = timed(lambda: run(sys.executable, "-c", "import pandas"))
        print(f"| wait | seconds | × importing pandas ({pandas:.2f} s) |\n|---|---|---|")

        def row(what: str, *command: str | Path, once: bool = False) -> None:
            seconds, _ = timed(lambda: run(*command), runs=1 if once else 5)
            print(f"| {what} | {seconds:.2f} | {seconds / pandas:.1f} |", flush=True)

        quickstart = (COXBENCH, "run", "experiment=quickstart")
        row("`coxbench --help`", COXBENCH, "--help")
        row("`coxbench list`", COXBENCH, "list")
        row(
            "loading `gse1992` in a new process",
            sys.executable,
            "-c",
            "import coxbench as c; c.load_dataset('gse1992')",
        )
        row("the quickstart, with nothing compiled", *quickstart, "output=first", once=True)
        row("the quickstart, into a new folder", *quickstart, once=True)
        row("the quickstart, with nothing left to do", *quickstart)
        row("`coxbench report`", COXBENCH, "report")
        run(COXBENCH, "fit", "dataset=gse1992", "model=model.json")
        row("`coxbench fit` on `gse1992`", COXBENCH, "fit", "dataset=gse1992", "model=model.json")
        cohort = coxbench.load_dataset("gse1992")
        cohort.X[cohort.genes].T.rename_axis("gene").to_csv(folder / "genes.csv", float_format="%.4f")
        cohort.X[cohort.clinical].rename_axis("id").to_csv(folder / "patients.csv")
        files = ("dataset=files", "dataset.expression=genes.csv", "dataset.clinical=patients.csv")
        predict = (COXBENCH, "predict", "model=model.json", *files, "predictions=risk.csv")
        run(*predict)
        row("`coxbench predict`, its 118 patients from CSV files", *predict)


if __name__ == "__main__":
    main()
