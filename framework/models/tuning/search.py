"""A seeded TPE search by Optuna, which drops a trial as soon as its first folds show it to be poor."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import tee
from typing import Any

import numpy as np
import pandas as pd

from coxbench.errors import CoxbenchError, Declined, suggest

type Setting = dict[str, Any]

# By parameter: a list of choices, (low, high), (low, high, "log"), or an Optuna distribution.
type Space = Mapping[str, Any]

# Yields a setting's criterion on the folds so far, after each fold. Larger is better.
type Evaluate = Callable[[Setting], Iterator[float]]

TUNERS = ("grid", "optuna", "none")
DEFAULT_TRIALS = 30

# No trial is pruned before this many are complete, or on fewer folds than this.
_FIRST_TRIALS, _FIRST_FOLDS = 5, 3


def check_tuner(tuner: str | None, trials: int) -> None:
    if tuner is not None and tuner not in TUNERS:
        raise CoxbenchError(f"tuner={tuner!r} is unknown. {suggest(tuner, TUNERS)}")
    if not isinstance(trials, int | np.integer) or trials < 1:
        raise CoxbenchError(f"trials={trials!r} must be a whole number, 1 or more.")


@dataclass
class Trial:
    setting: Setting
    criteria: list[float]  # after each fold
    state: str = "complete"

    @property
    def is_complete(self) -> bool:
        return self.state == "complete"

    @property
    def criterion(self) -> float:
        return self.criteria[-1] if self.is_complete else np.nan


def search(space: Space, evaluate: Evaluate, folds: int, budget: int, seed: int) -> list[Trial]:
    """A setting that raises is a failed trial. If none is complete, the first error is raised."""
    import optuna
    from optuna.trial import TrialState

    distributions = {name: _distribution(name, values) for name, values in space.items()}
    trials: list[Trial] = []
    errors: list[Exception] = []
    known: dict[str, Iterator[float]] = {}  # TPE repeats settings, which then replay their folds
    with _quiet_optuna():
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=min(10, max(budget // 3, 2)))
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for _ in range(budget):
            asked = study.ask(distributions)
            trial, key = Trial(_setting(space, asked.params), []), repr(asked.params)
            known[key], criteria = tee(known.get(key) or evaluate(trial.setting))
            try:
                _run(trial, criteria, folds, trials)
            except Declined:
                raise
            except Exception as error:
                trial.state = "failed"
                errors.append(error)
            for step, value in enumerate(trial.criteria):
                asked.report(value, step)
            if trial.is_complete:
                study.tell(asked, trial.criterion)
            else:  # TPE ignores a failed trial, but learns to avoid a pruned one
                study.tell(asked, state=TrialState.PRUNED)
            trials.append(trial)
    if errors and not any(trial.is_complete for trial in trials):
        raise errors[0]
    return trials


def _run(trial: Trial, criteria: Iterator[float], folds: int, earlier: list[Trial]) -> None:
    """Median pruning, on the latest value: Optuna's own takes a trial's best so far, which suits no running sum."""
    complete = [other.criteria for other in earlier if other.is_complete]
    for step, value in enumerate(criteria):
        trial.criteria.append(float(value))
        may_prune = len(complete) >= _FIRST_TRIALS and _FIRST_FOLDS <= step + 1 < folds
        if may_prune and value < np.median([values[step] for values in complete]):
            trial.state = "pruned"
            return
    if len(trial.criteria) < folds or not np.isfinite(trial.criteria[-1]):
        trial.state = "failed"


def trials_table(trials: list[Trial], best: Setting) -> pd.DataFrame:
    table = pd.DataFrame(
        {"trial": number, **t.setting, "criterion": t.criterion, "state": t.state, "folds": len(t.criteria)}
        for number, t in enumerate(trials)
    )
    return table.assign(best=[trial.setting is best for trial in trials])


def _distribution(name: str, values: Any) -> Any:
    from optuna import distributions

    try:
        match values:
            case distributions.BaseDistribution():
                return values
            case list([_, *_]):  # by position, since Optuna holds only scalars
                return distributions.CategoricalDistribution(range(len(values)))
            case (int(low), int(high), *scale) if scale in ([], ["log"]):
                return distributions.IntDistribution(low, high, log=bool(scale))
            case (int(low) | float(low), int(high) | float(high), *scale) if scale in ([], ["log"]):
                return distributions.FloatDistribution(low, high, log=bool(scale))
    except ValueError as error:
        raise CoxbenchError(f"The search space of {name!r} is invalid. {error}") from None
    raise CoxbenchError(
        f"The search space of {name!r} must be a list of choices, (low, high), (low, high, 'log') "
        f"or an Optuna distribution, not {values!r}."
    )


def _setting(space: Space, drawn: Setting) -> Setting:
    return {name: values[drawn[name]] if isinstance(values, list) else drawn[name] for name, values in space.items()}


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    from optuna import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
