"""Undoing a stated blur: the models, their cache, and where the blur comes from."""

import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import napari_sparse_sr as sr
from napari_sparse_sr.api.instrument import optics_from_file, optics_from_psf
from napari_sparse_sr.api.options import Options
from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.core.calibration import Axis, Calibration, Channel, Objective
from napari_sparse_sr.imaging.recording import Recorder, correlate
from napari_sparse_sr.imaging.resample import bicubic
from napari_sparse_sr.io import model_cache
from napari_sparse_sr.io.model_file import built_in
from napari_sparse_sr.training import on_demand
from napari_sparse_sr.training.generated import generated_planes

TRUTH = 300 + 40 * generated_planes(1, seed=9)[0].fine


def recorded(sigma, scale=2, noise=1.0):
    low = Recorder(sr.Optics(sigma), scale)(TRUTH)
    return np.float32(np.random.default_rng(0).normal(low, noise))


def gain(result, plain):
    errors = [np.mean((one - TRUTH[: len(one), : len(one)]) ** 2) for one in (plain, result)]
    return 10 * np.log10(errors[0] / errors[1])


def calibrated(data, step, channels=(), na=None, unit="micrometer"):
    axes = (Axis("C"), Axis("Y", step, unit), Axis("X", step, unit))[-data.ndim :]
    return sr.Image(data, Calibration(axes, channels=channels, objective=Objective(na)))


