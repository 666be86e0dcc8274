"""The end of every method: adding overlapping patches onto a canvas of fine pixels.

A *cell* is the scale x scale block that one input pixel becomes. A *patch* covers span x span
cells, and is stored cell by cell: [dy, dx, row, column].
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..imaging.box import Box
from ..imaging.resample import mirrored
from ..simd.arrays import LANES, aligned_zeros, round_up
from ..simd.jit import kernel, step
from ..simd.vector import load, peek, poke, store


def turned(array: np.ndarray, turn: int) -> np.ndarray:
    """One of the 8 flips and turns of the first two axes. The first 4 are flips, and 0 is none."""
    array = np.flip(array, tuple(axis for axis in (0, 1) if turn >> axis & 1))
    return array.swapaxes(0, 1) if turn & 4 else array


def to_cells(image: np.ndarray, scale: int) -> np.ndarray:
    """Regroup (..., h * scale, w * scale) as (..., h, w, scale**2)."""
    *others, height, width = image.shape
    split = image.reshape(*others, height // scale, scale, width // scale, scale)
    return split.swapaxes(-3, -2).reshape(*others, height // scale, width // scale, scale**2)


def from_cells(cells: np.ndarray, scale: int) -> np.ndarray:
    """The inverse of `to_cells`."""
    *others, height, width, _ = cells.shape
    split = cells.reshape(*others, height, width, scale, scale).swapaxes(-3, -2)
    return split.reshape(*others, height * scale, width * scale)


class Placement(NamedTuple):
    """Where the patches of a grid of pixels are added, as flat offsets into a canvas."""

    blocks: np.ndarray  # (span, span): where in a patch each cell's values start
    lanes: np.ndarray  # (scale**2,): where in a canvas cell each of those values goes
    start: int  # the first patch's corner
    plane: int
    row: int
    column: int

    @classmethod
    def on(
        cls, canvas: np.ndarray, scale: int, span: int, anchors: Box, turn: int = 0
    ) -> "Placement":
        """For patches that were computed on the image as `turned` shows it."""
        _, height, width = canvas.shape
        start = ((anchors.top - span // 2) * width + anchors.left - span // 2) * scale
        return cls(*_orient(span, scale, width, turn), start, height * width, scale * width, scale)

    def offsets(self) -> np.ndarray:
        """The output offset of each value of a patch, from the patch's corner."""
        down, across = np.unravel_index(np.argsort(self.blocks, axis=None), self.blocks.shape)
        return np.add.outer(down * self.row + across * self.column, self.lanes).ravel()

    def scratch(self, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """A row of `count` patches with blanks on both sides, and the sums in progress."""
        span = len(self.blocks)
        sums = aligned_zeros(span, count + span - 1, round_up(len(self.lanes)))
        return aligned_zeros(count + 2 * span - 1, width), sums


@lru_cache(256)
def _orient(span: int, scale: int, width: int, turn: int) -> tuple[np.ndarray, np.ndarray]:
    cells = turned(np.arange(span**2).reshape(span, span), turn)
    lanes = turned(np.add.outer(np.arange(scale) * width, np.arange(scale)), turn)
    return np.argsort(cells, axis=None).reshape(span, span) * scale**2, lanes.flatten()


@step
def _add_neighbours(
    patches: np.ndarray, span: int, blocks: np.ndarray, fresh: bool, sums: np.ndarray
) -> None:
    """Add to each cell of a row its share of the `span` patches that reach it."""
    (count, size), pitch = sums.shape, patches.shape[1]
    for lane in range(0, size, LANES):
        # The usual span is written out, so that its offsets stay in registers.
        first, second, third = (
            blocks[0] + (span - 1) * pitch,
            blocks[1] + (span - 2) * pitch,
            blocks[2] + (span - 3) * pitch,
        )
        for x in range(count):
            at = x * pitch + lane
            added = (
                load(patches, at + first) + load(patches, at + second) + load(patches, at + third)
            )
            for dx in range(3, span):
                added = added + load(patches, at + (span - 1 - dx) * pitch + blocks[dx])
            store(sums, x * size + lane, added if fresh else added + load(sums, x * size + lane))


@step
def add_row(
    patches: np.ndarray,
    y: int,
    height: int,
    n: int,
    sums: np.ndarray,
    where: Placement,
    out: np.ndarray,
) -> None:
    """Overlap-add row `y` of patches, and add the rows that this completes to `out`.

    Each cell gathers from its neighbours in a fixed order, so a tile's size cannot change a sum.
    """
    span, count, size = sums.shape
    for dy in range(span):
        _add_neighbours(
            patches, span, where.blocks[dy], y == 0 or dy == span - 1, sums[(y + dy) % span]
        )
    for done in range(y, y + (span if y == height - 1 else 1)):
        row = sums[done % span]
        for lane in range(len(where.lanes)):
            at = where.start + n * where.plane + done * where.row + where.lanes[lane]
            for x in range(count):
                poke(
                    out,
                    at + x * where.column,
                    peek(out, at + x * where.column) + peek(row, x * size + lane),
                )


def overlap_add(patches: np.ndarray, where: Placement, canvas: np.ndarray) -> None:
    """Add patches, shape (n, h, w, padded), onto the canvas."""
    _overlap_add(patches, *where.scratch(*patches.shape[2:]), where, canvas)


@kernel
def _overlap_add(
    patches: np.ndarray, row: np.ndarray, sums: np.ndarray, where: Placement, out: np.ndarray
) -> None:
    count, height, width, size = patches.shape
    for n in range(count):
        for y in range(height):
            for at in range(0, width * size, LANES):
                store(row, (len(sums) - 1) * size + at, load(patches[n, y], at))
            add_row(row, y, height, n, sums, where, out)


def fold(canvas: np.ndarray, plane: Box, scale: int, spill: int) -> np.ndarray:
    """Move what patches spilled past the plane's edges to its mirror image, so no flux is lost."""
    _reflect_edges(canvas, plane, scale, spill, True)
    return canvas


def with_mirrored_edges(canvas: np.ndarray, plane: Box, scale: int, reach: int) -> np.ndarray:
    """A copy of a canvas that continues `reach` cells past the plane's edges."""
    copy = canvas.copy()
    _reflect_edges(copy, plane, scale, reach, False)
    return copy


def _reflect_edges(canvas: np.ndarray, plane: Box, scale: int, cells: int, inward: bool) -> None:
    for view, start, stop in (
        (canvas, plane.top, plane.bottom),
        (canvas.swapaxes(1, 2), plane.left, plane.right),
    ):
        for first, last in ((start - cells, start), (stop, stop + cells)):
            first, last = max(first * scale, 0), min(last * scale, view.shape[1])
            if first >= last:
                continue
            inside = start * scale + mirrored(
                first - start * scale, last - start * scale, (stop - start) * scale
            )
            if not inward:
                view[:, first:last] = view[:, inside]
                continue
            for row, target in enumerate(inside.tolist(), first):
                view[:, target] += view[:, row]
            view[:, first:last] = 0
