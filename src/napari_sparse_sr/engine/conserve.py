"""Making a result agree with the input that it came from."""

import numpy as np

from ..core.box import Box
from ..imaging.bicubic import REACH, add_cubic
from ..imaging.cells import Factors, to_fine
from ..imaging.raster import pad
from ..methods.model import Model


def _shortfall(cells: np.ndarray, low: np.ndarray) -> np.ndarray:
    """How far each cell's mean lies below its input pixel."""
    sums = np.zeros_like(low)
    for phase in range(cells.shape[2]):
        sums += low - cells[:, :, phase, : low.shape[2]]
    return sums / cells.shape[2]


def _add_smoothly(cells: np.ndarray, change: np.ndarray, factors: Factors) -> None:
    inner = Box(REACH, REACH, REACH + change.shape[1], REACH + change.shape[2])
    add_cubic(cells, pad(change, REACH), factors, inner)


def conserve(cells: np.ndarray, low: np.ndarray, factors: Factors) -> None:
    """Make each cell's mean its input pixel: most of the way smoothly, the rest by a constant."""
    _add_smoothly(cells, _shortfall(cells, low), factors)
    cells[..., : low.shape[2]] += _shortfall(cells, low)[:, :, None]


def put_back(cells: np.ndarray, low: np.ndarray, gains: np.ndarray, model: Model) -> None:
    """Add back what a model took for noise: the input less the result, recorded again.

    Where the model's detail had `gains` of 0 it took nothing, and flat ground stays exactly flat.
    """
    recorded = model.recorder(to_fine(cells, model.factors, low.shape[2]))
    _add_smoothly(cells, (low - recorded) * gains, model.factors)
