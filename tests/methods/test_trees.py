"""The trees' kernels against their equations, and their trainer against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
import stages_reference as reference
from scenes import binned, camera, gain, texture

import napari_sparse_sr as sr
from napari_sparse_sr.core.box import Box
from napari_sparse_sr.core.work import SERIAL
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.cells import to_fine
from napari_sparse_sr.methods import tree
from napari_sparse_sr.methods.base import Window
from napari_sparse_sr.methods.parameters import TreeParameters
from napari_sparse_sr.simd.arrays import in_pairs
from napari_sparse_sr.training.examples import Examples, TrainingPlane
from napari_sparse_sr.training.tree.network import Network, Weights
from napari_sparse_sr.training.tree.pool import Pool
from napari_sparse_sr.training.tree.start import starting_arrays

SHAPES = [
    ((3, 3), TreeParameters(), False),
    ((2, 2), TreeParameters(roots=3, codes=12, stages=2, reach=2), True),
    ((1, 1), TreeParameters(roots=5, features=32, codes=24, stages=1, reach=4), True),
    ((5, 1), TreeParameters(roots=20, codes=16, stages=2, blend=0.1), False),
    ((4, 7), TreeParameters(roots=4, features=32, codes=24, stages=2, blend=0.2), True),
]


def random_arrays(factors, parameters, denoise):
    rng = np.random.default_rng(1)
    arrays = starting_arrays(factors, parameters, denoise, 0)
    for name in ("atoms", "regressors", "links"):
        arrays[name] += 0.1 * rng.standard_normal(arrays[name].shape, np.float32)
    # Without blending, kernels read weights in pairs. These are values that pairs hold exactly.
    first, second = (arrays["regressors"][:, :, :, row::2] for row in (0, 1))
    words = in_pairs(first, second)
    assert np.abs(words / first - 1).max() <= 2**-8
    first[...], second[...] = words, (words.view("u4") << 16).view("f4")
    return arrays


@pytest.mark.parametrize(("factors", "parameters", "denoise"), SHAPES)
@pytest.mark.parametrize("width", [1, 21, 170])
def test_kernels_follow_the_equations(factors, parameters, denoise, width):
    arrays = random_arrays(factors, parameters, denoise)
    enlarger = tree.prepare(arrays, factors, parameters)
    frame = Box(0, 0, 4 + 2 * enlarger.halo, width + 2 * enlarger.halo)
    planes, sigma = texture(2, *frame.shape), texture(2, *frame.shape, seed=1) / 20
    window = Window(planes, 1 / sigma, frame.grow(-enlarger.halo), frame, SERIAL)
    found = to_fine(enlarger.detail(window), factors, width)[1]
    noise = sigma[1] if denoise else None
    expected = reference.detail(planes[1], arrays, factors, parameters.blend, noise)
    np.testing.assert_allclose(found, expected, atol=1e-3 * expected.std())


@pytest.mark.parametrize("name", ["anr-tree", "anr-cascade"])
def test_a_mirrored_image_gives_the_mirrored_result(name):
    image = texture(30, 37)
    result = sr.upscale(image, 3, method=name, noise=0)
    for axis in (0, 1):
        mirrored = np.flip(sr.upscale(np.flip(image, axis), 3, method=name, noise=0), axis)
        np.testing.assert_allclose(mirrored, result, atol=0.01)


def test_the_atoms_shown_each_sum_to_zero():
    atoms = sr.train([camera()], 3, roots=2, steps=20).atoms()
    assert atoms.shape == (16, 9, 9)
    assert np.abs(atoms.sum(axis=(1, 2))).max() < 1e-5 * np.abs(atoms).sum(axis=(1, 2)).max()


def network_for(arrays, factors, parameters, denoise, size=12, crops=2):
    image = camera()
    plane = TrainingPlane((image - image.mean()) / image.std(), 0.0, 1.0)
    examples = Examples([plane], factors, [sr.Optics(noise=0.1)], 0, denoise)
    pool = Pool(examples, 64, size, parameters.reach + parameters.stages + 1, SERIAL)
    network = Network(arrays, pool, crops, bool(parameters.blend))
    return network, pool.take(np.random.default_rng(0), crops, network.width, network.reach)


def slopes(network, piece, arrays, band, name, size):
    """Along the gradient of one array: the slope that it claims, and the finite difference."""
    weights = Weights.of(arrays)
    network.forward(weights, piece, band)
    gradient = network.backward(weights, piece, band)[name]
    # A random weighting lets errors in any one entry show.
    step = gradient * np.random.default_rng(0).random(gradient.shape, np.float32)
    step *= size / np.linalg.norm(step)
    after, before = (
        network.forward(Weights.of(arrays | {name: arrays[name] + sign * step}), piece, band)
        for sign in (1, -1)
    )
    return float((gradient * step).sum()), (after - before) / 4


@pytest.mark.parametrize(("factors", "parameters", "denoise"), SHAPES[1:])
def test_kernels_give_the_exact_gradient_when_blending(factors, parameters, denoise):
    parameters = replace(parameters, blend=0.3, stages=2)
    arrays = random_arrays(factors, parameters, denoise)
    network, piece = network_for(arrays, factors, parameters, denoise)
    for name in arrays:
        claimed, measured = slopes(
            network, piece, arrays, 0.3, name, 3e-4 if name == "filters" else 2e-3
        )
        assert claimed == pytest.approx(measured, rel=0.03), name


@pytest.mark.parametrize("name", ["anchors", "regressors", "links", "atoms", "filters"])
def test_the_gradient_without_blending_is_right_on_average(name):
    """The error is a staircase in the anchors, so a step must cross many pixels' boundaries."""
    parameters = TreeParameters(roots=3, stages=2 if name == "links" else 1)
    arrays = random_arrays((2, 2), parameters, False)
    arrays["atoms"] *= 10
    network, piece = network_for(arrays, (2, 2), parameters, False, size=40, crops=24)
    claimed, measured = slopes(
        network, piece, arrays, 0.1, name, 0.3 if name == "anchors" else 0.02
    )
    assert claimed == pytest.approx(measured, rel=0.25)


@pytest.mark.parametrize(("name", "floor"), [("anr-tree", 1.3), ("anr-cascade", 1.1)])
def test_a_short_training_reaches_the_quality_floor_on_another_image(name, floor):
    sizes = {"steps": 300} | ({"stages": 2} if name == "anr-cascade" else {})
    model = sr.train([camera()], 3, method=name, optics=sr.Optics(noise=0), **sizes)
    from skimage.data import astronaut

    truth = astronaut()[:300, 100:400, 1].astype(np.float32)
    low = np.float32(binned(truth, 3))
    assert gain(sr.upscale(low, model=model, noise=0), bicubic(low, 3), truth) > floor


def test_a_warm_start_keeps_what_the_start_knows():
    parameters = TreeParameters(roots=3)
    start = random_arrays((2, 2), parameters, False)
    wider = replace(parameters, reach=2, codes=12)
    arrays = starting_arrays((2, 2), wider, False, 0, start)
    image = texture(20, 20)
    expected = reference.detail(image[1:-1, 1:-1], start, (2, 2), 0)
    np.testing.assert_allclose(reference.detail(image, arrays, (2, 2), 0), expected, atol=1e-6)
