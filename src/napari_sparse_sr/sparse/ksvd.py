"""Double-sparsity K-SVD (Rubinstein, Zibulevsky and Elad, 2010; Zhang and Xie, Eq. 6)."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..core.work import SERIAL, Work
from ..simd.arrays import LANES, aligned_zeros, padded
from ..simd.jit import kernel, step
from ..simd.linalg import add_scaled, clear, dot, multiply_row
from .codes import Dictionary, combine, combine_row, unit_rows
from .omp import batch_omp, pursue

# An atom is replaced when it is this like another, or serves under this share of its due.
_DUPLICATE = 0.95
_RARE = 0.25


class SparseDictionary(NamedTuple):
    """Atoms that are sparse over a base: `D = Phi A` (Eq. 2), with `A` as indices and values."""

    indices: np.ndarray
    values: np.ndarray

    def atoms(self, base: np.ndarray) -> np.ndarray:
        """The dense atoms, shape (k, m)."""
        return np.einsum("kp,kpm->km", self.values, base[self.indices]).astype(np.float32)


def overcomplete_dct(size: int, dimension: int) -> np.ndarray:
    """`size` unit cosines of evenly spaced frequencies; all but the first have zero mean."""
    waves = np.cos(np.outer(np.arange(size), np.arange(dimension)) * np.pi / size)
    waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
    return unit_rows(waves)[0].astype(np.float32)


def code_matrix(indices: np.ndarray, values: np.ndarray, size: int) -> scipy.sparse.csr_array:
    """Codes as a sparse matrix of shape (n, size)."""
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    return scipy.sparse.csr_array((values.ravel(), indices.ravel(), starts), (len(indices), size))


def sparse_ksvd(
    signals: np.ndarray,
    base: np.ndarray,
    sparsity: int,
    atom_sparsity: int,
    iterations: int,
    work: Work = SERIAL,
) -> SparseDictionary:
    """Minimise `|X - Phi A Gamma|` with t non-zeros a code and p an atom, from `A = I`."""
    size = len(base)
    over = Dictionary(base)
    learned = SparseDictionary(
        np.zeros((size, atom_sparsity), np.int32), np.zeros((size, atom_sparsity), np.float32)
    )
    learned.indices[:, 0], learned.values[:, 0] = np.arange(size), 1
    energy = float(np.square(signals, dtype=np.float64).sum())
    for iteration in range(iterations):
        dictionary = Dictionary(learned.atoms(base))
        indices, values = batch_omp(signals, dictionary, sparsity, work)
        residuals = padded(signals, LANES)
        combine(indices, -values, dictionary.rows, residuals)
        users = code_matrix(indices, values, size).tocsc()
        users.eliminate_zeros()
        _update_atoms(
            residuals,
            (users.indptr, users.indices, users.data),
            dictionary.rows,
            (over.rows, over.columns, over.gram),
            tuple(learned),
            aligned_zeros(2, residuals.shape[1]),
            aligned_zeros(len(over.gram)),
            np.zeros((atom_sparsity + 1, atom_sparsity)),
        )
        errors = np.einsum("nm,nm->n", residuals, residuals)
        if iteration + 1 < iterations:
            _replace_idle_atoms(learned, base, over, np.diff(users.indptr), signals, errors)
        work.report((iteration + 1) / iterations, "K-SVD", float(errors.sum() / energy))
    return learned


def _replace_idle_atoms(
    learned: SparseDictionary,
    base: np.ndarray,
    over: Dictionary,
    uses: np.ndarray,
    signals: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Restart rare and near-duplicate atoms at the signals that are worst represented."""
    atoms = learned.atoms(base)
    duplicate = np.abs(np.triu(atoms @ atoms.T, 1)).max(axis=0) > _DUPLICATE
    idle = np.flatnonzero(duplicate | (uses < _RARE * uses.mean()))[: len(signals)]
    if not len(idle):
        return
    worst = np.argpartition(-errors, len(idle) - 1)[: len(idle)]
    fresh = SparseDictionary(*batch_omp(signals[worst], over, learned.indices.shape[1]))
    lengths = unit_rows(fresh.atoms(base))[1]
    usable = lengths > 0
    learned.indices[idle[usable]] = fresh.indices[usable]
    learned.values[idle[usable]] = fresh.values[usable] / lengths[usable, None]


@step
def _fit_atom(
    direction: np.ndarray,
    base: tuple,
    indices: np.ndarray,
    values: np.ndarray,
    atom: np.ndarray,
    correlations: np.ndarray,
    factor: np.ndarray,
) -> None:
    """Make `atom` the unit vector, sparse over the base, that is nearest to `direction`."""
    rows, columns, gram = base
    multiply_row(direction, columns, correlations)
    pursue(correlations, gram, indices, values, factor)
    clear(atom)
    combine_row(indices, values, rows, atom)
    length = max(np.sqrt(dot(atom, atom)), 1e-30)
    for term in range(len(values)):
        values[term] /= length
    for at in range(len(atom)):
        atom[at] /= length


@kernel
def _update_atoms(
    residuals: np.ndarray,
    users: tuple,
    atoms: np.ndarray,
    base: tuple,
    learned: tuple,
    vectors: np.ndarray,
    correlations: np.ndarray,
    factor: np.ndarray,
) -> None:
    """Refit each atom in turn, then its coefficients, keeping the residuals up to date."""
    starts, signals, coefficients = users
    direction, atom = vectors[0], vectors[1]
    for k in range(len(starts) - 1):
        if starts[k] == starts[k + 1]:
            continue
        clear(direction)
        for use in range(starts[k], starts[k + 1]):
            add_scaled(residuals[signals[use]], coefficients[use], atoms[k])
            add_scaled(direction, coefficients[use], residuals[signals[use]])
        _fit_atom(direction, base, learned[0][k], learned[1][k], atom, correlations, factor)
        for use in range(starts[k], starts[k + 1]):
            add_scaled(residuals[signals[use]], -dot(residuals[signals[use]], atom), atom)
