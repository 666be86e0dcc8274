"""Hiding undeclared padding from a job behind a mask, and showing it again in the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..core.axes import Axes, put, whole, within
from ..core.chunked import FileArray, Reader
from ..core.grid import Index
from ..core.windows import is_dask
from ..core.work import Work
from .arrange import Crop
from .job import Block, Job

#: For each channel, the value that pads it, or `None`.
Padding = tuple[np.generic | None, ...]


def masked_padding(source: Any, axes: Axes, padding: Padding) -> Any:
    """The source as a masked array, with its padding masked. A lazy one stays lazy."""
    if isinstance(source, np.ndarray):
        return _masked(source, axes, padding)
    if is_dask(source):
        chunks = {} if axes.colour is None else {axes.colour: -1}
        mask = partial(_masked_chunk, axes=axes, padding=padding)
        return source.rechunk(chunks).map_blocks(mask, meta=np.ma.MaskedArray(source._meta))
    opener = partial(_masking_reader, source, axes, padding)
    return FileArray(opener, tuple(source.shape), source.dtype, None)


def _masked(block: np.ndarray, axes: Axes, padding: Padding) -> np.ndarray:
    """Mask a block that has all colours. `padding` is that of its own channels."""
    mask = np.zeros(block.shape, bool)
    for out, planes, value in zip(axes.planes(mask), axes.planes(block), padding, strict=True):
        if value is not None:
            out[...] = (planes == value).all(axis=-3, keepdims=True)
    return np.ma.MaskedArray(block, mask)


def _masked_chunk(block: np.ndarray, axes: Axes, padding: Padding, block_info: Any) -> np.ndarray:
    if axes.channel is not None:
        padding = padding[slice(*block_info[0]["array-location"][axes.channel])]
    return _masked(block, axes, padding)


def _masking_reader(source: Any, axes: Axes, padding: Padding) -> Reader:
    def read_masked(index: Index) -> np.ndarray:
        own, all_colours = padding if axes.channel is None else padding[index[axes.channel]], index
        if axes.colour is not None:
            all_colours = put(index, axes.colour, slice(0, source.shape[axes.colour]))
        return _masked(np.asarray(source[all_colours]), axes, own)[within(index, all_colours)]

    return read_masked


@dataclass(frozen=True, eq=False, kw_only=True)
class Unmasked(Crop):
    """The result of a job on `masked_padding`, in which the padding is a plain value again."""

    padding: Padding

    @staticmethod
    def over(job: Job, padding: Padding) -> Job:
        """The job's whole result without its mask; the job itself if `padding` is empty."""
        if not padding:
            return job
        return Unmasked(
            sources=(job,),
            grid=job.grid,
            axes=job.axes,
            encoding=job.encoding,
            region=whole(job.shape),
            padding=padding,
        )

    @property
    def masked(self) -> bool:
        """False, since the padding is a plain value again."""
        return False

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """The pixels, with the padding's value, or the nearest that the type holds."""
        values, channel = blocks[0].values, self.axes.channel
        data, mask = (
            self.axes.planes(one) for one in (np.asarray(values), np.ma.getmaskarray(values))
        )
        padding = self.padding if channel is None else self.padding[index[channel]]
        for planes, hidden, value in zip(data, mask, padding, strict=True):
            if value is not None:
                planes[hidden] = max(float(value), self.encoding.limits[0])
        return np.asarray(values)

    def describe(self) -> dict[str, Any]:
        """The other job's entries, and the value that was taken for each channel's padding."""
        return super().describe() | {
            "padding": [None if value is None else value.item() for value in self.padding]
        }
