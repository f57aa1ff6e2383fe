"""Makes any scikit-learn-style survival estimator a method."""

import inspect
from collections.abc import Iterator
from dataclasses import field
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from coxbench.cox.algebra import Floats
from coxbench.cox.fold import Fit, Fold
from coxbench.data.outcome import strata_of
from coxbench.errors import CoxbenchError, Declined, suggest
from coxbench.models.calibration import Calibration, OutOfFold, Standardised
from coxbench.models.estimator import parameters
from coxbench.models.foreign import ForeignPredictor, as_frame, column_names, gives_log_hazard, inputs, scores_of
from coxbench.models.model import Learned
from coxbench.models.search import Setting, Space, TunableMethod, search, trials_table
from coxbench.models.training import Training
from coxbench.models.tuning import CrossValidatedLikelihood

_SET_ON_BOTH = ("ties", "standardize")


@parameters
class Adapter(TunableMethod):
    """An estimator with `fit(X, y)` and `predict(X)`, fed prepared data, tuned and calibrated.

    `set_params` takes the estimator's parameters by their plain names.

    calibrate: by default, unless the estimator is known to give log hazard ratios or says `log_hazard = True`.
    fixed: parameters of the search space to leave alone, beside those that differ from their defaults.
    """

    estimator: Any = field(kw_only=False)
    calibrate: bool | None = None
    fixed: tuple[str, ...] = ()

    @property
    def shrinks_clinical(self) -> bool:  # type: ignore[override]
        return getattr(self.estimator, "shrinks_clinical", True)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own = super().get_params(deep)
        return self.estimator.get_params() | own if deep else own

    def set_params(self, **params: Any) -> Self:
        ours = self.get_params(deep=False)
        super().set_params(**{name: value for name, value in params.items() if name in ours})
        known, theirs = self.estimator.get_params(), {}
        for name, value in params.items():
            if name not in ours or (name in _SET_ON_BOTH and name in known):
                theirs[name.removeprefix("estimator__")] = value
        self._require(theirs)
        if any(value is not known[name] for name, value in theirs.items()):
            self.estimator = clone(self.estimator).set_params(**theirs)  # the caller's own object stays as it was
        if theirs and "fixed" not in params:
            self.fixed = tuple(name for name in self.fixed if name not in theirs)
            at_default = [name for name in self._space() if theirs.get(name) is not None]
            self.fixed = tuple(sorted([*self.fixed, *at_default]))
        return self

    def _require(self, names: Any, where: str = "") -> None:
        for name in set(names) - self.estimator.get_params().keys():
            hint = suggest(name, [known for known in self.get_params() if not known.startswith("estimator")])
            raise CoxbenchError(f"{type(self.estimator).__name__} has no parameter {name!r}{where}. {hint}")

    def _is_default(self, name: str) -> bool:
        path, _, own = name.rpartition("__")
        values = self.estimator.get_params()
        declared = inspect.signature(type(values[path] if path else self.estimator)).parameters.get(own)
        return declared is None or values[name] is None or repr(values[name]) == repr(declared.default)

    def _space(self) -> Space:
        """The declared search space, less what the user has set."""
        declared = getattr(self.estimator, "search_space", {})
        if not isinstance(declared, dict):
            raise CoxbenchError(f"{type(self.estimator).__name__}.search_space must be a dict, by parameter.")
        self._require(declared, ", which its search_space names")
        return {name: declared[name] for name in declared if name not in self.fixed and self._is_default(name)}

    def _is_tuned(self) -> bool:
        self.check_tuner()
        if self.tuner == "optuna" and not hasattr(self.estimator, "search_space"):
            raise Declined(f"{type(self.estimator).__name__} declares no search_space for tuner=optuna.")
        by_default = self.tuner != "none" and getattr(self.estimator, "tune_by_default", True)
        return (self.tuner == "optuna" or by_default) and bool(self._space())

    def _is_calibrated(self, training: Training) -> bool:
        if self.calibrate is not None:
            return self.calibrate
        times_are_moved = strata_of(training.y) is not None and not getattr(self.estimator, "handles_strata", False)
        return times_are_moved or not gives_log_hazard(self.estimator)

    def configured(self, training: Training) -> Any:
        """A copy of the estimator that has the seed and, if it wants them, the clinical columns' names."""
        known = self.estimator.get_params()
        given: Setting = {}
        for name in known:
            own = name.rpartition("__")[2]
            if own == "clinical":
                given[name] = [str(column) for column in training.z_names]
            elif own == "random_state" and self._is_default(name):
                given[name] = self.seed
        return clone(self.estimator).set_params(**given)

    def learn(self, training: Training) -> Learned:
        is_tuned, is_calibrated = self._is_tuned(), self._is_calibrated(training)
        fitter = _Fitter(self.configured(training), training)
        setting: Setting = {}
        details: dict[str, object] = {}
        if is_tuned or is_calibrated:
            folds = _CrossValidation(fitter, training.pairs(self.cv, self.seed))
            criteria = folds.calibrated_criteria if is_calibrated else folds.criteria
        if is_tuned:
            trials = search(self._space(), criteria, len(folds.pairs), self.trials, self.seed)
            setting = trials[np.nanargmax([trial.criterion for trial in trials])].setting
            table = trials_table(trials, setting)
            details = {"trials": table, "cv_results": table.dropna(subset="criterion"), "best_params": setting}
        estimator, scores = fitter.fit(training.whole, setting)
        predictor = ForeignPredictor(estimator, fitter.columns, Standardised(scores.mean(), 1.0), 1.0)
        if is_calibrated:
            found = folds.calibration(setting)
            predictor = ForeignPredictor(estimator, fitter.columns, found.shape_like(scores), found.slope)
            details |= {"calibration_slope": found.slope, "out_of_fold_risk": found.risk}
        complexity = {name: value for name, value in setting.items() if isinstance(value, Real)}
        return Learned(predictor, complexity, details=details | {"estimator": estimator})  # type: ignore[arg-type]


