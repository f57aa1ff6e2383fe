"""What users wait for, against another installed version of coxbench.

    python benchmarks/against_version.py OTHER/.venv/bin/python [WORD ...]

The two take turns, with every core, and each keeps its best time. Neither winsorises, so that both do the same fits.
Words pick the rows that hold one of them. The other version may need COXBENCH_DATA for `breast` and `dlbcl`.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial

METHODS = ["clinical", "univariate", "pcr", "spcr", "pls", "spls", "ridge", "lasso", "spca", "elastic_net"]
METHODS += ["bayes_ridge", "pathway_spca", "pathway_lasso"]
TRAINING_SIZES = {"breast": 200, "dlbcl": 150}
SIMULATED = {"large": (3_000, 20_000), "tall": (5_000, 2_000), "sets": (200, 13_000)}
ONE_SPLIT = "dataset=breast method=ridge splits=1"
COMMANDS = {"one-split": ONE_SPLIT, "cold": ONE_SPLIT, "bovelstad": "experiment=bovelstad2009 datasets=[breast,dlbcl]"}
ROWS = [
    *(f"{dataset} {name}" for dataset in TRAINING_SIZES for name in METHODS),
    *(f"large {name}" for name in ("spcr", "bayes_ridge", "pcr", "spca", "ridge", "spls")),
    *("tall lasso", "sets pathway_spca", "sets pathway_lasso", "validate 20,000"),
    *(f"command {name}" for name in COMMANDS),
]
SECONDS_A_ROW, LONG_TURN = 3, 20


@cache
def data(dataset: str):
    import numpy as np
    from problems import simulated
    from scaling import full_size_sets

    import coxbench

    if dataset in SIMULATED:
        problem = simulated(*SIMULATED[dataset])
        return problem.X, problem.y, problem.clinical, full_size_sets(np.random.default_rng(0))
    cohort, size = coxbench.load_dataset(dataset), TRAINING_SIZES[dataset]
    sets = {f"set {first}": list(cohort.genes[first::200]) for first in range(200)}
    return cohort.X.iloc[:size], cohort.y[:size], cohort.clinical, sets


def work(kind: str, name: str, is_warm_up: bool = False):
    from problems import simulated

    import coxbench

    options = {"clip": 0} if "clip" in coxbench.make_method("ridge").get_params() else {}
    if kind == "command":
        return partial(command, name, [f"{key}={value}" for key, value in options.items()])
    if kind == "validate":
        problems = simulated(500, 30), simulated(20_000, 30, seed=1)
        own, other = (coxbench.Cohort(one.X, one.y, one.clinical, time_unit="years") for one in problems)
        model = coxbench.fit_model(own, coxbench.make_method("ridge", **options), folds=0).model
        return partial(coxbench.validate_model, model, other, resamples=1 if is_warm_up else 1000)
    X, y, clinical, sets = data("breast" if is_warm_up else kind)
    options |= {"gene_sets": sets} if "pathway" in name else {"stop_early": False} if kind == "tall" else {}
    return partial(coxbench.make_method(name, clinical=clinical, **options).fit, X, y)


def command(name: str, options: list[str]) -> None:
    """From the command to the report, with tracking. Bytecode is kept, as in an installed package."""
    with tempfile.TemporaryDirectory() as folder:
        environment = (
            os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | ({"NUMBA_CACHE_DIR": folder} if name == "cold" else {})
        )
        arguments = [sys.executable, "-m", "coxbench.cli", "run", *COMMANDS[name].split(), *options]
        subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True)


def serve() -> None:
    warm_up = cache(lambda kind, name: kind == "command" or work(kind, name, is_warm_up=True)())
    for line in sys.stdin:
        warm_up(*line.split())
        job, start = work(*line.split()), time.perf_counter()
        job()
        print(time.perf_counter() - start, flush=True)


def seconds(side: subprocess.Popen, row: str) -> float:
    print(row, file=side.stdin, flush=True)
    return float(side.stdout.readline())


def main(other: str, *words: str) -> None:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    sides = [subprocess.Popen([python, __file__], **pipes) for python in (sys.executable, other)]
    for row in (row for row in ROWS if not words or set(words) & set(row.split())):
        turns = [[seconds(side, row) for side in sides]]
        while sum(turns[0]) < LONG_TURN and sum(map(sum, turns[1:])) < SECONDS_A_ROW:
            turns.append([seconds(side, row) for side in sides])
        ours, theirs = map(min, zip(*turns, strict=True))
        print(f"{row:24} {ours:8.4f} s against {theirs:8.4f} s: {theirs / ours:.2f}× as fast", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else serve()
