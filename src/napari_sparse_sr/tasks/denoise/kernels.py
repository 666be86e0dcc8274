"""The compiled steps that prepare one octave for the denoiser's stages."""

from typing import Any

import numpy as np

from ...imaging.raster import box_sum
from ...kernels.stage.project import PARITIES, difference_row
from ...simd.arrays import LANES
from ...simd.jit import kernel, step
from ...simd.linalg import clear
from .neighbours import BANDS, Bands

NEAR, WIDE = 2, 4  # radii of the neighbourhoods whose energy is weighed against the noise's
FAR = 2  # pixels over which the first estimate's differences are read
_NOISE_ALONE = 2  # energy of up to this many times the noise's is taken for noise
_WIDE_NOISE = np.float32(0.9 * (2 * WIDE + 1) ** 2)  # its energy there, less a little for chance
_OUTLIER = np.float32(12)  # the most energy that one pixel adds to a wide neighbourhood
_LARGEST = np.float32(1e6)  # standard deviations; squares of more could overflow
_KNEE = np.float32(100)  # standard deviations, above which the stages' inputs level off


def noise_share(
    values: np.ndarray, inverse_noise: np.ndarray, variance: float, textured: bool = False
) -> np.ndarray:
    """The share of each value that is taken for noise: 1 where noise explains the energy around.

    The noise has `variance` times that of `inverse_noise`. The share falls so fast that no more
    than about one standard deviation is ever taken. It is 0 where a value is missing. With
    `textured`, Wiener's gain for a wide neighbourhood also spares a faint, even texture.
    """
    energy = np.empty(values.shape, np.float32)
    _energy(values.ravel(), inverse_noise.ravel(), np.float32(variance**-0.5), energy.ravel())
    shares = box_sum(energy, NEAR)
    _shares(values.ravel(), np.float32(_NOISE_ALONE * (2 * NEAR + 1) ** 2), shares.ravel())
    if textured:
        wide, expected = box_sum(np.minimum(energy, _OUTLIER, out=energy), WIDE), _WIDE_NOISE
        shares *= np.divide(expected, np.maximum(wide, expected, out=wide), out=wide)
    return shares


@step
def _bounded(value: Any, missing: Any) -> np.float32:
    return np.float32(min(max(value, -_LARGEST), _LARGEST) if value == value else missing)


@kernel
def _energy(values: np.ndarray, inverse_noise: np.ndarray, factor: float, out: np.ndarray) -> None:
    for at in range(len(out)):
        value = _bounded(values[at] * inverse_noise[at] * factor, np.float32(1))
        out[at] = value * value


@kernel
def _shares(values: np.ndarray, expected: float, energy: np.ndarray) -> None:
    for at in range(len(energy)):
        share = expected / max(energy[at], expected)
        # A bounded energy can hide a far larger value, of which even a trace would be too much.
        known = values[at] == values[at] and share > np.float32(1e-4)
        energy[at] = share * share if known else np.float32(0)


def split(details: np.ndarray, own: int, bands: Bands, out: np.ndarray) -> None:
    """Write the bands of one of some planes, shape (n, h, w)."""
    flat = details.reshape(len(details), -1)
    _split(flat, own, bands.planes, bands.weights, *out.reshape(BANDS, -1))


@kernel
def _split(
    details: np.ndarray,
    own: int,
    others: np.ndarray,
    weights: np.ndarray,
    *bands: np.ndarray,
) -> None:
    for start in range(0, details.shape[1], 1024):
        middle = details[own, start : start + 1024]
        for band in range(BANDS):
            sums = bands[band][start : start + 1024]
            sums[:] = 0
            for at in range(len(others)):
                other, weight = details[others[at], start:], weights[band, at]
                if weight:
                    for x in range(len(sums)):
                        sums[x] += weight * (other[x] - middle[x])


def take_noise(bands: np.ndarray, shares: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Keep only their shares of one plane's bands, and return the deviation that the rest has."""
    left = np.empty_like(bands[0])
    _take_noise(bands.reshape(BANDS, -1), shares.reshape(BANDS, -1), covariance, left.ravel())
    return left


@kernel
def _take_noise(
    bands: np.ndarray, shares: np.ndarray, covariance: np.ndarray, left: np.ndarray
) -> None:
    (own, oa, ob, oc), (_, aa, ab, ac), (_, _, bb, bc), (_, _, _, cc) = covariance
    fast, middle, slow = shares[0], shares[1], shares[2]
    for x in range(len(left)):
        a, b, c = fast[x], middle[x], slow[x]
        crossed = a * (b * ab + c * ac - oa) + b * (c * bc - ob) - c * oc
        left[x] = np.sqrt(own + (a * a * aa + b * b * bb + c * c * cc) + (crossed + crossed))
    for band in range(BANDS):
        values, share = bands[band], shares[band]
        for x in range(len(left)):
            values[x] = values[x] * share[x] if share[x] else np.float32(0)


def stage_inputs(
    estimate: np.ndarray, parts: np.ndarray, inverse_noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the stages read, laid out as `differences` are, and one over the noise in it.

    That is the differences of a first estimate (n, h, w), and each of its `parts` with its slopes
    and twist, all in standard deviations. Those of the estimate and of the part that it kept level
    off, so the stages cannot change a bright object by much more than its noise.
    """
    inputs = np.empty(estimate.size * PARITIES * (1 + len(parts)) + 2 * LANES, np.float32)
    inverse = np.empty(estimate.shape, np.float32)
    _inputs(estimate, parts, inverse_noise, inputs, inverse)
    return inputs, inverse


@step
def _level_off(channels: np.ndarray, kind: int, sizes: np.ndarray) -> None:
    """Divide each parity's first two channels by their joint size, where that is large."""
    for channel in range(2 * PARITIES):
        values = channels[(channel >> 1) * kind + (channel & 1) * len(sizes) :]
        for x in range(len(sizes)):
            sizes[x] += values[x] * values[x] * (np.float32(1) / (_KNEE * _KNEE))
    for x in range(len(sizes)):
        sizes[x] = np.sqrt(sizes[x])
    for channel in range(2 * PARITIES):
        values = channels[(channel >> 1) * kind + (channel & 1) * len(sizes) :]
        for x in range(len(sizes)):
            values[x] /= sizes[x]


@kernel
def _inputs(
    estimate: np.ndarray,
    parts: np.ndarray,
    inverse_noise: np.ndarray,
    out: np.ndarray,
    inverse: np.ndarray,
) -> None:
    height, width = estimate.shape[1:]
    kind = (1 + len(parts)) * width
    clear(out[len(out) - 2 * LANES :])
    for row in range(len(estimate) * height):
        n, y = divmod(row, height)
        channels = out[row * PARITIES * kind : (row + 1) * PARITIES * kind]
        units, sizes = inverse_noise[n, y], inverse[n, y]
        for x in range(width):
            sizes[x] = 1
        if not FAR <= y < height - FAR:
            channels[:] = 0
            continue
        difference_row(estimate, row, FAR, channels, 0, kind)
        for part in range(len(parts)):
            values, source = channels[(1 + part) * width :], parts[part, n, y]
            difference_row(parts[part], row, 1, values, 0, kind)
            for x in range(width):
                values[x] = source[x]
        for first in range(0, len(channels), width):
            values = channels[first:]
            for x in range(width):
                values[x] = _bounded(values[x] * units[x], np.float32(0))
        _level_off(channels, kind, sizes)


def without_nan(values: np.ndarray) -> np.ndarray:
    """The same array, with 0 in place of NaN."""
    np.copyto(values, 0, where=np.isnan(values))
    return values
