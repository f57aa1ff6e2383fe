"""Runs a set of checks, each apart from the others."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from coxbench.data.cohort import Cohort
from coxbench.errors import CoxbenchError, Declined, suggest
from coxbench.runner import run_study


class Result(NamedTuple):
    name: str
    status: Literal["ok", "failed", "skipped"]
    reason: str = ""


class Contract:
    """Each method named `check_...` is a check. One that raises `Declined` does not apply."""

    def __init__(self, plugin: Any, options: Mapping[str, Any]) -> None:
        self.plugin, self.options = plugin, options

    def results(self, skip: Collection[str]) -> Iterator[Result]:
        names = [name.removeprefix("check_") for name in vars(type(self)) if name.startswith("check_")]
        for name in set(skip).difference(names):
            raise CoxbenchError(f"There is no check {name!r}. {suggest(name, names)}")
        for name in names:
            yield Result(name, "skipped", "As asked.") if name in skip else self._result(name)

    def _result(self, name: str) -> Result:
        try:
            getattr(self, f"check_{name}")()
        except Declined as reason:
            return Result(name, "skipped", str(reason))
        except (AssertionError, CoxbenchError) as error:
            return Result(name, "failed", str(error))
        except (Exception, SystemExit) as error:
            return Result(name, "failed", f"{type(error).__name__}: {error}")
        return Result(name, "ok")


def require(condition: object, reason: str) -> None:
    if not condition:
        raise AssertionError(reason)


def agree(one: ArrayLike, other: ArrayLike, tolerance: float = 1e-6) -> bool:
    return np.shape(one) == np.shape(other) and np.allclose(one, other, tolerance, tolerance, equal_nan=True)


def require_same_in_worker(cohort: Cohort, method: Any, **options: Any) -> None:
    """One split of a study, in this process and in another."""
    tables: list[pd.DataFrame] = []
    for workers in (0, 1):
        table = run_study(cohort, [method], splits=1, workers=workers, added_value=False, **options)
        for reason in table.loc[table["status"] != "ok", "reason"]:
            raise AssertionError(f"In {'a worker' if workers else 'a study'} it fails. {reason}")
        tables.append(table.drop(columns="seconds").select_dtypes("number"))
    require(agree(*tables), "A worker process gets another result. Does it rely on global state, or lack a seed?")
