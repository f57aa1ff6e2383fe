"""The three hooks. Each hands a plugin `register(name, thing)`.

`thing` may also be the string `"module:attribute"`, which is imported only when the name is used.
A third argument is then the line that `coxbench list` shows, which spares it the import.
"""

from typing import Protocol

import pluggy

hookspec = pluggy.HookspecMarker("coxbench")
hookimpl = pluggy.HookimplMarker("coxbench")


class Register(Protocol):
    def __call__(self, name: str, thing: object, about: str = "", /) -> None: ...


@hookspec
def register_methods(register: Register) -> None:
    """Register scikit-learn-style survival estimator classes."""


@hookspec
def register_datasets(register: Register) -> None:
    """Register functions of keyword parameters that return a `Cohort`."""


@hookspec
def register_metrics(register: Register) -> None:
    """Register `Metric` objects."""
