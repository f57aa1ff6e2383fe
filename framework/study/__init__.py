"""Splits, the runner, the result store and MLflow logging."""

DEFAULT_METHOD = "ridge"
