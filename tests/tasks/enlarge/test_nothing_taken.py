"""By default a result adds detail and takes nothing away: signs, slopes, means and colours hold."""

import numpy as np
import pytest
from scenes import binned, spot, texture
from scipy.ndimage import minimum_filter

import napari_sparse_sr as sr
from napari_sparse_sr.core.calibration import Calibration
from napari_sparse_sr.imaging.bicubic import bicubic


def harsh(seed=0, size=48):
    """Bright spots and a bright block on a dim, positive ground."""
    rng = np.random.default_rng(seed)
    image = rng.uniform(1, 3, (size, size)) + 3000 * (rng.random((size, size)) < 0.02)
    image[20:30, 10:25] += 1000
    return image


@pytest.mark.parametrize("dtype", ["f4", "f8", "u2", "i2"])
@pytest.mark.parametrize("options", [{}, {"conserve": True}])
def test_positive_stays_positive_and_keeps_its_mean(method, dtype, options):
    image = harsh().astype(dtype)
    result = sr.upscale(image, 3, method=method, classes=False, **options)
    assert result.min() >= (1 if result.dtype.kind != "f" else image.min() / 8.01)
    assert result.mean(dtype=float) == pytest.approx(image.mean(dtype=float), rel=0.003)
    if options:
        np.testing.assert_allclose(binned(result, 3), image, atol=2e-3)


def test_the_sign_is_judged_locally_and_either_way():
    image = harsh().astype("f4")
    image[:, 30:] *= -1
    result = sr.upscale(image, 2)
    for sign in (1, -1):
        inside = (minimum_filter(sign * image, 3) > 0).repeat(2, 0).repeat(2, 1)
        assert (sign * result[inside] > 0).all()


@pytest.mark.parametrize("options", [{}, {"conserve": True}, {"denoise": True}])
def test_a_declared_bit_depth_holds(options):
    pixels = np.clip((texture(40, 40) - 90) * 60, 0, 4095).astype("u2")
    assert sr.upscale(pixels, 3, **options).max() > 4095
    image = sr.Image(pixels, Calibration.plain("YX", bits=12))
    result = sr.upscale(image, 3, **options).data
    assert result.max() == 4095
    assert result.mean() == pytest.approx(pixels.mean(), rel=0.002)


def test_a_bit_depth_that_the_pixels_belie_takes_nothing():
    pixels = (texture(30, 30) * 200).astype("u2")
    image = sr.Image(pixels, Calibration.plain("YX", bits=12))
    np.testing.assert_array_equal(sr.upscale(image, 2).data, sr.upscale(pixels, 2))


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("slopes", [(3.0, 0.0), (0.7, -1.9), (1e-3, 2e-3)])
def test_a_tilted_plane_stays_a_plane(method, scale, slopes):
    y, x = np.indices((24, 24))
    result = sr.upscale(
        np.float32(80 * max(slopes) + slopes[0] * y + slopes[1] * x), scale, method=method
    )
    inner = result[3 * scale : -3 * scale, 3 * scale : -3 * scale]
    for axis, slope in enumerate(slopes):
        np.testing.assert_allclose(
            np.diff(inner, axis=axis) * scale, slope, atol=0.01 * max(slopes)
        )


@pytest.mark.parametrize("sigma", [4, 6, 10])
def test_a_smooth_hill_gains_no_ripples(method, sigma):
    truth = 100 + 1000 * spot(180, 91.2, 88.4, 3 * sigma)
    low = binned(truth, 3)
    bends = [
        np.abs(np.diff((result - truth)[12:-12, 12:-12], 2)).max()
        for result in (sr.upscale(low, 3, method=method), bicubic(low, 3))
    ]
    assert bends[0] < 1.2 * bends[1]


@pytest.mark.parametrize("level", [0.02, 0.2, 1, 2.1, 3.6, 8.4])
def test_dim_counts_keep_their_mean(method, level):
    side = 96 if method == "gcsc" else 256
    counts = np.random.default_rng(0).poisson(level, (side, side)).astype("u2")
    result = sr.upscale(counts, 2, method=method)
    assert result.mean() == pytest.approx(counts.mean(), rel=0.003 * 256 / side)


@pytest.mark.parametrize("level", [0.2, 2.1, 5.4, 30.4])
def test_denoised_counts_keep_their_mean(level):
    counts = np.random.default_rng(0).poisson(level, (200, 200)).astype("u2")
    result = sr.upscale(counts, 2, denoise=True)
    assert binned(result, 4).std() < 0.6 * binned(counts, 2).std()
    assert result.mean() == pytest.approx(counts.mean(), rel=0.003)


def test_detail_does_not_leak_between_colours(method):
    red = texture(24, 24).astype("u1")
    image = np.stack([red, np.full_like(red, 20), red[::-1]], axis=-1)
    result = sr.upscale(image, 3, method=method, rgb=True)
    assert (result[..., 1] == 20).all()
    np.testing.assert_array_equal(result[..., 0], sr.upscale(red, 3, method=method))


@pytest.mark.parametrize("noise", ["auto", 1000])
def test_recorded_again_the_result_is_as_near_the_input_as_bicubic(method, noise):
    image = texture(48, 48) + np.float32(10 * np.random.default_rng(0).normal(size=(48, 48)))
    ours, plain = (
        np.std(binned(result, 2) - image)
        for result in (sr.upscale(image, 2, method=method, noise=noise), bicubic(image, 2))
    )
    assert ours < 1.05 * plain


def test_a_model_that_removes_noise_puts_it_back_unless_asked():
    image = np.float32(100 + 10 * np.random.default_rng(0).normal(size=(48, 48)))
    model = sr.train([texture(150, 150)], 2, denoise=True, roots=2, steps=150)
    kept = sr.upscale(image, model=model, denoise=False)
    plain = np.std(binned(bicubic(image, 2), 2) - image)
    assert np.std(binned(kept, 2) - image) < plain
    denoiser = sr.train([texture(150, 150)], 1, denoise=True, roots=2, steps=300)
    assert sr.upscale(image, model=denoiser).std() < 5
    np.testing.assert_allclose(sr.upscale(image, model=denoiser, denoise=False), image, atol=1e-3)
    np.testing.assert_array_equal(sr.upscale(image, model=model, denoise=False, tile=11), kept)
