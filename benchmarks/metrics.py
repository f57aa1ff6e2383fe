"""`auc` beside R's survivalROC, and all ten metrics beside one tuned ridge fit.

Needs an `Rscript` with survivalROC, on the path or named by RSCRIPT. R takes a few minutes.
"""

import os
import subprocess
import time
import timeit
from collections.abc import Callable

import numpy as np

import coxbench
from coxbench import registry
from coxbench.metrics import Prediction, Scorer

PATIENTS, TIMES = 1000, 20

SURVIVAL_ROC = """
library(survivalROC)
numbers <- scan(file("stdin"), quiet = TRUE)
times <- numbers[1:%d]
data <- matrix(numbers[-seq_along(times)], ncol = 3)
span <- 0.25 * nrow(data)^-0.2
area <- function(t) survivalROC(data[, 1], data[, 2], data[, 3], predict.time = t, span = span)$AUC
seconds <- system.time(areas <- sapply(times, area))
cat(format(c(seconds[[1]] + seconds[[2]], areas), digits = 15))
"""


def cpu_seconds(work: Callable[[], object], repeats: int) -> float:
    work()
    return float(np.median(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats)))


def auc_against_r() -> None:
    random = np.random.default_rng(0)
    risk = random.normal(size=PATIENTS)
    death, censoring = random.exponential(5 * np.exp(-risk)), random.uniform(0, 15, PATIENTS)
    y = coxbench.make_outcome(death <= censoring, np.minimum(death, censoring))
    times = np.arange(1, TIMES + 1) / 2
    answer = subprocess.run(
        [os.environ.get("RSCRIPT", "Rscript"), "-e", SURVIVAL_ROC % TIMES],
        input="\n".join(map(repr, np.concatenate([times, y["time"], y["event"], risk]).tolist())),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    theirs, *areas = map(float, answer.stdout.split())
    np.testing.assert_allclose(list(coxbench.score("auc", y, risk, times=times).values()), areas, atol=1e-9)
    ours = cpu_seconds(lambda: coxbench.score("auc", y, risk, times=times), repeats=20)
    print(
        f"auc, {PATIENTS:,} patients at {TIMES} times: {ours * 1e3:.1f} ms, survivalROC {theirs:.1f} s, "
        f"{theirs / ours:,.0f}× (target 100×). The areas agree to 1e-9."
    )


def metrics_against_a_fit() -> None:
    cohort = coxbench.load_dataset("survset", name="DBCD")
    X_train, y_train, y_test = cohort.X[:200], cohort.y[:200], cohort.y[200:]
    model = coxbench.make_method("ridge")
    fit = cpu_seconds(lambda: model.fit(X_train, y_train), repeats=5)
    risk, scorer = (
        model.predict(cohort.X[200:]),
        Scorer(registry.entries("metric"), cohort.y, cohort.time_unit),
    )
    metrics = cpu_seconds(
        lambda: scorer(Prediction(y_test, risk, y_train, lambda times: model.baseline_.survival(risk, times))),
        repeats=50,
    )
    print(
        f"all metrics on one breast split: {metrics * 1e3:.1f} ms, "
        f"{metrics / fit:.0%} of a tuned ridge fit ({fit * 1e3:.0f} ms)."
    )


if __name__ == "__main__":
    auc_against_r()
    metrics_against_a_fit()
