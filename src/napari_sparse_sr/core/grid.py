"""Where a result's pixels lie among its source's."""

import math
from typing import NamedTuple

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

    def under(self, axis: int, part: slice) -> slice:
        """The source pixels that a span of the grid overlaps, whether or not they all exist."""
        start, stop = (
            round(self.origin[axis] + at / self.factors[axis], 6) for at in (part.start, part.stop)
        )
        return slice(math.floor(start), math.ceil(stop))