@pytest.fixture
def fits(monkeypatch, tmp_path):
    """An empty cache, and the list of the fits that are made, which learn nothing."""
    made = []

    def fit(order, work):
        work.report(0.5, "Fitting")
        made.append(order)
        return order.start.arrays

    monkeypatch.setenv("SPARSE_SR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(on_demand.Order, "fit", fit)
    return made


@pytest.mark.parametrize(("sigma", "scale"), [(0.9, 2), (1.8, 2), (1.8, 1)])
def test_a_stated_blur_is_undone_and_the_mean_is_kept(sigma, scale):
    low = recorded(sigma, scale)
    result = sr.upscale(low, scale, optics=sr.Optics(sigma))
    assert gain(result, bicubic(low, scale)) > 1
    assert result.mean() == pytest.approx(low.mean(), rel=1e-3)


def test_another_method_undoes_a_blur_too():
    low = recorded(0.9)
    assert gain(sr.upscale(low, 2, method="omp", optics=sr.Optics(0.9)), bicubic(low, 2)) > 0.7


def test_a_scale_with_no_built_in_model_is_fitted():
    low = recorded(0, 6, noise=0)
    assert gain(sr.upscale(low, 6), bicubic(low, 6)) > 0.1


def test_a_wide_blur_keeps_the_promises_about_tiles_gaps_and_flat_ground():
    low = recorded(1.8)[:61, :75]
    low[40:, 40:], low[7, 9] = 300, np.nan
    job = make_job(low, Options(3, optics=sr.Optics(1.8), noise=1))
    whole = pickle.loads(pickle.dumps(job)).compute()
    np.testing.assert_array_equal(
        sr.upscale(low, 3, optics=sr.Optics(1.8), noise=1, tile=17), whole
    )
    assert np.isnan(whole).sum() == 9
    assert (whole[-9:, -9:] == 300).all()


def test_twice_the_blur_is_refused_with_a_bound_that_is_then_accepted(fits):
    channels = np.stack([recorded(2), recorded(1)])
    with pytest.raises(ValueError, match="channel 1 has: its spectrum allows at most") as caught:
        sr.upscale(channels, 2, channel_axis=0, optics=sr.Optics(2))
    assert not fits
    bound = float(re.search(r"at most (\d\.\d+)", str(caught.value))[1])
    assert 1.25 <= bound < 2
    sr.upscale(channels[1], 2, optics=sr.Optics(bound))


def test_near_blurs_share_a_model_which_is_rounded_down_and_kept_on_disk(fits):
    for sigma in (0.9, 0.92):
        model_cache._in_memory.clear()
        sr.upscale(recorded(1), 2, optics=sr.Optics(sigma))
    assert [0.85 < order.optics.psf_sigma <= 0.9 for order in fits] == [True]


def test_the_key_changes_with_all_that_changes_the_model():
    order = on_demand.Order(built_in("anr-tree", 2), 2, sr.Optics(1), True, False, 1.0)
    changes = [
        {},
        {"start": built_in("anr-cascade", 2)},
        {"scale": 3},
        {"optics": sr.Optics(1.1)},
        {"optics": sr.Optics(1, psf_shape="airy")},
        {"optics": sr.Optics(1, noise_correlation=(0, 0.3))},
        {"denoise": False},
        {"photons": True},
        {"effort": 0.5},
    ]
    assert len({replace(order, **change).key for change in changes}) == len(changes)


def test_a_fit_is_the_same_on_any_number_of_threads(monkeypatch, tmp_path):
    monkeypatch.setattr(on_demand, "EFFORT", 0.005)
    results = []
    for threads in (1, 2):
        monkeypatch.setenv("SPARSE_SR_CACHE", str(tmp_path / str(threads)))
        results.append(sr.upscale(recorded(1), 2, optics=sr.Optics(1), threads=threads))
    np.testing.assert_array_equal(*results)


def test_runs_at_once_fit_once_and_a_damaged_file_is_replaced(fits):
    def run(_=None):
        return sr.upscale(recorded(1), 2, optics=sr.Optics(1))

    with ThreadPoolExecutor(4) as pool:
        first, *_ = pool.map(run, range(4))
    assert len(fits) == 1
    (path,) = model_cache.cache_folder().glob("*.srdict")
    path.write_bytes(path.read_bytes()[:-100])
    model_cache._in_memory.clear()
    np.testing.assert_array_equal(run(), first)
    assert len(fits) == 2
    assert sr.load(path).optics.psf_sigma == 1


def test_a_cache_that_cannot_be_written_costs_no_result(fits):
    model_cache.cache_folder().write_text("a file in the folder's place")
    for _ in range(2):
        sr.upscale(recorded(1), 2, optics=sr.Optics(1))
    assert len(fits) == 1


def test_a_cancelled_fit_leaves_nothing_and_frees_the_next_run(fits):
    cancel = threading.Event()
    with pytest.raises(sr.Cancelled):
        sr.upscale(
            recorded(1), 2, optics=sr.Optics(1), cancel=cancel, progress=lambda _: cancel.set()
        )
    assert not list(model_cache.cache_folder().glob("*.srdict"))
    sr.upscale(recorded(1), 2, optics=sr.Optics(1))
    assert len(fits) == 1


def test_each_channel_gets_its_own_blur_from_the_file(fits):
    channels = Channel(emission=450), Channel(emission=680)
    image = calibrated(np.stack([recorded(1.2)] * 2), 0.1, channels, na=1.4)
    sr.upscale(image, 2, optics="file")
    assert [order.optics.psf_sigma for order in fits] == pytest.approx([0.675, 1.02], rel=0.06)


def test_a_confocal_channel_has_a_narrower_spot():
    channels = Channel(emission=520), Channel(emission=520, excitation=488, pinhole_airy=0.5)
    wide, narrow = optics_from_file(calibrated(np.ones((2, 4, 4)), 100, channels, 1.4, "nanometer"))
    assert wide.psf_sigma == pytest.approx(0.78)
    assert narrow.psf_sigma == pytest.approx(0.585, abs=0.01)


def test_all_that_a_file_lacks_is_named():
    with pytest.raises(ValueError, match="aperture or a wavelength or the pixel size"):
        sr.upscale(recorded(1), 2, optics="file")
    channels = Channel("GFP", emission=520), Channel("Brightfield")
    with pytest.raises(ValueError, match=r"give a wavelength for channel Brightfield\."):
        sr.upscale(calibrated(np.ones((2, 9, 9)), 0.1, channels, 1.4), 2, optics="file")


@pytest.mark.parametrize(("step", "unit"), [(0.1, "micrometer"), (25, "nanometer")])
def test_a_measured_psf_brings_its_own_pixel_size(step, unit, fits):
    sigma = 4.4 if unit == "nanometer" else 1.1  # 110 nm
    y, x = np.indices((51, 51)) - 24.0
    psf = calibrated(50 + 900 * np.exp(-(y**2 + x**2) / (2 * sigma**2)), step, unit=unit)
    image = calibrated(recorded(1.1), 0.1)
    assert optics_from_psf(psf, image)[0].width == pytest.approx(1.1, rel=0.02)
    sr.upscale(image, 2, optics=psf)
    assert fits[0].optics.width == pytest.approx(1.1, rel=0.02)


def test_the_optics_may_state_the_noise():
    low = recorded(0.9)
    stated = sr.upscale(low, 2, optics=sr.Optics(0.9, noise=9))
    np.testing.assert_array_equal(stated, sr.upscale(low, 2, optics=sr.Optics(0.9), noise=9))
    assert not np.array_equal(stated, sr.upscale(low, 2, optics=sr.Optics(0.9)))


def test_photons_and_noise_along_the_scan_get_denoisers_of_their_own(fits):
    rng, clean = np.random.default_rng(0), Recorder(sr.Optics(1), 1)(TRUTH)
    white = rng.normal(0, 15, clean.shape)
    sr.upscale(clean + white, 1, denoise=True)
    textured = 20 + 15 * np.abs(gaussian_filter(rng.normal(size=clean.shape), 0.8)) ** 2 * 100
    sr.upscale(rng.poisson(textured), 1, denoise=True)  # which that denoiser would smooth away
    assert not fits
    sr.upscale(clean + correlate(white, (0, 0.3)), 1, denoise=True)
    sr.upscale(rng.poisson((clean - clean.min()) / 10), 1, denoise=True)
    found = [(order.optics.noise_correlation, order.photons) for order in fits]
    assert found == [((0, 0.3), False), ((0, 0), True)]
