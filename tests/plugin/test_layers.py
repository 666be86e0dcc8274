"""Enlarging layers without a window."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from napari.layers import Image, Labels
from scenes import binned, blocks, spot, texture
from scipy.ndimage import center_of_mass

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.plugin import results, samples


@pytest.mark.parametrize("region", [None, (slice(10, 35), slice(7, 41))])
@pytest.mark.parametrize(
    "placed",
    [
        {"scale": (0.3, 0.2), "rotate": 30, "units": "um"},
        {
            "translate": (5, -3),
            "shear": [0.4],
            "scale": (-2, 1),
            "affine": [[1, 0.2, 4], [0, 2, 1], [0, 0, 1]],
        },
    ],
)
def test_both_layers_overlay_the_source(placed, region):
    source = Image(spot(), **placed)
    upscaled, difference = sr.upscale_layer(source, 3, region=region)
    first, last = np.array([(0, 0), (41, 41)] if region is None else [(10, 7), (35, 41)])
    for layer in (upscaled, difference):
        assert layer.units == source.units
        for corner in (first, last, np.array([first[0], last[1]])):
            np.testing.assert_allclose(
                layer.data_to_world(3 * (corner - first) - 0.5),
                source.data_to_world(corner - 0.5),
                atol=1e-9,
            )
    moved = source.world_to_data(upscaled.data_to_world(center_of_mass(upscaled.data)))
    np.testing.assert_allclose(moved, (20.3, 19.6), atol=0.05)


def test_the_three_differences():
    truth = texture(2, 60, 66)
    source = Image(
        binned(truth, 3).astype("u1"),
        colormap="green",
        blending="additive",
        contrast_limits=(5, 99),
    )
    upscaled, detail = sr.upscale_layer(source, 3)
    assert (upscaled.colormap.name, upscaled.blending, upscaled.contrast_limits) == (
        "green",
        "additive",
        [5, 99],
    )
    assert detail.data.dtype == np.float32
    assert detail.contrast_limits[0] == -detail.contrast_limits[1] < 0
    np.testing.assert_allclose(
        detail.data, upscaled.data - bicubic(source.data.astype(float), 3), atol=0.5001
    )
    mismatch = sr.upscale_layer(source, 3, difference="mismatch")[1]
    np.testing.assert_allclose(
        mismatch.data, blocks(binned(upscaled.data, 3) - source.data, 3), atol=1e-4
    )
    error = sr.upscale_layer(
        source, 3, difference="error", reference=Image(truth), region=(slice(4, 9), slice(None))
    )[1]
    np.testing.assert_allclose(error.data, (upscaled.data - truth)[:, 12:27], atol=1e-4)


def test_an_rgb_layer_has_a_grey_difference():
    source = Image(*samples.photo()[0][:1], rgb=True)
    upscaled, difference = sr.upscale_layer(source, 2)
    assert (upscaled.rgb, difference.rgb, difference.data.shape) == (True, False, (340, 340))
    np.testing.assert_array_equal(upscaled.data, sr.upscale(source.data, 2, rgb=True))


def test_a_multiscale_source_is_read_at_full_resolution():
    image = texture(40, 40)
    layer = Image([image, image[::2, ::2]], multiscale=True)
    upscaled = sr.upscale_layer(layer, 2)[0]
    np.testing.assert_array_equal(upscaled.data, sr.upscale(layer.data, 2))
    np.testing.assert_array_equal(upscaled.data, sr.upscale(image, 2))


@pytest.mark.parametrize("lazy", [True, False])
def test_large_results_are_lazy_and_multiscale(monkeypatch, lazy):
    image = texture(700, 600)
    expected = sr.upscale_layer(Image(image), 2)
    monkeypatch.setattr(results, "EAGER_BYTES", 2**30 if lazy else 1000)
    for layer, eager in zip(
        sr.upscale_layer(Image(da.from_array(image) if lazy else image), 2), expected, strict=True
    ):
        assert layer.multiscale and isinstance(layer.data[0], da.Array)
        np.testing.assert_array_equal(layer.data[0], eager.data)


def test_labels_give_labels_and_are_saved_as_they_are(model_viewer, tmp_path):
    labels = Labels(np.random.default_rng(0).integers(0, 900, (8, 8)).astype("u2"), scale=(2, 2))
    with pytest.warns(sr.Notice, match="repeated exactly"):
        upscaled, _ = sr.upscale_layer(labels, 3)
    assert (
        isinstance(upscaled, Labels)
        and upscaled.get_color(7).tolist() == labels.get_color(7).tolist()
    )
    upscaled.save(str(tmp_path / "a.ome.tif"))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.ome.tif"), blocks(labels.data, 3))


def test_a_scale_that_is_not_whole_a_pixel_size_and_bands():
    source = Image(texture(3, 20, 20), scale=(1, 0.5, 0.5), units="um", axis_labels=list("cyx"))
    upscaled, difference = sr.upscale_layer(source, pixel_size=0.2, bands=[2], difference=None)
    assert difference is None and upscaled.scale.tolist() == [1, 0.2, 0.2]
    np.testing.assert_allclose(upscaled.data_to_world((0, -0.5, 49.5))[1:], (-0.25, 9.75))
    np.testing.assert_array_equal(upscaled.data, sr.upscale(source.data[2:], 2.5))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"difference": "x"}, "Unknown"),
        ({"difference": "error"}, "reference"),
        ({"difference": "explained"}, "no guide"),
    ],
)
def test_a_bad_difference_is_refused_before_the_work(options, words):
    with pytest.raises(ValueError, match=words):
        sr.upscale_layer(Image(texture(9, 9)), 2, progress=pytest.fail, **options)


@pytest.mark.parametrize("lazy", [False, True])
def test_bands_in_a_list_are_guided_together(lazy):
    sharp = texture(2, 96, 96)
    bands = np.float32(binned(np.stack([sharp[0] + sharp[1], 300 - sharp[0]]), 2))
    layers = [Image(da.from_array(band) if lazy else band) for band in bands]
    pairs = sr.upscale_layer(layers, guide=[Image(one) for one in sharp], difference="explained")
    np.testing.assert_array_equal(
        [layer.data for layer, _ in pairs], sr.upscale(bands, guide=sharp)
    )
    mismatch = sr.upscale_layer(layers, guide=Image(sharp), difference="mismatch")[1][1]
    assert np.abs(np.asarray(mismatch.data)).mean() < 1
    assert all(np.median(np.asarray(explained.data)) > 0.8 for _, explained in pairs)
