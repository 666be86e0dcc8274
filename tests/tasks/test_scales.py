"""Scales that are not whole, pixel sizes, and a scale for each axis."""

import math

import dask.array as da
import numpy as np
import pytest
from scenes import spot, texture
from scipy.ndimage import center_of_mass

import napari_sparse_sr as sr
from napari_sparse_sr.api.planning import make_request
from napari_sparse_sr.core.axes import Axes
from napari_sparse_sr.core.grid import Grid
from napari_sparse_sr.engine.encoding import Encoding
from napari_sparse_sr.engine.remap import Remap
from napari_sparse_sr.tasks.options import Options


def nearest(image, scale):
    for axis in (-2, -1):
        size = image.shape[axis]
        centres = (np.arange(math.ceil(round(size * scale, 6))) + 0.5) / scale
        image = image.take(np.minimum(centres.round(6).astype(int), size - 1), axis)
    return image


def remapped(image, factors):
    grid, encoding = Grid.of(image.shape, factors), Encoding(image.dtype)
    return Remap(sources=(image,), grid=grid, axes=Axes(0, 1), encoding=encoding).compute()


def stack(z=0.5, y=0.1, unit="micrometer", positions=()):
    axes = (
        sr.Axis("C"),
        sr.Axis("Z", z, unit, positions=positions),
        sr.Axis("Y", y, "micrometer"),
        sr.Axis("X", y, "micrometer"),
    )
    return sr.Image(texture(2, 4, 12, 10), sr.Calibration(axes))


def test_the_remap_is_the_mean_of_limited_ramps():
    line = np.random.default_rng(0).random(30)
    up, on = np.diff(line, prepend=line[0]), np.diff(line, append=line[-1])
    slopes = np.sign(up) * np.min(np.abs([(up + on) / 2, 2 * up, 2 * on]), axis=0) * (up * on > 0)
    ramps = line[:, None] + slopes[:, None] * ((np.arange(50) + 0.5) / 50 - 0.5)
    expected = ramps.reshape(25, 60).mean(axis=1)
    np.testing.assert_allclose(remapped(line[None], (1, 5 / 6))[0], expected, atol=1e-5)


def test_the_remap_keeps_the_mean_and_adds_no_extreme():
    image = np.random.default_rng(0).random((30, 40)) ** 20
    result = remapped(image, (0.7, 0.85))
    assert result.mean() == pytest.approx(image.mean(), rel=1e-6)
    assert image.min() <= result.min() <= result.max() <= image.max()


@pytest.mark.parametrize(
    ("shape", "scale", "expected"),
    [
        ((1, 1), 1.5, (2, 2)),
        ((10, 7), 1.1, (11, 8)),
        ((9, 30), 10 / 3, (30, 100)),
        ((5, 6), (2, 3), (10, 18)),
    ],
)
def test_the_size_is_rounded_up_and_flat_stays_flat(shape, scale, expected):
    for dtype in ("u2", "f4", "f8"):
        result = sr.upscale(np.full(shape, 100.1).astype(dtype), scale)
        assert (result.shape, result.dtype) == (expected, dtype)
        assert (result == np.array(100.1).astype(dtype)).all()


@pytest.mark.parametrize("scale", [1.2, 2.5, 3.9])
def test_a_plane_and_a_spot_lie_where_the_rule_says(scale):
    y, x = np.indices((40, 40), np.float32)
    result = sr.upscale(100 + 2 * x + y, scale)
    rows, columns = (np.indices(result.shape) + 0.5) / scale - 0.5
    inner = (slice(round(12 * scale), -round(12 * scale)),) * 2
    np.testing.assert_allclose(result[inner], (100 + 2 * columns + rows)[inner], atol=0.01)
    centre = (np.array(center_of_mass(sr.upscale(spot(), scale))) + 0.5) / scale - 0.5
    np.testing.assert_allclose(centre, (20.3, 19.6), atol=0.03)


@pytest.mark.parametrize("level", [0.2, 2.1, 6])
def test_dim_integers_keep_their_mean(level):
    image = np.random.default_rng(0).poisson(level, (200, 200)).astype("u2")
    assert sr.upscale(image, 2.5).mean() == pytest.approx(image.mean(), rel=0.003)


def test_positive_stays_positive_and_a_bit_depth_holds():
    image = np.where(np.random.default_rng(0).random((40, 40)) < 0.3, 4095, 1) * texture(40, 40)
    image = np.clip(image / 100, 1, 4095)
    assert sr.upscale(image / 1000, 2.5, classes=False).min() > 0
    result = sr.upscale(image.astype("u2"), 2.5, bit_depth=12, classes=False)
    assert result.max() <= 4095 < sr.upscale(image.astype("u2"), 2.5, classes=False).max()
    assert result.mean() == pytest.approx(image.astype("u2").mean(), rel=0.01)


