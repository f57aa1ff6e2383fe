"""Finds plugins, and looks methods, datasets and metrics up by name."""

from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any, Literal

import pluggy

from coxbench import hookspecs
from coxbench.errors import CoxbenchError, suggest

Kind = Literal["method", "dataset", "metric"]


@dataclass(frozen=True)
class Entry:
    name: str
    thing: object

    def load(self) -> Any:
        return resolve_name(self.thing) if isinstance(self.thing, str) else self.thing


@cache
def entries(kind: Kind) -> dict[str, Entry]:
    """Everything registered of one kind. Imports none of it."""
    manager = pluggy.PluginManager("coxbench")
    manager.add_hookspecs(hookspecs)
    manager.load_setuptools_entrypoints("coxbench")
    found: dict[str, Entry] = {}

    def register(name: str, thing: object) -> None:
        found[name] = Entry(name, thing)

    getattr(manager.hook, f"register_{kind}s")(register=register)
    return found


def lookup(kind: Kind, name: str) -> Any:
    """The estimator class, dataset function or `Metric` registered under a name."""
    if name not in entries(kind):
        raise CoxbenchError(f"There is no {kind} {name!r}. {suggest(name, entries(kind))}")
    return entries(kind)[name].load()
