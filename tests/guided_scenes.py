"""Bands with a planted relation to their guide."""

import warnings
from functools import cache

import numpy as np
import rasterio
from scenes import binned
from scipy import ndimage

import napari_sparse_sr as sr

MIXTURES = np.array([[0.8, 0.3, 0.1], [-0.3, 0.2, 1.2]])


@cache
def ground(side=144, seed=0):
    """Three bands of fields with sharp edges and fine grain, from about 300 to 2,700."""
    rng = np.random.default_rng(seed)
    seeds = rng.random((side, side)) < 0.01
    rows, columns = ndimage.distance_transform_edt(~seeds, return_indices=True)[1]
    fields = rng.uniform(800, 2200, (3, side, side))[:, rows, columns]
    grain = ndimage.gaussian_filter(rng.normal(0, 250, fields.shape), (0, 0.8, 0.8))
    return np.float32(ndimage.gaussian_filter(fields, (0, 0.5, 0.5)) + grain)


def recorded(fine, scale=2, blur=0.4):
    sigma = [0] * (fine.ndim - 2) + [blur * scale] * 2
    return np.float32(binned(ndimage.gaussian_filter(np.float64(fine), sigma), scale))


def planted(scale=2, blur=0.4, side=144):
    """The truth, its recording and the guide. The truth is a mixture of the guide's bands."""
    guide = ground(side)
    truth = np.float32(np.tensordot(MIXTURES, guide, 1) + 100)
    return truth, recorded(truth, scale, blur), guide


def guided(bands, guide, **options):
    with warnings.catch_warnings(action="ignore", category=sr.Notice):
        return sr.upscale(bands, guide=guide, **options)


def rmse(result, truth, border=8):
    inner = ..., slice(border, -border), slice(border, -border)
    return np.sqrt(np.mean((np.float64(result[inner]) - truth[inner]) ** 2))


def write_raster(path, pixels, size, west=5e5, north=4e6, crs="EPSG:32633", names=(), **profile):
    pixels = pixels.reshape(-1, *pixels.shape[-2:])
    profile = {"driver": "GTiff", "crs": crs, "dtype": pixels.dtype} | profile
    grid = rasterio.Affine(size, 0, west, 0, -size, north)
    count, height, width = pixels.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", width=width, height=height, count=count, transform=grid, **profile
    ) as file:
        file.write(pixels)
        if names:
            file.descriptions = names
    return path