def test_the_remap_of_the_largest_floats_is_finite():
    image = np.float32(np.random.default_rng(0).uniform(-3.3e38, 3.3e38, (20, 20)))
    expected = remapped(image * np.float32(2**-100), (0.7, 0.6))
    np.testing.assert_array_equal(remapped(image, (0.7, 0.6)) * np.float32(2**-100), expected)


def test_scale_one_changes_nothing_but_the_type():
    image = texture(9, 8)
    with pytest.warns(sr.Notice, match="scale is 1"):
        assert np.array_equal(sr.upscale(image, 1), image)
        assert np.abs(sr.upscale(image, 1, dtype="u1") - image).max() < 1


@pytest.mark.parametrize("seed", range(16))
def test_random_scales_agree_across_chunks_and_regions_and_keep_gaps(seed):
    rng = np.random.default_rng(seed)
    scale, shape = float(rng.uniform(1, 4)), (2, *rng.integers(2, 40, 2))
    dtype, marked = ["u1", "i2", "f4", "f8"][seed % 4], seed % 3
    image, gaps = texture(*shape, seed=seed).astype(dtype), rng.random(shape) < rng.random() ** 2
    options = {"channel_axis": 0, "classes": [False, bool(seed % 2)]}
    if marked:
        image[image == 120], options["nodata"] = 121, 120
        image[gaps] = 120
    else:
        image = np.ma.MaskedArray(image, gaps)
    whole = sr.upscale(image, scale, **options)
    assert whole.dtype == dtype
    np.testing.assert_array_equal(whole == 120 if marked else whole.mask, nearest(gaps, scale))
    if seed % 2:
        np.testing.assert_array_equal(whole[1], nearest(image[1], scale))
    lazy = sr.upscale(da.from_array(image, (1, 7, 11)), scale, tile=9, **options).compute()
    np.testing.assert_array_equal(np.ma.filled(lazy, 120), np.ma.filled(whole, 120))
    region = [slice(at := int(rng.integers(n)), int(rng.integers(at, n)) + 1) for n in shape[1:]]
    covering = [slice(math.floor(r.start * scale), math.ceil(r.stop * scale)) for r in region]
    part = sr.upscale(image, scale, region=region, **options)
    np.testing.assert_array_equal(np.ma.filled(part, 120), np.ma.filled(whole, 120)[:, *covering])


def test_a_region_of_a_scale_that_is_not_whole_knows_where_it_lies():
    whole = sr.upscale(stack(), pixel_size=0.04).calibration.axis("X")
    part = sr.upscale(stack(), pixel_size=0.04, region=(slice(None), slice(3, 8)))
    assert (whole.step, whole.edge) == pytest.approx((0.04, -0.05))
    assert part.shape == (2, 4, 30, 13)
    assert part.calibration.axis("X").start == pytest.approx(whole.start + 7 * 0.04)


@pytest.mark.parametrize(
    ("image", "options", "factors"),
    [
        (stack(), {"scale": (4, 1, 1)}, (1, 4, 1, 1)),
        (stack(), {"scale": 0.1 * 3 / 0.1}, (1, 1, 3, 3)),
        (stack(), {"scale": (1, 2.5, 2, 2)}, (1, 2.5, 2, 2)),
        (stack(), {"isotropic": True}, (1, 5, 1, 1)),
        (stack(), {"isotropic": True, "scale": 2}, (1, 10, 2, 2)),
        (stack(250, unit="nanometer"), {"isotropic": True}, (1, 2.5, 1, 1)),
        (stack(y=0.30000001), {"pixel_size": 0.1}, (1, 1, 3, 3)),
        (stack(), {"pixel_size": (0.25, 0.05, 0.1)}, (1, 2, 2, 1)),
    ],
)
def test_each_axis_gets_its_factor(image, options, factors):
    found = make_request(image, Options(**options)).factors
    assert found == pytest.approx(factors, rel=1e-12)
    assert [f % 1 == 0 for f in found] == [f % 1 == 0 for f in factors]


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (stack(), {"scale": 2, "pixel_size": 0.05}, "one of them"),
        (stack(), {"pixel_size": 0.2}, "from 0.0125 to 0.1"),
        (stack().data, {"pixel_size": 0.5}, "how large its pixels are"),
        (stack().data, {"isotropic": True}, "voxel size"),
        (stack(unit=None), {"isotropic": True}, "no unit"),
        (stack(2), {"isotropic": True}, "20 times"),
        (stack(positions=(0, 0.5, 1, 3)), {"isotropic": True}, "uneven"),
        (stack(), {"scale": (2, 1, 1), "isotropic": True}, "only one"),
        (stack(), {"scale": (13, 1, 1)}, "1 to 12"),
        (stack(), {"scale": (2, 1, 1, 1)}, "only z"),
        (stack(), {"scale": (1, 1, 1, 2, 2)}, "5 numbers"),
        (stack(), {"scale": 2.5, "conserve": True}, "whole scale"),
    ],
)
def test_a_scale_that_cannot_be_met_is_refused(image, options, cause):
    with pytest.raises(ValueError, match=cause):
        sr.upscale(image, **options)
