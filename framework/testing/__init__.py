"""The contract that plugins must keep. In a test suite, `check_method("mine")` is a whole test.

Each function raises an `AssertionError` that names every check which failed. `skip` leaves out checks by name.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from coxbench.registry import Kind
from coxbench.testing.contract import Contract, Result
from coxbench.testing.datasets import DatasetContract
from coxbench.testing.methods import MethodContract
from coxbench.testing.metrics import MetricContract
from coxbench.testing.simulation import simulated_cohort

__all__ = ["Result", "check_dataset", "check_method", "check_metric", "run_checks", "simulated_cohort"]

_CONTRACTS: dict[Kind, type[Contract]] = {
    "method": MethodContract,
    "dataset": DatasetContract,
    "metric": MetricContract,
}


def run_checks(
    kind: Kind, plugin: Any, options: Mapping[str, Any] | None = None, skip: Collection[str] = ()
) -> Iterator[Result]:
    """The result of each check, as soon as it is known."""
    return _CONTRACTS[kind](plugin, options or {}).results(skip)


def check_method(method: Any, /, *, skip: Collection[str] = (), **params: Any) -> None:
    """Check a registered name, an estimator or its class."""
    _demand(run_checks("method", method, params, skip))


def check_dataset(dataset: Any, /, *, skip: Collection[str] = (), **options: Any) -> None:
    """Check a registered name, or a function that returns a `Cohort`."""
    _demand(run_checks("dataset", dataset, options, skip))


def check_metric(metric: Any, /, *, skip: Collection[str] = (), **options: Any) -> None:
    """Check a registered name, or a `Metric`."""
    _demand(run_checks("metric", metric, options, skip))


def _demand(results: Iterator[Result]) -> None:
    if failed := [f"{result.name}: {result.reason}" for result in results if result.status == "failed"]:
        raise AssertionError("\n".join(failed))
