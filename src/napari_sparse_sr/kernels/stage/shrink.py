"""Wiener gains on a stage's features, in a model that removes noise, and their derivative."""

import numpy as np

from ...simd.arrays import LANES
from ...simd.jit import kernel, step
from ...simd.vector import Vector, fma, load, splat, store


@step
def _noise_share(scaled: Vector, energy: Vector, threshold: float) -> Vector:
    """The share of a feature that is taken for noise. It and the energy are in units of sigma."""
    return splat(threshold) / (scaled * scaled + energy + splat(threshold))


@step
def _energy(features: np.ndarray, at: int, channels: int, inverse_noise: Vector) -> Vector:
    """The mean square of each pixel's features, over its noise's variance."""
    energy = splat(0)
    for channel in range(channels):
        value = load(features, at + channel * LANES) * inverse_noise
        energy = fma(value, value, energy)
    return energy * splat(1 / channels)


@step
def shrink_row(
    features: np.ndarray,
    inverse_noise: np.ndarray,
    thresholds: np.ndarray,
    blocks: int,
    out: np.ndarray,
) -> None:
    """Scale each feature by a Wiener gain with a learned threshold."""
    for block in range(blocks):
        first, inverse = block * len(thresholds) * LANES, load(inverse_noise, block * LANES)
        energy = _energy(features, first, len(thresholds), inverse)
        for channel in range(len(thresholds)):
            value = load(features, first + channel * LANES)
            lost = _noise_share(value * inverse, energy, thresholds[channel])
            store(out, first + channel * LANES, value - value * lost)


@kernel
def shrink(
    features: np.ndarray, inverse_noise: np.ndarray, thresholds: np.ndarray, out: np.ndarray
) -> None:
    """Apply `shrink_row` to every row."""
    for y in range(len(features)):
        shrink_row(features[y], inverse_noise[y], thresholds, features.shape[1], out[y])


@kernel
def shrink_backward(
    features: np.ndarray,
    inverse_noise: np.ndarray,
    thresholds: np.ndarray,
    gradient: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Carry plain rows of a gradient, a vector in from each side, back through `shrink` in place.

    `sums`, (channels, 16), gains the gradient of the thresholds' logarithms.
    """
    channels, pitch = len(thresholds), gradient.shape[2]
    for y in range(len(features)):
        row, slopes = features[y], gradient[y]
        for block in range(features.shape[1]):
            first, inverse = block * channels * LANES, load(inverse_noise[y], block * LANES)
            energy, shared = _energy(row, first, channels, inverse), splat(0)
            for channel in range(channels):
                value, at = (
                    load(row, first + channel * LANES),
                    channel * pitch + (block + 1) * LANES,
                )
                scaled, slope = value * inverse, load(slopes, at)
                lost = _noise_share(scaled, energy, thresholds[channel])
                pull, to = slope * value * lost, channel * LANES
                store(sums, to, load(sums, to) - pull * (splat(1) - lost))
                pull = pull * lost * splat(2 / thresholds[channel]) * inverse
                shared = shared + pull
                store(slopes, at, slope - slope * lost + pull * scaled)
            for channel in range(channels):
                scaled = load(row, first + channel * LANES) * inverse
                at = channel * pitch + (block + 1) * LANES
                store(slopes, at, fma(shared, scaled * splat(1 / channels), load(slopes, at)))
