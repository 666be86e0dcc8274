"""Reading the noise's spectrum, and a camera's gain and zero."""

import numpy as np
import pytest
from scenes import NOISES, binned, camera, coloured, soft_cells, texture
from scipy import ndimage

from napari_sparse_sr.core.axes import Axes
from napari_sparse_sr.imaging.noise import Noise
from napari_sparse_sr.measure.frames import frame_noise
from napari_sparse_sr.measure.survey import Survey


def noise_of(image):
    survey = Survey(image, Axes(image.ndim - 2, image.ndim - 1), None)
    return survey.thorough.noise_levels(aliased=True).usual(0)


def correlations(noise):
    """Between neighbours down and across."""
    cosines = np.cos((np.arange(8) + 0.5) * np.pi / 8) / 8
    return noise.power.mean(axis=1) @ cosines, noise.power.mean(axis=0) @ cosines


@pytest.mark.parametrize("kind", NOISES)
def test_the_level_and_the_correlations_are_read_through_a_scene(kind):
    noise = coloured(kind, (256, 256))
    found = noise_of(100 * soft_cells() + 20 * noise)
    expected = np.mean(noise[1:] * noise[:-1]), np.mean(noise[:, 1:] * noise[:, :-1])
    assert found.at(20) == pytest.approx(20, rel=0.15)
    assert correlations(found) == pytest.approx(expected, abs=0.08)
    assert bool(found.spectrum) == (kind != "white")


@pytest.mark.parametrize(
    "scene",
    [
        binned(texture(400, 400), 2),
        binned(texture(600, 600), 3),
        binned(camera(), 2),
        *(ndimage.gaussian_filter(coloured("white", (256, 256)), width) for width in (1, 1.5)),
    ],
)
def test_a_texture_is_not_correlated_noise(scene):
    assert not noise_of(scene).spectrum


def test_differences_show_a_spectrum_that_a_busy_scene_hides():
    scene = 3 * texture(96, 96)
    film = np.array([scene + 4 * coloured("blurred", scene.shape, seed) for seed in range(8)])
    found = Noise(spectrum=frame_noise(film[None], None).spectrum)
    assert not noise_of(film).spectrum
    assert correlations(found) == pytest.approx((0.6, 0.6), abs=0.08)


@pytest.mark.parametrize(("weight", "expected"), [(0, 0), (0.3, 0.275), (1, 0.5)])
def test_the_correlation_between_planes_is_read(weight, expected):
    noise = np.random.default_rng(0).normal(100, 5, (2, 13, 96, 96))
    found = frame_noise(noise[:, 1:] + weight * noise[:, :-1], None)
    assert found.correlation == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("planes", "middle"), [(1, 0), (40, 9), (60, 41)])
@pytest.mark.parametrize("peak", [40, 400])
def test_a_cameras_gain_and_zero_are_read_where_most_planes_are_dark(planes, middle, peak):
    rng, focus = np.random.default_rng(0), np.exp(-0.5 * ((np.arange(planes) - middle) / 1.5) ** 2)
    photons = rng.poisson(peak * focus[:, None, None] * (soft_cells() - 0.1).clip(0))
    found = noise_of(rng.normal(100 + 2.5 * photons, 4))
    assert found.gain == pytest.approx(2.5, rel=0.2)
    assert found.level == pytest.approx(100, abs=4)
    assert found.at(100) == pytest.approx(4, rel=0.15)


def test_sparse_photons_show_their_gain():
    photons = np.random.default_rng(0).poisson(0.01 + 0.5 * soft_cells())
    assert noise_of(7.0 * photons).gain == pytest.approx(7, rel=0.15)
