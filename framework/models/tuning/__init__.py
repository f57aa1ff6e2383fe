"""Chooses a method's complexity inside the training set: on a grid, or by Optuna."""

from coxbench.models.tuning.grid import walk

__all__ = ["walk"]
