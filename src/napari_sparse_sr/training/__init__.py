"""Examples to learn from, the fitting of each method, and the cache of fitted models."""
