"""Planted relations are recovered, and a guide paints in nothing that the band lacks."""

import numpy as np
import pytest
from guided_scenes import ground, guided, planted, recorded, rmse
from scenes import binned
from scipy import ndimage

import napari_sparse_sr as sr
from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.tasks.difference import difference
from napari_sparse_sr.tasks.options import Options


def relations(job):
    return job.models[()].relations


def job_for(bands, guide, **options):
    return make_job(bands, Options(guide=guide, **options))


@pytest.mark.parametrize(("scale", "blur"), [(2, 0.4), (2, 0), (3, 0.8), (6, 0.3), (1, 1.2)])
def test_a_planted_mixture_and_its_blur_are_recovered(scale, blur):
    truth, bands, guide = planted(scale, blur, 216 if scale == 6 else 144)
    job = job_for(bands, guide)
    assert rmse(job.compute(), truth) < 0.1 * rmse(bicubic(bands, scale), truth)
    for relation in relations(job):
        assert relation.optics.width**2 == pytest.approx(blur**2, abs=0.02)
        assert relation.explained > 0.99 and not relation.moved


def test_each_band_has_its_own_blur_and_shift():
    truth, _, guide = planted()
    shifts, blurs = [(0.75, -0.3), (-1.9, 1.4)], [0.3, 0.6]
    moved = (
        ndimage.shift(one, -2 * np.array(s), order=5, mode="reflect")
        for one, s in zip(truth, shifts, strict=True)
    )
    bands = np.stack([recorded(one, 2, blur) for one, blur in zip(moved, blurs, strict=True)])
    with pytest.warns(sr.Notice) as notes:
        result = sr.upscale(bands, guide=guide)
    assert "band 0 by (0.75, -0.30), band 1 by (-1.90, 1.40)" in str(notes[-1].message)
    assert rmse(result, truth, 12) < 0.08 * rmse(bicubic(recorded(truth), 2), truth, 12)
    found = [relation.optics.width for relation in relations(job_for(bands, guide))]
    np.testing.assert_allclose(found, blurs, atol=0.03)


def test_a_band_that_is_barely_off_keeps_its_place():
    truth, _, guide = planted()
    own = ndimage.shift(truth[0], (0.2, 0), order=5, mode="reflect")
    result = guided(recorded(own), guide)
    assert rmse(result, own) < 0.3 * rmse(result, truth[0])


def test_a_relation_that_is_curved_or_changes_across_the_scene():
    guide = ground()
    sides = np.where(np.arange(144) < 72, guide[0], 3000 - guide[1])
    for truth in (guide[0] * guide[1] / guide[2], sides):
        bands = recorded(truth)
        assert rmse(guided(bands, guide), truth) < 0.4 * rmse(bicubic(bands, 2), truth)


def test_recorded_again_the_result_is_the_input():
    truth, _, guide = planted()
    bands = recorded(truth + 0.5 * ground(seed=5)[:2])
    job = job_for(bands, guide)
    mismatch = rmse(recorded(job.compute()), bands)
    assert mismatch < 0.35 * rmse(recorded(bicubic(bands, 2)), bands)
    assert difference(job, "mismatch").compute().std() < 1.5 * mismatch


def test_conserve_keeps_each_pixel_exactly():
    truth, bands, guide = planted(blur=0)
    result = guided(bands, guide, conserve=True)
    np.testing.assert_allclose(binned(result, 2), bands, rtol=1e-5)
    assert rmse(result, truth) < 0.05 * rmse(bicubic(bands, 2), truth)


@pytest.mark.parametrize("kind", ["unrelated", "noise", "flat", "missing"])
def test_a_useless_guide_gives_the_unguided_result(kind):
    _, bands, guide = planted()
    useless = {
        "unrelated": ground(seed=1),
        "noise": np.random.default_rng(0).normal(size=guide.shape),
        "flat": np.ones_like(guide),
        "missing": np.full_like(guide, np.nan),
    }[kind]
    with pytest.warns(sr.Notice) as notes:
        result = sr.upscale(bands, guide=useless, method="anr")
    assert "explains nothing of band 0, band 1" in str(notes[-1].message)
    np.testing.assert_array_equal(result, sr.upscale(bands, 2, channel_axis=0, method="anr"))


