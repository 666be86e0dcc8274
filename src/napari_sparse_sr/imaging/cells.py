"""Fine planes held as *cells*, the blocks that input pixels become.

Cells have the shape (n, rows, phases, columns), and a row may be padded at its end. A *phase* is
one place within the block, counted row by row. Work on a whole row of input pixels then runs along
contiguous memory, whatever the factors.
"""

import numpy as np

from ..simd.jit import kernel, step
from ..simd.vector import peek, poke

Factors = tuple[int, int]  # of rows and of columns
Pair = tuple[float, float]  # the same, where they need not be whole
Scale = int | Factors


def as_factors(scale: Scale) -> Factors:
    """A factor for each of a plane's axes."""
    return scale if isinstance(scale, tuple) else (scale, scale)


def to_cells(fine: np.ndarray, factors: Factors) -> np.ndarray:
    """Fine planes (n, h, w) as cells."""
    (count, height, width), (down, across) = fine.shape, factors
    cells = np.empty((count, height // down, down, across, width // across), fine.dtype)
    for column in range(across):
        cells[:, :, :, column] = fine[..., column::across].reshape(cells[:, :, :, column].shape)
    return cells.reshape(count, height // down, down * across, -1)


def to_fine(cells: np.ndarray, factors: Factors, width: int) -> np.ndarray:
    """The first `width` columns of cells as fine planes."""
    fine = np.empty((len(cells), cells.shape[1] * factors[0], width * factors[1]), cells.dtype)
    _to_fine(cells.reshape(-1, factors[1], cells.shape[3]), fine.reshape(-1, fine.shape[2]))
    return fine


@step
def _interleave(phases: np.ndarray, count: int, left: int, out: np.ndarray) -> None:
    for x in range(len(out) // count):
        for phase in range(count):
            poke(out, x * count + phase, peek(phases, phase * phases.shape[1] + left + x))


@step
def interleave(phases: np.ndarray, left: int, out: np.ndarray) -> None:
    """Fill a fine row from its phases, starting at column `left` of the cells."""
    if len(phases) == 2:  # with a constant count, the compiler uses vectors
        _interleave(phases, 2, left, out)
    elif len(phases) == 3:
        _interleave(phases, 3, left, out)
    elif len(phases) == 4:
        _interleave(phases, 4, left, out)
    else:
        for phase in range(len(phases)):
            for x in range(len(out) // len(phases)):
                poke(out, x * len(phases) + phase, peek(phases[phase], left + x))


@kernel
def _to_fine(rows: np.ndarray, fine: np.ndarray) -> None:
    for y in range(len(fine)):
        interleave(rows[y], 0, fine[y])
