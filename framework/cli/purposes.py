"""The first line of a plugin's docstring. That of a lazy entry is read from its source, which is not run."""

import ast
import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from coxbench.registry import Entry


def purpose(entry: Entry) -> str:
    if isinstance(entry.thing, str):
        module, _, attribute = entry.thing.partition(":")
        text = _docstring(_parsed(module), attribute)
    else:
        text = getattr(entry.thing, "function", entry.thing).__doc__
    return (text or "").strip().partition("\n")[0]


def _docstring(module: ast.Module, name: str) -> str | None:
    """Of a class or a function, of the function in `NAME = Metric(function, ...)`, or else of the module."""
    for node in module.body:
        match node:
            case ast.ClassDef() | ast.FunctionDef() if node.name == name:
                return ast.get_docstring(node) or ast.get_docstring(module)
            case ast.Assign([ast.Name(target)], ast.Call(_, [ast.Name(function), *_])) if target == name != function:
                return _docstring(module, function)
    return ast.get_docstring(module)


@cache
def _parsed(module: str) -> ast.Module:
    """Empty where there is no source to read."""
    try:
        return ast.parse(Path(_location(module)[0] or "").read_bytes())
    except (ImportError, OSError, SyntaxError, ValueError):
        return ast.Module([], [])


def _location(module: str) -> tuple[str | None, list[str]]:
    """Its file, and the folders of its submodules. `find_spec` alone would import the packages above it."""
    parent = module.rpartition(".")[0]
    is_safe = not parent or parent in sys.modules
    spec = find_spec(module) if is_safe else PathFinder.find_spec(module, _location(parent)[1])
    if spec is None:
        raise ImportError(module)
    return spec.origin, list(spec.submodule_search_locations or ())
