import os
from functools import cache
from unittest import mock

import pytest

from coxbench import registry
from coxbench.cli import main


@pytest.fixture(autouse=True)
def own_environment():
    """Tests never log to a developer's tracking server, and leave the environment as they found it."""
    with mock.patch.dict(os.environ):
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
            os.environ.pop(name, None)
        yield


@pytest.fixture
def run_here(monkeypatch, capsys):
    """`coxbench run` without the cost of a new process and, unless asked, of the report."""

    def run(*arguments, status=0, report=False):
        with monkeypatch.context() as patch:
            patch.setattr(registry, "_registry", cache(registry._registry.__wrapped__))
            code = main(["run", *arguments, f"report={report}"])
        said = "".join(capsys.readouterr())
        assert code == status, said
        return said

    return run
