"""Images and small models for the tests."""

from functools import cache

import numpy as np
from scipy import ndimage, special
from scipy.ndimage import gaussian_filter
from skimage import data

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.noise import correlated_noise
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.training.generated import generated_planes

SMALL = {
    "anr-tree": {"roots": 4, "steps": 60},
    "anr-cascade": {"roots": 2, "steps": 50, "stages": 2},
    "anr": {"atoms": 64, "patches": 5000, "iterations": 4},
    "omp": {"atoms": 64, "patches": 5000, "iterations": 4},
    "gcsc": {"atoms": 64, "patches": 1500, "iterations": 2},
}


def texture(*shape, seed=0):
    """Edges, shading and a little noise, from about 50 to 200, as float32."""
    rng = np.random.default_rng(seed)
    sigma = [0] * (len(shape) - 2) + [2, 2]
    field = gaussian_filter(rng.normal(size=shape), sigma) * 7
    return np.float32(125 + 45 * np.tanh(4 * field) + 8 * field + rng.normal(size=shape))


def spot(size=41, row=20.3, column=19.6, sigma=1.5):
    y, x = np.indices((size, size))
    return np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * sigma**2))


def camera():
    return data.camera()[60:300, 120:360].astype(np.float32)


def binned(image, scale):
    *others, height, width = image.shape
    split = image.reshape(*others, height // scale, scale, width // scale, scale)
    return split.mean(axis=(-3, -1), dtype=np.float64)


def blocks(image, scale):
    return image.repeat(scale, -1).repeat(scale, -2)


def gain(result, baseline, truth):
    """Decibels by which the result is nearer the truth than the baseline is."""
    return 10 * np.log10(np.mean((baseline - truth) ** 2.0) / np.mean((result - truth) ** 2.0))


@cache
def small_model(method, scale=3, **changes):
    papers = sr.Optics(sampling="bicubic")
    return sr.train([camera()], scale, method=method, optics=papers, **SMALL[method] | changes)


def beads(sigma, count=30, shape=(200, 200), depth=0.0, seed=0):
    """Gaussian beads averaged over each pixel, and taken at points along z, with photon noise."""
    rng, image = np.random.default_rng(seed), np.full(shape, 100.0)
    for *z, y, x in rng.uniform(0, shape, (count, len(shape))):
        down, across = (
            np.diff(special.ndtr((np.arange(length + 1) - 0.5 - at) / sigma))
            for length, at in zip(shape[-2:], (y, x), strict=True)
        )
        spot = np.outer(down, across) * 2 * np.pi * sigma**2 * rng.uniform(500, 1500)
        if z:
            spot = spot * np.exp(-0.5 * ((np.arange(shape[0]) - z[0]) / depth) ** 2)[:, None, None]
        image += spot
    return rng.poisson(image).astype(float)


@cache
def dead_leaves():
    """Overlapping shapes of all sizes, 512 pixels a side."""
    planes = [plane.fine for plane in generated_planes(10, seed=7)[::2]]
    return 40 * np.block([planes[:2], planes[2:4]]).astype(float)


SHAPES = 300 + 40 * generated_planes(1, seed=9)[0].fine


def blurred(sigma, scale=2, noise=1.0):
    """`SHAPES` as an instrument records them."""
    low = Recorder(sr.Optics(sigma), scale)(SHAPES)
    return np.float32(np.random.default_rng(0).normal(low, noise))


@cache
def soft_cells():
    """Cells as a microscope's own pixels show them, from about 0 to 1."""
    plane = gaussian_filter(generated_planes(2, seed=11, soft=True)[1].fine.astype(float), 0.7)
    return (plane - plane.min()) / (np.quantile(plane, 0.99) - plane.min())


#: What detectors and programs do to white noise.
NOISES = {
    "white": lambda noise: noise,
    "scanned": lambda noise: correlated_noise(noise, (0, 0.5)),
    "blurred": lambda noise: gaussian_filter(noise, 0.7),
    "shifted": lambda noise: ndimage.shift(noise, (0.5, 0.3), order=1, mode="wrap"),
    "demosaiced": lambda noise: ndimage.convolve(
        noise * (np.indices(noise.shape).sum(axis=0) % 2), [[0, 1, 0], [1, 4, 1], [0, 1, 0]]
    ),
}


def coloured(kind, shape, seed=0):
    """One of `NOISES`, with a variance of 1."""
    noise = NOISES[kind](np.random.default_rng(seed).normal(size=shape))
    return noise / noise.std()


def best_blur(noisy, truth):
    """The Gaussian blur that comes nearest to the truth."""
    blurs = (gaussian_filter(noisy, width) for width in (0.7, 1, 1.4, 2, 2.5, 3, 4))
    return min(blurs, key=lambda one: np.mean((one - truth) ** 2))
