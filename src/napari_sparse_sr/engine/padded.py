"""A result on a grid that reaches beyond its source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.axes import lengths, put, within
from ..core.grid import Index
from ..core.work import Work
from ..imaging.gaps import representable
from .job import SIDE, Block, Job, Read


@dataclass(frozen=True, eq=False, kw_only=True)
class Padded(Job):
    """Another job's result within a larger grid, the rest of which is missing."""

    region: Index  # that the other job fills

    @property
    def chunks(self) -> tuple[int, ...]:
        """The other job's, or more where that is a sliver."""
        chunks = self.sources[0].chunks
        for axis in self.axes[:2]:
            if chunks[axis] == self.sources[0].shape[axis]:
                chunks = put(chunks, axis, min(self.shape[axis], max(chunks[axis], SIDE)))
        return chunks

    @property
    def _marker(self) -> Any:
        marker = representable(self.encoding.nodata, self.dtype)
        return np.nan if marker is None and self.dtype.kind == "f" else marker

    @property
    def masked(self) -> bool:
        """Whether the other job is, or else no value can mark what is missing."""
        return self.sources[0].masked or self._marker is None

    def reads(self, index: Index) -> list[Read]:
        """What the other job has of the part, if anything."""
        shared = tuple(
            slice(max(part.start, own.start), min(part.stop, own.stop))
            for part, own in zip(index, self.region, strict=True)
        )
        return [Read(self.sources[0], within(shared, self.region))] * (min(lengths(shared)) > 0)

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """That, with the rest marked."""
        result = np.full(lengths(index), self._marker or 0, self.dtype)
        if self.masked:
            result = np.ma.MaskedArray(result, True)
        for values, window in blocks:
            result[within(window, within(index, self.region))] = values
        return result
