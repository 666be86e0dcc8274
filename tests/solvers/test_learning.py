import numpy as np
import pytest
from scipy.optimize import minimize

from napari_sparse_sr.core.work import SERIAL, Work
from napari_sparse_sr.sparse.codes import unit_rows
from napari_sparse_sr.sparse.geometric import cluster_centres, learn, make_objective
from napari_sparse_sr.sparse.ksvd import overcomplete_dct, sparse_ksvd
from napari_sparse_sr.sparse.lagrange_dual import bounded_atoms
from napari_sparse_sr.sparse.neighbours import laplacian, self_similarity


def planted_signals(rng, atoms, count, sparsity):
    chosen = np.argsort(rng.random((count, len(atoms))))[:, :sparsity]
    values = rng.uniform(0.5, 1.5, chosen.shape) * rng.choice([-1, 1], chosen.shape)
    return np.einsum("nt,ntm->nm", values, atoms[chosen]).astype(np.float32)


def recovered(planted, learned, cosine):
    return (np.abs(planted @ unit_rows(learned)[0].T).max(axis=1) > cosine).mean()


def test_sparse_ksvd_recovers_a_planted_dictionary():
    rng = np.random.default_rng(0)
    base = overcomplete_dct(40, 32)
    planted = unit_rows(planted_signals(rng, base, 40, 6))[0]
    errors = []
    work = Work(2, lambda progress: errors.append(progress.error))
    learned = sparse_ksvd(planted_signals(rng, planted, 4000, 2), base, 2, 12, 40, work)
    atoms = learned.atoms(base)
    assert learned.values.shape == (40, 12)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1, atol=1e-5)
    assert recovered(planted, atoms, 0.99) >= 0.9
    assert errors[-1] < errors[0] / 10


@pytest.mark.parametrize("bound", [0.05, 1.0, 100.0])
def test_the_dual_agrees_with_a_general_solver(bound):
    rng = np.random.default_rng(1)
    codes, signals = rng.normal(size=(30, 7)), 4 * rng.normal(size=(30, 3))
    quadratic = codes.T @ codes + 2 * laplacian(rng.normal(size=(7, 3)).astype("f4"), 2)
    cross = codes.T @ signals
    atoms, duals = bounded_atoms(quadratic, cross, bound)

    def value(flat):
        rows = flat.reshape(7, 3)
        return np.vdot(rows, quadratic @ rows - 2 * cross)

    limit = {"type": "ineq", "fun": lambda flat: bound - (flat.reshape(7, 3) ** 2).sum(axis=1)}
    expected = minimize(value, np.zeros(21), method="SLSQP", constraints=limit, tol=1e-12).x
    np.testing.assert_allclose(atoms.ravel(), expected, atol=1e-4)
    assert (duals >= 0).all()
    assert np.abs(duals * (bound - (atoms**2).sum(axis=1))).max() < 1e-2


def test_the_graph_terms_equal_their_sums():
    rng = np.random.default_rng(2)
    points, codes = rng.normal(size=(30, 4)).astype("f4"), rng.normal(size=(30, 6))
    squares = ((points[:, None] - points) ** 2).sum(axis=2)
    nearest = np.argsort(squares)[:, 1:6]
    weights = np.exp(-np.take_along_axis(squares, nearest, 1) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    equation_2 = ((codes - np.einsum("nk,nkm->nm", weights, codes[nearest])) ** 2).sum()
    coupling = self_similarity(points, 5, 2.0, SERIAL)
    assert np.vdot(codes, coupling @ codes) == pytest.approx(equation_2, rel=1e-5)
    edges = {frozenset((i, j)) for i in range(30) for j in nearest[i]}
    equation_7 = sum(((codes[i] - codes[j]) ** 2).sum() for i, j in edges)
    assert np.vdot(codes, laplacian(points, 5) @ codes) == pytest.approx(equation_7)


@pytest.mark.parametrize(("alpha", "beta"), [(0, 0), (0.2, 0), (0, 0.02), (0.2, 0.02)])
def test_geometric_learning_lowers_its_objective_and_recovers_planted_atoms(alpha, beta):
    rng = np.random.default_rng(3)
    planted = unit_rows(rng.normal(size=(20, 16)))[0]
    signals = unit_rows(planted_signals(rng, planted, 1500, 2))[0]
    centres = cluster_centres(signals, 28, 0, SERIAL)
    objective = make_objective(signals, centres, (0.2, alpha, beta), 5, 1.0)
    values = []
    atoms, codes = learn(objective, centres, 25, Work(2, lambda p: values.append(p.error)))
    assert (np.diff(values) < 1e-6).all()
    assert np.linalg.norm(atoms, axis=1).max() < 1 + 1e-5
    assert recovered(planted, atoms, 0.95) >= 0.9
    again, same = learn(objective, centres, 25, SERIAL)
    np.testing.assert_array_equal(again, atoms)
    assert (same != codes).nnz == 0
