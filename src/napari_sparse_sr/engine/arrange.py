"""Jobs that make no new value: a crop, a choice for each channel, and repeated pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from ..core.axes import lengths, put, whole
from ..core.grid import Grid, Index
from ..core.windows import joined
from ..core.work import SERIAL, Work
from ..imaging.gaps import find_missing
from .encoding import Encoding
from .job import Block, Job, Read


@dataclass(frozen=True, eq=False, kw_only=True)
class Crop(Job):
    """A part of another job's result."""

    region: Index

    @staticmethod
    def of(job: Job, region: Index) -> Job:
        """The part of a job under an index of its result, with its notes and its calibration."""
        if region == whole(job.shape):
            return job
        return Crop(
            sources=(job,),
            grid=job.grid.part(region),
            axes=job.axes,
            encoding=job.encoding,
            calibration=job.calibration and job.calibration.on(Grid.of(job.shape).part(region)),
            notes=job.notes,
            region=region,
        )

    @staticmethod
    def covering(job: Job, region: Index) -> Job:
        """The part of a job that overlaps some of its source's pixels."""
        return Crop.of(job, tuple(job.grid.covering(*along) for along in enumerate(region)))

    @property
    def chunks(self) -> tuple[int, ...]:
        """The chunk shape of the job that is cropped."""
        other = self.sources[0]
        return tuple(map(min, other.chunks, self.shape)) if isinstance(other, Job) else self.shape

    def reads(self, index: Index) -> list[Read]:
        """The part's pixels, at their place in the uncropped job."""
        moved = tuple(
            slice(part.start + at.start, part.stop + at.start)
            for part, at in zip(index, self.region, strict=True)
        )
        return [Read(self.sources[0], moved)]

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Pass on the pixels that were read."""
        return blocks[0].values

    def compute(self, work: Work = SERIAL, index: Index | None = None) -> np.ndarray:
        """The part under `index`, which the other job shares out among the threads."""
        return self.compute_at_once(index or whole(self.shape), work)


@dataclass(frozen=True, eq=False, kw_only=True)
class ByChannel(Job):
    """A result whose channels come from several sources on one grid."""

    axis: int
    picks: tuple[tuple[int, int], ...]  # for each channel: which source, and which channel of it

    @staticmethod
    def of(jobs: Sequence[Job], axis: int | None) -> Job:
        """Channel c of `jobs[c]`, for each c. All the jobs have the same grid and encoding."""
        distinct = list(dict.fromkeys(jobs))
        first = distinct[0]
        if len(distinct) == 1 or axis is None:
            return first
        return ByChannel(
            sources=tuple(distinct),
            grid=first.grid,
            axes=first.axes,
            encoding=first.encoding,
            axis=axis,
            picks=tuple((distinct.index(job), channel) for channel, job in enumerate(jobs)),
        )

    @property
    def chunks(self) -> tuple[int, ...]:
        """One channel of the chunk that is largest among the sources'."""
        own = [source.chunks for source in self.sources if isinstance(source, Job)]
        return put(max(own or [super().chunks], key=np.prod), self.axis, 1)

    def reads(self, index: Index) -> list[Read]:
        """Each run of neighbouring channels from its source."""
        reads = []
        picks = enumerate(self.picks[index[self.axis]])
        for (source, _), run in groupby(picks, lambda pick: (pick[1][0], pick[1][1] - pick[0])):
            channels = [channel for _, (_, channel) in run]
            window = put(index, self.axis, slice(channels[0], channels[-1] + 1))
            reads.append(Read(self.sources[source], window))
        return reads

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Join the channels that were read, in the result's type."""
        parts = [recoded(block.values, self.encoding) for block in blocks]
        return parts[0] if len(parts) == 1 else joined(parts, self.axis)

    def describe(self) -> dict[str, Any]:
        """What all channels have in common, and under "channels" what each has of its own."""
        each = [one.describe() if isinstance(one, Job) else {} for one in self.sources]
        learned = [one for one in each if "method" in one] or each
        shared = {k: v for k, v in learned[0].items() if all(one.get(k) == v for one in learned)}
        own = [{k: v for k, v in one.items() if k not in shared} for one in each]
        return shared | {"channels": [own[source] for source, _ in self.picks]}


@dataclass(frozen=True, eq=False, kw_only=True)
class Repeat(Job):
    """Each pixel takes the value of the source pixel under its centre, as classes must."""

    def _nearest(self, index: Index) -> list[np.ndarray]:
        return [
            self.grid.nearest(axis, part).clip(0, size - 1)
            for axis, (part, size) in enumerate(zip(index, self.sources[0].shape, strict=True))
        ]

    def reads(self, index: Index) -> list[Read]:
        """The pixels under the part."""
        window = tuple(slice(int(at[0]), int(at[-1]) + 1) for at in self._nearest(index))
        return [Read(self.sources[0], window)]

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Repeat the pixels that were read."""
        values, window = blocks[0]
        values = recoded(values, self.encoding).copy()
        for axis, nearest in reversed(list(enumerate(self._nearest(index)))):
            if len(nearest) != lengths(window)[axis] or self.grid.factors[axis] < 1:
                values = values.take(nearest - window[axis].start, axis)
        return values

    def describe(self) -> dict[str, Any]:
        """The record, which says that the values are repeated."""
        return {"repeated": True}


def recoded(values: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Convert values to the encoding's type, and refuse any that would change."""
    dtype = encoding.dtype
    if values.dtype == dtype:
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        stored = values.astype(dtype)
        changed = np.asarray(stored).astype(values.dtype) != np.asarray(values)
        changed |= (np.asarray(stored) < 0) != (np.asarray(values) < 0)
    if (missing := find_missing(values, encoding.nodata)) is not None:
        changed[missing] = False
    encoding.mark_missing(np.asarray(stored), values)
    if changed.any():
        raise ValueError(
            f"The image has the value {np.asarray(values)[changed][0]}, which {dtype} cannot hold. "
            "Leave out dtype, or give a wider one."
        )
    return stored
