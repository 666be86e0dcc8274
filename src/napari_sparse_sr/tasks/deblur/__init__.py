"""Undoing a stated blur: checking it against the image, and the model for it."""
