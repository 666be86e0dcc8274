"""Describing noise, mapping it over a plane, and simulating it."""

import math
from typing import NamedTuple

import numpy as np

from ..simd.jit import kernel

#: Where a spectrum is given along each axis, in radians a pixel. The eight values fix the
#: correlations between pixels up to seven apart.
FREQUENCIES = (np.arange(8) + 0.5) * (math.pi / 8)


class Noise(NamedTuple):
    """Noise of variance `sigma**2 + gain * max(intensity - level, 0)`, spread over a spectrum."""

    sigma: float = 0.0
    gain: float = 0.0
    level: float = 0.0
    #: The `power`, row by row; empty for white noise.
    spectrum: tuple[float, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.sigma or self.gain)

    def scaled(self, factor: float) -> "Noise":
        """The noise of the image times `factor`."""
        return Noise(self.sigma * factor, self.gain * factor, self.level * factor, self.spectrum)

    def times(self, floor: float, rise: float) -> "Noise":
        """Other noise in the same image: the deviations of its floor and its rise, multiplied."""
        return self._replace(sigma=self.sigma * floor, gain=self.gain * rise**2)

    @property
    def power(self) -> np.ndarray:
        """The power at `FREQUENCIES` down and across, shape (8, 8), with a mean of 1."""
        return np.reshape(self.spectrum or (1.0,) * 64, (8, 8))

    def with_power(self, power: np.ndarray) -> "Noise":
        """White noise of this level, after a filter that multiplies its power by a table."""
        mean = float(power.mean())
        noise = self.times(math.sqrt(mean), math.sqrt(mean))
        return noise._replace(spectrum=tuple((power / mean).ravel().tolist()))

    def at(self, intensity: float) -> float:
        """The standard deviation at an intensity."""
        excess = max(intensity - self.level, 0)
        return math.hypot(self.sigma, math.sqrt(self.gain) * math.sqrt(excess))


def variance_map(planes: np.ndarray, noise: Noise, unit: float = 1.0) -> np.ndarray:
    """Each pixel's noise variance over `unit**2`, as float32; the outermost get the least."""
    out = np.full(planes.shape, (noise.sigma / unit) ** 2, np.float32)
    if noise.gain:
        number = planes.dtype.type
        gain = min(noise.gain / unit / unit, float(np.finfo(number).max))
        _add_shot_noise(planes, number(gain), number(noise.level), out)
    return out


def inverse_noise_map(planes: np.ndarray, noise: Noise) -> np.ndarray:
    """One over each pixel's standard deviation, which fits float32 where its square may not."""
    inverse = np.float32(min(1 / noise.sigma, 1e37))
    if not noise.gain:
        return np.full(planes.shape, inverse)
    out = variance_map(planes, noise, noise.sigma)
    return np.divide(inverse, np.sqrt(out, out=out), out=out)


@kernel
def _add_shot_noise(planes: np.ndarray, gain: float, level: float, out: np.ndarray) -> None:
    for n in range(len(planes)):
        for y in range(1, planes.shape[1] - 1):
            above, below, sums = planes[n, y - 1, 1:], planes[n, y + 1, 1:], out[n, y, 1:]
            left, right = planes[n, y], planes[n, y, 2:]
            for x in range(len(right)):
                # The neighbours' mean: the pixel's own noise would pick its variance.
                excess = (above[x] - level + (below[x] - level)) + (
                    left[x] - level + (right[x] - level)
                )
                sums[x] += gain * max(excess, np.float32(0)) * np.float32(0.25)


def correlated_noise(noise: np.ndarray, correlation: tuple[float, float]) -> np.ndarray:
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


def lagging_power(share: float, frequencies: np.ndarray = FREQUENCIES) -> np.ndarray:
    """The power along an axis of `correlated_noise`, whose neighbours correlate by a share."""
    return (1 - share**2) / (1 + share**2 - 2 * share * np.cos(frequencies))


def lagging_spectrum(correlation: tuple[float, float]) -> tuple[float, ...]:
    """The `Noise.spectrum` of `correlated_noise`."""
    if not any(correlation):
        return ()
    return Noise().with_power(np.outer(*map(lagging_power, correlation))).spectrum


def reading_share(correlation: tuple[float, float]) -> float:
    """The share of `correlated_noise`'s variance that a model which learns from it is told.

    That is its power at the highest frequencies.
    """
    return math.prod(float(lagging_power(r, np.array(2 * math.pi * 0.39))) for r in correlation)


def add_noise(image: np.ndarray, read: float, shot: float, rng: np.random.Generator) -> np.ndarray:
    """The image with Gaussian noise of variance `read**2 + shot * intensity`."""
    return image + np.sqrt(read**2 + shot * np.maximum(image, 0)) * rng.standard_normal(image.shape)
