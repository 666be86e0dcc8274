"""Recording through optics, and measuring them."""

import numpy as np
import pytest
from scipy import ndimage, special

from napari_sparse_sr import Optics
from napari_sparse_sr.imaging.diffraction import airy
from napari_sparse_sr.imaging.noise import Noise
from napari_sparse_sr.imaging.recording import Recorder, correlate
from napari_sparse_sr.imaging.spectrum import Spectrum
from napari_sparse_sr.training.examples import Examples
from napari_sparse_sr.training.generated import generated_planes


def beads(sigma, count=30, shape=(200, 200), depth=0.0, seed=0):
    """Gaussian beads averaged over each pixel, and taken at points along z, with photon noise."""
    rng, image = np.random.default_rng(seed), np.full(shape, 100.0)
    for *z, y, x in rng.uniform(0, shape, (count, len(shape))):
        down, across = (
            np.diff(special.ndtr((np.arange(length + 1) - 0.5 - at) / sigma))
            for length, at in zip(shape[-2:], (y, x), strict=True)
        )
        spot = np.outer(down, across) * 2 * np.pi * sigma**2 * rng.uniform(500, 1500)
        if z:
            spot = spot * np.exp(-0.5 * ((np.arange(shape[0]) - z[0]) / depth) ** 2)[:, None, None]
        image += spot
    return rng.poisson(image).astype(float)


def tiles(image, side=64):
    windows = np.lib.stride_tricks.sliding_window_view(image, (side, side))
    return windows[::side, ::side].reshape(-1, side, side)


@pytest.fixture(scope="module")
def leaves():
    planes = [plane.fine for plane in generated_planes(10, seed=7)[::2]]
    return 40 * np.block([planes[:2], planes[2:4]]).astype(float)


def test_an_axial_recording_blurs_and_bins_rows_alone(leaves):
    blurred = ndimage.gaussian_filter1d(leaves, 0.75 * 4, axis=0)
    recorded = Recorder(Optics(psf_sigma=2, axial_sigma=0.75), (4, 1), axial=True)(leaves)
    np.testing.assert_allclose(recorded, blurred.reshape(-1, 4, 512).mean(axis=1), atol=1e-9)


@pytest.mark.parametrize("factor", [1, 2, 3, 4, 6])
def test_point_sampling_reads_a_parabola_at_each_pixels_centre(factor):
    fine = np.tile(((np.arange(12 * factor) + 0.5) / factor - 0.5)[:, None] ** 2, (1, 5))
    recorded = Recorder(Optics(sampling="point"), (factor, 1))(fine)
    np.testing.assert_allclose(recorded[1:-1, 2], np.arange(1, 11) ** 2, atol=1e-9)