class _Fitter:
    def __init__(self, estimator: Any, training: Training) -> None:
        self._estimator, self.training, self.columns = estimator, training, column_names(training)

    def fit(self, fold: Fold, setting: Setting) -> tuple[Any, Floats]:
        """The estimator fitted on the fold's rows, and its scores for every training patient."""
        estimator = clone(self._estimator).set_params(**setting)
        estimator.fit(*inputs(estimator, self.training, fold, self.columns))
        return estimator, scores_of(estimator, as_frame(fold.z, fold.genes.values, self.columns))


class _CrossValidation:
    """The built-in paths' criterion, a fold at a time."""

    def __init__(self, fitter: _Fitter, pairs: list[Any]) -> None:
        self._fitter, self.pairs = fitter, pairs
        self._criterion = CrossValidatedLikelihood(fitter.training, pairs)
        self._calibrations: dict[str, Calibration] = {}

    def _score(self, index: int, eta: Floats) -> float:
        return self._criterion.score(index, Fit(eta, np.zeros(0), partial(np.zeros, 0), False))

    def criteria(self, setting: Setting) -> Iterator[float]:
        total = 0.0
        for index, fold in enumerate(self._criterion.folds):
            total += self._score(index, self._fitter.fit(fold, setting)[1])
            yield total

    def calibrated_criteria(self, setting: Setting) -> Iterator[float]:
        """Until the last fold is in, the calibrated likelihood of the patients held out so far stands in."""
        training = self._fitter.training
        if len(np.unique(np.concatenate([held_out for _, held_out in self.pairs]))) < len(training.y):
            raise CoxbenchError("To calibrate a score, cv must hold out every patient at least once.")
        collected = OutOfFold(training)
        for number, (fold, pair) in enumerate(zip(self._criterion.folds, self.pairs, strict=True), start=1):
            collected.add(self._fitter.fit(fold, setting)[1], *pair)
            found = collected.calibration()
            if number < len(self.pairs):
                yield found.loglik
        self._calibrations[repr(setting)] = found
        yield sum(self._score(index, found.risk) for index in range(len(self.pairs)))

    def calibration(self, setting: Setting) -> Calibration:
        if repr(setting) not in self._calibrations:
            list(self.calibrated_criteria(setting))
        return self._calibrations[repr(setting)]
