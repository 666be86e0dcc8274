"""The one model of recording: how fine planes become recorded ones through given optics."""

import math
from functools import cached_property, lru_cache

import numpy as np

from ..core.box import Box
from .cells import Pair
from .diffraction import AIRY_REACH, airy
from .optics import Optics
from .raster import Raster, cut
from .resample import AxisResampler, Resampler, cubic, gaussian_taps

_MOST_TERMS = 8  # separable terms of a 2-D PSF; any more hold only the noise of its measurement


class Recorder:
    """The blur and sampling of some optics, from fine pixels to recorded ones.

    `scale` is the fine pixels across a recorded one: one number, or one for rows and one for
    columns. `origin` is the fine grid's corner, in recorded pixels. With `axial`, rows are recorded
    as the optics record z, and columns are not blurred. A Gaussian ends at `truncate` sigmas.
    """

    def __init__(
        self,
        optics: Optics,
        scale: int | Pair,
        axial: bool = False,
        origin: Pair = (0, 0),
        truncate: float = 4,
    ) -> None:
        self.optics, self.factors = optics, scale if isinstance(scale, tuple) else (scale, scale)
        #: The filters down and across whose products add up to `weights`.
        self.terms = _terms(optics, self.factors, axial, truncate)
        starts = [
            (0.5 - at) * factor - 0.5 for at, factor in zip(origin, self.factors, strict=True)
        ]
        self._resamplers = [
            Resampler(*map(AxisResampler.filtering, starts, self.factors, term))
            for term in self.terms
        ]

    @property
    def weights(self) -> np.ndarray:
        """What each fine pixel around a recorded one gives to it."""
        rows, columns = map(np.array, zip(*self.terms, strict=True))
        return rows.T @ columns

    @cached_property
    def margins(self) -> tuple[int, int]:
        """Fine rows and columns that a recorded pixel sees beyond its own, on each side."""
        seen = self.needs(Box(0, 0, 1, 1))
        return -seen.top, -seen.left

    @cached_property
    def transposable(self) -> bool:
        """Whether rows and columns are recorded alike."""
        down, across = zip(self.factors, self.margins, self.optics.noise_correlation, strict=True)
        weights = self.weights
        return down == across and np.allclose(weights, weights.T, atol=0.01 * weights.max())

    def needs(self, box: Box) -> Box:
        """The fine pixels that a box of recorded ones sees."""
        return self._resamplers[0].needs(box)

    def part(self, fine: Raster, box: Box) -> Raster:
        """A box of the recording, from contiguous float planes that cover `needs(box)`."""
        out = np.zeros((len(fine.values), *box.shape), fine.values.dtype)
        for resampler in self._resamplers:
            resampler.across(resampler.down(fine, box), box, out)
        return Raster(out, box)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Record the last two axes of a float array, with mirrored edges and without noise."""
        (down, across), (*others, height, width) = self.factors, image.shape
        box = Box(0, 0, int(height // down), int(width // across))
        planes = image.reshape(-1, height, width)
        seen = self.needs(box)
        mirrored = cut(
            planes, seen.top, seen.left, np.empty((len(planes), *seen.shape), image.dtype)
        )
        return self.part(Raster(mirrored, seen), box).values.reshape(*others, *box.shape)


@lru_cache(64)
def _terms(optics: Optics, factors: Pair, axial: bool, truncate: float) -> tuple[tuple, ...]:
    """Each separable term of the blur, down and across, convolved with the pixel's own weights."""
    if axial:
        blurs = [(gaussian_taps(optics.axial_sigma * factors[0], truncate), np.ones(1))]
        samplings = optics.axial_sampling or optics.sampling, "area"
    else:
        blurs, samplings = _blur_terms(optics, factors, truncate), (optics.sampling,) * 2
    pixels = list(map(_pixel, samplings, factors))
    return tuple(
        tuple(tuple(taps.tolist()) for taps in map(np.convolve, blur, pixels)) for blur in blurs
    )


def _pixel(sampling: str, factor: float) -> np.ndarray:
    """The weights of the fine pixels in and around one recorded pixel, along one axis."""
    count = math.ceil(round(factor, 6))
    if sampling == "bicubic":
        taps = cubic((np.arange(5 * count) + 0.5) / factor - 2.5 * count / factor)
    elif sampling == "point":  # an even count puts the centre between two fine pixels
        length = 4 if count == 2 else count
        taps = cubic(np.arange(length) - (length - 1) / 2)
    else:
        taps = np.ones(count)
        taps[[0, -1]] -= (count - factor) / 2
    return taps / taps.sum()


def _blur_terms(
    optics: Optics, factors: Pair, truncate: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The lateral blur on the fine grid, as a sum of products of filters down and across."""
    sigmas = [optics.psf_sigma * factor for factor in factors]
    if optics.psf is not None:
        psf = _fine_psf(optics, factors)
    elif optics.psf_shape == "airy" and optics.psf_sigma:
        radii = [int(AIRY_REACH * sigma) for sigma in sigmas]
        y, x = (np.arange(-r, r + 1) / sigma for r, sigma in zip(radii, sigmas, strict=True))
        psf = airy(np.hypot(y[:, None], x))
    else:
        return [(gaussian_taps(sigmas[0], truncate), gaussian_taps(sigmas[1], truncate))]
    # A PSF says where a point's light goes, so the weights with which a pixel gathers mirror it.
    left, strengths, right = np.linalg.svd(psf[::-1, ::-1])
    count = min(np.count_nonzero(strengths > 1e-3 * strengths[0]), _MOST_TERMS)
    rows, columns = (left[:, :count] * strengths[:count]).T, right[:count]
    return list(zip(rows / (rows.sum(axis=1) @ columns.sum(axis=1)), columns, strict=True))


def _fine_psf(optics: Optics, factors: Pair) -> np.ndarray:
    """The measured PSF on the fine grid, with odd sides, and centred so that it shifts nothing."""
    from scipy import ndimage

    psf = np.array(optics.psf)
    centroid = np.clip(ndimage.center_of_mass(psf), 0, np.array(psf.shape) - 1)
    places = []
    for middle, length, factor in zip(centroid, psf.shape, factors, strict=True):
        size = 1.0 if optics.psf_pitch is None else optics.psf_pitch * factor
        radius = math.ceil(length * size / 2)
        places.append(middle + np.arange(-radius, radius + 1) / size)
    return ndimage.map_coordinates(psf, np.meshgrid(*places, indexing="ij"), mode="grid-constant")
