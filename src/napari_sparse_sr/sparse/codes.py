"""Dictionaries laid out for the solvers, and sparse codes."""

from functools import cached_property

import numpy as np

from ..simd.arrays import LANES, padded
from ..simd.jit import kernel, step
from ..simd.linalg import WIDE, add_scaled


class Dictionary:
    """Atoms, shape (k, m), in the padded layouts that the solvers read."""

    def __init__(self, atoms: np.ndarray) -> None:
        self.size, self.dimension = atoms.shape
        self.rows = padded(atoms, WIDE, LANES)
        self.columns = padded(atoms.T, WIDE)

    @cached_property
    def gram(self) -> np.ndarray:
        """The atoms' inner products."""
        exact = self.rows.astype(np.float64)
        return padded(exact @ exact.T, WIDE)


def unit_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows scaled to unit length, and their lengths. A zero row stays zero."""
    lengths = np.sqrt(np.square(rows, dtype=np.float64).sum(axis=1, keepdims=True))
    return (rows / np.where(lengths > 0, lengths, 1)).astype(rows.dtype), lengths[:, 0]


def largest_correlation(atoms: np.ndarray) -> float:
    """The dictionary's coherence: the largest absolute cosine between two atoms."""
    unit = unit_rows(atoms)[0]
    return float(np.abs(np.triu(unit @ unit.T, 1)).max())


@step
def combine_row(
    indices: np.ndarray, values: np.ndarray, atoms: np.ndarray, out: np.ndarray
) -> None:
    """Add one sparse code's combination of atoms to `out`."""
    for term in range(len(indices)):
        add_scaled(out, values[term], atoms[indices[term]])


@kernel
def combine(indices: np.ndarray, values: np.ndarray, atoms: np.ndarray, out: np.ndarray) -> None:
    """Add each sparse code's combination of atoms to its row of `out`."""
    for row in range(len(indices)):
        combine_row(indices[row], values[row], atoms, out[row])


@kernel
def combine_dense(codes: np.ndarray, atoms: np.ndarray, out: np.ndarray) -> None:
    """`out += codes @ atoms`, skipping the zeros of densely stored codes."""
    for row in range(len(codes)):
        for atom in range(len(atoms)):
            if codes[row, atom] != 0:
                add_scaled(out[row], codes[row, atom], atoms[atom])
