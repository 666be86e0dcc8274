"""Bringing a real fine image onto the grid and the intensity scale of its coarse partner."""

import numpy as np
from scipy import ndimage, stats
from skimage.filters import window
from skimage.registration import phase_cross_correlation

from ..imaging.optics import Optics
from ..imaging.recording import Recorder

# Detail must correlate by this many times what other shifts give by chance, within these limits.
_CHANCES, _LEAST_CORRELATION, _AMPLE_CORRELATION = 12, 0.18, 0.5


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
        raise Mismatch("at the best shift they share under a quarter of their valid pixels")
    smooth = [ndimage.gaussian_filter(plane, 2)[known] for plane in (recorded, low)]
    if not all(np.ptp(plane) for plane in smooth):
        raise Mismatch("one of them is flat")
    correlation, chance = _detail_correlation(recorded, low, known)
    line = stats.linregress(*smooth)
    if correlation < np.clip(_CHANCES * chance, _LEAST_CORRELATION, _AMPLE_CORRELATION):
        raise Mismatch(f"their detail correlates only {correlation:.2f} at the best shift")
    if line.slope <= 0:
        raise Mismatch("one is dark where the other is bright")
    return np.where(unknown, np.nan, line.slope * moved + line.intercept)


def _detail_correlation(
    one: np.ndarray, other: np.ndarray, known: np.ndarray
) -> tuple[float, float]:
    """The correlation of two planes' detail, and its standard deviation over all shifts.

    Contrast is evened out first, so that neither haze nor one bright object decides it.
    """
    spectra = []
    for detail in (_band(one), _band(other)):
        detail *= known / np.sqrt(ndimage.gaussian_filter(detail**2, 4) + 0.05 * detail.var())
        spectra.append(np.fft.rfft2(detail / np.linalg.norm(detail)))
    correlations = np.fft.irfft2(spectra[0] * spectra[1].conj(), one.shape)
    return float(correlations[0, 0]), float(correlations.std())


def _band(plane: np.ndarray) -> np.ndarray:
    """The middle frequencies, which neither shading nor noise and aliasing dominate."""
    return ndimage.gaussian_filter(plane, 1) - ndimage.gaussian_filter(plane, 3)
