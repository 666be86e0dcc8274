"""The promises about data, with a guide."""

import threading

import dask.array as da
import numpy as np
import pytest
from guided_scenes import ground, guided, planted, recorded, rmse
from scenes import blocks
from scipy.ndimage import affine_transform

import napari_sparse_sr as sr
from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.core.calibration import Axis, Calibration
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.tasks.options import Options


def placed(pixels, step, top=0.0, left=0.0):
    axes = (
        Axis("C"),
        Axis("Y", step, "meter", top + step / 2),
        Axis("X", step, "meter", left + step / 2),
    )
    return sr.Image(pixels, Calibration(axes))


def awkward():
    """Gaps in both, a cloud, a shifted band and one that comes near zero."""
    truth, _, guide = planted(side=216)
    truth = np.stack([np.roll(truth[0], 1, 0), np.maximum(truth[1] - 1200, 1)])
    bands, guide = recorded(truth), guide.copy()
    bands[0, 20:45, 30:34] = bands[1, ::17, ::13] = guide[1, 100:130, :20] = np.nan
    guide[:, 150:, 140:] = ground(216, 1)[:, 150:, 140:]
    return bands, guide


@pytest.mark.parametrize(("step", "top", "left"), [(10, 0, 0), (10, 5, -45), (8, 3, 17)])
def test_no_bit_depends_on_tiles_threads_regions_or_chunks(step, top, left):
    bands, guide = awkward()
    if step != 10 or top:
        offset = (0, (top + step / 2) / 10 - 0.5, (left + step / 2) / 10 - 0.5)
        guide = affine_transform(guide, (1, step / 10, step / 10), offset, order=1, mode="nearest")
    coarse, sharp = placed(bands, 20), placed(guide, step, top, left)
    job = make_job(coarse, Options(guide=sharp))
    whole = job.compute()
    assert all(one["explained"] > 0.3 for one in job.describe()["guided"])
    np.testing.assert_array_equal(guided(coarse, sharp, tile=23, threads=2).data, whole)
    for part in (np.s_[1:, 95:96, 3:200], np.s_[:1, 141:216, 199:], np.s_[:, :7, :9]):
        np.testing.assert_array_equal(job[part], whole[part])
    lazy = (
        placed(da.from_array(bands, (1, 50, 37)), 20),
        placed(da.from_array(guide, 70), step, top, left),
    )
    np.testing.assert_array_equal(guided(*lazy, tile=40).data.compute(), whole)


def test_a_region_is_that_part_of_the_whole():
    _, bands, guide = planted()
    part = guided(bands, guide, region=(slice(20, 41), slice(33, None)))
    np.testing.assert_array_equal(part, guided(bands, guide)[:, 40:82, 66:])


@pytest.mark.parametrize("marked", ["nan", "nodata", "mask"])
def test_missing_pixels_cover_the_same_ground_and_do_not_spread(marked):
    truth, bands, guide = planted()
    gaps = np.zeros(bands.shape, bool)
    gaps[0, 20:40, :25] = gaps[1, ::9, ::7] = True
    stored = np.where(gaps, -9999, bands).astype("i2")
    given, options = {
        "nan": (np.where(gaps, np.nan, bands), {}),
        "nodata": (stored, {"nodata": -9999}),
        "mask": (np.ma.MaskedArray(stored, gaps), {}),
    }[marked]
    result = guided(given, guide, **options)
    found = np.ma.getmaskarray(result) if marked == "mask" else np.isnan(result) | (result == -9999)
    assert result.dtype == given.dtype
    np.testing.assert_array_equal(found, blocks(gaps, 2))
    worst = np.abs(np.asarray(result) - truth)[~found].max()
    assert worst < np.abs(bicubic(bands, 2) - truth).max()


def test_gain_and_offset_carry_through_and_the_guides_do_not_matter():
    _, bands, guide = planted()
    bands = np.float64(bands) + 2000 + 0.3 * recorded(ground(seed=3)[:2])
    plain = guided(bands, guide)
    for gain, offset in ((1e-30, 0), (1e4, 0), (1, 1e10)):
        result = guided(bands * gain + offset, np.float64(guide) * 1e-7 - 5)
        assert rmse((result - offset) / gain, plain) < 1e-3 * np.ptp(plain)


def test_positive_data_stays_positive_within_its_bit_depth_and_keeps_its_mean():
    guide = ground()
    truth = np.clip(4 * (guide[0] - 1300), 3, 4095)
    bands = np.rint(recorded(truth)).astype("u2")
    result = guided(bands, guide, bit_depth=12, nodata=0, classes=False)
    assert result.dtype == np.uint16 and result.min() > 0 and result.max() <= 4095
    assert result.mean() == pytest.approx(bands.mean(), 2e-3)
    assert rmse(result, truth) < 0.5 * rmse(bicubic(np.float32(bands), 2), truth)


def test_flat_bands_stay_flat_and_classes_gain_no_value():
    _, bands, guide = planted()
    labels = blocks(np.random.default_rng(0).choice([0, 7, 4000], (9, 9)), 8)
    plateau = np.where(np.arange(72) < 36, bands[1], 1234.5)
    stack = np.float32([bands[0], np.full((72, 72), 0.1), labels, plateau])
    result = guided(stack, guide)
    assert (result[1] == np.float32(0.1)).all() and (result[3, :, 110:] == 1234.5).all()
    np.testing.assert_array_equal(result[2], blocks(labels, 2))
    np.testing.assert_array_equal(guided(labels > 0, guide), blocks(labels > 0, 2))


