import dask.array as da
import numpy as np
import pytest
import zarr
from scenes import binned, texture
from scipy import ndimage

from napari_sparse_sr.core.axes import Axes, whole
from napari_sparse_sr.measure.blocks import cut_blocks
from napari_sparse_sr.measure.noise import estimate_noise
from napari_sparse_sr.measure.survey import Survey


def levels_of(image, axes=None, nodata=None, index=None):
    """The noise of the planes under `index`, as a job gets it."""
    axes = axes or Axes(image.ndim - 2, image.ndim - 1)
    survey, index = Survey(image, axes, nodata), index or whole(image.shape)
    spans = zip(index, whole(survey.probe.shape), strict=True)
    probed = survey.probe[tuple(b if n in axes[:2] else a for n, (a, b) in enumerate(spans))]
    probed = axes.planes(np.asanyarray(probed))
    shape = axes.planes(np.broadcast_to(0, image.shape)[index]).shape[:-2]
    first = 0 if axes.channel is None else index[axes.channel].start
    return survey.noise_levels().of(probed, nodata, first, shape).ravel().tolist()


def noise_of(image, nodata=None):
    return levels_of(image, nodata=nodata)[0]


def noisy(sigmas, side=96, seed=1):
    """One smooth scene, at each level of noise."""
    scene, sigmas = ndimage.gaussian_filter(texture(side, side), 2), np.asarray(sigmas, float)
    noise = np.random.default_rng(seed).normal(size=(*sigmas.shape, side, side))
    return scene + sigmas[..., None, None] * noise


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
    assert not noise_of(255.0 * (texture(64, 64) > 125))


@pytest.mark.parametrize("count", [1, 5, 150])
@pytest.mark.parametrize("value", [400, 65535, -1e30])
def test_hot_pixels_change_nothing(count, value):
    image = noisy(3, 128)
    spoiled = image.copy()
    spoiled[tuple(np.random.default_rng(2).integers(128, size=(2, count)))] = value
    for level in (80, 170):
        assert noise_of(spoiled).at(level) == pytest.approx(noise_of(image).at(level), rel=0.1)


@pytest.mark.parametrize("sigma", [0.3, 0.6, 1.0])
def test_sharp_beads_are_not_noise(sigma):
    rng, beads = np.random.default_rng(0), np.zeros((512, 512))
    beads[tuple(rng.integers(512, size=(2, 400)))] = 3000 * 8 * np.pi * sigma**2
    noise = noise_of(rng.poisson(100 + binned(ndimage.gaussian_filter(beads, 2 * sigma), 2)))
    assert noise.at(100) == pytest.approx(10, rel=0.1)
    assert noise.at(3000) < 2 * np.sqrt(3000)


@pytest.mark.parametrize("mode", ["constant", "edge", "mean", "reflect"])
@pytest.mark.parametrize("stack", [(), (3,)])
def test_padding_is_passed_over(mode, stack):
    image = np.pad(noisy(np.full(stack, 4), 150), [(0, 0)] * len(stack) + [(3, 500)] * 2, mode)
    assert noise_of(image).at(125) == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("shape", [(16, 16), (12, 12), (5, 300), (700, 9)])
def test_small_inputs_show_their_noise(shape):
    found = [noise_of(np.random.default_rng(n).normal(50, 2, shape)).at(50) for n in range(20)]
    assert np.mean(found) == pytest.approx(2, rel=0.1)
    assert min(found) > 1.1


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5, 2])
def test_sparse_photons_are_noise(rate):
    noise = noise_of(np.random.default_rng(0).poisson(rate, (128, 128)))
    assert noise.at(rate) == pytest.approx(np.sqrt(max(rate, 0.25)), rel=0.25)


@pytest.mark.parametrize(("gain", "offset"), [(1e-4, 0), (1, 32768), (1e200, -3e202)])
def test_gain_and_offset_carry_through(gain, offset):
    image = np.random.default_rng(0).poisson(noisy([0, 0, 0]) * [[[1]], [[1.6]], [[9]]])
    for plain, moved in zip(levels_of(image), levels_of(image * gain + offset), strict=True):
        for level in (60, 200, 1500):
            assert moved.at(level * gain + offset) == pytest.approx(plain.at(level) * gain, 1e-4)


@pytest.mark.parametrize("side", [16, 96, 300])
def test_planes_that_are_alike_share_a_level(side):
    assert len(set(levels_of(noisy([4] * 40, side)))) == 1


