"""A tuned fit with late entry against the same fit without, and the lasso against cv.glmnet on start and stop times.

    python benchmarks/late_entry.py [RSCRIPT]

glmnet gets ten folds and our penalties, on one thread. Without the path of an Rscript that has glmnet, it is left out.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from problems import Problem, simulated, timed

from coxbench.data.outcome import with_fields

R_CODE = """
path <- commandArgs(TRUE)[1]
d <- as.matrix(read.table(file.path(path, "data"))); y <- survival::Surv(d[, 1], d[, 2], d[, 3]); x <- d[, -(1:4)]
free <- c(0, 0, 0, rep(1, ncol(x) - 3)); lambda <- scan(file.path(path, "lambda"), quiet = TRUE) * mean(free)
fit <- function() glmnet::cv.glmnet(x, y, family = "cox", cox.ties = "breslow", foldid = d[, 4], lambda = lambda,
                                    penalty.factor = free)
cat(system.time(fit())[3])
"""


def glmnet_seconds(problem: Problem, rscript: str) -> float:
    """Over the penalties that our tuning walked before it turned."""
    y, penalties = problem.y, problem.fit("lasso").cv_results_["penalty"].to_numpy()[1:]
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(
            Path(folder, "data"), np.c_[y["entry"], y["time"], y["event"], np.arange(len(y)) % 10 + 1, problem.X]
        )
        np.savetxt(Path(folder, "lambda"), penalties)
        return float(subprocess.check_output([rscript, "-e", R_CODE, folder]))


def in_turns(method: str, *problems: Problem) -> list[float]:
    """Each one's best time. The first turn may compile."""
    turns: list[list[float]] = []
    while len(turns) < 2 or sum(map(sum, turns[1:])) < 4:
        turns.append([timed(partial(problem.fit, method), runs=1)[0] for problem in problems])
    return list(map(min, zip(*turns, strict=True)))


def main() -> None:
    for shape in ((200, 5_000), (1_000, 2_000), (10_000, 100)):
        plain = simulated(*shape)
        entry = plain.y["time"] * np.random.default_rng(1).uniform(-0.3, 0.9, shape[0]).clip(0)
        late = replace(plain, y=with_fields(plain.y, entry=entry))
        for method in ("lasso", "ridge", "bayes_ridge", "pcr", "univariate"):
            without, seconds = in_turns(method, plain, late)
            line = f"{plain.name:14} {method:12} {seconds:7.3f} s, {seconds / without:.2f}× the plain fit"
            if method == "lasso" and sys.argv[1:] and shape[0] < 10_000:
                line += f"; cv.glmnet takes {glmnet_seconds(late, sys.argv[1]) / seconds:.0f}× as long"
            print(line, flush=True)


if __name__ == "__main__":
    main()
