"""Paired comparisons, figures and the HTML page."""
