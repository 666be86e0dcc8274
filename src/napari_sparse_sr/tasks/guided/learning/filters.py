"""Filters that undo a band's blur, and pass a guide's detail, as far as their noise allows."""

import math
from typing import Any

import numpy as np

from ....imaging.cells import Pair
from ....imaging.recording import Recorder
from ....imaging.resample import cubic, gaussian_taps
from ....measure.spectrum import Spectrum
from .comparison import Comparison
from .optics import PASSBANDS

_LAPLACIAN = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]])
_CORNER = np.outer([1, -2, 1], [1, -2, 1]) / 6  # the finest pattern, which is mostly noise
_SMOOTHINGS = 0, 0.35, 0.4, 0.5, 0.6, 0.8, 1, 1.3, 1.7, 2.2, 3


def _frequencies(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) * np.pi / count


def _waves(frequencies: np.ndarray, taps: int) -> np.ndarray:
    """The matrix that takes even taps to their gain at each frequency, in radians a pixel."""
    return np.cos(np.outer(frequencies, np.arange(taps) - (taps - 1) / 2))


def _response(weights: np.ndarray, count: int) -> np.ndarray:
    """An even square filter's gain at each pair of frequencies."""
    waves = _waves(_frequencies(count), len(weights))
    return waves @ weights @ waves.T


def _round_trip(recorder: Recorder, count: int) -> tuple[np.ndarray, np.ndarray]:
    """What cubic interpolation followed by recording does at each pair of frequencies.

    That is its gain in phase and its gain in power. A lopsided blur passes power out of phase,
    which an even filter cannot undo and must not amplify.
    """

    def along(taps: tuple[float, ...], factor: float) -> np.ndarray:
        offsets = (np.arange(len(taps)) - (len(taps) - 1) / 2) / factor
        lags = np.arange(-math.ceil(offsets[-1]) - 2, math.ceil(offsets[-1]) + 3)
        waves = np.exp(1j * np.outer(_frequencies(count), lags))
        return waves @ cubic(lags[:, None] - offsets) @ taps

    down, across = np.swapaxes(
        [[*map(along, one, recorder.factors)] for one in recorder.terms], 0, 1
    )
    gains = np.array([down.T @ across, down.T @ across.conj()])  # along either diagonal
    return gains.real.mean(axis=0), np.square(np.abs(gains)).mean(axis=0)


def design_inverse(
    comparison: Comparison,
    blur: float,
    shift: Pair,
    passband: np.ndarray,
    denoise: bool,
    sigma: float | None,
) -> np.ndarray:
    """Wiener's filter for the part of the band that the guide leaves unexplained.

    That part is taken for noise plus a blurred scene whose power falls with frequency, in the
    amounts that two filters show, unless the noise's `sigma` is given. Unless `denoise`, what
    Wiener's filter removes is put back.
    """
    count = 32
    gain, passed = _round_trip(comparison.placement.recorder(comparison.optics_of(blur)), count)
    falling = _response(_LAPLACIAN, count) ** -0.5
    filters = _CORNER, PASSBANDS[2 + (blur > 0.6) + (blur > 1.2)]
    fits = [comparison.fit(weights, blur, shift) for weights in filters]
    # The gains that are used come from the passband, and leave more at other frequencies.
    errors = 0, fits[1].predicted(comparison.fit(passband, blur, shift).gains - fits[1].gains)
    fine, coarse = (
        fit.energies * np.minimum(fit.left + error, 1) / np.maximum(fit.counts, 1)
        for fit, error in zip(fits, errors, strict=True)
    )
    weights = fits[0].counts * fits[1].counts * (1.001 - fits[1].left) ** 2 + 1e-30
    weights /= coarse + np.median(coarse) + 1e-30
    fine, coarse = (np.average(part, weights=weights) + 1e-30 for part in (fine, coarse))
    shown = [np.mean(_response(one, count) ** 2 * passed * falling) for one in filters]
    scene = max(coarse - fine, 0.02 * coarse) / (shown[1] - shown[0])
    noise = max(fine - scene * shown[0], 0.05 * fine) if sigma is None else sigma**2
    power = passed * falling + max(noise / scene, 1e-5)
    wanted = gain * falling / power
    if not denoise:
        wanted += 1 - gain * wanted
    return _even_filter(wanted, power, 4 + int(2 * blur))


def _even_filter(wanted: np.ndarray, power: np.ndarray, radius: int) -> np.ndarray:
    """The filter that sums to 1 and comes nearest to a response, for a signal of that power."""
    waves = np.cos(np.outer(_frequencies(len(wanted)), np.arange(radius + 1)))
    basis, root = (np.kron(waves, waves) - 1)[:, 1:], np.sqrt(power).ravel()
    outer = np.linalg.lstsq(basis * root[:, None], (wanted.ravel() - 1) * root)[0]
    quarter = np.append(1 - outer.sum(), outer).reshape(radius + 1, -1)
    quarter[1:] /= 2
    quarter[:, 1:] /= 2
    return np.pad(quarter, (radius, 0), "reflect")


def choose_smoothing(comparison: Comparison, blur: float, left: float) -> float:
    """The Gaussian under which the first regressor's detail has least error, given its noise.

    The noise is its spectrum's white floor, if the guide has `left` enough of the band unexplained
    to be noisy. The error is Stein's unbiased estimate, over the frequencies that the band lacks.
    """
    placement, views = comparison.placement, comparison.views
    planes = [view.guide.part(placement.recorder().needs(view.box))[0] for view in views]
    height, width = np.min([plane.shape for plane in planes], 0)
    # Clipping keeps a hot pixel, whose power is flat too, from passing for noise everywhere.
    spectrum = Spectrum(np.array([plane[:height, :width] for plane in planes]).clip(-10, 10))
    if (found := spectrum.mean_power()) is None:
        return 0
    (frequencies, power), noise = found, spectrum.white_floor() * min(left / 0.03, 1)
    distinct = [np.unique(2 * np.pi * along, return_inverse=True) for along in frequencies]

    def response(*filters: Any) -> np.ndarray:
        down, across = (
            (_waves(values, len(taps)) @ taps)[places]
            for taps, (values, places) in zip(filters, distinct, strict=True)
        )
        return down * across

    known = sum(response(*term) for term in placement.recorder(comparison.optics_of(blur)).terms)
    lacking = 1 - np.minimum(3 * np.abs(known), 1)

    def error(sigma: float) -> float:
        kept = response(gaussian_taps(sigma), gaussian_taps(sigma))
        return float((lacking * ((1 - kept) ** 2 * (power - noise) + kept**2 * noise)).sum())

    return min(_SMOOTHINGS, key=error)
