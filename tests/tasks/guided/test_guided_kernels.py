"""The guided kernels against plain numpy and scipy."""

import numpy as np
import pytest
from scipy import ndimage

from napari_sparse_sr.core.box import Box
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.optics import Optics
from napari_sparse_sr.imaging.raster import Raster, correlate
from napari_sparse_sr.imaging.resample import AxisResampler, Resampler
from napari_sparse_sr.measure.placement import Placement
from napari_sparse_sr.tasks.guided.equations import from_nodes
from napari_sparse_sr.tasks.guided.kernels import anchored_sums, moments, regress, weigh_detail

WHOLE, INNER = Box(0, 0, 36, 48), Box(5, 6, 11, 13)


def planes(count, seed=0):
    return Raster(np.random.default_rng(seed).normal(size=(count, 36, 48)).astype("f4"), WHOLE)


@pytest.mark.parametrize("scale", [2, 3])
def test_recording_is_a_gaussian_and_then_binning(scale):
    fine, box = planes(3), Box(3, 3, 9, 12)
    blurred = ndimage.gaussian_filter(fine.values, (0, 0.4 * scale, 0.4 * scale))
    expected = blurred.reshape(3, -1, scale, 48 // scale, scale).mean((2, 4))
    found = Placement((scale, scale), (0, 0)).recorder(Optics(0.4)).part(fine, box)
    np.testing.assert_allclose(found.values, box.of(expected, WHOLE), atol=2e-3)


def test_interpolation_is_bicubic():
    coarse, box = planes(2), Box(9, 12, 40, 50)
    found = Placement((3, 3), (0, 0)).interpolation()(coarse, box)
    np.testing.assert_allclose(found.values, box.of(bicubic(coarse.values, 3), WHOLE), atol=1e-5)


def test_any_placement_samples_a_ramp_where_it_says():
    placement = Placement((2.5, 1.7), (0.3, -0.45))
    ramp = Raster(np.indices(WHOLE.shape, "f4"), WHOLE)
    centres = np.indices(INNER.shape) + np.reshape(INNER[:2], (2, 1, 1)) + 0.5
    factors, origin = np.reshape(placement, (2, 2, 1, 1))
    up, down = (
        placement.interpolation()(ramp, INNER),
        placement.recorder(Optics(0.3)).part(ramp, INNER),
    )
    np.testing.assert_allclose(up.values, origin + centres / factors - 0.5, atol=1e-4)
    np.testing.assert_allclose(down.values, (centres - origin) * factors - 0.5, atol=1e-4)


def test_pixels_that_are_not_held_are_never_read():
    with pytest.raises(IndexError):
        Placement((2, 2), (0, 0)).recorder(Optics(0.4)).part(planes(1), Box(0, 0, 4, 4))
    with pytest.raises(IndexError):
        correlate(planes(1), np.ones((3, 3)), WHOLE)


def test_correlation():
    weights = np.pad(np.random.default_rng(1).normal(size=(3, 3)), (2, 0), "reflect")
    expected = ndimage.correlate(planes(2).values, weights[None])
    found = correlate(planes(2), weights, INNER).values
    np.testing.assert_allclose(found, INNER.of(expected, WHOLE), atol=1e-5)


def test_anchored_sums():
    rng, values = np.random.default_rng(2), planes(3).values
    metric, anchors, weights = (rng.normal(size=shape) for shape in [(2, 3), (4, 2), (5, 7)])
    offsets = np.tensordot(metric, values, 1) - anchors[..., None, None]
    features = np.vstack([values, np.sqrt(1 + (offsets**2).sum(1))])
    found = anchored_sums(values, metric, anchors, weights)
    np.testing.assert_allclose(found, np.tensordot(weights, features, 1), atol=1e-4)


def test_local_regression_is_ridge_regression_in_each_window():
    values, penalties = planes(4), np.array([0.3, 0.7, 0.2])
    values.values[3] += values.values[0] - values.values[2]
    window = Resampler(*[AxisResampler.filtering(0, 3, (0.2,) * 5)] * 2)
    gains, shares = regress(moments(values, window, INNER), penalties, 0.0)
    *regressors, target = np.float64(values.values[:, 19:24, 22:27].reshape(4, -1))  # node (7, 8)
    gram, shared = np.inner(regressors, regressors), np.dot(regressors, target)
    left = 1 - shared[0] ** 2 / (gram[0, 0] * target @ target)
    expected = np.linalg.solve(gram + np.diag(left * penalties * np.diag(gram)), shared)
    np.testing.assert_allclose(gains.values[:, 2, 2], expected, rtol=1e-4)
    assert shares.values[0, 2, 2] == pytest.approx(expected @ shared / (target @ target), 1e-4)


def test_weighed_detail():
    placement, box = Placement((2, 2), (0.25, 0)), Box(8, 9, 30, 41)
    cubic, linear = placement.interpolation(), from_nodes(placement)
    fine, coarse, gains = planes(2, 1), planes(2, 2), planes(2, 3)
    expected = linear(gains, box).values * (fine.part(box) - cubic(coarse, box).values)
    found = weigh_detail([fine], coarse, cubic, gains, linear, box)
    np.testing.assert_allclose(found.values[0], expected.sum(0), atol=1e-5)
