import threading
import time

import numpy as np
import pytest
from scenes import SMALL, binned, camera, gain, small_model, texture
from scipy import ndimage

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.io.samples import cells_image

QUICK = {"roots": 4, "steps": 60}


def test_a_trained_model_beats_bicubic_on_other_images(method):
    model = small_model(method)
    assert sr.evaluate([texture(120, 120)], model, noise=0).gain > 0.5
    assert model.report.images


def test_the_seed_fixes_the_model_for_any_thread_count(method):
    hashes = [
        sr.train([camera()], 2, method=method, seed=seed, threads=threads, **SMALL[method]).hash
        for seed, threads in [(1, 1), (1, 3), (2, 3)]
    ]
    assert hashes[0] == hashes[1] != hashes[2]


def test_one_dictionary_serves_omp_and_anr():
    image = texture(20, 20)
    shared = sr.upscale(image, model=small_model("anr"), method="omp")
    np.testing.assert_array_equal(shared, sr.upscale(image, model=small_model("omp")))


def test_missing_pixels_do_not_enter_training(method):
    mask = np.random.default_rng(0).random((240, 240)) < 0.01
    mask[:, :50] = True
    options = {"method": method, **SMALL[method]}
    first = sr.train([np.where(mask, np.nan, camera())], 2, **options)
    assert (
        first.hash == sr.train([np.where(mask, -9999, camera())], 2, nodata=-9999, **options).hash
    )
    assert first.report.beats_bicubic


def test_a_model_serves_any_value_range():
    model = sr.train([camera()], 2, optics=sr.Optics(noise=5), **QUICK)
    image = texture(100, 100).astype(float)
    assert model.optics.noise == 5
    assert sr.evaluate([image * 300 + 1e4], model).psnr == pytest.approx(
        sr.evaluate([image], model).psnr, abs=0.01
    )


@pytest.mark.parametrize("noise", [0, 0.01, 0.04, "shot"])
def test_noise_is_not_sharpened(method, noise):
    truth = ndimage.gaussian_filter(cells_image(240).data[1].astype(float), 1)
    rng, low = np.random.default_rng(0), binned(truth, 3)
    low = (
        40.0 * rng.poisson(low / 40) if noise == "shot" else rng.normal(low, noise * np.ptp(truth))
    )
    least = 0.1 if method in ("anr-tree", "anr-cascade") else -0.1
    assert gain(sr.upscale(low, 3, method=method), bicubic(low, 3), truth) > least


def test_a_model_trained_with_a_blur_does_not_blow_up_noise(method):
    model = sr.train([camera()], 3, method=method, optics=sr.Optics(psf_sigma=0.6), **SMALL[method])
    truth = texture(150, 150)
    low = np.random.default_rng(0).normal(Recorder(model.optics, 3)(truth), 8)
    assert model.optics.noise > 0
    assert gain(sr.upscale(low, model=model), bicubic(low, 3), truth) > -0.1


def test_matched_optics_beat_the_built_in_model():
    optics = sr.Optics(psf_sigma=0.6, noise=0)
    model = sr.train([texture(300, 300)], 3, optics=optics, **QUICK)
    truth = texture(150, 150, seed=1)
    low = Recorder(optics, 3)(truth)
    assert gain(sr.upscale(low, model=model), sr.upscale(low, 3), truth) > 2


def test_stripes_invent_nothing():
    stripes = np.tile(np.float32(np.arange(200) % 7 < 3), (200, 1))
    model = sr.train([stripes], 3, optics=sr.Optics(sampling="bicubic"), **QUICK)
    assert (sr.upscale(np.full((20, 20), 7.0), model=model) == 7).all()
    report = sr.evaluate([np.random.default_rng(0).poisson(20, (150, 150))], model, noise=0)
    assert not report.beats_bicubic
    assert "does not beat bicubic" in str(report)


@pytest.mark.parametrize("name", ["anr-tree", "anr", "gcsc"])
def test_adapting_to_little_data_does_no_harm(name):
    truth = texture(300, 300)
    low = np.random.default_rng(0).normal(binned(truth, 3), 3)
    model = sr.train([low], 3, method=name, adapt=True)
    assert gain(sr.upscale(low, model=model), sr.upscale(low, 3, method=name), truth) > -0.1


def test_real_pairs_are_aligned_in_place_and_intensity():
    optics, truth, other = sr.Optics(psf_sigma=0.5), texture(300, 300), texture(150, 150, seed=1)
    moved = 0.3 * ndimage.shift(truth, (2.4, -1.3), mode="reflect") + 500
    model = sr.train([moved], 3, low_resolution=[Recorder(optics, 3)(truth)], **QUICK)
    report = sr.evaluate([Recorder(optics, 3)(other)], model, references=[other])
    assert report.gain > 3
    assert model.report.gain > 3


def test_pairs_of_sparse_photons_or_with_haze_are_accepted():
    rng = np.random.default_rng(0)
    light = np.maximum(texture(300, 300) - 150, 0) * (np.arange(300) < 60) / 20
    photons = rng.poisson(light), rng.poisson(4 * binned(light, 3))
    haze = ndimage.gaussian_filter(rng.normal(0, 4000, (100, 100)), 12)
    hazy = texture(300, 300), binned(texture(300, 300), 3) + haze
    for sharp, coarse in (photons, hazy):
        assert sr.train([sharp], 3, low_resolution=[coarse], **QUICK).report.images


def test_real_pairs_are_accepted_and_refused_when_flipped(shared):
    def read(name):
        return np.asarray(sr.open_image(shared / "pairs" / f"{name}.tif").data)

    sted, sim = "confocal_sted/synapse_trainA_", "dlsim_microtubule/"
    for sharp, coarse, scale in (
        (read(f"{sted}sted"), read(f"{sted}confocal"), 4),
        (read(f"{sim}sim"), read(f"{sim}raw_normal_light").mean(0), 1),
    ):
        assert sr.train([sharp], scale, low_resolution=[coarse], **QUICK).report.images
        with pytest.raises(ValueError, match="does not match"):
            sr.train([sharp[::-1]], scale, low_resolution=[coarse], **QUICK)


@pytest.mark.parametrize(
    "low", [texture(100, 100, seed=5), texture(90, 100), binned(texture(300, 300), 3).T]
)
def test_pairs_that_do_not_match_are_refused(low):
    with pytest.raises(ValueError, match="Pair 1 does not match"):
        sr.train([texture(300, 300)], 3, low_resolution=[low])


def test_evaluate_scores_what_upscale_gives():
    truth = camera()
    low, inner = binned(truth, 2), (slice(2, -2),) * 2
    expected = gain(sr.upscale(low, 2)[inner], bicubic(low, 2)[inner], truth[inner])
    assert sr.evaluate([truth], scale=2).gain == pytest.approx(expected, abs=1e-3)
    assert sr.evaluate([low], scale=2, references=[truth]).gain == pytest.approx(expected, abs=1e-3)


def test_training_can_be_cancelled(method):
    cancel, asked = threading.Event(), []

    def stop(progress):
        if progress.error is not None:
            asked.append(time.monotonic())
            cancel.set()

    with pytest.raises(sr.Cancelled):
        sr.train([camera()], 2, method=method, progress=stop, cancel=cancel, **SMALL[method])
    assert len(asked) == 1