@pytest.mark.parametrize(
    ("sigmas", "groups"),
    [([8] * 13 + [0.5] + [8] * 16, 2), ([[2, 9]] * 12, 2), (np.geomspace(1, 30, 20), None)],
)
def test_planes_that_differ_get_their_own(sigmas, groups):
    levels = levels_of(noisy(sigmas))
    expected = np.transpose(sigmas).ravel()  # the longest stack comes last
    np.testing.assert_allclose([noise.at(125) for noise in levels], expected, rtol=0.35)
    assert groups in (None, len(set(levels)))


def test_each_colour_has_a_level_and_alpha_has_none():
    image = np.moveaxis(noisy([1, 4, 9, 2]), 0, -1)
    found = [noise.at(125) for noise in levels_of(image, Axes(0, 1, colour=2))]
    np.testing.assert_allclose(found, [1, 4, 9, 0], rtol=0.15)


@pytest.mark.parametrize("side", [40, 600])
@pytest.mark.parametrize("wrap", [np.asarray, da.from_array, zarr.array])
def test_a_plane_has_one_level_however_it_is_read(side, wrap):
    image, axes = noisy([[1, 2, 2.6, 9, 9], [5] * 5], side).astype("f4"), Axes(2, 3, channel=0)
    expected = levels_of(image, axes)
    source = image if wrap is np.asarray else wrap(image, chunks=(1, 2, 250, 333))
    assert levels_of(source, axes) == expected
    for channel, frame in [(0, 2), (1, 4)]:
        index = (slice(channel, channel + 1), slice(frame, frame + 1), slice(3, 9), slice(0, 5))
        assert levels_of(source, axes, index=index) == [expected[5 * channel + frame]]


def test_blocks_that_are_partly_saturated_do_not_lower_the_level():
    image = np.random.default_rng(0).normal(np.where(np.arange(200) < 100, 100, 150), 5, (200, 200))
    assert noise_of(np.minimum(image, 152)).sigma == pytest.approx(5, rel=0.05)


@pytest.mark.parametrize("sigma", [0.3, 0.4])
def test_sharp_beads_on_an_empty_ground_are_not_photons(sigma):
    points = np.zeros((256, 256))
    points[tuple(np.random.default_rng(0).integers(0, 256, (2, 300)))] = 1000
    assert not noise_of(np.rint(ndimage.gaussian_filter(points, sigma)))


def test_a_corner_of_data_is_found_beyond_the_usual_windows():
    image = np.full((640, 640), np.nan)
    image[:60, :60] = np.random.default_rng(0).normal(100, 5, (60, 60))
    assert noise_of(image).sigma == pytest.approx(5, rel=0.05)


def test_a_planes_own_level_takes_over_without_a_jump():
    levels = Survey(noisy([4] * 8), Axes(1, 2), None).noise_levels()
    planes = 125 + np.geomspace(4, 8, 70)[:, None, None] * np.random.default_rng(0).normal(
        size=(96, 96)
    )
    found = levels.of(planes[None, :, None], None, 0, (1, 70, 1)).ravel()
    sigmas = [noise.at(125) for noise in found]
    assert (sigmas[0], sigmas[-1]) == pytest.approx((4, 8), rel=0.15)
    assert np.diff(np.log(sigmas)).max() < 0.08


def test_every_measurement_shares_the_reads_of_one_sample():
    class Counted:
        shape, dtype, chunks = (900, 900), np.dtype(float), (900, 900)
        pixels, reads = noisy(3, 900), []

        def __getitem__(self, index):
            self.reads.append(repr(index))
            return self.pixels[index]

    survey = Survey(Counted(), Axes(0, 1), None)
    assert survey.noise_levels() and survey.classes == (0,)
    count = len(Counted.reads)
    assert survey.spectrum(0).white_floor()
    assert len(Counted.reads) == count
    assert survey.padding == (None,)
    assert len(set(Counted.reads)) == len(Counted.reads)


def test_a_small_plane_is_not_trusted_to_show_that_its_noise_rises():
    counts = np.random.default_rng(0).poisson(np.full((32, 32), 4.0))
    counts[14:17, 14:17] = np.random.default_rng(1).poisson(100, (3, 3))
    survey = Survey(counts, Axes(0, 1), None)
    plain, cautious = (survey.noise_levels(cautious=one).usual(0) for one in (False, True))
    assert plain.at(100) < 4 and cautious.at(100) > 10
