"""The crops of one training step, as a stage saw them in each turn."""

import numpy as np

from ...core.box import Box, turned
from ...kernels.anchored import Trace
from ...kernels.patches import vector_offsets
from ...simd.arrays import LANES
from .refit import Samples
from .stage import REACH, SPAN

CROP = 46  # input pixels a side; with the ring of patches that reach in, a multiple of 8
MARGIN = REACH + SPAN // 2
FRAME = Box(0, 0, CROP + 2 * MARGIN, CROP + 2 * MARGIN)
ANCHORS, INNER = FRAME.grow(-REACH), FRAME.grow(-MARGIN)
PIECE = 8  # crops that one thread takes at once


class Batch:
    """Room for the samples of several pieces, which threads fill side by side."""

    def __init__(self, pieces: int, turns: int, scale: int, features: int) -> None:
        (height, width), size = ANCHORS.shape, scale**2
        numbers = np.arange(pieces * turns * PIECE * height * width)
        self._numbers = INNER.of(numbers.reshape(pieces, turns, PIECE, height, width), ANCHORS)
        self._trace, self._scale = Trace.blank(len(numbers) // width, width, features), scale
        # A pixel's residual and its sample have the same number.
        residual = np.zeros(len(numbers) * size + LANES, np.float32)
        cells = residual[:-LANES].reshape(pieces, turns, PIECE, height, width, size)
        self._cells = INNER.of(np.moveaxis(cells, -1, 2), ANCHORS)
        corners = np.full(len(numbers), -1)
        self._corners = INNER.of(corners.reshape(cells.shape[:-1]), ANCHORS)
        self._places = (self._numbers - SPAN // 2 * (width + 1)) * size
        self.samples = Samples(
            self._trace.features.reshape(-1, features),
            self._trace.slots.ravel(),
            residual,
            corners,
            vector_offsets(np.arange(SPAN) * width * size, scale),
        )

    def traces(self, index: int) -> list[Trace]:
        """Where a piece keeps its features in each turn."""
        rows, turns = PIECE * ANCHORS.shape[0], self._numbers.shape[1]
        starts = range(index * turns * rows, (index + 1) * turns * rows, rows)
        return [Trace(*(part[at : at + rows] for part in self._trace)) for at in starts]

    def numbers(self, index: int) -> np.ndarray:
        """The samples that a piece's pixels are in the first turn."""
        return self._numbers[index, 0].ravel()

    def record(self, index: int, residual: np.ndarray, valid: np.ndarray) -> float:
        """Keep a piece's residual, and return its energy."""
        scale = self._scale
        if not valid.all():
            residual *= valid.repeat(scale, 1).repeat(scale, 2)
        for turn, cells in enumerate(self._cells[index]):
            seen = turned(residual, turn)
            for row, column in np.ndindex(scale, scale):
                cells[row * scale + column] = seen[:, row::scale, column::scale]
            self._corners[index, turn] = np.where(
                turned(valid, turn), self._places[index, turn], -1
            )
        return float(np.einsum("nyx,nyx->", residual, residual))
