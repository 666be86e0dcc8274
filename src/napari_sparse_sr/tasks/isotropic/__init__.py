"""Enlarging z with a model that is learned from the stack's own planes."""
