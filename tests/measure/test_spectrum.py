"""What an image's spectrum says of its blur and its noise."""

import numpy as np
import pytest
from scenes import beads, dead_leaves
from scipy import ndimage

from napari_sparse_sr.imaging.noise import Noise
from napari_sparse_sr.imaging.optics import Optics
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.measure.spectrum import Spectrum


def tiles(image, side=64):
    windows = np.lib.stride_tricks.sliding_window_view(image, (side, side))
    return windows[::side, ::side].reshape(-1, side, side)


@pytest.mark.parametrize("sigma", [1.0, 1.5])
def test_the_spectrum_allows_a_quarter_too_much_blur_but_not_twice(sigma):
    shapes = np.random.default_rng(0).normal(Recorder(Optics(sigma), 2)(dead_leaves()), 1)
    for image in (shapes, beads(sigma, 150, (256, 256))):
        assert 1.25 * sigma < Spectrum(tiles(image)).blur_bound() < 2 * sigma


def test_neither_a_grating_nor_resampled_noise_lowers_the_bound():
    clean, rng = Recorder(Optics(2), 2)(dead_leaves()), np.random.default_rng(0)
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


def test_noise_past_the_blur_is_measured_against_the_estimate():
    noisy = np.random.default_rng(0).normal(Recorder(Optics(1.5), 2)(dead_leaves()), 4)
    assert Spectrum(tiles(noisy)).noise_excess(Noise(2), 1.5) == pytest.approx(2, rel=0.08)


def test_a_scene_that_falls_by_itself_gets_a_tighter_bound():
    low = np.random.default_rng(0).normal(Recorder(Optics(0.6), 2)(dead_leaves()), 1)
    assert Spectrum(tiles(low)).blur_bound() < 2 * 0.6


def test_saturation_does_not_lower_the_bound():
    low = np.random.default_rng(0).normal(Recorder(Optics(2), 1)(dead_leaves()), 0.1)
    assert Spectrum(tiles(np.minimum(low, np.quantile(low, 0.98)))).blur_bound() > 2


def test_an_image_with_no_noise_allows_a_quarter_too_much_blur():
    assert Spectrum(tiles(Recorder(Optics(2.5), 1)(dead_leaves()))).blur_bound() > 1.25 * 2.5
