"""What every method must do."""

import pickle
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import clone

from coxbench.cox.algebra import Floats
from coxbench.data.outcome import Outcome, with_fields
from coxbench.errors import Declined
from coxbench.metrics import score
from coxbench.models.factory import as_method, make_method
from coxbench.models.folds import stratified_folds
from coxbench.models.foreign.adapter import Adapter
from coxbench.models.foreign.exchange import Columns, inputs
from coxbench.models.method import Method
from coxbench.testing.contract import Contract, agree, require, require_same_in_worker
from coxbench.testing.simulation import simulated_cohort

_TRAINING = 180
_BRIEF_TUNING = {"cv": 3, "trials": 4}  # the checks make a dozen fits
_SOLVER_ERROR = 0.01  # coordinate descent stops at a slightly different place for each order of the columns
_CLEARLY = 0.08  # from chance; Harrell's C on the 120 test patients has a standard error near 0.035


class MethodContract(Contract):
    def __init__(self, plugin: Any, options: Mapping[str, Any]) -> None:
        super().__init__(plugin, options)
        self.cohort = cohort = simulated_cohort()
        self.X, self.y = cohort.X.iloc[:_TRAINING], cohort.y[:_TRAINING]
        self.X_test, self.y_test = cohort.X.iloc[_TRAINING:], cohort.y[_TRAINING:]
        if isinstance(plugin, str):
            self.method = make_method(plugin, **options)
        else:
            self.method = clone(as_method(plugin() if isinstance(plugin, type) else plugin)).set_params(**options)
        brief = _BRIEF_TUNING if isinstance(self.method, Adapter) else {}
        self.method.set_params(**{**brief, **options, "clinical": cohort.clinical})

    def _fit(self, X: pd.DataFrame, y: Outcome, **params: Any) -> Method:
        return clone(self.method).set_params(**params).fit(X, y)

    @cached_property
    def model(self) -> Method:
        return self._fit(self.X, self.y)

    @cached_property
    def risk(self) -> Floats:
        return self.model.predict(self.X_test)

    def _require_sign(self, risk: Floats) -> None:
        concordance = score("cindex", self.y_test, risk)
        found = f"On an obvious signal Harrell's C is {concordance:.2f}"
        require(concordance > 0.5 - _CLEARLY, f"{found}: the sign is reversed. A larger score must mean more risk.")
        require(np.ptp(risk) > 0, "On an obvious signal every patient gets the same score.")
        require(concordance > 0.5 + _CLEARLY, f"{found}, which is no better than chance.")

    def check_risk_sign(self) -> None:
        try:
            self._require_sign(self.risk)
        except Declined as reason:
            raise AssertionError(f"It declined the simulated cohort, so it cannot be checked. {reason}") from None

    def check_genes_alone(self) -> None:
        if not self.method.traits.uses_genes:
            raise Declined("It uses no genes.")
        self._require_sign(self._fit(self.X, self.y, covariates="genomic").predict(self.X_test))

    def check_without_genes(self) -> None:
        if not self.method.traits.shrinks_clinical:
            raise Declined("Its gene-free baseline is the method 'clinical'.")
        try:
            self._fit(self.X, self.y, covariates="clinical").predict(self.X_test)
        except Declined:
            raise
        except Exception as error:
            raise AssertionError(
                f"A study fits it on the covariates alone, as its baseline, and that fails ({error}). "
                "Set shrinks_clinical = False on its class to have the Cox model as its baseline."
            ) from error

    def check_repeatable(self) -> None:
        require(
            agree(self.risk, self.model.predict(self.X_test))
            and agree(self.risk, self._fit(self.X, self.y).predict(self.X_test)),
            "The same data and seed give other scores. Draw all random numbers from a parameter `random_state`.",
        )

    def check_row_order(self) -> None:
        rows = np.random.default_rng(1).permutation(_TRAINING)
        risk = self._fit(self.X.iloc[rows], self.y[rows]).predict(self.X_test)
        require(agree(self.risk, risk, 1e-4), "Shuffling the training patients changes the scores.")
        backwards = self.model.predict(self.X_test.iloc[::-1])
        require(agree(self.risk, backwards[::-1]), "A patient's score depends on its row.")

    def check_column_order(self) -> None:
        """A method that draws columns at random may change as much as it does with its seed."""
        columns = np.random.default_rng(1).permutation(self.X.columns)
        require(agree(self.risk, self.model.predict(self.X_test[columns])), "It predicts from columns by position.")
        change = np.std(self.risk - self._fit(self.X[columns], self.y).predict(self.X_test))
        if change > _SOLVER_ERROR * np.std(self.risk):
            folds = stratified_folds(self.y, 3, 0)
            one, other = (self._fit(self.X, self.y, cv=folds, random_state=seed) for seed in (1, 2))
            by_seed = np.std(one.predict(self.X_test) - other.predict(self.X_test))
            require(change < 3 * by_seed, "Shuffling the genes' columns changes the scores.")

    def check_one_patient(self) -> None:
        alone = [self.model.predict(self.X_test.iloc[[row]])[0] for row in range(5)]
        require(
            agree(self.risk[:5], alone),
            "A patient's score depends on who else is predicted. Learn all centres, scales and ranks in fit.",
        )

    def check_inputs_unchanged(self) -> None:
        estimator, X, y = clone(self.method), self.X.copy(), self.y.copy()
        if isinstance(estimator, Adapter):  # it hands out copies, which would hide the fault
            training = estimator.prepare(X, y)[2]
            estimator = estimator.configured(training)
            X, y = inputs(estimator, training, training.whole, Columns.of(training, training.whole))
        X_before, y_before = X.copy(), y.copy()
        for step, arguments in (("fit", (X, y)), ("predict", (X,))):
            getattr(estimator, step)(*arguments)
            require(X.equals(X_before), f"Its {step} changes X. Work on a copy.")
            require(np.array_equal(y, y_before), f"Its {step} changes y. Work on a copy.")

    def check_constant_and_missing_genes(self) -> None:
        X = self.X.copy()
        X.iloc[:, -1], X.iloc[::7, -2] = 1.0, np.nan
        require(np.isfinite(self._fit(X, self.y).predict(X)).all(), "Some scores are NaN or infinite.")

    def check_survival_curves(self) -> None:
        curves = self.model.predict_survival_function(self.X_test, return_array=True)
        require(((curves >= 0) & (curves <= 1)).all() and (np.diff(curves) <= 0).all(), "Curves must fall from 1.")

    def check_late_entry(self) -> None:
        """If the dead are seen only just before they die, a method that reads `entry` must learn something else."""
        entry = np.where(self.y["event"] & (np.arange(_TRAINING) % 2 == 0), 0.9 * self.y["time"], 0)
        risk = self._fit(self.X, with_fields(self.y, entry=entry)).predict(self.X_test)
        require(not agree(self.risk, risk), "It takes late entry, and ignores y['entry'].")

    def check_competing_events(self) -> None:
        rivals = self.y["event"] & (np.arange(_TRAINING) % 3 == 0)
        model = self._fit(self.X, with_fields(self.y, event=self.y["event"] & ~rivals, competing=rivals))
        incidence = model.predict_cumulative_incidence(self.X_test, model.unique_times_)
        either = 1 - model.predict_survival_function(self.X_test, return_array=True)
        require(
            (np.diff(incidence) >= 0).all() and (incidence <= either + 1e-9).all(), "Its incidence is no probability."
        )

    def check_pickles(self) -> None:
        restored = pickle.loads(cloudpickle.dumps(self.model))
        require(agree(self.risk, restored.predict(self.X_test)), "A pickled copy gives other scores.")

    def check_worker(self) -> None:
        require_same_in_worker(self.cohort, self.method, metrics=["deviance"])
