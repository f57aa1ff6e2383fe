"""Paired differences between models, and the answer that they give."""
