import numpy as np
import pytest
from PIL import Image
from scenes import binned, spot, texture
from scipy import ndimage

from napari_sparse_sr import Optics
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.raster import cut
from napari_sparse_sr.imaging.recording import Recorder


@pytest.mark.parametrize("scale", [2, 3, 4, 7])
def test_bicubic_agrees_with_pillow_both_ways(scale):
    image, inner = texture(10 * scale, 12 * scale), (slice(2 * scale, -2 * scale),) * 2
    picture = Image.fromarray(image)
    larger = np.asarray(picture.resize((12 * scale**2, 10 * scale**2), Image.BICUBIC))
    np.testing.assert_allclose(bicubic(image, scale)[inner], larger[inner], atol=1e-3)
    smaller = np.asarray(picture.resize((12, 10), Image.BICUBIC))
    recorded = Recorder(Optics(sampling="bicubic"), scale)(image)
    np.testing.assert_allclose(recorded[2:-2, 2:-2], smaller[2:-2, 2:-2], atol=1e-3)


def test_cutting_mirrors_as_numpy_does():
    plane = texture(3, 2)
    expected = np.pad(plane, ((7, 5), (1, 6)), "symmetric")
    np.testing.assert_array_equal(cut(plane, -7, -1, np.empty_like(expected)), expected)


@pytest.mark.parametrize("scale", [2, 3])
def test_a_gaussian_psf_is_a_blur_and_then_a_bin(scale):
    image = texture(60, 66).astype(float)
    expected = binned(ndimage.gaussian_filter(image, 0.6 * scale), scale)
    np.testing.assert_allclose(Recorder(Optics(psf_sigma=0.6), scale)(image), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("psf", "pitch"),
    [
        (spot(21, 10, 10, 2.4), None),
        (spot(24, 10.3, 12.5, 2.4), None),
        (spot(11, 5, 5, 0.8), 1),
        (spot(51, 25, 25, 8), 0.1),
    ],
)
def test_a_measured_psf_is_centred_and_resampled(psf, pitch):
    image = texture(60, 60).astype(float)
    measured = Recorder(Optics(psf=7 * psf, psf_pitch=pitch), 3)(image)
    np.testing.assert_allclose(measured, Recorder(Optics(psf_sigma=0.8), 3)(image), atol=0.6)


def test_the_mtf_helper_gives_that_contrast_at_nyquist():
    wave = np.tile(np.sin(np.pi * (np.arange(320) + 0.5) / 8), (16, 1))
    assert np.abs(Recorder(Optics.from_mtf(0.25), 8)(wave)[:, 10:-10]).mean() == pytest.approx(
        0.25, rel=0.02
    )


@pytest.mark.parametrize(
    "options",
    [
        {"psf_sigma": -1},
        {"psf_sigma": 100},
        {"noise": np.nan},
        {"sampling": "x"},
        {"psf": np.zeros((3, 3))},
        {"psf": np.ones(3)},
        {"psf": np.ones((3, 3)), "psf_sigma": 1},
    ],
)
def test_impossible_optics_are_refused(options):
    with pytest.raises(ValueError, match=r"Give|Use"):
        Optics(**options)
