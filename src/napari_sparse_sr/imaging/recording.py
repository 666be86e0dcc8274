"""Recording fine images through given optics."""

import math

import numpy as np

from .optics import Optics
from .resample import cubic, decimate, pad


class Recorder:
    """The blur and sampling of some optics at one scale."""

    def __init__(self, optics: Optics, scale: int) -> None:
        self.scale = scale
        taps = np.ones(scale)
        if optics.sampling == "bicubic":
            taps = cubic((np.arange(5 * scale) + 0.5) / scale - 2.5)
        if sigma := optics.psf_sigma * scale:
            radius = int(4 * sigma + 0.5)
            taps = np.convolve(taps, np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2))
        self._taps = taps / taps.sum()
        self._psf = None if optics.psf is None else _fine_psf(optics, scale)
        #: Fine pixels that a recorded pixel sees beyond its own, on each side.
        self.margin = (len(taps) - scale) // 2 + (0 if self._psf is None else len(self._psf) // 2)

    def inner(self, planes: np.ndarray) -> np.ndarray:
        """Record planes, shape (n, h, w), that have `margin` spare pixels all round."""
        if self._psf is not None:
            from scipy.signal import fftconvolve

            planes = fftconvolve(planes, self._psf[None].astype(planes.dtype), "valid", (1, 2))
        return decimate(planes, self._taps, self.scale)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Record the last two axes of a float array, without noise."""
        low = self.inner(pad(image.reshape(-1, *image.shape[-2:]), self.margin))
        return low.reshape(*image.shape[:-2], *low.shape[1:])


def _fine_psf(optics: Optics, scale: int) -> np.ndarray:
    """The measured PSF on the fine grid: odd, square, and centred so that it shifts nothing."""
    from scipy import ndimage

    psf = np.array(optics.psf)
    size = 1.0 if optics.psf_pitch is None else optics.psf_pitch * scale
    centroid = np.clip(ndimage.center_of_mass(psf), 0, np.array(psf.shape) - 1)
    radius = math.ceil(max(psf.shape) * size / 2)
    offsets = np.arange(-radius, radius + 1) / size
    places = np.meshgrid(centroid[0] + offsets, centroid[1] + offsets, indexing="ij")
    fine = ndimage.map_coordinates(psf, places, mode="grid-constant")
    return fine / fine.sum()


def add_noise(image: np.ndarray, read: float, shot: float, rng: np.random.Generator) -> np.ndarray:
    """The image with Gaussian noise of variance `read**2 + shot * intensity`."""
    return image + np.sqrt(read**2 + shot * np.maximum(image, 0)) * rng.standard_normal(image.shape)