def test_wild_values_stay_where_they_are():
    truth, bands, guide = planted()
    bands, guide = bands.copy(), guide.copy()
    bands[0, 5, 5], guide[0, 10, 130] = 3e38, -3e38
    result = guided(bands, guide)
    assert np.isfinite(result).all()
    assert rmse(result[:, 70:], truth[:, 70:]) < 0.1 * rmse(
        bicubic(bands, 2)[1:, 70:], truth[1:, 70:]
    )


def test_every_layout_of_the_same_bands_gives_the_same_result():
    _, bands, guide = planted()
    bands = np.vstack([bands, bands[:1] + bands[1:]])
    expected = guided(bands, guide)
    last = [np.moveaxis(one, 0, -1) for one in (bands, guide, expected)]
    np.testing.assert_array_equal(guided(bands, list(guide)), expected)
    np.testing.assert_array_equal(guided(last[0], last[1], channel_axis=-1), last[2])
    np.testing.assert_array_equal(guided(last[0], guide, rgb=True), last[2])
    np.testing.assert_array_equal(guided(last[0], last[1], rgb=True), last[2])


def test_each_frame_has_its_own_guide_or_all_share_one():
    guides = np.stack([ground(seed=seed)[:1] for seed in range(3)])
    truth = 2 * guides + 5
    for guide, wanted in ((guides, truth), (guides[0, 0], truth[:1] * [[[[1]]], [[[2]]]])):
        bands = recorded(wanted)
        assert rmse(guided(bands, guide), wanted) < 0.05 * rmse(bicubic(bands, 2), wanted)


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (5, 7), (17, 19)])
def test_small_images(shape):
    truth = ground()[0, : 3 * shape[0], : 3 * shape[1]]
    bands = recorded(truth, 3)
    result = guided(bands, truth)
    assert result.shape == truth.shape
    assert np.abs(result - truth).mean() <= 1.05 * np.abs(sr.upscale(bands, 3) - truth).mean()


def test_progress_rises_to_one_and_learning_can_be_cancelled():
    _, bands, guide = planted()
    seen, stop = [], threading.Event()
    guided(bands, guide, progress=seen.append)
    fractions = [one.fraction for one in seen]
    assert fractions == sorted(fractions) and fractions[-1] == 1
    with pytest.raises(sr.Cancelled):
        guided(bands, guide, progress=lambda _: stop.set(), cancel=stop)


@pytest.mark.parametrize(
    ("guide", "options", "message"),
    [
        (np.ones((20, 20)), {}, "0.5 pixels across"),
        (np.ones((80, 130)), {}, "not the same field"),
        ([], {}, "empty list"),
        ([np.ones((80, 80)), np.ones((120, 120))], {}, "Guide 2 is not on the same grid"),
        (np.ones(80), {}, "The guide cannot be used"),
        (np.ones((3, 2, 80, 80)), {}, "3 frames"),
        (np.ones((100, 100)), {"conserve": True}, "straddle"),
        (np.ones((80, 80)), {"isotropic": True}, "z in a run of its own"),
        (None, {"explained": True, "scale": 2}, "no guide"),
    ],
)
def test_a_bad_guide_gets_a_message(guide, options, message):
    with pytest.raises(ValueError, match=message):
        guided(ground()[:2, :40, :40], guide, **options)


@pytest.mark.parametrize(
    ("coarse", "sharp"),
    [
        (Axis("", 0.2, "micrometer"), Axis("", 100, "nanometer")),  # neither says where it starts
        (Axis("", 1, None, 0.5), Axis("", 1, None, 0.5)),  # a raster's default, which means nothing
        (Axis("", 2, None, 40.5), Axis("", 1, None, 40)),
        (Axis(""), Axis("", 0.1, "micrometer", 7)),
    ],
)
def test_calibrations_of_one_field_give_the_guides(coarse, sharp):
    _, bands, guide = planted(side=72)
    images = [
        sr.Image(pixels, Calibration((Axis("C"), axis._replace(name="Y"), axis._replace(name="X"))))
        for pixels, axis in ((bands, coarse), (guide, sharp))
    ]
    result = guided(*images)
    if coarse == sharp:  # with no size given, a pixel is measured in the bands' own, as ever
        assert [(axis.edge, axis.step) for axis in result.calibration.axes[1:]] == [(0, 0.5)] * 2
    else:
        assert result.calibration.axes == images[1].calibration.axes
    np.testing.assert_array_equal(result.data, guided(bands, guide))


def test_a_data_array_comes_back_on_the_guides_coordinates():
    xarray = pytest.importorskip("xarray")
    _, bands, guide = planted(side=72)

    def labelled(pixels, step, west):
        centres = (np.arange(pixels.shape[1]) + 0.5) * step
        coords = {"y": 9000 - centres, "x": west + centres}
        return xarray.DataArray(pixels, coords, ("band", "y", "x"))

    sharp = labelled(guide, 10, 500)[:, 6:, 10:]
    result = guided(labelled(bands, 20, 500), sharp)
    np.testing.assert_allclose(result.x, sharp.x)
    np.testing.assert_allclose(result.y, sharp.y)
    assert rmse(result.data, planted(side=72)[0][:, 6:, 10:]) < 5


def test_alpha_is_not_guided_and_what_it_hides_does_not_spread():
    guide = ground(72) / 12
    colours = np.moveaxis(recorded(np.vstack([guide, np.full((1, 72, 72), 255)])), 0, -1)
    picture = np.rint(colours).astype("u1")
    picture[:12, :, 3] = 0
    other = picture.copy()
    other[:12, :, :3] = 255
    one, two = (guided(pixels, guide, rgb=True) for pixels in (picture, other))
    np.testing.assert_array_equal(one[24:], two[24:])
    np.testing.assert_array_equal(one[..., 3], sr.upscale(picture, 2, rgb=True)[..., 3])
    assert rmse(np.moveaxis(one[24:, :, :3], -1, 0), guide[:, 24:]) < 2
