"""Measuring a blur by fitting the images of points."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, optimize, spatial, special, stats

from .diffraction import airy

_MOST_PIXELS = 2**23  # read from the middle of a larger image
_MOST_SPOTS = 60  # fitted, brightest first
_LEAST_SIGMA = 0.2  # anything narrower is a hot pixel
_SIGNIFICANT = 7.0  # times the noise, after smoothing to the spots' size
_NODES = math.sqrt(0.15) * np.array([-1, 0, 1])  # Gauss-Legendre, across a pixel
_NODE_WEIGHTS = np.array([5, 8, 5]) / 18


class SpotWidths(NamedTuple):
    """The blur that a field of spots shows, in pixels and slices, and how many spots showed it."""

    sigma: float
    axial_sigma: float
    airy: bool
    spots: int


class _Fit(NamedTuple):
    centre: np.ndarray
    sigmas: np.ndarray
    misfit: float  # the residual's root mean square


def spot_pixels(spots: Any) -> np.ndarray:
    """A bounded plane or stack of an array or an `Image`, with NaN in its gaps."""
    data = spots.data if hasattr(spots, "calibration") else spots
    data = data if hasattr(data, "shape") else np.asarray(data)
    names = spots.calibration.names if data is not spots and hasattr(spots, "calibration") else None
    if names is None:
        if len(data.shape) not in (2, 3):
            raise ValueError(
                f"The spots have {len(data.shape)} axes. Give a plane (y, x) or a stack (z, y, x)."
            )
        names = "ZYX"[-len(data.shape) :]
    if "Z" not in names and "Q" in names:
        names = "Z".join(names.rsplit("Q", 1))
    sizes = dict(zip(names, data.shape, strict=True))
    if sizes.get("C", 1) > 1:
        raise ValueError(
            f"The spots have {sizes['C']} channels, each with its own blur. "
            "Choose one, as in image.bands([0])."
        )
    half = math.isqrt(_MOST_PIXELS // max(sizes.get("Z", 1), 1)) // 2
    index = tuple(
        slice(max(size // 2 - half, 0), size // 2 + half)
        if name in "YX"
        else slice(0, {"Z": size, "S": 3 if size > 2 else 1}.get(name, 1))
        for name, size in zip(names, data.shape, strict=True)
    )
    pixels = np.ma.filled(np.ma.masked_invalid(np.asanyarray(data[index]).astype(float)), np.nan)
    kept = [names.index(name) for name in "ZYX" if sizes.get(name, 1) > 1 or name != "Z"]
    pixels = np.moveaxis(pixels, kept, range(len(kept)))
    return pixels.mean(axis=tuple(range(len(kept), pixels.ndim)))


def measure_spots(pixels: np.ndarray, area: bool = True, axial_area: bool = False) -> SpotWidths:
    """The blur of the smallest isolated, round spots in a plane or a stack.

    `area` and `axial_area` say whether pixels and slices average over their extent.
    """
    fits: list[tuple[np.ndarray, np.ndarray, _Fit]] = []
    if min(pixels.shape[-2:]) >= 5 and np.isfinite(pixels).any():
        filled = np.where(np.isfinite(pixels), pixels, np.nanmedian(pixels)).astype(np.float32)
        guess = _rough_sigma(filled)
        fits = _fit_all(pixels, filled, guess, area)
    if not fits:
        raise ValueError(
            "No isolated, round, unsaturated spot was found. Give an image of sparse beads or "
            "puncta that stand well above the noise."
        )
    # Clumps, larger objects and spots out of focus are all wider than the blur.
    sigmas = np.array([stats.gmean(fit.sigmas) for *_, fit in fits])
    # Each spot is measured twice, down and across, which shows how much of the spread is noise.
    scatter = stats.median_abs_deviation([np.diff(np.log(fit.sigmas))[0] for *_, fit in fits])
    small = sigmas <= (1.15 + 3 * scatter) * np.quantile(sigmas, 0.25)
    fits = [fit for fit, kept in zip(fits, small, strict=True) if kept]
    sigma = float(np.median(sigmas[small]))
    rings = [
        _fit(partial(_airy, area=area), patch, fit.centre, sigma) for _, patch, fit in fits[:15]
    ]
    gains = [
        ring.misfit / (fit.misfit + 1e-300) for ring, (*_, fit) in zip(rings, fits, strict=False)
    ]
    if ringed := bool(np.median(gains) < 0.97):
        sigma *= float(np.median([stats.gmean(one.sigmas) for one in rings]))
        sigma /= float(np.median(sigmas[small][: len(rings)]))
    depth = _axial_sigma(pixels, [peak for peak, *_ in fits], sigma, axial_area)
    return SpotWidths(sigma, depth, ringed, len(fits))


def _peaks(image: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """The places and heights of the significant blobs of about this size, the highest first."""
    depth = [1.0] * (image.ndim - 2)
    band = ndimage.gaussian_filter(image, [*depth, sigma, sigma])
    band -= ndimage.gaussian_filter(band, [0] * len(depth) + [2 * sigma] * 2)
    # Crowded spots fill the band, so the finest differences may say more about the noise.
    finest = np.diff(np.diff(image[..., :512, :512], axis=-1), axis=-2)
    white = _spread(finest) / 2 / math.sqrt(4 * math.pi * sigma**2)
    noise = min(_spread(band.ravel()[::5]), 2 * white)
    window = [5] * len(depth) + [2 * round(sigma) + 1] * 2
    found = (band == ndimage.maximum_filter(band, window)) & (band > _SIGNIFICANT * noise)
    found &= band > 1e-3 * band.max()
    order = np.argsort(-band[found], kind="stable")[:20_000]
    return np.argwhere(found)[order], band[found][order]


def _spread(values: np.ndarray) -> float:
    """A standard deviation that ignores a few large values, and survives sparse counts."""
    sizes = np.abs(values).ravel()
    return float(max(np.median(sizes) / 0.674, np.quantile(sizes, 0.8) / 1.282))


def _rough_sigma(image: np.ndarray) -> float:
    """The size at which the strongest blobs respond most (Lindeberg's scale selection)."""
    plane = image.max(axis=0) if image.ndim == 3 else image
    plane = ndimage.median_filter(plane, footprint=[[0, 1, 0], [1, 1, 1], [0, 1, 0]])  # hot pixels
    sigmas = 0.7 * 1.25 ** np.arange(12)
    places, heights = _peaks(plane, 1.5)
    places = places[heights >= 0.1 * heights.max(initial=0)][:_MOST_SPOTS]
    squares = np.arange(-32, 33) ** 2
    halves = np.add.outer(squares, squares) / (2 * sigmas[:, None, None] ** 2)
    laplacians = (1 - halves) * np.exp(-halves) / sigmas[:, None, None] ** 2
    laplacians -= laplacians.mean(axis=(1, 2), keepdims=True)
    mirrored = np.pad(plane, 32, "symmetric")
    found = []
    for y, x in places:
        responses = (laplacians * mirrored[y : y + 65, x : x + 65]).sum(axis=(1, 2))
        found.append(sigmas[np.argmax(np.append(responses[1:], -np.inf) < responses)])
    return float(np.quantile(found, 0.35)) if found else 1.0


def _fit_all(
    pixels: np.ndarray, filled: np.ndarray, guess: float, area: bool
) -> list[tuple[np.ndarray, np.ndarray, _Fit]]:
    """The peak, the patch around it and the Gaussian of each spot that is fit to measure."""
    radius, top = math.ceil(3 * guess) + 1, filled.max()
    peaks, heights = _peaks(filled, guess)
    # A spot reaches about three times as far along z, where slices are seldom finer than pixels.
    places = peaks / ([3] * (pixels.ndim - 2) + [1, 1])
    tree = spatial.KDTree(places)
    saturated = np.count_nonzero(filled == top) > 4 * len(peaks)
    fits, tries = [], 0
    for number, peak in enumerate(peaks[: 20 * _MOST_SPOTS]):
        near = tree.query_ball_point(places[number], radius + 2 * guess)
        *depth, y, x = peak
        top_row, left = max(y - radius, 0), max(x - radius, 0)
        patch = pixels[(*depth, slice(top_row, y + radius + 1), slice(left, x + radius + 1))]
        centre = np.array([y - top_row, x - left], float)
        if (
            np.count_nonzero(heights[near] > 0.15 * heights[number]) > 1
            or min(*centre, *(patch.shape - centre - 1)) < 2 * guess
            or not np.isfinite(patch).all()
            or (saturated and (patch == top).any())
        ):
            continue
        fit = _fit(partial(_gaussian, area=area), patch, centre, guess)
        if fit.sigmas.min() > _LEAST_SIGMA and fit.sigmas.max() < min(
            1.6 * fit.sigmas.min(), 0.5 * radius
        ):
            fits.append((peak, patch, fit))
        if len(fits) == _MOST_SPOTS or (tries := tries + 1) == 3 * _MOST_SPOTS:
            break
    return fits


def _axial_sigma(pixels: np.ndarray, peaks: list[np.ndarray], sigma: float, area: bool) -> float:
    """The spots' width along z, through their cores; 0 for a plane."""
    if pixels.ndim == 2:
        return 0.0
    found, core = [], max(round(sigma), 1)
    for z, y, x in peaks:
        line = pixels[:, y - core : y + core + 1, x - core : x + core + 1].mean(axis=(1, 2))
        low = np.flatnonzero(line < (line[z] + np.nanmin(line)) / 2) - z
        if (low < 0).any() and (low > 0).any():
            guess = (low[low > 0].min() - low[low < 0].max() - 1) / 2.355
            first = max(z - math.ceil(3 * guess) - 1, 0)
            part = line[first : z + math.ceil(3 * guess) + 2]
            if len(part) >= 5 and np.isfinite(part).all():
                fit = _fit(partial(_gaussian, area=area), part, np.array([z - first]), guess)
                found.append(fit.sigmas[0])
    if not found:
        raise ValueError(
            "No spot fades both above and below its focus. "
            "Give a deeper stack, or one plane to measure the lateral blur alone."
        )
    return float(np.median(found))


def _gaussian(offsets: list[np.ndarray], sigmas: np.ndarray, area: bool) -> np.ndarray:
    profiles = [
        special.ndtr((at + 0.5) / sigma) - special.ndtr((at - 0.5) / sigma)
        if area
        else np.exp(-0.5 * (at / sigma) ** 2)
        for at, sigma in zip(offsets, sigmas, strict=True)
    ]
    return np.outer(*profiles) if len(profiles) == 2 else profiles[0]


def _airy(offsets: list[np.ndarray], sigmas: np.ndarray, area: bool) -> np.ndarray:
    y, x = ((at[:, None] + _NODES * area) / s for at, s in zip(offsets, sigmas, strict=True))
    values = airy(np.hypot(y[:, None, :, None], x[None, :, None, :]))
    return values @ _NODE_WEIGHTS @ _NODE_WEIGHTS


def _fit(
    shape: Callable[..., np.ndarray], patch: np.ndarray, centre: np.ndarray, sigma: float
) -> _Fit:
    """The least-squares place and width along each axis of a spot on a level background."""
    values = (patch - patch.mean()).ravel()
    unit = np.abs(values).max() or 1.0

    def spot(unknowns: np.ndarray) -> np.ndarray:
        middles, logarithms = unknowns.reshape(2, -1)
        offsets = [np.arange(n) - middle for n, middle in zip(patch.shape, middles, strict=True)]
        profile = shape(offsets, np.exp(logarithms.clip(-3, 4))).ravel()
        profile = profile - profile.mean()
        return profile * max(profile @ values, 0) / (profile @ profile + 1e-300)

    start = np.concatenate([centre, np.full(len(centre), math.log(sigma))])
    best = optimize.least_squares(lambda at: (spot(at) - values) / unit, start, max_nfev=30).x
    middles, logarithms = best.reshape(2, -1)
    return _Fit(middles, np.exp(logarithms), float(np.std(spot(best) - values)))
