"""The kernels against plain numpy. `test_processors.py` runs these for other processors too."""

from dataclasses import replace

import numba
import numpy as np
import pytest
import references
from scenes import binned, camera, gain, small_model, texture

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.resample import bicubic
from napari_sparse_sr.io.model_file import built_in
from napari_sparse_sr.kernels.screening import Screen, nearest_anchor
from napari_sparse_sr.methods import gradients
from napari_sparse_sr.simd.arrays import aligned_zeros, padded


def assert_same_detail(image, model, expected, noise=0):
    """Rounding may flip an anchor here and there."""
    detail = sr.upscale(image, model=model, noise=noise) - bicubic(image, model.scale)
    assert np.median(np.abs(detail - expected)) < 0.005 * expected.std()
    assert np.std(detail - expected) < 0.04 * expected.std()


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("name", ["anr-tree", "anr-cascade", "anr", "omp"])
def test_kernels_of_built_in_models(name, scale):
    model, image = built_in(name, scale), texture(21, 27).astype(float)
    assert_same_detail(image, model, references.DETAIL[name](image, model))


def test_tables_of_kernels_are_within_half_a_step():
    rng = np.random.default_rng(0)
    regressors = np.float32(rng.normal(size=(300, 24, 81)) * rng.lognormal(0, 9, (300, 24, 1)))
    regressors[0] = 0
    errors = np.abs(references.as_tabled(regressors, 3) - regressors)
    assert (errors <= np.abs(regressors).max(axis=2, keepdims=True) * 0.501 / 127).all()


def test_kernels_find_the_exact_anchor_among_near_ties():
    rng = np.random.default_rng(0)
    anchors = np.float32(rng.normal(size=27) + 0.003 * rng.normal(size=(1000, 27)))
    screen, search = Screen.of(anchors), numba.njit(lambda *given: nearest_anchor(*given))
    for features in padded(rng.normal(size=(200, 27)), 16):
        found = search(features, screen, np.empty(32, "i2"), aligned_zeros(len(screen.anchors)))
        scores = np.abs(anchors @ features[:27].astype(float))
        assert scores[found] > scores.max() - 1e-5


@pytest.mark.parametrize("sigma", [2, 15])
@pytest.mark.parametrize("name", ["anr-tree", "anr-cascade"])
def test_kernels_choose_regressors_by_noise(name, sigma):
    model, image = built_in(name, 3), texture(21, 27).astype(float)
    assert_same_detail(image, model, references.tree(image, model, sigma), sigma)


def test_freshly_trained_models(method):
    model, image = small_model(method), texture(12, 15).astype(float)
    assert_same_detail(image, model, references.DETAIL[method](image, model))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("anr", {"neighbours": 64}),
        ("anr", {"patch_size": 5}),
        ("omp", {"patch_size": 5}),
        ("gcsc", {"alpha": 0.0}),
        ("anr", {"scale": 7}),
        ("anr-tree", {"features": 24, "roots": 20}),
        ("anr-cascade", {"features": 24, "roots": 20, "stages": 1, "turns": 8}),
    ],
)
def test_other_parameters(name, changes):
    model, image = small_model(name, **changes), texture(12, 15).astype(float)
    assert_same_detail(image, model, references.DETAIL[name](image, model))


@pytest.mark.parametrize(("zoom", "span"), [(2, 3), (3, 3), (4, 5)])
def test_folded_filters_are_the_papers_features(zoom, span):
    image = texture(9, 11).astype(float)
    folded = references.windows(image, gradients.window_side(span)) @ gradients.gradient_operator(
        span, zoom
    )
    np.testing.assert_allclose(folded, references.paper_features(image, zoom, span), atol=1e-9)


@pytest.mark.parametrize("overlap", [0, 1, 2])
@pytest.mark.parametrize("target", ["residual", "mean-removed"])
def test_the_papers_readings_of_gcsc_beat_bicubic_in_any_tiling(overlap, target):
    model = small_model("gcsc", target=target, bounded=target == "mean-removed")
    model = replace(model, parameters=replace(model.parameters, overlap=overlap))
    truth = camera()[30:150, 30:150]
    low = binned(truth, 3)
    result = sr.upscale(low, model=model, noise=0)
    assert gain(result, bicubic(low, 3), truth) > 0.2
    np.testing.assert_array_equal(sr.upscale(low, model=model, noise=0, tile=17), result)
    if model.parameters.bounded:
        assert np.linalg.norm(model.arrays["high_atoms"], axis=1).max() < 1.0001
