"""Where a stage's training starts: principal components, and anchors by clustering."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...simd.arrays import LANES
from ...sparse.codes import unit_rows
from .stage import ROUTING, SIDE

_FOCUS = 0.8  # input pixels: the Gaussian that weights differences toward the centre


def sample_inputs(
    low: np.ndarray, canvas: np.ndarray, pixels: tuple[np.ndarray, ...], scale: int, side: int
) -> np.ndarray:
    """What a stage reads at the given (n, y, x): the window less its centre, then the context."""
    n, y, x = pixels
    windows = sliding_window_view(low, (SIDE, SIDE), (1, 2))[n, y - SIDE // 2, x - SIDE // 2]
    parts = [windows - low[n, y, x, None, None]]
    if side:
        fine = sliding_window_view(canvas, (side, side), (1, 2))
        parts.append(fine[n, y * scale - (side - scale) // 2, x * scale - (side - scale) // 2])
    return np.concatenate([part.reshape(len(n), -1) for part in parts], axis=1)


def _weighted_differences(side: int, pitch: float, orders: tuple[int, ...]) -> np.ndarray:
    """Rows that take differences of a square window, fading with distance from its centre."""
    pixels = np.eye(side**2).reshape(side, side, -1)
    rows = []
    for order in orders:
        for axis in (0, 1):
            differences = np.diff(pixels, order, axis) / pitch**order
            y, x = ((np.arange(n) - (n - 1) / 2) * pitch for n in differences.shape[:2])
            fade = np.exp(-np.add.outer(y**2, x**2) / (2 * _FOCUS**2)) * pitch
            rows.append((differences * fade[..., None]).reshape(-1, side**2))
    return np.concatenate(rows)


def principal_filters(inputs: np.ndarray, count: int, scale: int, side: int) -> np.ndarray:
    """The leading principal components of weighted differences, as columns on the inputs."""
    from scipy.linalg import block_diag

    operator = _weighted_differences(SIDE, 1, (1, 2))
    if side:
        operator = block_diag(operator, _weighted_differences(side, 1 / scale, (0, 1)))
    directions = np.linalg.eigh(operator @ (inputs.T @ inputs) @ operator.T)[1]
    return (operator.T @ directions[:, : -count - 1 : -1]).astype(np.float32)


def _lines(
    points: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """K-means for lines through the origin: unit anchors, and each point's anchor."""
    spare = rng.normal(size=(count, points.shape[1])).astype(np.float32)
    anchors = unit_rows(np.concatenate([rng.permutation(points)[:count], spare])[:count])[0]
    for _ in range(12):
        scores = points @ anchors.T
        nearest = np.abs(scores).argmax(axis=1)
        votes = np.where(nearest[:, None] == np.arange(count), np.sign(scores), 0)
        anchors = unit_rows(votes.T @ points + 1e-9 * spare)[0]
    return anchors, nearest


def grow_tree(
    features: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`count` root anchors, and 16 children of each."""
    points = features[:, :ROUTING]
    roots, nearest = _lines(points, count, rng)
    return roots, np.array(
        [_lines(points[nearest == root], LANES, rng)[0] for root in range(count)]
    )
