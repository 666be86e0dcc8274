"""Training examples: random crops of the training planes, recorded through the optics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.box import Box, turned
from ..imaging.bicubic import interpolate
from ..imaging.cells import as_factors
from ..imaging.noise import Noise, correlated_noise, reading_share, variance_map
from ..imaging.optics import Optics
from ..imaging.raster import Raster, cut
from ..imaging.recording import Recorder
from ..imaging.resample import shrink
from ..measure.blocks import cut_blocks
from ..measure.noise import estimate_noise

_RESCALINGS = (0.9, 0.8, 0.7, 0.6, 0.5)
_PHOTON_SHARE = 0.4  # of noisy crops that are photon counts, and not Gaussian noise of one level
_PLENTY = 20_000_000  # fine pixels that need no rescaled copies, which are sharper than life


@dataclass(frozen=True)
class TrainingPlane:
    """A piece of a training image as float32 `(value - offset) / unit`, with its gaps filled."""

    fine: np.ndarray
    offset: float
    unit: float
    valid: np.ndarray | None = None
    low: np.ndarray | None = None  # a real recording of it, if there is one
    generated: bool = False  # if so it has no noise of its own, and holds every scale already

    @cached_property
    def span(self) -> float:
        """The range of its values; no less than its image's usual one."""
        return max(float(np.ptp(self.fine)), 4.0)


class Batch(NamedTuple):
    """Recorded crops, and the detail that bicubic misses in them."""

    low: np.ndarray  # (n, size + 2 halo, size + 2 halo)
    variance: np.ndarray  # of the noise, as a run would be told it; the same shape
    detail: np.ndarray  # (n, size * fy, size * fx)
    valid: np.ndarray  # (n, size, size)
    gains: np.ndarray  # (n,): what would bring each crop's image to a range of 1


@dataclass(frozen=True, eq=False)
class Examples:
    """An endless, seeded supply of batches, in all flips, turns and sampling phases.

    Attributes
    ----------
    scale
        One factor, or one for rows and one for columns.
    optics
        Each crop is recorded through one of these, chosen at random.
    denoise
        Whether noise is added to the recordings, so that a model learns to remove it.
    axial
        Whether rows are recorded as the optics record z, and columns are left unblurred.
    noise_range
        The least and most noise of mixed batches, against each image's standard deviation.
    clean_share
        The share of a mixed batch with no noise, and again the share with the optics' own.
    """

    planes: Sequence[TrainingPlane]
    scale: Any
    optics: Sequence[Optics]
    seed: int
    denoise: bool = False
    axial: bool = False
    noise_range: tuple[float, float] = (0.02, 0.7)
    clean_share: float = 0.25
    _floors: dict[tuple[int, int], Noise] = field(default_factory=dict, init=False, repr=False)

    @property
    def factors(self) -> tuple[int, int]:
        """How much finer the examples' rows and columns are than their recordings'."""
        return as_factors(self.scale)

    @property
    def pixels(self) -> int:
        """How many recorded pixels the planes hold."""
        return int(self._areas[-1]) // math.prod(self.factors)

    @cached_property
    def _recorders(self) -> list[Recorder]:
        return [Recorder(one, self.scale, self.axial) for one in self.optics]

    @cached_property
    def _areas(self) -> np.ndarray:
        """The running total of the planes' valid pixels."""
        return np.cumsum([s.fine.size if s.valid is None else s.valid.sum() for s in self.planes])

    def augmented(self) -> "Examples":
        """The same supply, with smaller copies of each simulated plane if data is scarce."""
        if self._areas[-1] > _PLENTY:
            return self
        smaller = [
            replace(plane, fine=shrink(plane.fine, factor), valid=_shrink_mask(plane.valid, factor))
            for plane in self.planes
            if plane.low is None and not plane.generated
            for factor in _RESCALINGS
            if min(plane.fine.shape) * factor >= 8 * max(self.factors)
        ]
        return replace(self, planes=[*self.planes, *smaller])

    def draw(self, key: tuple[int, ...], count: int, size: int, halo: int, mixed: bool) -> Batch:
        """The batch that `key` names, with all levels of noise if `mixed`, or the optics' own."""
        rng, (down, across) = np.random.default_rng([self.seed, *key]), self.factors
        low = np.empty((count, size + 2 * halo, size + 2 * halo), np.float32)
        variance, valid = np.zeros_like(low), np.ones((count, size, size), bool)
        fine = np.empty((count, size * down, size * across), np.float32)
        indices = np.searchsorted(self._areas, rng.random(count) * self._areas[-1]).tolist()
        choices = rng.integers(len(self.optics), size=count).tolist()
        places = rng.random((count, 3)).tolist()
        for n, (index, choice) in enumerate(zip(indices, choices, strict=True)):
            _crop(self.planes[index], self._recorders[choice], places[n], low[n], fine[n], valid[n])
            if self.denoise:
                variance[n] = self._add_noise(low[n : n + 1], index, choice, rng, mixed)
        fine -= interpolate(low, self.scale, (halo, halo, size, size))
        gains = np.array([1 / self.planes[index].span for index in indices], np.float32)
        return Batch(low, variance, fine, valid, gains)

    def _add_noise(
        self, low: np.ndarray, index: int, choice: int, rng: np.random.Generator, mixed: bool
    ) -> np.ndarray:
        """Add noise to one crop, and return its variance as a run would be told it."""
        plane, optics = self.planes[index], self.optics[choice]
        added = Noise(optics.noise or 0, optics.shot_noise, -plane.offset).scaled(1 / plane.unit)
        if plane.low is not None:
            added = Noise()  # a real recording brings its own
        if mixed and (draw := rng.random()) > self.clean_share:
            least, most = self.noise_range
            added = Noise(least * (most / least) ** rng.random() * (draw > 2 * self.clean_share))
            if added and rng.random() < _PHOTON_SHARE:
                added = _count_photons(low, plane, added.sigma, optics.noise_correlation, rng)
                return self._told(low, added, index, choice, rng)
        if added:
            deviation = np.sqrt(variance_map(low, added))
            low += deviation * correlated_noise(_white(low, rng), optics.noise_correlation)
        return self._told(low, added, index, choice, rng if mixed else None)

    def _told(
        self,
        low: np.ndarray,
        noise: Noise,
        index: int,
        choice: int,
        rng: "np.random.Generator | None",
    ) -> np.ndarray:
        """The noise's variance as a run reads it; with `rng`, with errors like the estimate's."""
        share = reading_share(self.optics[choice].noise_correlation)
        told = variance_map(low, noise)[0]
        told *= np.float32(share * (rng.lognormal(0, 0.2) if rng else 1))
        # `noise="auto"` also reads some texture as noise; a stated level does not.
        if rng and not self.planes[index].generated and rng.random() < 0.6:
            told += variance_map(low, self._floor(index, choice))[0]
        return told

    def _floor(self, index: int, choice: int) -> Noise:
        """What the noise estimator reads in a plane's recording before any noise is added."""
        if (index, choice) not in self._floors:
            plane = self.planes[index]
            low = self._recorders[choice](plane.fine) if plane.low is None else plane.low
            blocks = cut_blocks(low[None].astype(np.float64))
            self._floors[index, choice] = estimate_noise(blocks, self.optics[0].is_sharp)
        return self._floors[index, choice]


