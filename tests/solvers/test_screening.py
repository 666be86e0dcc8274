import numba
import numpy as np
import pytest

from napari_sparse_sr.simd.arrays import padded
from napari_sparse_sr.sparse.codes import Dictionary, unit_rows
from napari_sparse_sr.sparse.screening import QUERIES, Estimates, estimate, take_off
from napari_sparse_sr.sparse.shortlists import Shortlist, most_correlated


@numba.njit
def search(queries, amounts, lost, quantised, atoms, gram, estimates, shortlist):
    """Estimate the products, take some atoms off each query, and find the best that is left."""
    estimate(queries, quantised, estimates)
    for member in range(QUERIES):
        take_off(estimates, member, amounts[member], lost[member], gram)
        for term in range(lost.shape[1]):
            for k in range(atoms.shape[1]):
                queries[member, k] -= amounts[member, term] * atoms[lost[member, term], k]
    most_correlated(queries, atoms, estimates, shortlist)


def atoms_of(kind, rng):
    if kind == "near ties":
        return rng.normal(size=27) + 0.003 * rng.normal(size=(1000, 27))
    if kind == "signs":  # the largest bytes everywhere, which would saturate or overflow
        return rng.choice([-1, 1], size=(300, 100))
    return rng.normal(size=(70, 31)) * np.where(np.arange(31) < 19, 1, 0.02)


@pytest.mark.parametrize("kind", ["near ties", "signs", "faint tail"])
@pytest.mark.parametrize("amount", [0, 0.5, 50])
@pytest.mark.parametrize("unit", [1e-20, 1, 1e25])
def test_the_screening_kernel_keeps_its_bound_and_finds_the_exact_best(kind, amount, unit):
    rng = np.random.default_rng(0)
    atoms = np.float32(unit_rows(atoms_of(kind, rng) * 1.0)[0])
    made = Dictionary(atoms)
    estimates = Estimates.blank(made.quantised, made.dimension)
    shortlist = Shortlist.blank(made.quantised)
    for _ in range(20):
        tail = np.arange(made.dimension) >= 20
        drawn = unit_rows(
            rng.normal(size=(3, made.dimension)) * [[1], [1], [0]] + tail * [[0], [0], [1]]
        )[0]
        queries = padded(unit * np.vstack([drawn, -atoms[rng.integers(len(atoms))]]), 16)
        lost = rng.integers(len(atoms), size=(QUERIES, 2), dtype=np.int32)
        amounts = unit * amount * rng.uniform(-0.5, 0.5, lost.shape)
        search(
            queries, amounts, lost, made.quantised, made.rows, made.short_gram, estimates, shortlist
        )
        exact = queries.astype(float) @ made.rows.T
        errors = estimates.products[:, : exact.shape[1]] - estimates.gains[:, None] * exact
        assert (np.abs(errors).max(axis=1) <= estimates.errors).all()
        if amount < 1 and kind != "signs":  # the bound is tight enough to be of use
            assert (estimates.errors < 0.2 * estimates.gains * unit).all()
        sizes = np.abs(exact)
        assert (sizes[range(QUERIES), shortlist.best] >= sizes.max(axis=1) * (1 - 1e-6)).all()
