"""Resampling, optics, noise and metrics."""
