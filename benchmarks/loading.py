"""Time loading a 20,000 × 1,000 text matrix against pandas.read_csv, both ways round.

`load_dataset` does more than read: it also joins the clinical table and checks for leaks.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import pandas as pd

import coxbench
from coxbench.data.text.tables import read_table

ROWS, COLUMNS, REPEATS = 20_000, 1_000, 3


def write_cohort(folder: Path, genes_in: str) -> tuple[Path, Path]:
    random = np.random.default_rng(0)
    row, column = ("g", "P") if genes_in == "rows" else ("P", "g")
    matrix = pd.DataFrame(
        random.normal(8, 2, (ROWS, COLUMNS)).round(4),
        pd.Index([f"{row}{number}" for number in range(ROWS)], name="id"),
        [f"{column}{number}" for number in range(COLUMNS)],
    )
    ids = random.permutation(matrix.columns if genes_in == "rows" else matrix.index)
    clinical = pd.DataFrame({"id": ids, "time": random.exponential(5, len(ids))})
    clinical["event"] = random.integers(2, size=len(ids))
    paths = folder / "expression.csv", folder / "clinical.csv"
    matrix.to_csv(paths[0])
    clinical.to_csv(paths[1], index=False)
    return paths


def compare(expression: Path, clinical: Path) -> None:
    tasks: dict[str, Callable[[], object]] = {
        "pandas.read_csv": lambda: pd.read_csv(expression, index_col=0),
        "read_table": lambda: read_table(expression, numbers=True),
        "load_dataset": lambda: coxbench.load_dataset(
            "files", expression=expression, clinical=clinical, time="time", event="event"
        ),
    }
    seconds: dict[str, list[tuple[float, float]]] = {name: [] for name in tasks}
    for _ in range(REPEATS):
        for name, task in tasks.items():
            wall, cpu = perf_counter(), process_time()
            task()
            seconds[name].append((perf_counter() - wall, process_time() - cpu))
    best = {name: np.min(times, axis=0) for name, times in seconds.items()}
    for name, (wall, cpu) in best.items():
        wall_ratio, cpu_ratio = best[name] / best["pandas.read_csv"]
        print(f"  {name:16} {wall:5.2f} s ({wall_ratio:.2f}× pandas)   CPU {cpu:5.2f} s ({cpu_ratio:.2f}×)")


def main() -> None:
    for genes_in in ("rows", "columns"):
        with tempfile.TemporaryDirectory() as folder:
            print(f"{ROWS:,} rows × {COLUMNS:,} columns, genes in {genes_in}, best of {REPEATS}")
            compare(*write_cohort(Path(folder), genes_in))


if __name__ == "__main__":
    main()
