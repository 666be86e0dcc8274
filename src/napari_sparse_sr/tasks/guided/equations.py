"""Sharpening a coarse band with a sharper guide.

Let D record a fine plane as the band was recorded, and let U enlarge a coarse one so that D undoes
it. The regressors z are the guide's bands, and an imitation of the band made from them. Then

    detail = sum of gain * (z - U D z)
    result = detail + U (band - D detail)

The gains are those of the band on D z, in a sliding window, at the finest scale that both show.
The share of the band that such a regression explains says how far to trust the result.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.box import Box
from ...imaging.cells import Pair
from ...imaging.optics import Optics
from ...imaging.raster import Raster, correlate
from ...imaging.resample import AxisResampler, Resampler, gaussian_taps
from ...measure.placement import Placement
from .kernels import anchored_sums, moments, regress, weigh_detail

# Gains vary slowly, so they are solved only at nodes, on every third of the band's pixels.
_STRIDE = 3
_WINDOW = Resampler(*[AxisResampler.filtering(0, _STRIDE, gaussian_taps(1.7))] * 2)
# A wider window, in which a chance likeness is rare, judges the guide.
_WIDEN = Resampler(*[AxisResampler.filtering(0, 1, (0.08, 0.25, 0.34, 0.25, 0.08))] * 2)
_PENALTIES = 0.25, 0.6  # on the imitation's gain, and on each other one
_FLOOR = 1e-10  # of the variance: less than this is rounding
_CHANCE = 0.02  # the share that each unrelated regressor seems to explain
# The shares between which the result goes from unguided to guided. A noisy guide's detail is less
# sure than its fit to the band, in which that noise is averaged away.
_TRUST, _NOISY_TRUST = (0.04, 0.2), (0.4, 1.0)
_ORDINARY = 2, 4  # standard deviations, between which a value becomes a bright spot's own
_SPILL = 5, 15  # times the usual energy, between which unexplained detail spoils its neighbours
_CALM = 0.001  # of the variance: the least usual energy, lest open water set it for the land
_TOLERANCE = 0.125  # of a band's pixel: a band that is off by less than this is not moved


def from_nodes(placement: Placement) -> Resampler:
    """Linear interpolation from the nodes onto the guide's grid."""
    return Resampler(
        *(
            AxisResampler(a.start / _STRIDE, a.step / _STRIDE, points=2)
            for a in placement.interpolation()
        )
    )


class Scaling(NamedTuple):
    """What brings a plane's values to about zero mean and unit variance."""

    centre: float
    spread: float

    def apply(self, values: np.ndarray, out: np.ndarray) -> None:
        """Scale values of any type into float32, losing no more than the result's own rounding."""
        with np.errstate(over="ignore", invalid="ignore"):
            exact = np.subtract(values, self.centre, dtype=np.result_type(values, np.float32))
            np.divide(exact, self.spread, out=out, casting="unsafe")

    def undo(self, values: np.ndarray, floats: np.dtype) -> np.ndarray:
        """Scaled values, which may be overwritten, in the plane's own units."""
        values = values.astype(floats, copy=False)
        values *= self.spread
        values += self.centre
        return values


@dataclass(frozen=True)
class GuideFeatures:
    """What is learned from the guide alone. Its bands are scaled before anything else."""

    used: tuple[int, ...]  # the bands that are neither flat nor missing
    scalings: tuple[Scaling, ...]  # of those
    directions: np.ndarray  # (regressors, used): the bands, or a few mixtures if there are many
    metric: np.ndarray  # (axes, used): takes a pixel's spectrum to the anchors' space
    anchors: np.ndarray  # (anchors, axes): typical spectra

    def sums(self, guide: Raster, weights: np.ndarray) -> Raster:
        """For each row of weights, a sum of the guide's bands and its distances to the anchors."""
        return Raster(anchored_sums(guide.values, self.metric, self.anchors, weights), guide.box)

    def regressors(self, guide: Raster) -> Raster:
        """The guide's planes that the local regression uses."""
        if len(self.directions) == len(self.used):
            return guide
        values = anchored_sums(guide.values, self.metric[:0], self.anchors[:0], self.directions)
        return Raster(values, guide.box)


