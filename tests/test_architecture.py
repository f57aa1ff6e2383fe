"""The shape of the source: what may import what, and what is declared."""

import ast
import re
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import coxbench.extend

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SHARED = ["errors", "hookspecs", "citations", "progress", "writing", "registry"]
LAYERS = [
    *SHARED,
    "cox",
    "data",
    "metrics",
    "models",
    "evidence",
    "study",
    "comparison",
    "report",
    "final",
    "borrowing",
    "runner",
    "testing",
    "cli",
]


def module_of(file):
    parts = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(["coxbench", *parts[parts[0] == "framework" :]]).removesuffix(".__init__")


TREES = {
    module_of(file): ast.parse(file.read_bytes())
    for folder in ("framework", "plugins")
    for file in (ROOT / folder).rglob("*.py")
}
FRAMEWORK = [module for module in TREES if not module.startswith("coxbench.plugins")]


def imports(module):
    """Those inside functions too."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            full = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in full)


def test_a_folder_imports_only_from_those_above_it():
    for module in set(FRAMEWORK) - {"coxbench", "coxbench.extend"}:
        for imported in (name for name in imports(module) if name.startswith("coxbench.")):
            assert LAYERS.index(imported.split(".")[1]) <= LAYERS.index(module.split(".")[1]), (module, imported)


def test_no_modules_import_in_a_circle():
    order = list(TopologicalSorter({module: set(imports(module)) & TREES.keys() for module in TREES}).static_order())
    assert len(order) == len(TREES)


def test_no_sibling_folders_import_in_a_circle():
    folders = {module: set() for module in FRAMEWORK if any(other.startswith(f"{module}.") for other in TREES)}
    for module in FRAMEWORK:
        own = module.rpartition(".")[0]
        others = {name.rpartition(".")[0] for name in imports(module) if name in FRAMEWORK} - {own}
        folders.get(own, set()).update(name for name in others if name.rpartition(".")[0] == own.rpartition(".")[0])
    assert len(list(TopologicalSorter(folders).static_order())) > 10


def test_built_in_plugins_import_only_documented_names():
    for module in TREES.keys() - FRAMEWORK:
        for imported in (name for name in imports(module) if name.startswith("coxbench.")):
            assert imported == "coxbench.extend" or imported.startswith("coxbench.plugins."), (module, imported)
    page = (ROOT / "docs" / "extending.md").read_text()
    for name in coxbench.extend.__all__:
        assert getattr(coxbench.extend, name) is not None
        assert re.search(rf"`{name}[`(]", page), name


def test_no_two_files_or_classes_of_the_framework_share_a_name():
    files = Counter(file.name for file in (ROOT / "framework").rglob("*.py") if file.stem != "__init__")
    classes = Counter(
        node.name for module in FRAMEWORK for node in TREES[module].body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in (files + classes).items() if count > 1] == []


def test_what_is_imported_is_declared_once():
    def normal(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    declared = [normal(line) for line in PROJECT["project"]["dependencies"]]
    assert len(declared) == len(set(declared))
    providers = packages_distributions()
    tops = {name.partition(".")[0] for module in TREES for name in imports(module)}
    used = [set(map(normal, providers[top])) for top in tops - sys.stdlib_module_names - {"coxbench", "distributed"}]
    assert [names for names in used if names.isdisjoint(declared)] == []
    assert set(declared).difference(*used) == {"sqlalchemy"}  # MLflow's, declared for its lower bound


def test_every_package_is_shipped():
    packages = {module_of(file) for top in ("framework", "plugins") for file in (ROOT / top).rglob("__init__.py")}
    assert packages <= set(PROJECT["tool"]["setuptools"]["packages"])
