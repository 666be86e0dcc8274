"""Bringing a real fine image onto the grid and the intensity scale of its coarse partner."""

import numpy as np
from scipy import ndimage, stats
from skimage.filters import window
from skimage.registration import phase_cross_correlation

from .optics import Optics
from .recording import Recorder

_LEAST_CORRELATION = 0.8
_LEAST_DETAIL_CORRELATION = 0.3


class Mismatch(ValueError):
    """Two images do not show the same scene."""


def match_pair(low: np.ndarray, fine: np.ndarray, missing: np.ndarray, scale: int) -> np.ndarray:
    """The fine plane, shifted and scaled to agree with `low`, with NaN where nothing is known.

    Both planes have their gaps filled; `missing` marks those of the fine one.
    """
    record = Recorder(Optics(), scale)
    taper = window(("tukey", 0.5), len(low))[:, None] * window(("tukey", 0.5), low.shape[1])
    shift, moved = np.zeros(2), fine
    for _ in range(3):  # the taper biases each estimate toward zero, so measure what is left
        pair = [_band(plane) * taper for plane in (low, record(moved))]
        shift += scale * phase_cross_correlation(*pair, upsample_factor=200, normalization=None)[0]
        moved = ndimage.shift(fine, shift, order=5, mode="reflect")
    unknown = (
        ndimage.shift(missing.astype(float), shift, order=1, mode="grid-constant", cval=1) > 0.1
    )
    known, recorded = record(unknown.astype(float)) == 0, record(moved)
    if known.mean() < 0.25:
        raise Mismatch("they overlap too little")
    smooth = [ndimage.gaussian_filter(plane, 2)[known] for plane in (recorded, low)]
    if not all(np.ptp(plane) for plane in smooth):
        raise Mismatch("one of them is flat")
    line = stats.linregress(*smooth)
    detail = np.corrcoef(_band(recorded)[known], _band(low)[known])[0, 1]
    if not (line.rvalue > _LEAST_CORRELATION and detail > _LEAST_DETAIL_CORRELATION):
        raise Mismatch(f"they correlate {line.rvalue:.2f} overall and {detail:.2f} in detail")
    return np.where(unknown, np.nan, line.slope * moved + line.intercept)


def _band(plane: np.ndarray) -> np.ndarray:
    """The middle frequencies, which neither shading nor noise and aliasing dominate."""
    return ndimage.gaussian_filter(plane, 1) - ndimage.gaussian_filter(plane, 3)
