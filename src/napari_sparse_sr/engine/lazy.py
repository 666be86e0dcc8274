"""A job as a dask graph: one single-threaded task a chunk, and the model as one shared key."""

import itertools
import math
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from ..core.axes import spans
from ..methods.model import Model
from .job import Job, run_part
from .survey import is_dask
from .tile import Recipe

_SIDE = 512  # of a chunk, in input pixels; half that where there would be too few to share out
_FEW = 8


def default_chunks(job: Job) -> tuple[int, ...]:
    """Output chunks of one plane each, or of several frames where planes are small."""
    axes, shape = job.recipe.axes, job.shape
    chunks, side = [1] * len(shape), _SIDE * job.model.scale
    if math.prod(shape) < _FEW * side**2:
        side //= 2
    for axis in axes[:2]:
        chunks[axis] = min(shape[axis], side)
    if axes.colour is not None:
        chunks[axes.colour] = shape[axes.colour]
    if stacks := [axis for axis in range(len(shape)) if axis not in axes]:
        longest = max(stacks, key=shape.__getitem__)
        fitting = side**2 // (chunks[axes.rows] * chunks[axes.columns])
        own = getattr(job.source, "chunksize", None) or getattr(job.source, "chunks", None) or shape
        chunks[longest] = min(fitting, own[longest], shape[longest])
    return tuple(chunks)


def _task(block: Any, model: Model, recipe: Recipe, place: "_Place") -> np.ndarray:
    held, under, inner = place.slices
    part = block[held] if place.reads else block
    return run_part(np.asanyarray(part), model, recipe, held, under)[inner]


class _Place:
    """A task's slices, wrapped so that dask does not search them for keys."""

    def __init__(self, slices: Any, reads: bool) -> None:
        self.slices, self.reads = tuple(slices), reads


def _overlapping(source: da.Array, held: list[list[slice]]) -> da.Array:
    """An array whose chunks are the given, overlapping parts of the source."""
    for axis, parts in enumerate(held):
        if sum(p.stop - p.start for p in parts) == parts[-1].stop - parts[0].start:
            part = source[(slice(None),) * axis + (slice(parts[0].start, parts[-1].stop),)]
            source = part.rechunk({axis: tuple(p.stop - p.start for p in parts)})
        else:
            pieces = [source[(slice(None),) * axis + (p,)].rechunk({axis: -1}) for p in parts]
            source = da.concatenate(pieces, axis)
    return source


def to_dask(job: Job, chunks: Sequence[int] | None = None, model: Any = None) -> da.Array:
    """The job's result, lazily. `model` may be the job's model as a future on a cluster."""
    cuts = [
        spans(0, size, chunk)
        for size, chunk in zip(job.shape, chunks or default_chunks(job), strict=True)
    ]
    ndim = len(cuts)
    along = []  # for each axis and chunk: the input held, the input enlarged, the part kept
    for axis, parts in enumerate(cuts):
        located = [job.locate((part,) * ndim) for part in parts]
        along.append(
            [
                (job.with_context(axis, under[axis]), under[axis], inner[axis])
                for under, inner in located
            ]
        )
    shared = [
        dask.delayed(item, traverse=False)
        for item in (job.model if model is None else model, job.recipe)
    ]
    reads = not is_dask(job.source)  # each task then reads its own window, and waits for no other
    if reads:
        source = dask.delayed(job.source, traverse=False)
    else:
        source = _overlapping(job.source, [[held for held, _, _ in parts] for parts in along])
    name = f"upscale-{uuid.uuid4().hex}"
    layer: dict[Any, Any] = {}
    for place in itertools.product(*(range(len(parts)) for parts in cuts)):
        slices = zip(*(parts[at] for parts, at in zip(along, place, strict=True)), strict=True)
        block = source.key if reads else (source.name, *place)
        layer[name, *place] = (_task, block, shared[0].key, shared[1].key, _Place(slices, reads))
    graph = HighLevelGraph.from_collections(name, layer, [source, *shared])
    sizes = tuple(tuple(part.stop - part.start for part in parts) for parts in cuts)
    meta = np.empty((0,) * ndim, job.dtype)
    masked = isinstance(getattr(job.source, "_meta", job.source), np.ma.MaskedArray)
    return da.Array(graph, name, sizes, meta=np.ma.MaskedArray(meta) if masked else meta)


def from_parts(
    compute: Callable[[tuple[slice, ...]], np.ndarray],
    shape: Sequence[int],
    chunks: Sequence[int],
    dtype: Any,
) -> da.Array:
    """A lazy array whose chunks are `compute(index)`."""

    def chunk(block_info: Any = None) -> np.ndarray:
        return compute(tuple(slice(*ends) for ends in block_info[None]["array-location"]))

    sizes = da.core.normalize_chunks(tuple(chunks), tuple(shape))
    meta = np.empty((0,) * len(shape), dtype)
    return da.map_blocks(
        chunk, chunks=sizes, dtype=dtype, meta=meta, name=f"part-{uuid.uuid4().hex}"
    )
