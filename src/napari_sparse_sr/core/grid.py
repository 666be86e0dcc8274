"""Where a result's pixels lie among its source's."""

import math
from typing import NamedTuple

import numpy as np

Index = tuple[slice, ...]


class Grid(NamedTuple):
    """A result's pixels, with one entry for each of the source's axes.

    Along an axis, pixel j has its centre at source position `origin + (j + 0.5) / factor - 0.5`.
    """

    shape: tuple[int, ...]
    factors: tuple[float, ...]  # result pixels to a source pixel; 1 where an axis is carried
    origin: tuple[float, ...]  # the first pixel's outer edge, in source pixels from the source's

    @classmethod
    def over(cls, region: Index, factors: tuple[float, ...]) -> "Grid":
        """The grid that covers a region of the source. A size that is not whole is rounded up."""
        sizes = (
            math.ceil(round((part.stop - part.start) * factor, 6))
            for part, factor in zip(region, factors, strict=True)
        )
        return cls(tuple(sizes), factors, tuple(part.start for part in region))

    @classmethod
    def of(cls, shape: tuple[int, ...], factors: tuple[float, ...] | None = None) -> "Grid":
        """The grid that covers a source, by default its own. A size is rounded up."""
        own = cls(tuple(shape), (1,) * len(shape), (0,) * len(shape))
        if factors is None:
            return own
        sizes = (math.ceil(round(n * factor, 6)) for n, factor in zip(shape, factors, strict=True))
        return cls(tuple(sizes), factors, own.origin)

    def part(self, index: Index) -> "Grid":
        """The grid of some of these pixels."""
        origin = (
            at + part.start / factor
            for at, part, factor in zip(self.origin, index, self.factors, strict=True)
        )
        return Grid(tuple(part.stop - part.start for part in index), self.factors, tuple(origin))

    def split(self, factors: tuple[int, ...]) -> "Grid":
        """The grid with each pixel split into a whole number along each axis."""
        return Grid(
            tuple(size * more for size, more in zip(self.shape, factors, strict=True)),
            tuple(own * more for own, more in zip(self.factors, factors, strict=True)),
            self.origin,
        )

    def centres(self, axis: int, part: slice) -> np.ndarray:
        """Where pixels have their centres, in source pixels from the source's outer edge."""
        return self.origin[axis] + (np.arange(part.start, part.stop) + 0.5) / self.factors[axis]

    def nearest(self, axis: int, part: slice) -> np.ndarray:
        """The source pixel under each centre, whether or not it exists."""
        return np.floor(self.centres(axis, part).round(6)).astype(np.intp)

    def covering(self, axis: int, part: slice) -> slice:
        """The grid's pixels that overlap a span of the source."""
        start, stop = (
            round((at - self.origin[axis]) * self.factors[axis], 6)
            for at in (part.start, part.stop)
        )
        return slice(max(math.floor(start), 0), min(math.ceil(stop), self.shape[axis]))

    def under(self, axis: int, part: slice) -> slice:
        """The source pixels that a span of the grid overlaps, whether or not they all exist."""
        start, stop = (
            round(self.origin[axis] + at / self.factors[axis], 6) for at in (part.start, part.stop)
        )
        return slice(math.floor(start), math.ceil(stop))
