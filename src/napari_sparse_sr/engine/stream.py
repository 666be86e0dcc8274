"""A result as a stream of blocks in bounded memory."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..core.axes import lengths, spans, within
from ..core.grid import Index
from ..core.work import Work

Compute = Callable[[Index, Work], np.ndarray]


def block_indices(index: Index, block: Sequence[int]) -> list[Index]:
    """The blocks of at most the given shape that cover an index, in row-major order."""
    cuts = (spans(part.start, part.stop, step) for part, step in zip(index, block, strict=True))
    return list(itertools.product(*cuts))


def stream_parts(
    compute: Compute, indices: Sequence[Index], work: Work
) -> Iterator[tuple[Index, np.ndarray]]:
    """Each part with its index. Threads make the next ones while the caller uses this one."""
    if len(indices) < work.threads:  # too few to share out, so each gets all the threads
        for at, index in enumerate(indices):
            yield index, compute(index, work.part(at / len(indices), (at + 1) / len(indices)))
        return
    inner = replace(work.quiet(), threads=1)
    for done, found in enumerate(
        work.stream(lambda index: (index, compute(index, inner)), indices), 1
    ):
        yield found
        work.report(done / len(indices), "Enlarging")


def gather(compute: Compute, index: Index, parts: Sequence[Index], work: Work) -> np.ndarray:
    """The result under `index`, put together from parts that cover it."""
    result = None
    for part, values in stream_parts(compute, parts, work):
        if result is None:
            result = np.empty_like(values, shape=lengths(index), order="C")
        result[within(part, index)] = values
    assert result is not None
    return result
