"""What every dataset must do."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from coxbench.data.cohort import Cohort, load_dataset
from coxbench.errors import CoxbenchError, some
from coxbench.models.factory import make_method
from coxbench.testing.contract import Contract, require, require_same_in_worker


class DatasetContract(Contract):
    def __init__(self, plugin: Any, options: Mapping[str, Any]) -> None:
        super().__init__(plugin, options)
        self.given = deepcopy(dict(options))
        self.cohort = self._load(self.given)
        self.digest = self.cohort.digest()

    def _load(self, options: Mapping[str, Any]) -> Cohort:
        cohort = load_dataset(self.plugin, **options) if isinstance(self.plugin, str) else self.plugin(**options)
        if not isinstance(cohort, Cohort):
            raise CoxbenchError(f"A dataset must return a coxbench.Cohort, not a {type(cohort).__name__}.")
        return cohort

    def check_has_events(self) -> None:
        require(self.cohort.y["event"].sum() >= 2, "It has fewer than two events. True or 1 must mark an event.")

    def check_outcome_not_in_X(self) -> None:
        numbers, y = self.cohort.X.select_dtypes(["number", "bool"]), self.cohort.y
        by_time = numbers.to_numpy(float)[np.argsort(y["time"], kind="stable")]
        steps, by_row = np.diff(by_time, axis=0), numbers.to_numpy(float)
        follows_time = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & ((steps != 0).mean(axis=0) > 0.2)
        is_event = (by_row == y["event"][:, None]).all(axis=0) | (by_row == ~y["event"][:, None]).all(axis=0)
        leaks = numbers.columns[follows_time | is_event]
        require(leaks.empty, f"These columns of X repeat the outcome: {some(leaks)}.")

    def check_repeatable(self) -> None:
        again = self._load(deepcopy(dict(self.options)))
        require(again.digest() == self.digest, "Two calls give two cohorts. Seed whatever is random.")

    def check_inputs_unchanged(self) -> None:
        require(repr(self.given) == repr(dict(self.options)), "It changes the options that it is given.")

    def check_worker(self) -> None:
        method = make_method("univariate", n_genes=1) if len(self.cohort.genes) else "clinical"
        require_same_in_worker(self.cohort, method, metrics=["deviance"])
