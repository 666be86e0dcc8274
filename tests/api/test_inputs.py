"""What goes in, and what comes back: arrays, Images and DataArrays."""

import inspect
from dataclasses import fields

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scenes import blocks, texture

import napari_sparse_sr as sr
from napari_sparse_sr.tasks.options import Options


def bands(**calibration):
    channels = tuple(map(sr.Channel, ("red", "nir", "swir")))
    return sr.Image(
        texture(3, 20, 24), sr.Calibration.plain("CYX", channels=channels, **calibration)
    )


def labels(shape=(40, 48)):
    return blocks(np.random.default_rng(0).choice([0, 3, 17, 200], np.array(shape) // 8), 8)


@pytest.mark.parametrize("name", ["upscale", "upscale_file", "upscale_layer"])
def test_every_function_shows_every_option(name):
    shown = inspect.signature(getattr(sr, name)).parameters
    known = {"rgb"} if name == "upscale_layer" else set()  # a layer says that itself
    assert {item.name for item in fields(Options)} - known <= set(shown)


def test_a_misspelt_option_gets_a_hint():
    with pytest.raises(TypeError, match="Did you mean 'denoise'"):
        sr.upscale(texture(8, 8), 2, de_noise=True)


@pytest.mark.parametrize("last", [3, 4])
def test_a_short_unnamed_last_axis_is_ambiguous(last):
    image = np.moveaxis(texture(last, 6, 7), 0, -1)
    with pytest.raises(ValueError, match="rgb=True"):
        sr.upscale(image, 2)
    for options in ({"rgb": True}, {"channel_axis": -1}, {"axes": (0, 1)}):
        assert sr.upscale(image, 2, **options).shape == (12, 14, last)
    assert sr.upscale(image, 2, rgb=False).shape == (6, 14, 2 * last)
    assert sr.upscale(image[0], 2).shape == (14, 2 * last)
    assert sr.upscale(xr.DataArray(image, dims=("z", "y", "x")), 2).shape == (6, 14, 2 * last)


def test_an_image_comes_back_as_one():
    result = sr.upscale(bands(), 2)
    np.testing.assert_array_equal(result.data, sr.upscale(bands().data, 2, channel_axis=0))
    assert result.calibration.axis("X")[1:4] == (0.5, None, -0.25)
    assert (result.record["method"], result.record["scale"]) == ("anr-tree", 2)


def test_bands_are_chosen_by_name_or_number():
    whole, chosen = sr.upscale(bands(), 2), sr.upscale(bands(), 2, bands=["swir", 0])
    assert [channel.name for channel in chosen.channels] == ["swir", "red"]
    np.testing.assert_array_equal(chosen.data, whole.data[[2, 0]])
    np.testing.assert_array_equal(sr.upscale(bands().data, 2, bands=[1]), whole.data[1:2])
    picture = np.moveaxis(bands().data, 0, -1)
    green = sr.upscale(picture, 2, rgb=True, bands=1)
    np.testing.assert_array_equal(green[..., 0], whole.data[1])


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_a_stated_nodata_joins_the_images_own(wrap):
    data = np.full((1, 12, 12), 500, "i2")
    data[0, :2], data[0, -2:] = -9999, 7
    image = sr.Image(wrap(data), sr.Calibration.plain("CYX", nodata=-9999))
    result = sr.upscale(image, 2, nodata=7, classes=False).data
    result = result.compute() if wrap is da.from_array else result
    np.testing.assert_array_equal(result.filled(7), blocks(np.where(data == 500, 500, 7), 2))


def test_a_class_channel_is_repeated_and_named_once():
    data = np.stack([texture(40, 48), labels()]).astype("u2")
    image = sr.Image(data, sr.Calibration.plain("CYX", channels=(sr.Channel(), sr.Channel("QA"))))
    with pytest.warns(sr.Notice, match="Channel QA holds classes") as caught:
        result = sr.upscale(image, 3)
    assert len(caught) == 1
    assert result.calibration.classes == (False, True)
    np.testing.assert_array_equal(result.data, [sr.upscale(data[0], 3), blocks(data[1], 3)])


def test_a_class_plane_is_found_without_channel_axis():
    data = np.stack([texture(40, 48), labels()]).astype("u2")
    with pytest.warns(sr.Notice, match="classes"):
        result = sr.upscale(data, 2)
    np.testing.assert_array_equal(result[1], blocks(data[1], 2))
    assert not np.array_equal(result[0], blocks(data[0], 2))


def test_tags_and_the_option_overrule_the_pixels():
    channels = (sr.Channel(classes=True),)
    tagged = sr.Image(texture(20, 20), sr.Calibration.plain("YX", channels=channels))
    with pytest.warns(sr.Notice):
        np.testing.assert_array_equal(sr.upscale(tagged, 2).data, blocks(tagged.data, 2))
    assert not np.array_equal(sr.upscale(tagged, 2, classes=False).data, blocks(tagged.data, 2))


@pytest.mark.parametrize("dtype", ["?", "u8", "i4"])
def test_classes_keep_every_bit_at_any_scale(dtype):
    image = (labels() * (2**55 + 1)).astype(dtype)
    result = sr.upscale(image, 7, classes=True, conserve=True)
    assert result.dtype == dtype
    np.testing.assert_array_equal(result, blocks(image, 7))


def test_what_cannot_apply_to_classes_is_named():
    with pytest.warns(sr.Notice, match="without denoise"):
        sr.upscale(labels(), 2, classes=True, denoise=True)
    with pytest.raises(ValueError, match="200, which int8 cannot hold"):
        sr.upscale(labels(), 2, classes=True, dtype="i1")


@pytest.mark.parametrize(
    ("options", "said"),
    [({"nodata": -9999}, "marks nothing"), ({"bit_depth": 7}, "already exceed")],
)
def test_an_option_that_the_pixels_contradict_is_named(options, said):
    with pytest.warns(sr.Notice, match=said):
        sr.upscale(texture(20, 20).astype("u2"), 2, **options)


def test_a_data_array_keeps_its_names_and_gets_new_coordinates():
    y, x = 95.0 - 10 * np.arange(8), 5 + 10 * np.arange(6)
    array = xr.DataArray(
        np.moveaxis(texture(3, 8, 6), 0, -1),
        {
            "y": ("y", y, {"units": "m"}),
            "x": ("x", x, {"units": "m"}),
            "band": ["a", "b", "c"],
            "height": (("y", "x"), y[:, None] + 2 * x),
            "spatial_ref": ((), 0, {"GeoTransform": "0 10 0 100 0 -10"}),
        },
        ("y", "x", "band"),
        "scene",
        {"sensor": "none", "res": (10, 10)},
    )
    result = sr.upscale(array, pixel_size=4, bands=["c", "a"])
    assert (result.name, result.dims, result.shape) == ("scene", array.dims, (20, 15, 2))
    assert result.attrs == {"sensor": "none", "res": (4, 4)}
    assert (result.band.values.tolist(), result.x.attrs) == (["c", "a"], {"units": "m"})
    np.testing.assert_allclose(result.y, 98 - 4 * np.arange(20))
    np.testing.assert_allclose(result.height, result.y + 2 * result.x)
    assert result.spatial_ref.GeoTransform == "0.0 4.0 0.0 100.0 0.0 -4.0"
    assert array.spatial_ref.GeoTransform == "0 10 0 100 0 -10"
    np.testing.assert_array_equal(result[..., 1], sr.upscale(array.values[..., 0], 2.5))


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("attrs", "encoding", "fills"),
    [
        ({"_FillValue": -9999}, {}, (-9999, -9999)),
        ({}, {"_FillValue": np.int16(-9999)}, (-9999, -9999)),
        ({"nodatavals": (0, 0)}, {}, (0, 0)),
        ({"_FillValue": -9999, "missing_value": [-1]}, {}, (-9999, -1)),
    ],
)
def test_a_data_arrays_fill_values_stay_missing(attrs, encoding, fills, chunked):
    data = np.full((12, 12), 500, "i2")
    data[:, :2], data[:, -2:] = fills
    array = xr.DataArray(da.from_array(data, 5) if chunked else data, dims=("y", "x"), attrs=attrs)
    array.encoding = encoding
    result = sr.upscale(array, 2, classes=False)
    assert (result.chunks is not None, result.encoding) == (chunked, encoding)
    np.testing.assert_array_equal(result, blocks(data, 2))


def test_a_masked_array_keeps_its_fill_value():
    image = np.ma.masked_equal(texture(20, 20).astype("u2"), 170)
    assert sr.upscale(image, 2).fill_value == sr.upscale(image, 2.5).fill_value == 170