def test_an_airy_pattern_has_its_first_dark_ring_where_theory_says():
    optics = Optics.from_microscope(1.0, 500, 61, sampling="point")  # 0.61 * 500 nm is 5 pixels
    weights = Recorder(optics, 1).weights
    profile = weights[len(weights) // 2, len(weights) // 2 :] / weights.max()
    assert abs(profile[5]) < 1e-3
    assert profile[7] == pytest.approx(0.0165, abs=0.002)
    assert weights.sum() == pytest.approx(1)


def test_a_closed_pinhole_narrows_the_spot_by_about_the_root_of_two():
    widefield, closed, wide_open = (
        Optics.from_microscope(1.4, 500, 50, pinhole=size, excitation=500, z_step=100)
        for size in (None, 0.01, 5)
    )
    assert closed.psf_sigma / widefield.psf_sigma == pytest.approx(0.72, abs=0.01)
    assert wide_open.psf_sigma == pytest.approx(widefield.psf_sigma, rel=0.01)
    assert 2.355 * widefield.axial_sigma * 100 == pytest.approx(470, abs=2)


@pytest.mark.parametrize("sigma", [0.5, 1.2, 3])
def test_spots_give_their_blur_despite_hot_pixels(sigma):
    image = beads(sigma)
    image[5::37, 7::41] = 4000
    optics = Optics.from_spots(image)
    assert optics.psf_sigma == pytest.approx(sigma, rel=0.03)
    assert optics.psf_shape == "gaussian"


def test_spots_in_a_stack_give_the_axial_blur_too():
    optics = Optics.from_spots(beads(1.1, 14, (30, 96, 96), depth=1.8))
    assert (optics.psf_sigma, optics.axial_sigma) == pytest.approx((1.1, 1.8), rel=0.04)


def test_an_airy_spot_is_told_from_a_gaussian():
    y, x = np.indices((41, 41)) - 20.2
    optics = Optics.from_spots(5 + 900 * airy(np.hypot(y, x) / 1.6), sampling="point")
    assert optics.psf_shape == "airy"
    assert optics.psf_sigma == pytest.approx(1.6, rel=0.01)


@pytest.mark.parametrize(
    "image", [np.ones((40, 40)), np.random.default_rng(0).normal(size=(80, 80)), np.ones((2, 2))]
)
def test_an_image_without_spots_is_refused(image):
    with pytest.raises(ValueError, match="No isolated"):
        Optics.from_spots(image)


@pytest.mark.parametrize("sigma", [1.0, 1.5])
def test_the_spectrum_allows_a_quarter_too_much_blur_but_not_twice(leaves, sigma):
    shapes = np.random.default_rng(0).normal(Recorder(Optics(sigma), 2)(leaves), 1)
    for image in (shapes, beads(sigma, 150, (256, 256))):
        assert 1.25 * sigma < Spectrum(tiles(image)).blur_bound() < 2 * sigma


def test_neither_a_grating_nor_resampled_noise_lowers_the_bound(leaves):
    clean, rng = Recorder(Optics(2), 2)(leaves), np.random.default_rng(0)
    grating = rng.normal(clean + 10 * np.sin(np.arange(256) * 1.3), 0.5)
    resampled = ndimage.shift(rng.normal(clean, 0.5), 0.5, order=1, mode="reflect")
    assert Spectrum(tiles(grating)).blur_bound() > 2
    assert Spectrum(tiles(resampled)).blur_bound() > 2


@pytest.mark.parametrize("gap", [2, 3, 4, 5, 6, 8, 11])
def test_equal_pairs_of_points_do_not_lower_the_bound_below_the_blur(gap):
    points = np.zeros((512, 512))
    points[30::41, 30::41] = points[30::41, 30 + gap :: 41] = 50_000
    counts = np.random.default_rng(0).poisson(Recorder(Optics(1), 2)(points) + 20)
    assert Spectrum(tiles(counts.astype(float))).blur_bound() > 1


def test_noise_past_the_blur_is_measured_against_the_estimate(leaves):
    noisy = np.random.default_rng(0).normal(Recorder(Optics(1.5), 2)(leaves), 4)
    assert Spectrum(tiles(noisy)).noise_excess(Noise(2), 1.5) == pytest.approx(2, rel=0.08)


@pytest.mark.parametrize("correlation", [(0, 0), (0, 0.3), (0.5, 0)])
def test_correlation_along_the_scan_is_measured(leaves, correlation):
    noise = correlate(np.random.default_rng(0).normal(0, 8, (256, 256)), correlation)
    assert noise.std() == pytest.approx(8, rel=0.02)
    assert np.mean(noise[:, 1:] * noise[:, :-1]) / 64 == pytest.approx(correlation[1], abs=0.02)
    found = Spectrum(tiles(Recorder(Optics(1), 2)(leaves) + noise)).scan_correlation()
    assert found == pytest.approx(correlation, abs=0.05)


@pytest.mark.parametrize("scale", [1, 3, (4, 1)])
def test_examples_add_noise_only_when_denoising_and_tell_its_variance(scale):
    planes = generated_planes(3)
    clean, noisy = (
        Examples(planes, scale, [Optics(0.7, noise=0.2)], 0, denoise).draw((0,), 30, 16, 3, False)
        for denoise in (False, True)
    )
    assert not clean.variance.any()
    assert np.mean((noisy.low - clean.low) ** 2 / noisy.variance) == pytest.approx(1, abs=0.05)
