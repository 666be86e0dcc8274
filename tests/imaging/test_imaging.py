import numpy as np
import pytest
from PIL import Image
from scenes import binned, spot, texture
from scipy import ndimage

from napari_sparse_sr import Optics
from napari_sparse_sr.core.axes import Axes
from napari_sparse_sr.engine.survey import sample_blocks
from napari_sparse_sr.imaging.noise import cut_blocks, estimate_noise
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.imaging.resample import bicubic, cut


def noise_of(image, nodata=None):
    return estimate_noise(sample_blocks(image, Axes(0, 1), nodata)[0])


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


@pytest.mark.parametrize(
    "spoiler", ["none", "saturated", "nodata", "black border", "nearly all nodata"]
)
def test_noise_is_read_through_structure_and_dead_regions(spoiler):
    scene = ndimage.gaussian_filter(texture(700, 700), 2)
    image = scene + np.random.default_rng(1).normal(0, 5, scene.shape)
    if spoiler == "saturated":
        image = np.minimum(image, 140)
    elif spoiler != "none":
        image[:, : 600 if spoiler == "nearly all nodata" else 403] = 0
    assert noise_of(image, 0 if "nodata" in spoiler else None).sigma == pytest.approx(5, rel=0.15)


def test_shot_noise_is_read_as_a_slope():
    scene = np.tile(np.linspace(50, 2000, 512), (512, 1))
    noise = noise_of(4.0 * np.random.default_rng(2).poisson(scene / 4))
    for level in (400, 1800):
        assert noise.sigma**2 + noise.gain * (level - noise.level) == pytest.approx(
            4 * level, rel=0.3
        )


def test_shot_noise_is_read_from_one_small_object():
    scene = 2 + 200.0 * (np.hypot(*np.ogrid[-40:48, -40:48]) < 10)
    noise = noise_of(np.random.default_rng(2).poisson(ndimage.gaussian_filter(scene, 2)) * 1.0)
    assert noise.gain == pytest.approx(1, rel=0.5)


def test_aliased_texture_is_partly_told_from_noise():
    rng = np.random.default_rng(3)
    noise = rng.normal(0, 5, (1, 128, 128))
    rough = binned(ndimage.gaussian_filter(rng.normal(0, 60, (384, 384)), 1), 3)
    assert estimate_noise(cut_blocks(noise), True).sigma == pytest.approx(5, rel=0.08)
    plain, corrected = (
        estimate_noise(cut_blocks(noise + rough), aliased).sigma for aliased in (False, True)
    )
    assert 4.5 < corrected < 0.95 * plain


def test_drawings_have_no_noise():
    image = np.zeros((64, 64))
    image[10:30, 13:41], image[50, 50] = 1, 3
    assert not noise_of(image)
    assert not noise_of(255.0 * (np.random.default_rng(0).random((64, 64)) < 0.5))
