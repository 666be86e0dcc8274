"""Removing noise an octave at a time, from the coarsest to the image's own pixels.

At each octave, what differs from the neighbouring planes by no more than noise is taken off. So is
what then differs by no more than noise from the coarser octave's result. That is the first
estimate, and the denoiser corrects it. Last, each plane's light is put back where it was.

Every step finds what to *remove*, which is about as large as the noise however bright the image.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from ...core.box import Box
from ...imaging.noise import Noise, inverse_noise_map
from ...imaging.raster import Raster
from .denoiser import Denoiser
from .kernels import NEAR, WIDE, noise_share, split, take_noise, without_nan
from .neighbours import BANDS, Along, bands_at
from .octaves import children, doubled, framed, half, halved, octave_noise, parents

OCTAVES = 4  # that lose noise. The next one, of bins 16 pixels wide, is kept as it is
CORRECTED = 3  # of those, the finest ones, which the denoiser sees
# Smoothing dims a faint object more than a bright one, which bends a fading curve. So as the
# neighbours lower the noise, each octave's smoothing is scaled by this power of what they left.
_SPARED = 0, 0.4, 2, 2
_TINY = np.float32(1e-30)  # one over the most noise that is believed
_SETTLED = 2  # octaves below its own at which an octave's light is put back


class Estimate(NamedTuple):
    """One octave's first estimate. Arrays are (n, h, w) over its frame."""

    values: np.ndarray
    #: (k, n, h, w): the detail that it kept, the detail that it took for noise, and then what it
    #: took of each band.
    parts: np.ndarray
    inverse_noise: np.ndarray  # once the neighbours have helped
    averaged: np.ndarray | None  # all that the neighbours showed to be noise, at any octave
    left: np.ndarray | None  # the share of the noise's deviation that they left


class Layout(NamedTuple):
    """Which pixels of each octave a box of the result depends on."""

    box: Box
    planes: list[Box]  # the whole image
    wanted: list[Box]
    frames: list[Box]  # what is read for those, which is mirrored where it leaves the image
    context: Box  # all that is read of the image itself

    @classmethod
    def of(cls, box: Box, plane: Box, halo: int) -> "Layout":
        """The layout for a denoiser's `halo`."""
        planes = [plane]
        for _ in range(OCTAVES):
            planes.append(half(planes[-1]))
        settled = _settling(box, planes)
        wanted, frames = [settled[0]], []
        for octave, whole in enumerate(planes):
            margin = 1 + NEAR + WIDE + halo * (octave < CORRECTED)
            frames.append(wanted[-1].grow(margin * (octave < OCTAVES)))
            wanted.append(parents(frames[-1], whole))
        context = frames[-1]
        for whole in planes[-2::-1]:
            context = children(context, whole)
        return cls(box, planes, wanted, frames, context)


def _settling(box: Box, planes: Sequence[Box]) -> list[Box]:
    """What is read of an octave and the next ones, to put the light back in a box of the first."""
    for plane in planes[:_SETTLED]:
        box = parents(box, plane)
    boxes = [box]
    for plane in planes[_SETTLED - 1 :: -1]:
        boxes.insert(0, children(boxes[0], plane))
    return boxes


