"""Training and scoring on images with hot pixels, saturation, padding and mixed bit depths."""

import numpy as np
import pytest
from scenes import SMALL, binned, gain, spot, texture

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.measure.defects import without_defects

SHARP = texture(160, 160).round()
QUICK = {"method": "anr", **SMALL["anr"]}


def hot(image):
    image = image.copy()
    image[[20, 60, 150], [33, 60, 90]] = image[100:103, 10:12] = 65535
    return image


def saturated(image):
    return np.minimum(image + 3000 * spot(160, 60, 60, 12), 255)


SPOILERS = {"hot": hot, "saturated": saturated, "padded": lambda a: np.pad(a, ((3, 170), (99, 0)))}


def test_defects_are_found_and_nothing_else():
    np.testing.assert_array_equal(np.isnan(without_defects(hot(SHARP))), hot(SHARP) != SHARP)
    padded = SPOILERS["padded"](SHARP)
    np.testing.assert_array_equal(np.isnan(without_defects(padded)), padded == 0)
    beads = np.random.default_rng(0).poisson(100 + 9000 * spot(160, 80.0, 60.0, 0.6)) * 1.0
    for sound in (SHARP, beads, 1.0 * (SHARP > 125), np.zeros((20, 20)), SHARP[:3, :2]):
        assert not np.isnan(without_defects(sound)).any()


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_defects_spoil_neither_the_model_nor_its_report(spoiler):
    sound, spoiled = (sr.train([a], 2, **QUICK) for a in (SHARP, SPOILERS[spoiler](SHARP)))
    truth = texture(120, 120, seed=1)
    low = binned(truth, 2)
    gains = [
        gain(sr.upscale(low, model=m, noise=0), bicubic(low, 2), truth) for m in (sound, spoiled)
    ]
    assert gains[1] > 0.9 * gains[0] > 0.5
    assert spoiled.report.gain == pytest.approx(sound.report.gain, rel=0.2)
    assert spoiled.report.psnr == pytest.approx(sound.report.psnr, abs=1.5)
    scores = [sr.evaluate([a], sound) for a in (SHARP, SPOILERS[spoiler](SHARP))]
    assert scores[1].gain == pytest.approx(scores[0].gain, rel=0.3)


@pytest.mark.parametrize("optics", [None, sr.Optics(psf_sigma=0.5, noise=2)])
def test_bit_depths_may_be_mixed(optics):
    first, second = SHARP.astype("u1"), texture(160, 160, seed=2).astype("u1")
    same = sr.train([first, second], 2, optics=optics, **QUICK)
    mixed = sr.train([first, second.astype("u2") * 257], 2, optics=optics, **QUICK)
    assert mixed.optics.noise == pytest.approx(same.optics.noise, rel=0.05)
    assert mixed.report.psnr == pytest.approx(same.report.psnr, abs=0.2)


def test_each_channel_is_scored():
    noise = np.random.default_rng(0).normal(size=SHARP.shape)
    image = np.stack([SHARP, np.full(SHARP.shape, np.nan), noise])
    report = sr.evaluate([image], scale=2, channel_axis=0)
    assert list(report.channels) == [0, 2]
    assert report.channels[0].gain == pytest.approx(sr.evaluate([SHARP], scale=2).gain)
    assert report.channels[0].gain > report.gain > report.channels[2].gain


def test_scale_one_needs_something_to_undo():
    with pytest.raises(ValueError, match="nothing to learn"):
        sr.train([SHARP], 1)
