"""A result as a stream of blocks in bounded memory, from threads or from a cluster."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.axes import spans
from ..core.work import Work
from .job import Job

Index = tuple[slice, ...]


def block_indices(shape: tuple[int, ...], block: tuple[int, ...]) -> list[Index]:
    """Every block's index, in row-major order."""
    return list(
        itertools.product(*(spans(0, size, step) for size, step in zip(shape, block, strict=True)))
    )


def stream_blocks(
    read: Callable[[Index, Work], np.ndarray],
    shape: tuple[int, ...],
    work: Work,
    block: tuple[int, ...],
) -> Iterator[tuple[Index, np.ndarray]]:
    """Each block with its index. Threads make the next ones while the caller writes this one."""
    indices = block_indices(shape, block)
    if len(indices) < 2 * work.threads:  # too few to share out, so each gets all the threads
        for at, index in enumerate(indices):
            yield index, read(index, work.part(at / len(indices), (at + 1) / len(indices)))
        return
    inner = replace(work.quiet(), threads=1)
    for done, found in enumerate(
        work.stream(lambda index: (index, read(index, inner)), indices), 1
    ):
        yield found
        work.report(done / len(indices), "Enlarging")


def cluster_blocks(
    job: Job, client: Any, work: Work, block: tuple[int, ...]
) -> Iterator[tuple[Index, np.ndarray]]:
    """The same blocks from a dask.distributed cluster, with the model sent once to each worker."""
    from .lazy import to_dask

    result = to_dask(job, block, client.scatter(job.model, broadcast=True, hash=False))
    indices = block_indices(job.shape, block)
    tasks = result.to_delayed(optimize_graph=False).ravel()
    batch = max(sum(client.nthreads().values()), 1)
    pending: deque[Any] = deque()
    for at, index in enumerate(indices):
        while len(pending) <= batch and (sent := at + len(pending)) < len(tasks):
            pending.extend(client.compute(list(tasks[sent : sent + batch])))
        yield index, pending.popleft().result()
        work.report((at + 1) / math.prod(result.numblocks), "Enlarging")
