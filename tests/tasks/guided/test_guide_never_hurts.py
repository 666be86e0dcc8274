"""A guide that is noisy, misplaced or of several dates leaves no band worse than bicubic."""

import numpy as np
import pytest
import xarray
from guided_scenes import ground, guided, planted, recorded, rmse
from scenes import camera
from scipy import ndimage

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic

SOFT = ndimage.gaussian_filter(np.float64(ground(192)[0]), 1)


def cubic(band):
    return bicubic(np.float64(band)[None], 2)[0]


@pytest.mark.parametrize("noise", ["2 photons", "30 photons", "white", "correlated"])
def test_a_noisy_guide(noise):
    rng = np.random.default_rng(0)
    white = rng.normal(0, 300, SOFT.shape)
    guide = {
        "2 photons": rng.poisson(SOFT / 750),
        "30 photons": rng.poisson(SOFT / 50),
        "white": SOFT + white,
        "correlated": SOFT + ndimage.gaussian_filter(white, 0.6),
    }[noise]
    band = recorded(SOFT, blur=0)
    assert rmse(guided(band, guide), SOFT) < rmse(cubic(band), SOFT)


def test_a_denoised_guide_is_announced_and_cut_any_way():
    guide = np.random.default_rng(0).poisson(SOFT / 10)
    with pytest.warns(sr.Notice) as notes:
        whole = sr.upscale(recorded(SOFT), guide=guide)
    assert "The guide is noisy" in str(notes[-1].message)
    np.testing.assert_array_equal(guided(recorded(SOFT), guide, tile=20, threads=2), whole)
    lazy = xarray.DataArray(guide).chunk(70).data
    np.testing.assert_array_equal(
        guided(xarray.DataArray(recorded(SOFT)).chunk(40).data, lazy), whole
    )


@pytest.mark.parametrize("shift", [(0, 6), (0, 8), (7, -7), (14, 3)])
def test_a_guide_out_of_reach_is_not_used(shift):
    band = recorded(camera(), blur=0)
    with pytest.warns(sr.Notice, match="explains nothing.*line them up"):
        result = sr.upscale(band, guide=np.roll(camera(), shift, (0, 1)))
    np.testing.assert_array_equal(result, sr.upscale(band, 2))


def test_a_turned_guide_does_not_move_the_band():
    truth = camera()
    guide = ndimage.rotate(truth, 2, reshape=False, mode="reflect")
    assert rmse(guided(recorded(truth), guide), truth) < rmse(cubic(recorded(truth)), truth)


def test_a_very_bright_spot_leaves_no_speckled_rim():
    truth, _, guide = planted()
    spots, glints = np.zeros((2, 144, 144))
    for y, x in ((30, 31), (100, 40), (71, 110)):
        spots[y : y + 6, x : x + 6] = 30_000
        glints[y : y + 6, x : x + 6] = np.random.default_rng(y).uniform(0, 3000, (6, 6))
    truth = truth[0] + ndimage.gaussian_filter(spots, 0.5)
    band, far = recorded(truth), ndimage.distance_transform_edt(spots == 0)
    rim = (far > 4) & (far <= 10)
    ours, plain = guided(band, guide + glints), cubic(band)
    alone = sr.upscale(band, 2)
    assert np.std((ours - truth)[rim]) < 1.05 * np.std((alone - truth)[rim])
    assert np.std((ours - truth)[far > 20]) < 0.3 * np.std((plain - truth)[far > 20])


def dated(frames, days):
    dates = np.datetime64("2020-01-01", "ns") + np.array(days, "timedelta64[D]")
    return xarray.DataArray(frames, {"time": dates}, ("time", "y", "x"))


def test_each_date_comes_out_as_it_does_alone():
    scene = ground()[0]
    frames = recorded(np.stack([scene, np.roll(scene, 1, 1), ground(seed=4)[0]]))
    with pytest.warns(sr.Notice) as notes:
        result = sr.upscale(dated(frames, [0, 5, 10]), guide=scene)
    said = " ".join(str(note.message) for note in notes)
    assert "nothing of band 0 on 1 of 3 dates" in said
    assert "band 0 by (0.00, -0.50) on 1 of 3 dates" in said
    for at in (0, 1):
        assert rmse(result.values[at], guided(frames[at], scene)) < 0.1
    part = guided(dated(frames, [0, 5, 10]), scene, region=np.s_[1:2, :, 8:30])
    np.testing.assert_array_equal(part, result[1:2, :, 16:60])


@pytest.mark.parametrize(
    "labels", [np.array([0, 5, 10], "M8[D]"), [2019, 2020, 2021], ["spring", "summer", "autumn"]]
)
def test_dates_are_matched_by_their_labels(labels):
    guide = xarray.DataArray(ground(72), {"time": labels}, ("time", "y", "x"))
    bands = xarray.DataArray(recorded(ground(72)), {"time": labels}, ("time", "y", "x"))
    expected = guided(bands, guide)
    np.testing.assert_array_equal(guided(bands, guide[[2, 0, 1]]), expected)
    assert rmse(guided(bands[1:], guide).values, expected.values[1:]) < 0.1
    with pytest.raises(ValueError, match="time of the image's frame 2"):
        guided(bands, guide[[0, 1]])


def test_only_a_stated_blur_turns_denoising_on_and_a_stated_noise_counts():
    truth, bands, guide = planted(blur=1)
    bands = np.random.default_rng(0).normal(bands, 30)
    np.testing.assert_array_equal(guided(bands, guide, optics=sr.Optics()), guided(bands, guide))
    none, right = (rmse(guided(bands, guide, denoise=True, noise=n), truth) for n in (0, 30))
    assert right < 0.5 * none


def test_a_blur_beyond_what_a_guide_undoes_is_refused():
    _, bands, guide = planted()
    with pytest.raises(ValueError, match=r"at most 2\.5"):
        guided(bands, guide, optics=sr.Optics(psf_sigma=3))


def test_a_guide_that_reaches_beyond_integer_bands_gives_a_masked_array():
    _, bands, guide = planted()
    result = guided(bands[:, :, :54].astype("u2"), guide, scale=2)
    np.testing.assert_array_equal(result.mask, np.broadcast_to(np.arange(144) >= 108, result.shape))
