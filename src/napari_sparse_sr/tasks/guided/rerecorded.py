"""A guided result as its bands would record it, through the blur and shift that were measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.axes import lengths, within
from ...core.grid import Index
from ...core.windows import with_box
from ...core.work import SERIAL, Work
from ...engine.job import Block, Job, Read
from ...engine.stream import block_indices, gather
from ...imaging.recording import Recorder
from .equations import Scaling, hull
from .windows import RawPlanes, as_planes


@dataclass(frozen=True, eq=False, kw_only=True)
class Rerecorded(Job):
    """A `GuidedJob`'s result as floats on the bands' own grid, with any values in their gaps."""

    @property
    def chunks(self) -> tuple[int, ...]:
        """The shape of the bands' pixels under one chunk of the guided job."""
        guided = self.sources[0]
        sizes = zip(guided.chunks, guided.grid.factors, strict=True)
        return tuple(max(int(size / factor), 1) for size, factor in sizes)

    def _recordings(self, index: Index) -> list[Recorder]:
        nominal = self.sources[0].overlap.placement
        return [
            nominal.recorder() if one is None else one.placed(nominal).recorder(one.optics)
            for one in self.sources[0].relations_of(index)
        ]

    def reads(self, index: Index) -> list[Read]:
        """The guided pixels that the part's blurs reach."""
        guided, box = self.sources[0], self.axes.box(index)
        wanted = hull(*(one.needs(box) for one in self._recordings(index)))
        return [Read(guided, with_box(index, self.axes, guided.overlap.guide.reads(wanted)))]

    def compute_at_once(self, index: Index, work: Work = SERIAL) -> np.ndarray:
        """The part under `index`, a frame at a time."""
        return gather(super().compute_at_once, index, block_indices(index, self.chunks), work)

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Record each plane through its own blur and shift."""
        guided, box, recordings = self.sources[0], self.axes.box(index), self._recordings(index)
        wanted = hull(*(one.needs(box) for one in recordings))
        result = np.empty(lengths(index), self.dtype)
        raw = RawPlanes.of(blocks[0].values, self.axes, guided.overlap.nodata)
        relations = guided.relations_of(index)
        for plane, (recording, relation) in enumerate(zip(recordings, relations, strict=True)):
            scaling = Scaling(0, 1) if relation is None else relation.scaling
            fine = guided.overlap.guide.window(raw.pick([plane]), [scaling], wanted)[0]
            out = as_planes(result[within(guided.plane_index(index, plane), index)], self.axes)
            out[...] = scaling.undo(recording.part(fine, box).values, self.dtype)
        return result
