"""Digests of settings and code. Equal digests mean that a stored result may be reused."""

import ast
import hashlib
import json
import re
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

import coxbench
from coxbench import registry

# Too large to read at every start, and changed only by a release.
_KNOWN_BY_VERSION = ("numpy", "pandas", "scipy", "sklearn", "sksurv")
_RANDOM_CLASS_ID = re.compile(rb"\x8c [0-9a-f]{32}(?=\x94Nt)")  # by which cloudpickle knows a class again
_PICKLED_NAME = re.compile(rb"(?s)\x8c.([A-Za-z_][\w.]*)\x94")


def digest(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def brief(value: Any) -> str:
    """A described setting, short enough for a label."""
    text = Path(value).name if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 40 else digest(value)[:6]


def describe(value: Any, *, code: bool = True, _within: tuple[int, ...] = ()) -> Any:
    """An estimator, a function or a setting as JSON; with `code`, the digests of their source as well."""
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if id(value) in _within:
        return "..."
    inner = partial(describe, code=code, _within=(*_within, id(value)))
    if isinstance(value, np.ndarray | np.generic):
        return inner(value.tolist())
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, ModuleType):
        return [value.__name__, code and module_code(value.__name__)]
    if isinstance(value, type | FunctionType):
        name = f"{value.__module__}.{value.__qualname__}"
        return [name, inner(_code_behind(value))] if code or "<" in name else name
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if hasattr(value, "get_params"):
        return inner([type(value), value.get_params(deep=False)])
    if callable(getattr(value, "digest", None)):
        return str(value.digest())
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if hasattr(value, "__wrapped__"):
        return inner(value.__wrapped__)
    return [inner(type(value)), _pickle_digest(value)]


def _pickle_digest(value: Any) -> str:
    import joblib

    try:
        return joblib.hash(value)
    except Exception:  # what cannot be pickled has an address in its repr, so it is never taken for known
        return repr(value)


def _code_behind(thing: type | FunctionType) -> list[Any]:
    """The digest of its module's source and, for what a script, a notebook or a function defines, of its pickle.

    That holds its code with the globals and closures that it uses, and names the modules that it may import.
    """
    found = [thing.__module__ != "__main__" and module_code(thing.__module__), getattr(thing, "__bases__", ())]
    if thing.__module__ != "__main__" and "<" not in thing.__qualname__:
        return found
    for kind in getattr(thing, "__mro__", ()):
        if "__slotnames__" in vars(kind):  # a cache, which pickling an instance leaves behind
            del kind.__slotnames__
    try:
        pickled = _RANDOM_CLASS_ID.sub(b"", cloudpickle.dumps(thing))
    except Exception:  # it runs only in this process, and is never taken for known
        return [uuid.uuid4().hex]
    names = {name.decode() for name in _PICKLED_NAME.findall(pickled)} - {"__main__"}
    loaded = sorted({module_code(name) for name in names & sys.modules.keys()} - {""})
    return [*found, hashlib.sha256(pickled).hexdigest(), _sources_digest(_own_sources(names)), loaded]


def module_code(name: str) -> str:
    """The digest of a module's whole package, or of a loose file, with all of the user's own that it imports."""
    package = name.partition(".")[0]
    file = getattr(sys.modules.get(name), "__file__", None)
    if package in sys.stdlib_module_names or not file:
        return ""
    if package in _KNOWN_BY_VERSION:
        return sys.modules[package].__version__
    if name in ("coxbench", "coxbench.extend"):
        return digest([fitting_code(), framework_code("metrics")])
    if package == "coxbench":
        return _files_digest(Path(file).parent)
    top = Path(getattr(sys.modules.get(package), "__file__", None) or file)
    return _sources_digest([top.parent if top.name == "__init__.py" else top])


def _sources_digest(sources: Iterable[Path]) -> str:
    found = list(sources)
    for source in found:  # grows as it is read
        found += [imported for imported in _imported_by(source) if imported not in found]
    return digest(sorted(map(_files_digest, found)))


@cache
def _imported_by(source: Path) -> set[Path]:
    """From the text, since neither a constant nor an import inside a function leaves a trace in the module."""
    names: list[str] = []
    for file in () if _is_installed(source) else _python_files(source):
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import):
                    names += [alias.name for alias in node.names]
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    names.append(node.module or "")
    return _own_sources(names)


def _own_sources(modules: Iterable[str]) -> set[Path]:
    """The files and package folders of these modules, leaving out the installed ones."""
    places: list[str] = []
    for package in {name.partition(".")[0] for name in modules} - {"", "coxbench", "__main__"}:
        with suppress(ValueError):  # a module made at run time has no spec
            if spec := find_spec(package):
                places += spec.submodule_search_locations or ([spec.origin or ""] if spec.has_location else [])
    return {path for path in map(Path, places) if not _is_installed(path)}


def _is_installed(path: Path) -> bool:
    in_standard_library = path.is_relative_to(sysconfig.get_path("stdlib"))
    return in_standard_library or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def imported_by_name(things: Iterable[Any]) -> set[str]:
    """The modules that a worker must import by itself for these classes and functions."""
    sent = set(registry.plugin_files())
    files = {thing.__module__: getattr(sys.modules.get(thing.__module__), "__file__", None) for thing in things}
    return {name for name, file in files.items() if name != "__main__" and file and Path(file) not in sent}


def framework_code(*parts: str) -> list[str]:
    """Digests of the Cox numerics, and of these other folders or files of the framework."""
    return [_files_digest(Path(coxbench.__file__).parent / part) for part in ("cox", *parts)]


def fitting_code() -> list[str]:
    """Of all that stands between a cohort and a fit, beside the method itself."""
    data = (
        "data/gene_sets",
        "data/outcome.py",
        "data/cohort.py",
        "data/formula.py",
        "data/pooling/concat.py",
        "data/schema.py",
    )
    return framework_code("models", *data, "study/splits.py", "study/execute/workload.py")


def forget_code() -> None:
    """Each study reads the code afresh, as its workers will, however long this process has lived."""
    _files_digest.cache_clear()
    _imported_by.cache_clear()


@cache
def _files_digest(path: Path) -> str:
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in _python_files(path)])


def _python_files(path: Path) -> list[Path]:
    # Editors and notebooks keep their backups in hidden files and folders.
    within = (file for file in path.rglob("*.py") if "/." not in f"/{file.relative_to(path).as_posix()}")
    return [file for file in (sorted(within) if path.is_dir() else [path]) if file.is_file()]