def test_a_guide_of_another_date_does_no_harm():
    truth, bands, guide = planted()
    other, smooth = ground(seed=1), lambda planes: ndimage.gaussian_filter(planes, (0, 3, 3))
    result = guided(bands, smooth(guide) + other - smooth(other))
    assert rmse(result, truth) < 1.02 * rmse(sr.upscale(bands, 2), truth)


@pytest.mark.parametrize("kind", ["cloud", "gap"])
def test_the_result_falls_back_smoothly_where_the_guide_fails(kind):
    truth, bands, guide = planted(side=216)
    guide = guide.copy()
    guide[..., 108:] = 3 * ground(216, 1)[..., 108:] if kind == "cloud" else np.nan
    result, plain = guided(bands, guide), sr.upscale(bands, 2, channel_axis=0)
    assert rmse(result[..., :90], truth[..., :90]) < 0.1 * rmse(plain[..., :90], truth[..., :90])
    assert np.mean(result[..., 140:] == plain[..., 140:]) > 0.9
    errors = [
        np.sqrt(((one - truth) ** 2).reshape(2, 216, -1, 4).mean((0, 1, 3)))
        for one in (result, plain)
    ]
    assert (errors[0] < 1.1 * errors[1]).all()  # no strip of columns is worse, even at the border
    shares = guided(bands, guide, explained=True)
    assert shares.dtype == np.float32 and shares.shape == truth.shape
    assert shares[..., :80].min() > 0.9 and shares[..., 140:].mean() < 0.02


def test_a_small_cloud_is_not_painted_in():
    truth, bands, guide = planted()
    cloud = np.zeros((144, 144), "f4")
    cloud[70:74, 60:65] = 6000
    result, plain, near = guided(bands, guide + cloud), sr.upscale(bands, 2), np.s_[:, 60:84, 50:75]
    assert np.abs(result - truth)[near].max() < 1.3 * np.abs(plain - truth)[near].max()


def test_the_noise_of_a_guide_is_not_painted_in():
    rng = np.random.default_rng(0)
    truth = ndimage.gaussian_filter(ground()[0], 2)
    bands, guide = (
        recorded(truth) + rng.normal(0, 10, (72, 72)),
        truth + rng.normal(0, 60, truth.shape),
    )
    assert rmse(guided(bands, guide), truth) < 1.05 * rmse(sr.upscale(bands, 2), truth)


def test_many_guides_among_which_some_are_useless():
    truth, bands, guide = planted()
    many = [guide, guide[::-1] * 0.5 + guide, np.zeros((144, 144)), ground(seed=2)[:2]]
    assert rmse(guided(bands, many), truth) < 0.1 * rmse(bicubic(bands, 2), truth)


def test_a_stated_blur_is_believed():
    _, bands, guide = planted()
    job = job_for(bands, guide, optics=sr.Optics(psf_sigma=0.3), denoise=False)
    assert [relation.optics.width for relation in relations(job)] == [0.3, 0.3]


def test_learning_reads_a_bounded_sample_and_finds_a_sliver_of_data():
    _, bands, guide = planted()

    class Endless:
        def __init__(self, pixels):
            self.pixels, self.dtype, self.read = pixels, pixels.dtype, 0
            self.shape, self.ndim = (len(pixels), *[400 * pixels.shape[1]] * 2), 3
            self.chunks = pixels.shape

        def __getitem__(self, index):
            bands, rows, columns = (
                np.arange(n)[part] for n, part in zip(self.shape, index, strict=True)
            )
            side = self.pixels.shape[1]
            block = self.pixels[np.ix_(bands, rows % side, columns % side)]
            block[..., columns > 0.05 * self.shape[2]] = np.nan
            self.read += block[0].size
            return block

    sharp = Endless(guide)
    job = job_for(Endless(bands), sharp, noise=0, classes=False)
    assert all(relation.explained > 0.9 for relation in relations(job))
    assert sharp.read < 12e6  # of 3,300 million; the denoiser's trials read 200 pixels around


def test_a_band_that_was_resampled_from_another_lattice_is_still_explained():
    truth = ground(216)[0]
    spread = ndimage.gaussian_filter(truth, 0.6)
    lattice = ndimage.affine_transform(spread, (2.2, 2.2), 0.5, (99, 99), mode="reflect")
    bands = ndimage.affine_transform(lattice, (1 / 1.1, 1 / 1.1), 0, (108, 108), mode="reflect")
    job = job_for(bands, truth)
    assert relations(job)[0].explained > 0.8
    assert rmse(job.compute(), truth) < 0.65 * rmse(bicubic(bands, 2), truth)
