"""Finding what an image holds that is no picture: hot pixels, saturation and padding."""

import numpy as np
from scipy import ndimage

from .blocks import cut_blocks
from .padding import is_padding

_FAR = 2.0  # times the usual range of values, beyond which a pixel may be a defect
_CLIFF = 6.0  # times as far out as its neighbours; a spot of sigma 0.55 pixels falls by 5
_DEAD_SHARE = 0.01  # of a plane's blocks, which one constant value must fill


def without_defects(plane: np.ndarray) -> np.ndarray:
    """A float plane with NaN also at hot pixels, and in saturated or padded regions."""
    for find in (_constant_regions, _hot_pixels):
        if (found := find(plane)) is not None:
            plane = np.where(found, np.nan, plane)
    return plane


def _hot_pixels(plane: np.ndarray) -> np.ndarray | None:
    """Pixels, and clusters of one value, that lie far out and have a cliff all round."""
    sample = plane.ravel()[:: max(plane.size // 20_000, 1) | 1]
    if not (sample := sample[~np.isnan(sample)]).size:
        return None
    low, middle, high = np.quantile(sample, (0.03, 0.5, 0.97))
    distances = np.abs(plane - middle)
    far = distances > _FAR * (high - low)
    if high == low or not far.any():
        return None
    rows, columns = np.nonzero(far)
    others = np.pad(np.where(far, 0, distances), 1)
    beside = np.fmax.reduce([others[rows + y, columns + x] for y, x in np.ndindex(3, 3)])
    clusters, count = ndimage.label(far, np.ones((3, 3)))
    members, values = clusters[rows, columns], distances[rows, columns]
    peaks = np.zeros(count + 1)
    np.maximum.at(peaks, members, values)
    graded = (values < peaks[members]) & (np.bincount(members)[members] > 2)
    hot = np.arange(count + 1) > 0
    hot[members[graded | (values < _CLIFF * beside)]] = False
    return hot[clusters] if hot.any() else None


def _constant_regions(plane: np.ndarray) -> np.ndarray | None:
    """Wide regions of one value, unless the plane is a drawing that is made of them."""
    blocks = cut_blocks(plane, overlap=False)
    flat = blocks[(blocks == blocks[:, :1]).all(axis=1), 0]
    values, counts = np.unique(flat, return_counts=True)
    values = values[counts >= _DEAD_SHARE * len(blocks)]
    if values.size and values[0] == np.nanmin(plane) and not is_padding([plane], values[0]):
        values = values[1:]  # a dark or clipped background is part of the picture
    if not values.size:
        return None
    dead = ndimage.maximum_filter(ndimage.minimum_filter(np.isin(plane, values), 3), 3)
    rest = ~dead & ~np.isnan(plane)
    inner = rest & ~ndimage.maximum_filter(dead, 7)
    return dead if inner.sum() > 0.25 * rest.sum() and np.ptp(plane[inner]) else None
