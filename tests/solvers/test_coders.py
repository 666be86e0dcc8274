import numpy as np
import pytest
from sklearn.linear_model import Lasso, orthogonal_mp
from sklearn.neighbors import NearestNeighbors

from napari_sparse_sr.core.work import Work
from napari_sparse_sr.sparse.codes import Codes, Dictionary, unit_rows
from napari_sparse_sr.sparse.dual_newton import dual_newton
from napari_sparse_sr.sparse.elastic_net import elastic_net
from napari_sparse_sr.sparse.feature_sign import feature_sign
from napari_sparse_sr.sparse.ksvd import code_matrix
from napari_sparse_sr.sparse.neighbours import NeighbourIndex
from napari_sparse_sr.sparse.omp import batch_omp


def unit(rng, *shape):
    return unit_rows(rng.normal(size=shape).astype(np.float32))[0]


def assert_optimal(signals, atoms, codes, penalty, ridge, linear):
    gradient = -2 * (signals - codes @ atoms) @ atoms.T + 2 * ridge * codes + linear
    assert np.abs(gradient + penalty * np.sign(codes))[codes != 0].max() < 3e-5
    assert np.abs(gradient)[codes == 0].max() < penalty + 3e-5


@pytest.mark.parametrize("sparsity", [1, 3, 8])
def test_omp_agrees_with_scikit_learn(sparsity):
    rng = np.random.default_rng(sparsity)
    atoms, signals = unit(rng, 100, 21), unit(rng, 203, 21)
    codes = code_matrix(*batch_omp(signals, Dictionary(atoms), sparsity, Work(2)), 100).toarray()
    expected = orthogonal_mp(atoms.T, signals.T, n_nonzero_coefs=sparsity).T
    np.testing.assert_allclose(codes, expected, atol=1e-5)


def test_omp_stops_at_an_exact_fit():
    atoms = unit(np.random.default_rng(0), 50, 20)
    signals = np.stack([3 * atoms[7], np.zeros(20, np.float32)])
    indices, values = batch_omp(signals, Dictionary(atoms), 4)
    assert indices[0, 0] == 7
    np.testing.assert_allclose(values, [[3, 0, 0, 0], [0, 0, 0, 0]], atol=1e-6)


@pytest.mark.parametrize(("penalty", "ridge"), [(0.1, 0), (0.005, 0), (0.1, 0.3)])
@pytest.mark.parametrize("warm", [False, True])
def test_feature_sign_meets_the_optimality_conditions(penalty, ridge, warm):
    rng = np.random.default_rng(1)
    atoms, signals = unit(rng, 128, 12), unit(rng, 150, 12)
    linear = (ridge * 0.2 * rng.normal(size=(150, 128))).astype(np.float32)
    codes = (warm * rng.normal(size=linear.shape) * (rng.random(linear.shape) < 0.05)).astype("f4")
    feature_sign(signals, Dictionary(atoms), penalty, np.full(150, ridge), linear, codes)
    assert_optimal(signals, atoms, codes, penalty, ridge, linear)


@pytest.mark.parametrize("alpha", [0, 0.01, 0.02, 0.2, 5])
@pytest.mark.parametrize("dimension", [16, 36])
def test_elastic_net_agrees_with_an_independent_solver(alpha, dimension):
    rng = np.random.default_rng(2)
    atoms, signals = unit(rng, 100, dimension), unit(rng, 40, dimension)
    centres = 0.2 * rng.normal(size=(40, 100)) * (rng.random((40, 100)) < 0.2)
    codes = elastic_net(signals, Dictionary(atoms), 0.1, alpha, Codes.from_dense(centres)).dense(
        100
    )
    assert_optimal(signals, atoms, codes, 0.1, alpha, -2 * alpha * centres)
    design = np.vstack([atoms.T, np.sqrt(alpha) * np.eye(100)])
    lasso = Lasso(0.05 / len(design), fit_intercept=False, tol=1e-10, max_iter=100_000)
    lasso.fit(design, np.hstack([signals, np.sqrt(alpha) * centres]).T)
    np.testing.assert_allclose(codes, lasso.coef_, atol=5e-4)


@pytest.mark.parametrize("dimension", [1, 7, 32, 33, 50])
@pytest.mark.parametrize("guess", [0, 0.15, 5])
def test_newtons_kernel_converges_from_any_guess(dimension, guess):
    rng = np.random.default_rng(dimension)
    atoms, signals = unit(rng, 200, dimension), unit(rng, 37, dimension)
    centres = 0.2 * rng.normal(size=(37, 200)) * (rng.random((37, 200)) < 0.1)
    given = Dictionary(atoms), 0.1, 0.2, Codes.from_dense(centres), guess * signals
    solved, codes = dual_newton(signals, *given)
    assert solved.mean() > 0.9
    assert_optimal(signals[solved], atoms, codes.dense(200), 0.1, 0.2, -0.4 * centres[solved])


def test_what_newton_leaves_is_solved_in_its_place(monkeypatch):
    def halved(*given):
        solved, codes = dual_newton(*given)
        solved[1::2] = False
        return solved, Codes.from_dense(codes.dense(50)[::2])

    monkeypatch.setattr("napari_sparse_sr.sparse.elastic_net.dual_newton", halved)
    rng = np.random.default_rng(4)
    atoms, signals, centres = unit(rng, 50, 8), unit(rng, 1100, 8), unit(rng, 1100, 50)
    codes = elastic_net(signals, Dictionary(atoms), 0.1, 0.2, Codes.from_dense(centres), Work(2))
    assert_optimal(signals, atoms, codes.dense(50), 0.1, 0.2, -0.4 * centres)


@pytest.mark.parametrize(("dimension", "count"), [(2, 1), (9, 5), (33, 5), (33, 33)])
@pytest.mark.parametrize("kind", ["any", "unit", "crowded"])
def test_the_neighbours_kernel_agrees_with_scikit_learn(dimension, count, kind):
    rng = np.random.default_rng(3)
    rows = rng.normal(size=(1550, dimension)) / np.arange(1, dimension + 1) ** 0.5
    if kind != "any":
        rows = unit_rows(rows + 20 * (kind == "crowded") * rows[0])[0]
    points, queries = np.split(np.float32(rows), [1500])
    queries[0] = 0
    indices, squares = NeighbourIndex(points).query(queries, count)
    expected = NearestNeighbors(n_neighbors=count).fit(points).kneighbors(queries)[0] ** 2
    np.testing.assert_allclose(squares, expected, atol=2e-6, rtol=1e-5)
    true = np.square(points[indices] - queries[:, None]).sum(axis=2)
    np.testing.assert_allclose(true, expected, atol=2e-6, rtol=1e-5)
    assert (np.diff(np.sort(indices)) > 0).all()


def test_a_point_is_never_its_own_neighbour_even_among_copies():
    points = np.ones((20, 4), np.float32)
    indices = NeighbourIndex(points).query_others(points, 5)[0]
    assert indices.shape == (20, 5)
    assert (indices != np.arange(20)[:, None]).all()
