"""Geometry-constrained dictionary learning (Lu et al., Eq. 8)."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from sklearn.cluster import KMeans

from ..core.work import SERIAL, Work, serial_blas
from ..simd.arrays import aligned_zeros
from ..simd.jit import kernel
from ..simd.linalg import add_scaled
from .codes import Dictionary, unit_rows
from .feature_sign import feature_sign
from .lagrange_dual import bounded_atoms
from .neighbours import laplacian, self_similarity


class GeometricCost(NamedTuple):
    """The terms of Eq. 8, with atom bound c = 1."""

    signals: np.ndarray  # X
    penalty: float  # lambda
    coupling: scipy.sparse.csr_array  # alpha M
    smoothness: np.ndarray  # beta L

    def value(self, atoms: np.ndarray, codes: scipy.sparse.csr_array) -> float:
        """The value of Eq. 8."""
        return float(
            np.square(self.signals - codes @ atoms).sum()
            + self.penalty * np.abs(codes.data).sum()
            + (self.coupling @ codes).multiply(codes).sum()
            + np.vdot(atoms, self.smoothness @ atoms)
        )


def cluster_centres(signals: np.ndarray, size: int, seed: int, work: Work) -> np.ndarray:
    """K-means centroids, a few passes at a time so that a cancel is heard."""
    distinct = np.unique(signals, axis=0)
    centres = np.random.default_rng(seed).permutation(distinct)[:size]
    if len(centres) < size:
        raise ValueError(
            f"Too few distinct patches to train: {len(centres)} for {size} atoms. "
            "Give more varied images, or ask for fewer atoms."
        )
    with serial_blas():
        for _ in range(8):
            work.check()
            centres = KMeans(size, init=centres, n_init=1, max_iter=2).fit(signals).cluster_centers_
    return centres


def make_objective(
    signals: np.ndarray,
    centres: np.ndarray,
    weights: tuple[float, float, float],
    neighbours: int,
    bandwidth: float,
    work: Work = SERIAL,
) -> GeometricCost:
    """Eq. 8 with `weights` (lambda, alpha, beta); atom i sits on the graph's vertex i."""
    penalty, alpha, beta = weights
    coupling = scipy.sparse.csr_array((len(signals),) * 2, dtype=np.float32)
    if alpha:
        coupling = np.float32(alpha) * self_similarity(signals, neighbours, bandwidth, work)
    smoothness = beta * laplacian(centres, min(neighbours, len(centres) - 1))
    return GeometricCost(signals, penalty, coupling, smoothness)


def learn(
    objective: GeometricCost, start: np.ndarray, iterations: int, work: Work = SERIAL
) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    """Alternate Algorithm 1 and the dual update from the given atoms. Returns atoms and codes."""
    signals, coupling = objective.signals, objective.coupling
    atoms, duals = unit_rows(start)[0], None
    dense = aligned_zeros(len(signals), Dictionary(atoms).columns.shape[1])
    colours = np.full(len(signals), -1)
    _colour(coupling.indptr, coupling.indices, colours, np.full(len(signals) + 1, -1))
    groups = [
        part
        for colour in range(colours.max() + 1)
        for part in _pieces(np.flatnonzero(colours == colour), 4096)
    ]
    for iteration in range(iterations):
        dictionary = Dictionary(atoms)
        for group in groups:
            _update_codes(objective, dictionary, dense, group, work)
        pieces = work.map(scipy.sparse.csr_array, _pieces(dense[:, : len(atoms)], 4096))
        codes = scipy.sparse.vstack(pieces, format="csr", dtype=np.float64)
        quadratic = (codes.T @ codes).toarray() + objective.smoothness
        atoms, duals = bounded_atoms(quadratic, codes.T @ signals, 1.0, duals, work)
        error = objective.value(atoms, codes) / len(signals)
        work.report((iteration + 1) / iterations, "Feature-sign search and dual", error)
    return atoms.astype(np.float32), codes


def _pieces(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[at : at + size] for at in range(0, len(rows), size)]


def _update_codes(
    objective: GeometricCost,
    dictionary: Dictionary,
    codes: np.ndarray,
    group: np.ndarray,
    work: Work,
) -> None:
    """Eq. 13 for signals that `M` does not couple: at once is the same as one after another."""
    coupling = objective.coupling

    def update(part: slice) -> None:
        rows = group[part]
        linear, ridges = aligned_zeros(len(rows), codes.shape[1]), np.zeros(len(rows))
        _couple(coupling.indptr, coupling.indices, coupling.data, rows, codes, linear, ridges)
        found = codes[rows]
        feature_sign(objective.signals[rows], dictionary, objective.penalty, ridges, linear, found)
        codes[rows] = found

    work.split(update, len(group), 128)


@kernel
def _couple(
    starts: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    rows: np.ndarray,
    codes: np.ndarray,
    linear: np.ndarray,
    ridges: np.ndarray,
) -> None:
    """`alpha M_ii` and `h_i = 2 alpha sum(M_ij s_j, j != i)`."""
    for at in range(len(rows)):
        for entry in range(starts[rows[at]], starts[rows[at] + 1]):
            if columns[entry] == rows[at]:
                ridges[at] = entries[entry]
            else:
                add_scaled(linear[at], 2 * entries[entry], codes[columns[entry]])


@kernel
def _colour(
    starts: np.ndarray, columns: np.ndarray, colours: np.ndarray, taken: np.ndarray
) -> None:
    """Greedily colour a graph so that no two neighbours match."""
    for vertex in range(len(colours)):
        for entry in range(starts[vertex], starts[vertex + 1]):
            taken[colours[columns[entry]]] = vertex  # -1, not yet coloured, is a spare slot
        colour = 0
        while taken[colour] == vertex:
            colour += 1
        colours[vertex] = colour
