"""Numerics of the Cox model: arrays in, arrays out."""
