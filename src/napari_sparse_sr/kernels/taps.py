"""The start of the papers' methods: linear features of the window around each input pixel."""

from typing import NamedTuple

import numpy as np

from ..core.box import Box
from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import GROUP, add_to_block, empty_block, store_block
from ..simd.vector import load, poke


class Differences(NamedTuple):
    """The first differences of planes, from which features are made.

    Reading them in place of the pixels makes features blind to any offset, exactly zero on flat
    ground, and float32 whatever the image's type.
    """

    steps: np.ndarray  # (n * h + 1, w, 2), across and down; a group of pixels may overrun a row
    height: int

    @classmethod
    def of(cls, planes: np.ndarray) -> "Differences":
        """The differences of planes (n, h, w)."""
        count, height, width = planes.shape
        steps = np.zeros((count * height + 1, width, 2), np.float32)
        _steps(planes, steps)
        return cls(steps, height)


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
    matrix: np.ndarray  # (taps, features), padded

    @classmethod
    def of(cls, filters: np.ndarray) -> "Taps":
        """Lay out square `filters` (side, side, features) on input pixels, each summing to zero."""
        reach, count = len(filters) // 2, filters.shape[2]
        # A pixel is the centre plus the steps down the middle column and then along its row.
        across = _on_steps(filters.swapaxes(0, 1)).swapaxes(0, 1)
        down = _on_steps(filters.sum(axis=1))
        places = [(y - reach, x - reach, 0) for y, x in np.ndindex(across.shape[:2])]
        places += [(y - reach, 0, 1) for y in range(len(down))]
        return cls(np.array(places), padded(np.vstack([across.reshape(-1, count), down]), LANES))

    def laid_on(self, differences: Differences) -> tuple[np.ndarray, np.ndarray]:
        """The taps as flat offsets into the differences, and their matrix."""
        return self.on_steps @ (2 * differences.steps.shape[1], 2, 1), self.matrix


def _on_steps(weights: np.ndarray) -> np.ndarray:
    """Weights on values relative to the middle one, as weights on the steps between values."""
    middle = len(weights) // 2
    before = -np.cumsum(weights[:middle], axis=0)
    return np.concatenate([before, np.cumsum(weights[:middle:-1], axis=0)[::-1]])


@step
def project_row(
    differences: Differences, anchors: Box, row: int, taps: tuple, out: np.ndarray
) -> None:
    """The features of a row of `anchors`, counted through all planes, in whole groups of pixels."""
    on_steps, matrix = taps
    (n, y), left = divmod(row, anchors.bottom - anchors.top), anchors.left
    columns, width = differences.steps.shape[1], matrix.shape[1]
    first = (n * differences.height + anchors.top + y) * columns + left
    for x in range(0, anchors.right - left, GROUP):
        for column in range(0, width, LANES):
            sums, at = empty_block(), column
            for offset in on_steps:
                sums = add_to_block(
                    sums, differences.steps, 2 * (first + x) + offset, 2, load(matrix, at)
                )
                at += width
            store_block(sums, out, x * width + column, width)


def project(differences: Differences, taps: Taps, anchors: Box) -> np.ndarray:
    """The features, shape (n, h, w, padded), of the pixels in `anchors`."""
    height, width = anchors.shape
    out = aligned_zeros(
        len(differences.steps) // differences.height,
        height,
        round_up(width, GROUP),
        taps.matrix.shape[1],
    )
    _project(differences, anchors, taps.laid_on(differences), out.reshape(-1, *out.shape[2:]))
    return out[:, :, :width]


@kernel
def _project(differences: Differences, anchors: Box, taps: tuple, out: np.ndarray) -> None:
    for row in range(len(out)):
        project_row(differences, anchors, row, taps, out[row])
