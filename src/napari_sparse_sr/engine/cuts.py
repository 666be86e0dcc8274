"""Cutting planes into tiles that share out evenly among threads."""

import math

from ..core.axes import spans
from ..core.box import Box

_SMALLEST_SHARE = 48 * 48  # input pixels that are worth a thread


def _even_spans(start: int, stop: int, count: int) -> list[slice]:
    """`count` consecutive slices, or as many as there are pixels, of all but equal length."""
    count = min(count, stop - start)
    edges = [start + (stop - start) * at // count for at in range(count + 1)]
    return list(map(slice, edges, edges[1:]))


def tile_cuts(
    shape: tuple[int, ...], box: Box, side: int, asked: int | None, threads: int
) -> list[list[slice]]:
    """Spans of frames, rows and columns, for planes of the given (..., frames, colours) shape."""
    (height, width), frames = box.shape, shape[-2]
    if asked:
        return [
            spans(0, frames, 1),
            spans(box.top, box.bottom, asked),
            spans(box.left, box.right, asked),
        ]
    stacks = math.prod(shape[:-2])
    across = -(-width // side)
    down = -(-height * width // (across * side * side))
    batches = -(-frames // max(side * side // ((height + 16) * (width + 16)), 1))
    # Equal tiles, as many as divide among the threads, so that none is left to finish alone.
    for _ in range(threads):
        count = stacks * batches * down * across
        if count % threads == 0 or count > 16 * threads:
            break
        if batches < frames:
            batches += 1
        elif height * width >= _SMALLEST_SHARE * across * (down + 1):
            down += 1
    return [
        _even_spans(0, frames, batches),
        _even_spans(box.top, box.bottom, down),
        _even_spans(box.left, box.right, across),
    ]
