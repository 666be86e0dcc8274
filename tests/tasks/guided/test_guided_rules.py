"""Each special case in learning from a guide, on a scene that needs it."""

import numpy as np
import pytest
from guided_scenes import ground, guided, planted, recorded, rmse
from scenes import binned, blocks, camera
from scipy import ndimage

import napari_sparse_sr as sr
from napari_sparse_sr.api.options import Options
from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.tasks.guided import plan

SOFT = ndimage.gaussian_filter(np.float64(ground(192)[0]), 1)


def noisy(image, sigma, seed=0):
    return np.random.default_rng(seed).normal(image, sigma)


def learned(bands, guide):
    return make_job(bands, Options(guide=guide)).models[()]


def share_of_cubic(band, guide, truth):
    plain = bicubic(np.float64(band), len(truth) // len(band))
    return rmse(guided(band, guide), truth) / rmse(plain, truth)


def test_a_stated_blur_removes_noise_unless_that_is_turned_off():
    _, bands, guide = planted(blur=1)
    default, on, off = (
        guided(noisy(bands, 30), guide, optics=sr.Optics(1), denoise=denoise)
        for denoise in (None, True, False)
    )
    np.testing.assert_array_equal(default, on)
    assert rmse(default, off) > 5


def test_dark_ground_beside_bright_ground_keeps_a_ratio_in_range():
    land = ndimage.gaussian_filter(1.0 * (ground(seed=3)[0] > 1500), 0.6)
    truth = 50 + 3000 * land
    grain = ndimage.gaussian_filter(noisy(0 * truth, 60), 0.7)
    band = recorded(truth)
    result = guided(band, truth + 0.15 * land * (ground()[0] - 1500) + grain)
    assert (result >= 0.599 * blocks(ndimage.minimum_filter(band, 3), 2)).all()
    assert (truth / result).max() < 8


def test_noise_that_the_denoiser_leaves_in_a_guide_is_smoothed():
    truth = ndimage.gaussian_filter(SOFT, 1.5)
    assert share_of_cubic(noisy(recorded(truth, 3, 0.3), 5, 1), noisy(truth, 30), truth) < 0.5


@pytest.mark.parametrize("kind", ["a photograph", "grain that the band has too"])
def test_a_clean_guide_is_not_smoothed(kind):
    truth = camera() if kind == "a photograph" else noisy(ground()[0], 100)
    guide = truth + 0.15 * truth[::-1] * (kind == "a photograph")
    assert learned(recorded(truth), guide).relations[0].smoothing == 0


def test_hot_pixels_do_not_blur_the_whole_guide():
    truth, guide = ground()[0] + 0.3 * ground()[1], ground()[0].copy()
    guide[30, 40] = guide[100, 90] = 1e6
    assert share_of_cubic(recorded(truth), guide, truth) < 0.6


def test_a_denoised_guide_is_trusted_less():
    truth = ndimage.gaussian_filter(SOFT, 1)
    guide = np.random.default_rng(0).poisson(truth / 200)
    assert share_of_cubic(recorded(truth, blur=0), guide, truth) < 1


def test_a_guide_is_not_denoised_for_a_trifle():
    guide = noisy(camera() + 0.3 * camera()[::-1], 1)
    assert learned(recorded(camera()), guide).denoising == 0


def test_an_exact_guide_costs_no_trials_of_denoising(monkeypatch):
    monkeypatch.setattr(plan, "denoise_job", lambda *_: pytest.fail("the denoiser ran"))
    _, bands, guide = planted()
    assert all(learned(bands, guide).relations)


def test_a_band_that_lies_on_the_guide_costs_no_interpolation():
    _, bands, guide = planted()
    assert [one.shift for one in learned(noisy(bands, 10), guide).relations] == [(0, 0)] * 2


def test_land_gains_in_a_scene_that_is_mostly_calm_water():
    land, (fields, other, _) = np.arange(288) < 48, ground(288) - 1500
    contrast, level = np.where(land, 1, 0.02), np.where(land, 3000, 500)
    truth = (fields + 0.3 * other) * contrast + level
    results = guided(recorded(truth), fields * contrast + level), bicubic(recorded(truth), 2)
    ours, plain = (rmse(one[:, land], truth[:, land], 4) for one in results)
    assert ours < 0.3 * plain


def test_a_very_bright_spot_still_gains_from_a_guide_that_shows_it():
    truth, _, guide = planted()
    spots = np.zeros((144, 144))
    for y, x in ((30, 31), (100, 40), (71, 110)):
        spots[y : y + 6, x : x + 6] = 30_000
    own, seen = (
        ndimage.gaussian_filter(spots * (1 + ground(seed=seed)[0] / 5000), 0.5) for seed in (3, 0)
    )
    truth = truth[0] + own
    results = guided(recorded(truth), guide + 0.05 * seen), sr.upscale(recorded(truth), 2)
    ours, alone = (np.std((one - truth)[spots > 0]) for one in results)
    assert ours < 0.6 * alone


def test_a_real_guide_is_taken_to_have_a_blur_of_its_own():
    fine = np.float64(ground(288))
    truth, guide = (
        binned(fine[0] + 0.08 * fine[1], 2),
        binned(ndimage.gaussian_filter(fine[0], 0.8), 2),
    )
    assert share_of_cubic(recorded(truth), guide, truth) < 0.29


def test_a_band_that_fits_poorly_takes_the_blur_of_those_that_fit_well():
    truth = ground() + np.reshape([0.03, 0.03, 0.5], (3, 1, 1)) * ground(seed=1)
    widths = [one.optics.width for one in learned(recorded(truth), ground()).relations]
    assert np.ptp(widths) < 0.01


def test_a_guide_that_is_mostly_clouded_is_sampled_again():
    truth, guide = (np.tile(ground(288, seed)[0], (4, 4)) for seed in (0, 1))
    top, left = np.random.default_rng(4).integers(0, 850, 2)
    clear = np.s_[top : top + 300, left : left + 300]
    guide[clear] = truth[clear]
    assert learned(recorded(truth), guide).relations[0]


def test_a_guide_that_repeats_along_stripes_is_still_used():
    truth = np.tile(np.float64(ground(160)[0, 5]), (160, 1))
    assert share_of_cubic(noisy(recorded(truth), 5), noisy(truth, 5, 1), truth) < 0.4


@pytest.mark.parametrize("side", [32, 48])
def test_a_small_unrelated_guide_is_not_used_by_chance(side):
    rng = np.random.default_rng(side)
    for top, left, *other in rng.integers(0, 240 - side, (120, 4)):
        band = recorded(camera()[top : top + side, left : left + side])
        guide = camera()[::-1][other[0] : other[0] + side, other[1] : other[1] + side]
        np.testing.assert_array_equal(guided(band, guide), sr.upscale(band, 2))


def test_a_small_band_is_not_moved_on_little_evidence():
    truth, other = (np.float64(one[:32, :32]) for one in (ground()[0], ground(seed=1)[0]))
    guide = ndimage.shift(truth, (0.4, 0), mode="reflect") + 0.7 * other
    (relation,) = learned(recorded(truth), guide).relations
    assert relation.shift[0] > 0.125 and not relation.moved


def lopsided_psf():
    """A core with a halo on one side, in the guide's pixels, centred on its centroid."""
    y, x = np.indices((21, 21)) - 10
    core, halo = np.exp(-(y**2 + (x + 1) ** 2) / 2), np.exp(-(y**2 + (x - 2) ** 2) / 8)
    return (2 * core / core.sum() + halo / halo.sum()) / 3


@pytest.mark.parametrize(("kind", "most"), [("halo", 0.4), ("lopsided", 0.9), ("airy", 0.3)])
def test_a_stated_psf_is_used_with_its_shape(kind, most):
    truth, _, guide = planted()
    if kind != "airy":
        psf = (
            lopsided_psf() if kind == "lopsided" else (lopsided_psf() + lopsided_psf()[:, ::-1]) / 2
        )
        optics, bands = (
            sr.Optics(psf=psf, psf_pitch=0.5),
            binned(ndimage.convolve(truth, psf[None]), 2),
        )
    else:
        optics = sr.Optics(psf_sigma=2.4, psf_shape="airy")
        bands = Recorder(optics, 2)(truth)
    shaped, plain = (
        guided(bands, guide, optics=one, denoise=False) for one in (optics, sr.Optics(optics.width))
    )
    assert rmse(shaped, truth) < most * rmse(plain, truth)
    np.testing.assert_array_equal(
        guided(bands, guide, optics=optics, denoise=False, tile=20), shaped
    )


def test_point_sampling_is_used_with_a_guide():
    truth, _, guide = planted(3)
    bands, points = truth[:, 1::3, 1::3], sr.Optics(sampling="point")
    assert rmse(guided(bands, guide, optics=points), truth) < 0.3 * rmse(
        guided(bands, guide), truth
    )
