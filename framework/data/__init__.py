"""Cohorts, and the readers and downloads that make them."""
