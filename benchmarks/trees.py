"""The trees inside `forest` and `boosting`, beside ranger and XGBoost's Cox objective.

    python benchmarks/trees.py

All get one thread, the same screened columns and the same size of ensemble. C is on the held-out third.
"""

import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
from problems import simulated, timed

import coxbench

RANGER = """
d <- lapply(c("train", "test"), function(name) read.table(file.path(commandArgs(TRUE)[1], name)))
grow <- function() ranger::ranger(survival::Surv(V1, V2) ~ ., d[[1]], num.trees = 100, min.bucket = 10, num.threads = 1,
                                  mtry = (ncol(d[[1]]) - 2) %/% 3, oob.error = FALSE, seed = 1)
invisible(loadNamespace("ranger")); invisible(loadNamespace("survival")); seconds <- system.time(fit <- grow())[[3]]
cat(jsonlite::toJSON(c(seconds, rowSums(predict(fit, d[[2]], num.threads = 1)$chf))))
"""
XGBOOST = """
import sys, time, numpy as np, xgboost
train, test = (np.loadtxt(f"{sys.argv[1]}/{name}") for name in ("train", "test"))
settings = dict(objective="survival:cox", eta=0.1, max_depth=2, subsample=0.5, nthread=1)
start = time.perf_counter()
fit = xgboost.train(settings, xgboost.DMatrix(train[:, 2:], (train[:, 0] + 1) * (2 * train[:, 1] - 1)), 100)
print([time.perf_counter() - start, *fit.predict(xgboost.DMatrix(test[:, 2:])).tolist()])
"""
RIVALS = {
    "forest": ("ranger", [peers.HOME / "r/bin/Rscript", "-e", RANGER]),
    "boosting": ("XGBoost", [peers.HOME / "xgboost/bin/python", "-c", XGBOOST]),
}


def measure(method: str, cohort: coxbench.Cohort, seed: int) -> list[float]:
    X, y, order = cohort.X, cohort.y, np.random.default_rng(seed).permutation(len(cohort.y))
    X, (test, train) = (
        X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")}),
        np.split(order, [len(y) // 3]),
    )
    model = coxbench.make_method(method).core.set_params(clinical=list(cohort.clinical), random_state=seed)
    features = model.fit(X.iloc[train], y[train])._features(X)
    seconds, trees = timed(partial(model.trees().fit, features[train], y[train]), runs=1)
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in (("train", train), ("test", test)):
            np.savetxt(Path(folder, name), np.c_[y["time"], y["event"], features][rows])
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        theirs, *risk = json.loads(subprocess.check_output([*RIVALS[method][1], folder], env=environment))
    return [seconds, theirs, *(coxbench.score("cindex", y[test], one) for one in (trees.predict(features[test]), risk))]


def main() -> None:
    peers.install()
    large = simulated(1_500, 2_000)
    cohorts = [
        *map(coxbench.load_dataset, ("breast", "dlbcl")),
        coxbench.Cohort(large.X, large.y, large.clinical, name=large.name),
    ]
    print("| method | data | ours, s | peer, s | our C | peer's C |\n|---|---|--:|--:|--:|--:|")
    for method, (peer, _) in RIVALS.items():
        for cohort in cohorts:
            seeds = range(2 if cohort is cohorts[-1] else 10)
            ours, theirs, our_c, their_c = np.mean([measure(method, cohort, seed) for seed in seeds], axis=0)
            print(f"| `{method}` | {cohort.name} | {ours:.2g} | {theirs:.2g} ({peer}) | {our_c:.3f} | {their_c:.3f} |")


if __name__ == "__main__":
    main()
