"""Recording through optics, and measuring them."""

import numpy as np
import pytest
from scenes import beads, binned, dead_leaves
from scipy import ndimage

from napari_sparse_sr import Optics
from napari_sparse_sr.imaging.diffraction import airy
from napari_sparse_sr.imaging.recording import Recorder


def test_an_axial_recording_blurs_and_bins_rows_alone():
    blurred = ndimage.gaussian_filter1d(dead_leaves(), 0.75 * 4, axis=0)
    recorded = Recorder(Optics(psf_sigma=2, axial_sigma=0.75), (4, 1), axial=True)(dead_leaves())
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


def field_of(spot_at):
    """36 spots, 32 pixels apart. `spot_at(y, x, number)` draws each, in photons."""
    y, x = np.indices((32, 32)) - 15.7
    rows = [[spot_at(y, x, 6 * row + column) for column in range(6)] for row in range(6)]
    return np.random.default_rng(0).poisson(100 + np.block(rows)).astype(float)


def hill(y, x, down=1.2, across=None):
    return 1000 * np.exp(-((y / down) ** 2 + (x / (across or down)) ** 2) / 2)


SPOILED = {
    "clumps": lambda y, x, n: hill(y, x, 1.2 if n % 5 < 2 else 1.6),
    "neighbours": lambda y, x, n: hill(y, x) + (n % 6 > 0) * hill(y, x - 6),
    "streaks": lambda y, x, n: hill(y, x, 1.2, 2 if n % 6 else 1.2),
    "saturation": lambda y, x, n: (0.8, 1.5, 9)[n % 3] * hill(y, x),
}


@pytest.mark.parametrize("kind", SPOILED)
def test_spoiled_spots_are_left_out(kind):
    image = field_of(SPOILED[kind]).clip(max=1000 if kind == "saturation" else None)
    assert Optics.from_spots(image, sampling="point").psf_sigma == pytest.approx(1.2, rel=0.03)


def test_crowded_spots_are_not_taken_for_noise():
    assert Optics.from_spots(beads(1.2, 400)).psf_sigma == pytest.approx(1.2, rel=0.03)


@pytest.mark.parametrize("scale", [1, 2])
def test_a_lopsided_psf_is_what_a_point_looks_like(scale):
    psf = np.zeros((7, 7))
    psf[3, 2], psf[3, 5] = 2 / 3, 1 / 3  # its centroid is its middle
    fine = np.random.default_rng(0).random((24, 24))
    expected = binned(ndimage.convolve(fine, psf), scale)
    np.testing.assert_allclose(Recorder(Optics(psf=psf), scale)(fine), expected, atol=1e-6)
