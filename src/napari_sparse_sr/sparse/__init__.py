"""Sparse coding and dictionary learning, knowing nothing of images. Signals and atoms are rows."""
