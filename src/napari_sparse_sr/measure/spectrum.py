"""The one reading of an image's power spectrum: what it says of the blur, noise and detail."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..imaging.noise import Noise

_PIXEL = 1 / 12  # the variance of a pixel's own area
_SLACK = 1.1, 1.33  # the least and the most that is allowed over the bound as it is measured
_CLEAR = 1.7  # times the noise floor: the least power that is taken for the scene's
_DYNAMIC_RANGE = 1e-7  # below this share of the strongest ring, the taper's leakage shows
_STEEP = 3.3  # power that falls faster than this power of frequency has been blurred
_PASSED = 0.45  # over sigma: the frequency at which a blur leaves a 3000th of the power
_SMALLEST = 24  # pixels a side of a tile that shows anything


class _Bands(NamedTuple):
    """How to read the flattened spectrum of a tile of one shape."""

    taper: np.ndarray
    frequencies: np.ndarray  # (2, places): down and across, in cycles a pixel
    rings: np.ndarray  # their radii, in cycles a tile
    members: np.ndarray  # (rings, most): the places in each ring, and then -1
    lower: np.ndarray  # (rings, rings): which rings each is compared with
    #: Weights that average the highest frequencies down, the highest across, and the middle ones.
    means: np.ndarray


@lru_cache(8)
def _bands(rows: int, columns: int) -> _Bands:
    grids = np.meshgrid(np.abs(np.fft.fftfreq(rows)), np.fft.rfftfreq(columns), indexing="ij")
    (down, across), side = (grid.ravel() for grid in grids), min(rows, columns)
    radius, rings = np.hypot(down, across), np.arange(2, side // 2)
    places = [np.flatnonzero(np.rint(radius * side) == ring) for ring in rings]
    members = np.full((len(rings), max(map(len, places))), -1)
    for row, ring in zip(members, places, strict=True):
        row[: len(ring)] = ring
    lower = (rings >= 0.45 * rings[:, None]) & (rings <= 0.75 * rings[:, None])
    parts = np.column_stack(
        [
            (down >= 0.42) & (across <= 0.2),
            (across >= 0.42) & (down <= 0.2),
            abs(radius - 0.16) < 0.1,
        ]
    )
    means = (parts / parts.sum(axis=0)).astype(np.float32)
    taper = np.outer(*(np.hanning(length + 2)[1:-1] for length in (rows, columns)))
    return _Bands(taper.astype(np.float32), np.stack([down, across]), rings, members, lower, means)


def _row_quantiles(values: np.ndarray, chosen: np.ndarray, share: float = 0.5) -> np.ndarray:
    """A quantile of the chosen values in each row; infinite where there are none."""
    ordered = np.sort(np.where(chosen, values, np.inf), axis=1)
    places, rows = share * np.maximum(chosen.sum(axis=1) - 1, 0), np.arange(len(chosen))
    return (ordered[rows, places.astype(int)] + ordered[rows, np.ceil(places).astype(int)]) / 2


def _shelf(rings: np.ndarray, levels: np.ndarray) -> float:
    """The power at which a steep fall levels out, or 0. That is noise, even if it falls again.

    Resampling and compression take away the highest frequencies of an image's noise.
    """
    later = np.searchsorted(rings, 1.5 * rings[rings <= rings[-1] / 1.5])
    falls = np.log((levels[: len(later)] + 1e-300) / (levels[later] + 1e-300))
    slopes = falls / np.log(rings[later] / rings[: len(later)])
    steepest = np.maximum.accumulate(slopes)
    level = np.flatnonzero((steepest > _STEEP) & (slopes < steepest / 3))
    return levels[(level[0] + later[level[0]]) // 2] if len(level) else 0.0


class Spectrum:
    """The power spectra of tiles, shape (n, h, w), in which missing pixels are NaN.

    Tiles with gaps or saturation are left out, since those edges are not the optics' work.
    """

    def __init__(self, tiles: np.ndarray) -> None:
        from scipy import fft

        self._power = None
        lows, highs = tiles.min(axis=(1, 2)), tiles.max(axis=(1, 2))
        usable = highs > lows
        if min(tiles.shape[1:]) < _SMALLEST or not usable.any():
            return
        ceiling = highs[usable].max()
        clipped = highs == ceiling
        clipped[clipped] = (tiles[clipped] == ceiling).sum(axis=(1, 2)) > 4
        if (usable & ~clipped).sum() >= usable.sum() / 4:
            usable &= ~clipped
        tiles, self._bands = tiles[usable], _bands(*tiles.shape[1:])
        self._levels, self._unit = tiles.mean(axis=(1, 2)), (highs - lows)[usable].max()
        tiles = (tiles - self._levels[:, None, None]) / self._unit
        waves = fft.rfft2(tiles.astype(np.float32) * self._bands.taper).reshape(len(tiles), -1)
        self._power = waves.real**2 + waves.imag**2
        self._means = (self._power @ self._bands.means).astype(float) + 1e-30
        # The most that noise can hold. Along a scan it is strongest at the other axis's top.
        self._floor = float(self._means[:, :2].mean(axis=0).max())

    def _ring_power(self, rings: np.ndarray | slice) -> np.ndarray:
        """Each tile's mean power in some of the rings."""
        assert self._power is not None
        places = self._bands.members[rings]
        return self._power[:, places[places >= 0]].mean(axis=1, dtype=float)

    def _band_power(self, low: float, high: float) -> float:
        """The mean power from `low` to `high` cycles a pixel."""
        frequencies = self._bands.rings / min(self._bands.taper.shape)
        return float(self._ring_power((frequencies >= low) & (frequencies <= high)).mean())

    def _white_power(self, sigma: float) -> float:
        """The power that white noise of this standard deviation would have."""
        return (sigma / self._unit) ** 2 * float(np.square(self._bands.taper).sum())

    def blur_bound(self) -> float:
        """The widest Gaussian blur, in pixels, that the tiles can be said to have been through.

        No scene has more power at high frequencies than at low ones; scattered points have as
        much. A blur of sigma multiplies power by `exp(-(2 pi sigma f)**2)`, so wherever the scene
        stands clear of the noise, its fall from lower frequencies limits sigma. Each ring of
        frequencies is read by its median, which the peaks of a grating do not move, and by an upper
        quantile, which the dark fringes of paired points do not; the wider bound holds. It is
        infinite for an image that is too small, too flat or too noisy to show anything.
        """
        if self._power is None:
            return math.inf
        members = self._bands.members
        power = self._power.mean(axis=0).astype(float)[members]
        return max(self._bound(_row_quantiles(power, members >= 0, q)) for q in (0.5, 0.8))

    def _bound(self, levels: np.ndarray) -> float:
        """The widest blur that the given power in each ring allows."""
        taper, _, rings, _, lower, *_ = self._bands
        floor = max(self._floor, _DYNAMIC_RANGE * levels.max(), _shelf(rings, levels))
        energies = self._means[:, 2]
        samples = rings * energies.sum() ** 2 / (energies @ energies)  # independent ones in a ring
        compared = lower & ((levels > _CLEAR * floor) & (lower.sum(axis=1) > 1))[:, None]
        if not compared.any():
            return math.inf
        chance = 2.5 * np.sqrt(1 / np.maximum(lower @ samples, 1) + 1 / samples)
        falls = np.log(np.maximum(levels / np.maximum(levels - floor, 1e-300)[:, None], 1))
        squares = (2 * math.pi * rings / min(taper.shape)) ** 2
        spans = np.where(lower, squares[:, None] - squares, 1)
        variances = _row_quantiles((falls + chance[:, None]) / spans, compared)
        best = int(variances.argmin())
        # Where a scene's power falls as a power of frequency, it adds twice as much to the variance
        # half an octave lower. Points add nothing, so their bound is tight, and gets most slack.
        added = variances[np.abs(rings - rings[best] / math.sqrt(2)).argmin()] - variances[best]
        most, (least, slack) = max(variances[best] - _PIXEL, 0), np.square(_SLACK)
        return math.sqrt(np.clip(slack * (most - added), least * most, slack * most))

    def noise_excess(self, noise: Noise, width: float) -> float:
        """How many times `noise` the tiles hold, just past the frequencies that a blur passes.

        An estimate from the highest frequencies misses noise that is correlated in any way, and
        undoing the blur would amplify it. This also holds back a blur that is stated too wide.
        """
        if self._power is None or not noise or width < _PASSED / 0.45:
            return 1.0
        taper, _, rings, *_ = self._bands
        first = min(np.searchsorted(rings, _PASSED / width * min(taper.shape)), len(rings) - 2)
        expected = [self._white_power(noise.at(level)) for level in self._levels.tolist()]
        ratios = np.sqrt(self._ring_power(slice(first, first + 2)) / expected)
        return max(float(np.median(ratios)), 1.0)

    def white_floor(self) -> float:
        """The power of white noise: the level at which the spectrum stops falling, if it does."""
        assert self._power is not None
        power, lower = self._power.mean(axis=0, dtype=float), self._bands.frequencies.min(axis=0)
        middle = (lower >= 0.25) & (self._bands.frequencies.max(axis=0) < 0.375)
        high, highest = power[middle].mean(), power[lower >= 0.375].mean()
        return float(max(highest - 0.35 * max(high - highest, 0), 0))

    def mean_power(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Frequencies (2, n), down and across, and the power at each; `None` with no tile."""
        if self._power is None:
            return None
        return self._bands.frequencies, self._power.mean(axis=0, dtype=float)

    def finest_share(self) -> float:
        """The scene's variance in the finest octave that pixels can hold, over that in the next.

        It is 0 if the scene has sunk into the noise by the second octave.
        """
        if self._power is None:
            return math.inf
        floor = self.white_floor()
        finest, following = (self._band_power(top / 2, top) - floor for top in (0.5, 0.25))
        return 4 * finest / following if following > floor else 0.0  # it has 4 times the area


def needs_large_tiles(width: float) -> bool:
    """Whether a blur of this sigma passes too few rings of the usual tiles to be read in them."""
    return width >= 2.6
