"""A Cholesky factor that grows one atom at a time, for active-set solvers."""

import numpy as np

from ..simd.jit import step


@step
def extend(
    factor: np.ndarray, size: int, active: np.ndarray, gram: np.ndarray, ridge: float
) -> float:
    """Add row `size` to the factor of `gram[active, active] + ridge * I`.

    The diagonal holds reciprocals. Returns the new pivot's square: the squared distance of
    the new atom from the span of the others. The row is unusable unless that is positive.
    """
    atom = active[size]
    pivot = gram[atom, atom] + ridge
    for i in range(size):
        value = np.float64(gram[atom, active[i]])
        for j in range(i):
            value -= factor[i, j] * factor[size, j]
        factor[size, i] = value * factor[i, i]
        pivot -= factor[size, i] ** 2
    factor[size, size] = 1 / np.sqrt(max(pivot, 1e-30))
    return pivot


@step
def solve(factor: np.ndarray, size: int, vector: np.ndarray) -> None:
    """Overwrite `vector` with the solution of `factor @ factor.T @ x = vector`."""
    for i in range(size):
        value = vector[i]
        for j in range(i):
            value -= factor[i, j] * vector[j]
        vector[i] = value * factor[i, i]
    for i in range(size - 1, -1, -1):
        value = vector[i] = vector[i] * factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * value
