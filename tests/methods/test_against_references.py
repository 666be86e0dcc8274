"""The kernels against plain numpy. `test_processors.py` runs these for other processors too."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import references
from scenes import SMALL, binned, camera, gain, small_model, texture

import napari_sparse_sr as sr
from napari_sparse_sr.core.box import Box
from napari_sparse_sr.core.work import SERIAL
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.cells import to_fine
from napari_sparse_sr.io.model_file import built_in
from napari_sparse_sr.methods import gradients
from napari_sparse_sr.methods.base import Window


def detail(image, model, sigma=0):
    """What a method finds in a whole image, before the engine weighs it."""
    planes = np.pad(image, model.enlarger.halo, "symmetric")[None]
    box = Box(0, 0, *planes.shape[1:]).grow(-model.enlarger.halo)
    inverse_noise = np.full(planes.shape, 1 / sigma, np.float32) if sigma else None
    cells = model.enlarger.detail(Window(planes, inverse_noise, box, box, SERIAL))
    return to_fine(cells, model.factors, image.shape[1])[0]


def assert_same_detail(image, model, expected, sigma=0):
    """Weights are rounded to 8 bits, and rounding may flip an anchor here and there."""
    errors = detail(image, model, sigma) - expected
    assert np.median(np.abs(errors)) < 0.005 * expected.std()
    assert errors.std() < 0.04 * expected.std()


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("name", ["anr", "omp"])
def test_kernels_of_built_in_models(name, scale):
    model, image = built_in(name, scale), texture(21, 27).astype(float)
    assert_same_detail(image, model, references.DETAIL[name](image, model))


@pytest.mark.parametrize("shape", [(1, 2), (2, 1), (3, 7)])
def test_kernels_fold_patches_into_planes_smaller_than_themselves(shape):
    model, image = small_model("omp", patch_size=5), texture(*shape).astype(float)
    np.testing.assert_allclose(detail(image, model), references.omp(image, model), atol=1e-3)


def test_tables_of_kernels_are_within_half_a_step():
    rng = np.random.default_rng(0)
    regressors = np.float32(rng.normal(size=(300, 24, 81)) * rng.lognormal(0, 9, (300, 24, 1)))
    regressors[0] = 0
    errors = np.abs(references.as_tabled(regressors, 3) - regressors)
    assert (errors <= np.abs(regressors).max(axis=2, keepdims=True) * 0.501 / 127).all()


@pytest.mark.parametrize("sigma", [0, 2, 15])
@pytest.mark.parametrize("name", ["anr-tree", "anr-cascade"])
def test_kernels_of_version_one_trees(name, sigma):
    model = sr.load(Path(__file__).parents[1] / "io" / "version-1" / f"{name}.srdict")
    image = texture(21, 27).astype(float)
    assert_same_detail(image, model, references.version_one_tree(image, model, sigma), sigma)


@pytest.mark.parametrize("name", references.DETAIL)
def test_freshly_trained_models(name):
    model, image = small_model(name), texture(12, 15).astype(float)
    assert_same_detail(image, model, references.DETAIL[name](image, model))


@pytest.mark.parametrize("name", references.DETAIL)
def test_each_patch_is_coded_alike_in_any_company(name):
    image = texture(40, 45)
    whole = sr.upscale(image, model=built_in(name, 3), noise=0)
    np.testing.assert_array_equal(
        sr.upscale(image, model=built_in(name, 3), noise=0, tile=17), whole
    )


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("anr", {"neighbours": 64}),
        ("anr", {"patch_size": 5}),
        ("omp", {"patch_size": 5}),
        ("gcsc", {"alpha": 0.0}),
        ("anr", {"scale": 7}),
        ("omp", {"sparsity": 1}),
        ("omp", {"sparsity": 8}),
        *((name, {"scale": 8}) for name in ("omp", "gcsc")),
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


@pytest.mark.parametrize("name", ["anr", "gcsc"])
def test_patches_that_sum_to_zero_undo_a_wide_blur_at_scale_one(name):
    truth = camera()
    model = sr.train(
        [truth], 1, method=name, optics=sr.Optics(psf_sigma=2, noise=0.3), **SMALL[name]
    )
    blurred = model.recorder(truth[40:140, 40:140])
    found = detail(blurred, model)
    assert abs(found.mean()) < 1e-3 * found.std()
    assert (
        gain(blurred + found, blurred, truth[40:140, 40:140]) > 3.5
    )  # under 2 if the means are lost
