"""Zhang and Xie's method (ii): anchored neighbourhood regression on `omp`'s dictionary."""

import numpy as np

from ..kernels.anchored import regress
from ..kernels.patches import Assembly, banded
from ..kernels.tables import Tables
from ..kernels.taps import Differences, Taps
from ..sparse.codes import Dictionary
from .base import Arrays, Enlarger, Window
from .omp import atoms, check, low_atoms
from .parameters import AnrParameters

__all__ = ["atoms", "check", "prepare"]


def ridge_projection(low: np.ndarray, high: np.ndarray, ridge: float) -> np.ndarray:
    """Eq. 11, transposed: `(D_l D_l^T + lambda I)^-1 D_l D_h^T`, for atoms in rows."""
    across = low.swapaxes(-1, -2).astype(np.float64)
    return np.linalg.solve(across @ low + ridge * np.eye(low.shape[-1]), across) @ high


def regressors(low: np.ndarray, high: np.ndarray, neighbours: int, ridge: float) -> np.ndarray:
    """Each atom's projection `P_j`, from the atoms that correlate most with it."""
    nearest = np.argpartition(-np.abs(low @ low.T), neighbours - 1)[:, :neighbours]
    parts = np.array_split(nearest, nearest.size // 10_000 + 1)
    return np.concatenate(
        [ridge_projection(low[p], high[p], ridge).astype(np.float32) for p in parts]
    )


def prepare(arrays: Arrays, scale: int, parameters: AnrParameters) -> Enlarger:
    """Each patch takes its nearest atom's projection, and overlapping patches are averaged."""
    span, halo = parameters.patch_size, len(arrays["filters"]) // 2
    low, high = low_atoms(arrays), arrays["high_atoms"].astype(np.float32) / span**2
    if parameters.neighbours < len(low):
        found = regressors(low, high, parameters.neighbours, parameters.ridge)
    else:
        found = ridge_projection(low, high, parameters.ridge)[None]
    anchors = Dictionary(low[: len(found)])
    taps, tables = Taps.of(arrays["filters"]), Tables.of(banded(found, span))

    def detail(window: Window) -> np.ndarray:
        assembly = Assembly.of(len(window.planes), window.wanted, window.plane, scale, span)
        regress(Differences.of(window.planes), taps, anchors, tables, assembly)
        return assembly.cells

    return Enlarger(detail, halo + span // 2, 768 // scale)
