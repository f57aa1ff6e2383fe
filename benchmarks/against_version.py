"""Each method's tuned fit against another installed version of coxbench.

    python benchmarks/against_version.py OTHER/.venv/bin/python [WORD ...]

The two take turns fit by fit, and each keeps its best time. Neither winsorises, so that both do the same fits.
Words pick the rows that hold one of them. `large` adds simulated cohorts of 3,000 patients and 20,000 genes.
"""

import subprocess
import sys
import time
from functools import cache, partial

METHODS = ["clinical", "univariate", "pcr", "spcr", "pls", "spls", "ridge", "lasso", "spca", "elastic_net"]
METHODS += ["bayes_ridge", "pathway_spca", "pathway_lasso"]
TRAINING_SIZES = {"breast": 200, "dlbcl": 150}
LARGE = ["spcr", "bayes_ridge", "pcr", "spca", "ridge", "spls"]
SECONDS_A_ROW, FEWEST_TURNS = 3, 3


@cache
def data(dataset: str):
    from problems import simulated

    import coxbench

    if dataset == "large":
        problem = simulated(3_000, 20_000)
        return problem.X, problem.y, problem.clinical, None
    cohort, size = coxbench.load_dataset(dataset), TRAINING_SIZES[dataset]
    sets = {f"set {first}": list(cohort.genes[first::200]) for first in range(200)}
    return cohort.X.iloc[:size], cohort.y[:size], cohort.clinical, sets


def work(dataset: str, name: str):
    import coxbench

    X, y, clinical, sets = data(dataset)
    options = {"clip": 0} if "clip" in coxbench.make_method("ridge").get_params() else {}
    options |= {"gene_sets": sets} if "pathway" in name else {}
    return partial(coxbench.make_method(name, clinical=clinical, **options).fit, X, y)


def serve() -> None:
    for line in sys.stdin:
        fit, start = work(*line.split()), time.perf_counter()
        fit()
        print(time.perf_counter() - start, flush=True)


def seconds(side: subprocess.Popen, row: str) -> float:
    print(row, file=side.stdin, flush=True)
    return float(side.stdout.readline())


def main(other: str, *words: str) -> None:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    sides = [subprocess.Popen([python, __file__], **pipes) for python in (sys.executable, other)]
    rows = [f"{dataset} {name}" for dataset in TRAINING_SIZES for name in METHODS]
    rows += [f"large {name}" for name in LARGE if "large" in words]
    for row in (row for row in rows if not words or set(words) & set(row.split())):
        turns = [[seconds(side, row) for side in sides]]
        while sum(map(sum, turns[1:])) < SECONDS_A_ROW or len(turns) < FEWEST_TURNS - row.startswith("large"):
            turns.append([seconds(side, row) for side in sides])
        ours, theirs = map(min, zip(*turns, strict=True))
        print(f"{row:24} {ours:8.4f} s against {theirs:8.4f} s: {ours / theirs:.2f}×", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else serve()
