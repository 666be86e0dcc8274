"""One channel of a job that must see all its channels together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.axes import Axes
from ..core.calibration import Calibration
from ..core.grid import Grid, Index
from ..core.work import Work
from .job import Block, Job, Read


@dataclass(frozen=True, eq=False, kw_only=True)
class OneChannel(Job):
    """A channel of another job's result, without the channel axis, which is that job's first."""

    channel: int

    @staticmethod
    def of(job: Job, channel: int, calibration: Calibration | None = None) -> "OneChannel":
        """One channel of a job, with the job's notes."""
        return OneChannel(
            sources=(job,),
            grid=Grid(job.grid.shape[1:], job.grid.factors[1:], job.grid.origin[1:]),
            axes=Axes(job.axes.rows - 1, job.axes.columns - 1),
            encoding=job.encoding,
            calibration=calibration,
            notes=job.notes,
            channel=channel,
        )

    @property
    def chunks(self) -> tuple[int, ...]:
        """The chunk shape of the whole job, without its channel axis."""
        return self.sources[0].chunks[1:]

    @property
    def source(self) -> Any:
        """The same channel of the other job's source."""
        return self.sources[0].source[self.channel]

    def reads(self, index: Index) -> list[Read]:
        """The same pixels of the other job."""
        return [Read(self.sources[0], (slice(self.channel, self.channel + 1), *index))]

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Drop the channel axis from the pixels that were read."""
        return blocks[0].values[0]
