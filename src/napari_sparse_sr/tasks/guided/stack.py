"""One stack from the copied sharp bands and the guided jobs of the coarser ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.axes import put
from ...core.grid import Index
from ...core.windows import stacked
from ...core.work import Work
from ...engine.arrange import ByChannel, recoded
from ...engine.job import Block, Job, Read

_SIDE = 1024  # of a chunk


@dataclass(frozen=True, eq=False, kw_only=True)
class BandStack(ByChannel):
    """All channels in each chunk, and each source's made together, since they share a guide."""

    @property
    def chunks(self) -> tuple[int, ...]:
        return self.shape[0], min(self.shape[1], _SIDE), min(self.shape[2], _SIDE)

    @property
    def masked(self) -> bool:
        return any(isinstance(source, Job) and source.masked for source in self.sources)

    def _spans(self, index: Index) -> dict[int, slice]:
        """The channels that a part takes from each source."""
        taken: dict[int, list[int]] = {}
        for source, channel in self.picks[index[0]]:
            taken.setdefault(source, []).append(channel)
        return {source: slice(min(found), max(found) + 1) for source, found in taken.items()}

    def reads(self, index: Index) -> list[Read]:
        spans = self._spans(index).items()
        return [Read(self.sources[source], put(index, 0, span)) for source, span in spans]

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        by_source = dict(zip(self._spans(index), blocks, strict=True))
        picked = ((by_source[source], channel) for source, channel in self.picks[index[0]])
        planes = [values[channel - window[0].start] for (values, window), channel in picked]
        return stacked([recoded(plane, self.encoding) for plane in planes])
