"""Each method's tuned fit, and a whole study, against another installed version of coxbench.

    python benchmarks/against_version.py OTHER/.venv/bin/python

The two take turns, and each keeps its best time. Neither winsorises, so that both do the same fits.
"""

import json
import subprocess
import sys
import time

import coxbench

METHODS = [
    "clinical",
    "univariate",
    "pcr",
    "spcr",
    "pls",
    "spls",
    "ridge",
    "lasso",
    "spca",
    "elastic_net",
    "bayes_ridge",
]
TURNS = 4
UNCLIPPED = {"clip": 0} if "clip" in coxbench.make_method("ridge").get_params() else {}


def seconds(work, runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def measure() -> dict[str, float]:
    found = {}
    for dataset, size in (("breast", 200), ("dlbcl", 150)):
        cohort = coxbench.load_dataset(dataset)
        X, y = cohort.X.iloc[:size], cohort.y[:size]
        sets = {f"set {first}": list(cohort.genes[first::200]) for first in range(200)}
        for name in [*METHODS, "pathway_spca", "pathway_lasso"]:
            options = {"gene_sets": sets} if "pathway" in name else {}
            model = coxbench.make_method(name, clinical=cohort.clinical, **options, **UNCLIPPED)
            found[f"{dataset} {name}"] = seconds(lambda m=model, X=X, y=y: m.fit(X, y), 2 if options else 7)
        models = {name: coxbench.make_method(name, **UNCLIPPED) for name in METHODS[:8]}
        found[f"{dataset} study"] = seconds(lambda c=cohort, m=models: coxbench.run_study(c, m, splits=20), 1)
    return found


def main() -> None:
    if sys.argv[1] == "--measure":
        print(json.dumps(measure()))
        return
    turns = [
        [
            json.loads(subprocess.check_output([python, __file__, "--measure"]))
            for python in (sys.executable, sys.argv[1])
        ]
        for _ in range(TURNS)
    ]
    for name in turns[0][0]:
        ours, theirs = (min(turn[side][name] for turn in turns) for side in (0, 1))
        print(f"{name:24} {ours:8.4f} s against {theirs:8.4f} s: {ours / theirs:.2f}×")


if __name__ == "__main__":
    main()
