"""Sharpening bands with a sharper guide."""
