"""What a few small volumes of a stack show about how its slices were recorded."""

from typing import Literal

import numpy as np

from ..imaging.noise import variance_map
from .blocks import cut_blocks
from .noise import estimate_noise

# Slices are taken for points where noise makes up more than this share of their second
# differences, or where those are less than this share of the same across a slice.
_NOISY, _SMOOTH = 0.15, 0.6
# Doubling the spacing multiplies second differences' energy by 4 to 16, and this lies midway.
_ROUGH, _MOST_STRIDE = 2.8, 4


def likely_sampling(volumes: np.ndarray, factor: int) -> Literal["area", "point"]:
    """Whether to take slices as the means of `factor` finer ones, "area", or each as a "point".

    Undoing a mean sharpens z. That is right for serial sections, but it gains nothing where noise
    hides the change between slices, or where z is smooth already, as a microscope's blur leaves it.
    """
    if volumes.shape[1] < 3 or not (along := _roughness(volumes, 1)):
        return "point"
    planes = volumes.reshape(-1, *volumes.shape[2:])
    noise = estimate_noise(cut_blocks(planes))
    if noise:
        variances = variance_map(np.fmax(planes, noise.level), noise, noise.sigma)
        if 6 * variances[~np.isnan(planes)].mean() * noise.sigma**2 > _NOISY * along:
            return "point"
    return "area" if max(_against_planes(volumes, factor)) >= _SMOOTH else "point"


def row_stride(volumes: np.ndarray, factor: int) -> int:
    """How many rows of a lateral plane stand for one of the enlarged stack's slices.

    That is 1 where the result is about isotropic, and more where z is still the coarser.
    """
    for stride in range(1, _MOST_STRIDE):
        if min(_against_planes(volumes, factor * stride)) < _ROUGH:
            return stride
    return _MOST_STRIDE


def _against_planes(volumes: np.ndarray, factor: int) -> list[float]:
    """The roughness along z over that along x, and along y, once that is binned by `factor`."""
    ratios = []
    for turned in (volumes, volumes.swapaxes(2, 3)):
        cut = turned[..., : turned.shape[3] // factor * factor]
        binned = cut.reshape(*cut.shape[:3], cut.shape[3] // factor, factor).mean(axis=-1)
        across = _roughness(binned, 3)
        ratios.append(_roughness(binned, 1) / across if across else 1.0)
    return ratios


def _roughness(volumes: np.ndarray, axis: int) -> float:
    """The mean squared second difference along an axis, where it is known."""
    bends = np.diff(volumes, 2, axis)
    return float(np.square(known).mean()) if (known := bends[~np.isnan(bends)]).size else 0.0
