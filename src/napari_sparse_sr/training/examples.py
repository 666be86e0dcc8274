"""Training examples: random crops of the training sheets, recorded through the optics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.box import turned
from ..imaging.noise import Noise, cut_blocks, estimate_noise, variance_map
from ..imaging.optics import Optics
from ..imaging.recording import Recorder
from ..imaging.resample import cut, interpolate, shrink
from ..kernels.patches import to_cells

_RESCALINGS = (0.9, 0.8, 0.7, 0.6, 0.5)
_PLENTY = 12_000_000  # fine pixels that need no rescaled copies, which are sharper than life
_CLEAN_SHARE = 0.25  # of crops with no noise, and again with the optics' own, when levels are mixed
_ANY_NOISE = (0.02, 0.7)  # the range of added noise, against the image's standard deviation


@dataclass(frozen=True)
class Sheet:
    """A piece of a training image as float32 `(value - offset) / unit`, with its gaps filled."""

    fine: np.ndarray
    offset: float
    unit: float
    valid: np.ndarray | None = None
    low: np.ndarray | None = None  # a real recording of it, if there is one

    @cached_property
    def span(self) -> float:
        """The range of its values; no less than its image's usual one."""
        return max(float(np.ptp(self.fine)), 4.0)


class Batch(NamedTuple):
    """Recorded crops, and the detail that bicubic misses in them."""

    low: np.ndarray  # (n, size + 2 halo, size + 2 halo)
    variance: np.ndarray  # of the noise, as a run would be told it; the same shape
    detail: np.ndarray  # (n, size * scale, size * scale)
    valid: np.ndarray  # (n, size, size)
    gains: np.ndarray  # (n,): what would bring each crop's image to a range of 1


class Examples:
    """An endless, seeded supply of batches, in all flips, turns and sampling phases."""

    def __init__(
        self, sheets: Sequence[Sheet], scale: int, optics: Sequence[Optics], seed: int
    ) -> None:
        self.sheets, self.scale, self.optics, self.seed = sheets, scale, optics, seed
        self._recorders = [Recorder(one, scale) for one in optics]
        areas = np.array([s.fine.size if s.valid is None else s.valid.sum() for s in sheets])
        #: How many recorded pixels the sheets hold.
        self.pixels = int(areas.sum()) // scale**2
        self._chances = areas.cumsum() / areas.sum()
        self._floors: dict[tuple[int, int], Noise] = {}

    @property
    def noiseless(self) -> bool:
        """Whether this is the papers' setting, in which no noise enters training."""
        return all(one.is_papers_setting for one in self.optics)

    def augmented(self) -> "Examples":
        """The same supply, with smaller copies of each simulated sheet if data is scarce."""
        if self.pixels * self.scale**2 > _PLENTY:
            return self
        smaller = [
            replace(sheet, fine=shrink(sheet.fine, factor), valid=_shrink_mask(sheet.valid, factor))
            for sheet in self.sheets
            if sheet.low is None
            for factor in _RESCALINGS
            if min(sheet.fine.shape) * factor >= 8 * self.scale
        ]
        return Examples([*self.sheets, *smaller], self.scale, self.optics, self.seed)

    def draw(self, key: tuple[int, ...], count: int, size: int, halo: int, mixed: bool) -> Batch:
        """The batch that `key` names, with all levels of noise if `mixed`, or the optics' own."""
        rng, scale = np.random.default_rng([self.seed, *key]), self.scale
        low = np.empty((count, size + 2 * halo, size + 2 * halo), np.float32)
        variance, valid = np.zeros_like(low), np.ones((count, size, size), bool)
        fine = np.empty((count, size * scale, size * scale), np.float32)
        gains = np.empty(count, np.float32)
        for n in range(count):
            index = int(np.searchsorted(self._chances, rng.random()))
            choice = int(rng.integers(len(self.optics)))
            sheet = self.sheets[index]
            self._crop(sheet, self._recorders[choice], rng, low[n], fine[n], valid[n])
            if not self.noiseless:
                added = _choose_noise(sheet, self.optics[choice], low[n], rng, mixed)
                true = variance_map(low[n : n + 1], added)[0]
                if mixed:
                    # `noise="auto"` also reads some texture as noise; a stated level does not.
                    variance[n] = true * np.float32(rng.lognormal(0, 0.15))
                    if rng.random() < 0.6:
                        variance[n] += variance_map(low[n : n + 1], self._floor(index, choice))[0]
                if added:
                    low[n] += np.sqrt(true) * rng.standard_normal(true.shape, np.float32)
            gains[n] = 1 / sheet.span
        fine -= interpolate(low, scale, (halo, halo, size, size))
        return Batch(low, variance, fine, valid, gains)

    def _crop(
        self,
        sheet: Sheet,
        recorder: Recorder,
        rng: np.random.Generator,
        low: np.ndarray,
        fine: np.ndarray,
        valid: np.ndarray,
    ) -> None:
        """Fill `low`, `fine` and `valid` from a random place and orientation."""
        scale, side, halo = self.scale, len(fine), (len(low) - len(valid)) // 2
        turn = int(rng.integers(8))
        source = turned(sheet.fine, turn)
        top, left = (int(rng.integers(-side // 4, max(n - 3 * side // 4, 1))) for n in source.shape)
        if sheet.low is None:
            margin = halo * scale + recorder.margin
            wide = np.empty((1, side + 2 * margin, side + 2 * margin), np.float32)
            cut(source[None], top - margin, left - margin, wide)
            low[...] = recorder.inner(wide)[0]
            fine[...] = wide[0, margin:-margin, margin:-margin]
        else:
            top, left = top - top % scale, left - left % scale
            cut(turned(sheet.low, turn), top // scale - halo, left // scale - halo, low)
            cut(source, top, left, fine)
        if sheet.valid is not None:
            known = cut(turned(sheet.valid, turn), top, left, np.empty(fine.shape, bool))
            valid &= to_cells(known, scale).all(axis=-1)

    def _floor(self, index: int, choice: int) -> Noise:
        """What the noise estimator reads in a sheet's recording before any noise is added."""
        if (index, choice) not in self._floors:
            sheet = self.sheets[index]
            low = self._recorders[choice](sheet.fine) if sheet.low is None else sheet.low
            blocks = cut_blocks(low[None].astype(np.float64))
            self._floors[index, choice] = estimate_noise(blocks, self.optics[0].is_sharp)
        return self._floors[index, choice]


def _shrink_mask(valid: np.ndarray | None, factor: float) -> np.ndarray | None:
    return None if valid is None else shrink(valid.astype(np.float32), factor) > 0.9


def _choose_noise(
    sheet: Sheet, optics: Optics, low: np.ndarray, rng: np.random.Generator, mixed: bool
) -> Noise:
    """The noise to add to a crop, in the sheet's units: the optics' own, none, or any."""
    own = Noise(optics.noise or 0, optics.shot_noise, -sheet.offset).scaled(1 / sheet.unit)
    if sheet.low is not None:
        own = Noise()  # a real recording brings its own
    if not mixed:
        return own
    draw = rng.random()
    if draw < 2 * _CLEAN_SHARE:
        return own if draw > _CLEAN_SHARE else Noise()
    sigma = float(np.exp(rng.uniform(*np.log(_ANY_NOISE))))
    if rng.random() < 0.75:
        return Noise(sigma)
    darkest = float(low.min())
    return Noise(sigma / 2, sigma**2 / max(float(low.mean()) - darkest, 1.0), darkest)