class Pyramid:
    """Planes (n, h, w) of a layout's context at every octave. Missing pixels are NaN.

    Where planes help each other, they fill the `spans` of the axes that they lie `along`.
    """

    def __init__(
        self, planes: np.ndarray, layout: Layout, along: Sequence[Along], spans: Sequence[slice]
    ) -> None:
        self.layout, self.along, self.spans = layout, along, spans
        self.values, self.details = [], []
        fine = Raster(planes, layout.context)
        for frame, plane in zip(layout.frames[:OCTAVES], layout.planes, strict=False):
            coarse = halved(fine)
            self.values.append(framed(fine, frame))
            if along:
                smooth = framed(doubled(coarse, frame.grow(0, plane)), frame)
                self.details.append((self.values[-1] - smooth).astype(np.float32, copy=False))
            fine = coarse
        self.top = fine

    def removed(self, denoiser: Denoiser, own: slice, noise: Noise) -> np.ndarray:
        """The noise in the layout's box of some planes, or of one plane that has neighbours."""
        layout, removed = self.layout, {}
        for octave, _, result in self.ascend(denoiser, own, noise):
            if octave % _SETTLED == 0:
                values = result.box.of(self.values[octave][own], layout.frames[octave])
                removed[octave] = Raster(without_nan(values - result.values), result.box)
        middle = _settling(layout.box, layout.planes)[-1]
        allowed = _settled(removed[_SETTLED], None, middle, layout.planes[_SETTLED:])
        return _settled(removed[0], allowed, layout.box, layout.planes).values

    def ascend(
        self, denoiser: Denoiser, own: slice, noise: Noise
    ) -> Iterator[tuple[int, Estimate, Raster]]:
        """Each octave's number, its first estimate and its result, the coarsest first."""
        prior, averaged = Raster(self.top.values[own], self.top.box), None
        for octave in reversed(range(OCTAVES)):
            frame, wanted = self.layout.frames[octave], self.layout.wanted[octave]
            estimate = self._estimate(octave, own, noise, prior, averaged)
            values = wanted.of(estimate.values, frame)
            if octave < CORRECTED:
                bands = octave_noise(noise, octave).bands
                change = denoiser.correction(*estimate[:3], bands, wanted.within(frame))
                values = values + change / wanted.of(estimate.inverse_noise, frame)
            if estimate.left is not None and (power := _SPARED[octave]):
                fused = wanted.of(self.values[octave][own] - estimate.averaged, frame)
                values = values + (fused - values) * (1 - wanted.of(estimate.left, frame) ** power)
            prior = Raster(values, wanted)
            averaged = None if estimate.averaged is None else Raster(estimate.averaged, frame)
            yield octave, estimate, prior

    def _estimate(
        self,
        octave: int,
        own: slice,
        noise: Noise,
        prior: Raster,
        averaged: Raster | None,
    ) -> Estimate:
        """An octave's first estimate, from the coarser one's result and its `averaged`."""
        frame, told = self.layout.frames[octave], octave_noise(noise, octave)
        inside = frame.grow(0, self.layout.planes[octave])
        smooth, values = framed(doubled(prior, inside), frame), self.values[octave][own]
        inverse_noise = inverse_noise_map(smooth, told.noise).clip(_TINY)
        parts = np.empty((2 + BANDS * bool(self.along), *values.shape), np.float32)
        total = left = None
        if self.along:
            bands = bands_at(self.along, self.spans, own.start, octave)
            split(self.details[octave], own.start, bands, parts[2:, 0])
            variances = told.detail * bands.covariance.diagonal()[1:]
            shares = list(map(noise_share, parts[2:], repeat(inverse_noise), variances))
            left = take_noise(parts[2:], np.concatenate(shares), bands.covariance)
            inverse_noise /= left
            total = parts[2] + parts[3] + parts[4]
            if averaged is not None:
                coarse = parents(frame, self.layout.planes[octave])
                total += framed(doubled(Raster(averaged.part(coarse), coarse), inside), frame)
            values = values - total
        kept, taken = parts[:2]
        np.subtract(values, smooth, out=kept, casting="same_kind")
        np.multiply(kept, noise_share(kept, inverse_noise, told.detail, True), out=taken)
        kept -= taken
        return Estimate(values - taken, parts, inverse_noise, total, left)


def _settled(removed: Raster, allowed: Raster | None, box: Box, planes: Sequence[Box]) -> Raster:
    """A box of what is removed from an octave, changed to take only the light that is `allowed`."""
    boxes, excess = _settling(box, planes), removed
    for needed in boxes[:-1]:
        excess = halved(Raster(excess.part(needed), needed))
    excess = Raster(excess.part(boxes[-1]) - (0 if allowed is None else allowed.values), boxes[-1])
    excess = doubled(doubled(excess, parents(box, planes[0])), box)
    return Raster(removed.part(box) - excess.values, box)
