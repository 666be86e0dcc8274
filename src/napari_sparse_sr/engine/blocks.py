"""A job's result in blocks that suit a file, from this machine's threads or from a cluster."""

import math
import pickle
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.axes import whole
from ..core.grid import Index
from ..core.windows import is_dask
from ..core.work import Work
from .job import Job
from .stream import block_indices, stream_parts

_MOST_PIXELS = 2**23  # in a block, unless two of the job's chunks or the file's unit have more
PATIENCE = 60  # seconds for which a cluster may have no worker


def job_blocks(
    job: Job, work: Work, client: Any, unit: tuple[int, ...]
) -> Iterator[tuple[Index, np.ndarray]]:
    """All of the result, in blocks that are whole multiples of `unit`, each with its index.

    `client` is a dask.distributed client, or `None` to compute here.
    """
    indices = block_indices(whole(job.shape), block_shape(job, unit))
    if client is None:
        return stream_parts(lambda index, inner: job.compute(inner, index), indices, work)
    return _from_cluster(job, indices, client, work)


def block_shape(job: Job, unit: tuple[int, ...]) -> tuple[int, ...]:
    """The multiple of `unit` that is nearest to the job's chunk, in bounded memory."""
    counts = [max(round(size / step), 1) for size, step in zip(job.chunks, unit, strict=True)]
    if (colour := job.axes.colour) is not None:
        counts[colour] = -(-job.shape[colour] // unit[colour])
    most = max(_MOST_PIXELS, 2 * math.prod(job.chunks))

    def shape() -> tuple[int, ...]:
        return tuple(
            min(n * step, end) for n, step, end in zip(counts, unit, job.shape, strict=True)
        )

    while math.prod(shape()) > most:
        free = [axis for axis, count in enumerate(counts) if count > 1 and axis != colour]
        if not free:
            break
        counts[max(free, key=shape().__getitem__)] //= 2
    return shape()


class _ReadInPlace:
    """A dask array that a worker reads by itself, and not through the cluster that it serves."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.chunks = array.chunksize

    def __getitem__(self, index: Index) -> np.ndarray:
        return self.array[index].compute(scheduler="synchronous")


def _compute(job: Job, index: Index) -> np.ndarray:
    return job.compute(index=index)


def _from_cluster(
    job: Job, indices: list[Index], client: Any, work: Work
) -> Iterator[tuple[Index, np.ndarray]]:
    import cloudpickle

    # The job, with its fitted models, is a task's result. Scattered data would be lost with its
    # last worker, but the scheduler keeps a task, and runs it again on a worker that is left.
    portable = job.with_arrays(lambda array: _ReadInPlace(array) if is_dask(array) else array)
    sent = client.submit(pickle.loads, cloudpickle.dumps(portable), pure=False)
    pending: deque[Any] = deque()
    try:
        for at, index in enumerate(indices):
            ahead = 2 * max(sum(client.nthreads().values()), 1)
            for later in indices[at + len(pending) : at + ahead]:
                pending.append(client.submit(_compute, sent, later, pure=False))
            yield index, _result(pending.popleft(), client, work)
            work.report((at + 1) / len(indices), "Enlarging")
    finally:
        for future in (*pending, sent):
            future.release()


def _result(future: Any, client: Any, work: Work) -> np.ndarray:
    """Wait for a task while there is a worker, or hope of one, and the user has not cancelled."""
    staffed = time.monotonic()
    while True:
        error = None
        with suppress(TimeoutError):
            if (error := future.exception(timeout=0.5)) is None:
                return future.result(timeout=PATIENCE)  # its worker may leave before it is fetched
        if error is not None:
            raise error
        work.check()
        if client.nthreads():
            staffed = time.monotonic()
        elif time.monotonic() - staffed > PATIENCE:
            raise OSError(f"The cluster has had no worker for {PATIENCE} s. Start one, and retry.")
