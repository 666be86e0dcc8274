"""Planes, colour, masks, tiles, threads and dask, once for all methods."""
