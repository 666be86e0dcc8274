"""Recording fine images through given optics."""

import math

import numpy as np

from ..simd.jit import kernel
from ..simd.vector import peek
from .cells import Scale, as_factors
from .diffraction import AIRY_REACH, airy
from .optics import Optics
from .resample import cubic, cut

_MOST_TERMS = 8  # separable terms of a 2-D PSF; any more hold only the noise of its measurement


class Recorder:
    """The blur and sampling of some optics, at one scale or one for each of rows and columns.

    With `axial`, rows are recorded as the optics record z, and columns are not blurred.
    """

    def __init__(self, optics: Optics, scale: Scale, axial: bool = False) -> None:
        self.factors = down, across = as_factors(scale)
        if axial:
            blur = _gaussian(optics.axial_sigma * down)[None], np.ones((1, 1))
            samplings = optics.axial_sampling or optics.sampling, "area"
        else:
            blur, samplings = _blur_terms(optics, self.factors), (optics.sampling,) * 2
        rows, columns = (
            np.array([np.convolve(term, _pixel(sampling, factor)) for term in terms])
            for terms, sampling, factor in zip(blur, samplings, self.factors, strict=True)
        )
        self._terms = rows, columns
        #: Fine rows and columns that a recorded pixel sees beyond its own, on each side.
        self.margins = (rows.shape[1] - down) // 2, (columns.shape[1] - across) // 2
        self.margin = max(self.margins)
        weights, correlation = self.weights, optics.noise_correlation
        #: Whether rows and columns are recorded alike.
        self.transposable = (
            (down, self.margins[0], correlation[0]) == (across, self.margins[1], correlation[1])
        ) and np.allclose(weights, weights.T, atol=0.01 * weights.max())

    @property
    def weights(self) -> np.ndarray:
        """What each fine pixel around a recorded one gives to it."""
        return self._terms[0].T @ self._terms[1]

    def inner(self, planes: np.ndarray) -> np.ndarray:
        """Record float planes, shape (n, h, w), that have `margins` spare pixels all round."""
        (down, across), (above, beside) = self.factors, self.margins
        count, height, width = planes.shape
        shape = count, (height - 2 * above) // down, (width - 2 * beside) // across
        out, line = np.zeros(shape, planes.dtype), np.empty(width, planes.dtype)
        rows, columns = (terms.astype(planes.dtype) for terms in self._terms)
        _record(np.ascontiguousarray(planes), rows, columns, down, across, line, out)
        return out

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Record the last two axes of a float array, without noise."""
        (above, beside), (*others, height, width) = self.margins, image.shape
        planes = image.reshape(-1, height, width)
        wide = np.empty((len(planes), height + 2 * above, width + 2 * beside), image.dtype)
        low = self.inner(cut(planes, -above, -beside, wide))
        return low.reshape(*others, *low.shape[1:])


@kernel
def _record(
    planes: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    down: int,
    across: int,
    line: np.ndarray,
    out: np.ndarray,
) -> None:
    for n in range(len(planes)):
        for y in range(out.shape[1]):
            sums = out[n, y]
            for term in range(len(rows)):
                for x in range(len(line)):
                    line[x] = 0
                for tap in range(rows.shape[1]):
                    row, weight = planes[n, y * down + tap], rows[term, tap]
                    for x in range(len(line)):
                        line[x] += weight * row[x]
                for tap in range(columns.shape[1]):
                    weight = columns[term, tap]
                    for x in range(len(sums)):
                        sums[x] += weight * peek(line, x * across + tap)


def _pixel(sampling: str, factor: int) -> np.ndarray:
    """The weights of the fine pixels in and around one recorded pixel, along one axis."""
    taps = np.ones(factor)
    if sampling == "bicubic":
        taps = cubic((np.arange(5 * factor) + 0.5) / factor - 2.5)
    elif sampling == "point":  # an even factor puts the centre between two fine pixels
        length = 4 if factor == 2 else factor
        taps = cubic(np.arange(length) - (length - 1) / 2)
    return taps / taps.sum()


def _gaussian(sigma: float) -> np.ndarray:
    radius = int(4 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2) if radius else np.ones(1)
    return taps / taps.sum()


def _blur_terms(optics: Optics, factors: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The lateral blur on the fine grid, as a sum of products of row and column filters."""
    sigmas = [optics.psf_sigma * factor for factor in factors]
    if optics.psf is not None:
        psf = _fine_psf(optics, factors)
    elif optics.psf_shape == "airy" and optics.psf_sigma:
        radii = [int(AIRY_REACH * sigma) for sigma in sigmas]
        y, x = (np.arange(-r, r + 1) / sigma for r, sigma in zip(radii, sigmas, strict=True))
        psf = airy(np.hypot(y[:, None], x))
    else:
        return _gaussian(sigmas[0])[None], _gaussian(sigmas[1])[None]
    left, strengths, right = np.linalg.svd(psf)
    count = min(np.count_nonzero(strengths > 1e-3 * strengths[0]), _MOST_TERMS)
    rows, columns = (left[:, :count] * strengths[:count]).T, right[:count]
    return rows / (rows.sum(axis=1) @ columns.sum(axis=1)), columns


def _fine_psf(optics: Optics, factors: tuple[int, int]) -> np.ndarray:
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


def correlate(noise: np.ndarray, correlation: tuple[float, float]) -> np.ndarray:
    """White noise with its variance kept, and its neighbours down and across correlated as given.

    A detector's slow response makes a first-order autoregression along the scan.
    """
    for axis, share in zip((-2, -1), correlation, strict=True):
        if share:
            from scipy.signal import lfilter

            fresh = math.sqrt(1 - share**2)
            start = (1 - fresh) * noise.take([0], axis)  # the first pixel has full variance too
            noise = lfilter([fresh], [1, -share], noise, axis, start)[0].astype(noise.dtype)
    return noise


def reading_share(correlation: tuple[float, float]) -> float:
    """The share of that noise's variance that is read at the highest frequencies.

    This reading is what a model is told, since it is what `estimate_noise` finds.
    """
    cosine = math.cos(2 * math.pi * 0.39)
    return math.prod((1 - r**2) / (1 + r**2 - 2 * r * cosine) for r in correlation)


def add_noise(image: np.ndarray, read: float, shot: float, rng: np.random.Generator) -> np.ndarray:
    """The image with Gaussian noise of variance `read**2 + shot * intensity`."""
    return image + np.sqrt(read**2 + shot * np.maximum(image, 0)) * rng.standard_normal(image.shape)
