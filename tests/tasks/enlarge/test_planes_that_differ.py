"""Noise levels and classes, as a run uses them."""

import dask.array as da
import numpy as np
import pytest
import zarr
from scenes import binned, blocks, camera, gain, texture
from scipy import ndimage

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic


def test_a_clean_frame_keeps_its_detail_and_a_noisy_one_is_not_sharpened():
    truth, rng = texture(200, 200), np.random.default_rng(0)
    stack = binned(truth, 2) + np.c_[[30, 30, 0, 30, 30]][..., None] * rng.normal(
        size=(5, 100, 100)
    )
    result = sr.upscale(stack, 2)
    for frame in (2, 3):
        plain = bicubic(stack[frame], 2)
        alone = gain(sr.upscale(stack[frame], 2), plain, truth)
        assert gain(result[frame], plain, truth) == pytest.approx(alone, abs=0.1)


@pytest.mark.parametrize("shape", [(3, 40, 50), (3, 530, 520)])
def test_levels_do_not_depend_on_chunks_or_regions(shape):
    noise = np.random.default_rng(0).normal(size=shape) * [[[1]], [[9]], [[30]]]
    stack, region = np.float32(texture(*shape) + noise), np.s_[1:, 5:30, 20:]
    expected = sr.upscale(stack, 2)
    for source in (da.from_array(stack, (2, 300, 33)), zarr.array(stack, chunks=(1, 256, 256))):
        np.testing.assert_array_equal(sr.upscale(source, 2).compute(), expected)
    np.testing.assert_array_equal(sr.upscale(stack, 2, region=region), expected[1:, 10:60, 40:])


def test_labels_are_repeated_beside_intensities():
    image = texture(80, 80).astype("u2")
    labels = ndimage.label(image > 150)[0].astype("u2")
    with pytest.warns(sr.Notice, match="Channel 1 holds classes"):
        result = sr.upscale(np.stack([image, labels]), 3, channel_axis=0)
    np.testing.assert_array_equal(result[0], sr.upscale(image, 3))
    np.testing.assert_array_equal(result[1], blocks(labels, 3))


@pytest.mark.parametrize("side", [16, 32])
def test_small_noisy_inputs_are_no_worse_than_bicubic(side):
    rng, photo, gains = np.random.default_rng(0), camera(), []
    for top, left in rng.integers(len(photo) - 2 * side, size=(60, 2)):
        truth = photo[top : top + 2 * side, left : left + 2 * side]
        low = 4.0 * rng.poisson(binned(truth, 2) / 4)
        gains.append(gain(sr.upscale(low, 2), bicubic(low, 2), truth))
    assert min(gains) > -0.1
