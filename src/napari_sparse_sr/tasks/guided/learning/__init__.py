"""Learning how each band relates to the guide."""
