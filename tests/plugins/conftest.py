import sys
import textwrap

import pytest

from coxbench import registry


@pytest.fixture
def fresh_registry(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    registry._registry.cache_clear()
    yield
    registry._registry.cache_clear()


@pytest.fixture
def install(fresh_registry, tmp_path, monkeypatch):
    """Lays out a one-module package with an entry point, as pip would."""
    monkeypatch.syspath_prepend(tmp_path)
    modules = []

    def package(name, source):
        modules.append(module := name.replace("-", "_"))
        (tmp_path / f"{module}.py").write_text("import coxbench\n" + textwrap.dedent(source))
        (info := tmp_path / f"{module}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[coxbench]\nmethods = {module}\n")

    yield package
    for module in modules:
        sys.modules.pop(module, None)
