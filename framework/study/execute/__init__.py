"""Runs the fits that the store lacks: here, in worker processes or on a cluster."""
