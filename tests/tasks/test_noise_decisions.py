"""Whether noise is removed, what each model is told about it, and what the record says of that."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import SHAPES, binned, blurred, camera, texture
from scipy import ndimage

import napari_sparse_sr as sr
from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.noise import Noise, correlated_noise
from napari_sparse_sr.measure.blocks import cut_blocks
from napari_sparse_sr.measure.noise import estimate_noise
from napari_sparse_sr.tasks.options import Options


def recorded_run(pixels, scale, **options):
    names = "CYX"[-pixels.ndim :] if np.ndim(scale) == 0 else "ZYX"
    return sr.upscale(sr.Image(pixels, sr.Calibration.plain(names)), scale, **options)


@pytest.mark.filterwarnings("ignore::napari_sparse_sr.Notice")
@pytest.mark.parametrize(("scale", "blur"), [(2, 0), (2, 1.5), ((2, 1, 1), 0)])
def test_a_model_for_white_noise_is_told_all_of_a_correlated_noise(scale, blur):
    pixels = blurred(1.5) if np.ndim(scale) == 0 else texture(6, 20, 20)
    white, streaked = (
        recorded_run(pixels, scale, optics=sr.Optics(blur, noise=8, noise_correlation=correlation))
        for correlation in ((0, 0), (0, 0.6))
    )
    assert streaked.record["noise"] == [[8, 0, 0]]
    np.testing.assert_array_equal(streaked.data, white.data)


def test_a_model_for_correlated_noise_is_told_the_same_however_the_noise_is_given(fits):
    noise = correlated_noise(np.random.default_rng(0).normal(0, 8, SHAPES.shape), (0, 0.6))
    pixels, optics = (
        ndimage.gaussian_filter(SHAPES, 2) + noise,
        sr.Optics(noise_correlation=(0, 0.6)),
    )
    ways = {"optics": optics}, {"optics": optics, "noise": 8}, {"optics": replace(optics, noise=8)}
    records = (recorded_run(pixels, 1, denoise=True, **way).record for way in ways)
    measured, *stated = (Noise(*record["noise"][0]).at(300) for record in records)
    assert stated == pytest.approx([measured] * 2, rel=0.15)


@pytest.mark.parametrize("options", [{"denoise": True}, {"optics": sr.Optics(0.4)}])
def test_stripes_in_a_scene_are_not_taken_for_noise_along_the_scan(options, fits):
    stripes = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 300, (256, 256)), (0.7, 2))
    make_job(np.random.default_rng(1).normal(stripes, 1), Options(2, **options))
    assert not any(any(fitting.optics.noise_correlation) for fitting in fits)


def test_resampled_noise_is_told_in_full_and_the_record_says_so():
    noise = np.random.default_rng(0).normal(0, 6, (128, 128))
    clean, optics = blurred(1.5, noise=0), sr.Optics(1.5)
    pixels = np.stack([clean + noise, clean + ndimage.gaussian_filter(noise, 0.6)])
    result = recorded_run(pixels, 2, optics=optics)
    white, resampled = (Noise(*one["noise"][0]).at(300) for one in result.record["channels"])
    assert white == pytest.approx(6, rel=0.2)
    assert resampled > 2 * estimate_noise(cut_blocks(pixels[1])).at(300)
    stated = sr.upscale(pixels[1], 2, optics=optics, noise=resampled)
    assert np.std(stated - result.data[1]) < 0.3


def test_the_model_after_a_denoiser_is_told_of_no_noise():
    record = recorded_run(blurred(0, noise=9), 2, denoise=True).record
    assert record["noise"] == [[0, 0, 0]]
    assert Noise(*record["first"]["noise"][0]).at(300) == pytest.approx(9, rel=0.25)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, False),
        ({"denoise": True}, True),
        ({"optics": sr.Optics(0.9)}, True),
        ({"optics": sr.Optics(0.9), "denoise": False}, False),
        ({"optics": sr.Optics(0.2)}, False),
    ],
)
@pytest.mark.filterwarnings("ignore::napari_sparse_sr.Notice")
def test_noise_goes_when_the_user_asks_or_states_a_blur(options, expected):
    pixels = blurred(0.9, noise=12)
    result = recorded_run(pixels, 2, **options)
    ours, plain = (np.std(np.diff(binned(one, 2), 2)) for one in (result.data, bicubic(pixels, 2)))
    assert (result.record["denoise"], ours < 0.7 * plain) == (expected, expected)


def test_a_model_that_cannot_remove_noise_is_not_recorded_as_doing_so():
    model = sr.train([camera()], 2, optics=sr.Optics(0.6), denoise=False, roots=2, steps=20)
    record = recorded_run(blurred(0.6), 2, model=model).record
    assert not record["denoise"] and "first" not in record


def test_z_is_told_of_less_noise_only_in_the_channel_that_was_denoised():
    stack = np.stack([blurred(0.9)[:48, :48]] * 4)
    image = sr.Image(np.stack([stack, stack]), sr.Calibration.plain("CZYX"))
    result = sr.upscale(image, (2, 1, 1), optics=(sr.Optics(0.9), sr.Optics()), noise=10)
    assert [one["z"]["noise"] for one in result.record["channels"]] == [[[3, 0, 0]], [[10, 0, 0]]]


def test_a_correlation_that_no_model_uses_gets_a_notice():
    with pytest.warns(sr.Notice, match="noise_correlation is used only"):
        sr.upscale(blurred(0), 2, optics=sr.Optics(noise=8, noise_correlation=(0, 0.6)))
