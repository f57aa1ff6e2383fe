"""What every metric must do."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from coxbench import registry
from coxbench.cox.algebra import Floats
from coxbench.cox.baseline import Baseline
from coxbench.data.outcome import SPECIAL, Outcome, with_fields
from coxbench.errors import CoxbenchError, Declined, Undefined
from coxbench.metrics import Metric, Prediction
from coxbench.models.factory import make_method
from coxbench.testing.contract import Contract, agree, require, require_same_in_worker
from coxbench.testing.simulation import simulated_cohort


class MetricContract(Contract):
    def __init__(self, plugin: Any, options: Mapping[str, Any]) -> None:
        super().__init__(plugin, options)
        self.metric = registry.lookup("metric", plugin) if isinstance(plugin, str) else plugin
        if not isinstance(self.metric, Metric):
            raise CoxbenchError(f"The metric {plugin!r} must be a Metric(function, higher_is_better).")
        self.cohort = cohort = simulated_cohort()
        model = make_method("ridge", clinical=cohort.clinical).fit(cohort.X.iloc[:150], cohort.y[:150])
        self.baseline: Baseline = model.baseline_
        self.y_train, self.y, self.risk = cohort.y[:150], cohort.y[150:], model.predict(cohort.X.iloc[150:])

    def _values(self, y: Outcome, risk: Floats) -> pd.Series:
        """By suffix, with NaN where it says that it is undefined."""
        survival = partial(self.baseline.survival, risk)
        prediction = Prediction(y, risk, self.y_train, survival, incidence=lambda times: 1 - survival(times))
        takes_times = "times" in registry.signature(self.metric.function).parameters and "time" not in self.options
        options = ({"times": [2.0, 5.0]} if takes_times else {}) | dict(self.options)
        value = self.metric.function(prediction, **options)
        parts = value if isinstance(value, Mapping) else {"": value}
        defined = {key: float(part) for key, part in parts.items() if not isinstance(part, Undefined)}
        require(np.isfinite(list(defined.values())).all(), "It gives NaN or infinity. Raise Undefined(reason) instead.")
        return pd.Series(defined, index=list(parts), dtype=float)

    def check_has_a_value(self) -> None:
        require(self._values(self.y, self.risk).notna().any(), "It is undefined on an ordinary test set.")

    def check_risk_sign(self) -> None:
        if self.metric.higher_is_better is None:
            raise Declined("Neither direction is better.")
        sign, true = 1 if self.metric.higher_is_better else -1, self._values(self.y, self.risk)
        over_noise = sign * (true - self._values(self.y, np.random.default_rng(1).permutation(self.risk)))
        over_reversed = sign * (true - self._values(self.y, -self.risk))
        declared = f"With higher_is_better={self.metric.higher_is_better}"
        require(not (over_reversed < -1e-6).any(), f"{declared}, reversed scores beat good ones.")
        require((over_noise > 0).any() and not (over_noise < 0).any(), f"{declared}, good scores do not beat noise.")

    def check_repeatable(self) -> None:
        require(agree(self._values(self.y, self.risk), self._values(self.y, self.risk)), "Two calls give two values.")

    def check_row_order(self) -> None:
        rows = np.random.default_rng(1).permutation(len(self.y))
        shuffled = self._values(self.y[rows], self.risk[rows])
        require(agree(self._values(self.y, self.risk), shuffled), "Shuffling the patients changes its value.")

    def check_inputs_unchanged(self) -> None:
        try:
            self._values(self.y, self.risk)
        except ValueError as error:
            require("read-only" not in str(error), "It writes to the prediction's arrays. Work on a copy.")
            raise

    def check_constant_scores(self) -> None:
        with suppress(Undefined):
            self._values(self.y, np.zeros(len(self.y)))

    def check_no_events(self) -> None:
        censored = ~self.y["event"]
        with suppress(Undefined):
            self._values(self.y[censored], self.risk[censored])

    def check_one_patient(self) -> None:
        with suppress(Undefined):
            self._values(self.y[:1], self.risk[:1])

    def check_late_entry(self) -> None:
        late = np.arange(len(self.y)) % 2 * self.y["time"] * 0.9
        self._require_reading("entry", 0 * late, late)

    def check_competing_events(self) -> None:
        rivals = (np.arange(len(self.y)) % 2 == 0) & self.y["event"]
        self.y, whole = with_fields(self.y, event=self.y["event"] & ~rivals), self.y
        try:
            self._require_reading("competing", np.zeros_like(rivals), rivals)
        finally:
            self.y = whole

    def _require_reading(self, field: str, none: np.ndarray, some: np.ndarray) -> None:
        if field not in self.metric.handles:
            raise Declined(f"It is undefined with {SPECIAL[field]}.")
        plain, idle, used = (
            self._values(with_fields(self.y, **{field: given}), self.risk) for given in (None, none, some)
        )
        require(used.notna().any(), f"It says that it handles {field!r}, and is undefined with it.")
        if field == "entry":  # a metric of the event's own hazard rightly takes competing events for censorings
            require(agree(plain, idle), "Its value changes when everyone enters at time 0.")
            require(not plain.equals(used), "It says that it handles 'entry', and ignores it.")

    def check_worker(self) -> None:
        if not isinstance(self.plugin, str):
            raise Declined("A study takes metrics by their registered names.")
        name = self.plugin
        require_same_in_worker(self.cohort, "clinical", metrics=[name], metric_options={name: self.options})
