"""Windows of the bands and of the guide, as the guided equations take them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.axes import Axes, has_alpha, put, whole
from ...core.box import Box
from ...core.grid import Index
from ...core.windows import with_box
from ...imaging.gaps import fill, find_missing
from ...imaging.raster import Raster, cut
from ...measure.placement import Placement
from .equations import Scaling

_DEPTH = 6  # coarse pixels into a gap, beyond which no filled value matters to a valid one


class RawPlanes(NamedTuple):
    """Planes (n, h, w) as they were read, and which of their pixels mean nothing."""

    values: np.ndarray
    missing: np.ndarray

    @classmethod
    def of(cls, block: np.ndarray, axes: Axes, nodata: float | None) -> "RawPlanes":
        """From a block of one frame. The colour under a transparent pixel means nothing."""
        found = find_missing(block, nodata)
        values, missing = (
            as_planes(array, axes)
            for array in (
                np.asarray(block),
                np.zeros(block.shape, bool) if found is None else found,
            )
        )
        if alphas := alpha_planes(block.shape, axes):
            missing = missing | (values[alphas] <= 0).repeat(len(values) // len(alphas), 0)
        return cls(values, missing)

    def pick(self, chosen: Sequence[int]) -> "RawPlanes":
        """Some of the planes, in rising order."""
        if len(chosen) == len(self.values):
            return self
        return RawPlanes(self.values[list(chosen)], self.missing[list(chosen)])


def as_planes(block: np.ndarray, axes: Axes) -> np.ndarray:
    """A block as (n, h, w), with the colours of each channel in turn."""
    last = [axis for axis in (axes.colour, axes.rows, axes.columns) if axis is not None]
    moved = np.moveaxis(block, last, range(-len(last), 0))
    return moved.reshape(-1, *moved.shape[-2:])


def alpha_planes(shape: Sequence[int], axes: Axes) -> list[int]:
    """Which of `as_planes` are alpha, for one frame of this shape."""
    if axes.colour is None or not has_alpha(colours := shape[axes.colour]):
        return []
    count = math.prod(size for axis, size in enumerate(shape) if axis not in axes[:2])
    return list(range(colours - 1, count, colours))


class Domain(NamedTuple):
    """The part of an image that is used. It is mirrored at its edges, and its gaps are filled."""

    box: Box
    factor: float = 1  # its pixels across one of the bands'

    @property
    def depth(self) -> int:
        """The distance, in its own pixels, over which gaps are filled."""
        return math.ceil(_DEPTH * self.factor)

    def reads(self, wanted: Box) -> Box:
        """The pixels that `window` needs for a box, which may reach outside the domain."""
        top, bottom = _folded(wanted.top, wanted.bottom, self.box.top, self.box.bottom)
        left, right = _folded(wanted.left, wanted.right, self.box.left, self.box.right)
        return Box(top, left, bottom, right).grow(self.depth, self.box)

    def window(
        self, raw: RawPlanes, scalings: Sequence[Scaling], wanted: Box
    ) -> tuple[Raster, Raster | None]:
        """From planes that hold `reads(wanted)`: their scaled values, and 1 in any one's gaps."""
        values = np.empty(raw.values.shape, np.float32)
        for plane, scaling, out in zip(raw.values, scalings, values, strict=True):
            scaling.apply(plane, out)
        if not raw.missing.any():
            return self._extend(values, wanted), None
        fill(values, raw.missing, self.depth)
        gaps = np.asarray(raw.missing.any(0, keepdims=True), np.float32)
        return self._extend(values, wanted), self._extend(gaps, wanted)

    def _extend(self, values: np.ndarray, wanted: Box) -> Raster:
        extent = self.reads(wanted)
        if wanted.grow(0, extent) == wanted:
            return Raster(values, extent)
        out = np.empty((len(values), *wanted.shape), np.float32)
        return Raster(cut(values, *wanted.corner_in(extent), out), wanted)


def _folded(start: int, stop: int, first: int, end: int) -> tuple[int, int]:
    """The span of `first:end` that mirroring it over `start:stop` draws on."""
    return max(min(start, 2 * end - stop), first), min(max(stop, 2 * first - start), end)


class GuideLayout(NamedTuple):
    """One of the arrays that make up a guide. Every plane of one of its frames is a guide band."""

    shape: tuple[int, ...]
    axes: Axes
    nodata: float | None
    #: Each axis that follows one of the bands', that one, and the guide's frame for each of theirs.
    frames: tuple[tuple[int, int, Sequence[int]], ...]


class Overlap(NamedTuple):
    """Where bands and a guide overlap, and how to read both there.

    Boxes of the bands count from their corner, and boxes of the guide from the overlap's.
    """

    axes: Axes  # of the bands
    nodata: float | None
    placement: Placement  # of the overlap among the bands' pixels
    bands: Domain
    guide: Domain
    corner: tuple[int, int]  # of the overlap in the guide
    layouts: tuple[GuideLayout, ...]
    dates: tuple[int, ...]  # the bands' axes along which each frame was recorded on its own
    margin: int = 0  # of the bands' pixels, around each window that is learned from

    def date_of(self, index: Index) -> tuple[int, ...]:
        """Where a part of one frame lies along `dates`."""
        return tuple(index[axis].start for axis in self.dates)

    def band_index(self, index: Index, wanted: Box) -> Index:
        """What to read of the bands for a box, in the frames and channels of `index`."""
        return with_box(index, self.axes, self.bands.reads(wanted))

    def guide_indices(self, index: Index, wanted: Box) -> list[Index]:
        """What to read of each of the guide's arrays for a box, in the frame of `index`."""
        box = self.guide.reads(wanted).within(Box(-self.corner[0], -self.corner[1], 0, 0))
        indices = []
        for layout in self.layouts:
            own = with_box(whole(layout.shape), layout.axes, box)
            for axis, followed, partners in layout.frames:
                at = partners[index[followed].start]
                own = put(own, axis, slice(at, at + 1))
            indices.append(own)
        return indices

    def raw_guide(self, blocks: Sequence[np.ndarray]) -> RawPlanes:
        """The guide's bands, less alpha, from a block of each of its arrays."""
        parts = []
        for block, layout in zip(blocks, self.layouts, strict=True):
            raw = RawPlanes.of(block, layout.axes, layout.nodata)
            alphas = alpha_planes(block.shape, layout.axes)
            parts.append(raw.pick([at for at in range(len(raw.values)) if at not in alphas]))
        return (
            parts[0]
            if len(parts) == 1
            else RawPlanes(*map(np.concatenate, zip(*parts, strict=True)))
        )
