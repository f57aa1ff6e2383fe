import os
from unittest import mock

import pytest


@pytest.fixture(autouse=True)
def own_environment():
    """Tests never log to a developer's tracking server, and leave the environment as they found it."""
    with mock.patch.dict(os.environ):
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
            os.environ.pop(name, None)
        yield
