"""Hydra's defaults, experiments and launchers."""
