"""A loose plugin file: coxbench run plugins=[my_method.py] method=svm"""

from sksurv.svm import FastSurvivalSVM

import coxbench
from coxbench.extend import Register


class SVM(FastSurvivalSVM):
    """A linear survival support vector machine."""

    search_space = {"alpha": (1e-7, 1e-2, "log")}  # noqa: RUF012


@coxbench.hookimpl
def register_methods(register: Register) -> None:
    register("svm", SVM)
