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
class Extended(Job):
    """Another job's result within a larger grid, the rest of which is missing."""

    region: Index  # that the other job fills

    @property
    def chunks(self) -> tuple[int, ...]:
        """The inner job's chunk shape, enlarged along an axis where that job is a sliver."""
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
        """True if the inner job is masked, or if no value can mark what is missing."""
        return self.sources[0].masked or self._marker is None

    def reads(self, index: Index) -> list[Read]:
        """The inner job's pixels that lie in the part, if there are any."""
        shared = tuple(
            slice(max(part.start, own.start), min(part.stop, own.stop))
            for part, own in zip(index, self.region, strict=True)
        )
        return [Read(self.sources[0], within(shared, self.region))] * (min(lengths(shared)) > 0)

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Place the inner job's pixels in the part, and mark the rest as missing."""
        result = np.full(lengths(index), self._marker or 0, self.dtype)
        if self.masked:
            result = np.ma.MaskedArray(result, True)
        for values, window in blocks:
            result[within(window, within(index, self.region))] = values
        return result
