"""Undoing a stated blur: the models, their cache, and where the blur comes from."""

import pickle
import re

import numpy as np
import pytest
from scenes import SHAPES, blurred, dead_leaves

import napari_sparse_sr as sr
from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.core.calibration import Axis, Calibration, Channel, Objective
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.measure.instrument import optics_from_file, optics_from_psf
from napari_sparse_sr.tasks.options import Options


def gain(result, plain):
    errors = [np.mean((one - SHAPES[: len(one), : len(one)]) ** 2) for one in (plain, result)]
    return 10 * np.log10(errors[0] / errors[1])


def calibrated(data, step, channels=(), na=None, unit="micrometer"):
    axes = (Axis("C"), Axis("Y", step, unit), Axis("X", step, unit))[-data.ndim :]
    return sr.Image(data, Calibration(axes, channels=channels, objective=Objective(na)))


@pytest.mark.parametrize(("sigma", "scale"), [(0.9, 2), (1.8, 2), (1.8, 1)])
def test_a_stated_blur_is_undone_and_the_mean_is_kept(sigma, scale):
    low = blurred(sigma, scale)
    result = sr.upscale(low, scale, optics=sr.Optics(sigma))
    assert gain(result, bicubic(low, scale)) > 1
    assert result.mean() == pytest.approx(low.mean(), rel=1e-3)


def test_another_method_undoes_a_blur_too():
    low = blurred(0.9)
    assert gain(sr.upscale(low, 2, method="omp", optics=sr.Optics(0.9)), bicubic(low, 2)) > 0.7


def test_a_scale_with_no_built_in_model_is_fitted():
    low = blurred(0, 6, noise=0)
    assert gain(sr.upscale(low, 6), bicubic(low, 6)) > 0.1


def test_a_wide_blur_keeps_the_promises_about_tiles_gaps_and_flat_ground():
    low = blurred(1.8)[:61, :75]
    low[40:, 40:], low[7, 9] = 300, np.nan
    job = make_job(low, Options(3, optics=sr.Optics(1.8), noise=1))
    whole = pickle.loads(pickle.dumps(job)).compute()
    np.testing.assert_array_equal(
        sr.upscale(low, 3, optics=sr.Optics(1.8), noise=1, tile=17), whole
    )
    assert np.isnan(whole).sum() == 9
    assert (whole[-9:, -9:] == 300).all()


def test_twice_the_blur_is_refused_with_a_bound_that_is_then_accepted(fits):
    channels = np.stack([blurred(2), blurred(1)])
    with pytest.raises(ValueError, match="channel 1 has: its spectrum allows at most") as caught:
        sr.upscale(channels, 2, channel_axis=0, optics=sr.Optics(2))
    assert not fits
    bound = float(re.search(r"at most (\d\.\d+)", str(caught.value))[1])
    assert 1.25 <= bound < 2
    sr.upscale(channels[1], 2, optics=sr.Optics(bound))


def test_each_channel_gets_its_own_blur_from_the_file(fits):
    channels = Channel(emission=450), Channel(emission=680)
    image = calibrated(np.stack([blurred(1.2)] * 2), 0.1, channels, na=1.4)
    sr.upscale(image, 2, optics="file")
    assert [fitting.optics.psf_sigma for fitting in fits] == pytest.approx([0.675, 1.02], rel=0.06)


def test_a_confocal_channel_has_a_narrower_spot():
    channels = Channel(emission=520), Channel(emission=520, excitation=488, pinhole_airy=0.5)
    wide, narrow = optics_from_file(calibrated(np.ones((2, 4, 4)), 100, channels, 1.4, "nanometer"))
    assert wide.psf_sigma == pytest.approx(0.78)
    assert narrow.psf_sigma == pytest.approx(0.585, abs=0.01)


def test_all_that_a_file_lacks_is_named():
    with pytest.raises(ValueError, match="aperture or a wavelength or the pixel size"):
        sr.upscale(blurred(1), 2, optics="file")
    channels = Channel("GFP", emission=520), Channel("Brightfield")
    with pytest.raises(ValueError, match=r"give a wavelength for channel Brightfield\."):
        sr.upscale(calibrated(np.ones((2, 9, 9)), 0.1, channels, 1.4), 2, optics="file")


@pytest.mark.parametrize(("step", "unit"), [(0.1, "micrometer"), (25, "nanometer")])
def test_a_measured_psf_brings_its_own_pixel_size(step, unit, fits):
    sigma = 4.4 if unit == "nanometer" else 1.1  # 110 nm
    y, x = np.indices((51, 51)) - 24.0
    psf = calibrated(50 + 900 * np.exp(-(y**2 + x**2) / (2 * sigma**2)), step, unit=unit)
    image = calibrated(blurred(1.1), 0.1)
    assert optics_from_psf(psf, image)[0].width == pytest.approx(1.1, rel=0.02)
    sr.upscale(image, 2, optics=psf)
    assert fits[0].optics.width == pytest.approx(1.1, rel=0.02)


def test_the_optics_may_state_the_noise():
    low = blurred(0.9)
    stated = sr.upscale(low, 2, optics=sr.Optics(0.9, noise=9))
    np.testing.assert_array_equal(stated, sr.upscale(low, 2, optics=sr.Optics(0.9), noise=9))
    assert not np.array_equal(stated, sr.upscale(low, 2, optics=sr.Optics(0.9)))


def test_an_airy_pattern_may_be_stated_a_tenth_too_wide(fits):
    points = np.zeros((384, 384))
    points[tuple(np.random.default_rng(0).integers(0, 384, (2, 300)))] = 1e5
    light = Recorder(sr.Optics(1.5, psf_shape="airy"), 1)(points).clip(0) + 20
    counts = np.random.default_rng(0).poisson(light)
    make_job(counts, Options(2, optics=sr.Optics(1.65, psf_shape="airy")))
    assert len(fits) == 1


def test_a_very_wide_blur_may_be_stated_a_quarter_too_wide(fits):
    low = np.random.default_rng(0).normal(Recorder(sr.Optics(4), 1)(dead_leaves()), 3)
    make_job(low, Options(1, optics=sr.Optics(5)))
    assert len(fits) == 1
