"""A cell's pixels as components that are even or odd along each axis."""

import numpy as np

from ..kernels.stage.project import PARITIES


def _axis_basis(factor: int) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal rows: the sums of pixels that mirror each other, and their differences."""
    pixels = np.eye(factor)
    even, odd = (pixels + pixels[::-1])[: (factor + 1) // 2], (pixels - pixels[::-1])[: factor // 2]
    return even / np.linalg.norm(even, axis=1, keepdims=True), odd / np.sqrt(2)


def component_counts(factors: tuple[int, int]) -> list[int]:
    """How many components of each parity a cell has. The first count is the largest."""
    down, across = map(_axis_basis, factors)
    return [len(down[parity >> 1]) * len(across[parity & 1]) for parity in range(PARITIES)]


def cell_basis(factors: tuple[int, int]) -> np.ndarray:
    """The components (parity, component, pixel), with zeros where a parity has fewer."""
    counts, (down, across) = component_counts(factors), map(_axis_basis, factors)
    basis = np.zeros((PARITIES, counts[0], factors[0] * factors[1]), np.float32)
    for parity, count in enumerate(counts):
        basis[parity, :count] = np.kron(down[parity >> 1], across[parity & 1])
    return basis
