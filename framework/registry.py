"""Finds plugins, and looks methods, datasets and metrics up by name.

A plugin that cannot be loaded is reported once and left out. It stops only what asks for it.
"""

import inspect
import logging
import re
import sys
import traceback
from annotationlib import Format
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, Literal

import pluggy

from coxbench import hookspecs
from coxbench.errors import CoxbenchError, suggest

type Kind = Literal["method", "dataset", "metric"]

KINDS: tuple[Kind, ...] = ("method", "dataset", "metric")
BUILT_IN = "coxbench"

_HOOKS = {f"register_{kind}s": kind for kind in KINDS}

log = logging.getLogger("coxbench")


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """Of a plugin's function, whose annotations may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


@dataclass(frozen=True)
class Entry:
    """`origin` is the name of the package that registered it, or the path of a loose file."""

    kind: Kind
    name: str
    thing: object
    origin: str
    about: str = ""

    def purpose(self) -> str:
        """One line: its `about`, or else the first of its docstring."""
        try:
            thing = None if self.about else self.load()
        except CoxbenchError as error:
            return str(error)
        return self.about or (getattr(thing, "function", thing).__doc__ or "").strip().partition("\n")[0]

    def load(self) -> Any:
        try:
            return resolve_name(self.thing) if isinstance(self.thing, str) else self.thing
        except (Exception, SystemExit) as error:
            raise CoxbenchError(f"The {self} failed to load. {_cause(error)}") from error

    def check_parameters(self, given: Iterable[str], known: Iterable[str]) -> None:
        for name in sorted(set(given).difference(known := list(known))):
            raise CoxbenchError(f"The {self} has no parameter {name!r}. {suggest(name, known)}")

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r}" + ("" if self.origin == BUILT_IN else f" of {self.origin}")


@dataclass
class _Registry:
    entries: dict[Kind, dict[str, Entry]] = field(default_factory=lambda: {kind: {} for kind in KINDS})
    files: dict[str, Path] = field(default_factory=dict)  # by module name
    failures: list[str] = field(default_factory=list)
    clashes: dict[tuple[Kind, str], str] = field(default_factory=dict)

    def add(self, origin: str, load: Callable[[], object], loose: bool = False) -> bool:
        """Take all of a plugin's entries, or none."""
        try:
            found = _entries_of(load(), origin)
        except (Exception, SystemExit) as error:
            self.failures.append(f"The plugin {origin} was left out. {_cause(error)}")
            log.warning("%s", self.failures[-1])
            return False
        for entry in found:
            self._claim(entry, loose)
        return True

    def _claim(self, entry: Entry, loose: bool) -> None:
        """An installed package cannot take a built-in's name. Any other name claimed twice belongs to nobody."""
        named, key = self.entries[entry.kind], (entry.kind, entry.name)
        first = named.get(entry.name)
        if first is None:
            if key not in self.clashes:
                named[entry.name] = entry
        elif first.thing is not entry.thing:
            if first.origin == BUILT_IN and not loose:
                self.clashes[key] = f"The {entry} was left out, since coxbench has one of that name. Rename it."
            else:
                del named[entry.name]
                self.clashes[key] = (
                    f"Both {first.origin} and {entry.origin} register a {entry.kind} {entry.name!r}, "
                    "so neither is used. Rename or remove one."
                )
            log.warning("%s", self.clashes[key])


@cache
def _registry() -> _Registry:
    registry = _Registry()
    points = [(point.dist.name if point.dist else point.name, point) for point in entry_points(group="coxbench")]
    for origin, point in sorted(points, key=lambda pair: (pair[0] != BUILT_IN, pair[0])):
        registry.add(origin, point.load)
    return registry


def _entries_of(plugin: object, origin: str) -> list[Entry]:
    """Each plugin gets a manager of its own, so that every entry and every error has a known origin."""
    manager, found = pluggy.PluginManager("coxbench"), []
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, origin)
    hooks = [hook.name for hook in manager.get_hookcallers(plugin) or ()]
    for hook in set(hooks) - _HOOKS.keys():
        raise CoxbenchError(f"There is no hook {hook!r}. {suggest(hook, _HOOKS)}")
    for hook in _HOOKS:
        if hook not in hooks and hasattr(plugin, hook):
            raise CoxbenchError(f"Its {hook} lacks the decorator @coxbench.hookimpl.")
    if not hooks:
        raise CoxbenchError(f"It has no hook. Mark one of {', '.join(_HOOKS)} with @coxbench.hookimpl.")

    def register(kind: Kind, name: str, thing: object, about: str = "") -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
            raise CoxbenchError(f"{name!r} is no name for a {kind}. Use a letter, then letters, digits, _ or -.")
        found.append(Entry(kind, name, thing, origin, about))

    for hook, kind in _HOOKS.items():
        getattr(manager.hook, hook)(register=partial(register, kind))
    return found


def _cause(error: BaseException) -> str:
    if isinstance(error, CoxbenchError | pluggy.PluginValidationError):
        return " ".join(str(error).split())
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    where = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


def add_plugin_file(path: str | PathLike[str]) -> None:
    """Register what a loose Python file's hooks name. Adding a file again does nothing."""
    file, registry = Path(path).expanduser().resolve(), _registry()
    if file.suffix != ".py" or not file.is_file():
        raise CoxbenchError(f"There is no Python file {path}.")
    # By the stem alone, so that a worker's copy in another folder unpickles the same classes.
    name = "coxbench_plugin_" + re.sub(r"\W", "_", file.stem)
    if name not in registry.files:
        if registry.add(str(file), partial(_run_file, name, file), loose=True):
            registry.files[name] = file
    elif registry.files[name] != file:
        raise CoxbenchError(f"The plugin files {registry.files[name]} and {file} have one name. Rename one.")


def _run_file(name: str, file: Path) -> ModuleType:
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # it may import its neighbours, which shadow nothing installed
    spec = spec_from_file_location(name, file)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))  # cached bytecode can miss a quick edit
    return module


def plugin_files() -> list[Path]:
    """The loose files that have been added, which a worker must add too."""
    return list(_registry().files.values())


def entries(kind: Kind) -> dict[str, Entry]:
    """Everything registered of one kind. Imports none of it."""
    return _registry().entries[kind]


def loadable(kind: Kind) -> list[str]:
    """The names whose entries can be imported. The others are reported."""
    names = []
    for name, found in entries(kind).items():
        try:
            found.load()
            names.append(name)
        except CoxbenchError as error:
            log.warning("%s", error)
    return names


def find(name: str, kinds: Iterable[Kind] = KINDS) -> list[Entry]:
    """The entries of a name, of which there is at least one."""
    registry, kinds = _registry(), list(kinds)
    if found := [entries(kind)[name] for kind in kinds if name in entries(kind)]:
        return found
    for kind in kinds:
        if (kind, name) in registry.clashes:
            raise CoxbenchError(registry.clashes[kind, name])
    hint = suggest(name, [known for kind in kinds for known in entries(kind)])
    what = kinds[0] if len(kinds) == 1 else "plugin named"
    raise CoxbenchError(" ".join([f"There is no {what} {name!r}.", hint, *registry.failures]))


def entry(kind: Kind, name: str) -> Entry:
    return find(name, [kind])[0]


def lookup(kind: Kind, name: str) -> Any:
    """The estimator class, dataset function or `Metric` registered under a name."""
    return entry(kind, name).load()
