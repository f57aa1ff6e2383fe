"""A loose plugin file for the study's tests: a small cohort, and a method that misbehaves on request."""

import ctypes
import os
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd

import coxbench
from coxbench.models.fitted import Learned, Linear
from coxbench.models.method import Method
from coxbench.models.parameters import parameters


def toy_cohort(*, seed=0, patients=60, clinical=True, absent=False):
    if absent:
        raise coxbench.CoxbenchError("The toy cohort is not here.")
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(patients, 9)), columns=["age", *(f"g{gene}" for gene in range(8))])
    X.index = [f"patient{row:03}" for row in range(patients)]
    death = random.exponential(np.exp(-X["age"] - X["g0"]))
    y = coxbench.make_outcome(death < 2, np.minimum(death, 2))
    return coxbench.Cohort(X, y, ["age"] if clinical else [], name="toy", time_unit="years")


@parameters
class Faulty(Method):
    """Weights genes by their covariance with the events, with noise that the study's seed decides.

    It commits its `fault` where patient000 is a test patient, until the file `cure` exists.
    `diary` is a file that gets a line as each fit starts. A fit then waits until FAULTY_PROCESSES have written there.
    """

    fault: str | None = None
    cure: str | None = None
    diary: str | None = None
    pause: float = 0.0
    shrink: float = 0.1

    def fit(self, X, y):
        if self.diary:
            with Path(self.diary).open("a") as diary:
                diary.write(f"{os.getpid()}\n")
            while len(set(Path(self.diary).read_text().split())) < int(os.environ.get("FAULTY_PROCESSES", 1)):
                time.sleep(0.05)
        time.sleep(self.pause)
        self.is_ill = "patient000" not in X.index and not (self.cure and Path(self.cure).exists())
        if self.is_ill and self.fault in FAULTS:
            FAULTS[self.fault]()
        return super().fit(X, y)

    def learn(self, training):
        noise = np.random.default_rng(self.seed).normal(0, 0.01, training.genes.count)
        beta = self.shrink * training.genes.values @ training.y["event"] / training.events + noise
        return Learned(Linear(np.zeros(len(training.z)), beta), {"shrink": self.shrink})

    def predict(self, X):
        return super().predict(X) * (np.nan if self.is_ill and self.fault == "nan" else 1)


def decline():
    raise coxbench.Declined("Too few patients for me.")


FAULTS = {
    "raise": lambda: 1 / 0,
    "decline": decline,
    "hang": lambda: ctypes.PyDLL(None).sleep(600),  # holding the GIL, as a compiled loop does
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "exit": lambda: os._exit(3),
    "print": lambda: os.write(1, b"chatter\n"),
}


@coxbench.hookimpl
def register_methods(register):
    register("faulty", Faulty)


@coxbench.hookimpl
def register_datasets(register):
    register("toy", toy_cohort)
