"""Removing noise: the model that does it."""
