"""Signed images that show what an enlargement did."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.axes import Axes, luma, put
from ..core.grid import Grid, Index
from ..core.work import Work
from ..engine.arrange import ByChannel, Crop, Repeat
from ..engine.channel import OneChannel
from ..engine.encoding import Encoding, float_type
from ..engine.extended import Extended
from ..engine.job import Block, Job, Read
from ..engine.remap import Remap
from ..imaging.gaps import with_nan
from .enlarge.job import LateralJob
from .guided.job import GuidedJob
from .guided.rerecorded import Rerecorded

KINDS = ("detail", "mismatch", "error")


def difference(job: Job, kind: str = "detail", reference: Any = None, result: Any = None) -> Job:
    """A float32 image of the result's shape, less its colour axis: colour is compared as luma.

    "detail" is the result less bicubic, "mismatch" the result recorded again less the input, and
    "error" the result less `reference`, which covers the whole source at the result's scale.
    `result` is the job's, if it is already in memory.
    """
    if kind not in KINDS:
        raise ValueError(f"Unknown difference {kind!r}. Use one of {', '.join(KINDS)}.")
    if kind == "mismatch":
        pair = (_recorded(job), job.source)
        return _subtract(job, *(_on_grid(job, one) for one in pair))
    other = job.bicubic() if kind == "detail" else _reference(job, reference)
    return _subtract(job, job if result is None else result, other)


@dataclass(frozen=True, eq=False, kw_only=True)
class Difference(Job):
    """One source less another of the same shape."""

    of: Encoding  # the sources'
    colour: tuple[int, int] | None  # their colour axis and its length
    block: tuple[int, ...]

    @property
    def chunks(self) -> tuple[int, ...]:
        """The chunk shape of the job that is compared."""
        return self.block

    @property
    def masked(self) -> bool:
        """False, since missing pixels are NaN."""
        return False

    def reads(self, index: Index) -> list[Read]:
        """The part's pixels in both sources, in all colours."""
        if self.colour is not None:
            axis, size = self.colour
            index = (*index[:axis], slice(0, size), *index[axis:])
        return [Read(source, index) for source in self.sources]

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Subtract the second source from the first, and take the luma of colours."""
        floats = np.result_type(np.float32, *(block.values.dtype for block in blocks))
        one, other = (with_nan(block.values, self.of.nodata, floats) for block in blocks)
        one -= other
        if self.colour is not None:
            one = luma(np.moveaxis(one, self.colour[0], 1))
        return one.astype(np.float32, copy=False)


def _subtract(job: Job, one: Any, other: Any) -> Difference:
    colour = job.axes.colour

    def grey(values: tuple) -> tuple:
        return tuple(value for axis, value in enumerate(values) if axis != colour)

    kept = grey(tuple(range(job.ndim)))
    rows, columns, _, channel = (kept.index(axis) if axis in kept else None for axis in job.axes)
    assert rows is not None and columns is not None
    return Difference(
        sources=(one, other),
        grid=Grid(*map(grey, job.grid)),
        axes=Axes(rows, columns, None, channel),
        encoding=Encoding(np.dtype(np.float32)),
        of=job.encoding,
        colour=None if colour is None else (colour, job.shape[colour]),
        block=grey(job.chunks),
    )


def _reference(job: Job, reference: Any) -> Job:
    if reference is None:
        raise ValueError(
            "The error needs a reference. Choose a high-resolution layer of the same field."
        )
    grid = Grid.of(tuple(job.source.shape), job.grid.factors)
    if tuple(reference.shape) == job.shape:
        return reference
    if tuple(reference.shape) != grid.shape:
        raise ValueError(
            f"The reference has shape {tuple(reference.shape)}. Choose one of shape {grid.shape}."
        )
    starts = (round(at * factor) for at, factor in zip(job.grid.origin, grid.factors, strict=True))
    region = tuple(slice(at, at + size) for at, size in zip(starts, job.shape, strict=True))
    return Crop(
        sources=(reference,), grid=job.grid, axes=job.axes, encoding=job.encoding, region=region
    )


def _on_grid(job: Job, coarse: Any) -> Job:
    """Values on the source's grid, repeated onto the job's."""
    encoding = job.encoding._replace(dtype=np.dtype(coarse.dtype))
    return Repeat(sources=(coarse,), grid=job.grid, axes=job.axes, encoding=encoding)


def _recorded(job: Job) -> Job:
    """The job's whole result, recorded again on its source's grid."""
    if isinstance(job, Crop | Remap | Extended):
        return _recorded(job.sources[0])
    if isinstance(job, OneChannel):
        return OneChannel.of(_recorded(job.sources[0]), job.channel)
    encoding = Encoding(float_type(job.dtype, job.source.dtype), job.encoding.nodata)
    grid = Grid.of(tuple(job.source.shape))
    if isinstance(job, ByChannel) and job.shape[job.axis] == grid.shape[job.axis]:
        return replace(
            job, sources=tuple(map(_recorded, job.sources)), grid=grid, encoding=encoding
        )
    kind: type[Job] = _ThroughOptics if isinstance(job, LateralJob) else Remap
    if isinstance(job, GuidedJob):
        kind = Rerecorded
    return kind(sources=(job,), grid=grid, axes=job.axes, encoding=encoding)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ThroughOptics(Job):
    """Enlarged planes as their model's optics would record them."""

    def reads(self, index: Index) -> list[Read]:
        source = self.sources[0]
        for axis, factor, reach in zip(
            self.axes[:2], source.model.factors, source.model.recorder.margins, strict=True
        ):
            part, margin = index[axis], -(-reach // factor)
            start, stop = max(part.start - margin, 0), min(part.stop + margin, self.shape[axis])
            index = put(index, axis, slice(start * factor, stop * factor))
        return [Read(source, index)]

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        (block, window), axes, recorder = blocks[0], self.axes[:2], self.sources[0].model.recorder
        fine = np.moveaxis(with_nan(block, self.encoding.nodata, self.dtype), axes, (-2, -1))
        gaps = np.isnan(fine)
        recorded = recorder(np.where(gaps, 0, fine))
        if gaps.any():  # record what is known, weighted to make up for what is not
            recorded /= np.maximum(recorder((~gaps).astype(fine.dtype)), 1e-6)
        rows, columns = (
            slice(index[axis].start - (at := window[axis].start // factor), index[axis].stop - at)
            for axis, factor in zip(axes, self.sources[0].model.factors, strict=True)
        )
        return np.moveaxis(recorded[..., rows, columns], (-2, -1), axes)