@dataclass(frozen=True)
class Relation:
    """How one band relates to the guide."""

    scaling: Scaling
    optics: Optics  # the band's blur and sampling, as stated or measured
    shift: Pair  # in the band's pixels; see `Placement.shifted`
    imitation: np.ndarray  # the weights with which `GuideFeatures.sums` imitates the band
    passband: np.ndarray  # a filter that keeps the finest detail which band and guide share
    inverse: np.ndarray  # U is this filter, and then cubic interpolation
    smoothing: float  # the Gaussian, in the guide's pixels, that keeps the guide's noise out
    explained: float = 0.0  # the share of that detail that the guide explains in the sample
    usual_energy: float = 1.0  # of a pixel of that detail
    moved: bool = False  # whether the band is moved onto the guide, or the detail onto the band
    noise_share: float = 0.0  # of the guide's finest detail, which denoising removed

    def placed(self, nominal: Placement) -> Placement:
        """The band's placement in the result: shifted if the band is moved, or else nominal."""
        return nominal.shifted(self.shift) if self.moved else nominal

    @staticmethod
    def is_far(shift: Pair) -> bool:
        """Whether a shift is surely the band's, and no trick of the light, such as shadows are."""
        return max(map(abs, shift)) >= _TOLERANCE


class GuidedModel(NamedTuple):
    """All that is learned from one date of the bands and of the guide."""

    features: GuideFeatures | None
    relations: tuple[Relation | None, ...]  # for each colour of each channel; `None` if unguided
    denoising: int = 0  # how much of its measured noise is removed from the guide first; 0 is none


