"""Batch orthogonal matching pursuit (Rubinstein, Zibulevsky and Elad, 2008)."""

import numpy as np

from ..core.work import SERIAL, Work
from ..simd.arrays import aligned_zeros, padded
from ..simd.jit import kernel, step
from ..simd.linalg import GROUP, add_scaled, largest, multiply_group
from . import cholesky
from .codes import Dictionary

# Float32 cannot tell an atom this near to the active ones' span, or a correlation this small
# against the first, from rounding error.
_DEPENDENT = 1e-5
_EXHAUSTED = 1e-6


def batch_omp(
    signals: np.ndarray, dictionary: Dictionary, sparsity: int, work: Work = SERIAL
) -> tuple[np.ndarray, np.ndarray]:
    """Greedily minimise `|signal - code @ atoms|` with `sparsity` non-zeros (Zhang and Xie, Eq. 9).

    Returns the atoms' indices and their coefficients, each of shape (n, sparsity). A signal that
    needs fewer atoms gets zeros for the rest.
    """
    indices = np.zeros((len(signals), sparsity), np.int32)
    values = np.zeros((len(signals), sparsity), np.float32)
    gram = dictionary.gram

    def code(part: slice) -> None:
        _batch_omp(
            padded(signals[part], GROUP, 1),
            dictionary.columns,
            gram,
            indices[part],
            values[part],
            aligned_zeros(GROUP, len(gram)),
            np.zeros((sparsity + 1, sparsity)),
        )

    work.split(code, len(signals), 8192)
    return indices, values


@step
def pursue(
    correlations: np.ndarray,
    gram: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    factor: np.ndarray,
) -> None:
    """Code one signal from its correlations with the atoms, which are overwritten.

    `factor` is workspace of shape (sparsity + 1, sparsity).
    """
    sparsity = len(indices)
    change = factor[sparsity]
    for term in range(sparsity):
        indices[term], values[term] = 0, 0
    floor = 0.0
    for size in range(sparsity):
        atom = indices[size] = largest(correlations)
        if abs(correlations[atom]) <= floor:
            break
        if cholesky.extend(factor, size, indices, gram, 0.0) < _DEPENDENT:
            break
        floor = max(floor, _EXHAUSTED * abs(correlations[atom]))
        for term in range(size + 1):
            change[term] = correlations[indices[term]]
        cholesky.solve(factor, size + 1, change)
        for term in range(size + 1):
            values[term] += change[term]
            if size + 1 < sparsity:
                add_scaled(correlations, -change[term], gram[indices[term]])


@kernel
def _batch_omp(
    signals: np.ndarray,
    columns: np.ndarray,
    gram: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    correlations: np.ndarray,
    factor: np.ndarray,
) -> None:
    for row in range(len(indices)):
        if row % GROUP == 0:
            multiply_group(signals, row, columns, correlations)
        pursue(correlations[row % GROUP], gram, indices[row], values[row], factor)
