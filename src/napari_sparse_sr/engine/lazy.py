"""A job as a dask graph: one single-threaded task a chunk, and the job as one shared key."""

import itertools
import operator
import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from ..core.axes import lengths, spans, within
from ..core.grid import Index
from ..core.windows import is_dask
from .job import Job, Read, is_masked


class _Absent(NamedTuple):
    """What stands for a dask array in the job that is sent, so that its graph is not sent too."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]
    masked: bool


class _Pieces:
    """The parts of a dask array that one task was given, sliced as if they were the whole."""

    def __init__(self, absent: _Absent, pieces: list[tuple[Index, np.ndarray]]) -> None:
        _, self.shape, self.dtype, self.chunks, self.masked = absent
        self.pieces = pieces

    def __getitem__(self, index: Index) -> np.ndarray:
        out = None
        for extent, values in self.pieces:
            if (shared := _overlap(index, extent)) == index:
                return values[within(index, extent)]
            if shared is not None:
                out = np.empty_like(values, shape=lengths(index)) if out is None else out
                out[within(shared, index)] = values[within(shared, extent)]
        assert out is not None
        return out


class _Part:
    """A task's index and where its pieces lie, wrapped so that dask does not search them."""

    def __init__(self, index: Index, places: list[tuple[str, Index]]) -> None:
        self.index, self.places = index, places


def _overlap(one: Index, other: Index) -> Index | None:
    shared = tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(one, other, strict=True)
    )
    return shared if min(lengths(shared)) > 0 else None


def _task(job: Job, part: _Part, *pieces: np.ndarray) -> np.ndarray:
    def present(array: Any) -> Any:
        if not isinstance(array, _Absent):
            return array
        placed = zip(part.places, pieces, strict=True)
        return _Pieces(array, [(at, values) for (name, at), values in placed if name == array.name])

    return (job.with_arrays(present) if pieces else job).compute(index=part.index)


def _absent(array: Any) -> Any:
    if not is_dask(array):
        return array
    return _Absent(array.name, array.shape, array.dtype, array.chunksize, is_masked(array))


def _dask_reads(job: Job, index: Index) -> Iterator[Read]:
    """The windows of dask arrays that a part depends on, however indirectly."""
    for source, window in job.reads(index):
        if isinstance(source, Job):
            yield from _dask_reads(source, window)
        elif is_dask(source):
            yield Read(source, window)


def _chunks_under(edges: list[list[int]], window: Index) -> Iterator[tuple[tuple, Index]]:
    """The place and the index of each chunk that a window touches."""
    ranges = [
        range(bisect_right(along, part.start) - 1, bisect_left(along, part.stop))
        for along, part in zip(edges, window, strict=True)
    ]
    for place in itertools.product(*ranges):
        yield place, tuple(slice(e[at], e[at + 1]) for e, at in zip(edges, place, strict=True))


def to_dask(job: Job, chunks: Sequence[int] | None = None) -> da.Array:
    """The job's result, lazily.

    A task is handed its pieces of each source that is a dask array. Any other source it reads
    for itself, and so waits for no other task.
    """
    cuts = [
        spans(0, size, step) for size, step in zip(job.shape, chunks or job.chunks, strict=True)
    ]
    name = f"upscale-{uuid.uuid4().hex}"
    arrays = {s.name: s for one in job.chain() for s in one.sources if is_dask(s)}
    edges = {
        key: [[0, *itertools.accumulate(sizes)] for sizes in array.chunks]
        for key, array in arrays.items()
    }
    shared = dask.delayed(job.with_arrays(_absent), name=f"job-{name}", traverse=False)
    layer: dict[Any, Any] = {}
    places = itertools.product(*(range(len(parts)) for parts in cuts))
    for place, index in zip(places, itertools.product(*cuts), strict=True):
        keys, extent = [], []
        for source, window in _dask_reads(job, index) if arrays else ():
            for at, chunk in _chunks_under(edges[source.name], window):
                if (piece := _overlap(window, chunk)) is None:  # a chunk with no pixels
                    continue
                key = (source.name, *at)
                if piece != chunk:  # cut where the chunk is, so that only the piece travels
                    cut = (f"piece-{name}", len(layer))
                    layer[cut] = (operator.getitem, key, within(piece, chunk))
                    key = cut
                keys.append(key)
                extent.append((source.name, piece))
        layer[name, *place] = (_task, shared.key, _Part(index, extent), *keys)
    graph = HighLevelGraph.from_collections(name, layer, [shared, *arrays.values()])
    sizes = tuple(lengths(tuple(parts)) for parts in cuts)
    meta = np.empty((0,) * job.ndim, job.dtype)
    return da.Array(graph, name, sizes, meta=np.ma.MaskedArray(meta) if job.masked else meta)