def _white(low: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal(low.shape, np.float32)


def _count_photons(
    low: np.ndarray,
    plane: TrainingPlane,
    sigma: float,
    correlation: tuple[float, float],
    rng: np.random.Generator,
) -> Noise:
    """Make a crop into photon counts, whose noise is about `sigma` at its image's mean."""
    darkest = float(low.min())
    dark = darkest - rng.random() ** 2 * min(max(darkest + plane.offset / plane.unit, 0), 2)
    photon = sigma**2 / max(-dark, 0.5)
    read = max(photon, sigma) * 0.5 * rng.random() ** 2
    expected = (low - np.float32(dark)).clip(0) / np.float32(photon)
    errors = np.float32(photon) * (rng.poisson(expected).astype(np.float32) - expected)
    low += correlated_noise(errors + np.float32(read) * _white(low, rng), correlation)
    # Where few photons fall, the estimate allows for a fraction of one in every pixel.
    floor = rng.uniform(0.05, 0.5) * photon
    return Noise(math.sqrt(read**2 + floor * photon), photon, dark + floor)


def _crop(
    plane: TrainingPlane,
    recorder: Recorder,
    place: Sequence[float],
    low: np.ndarray,
    fine: np.ndarray,
    valid: np.ndarray,
) -> None:
    """Fill `low`, `fine` and `valid` from the place and turn that three fractions choose."""
    size, halo = len(valid), (len(low) - len(valid)) // 2
    down, across = (length // size for length in fine.shape)
    turn = int(place[2] * (8 if recorder.transposable else 4))
    source = turned(plane.fine, turn)
    top, left = (
        int(at * max(length - side // 2, 1)) - side // 4
        for at, length, side in zip(place, source.shape, fine.shape, strict=False)
    )
    if plane.low is None:
        box = Box(0, 0, size, size).grow(halo)
        seen = recorder.needs(box)
        around = np.empty((1, *seen.shape), np.float32)
        cut(source[None], top + seen.top, left + seen.left, around)
        low[...] = recorder.part(Raster(around, seen), box).values[0]
        fine[...] = Box(0, 0, *fine.shape).of(around[0], seen)
    else:
        top, left = top - top % down, left - left % across
        cut(turned(plane.low, turn), top // down - halo, left // across - halo, low)
        cut(source, top, left, fine)
    if plane.valid is not None:
        known = cut(turned(plane.valid, turn), top, left, np.empty(fine.shape, bool))
        valid &= known.reshape(size, down, size, across).all(axis=(1, 3))


def _shrink_mask(valid: np.ndarray | None, factor: float) -> np.ndarray | None:
    return None if valid is None else shrink(valid.astype(np.float32), factor) > 0.9