class Sharpener:
    """The equations for one band and one box of the guide's grid.

    `band_box` and `guide_box` are what they read, whether or not the images reach that far.
    """

    def __init__(self, relation: Relation, nominal: Placement, box: Box) -> None:
        self.relation, self.box = relation, box
        self._true = nominal.shifted(relation.shift)
        self.placement = relation.placed(nominal)
        self._carry = _carrier(relation, nominal)
        radius = len(relation.inverse) // 2
        self._under = self.placement.interpolation().needs(box)
        self._carried = self.placement.recorder(relation.optics).needs(self._under.grow(radius))
        self._detailed = self._carry.needs(self._carried) if self._carry else self._carried
        self._smooth = self._true.interpolation().needs(self._detailed)
        self._judged = from_nodes(self.placement).needs(box)
        self._nodes = hull(from_nodes(self._true).needs(self._detailed), _WIDEN.needs(self._judged))
        self._compared = _WINDOW.needs(self._nodes)
        self.band_box = hull(
            self._compared.grow(len(relation.passband) // 2),
            self._smooth.grow(radius),
            self._under.grow(radius),
        )
        self.guide_box = self._true.recorder(relation.optics).needs(self.band_box)

    def record(self, fine: list[Raster]) -> Raster:
        """Record the regressors as the band was recorded (D z), over `band_box`."""
        recorder = self._true.recorder(self.relation.optics)
        parts = [recorder.part(planes, self.band_box).values for planes in fine]
        return Raster(np.concatenate(parts), self.band_box)

    def compare(
        self, band: Raster, recorded: Raster, band_gaps: Raster | None, guide_gaps: Raster | None
    ) -> Raster:
        """The local moments of the regressors' and the band's finest detail, at the nodes.

        Where only the guide is missing, the band's detail counts as unexplained.
        """
        both = Raster(np.concatenate([recorded.values, band.part(self.band_box)]), self.band_box)
        detail = correlate(both, self.relation.passband, self._compared)
        if band_gaps is not None:
            detail.values[:, near(band_gaps, self._compared)] = 0
        if guide_gaps is not None:
            detail.values[:-1, near(self.record([guide_gaps]), self._compared)] = 0
        return moments(detail, _WINDOW, self._nodes)

    def explained(self, products: Raster) -> Raster:
        """The share of the band's finest detail that the guide explains, beyond chance."""
        penalties = _penalties(products)
        share = regress(_WIDEN(products, self._judged), penalties, _FLOOR)[1]
        chance = np.float32(_CHANCE * len(penalties))
        return Raster(np.maximum(share.values - chance, 0) / (1 - chance), share.box)

    def doubts(self, products: Raster) -> Raster:
        """The unguided result's weight at the nodes: for any pixel, and for an `ordinary` one.

        A very bright spot that the guide explains only in part sets the gains of the pixels around
        it, and rings when the blur is undone. Its own pixels still gain from the guide.
        """
        share = self.explained(products).values
        low, high = (
            clean + self.relation.noise_share * (noisy - clean)
            for clean, noisy in zip(_TRUST, _NOISY_TRUST, strict=True)
        )
        doubt = 1 - _ramp(share, (low, high))
        energy = _WIDEN(Raster(products.values[-1:], products.box), self._judged).values
        left = (1 - share) * energy / np.float32(max(self.relation.usual_energy, _CALM))
        spill = _ramp(np.nan_to_num(left), _SPILL)
        return Raster(np.concatenate([doubt, np.maximum(doubt, spill)]), self._judged)

    def spread(self, nodes: Raster, part: Box) -> np.ndarray:
        """Interpolate planes from the nodes onto a part of the guide's grid."""
        return from_nodes(self.placement)(nodes, part).values

    def sharpen(
        self,
        band: Raster,
        fine: list[Raster],
        recorded: Raster,
        products: Raster,
        guide_gaps: Raster | None,
    ) -> np.ndarray:
        """The result, from the regressors both as they are and as `record` gives them."""
        inverse, placement = self.relation.inverse, self.placement
        gains = regress(products, _penalties(products), _FLOOR)[0]
        smooth = correlate(recorded, inverse, self._smooth)
        detail = weigh_detail(
            fine, smooth, self._true.interpolation(), gains, from_nodes(self._true), self._detailed
        )
        if guide_gaps is not None:
            detail.values[guide_gaps.part(self._detailed) > 0] = 0
        if self._carry:
            detail = self._carry(detail, self._carried)
        left = placement.recorder(self.relation.optics).part(
            detail, self._under.grow(len(inverse) // 2)
        )
        np.subtract(band.part(left.box), left.values, out=left.values)
        result = placement.interpolation()(correlate(left, inverse, self._under), self.box)
        return np.add(result.values[0], detail.part(self.box)[0], out=result.values[0])


def ordinary(scaled: np.ndarray) -> np.ndarray:
    """1 for scaled values like most of the scene's, falling smoothly to 0 for those far out."""
    return 1 - _ramp(np.abs(scaled), _ORDINARY)


def _ramp(values: np.ndarray, ends: Pair) -> np.ndarray:
    """A smooth step from 0 to 1 between the ends."""
    line = np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)
    return line * line * (3 - 2 * line)


def near(gaps: Raster, box: Box) -> np.ndarray:
    """Which pixels of a box touch a gap, from a plane of the share of each that is missing."""
    return correlate(gaps, np.ones((3, 3)), box).values[0] > 0.6


def hull(*boxes: Box) -> Box:
    """The smallest box that holds all of these."""
    tops, lefts, bottoms, rights = zip(*boxes, strict=True)
    return Box(min(tops), min(lefts), max(bottoms), max(rights))


def _penalties(products: Raster) -> np.ndarray:
    regressors = math.isqrt(2 * len(products.values)) - 1
    return np.array([_PENALTIES[0]] + [_PENALTIES[1]] * (regressors - 1))


def _carrier(relation: Relation, nominal: Placement) -> Resampler | None:
    """The resampler that smooths the detail and moves it onto a band that stays, if need be."""
    shift = (0.0, 0.0) if relation.moved else relation.shift
    if not (relation.smoothing or any(shift)):
        return None
    taps, shifts = gaussian_taps(relation.smoothing), np.multiply(shift, nominal.factors).tolist()
    return Resampler(*(AxisResampler.filtering(one, 1, taps) for one in shifts))
