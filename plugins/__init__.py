"""The built-in methods, datasets and metrics."""
