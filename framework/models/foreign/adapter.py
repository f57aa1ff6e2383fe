"""Makes any scikit-learn-style survival estimator a method."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from coxbench.cox.algebra import Floats
from coxbench.cox.fold import Fold, FoldFit
from coxbench.errors import CoxbenchError, Declined
from coxbench.models.fitted import Learned
from coxbench.models.folds import IndexPair
from coxbench.models.foreign.calibration import Calibration, OutOfFold, Standardised
from coxbench.models.foreign.exchange import Columns, ForeignPredictor, gives_log_hazard, inputs, moves_times, scores_of
from coxbench.models.parameters import changed_parameters, parameters
from coxbench.models.sharing import shared_work
from coxbench.models.training import Training
from coxbench.models.traits import Traits
from coxbench.models.tuning.grid import CrossValidatedLikelihood
from coxbench.models.tuning.search import DEFAULT_TRIALS, Setting, Space, check_tuner, search, trials_table
from coxbench.models.wrapper import NESTED, Wrapper

_SET_ON_BOTH = ("ties", "standardize")


@parameters
class Adapter(Wrapper):
    """An estimator with `fit(X, y)` and `predict(X)`, fed prepared data, tuned and calibrated.

    Parameters
    ----------
    calibrate : bool, optional
        By default, unless the estimator is known to give log hazard ratios or says `log_hazard = True`.
    tuner : {"optuna", "none"}, optional
        Whether the estimator's search space is used.
    trials : int, default: 30
        Optuna's budget.
    """

    calibrate: bool | None = None
    tuner: str | None = None
    trials: int = DEFAULT_TRIALS
    fixed: tuple[str, ...] = ()  # what the user set to its default value, which is then not tuned either

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        shrinks, citations = getattr(self.estimator, "shrinks_clinical", True), getattr(self.estimator, "citations", ())
        return Traits(linear=False, shrinks_clinical=shrinks, citations=tuple(citations))

    @property
    def core(self) -> Any:
        return self.estimator

    def settings(self) -> dict[str, Any]:
        theirs = changed_parameters(self.estimator) | {name: self.get_params()[name] for name in self.fixed}
        both = theirs | super().settings()
        return {
            name: value for name, value in both.items() if name not in ("estimator", "fixed", "clinical", "covariates")
        }

    def set_params(self, **params: Any) -> Self:
        super().set_params(**params)
        ours, known = self.get_params(deep=False), self._inner_params()
        both = {NESTED + name: params[name] for name in _SET_ON_BOTH if name in params and name in known}
        super().set_params(**{name: value for name, value in both.items() if name not in params})
        theirs = {name.removeprefix(NESTED): value for name, value in (both | params).items() if name not in ours}
        if theirs and "fixed" not in params:
            self.fixed = tuple(name for name in self.fixed if name not in theirs)
            at_default = [name for name in self._space() if theirs.get(name) is not None]
            self.fixed = tuple(sorted([*self.fixed, *at_default]))
        return self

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
        self.require(declared, ", which its search_space names")
        return {name: declared[name] for name in declared if name not in self.fixed and self._is_default(name)}

    @property
    def uses_optuna(self) -> bool:
        by_default = self.tuner != "none" and getattr(self.estimator, "tune_by_default", True)
        return (self.tuner == "optuna" or by_default) and bool(self._space())

    def check_settings(self) -> None:
        super().check_settings()
        check_tuner(self.tuner, self.trials)

    def _is_calibrated(self, training: Training) -> bool:
        if self.calibrate is not None:
            return self.calibrate
        return moves_times(self.estimator, training.y) or not gives_log_hazard(self.estimator)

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
        check_tuner(self.tuner, self.trials)
        if self.tuner == "optuna" and not hasattr(self.estimator, "search_space"):
            raise Declined(f"{type(self.estimator).__name__} declares no search_space for tuner=optuna.")
        is_tuned, is_calibrated = self.uses_optuna, self._is_calibrated(training)
        estimator = self.configured(training)
        setting: Setting = {}
        details: dict[str, object] = {}
        table = risk = None
        if is_tuned or is_calibrated:
            folds = _CrossValidation(estimator, training, training.pairs(self.cv, self.seed))
        if is_tuned:
            criteria = folds.calibrated_criteria if is_calibrated else folds.criteria
            trials = search(self._space(), criteria, len(folds.pairs), self.trials, self.seed)
            setting = trials[np.nanargmax([trial.criterion for trial in trials])].setting
            table = trials_table(trials, setting)
            details = {"best_params": setting}
        predictor, scores = _fit(estimator, setting, training, training.whole)
        if is_calibrated:
            found = folds.calibration(setting)
            predictor = replace(predictor, shape=found.shape_like(scores), slope=found.slope)
            details |= {"calibration_slope": found.slope, "out_of_fold_risk": (risk := found.risk)}
        complexity = {name: value for name, value in setting.items() if isinstance(value, int | float)}
        return Learned(
            predictor,
            complexity,
            cv_results=None if table is None else table.dropna(subset="criterion"),
            trials=table,
            held_out_risk=risk,
            details=details | {"estimator": predictor.estimator},
        )


def _fit(estimator: Any, setting: Setting, training: Training, fold: Fold) -> tuple[ForeignPredictor, Floats]:
    """A copy fitted on the fold's rows, as yet only centred, and its own scores for every training patient."""
    estimator, columns = clone(estimator).set_params(**setting), Columns.of(training, fold)
    with shared_work(enabled=False):  # if it calls coxbench in turn, each fold's copy of the genes would be kept
        estimator.fit(*inputs(estimator, training, fold, columns))
    scores = scores_of(estimator, columns.frame(fold.z, fold.genes.values))
    return ForeignPredictor(estimator, columns, Standardised(scores.mean(), 1.0), 1.0), scores


class _CrossValidation:
    """The built-in paths' criterion, a fold at a time."""

    def __init__(self, estimator: Any, training: Training, pairs: list[IndexPair]) -> None:
        self._estimator, self._training, self.pairs = estimator, training, pairs
        self._criterion = CrossValidatedLikelihood(training, pairs)
        self._calibrations: dict[str, Calibration] = {}

    def _scores(self, setting: Setting) -> Iterator[Floats]:
        return (_fit(self._estimator, setting, self._training, fold)[1] for fold in self._criterion.folds)

    def _score(self, index: int, eta: Floats) -> float:
        return self._criterion.score(index, FoldFit(eta, np.zeros(0), partial(np.zeros, 0), False))

    def criteria(self, setting: Setting) -> Iterator[float]:
        return accumulate(self._score(index, scores) for index, scores in enumerate(self._scores(setting)))

    def calibrated_criteria(self, setting: Setting) -> Iterator[float]:
        """Until the last fold is in, the calibrated likelihood of the patients held out so far stands in."""
        training = self._training
        if len(np.unique(np.concatenate([held_out for _, held_out in self.pairs]))) < len(training.y):
            raise CoxbenchError("To calibrate a score, cv must hold out every patient at least once.")
        collected = OutOfFold(training)
        for number, (scores, pair) in enumerate(zip(self._scores(setting), self.pairs, strict=True), start=1):
            collected.add(scores, *pair)
            found = collected.calibration()
            if number < len(self.pairs):
                yield found.loglik
        self._calibrations[repr(setting)] = found
        yield sum(self._score(index, found.risk) for index in range(len(self.pairs)))

    def calibration(self, setting: Setting) -> Calibration:
        if repr(setting) not in self._calibrations:
            list(self.calibrated_criteria(setting))
        return self._calibrations[repr(setting)]
