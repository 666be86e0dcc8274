"""The start of every method: linear features of the window around each input pixel."""

from typing import NamedTuple

import numpy as np

from ..core.box import Box
from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import GROUP, add_to_block, empty_block, store_block
from ..simd.vector import load, poke


class Reading(NamedTuple):
    """What features are made from.

    Reading the steps between pixels, not their values, makes features blind to any offset,
    exactly zero on flat ground, and float32 whatever the image's precision.
    """

    steps: np.ndarray  # (n * h + 1, w, 2), across and down; a group of pixels may overrun a row
    height: int
    context: np.ndarray  # (n, h * scale, w * scale): the detail that earlier stages found

    @classmethod
    def of(cls, planes: np.ndarray, context: np.ndarray | None = None) -> "Reading":
        """Of planes (n, h, w), and of the detail found so far if there is any."""
        count, height, width = planes.shape
        steps = np.zeros((count * height + 1, width, 2), np.float32)
        _steps(planes, steps)
        return cls(steps, height, np.zeros((0, 0, 0), np.float32) if context is None else context)


@kernel
def _steps(planes: np.ndarray, steps: np.ndarray) -> None:
    count, height, width = planes.shape
    for n in range(count):
        for y in range(height):
            row, below, out = planes[n, y], planes[n, min(y + 1, height - 1)], steps[n * height + y]
            for x in range(width - 1):
                poke(out, 2 * x, row[x + 1] - row[x])
                poke(out, 2 * x + 1, below[x] - row[x])


class Taps(NamedTuple):
    """Filters laid out for `project_row`."""

    on_steps: np.ndarray  # (taps, 3): row, column and direction, from the pixel
    on_context: np.ndarray  # (taps, 2): fine row and column, from the pixel's corner
    matrix: np.ndarray  # (all taps, features), padded

    @classmethod
    def of(cls, filters: np.ndarray, context: np.ndarray | None = None, scale: int = 1) -> "Taps":
        """From square `filters` (side, side, features) on input pixels, each summing to zero.

        `context` adds square filters on the fine pixels of the detail found so far.
        """
        reach, count = len(filters) // 2, filters.shape[2]
        context = np.zeros((0, 0, count)) if context is None else context
        # A pixel is the centre plus the steps down the middle column and then along its row.
        across = _on_steps(filters.swapaxes(0, 1)).swapaxes(0, 1)
        down = _on_steps(filters.sum(axis=1))
        places = [(y - reach, x - reach, 0) for y, x in np.ndindex(across.shape[:2])]
        places += [(y - reach, 0, 1) for y in range(len(down))]
        fine = np.indices(context.shape[:2]).reshape(2, -1).T - (len(context) - scale) // 2
        rows = np.concatenate([across.reshape(-1, count), down, context.reshape(-1, count)])
        return cls(np.array(places), fine, padded(rows, LANES))

    def laid_on(self, reading: Reading) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The taps as flat offsets into a reading's two arrays, and their matrix."""
        steps = self.on_steps @ (2 * reading.steps.shape[1], 2, 1)
        return steps, self.on_context @ (reading.context.shape[2], 1), self.matrix


def _on_steps(weights: np.ndarray) -> np.ndarray:
    """Weights on values relative to the middle one, as weights on the steps between values."""
    middle = len(weights) // 2
    before = -np.cumsum(weights[:middle], axis=0)
    return np.concatenate([before, np.cumsum(weights[:middle:-1], axis=0)[::-1]])


@step
def project_row(
    reading: Reading, n: int, y: int, left: int, count: int, taps: tuple, out: np.ndarray
) -> int:
    """The features of `count` pixels, rounded up to 8. Returns the first one's flat index."""
    on_steps, on_context, matrix = taps
    columns, width = reading.steps.shape[1], matrix.shape[1]
    scale = reading.context.shape[2] // columns
    first = (n * reading.height + y) * columns + left
    corner = ((first - left) * scale + left) * scale
    for x in range(0, count, GROUP):
        for column in range(0, width, LANES):
            sums, at = empty_block(), column
            for offset in on_steps:
                sums = add_to_block(
                    sums, reading.steps, 2 * (first + x) + offset, 2, load(matrix, at)
                )
                at += width
            for offset in on_context:
                sums = add_to_block(
                    sums, reading.context, corner + x * scale + offset, scale, load(matrix, at)
                )
                at += width
            store_block(sums, out, x * width + column, width)
    return first


def project(reading: Reading, taps: Taps, anchors: Box) -> np.ndarray:
    """The features, shape (n, h, w, padded), of the pixels in `anchors`."""
    height, width = anchors.shape
    out = aligned_zeros(
        len(reading.steps) // reading.height, height, round_up(width, GROUP), taps.matrix.shape[1]
    )
    _project(reading, anchors, taps.laid_on(reading), out)
    return out[:, :, :width]


@kernel
def _project(reading: Reading, anchors: Box, taps: tuple, out: np.ndarray) -> None:
    for n in range(len(out)):
        for y in range(out.shape[1]):
            project_row(
                reading,
                n,
                anchors.top + y,
                anchors.left,
                anchors.right - anchors.left,
                taps,
                out[n, y],
            )
