"""Estimators: preparation, tuning, the pathway step and saved models."""
