"""Comparing a band with the guide, by a regression in each small block of a sample.

A block counts by the logarithm of what its regression leaves. So the blocks where the guide fits
decide, and those under a cloud do not.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.box import Box
from ....core.work import Work
from ....imaging.cells import Pair
from ....imaging.optics import Optics
from ....imaging.raster import Raster, correlate
from ....measure.placement import Placement
from ..equations import near
from ..windows import Overlap

_BLOCK, _EDGE = 16, 4


class View(NamedTuple):
    """A window of one band and of the guide, each with a margin and with its gaps filled."""

    box: Box
    band: Raster
    guide: Raster
    valid: np.ndarray  # over `box`: where neither is near a gap


def find_valid(
    box: Box, band_gaps: Raster | None, guide_gaps: Raster | None, overlap: Overlap
) -> np.ndarray:
    """Where in a box neither the band nor the guide is near a gap, or near the mirrored edge."""
    domain, valid = overlap.bands.box, np.zeros(box.shape, bool)
    inside = domain.grow(-min(_EDGE, min(domain.shape) // 8))
    box.grow(0, inside).of(valid, box)[...] = True
    if band_gaps is not None:
        valid &= ~near(band_gaps, box)
    if guide_gaps is not None:
        valid &= ~near(overlap.placement.recorder().part(guide_gaps, box.grow(1)), box)
    return valid


class BlockFit(NamedTuple):
    """The regression in each block. One that cannot be used has a count of 0."""

    counts: np.ndarray  # of valid pixels
    energies: np.ndarray  # the band's
    left: np.ndarray  # the share of that which is unexplained
    gains: np.ndarray  # (blocks, regressors)
    products: np.ndarray  # (blocks, regressors, regressors), of the guide's planes

    @property
    def score(self) -> float:
        """The mean of -log(left): 0 if nothing is explained, and 0.7 for a half."""
        return float(-(self.counts * np.log(self.left)).sum() / max(self.counts.sum(), 1))

    @property
    def typical(self) -> float:
        """The share that is left in a typical block, among those that the guide fits at all."""
        weights = self.counts * (1.001 - self.left) ** 2
        return math.exp(weights @ np.log(self.left) / (weights.sum() + 1e-30))

    def mean(self, values: np.ndarray) -> float:
        """The mean of a value for each block, over the blocks that the guide fits."""
        weights = self.counts * np.clip(1 / self.left - 1, 1e-6, 100)
        return float(weights @ values / (weights.sum() + 1e-30))

    def predicted(self, gains: np.ndarray) -> np.ndarray:
        """In each block, the energy that other gains would predict, as a share of the band's."""
        energies = np.einsum("bi,bij,bj->b", gains, self.products, gains)
        return np.maximum(energies / (self.energies + 1e-30), 1e-6)

    @property
    def explained(self) -> float:
        """The share of the energy explained beyond chance. No few blocks may outweigh the rest."""
        if not (usable := self.counts > 0).any():
            return 0.0
        weights = np.minimum(
            self.energies[usable], np.percentile(self.energies[usable], 90, method="lower")
        )
        chance = 3 * self.gains.shape[1] / self.counts[usable]
        return max(1 - float(np.average(self.left[usable] / (1 - chance), weights=weights)), 0.0)


class Comparison:
    """One band against the guide, in a sample of windows of one size.

    A blur is given by its width alone, and has the shape and sampling of the stated `optics`.
    """

    def __init__(
        self, views: Sequence[View], placement: Placement, optics: Optics, work: Work
    ) -> None:
        self.views, self.placement, self.optics, self.work = views, placement, optics, work
        self._valid = np.stack([view.valid for view in views])[:, None]
        self._counts = _in_blocks(self._valid).sum((1, 2))

    @property
    def pixels(self) -> int:
        """How many of the band's pixels are compared."""
        return int(self._counts.sum())

    def optics_of(self, blur: float) -> Optics:
        """The optics with a blur of this sigma."""
        optics = self.optics
        if not (blur and optics.width):
            return Optics(psf_sigma=blur, sampling=optics.sampling)
        return optics if math.isclose(blur, optics.width) else optics.widened(blur / optics.width)

    def band(self, passband: np.ndarray) -> np.ndarray:
        """The band's detail, (windows, 1, h, w)."""
        return np.stack([correlate(view.band, passband, view.box).values for view in self.views])

    def usual_energy(self, passband: np.ndarray, fit: BlockFit) -> float:
        """The square of the band's detail that a quarter of the well fitted pixels exceed."""
        sizes = np.nan_to_num(np.abs(_in_blocks(self.band(passband))))
        weights = _in_blocks(self._valid) * (1.001 - fit.left[:, None, None]) ** 2 + 1e-30
        return float(np.percentile(sizes, 75, weights=weights, method="inverted_cdf")) ** 2

    def guide(self, passband: np.ndarray, blur: float, shift: Pair, spare: int = 0) -> np.ndarray:
        """The recorded guide's detail, (windows, n, h, w), with `spare` more pixels all round."""
        self.work.check()
        recorder, parts = self.placement.shifted(shift).recorder(self.optics_of(blur)), []
        for view in self.views:
            box = view.box.grow(spare)
            recorded = recorder.part(view.guide, box.grow(len(passband) // 2))
            parts.append(correlate(recorded, passband, box).values)
        return np.stack(parts)

    def products(self, guide: np.ndarray, band: np.ndarray) -> np.ndarray:
        """In each block, the sums of products of the guide's planes and, last, the band."""
        with np.errstate(invalid="ignore", over="ignore"):
            blocks = _in_blocks(np.concatenate([guide, band], 1) * self._valid)
            products = blocks @ blocks.transpose(0, 2, 1)
        products[~np.isfinite(products).all((1, 2))] = 0
        return products

    def regress(self, guide: np.ndarray, band: np.ndarray) -> BlockFit:
        """Regress the band's detail on the guide's, block by block."""
        products, count = self.products(guide, band), guide.shape[1]
        own, shared, energies = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1]
        usable = (self._counts > 8 * count) & (energies > 1e-10 * self._counts)
        ridge = 1e-5 * np.einsum("bii->bi", own)[..., None] + 1e-8
        gains = np.linalg.solve(own + ridge * np.eye(count), shared[..., None])[..., 0]
        left = np.clip(1 - (gains * shared).sum(1) / (energies + 1e-30), 1e-4, 1)
        return BlockFit(self._counts * usable, energies, left, gains, own)

    def fit(self, passband: np.ndarray, blur: float, shift: Pair) -> BlockFit:
        """`regress` in a passband, with the guide recorded through that blur and shift."""
        return self.regress(self.guide(passband, blur, shift), self.band(passband))


def _in_blocks(planes: np.ndarray) -> np.ndarray:
    """Planes (windows, n, h, w) as (blocks, n, pixels). What is left over is padded with zeros."""
    counts = [max(round(size / _BLOCK), 1) for size in planes.shape[2:]]
    sides = [-(-size // count) for size, count in zip(planes.shape[2:], counts, strict=True)]
    padded = np.zeros((*planes.shape[:2], counts[0] * sides[0], counts[1] * sides[1]))
    padded[..., : planes.shape[2], : planes.shape[3]] = planes
    split = padded.reshape(*planes.shape[:2], counts[0], sides[0], counts[1], sides[1])
    return split.transpose(0, 2, 4, 1, 3, 5).reshape(-1, planes.shape[1], math.prod(sides))
