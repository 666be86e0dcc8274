"""Padding that nobody declared is missing, and zeros that are data stay data."""

import warnings

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from guided_scenes import guided, planted, rmse, write_raster
from scenes import binned, blocks, camera, spot, texture
from scipy import ndimage

import napari_sparse_sr as sr
from napari_sparse_sr.cli import run
from napari_sparse_sr.cli.arguments import RunArguments, run_options
from napari_sparse_sr.core.axes import Axes
from napari_sparse_sr.measure.survey import Survey


def bright(*shape):
    return (5000 + 10 * texture(*shape)).astype("u2")


def wedge(height, width):
    rows, columns = np.indices((height, width))
    return columns < 4 + rows // 3


def padded(image, blank, value=0):
    return np.where(blank, value, image).astype(image.dtype)


def large(blank):
    """A scene that is only sampled, with padding where `blank(rows, columns)` says."""
    return padded(np.tile(bright(200, 200), (20, 25)), blank(*np.ogrid[:4000, :5000]))


SMOOTH = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(300, 300)), 5) * 18
PADDED = {
    "wedge": lambda rng: padded(bright(60, 60), wedge(60, 60)),
    "thin border": lambda rng: np.pad(bright(900, 700), ((0, 1), (0, 0))),
    "gaps between tiles": lambda rng: padded(bright(1500, 1500), np.arange(1500) % 700 > 696),
    "turned scene": lambda rng: large(lambda y, x: (5 * x + y < 4000) | (5 * y - x > 15_500)),
    "one corner": lambda rng: large(lambda y, x: (y > 3100) & (x < 1030)),
    "deskewed stack": lambda rng: np.stack(
        [np.pad(rng.normal(100, 3, (50, 50)), ((0, 0), (z, 30 - z))) for z in range(30)]
    ),
    "turned": lambda rng: ndimage.rotate(bright(90, 90), 20, order=1),
    "smooth bytes": lambda rng: padded((130 + SMOOTH).astype("u1"), wedge(300, 300)),
    "least integer": lambda rng: padded(
        texture(60, 60).astype("i2") - 120, wedge(60, 60), -(2**15)
    ),
    "least float": lambda rng: padded(texture(60, 60), wedge(60, 60), np.finfo("f4").min),
}
DATA = {
    "clipped background": lambda rng: (400 * (SMOOTH - 1) + rng.normal(0, 30, SMOOTH.shape)).clip(
        0
    ),
    "clipped with no noise": lambda rng: (400 * (SMOOTH - 1)).clip(0).astype("u2"),
    "clipped noise": lambda rng: rng.normal(-50, 50, (300, 300)).clip(0).astype("u2"),
    "sparse photons": lambda rng: rng.poisson(0.05, (300, 300)),
    "amplified photons": lambda rng: 64 * rng.poisson(0.05, (300, 300)),
    "photons in cells": lambda rng: 64 * rng.poisson(4.0 * (SMOOTH > 1)),
    "saturated": lambda rng: np.clip((texture(300, 300) - 100) * 30, 0, 255).astype("u1"),
    "dead pixels": lambda rng: padded(bright(300, 300), rng.random((300, 300)) < 0.01),
    "steep objects": lambda rng: np.clip((texture(90, 90) - 100) * 3, 0, 255).astype("u1"),
    "drawing": lambda rng: np.rint(255 * binned(SMOOTH > 1, 3)),
    "spot": lambda rng: np.rint(3000 * spot(64, 30.2, 31, 1.2)),
    "photo": lambda rng: (camera() - 30).clip(0).astype("u1"),
    "blank": lambda rng: np.zeros((40, 40), "u2"),
}


@pytest.mark.parametrize("name", [*PADDED, *DATA])
def test_padding_is_told_from_data(name):
    image = (PADDED | DATA)[name](np.random.default_rng(1))
    found = Survey(image, Axes(image.ndim - 2, image.ndim - 1), None).padding
    assert found == ((image.min() if name in PADDED else None),)


@pytest.mark.parametrize(
    "options",
    [
        {"scale": 2.5},
        {"scale": 2, "denoise": True},
        {"scale": 2, "conserve": True},
        {"scale": (2, 1, 1)},
        {"scale": 3, "region": np.s_[10:30, 5:20]},
    ],
)
def test_the_result_is_the_one_that_declaring_the_padding_gives(options):
    image = padded(bright(4, 48, 48), wedge(48, 48))
    with pytest.warns(sr.Notice, match="Regions of 0 in the image are taken for padding"):
        result = sr.upscale(image, **options)
    assert type(result) is np.ndarray
    np.testing.assert_array_equal(result, sr.upscale(image, nodata=0, **options))


def test_padding_keeps_its_value_and_touches_nothing(method):
    blank = wedge(32, 32)
    image = padded(bright(32, 32).astype("i2"), blank, -(2**15))
    with pytest.warns(sr.Notice, match="-32768"):
        result = sr.upscale(image, 2, method=method, dtype="i4")
    np.testing.assert_array_equal(result == -(2**15), blocks(blank, 2))
    valid = result[~blocks(blank, 2)]
    assert valid.min() > 5400 and valid.max() < 7200


def test_each_channel_has_its_own_padding_in_any_kind_of_array():
    photons = np.random.default_rng(0).poisson(0.3, (48, 48)).astype("u2")
    image = padded(np.stack([photons, bright(48, 48)]), wedge(48, 48))
    expected = [sr.upscale(image[0], 2, nodata=False), sr.upscale(image[1], 2, nodata=0)]
    for source in (image, da.from_array(image, (1, 20, 30)), zarr.array(image)):
        with pytest.warns(sr.Notice, match="padding"):
            result = sr.upscale(source, 2, channel_axis=0)[:]
        result = result.compute() if hasattr(result, "compute") else result
        assert type(result) is np.ndarray
        np.testing.assert_array_equal(result, expected)


def test_a_picture_is_padded_only_where_it_is_black():
    grey = texture(48, 48).astype("u1")
    picture = padded(np.stack([grey, grey, 0 * grey], -1), wedge(48, 48)[..., None])
    picture[20:30, 30:40, 1] = 0
    for source in (picture, da.from_array(picture, (20, 30, 1)), zarr.array(picture)):
        with pytest.warns(sr.Notice, match="padding"):
            result = np.asarray(sr.upscale(source, 2, rgb=True))
        np.testing.assert_array_equal(result[..., 0], sr.upscale(picture[..., 0], 2, nodata=0))
        assert result[40:60, 60:80, 1].any()


@pytest.mark.parametrize("said", ["off", "nodata", "mask", "command"])
def test_saying_what_is_missing_turns_the_guess_off(said):
    image = padded(bright(48, 48), wedge(48, 48))
    given, options = {
        "off": (image, {"nodata": False}),
        "nodata": (image, {"nodata": 65535}),
        "mask": (np.ma.MaskedArray(image, False), {}),
        "command": (
            image,
            {"nodata": run_options(RunArguments(scale="2", nodata="off"))["nodata"]},
        ),
    }[said]
    with warnings.catch_warnings(action="error"):
        result = np.asarray(sr.upscale(given, 2, **options))
    assert ((result > 0) & (result < 4000)).any()


def test_a_file_gains_no_mask_or_tag_and_records_the_guess(tmp_path):
    image = padded(bright(48, 48), wedge(48, 48))
    tifffile.imwrite(tmp_path / "in.tif", image)
    with pytest.warns(sr.Notice, match="padding"):
        sr.upscale_file(tmp_path / "in.tif", tmp_path / "out.geo.tif", 2)
    saved = sr.open_image(tmp_path / "out.geo.tif")
    assert (saved.calibration.nodata, saved.calibration.masked) == (None, False)
    assert saved.record["padding"] == [0]
    np.testing.assert_array_equal(saved.data, sr.upscale(image, 2, nodata=0))


def test_bands_and_guides_may_be_padded():
    truth, bands, guide = planted()
    blank = wedge(72, 72)
    bands, guide = padded(bands + 5000, blank), padded(guide + 5000, blocks(blank, 2))
    result = guided(bands, guide)
    assert type(result) is np.ndarray
    np.testing.assert_array_equal(result, guided(bands, guide, nodata=0))
    assert rmse(result, padded(truth + 5000, blocks(blank, 2))) < 20


@pytest.mark.parametrize("wrap", [np.asarray, lambda pixels: da.from_array(pixels, 40)])
@pytest.mark.parametrize("difference", ["detail", "mismatch", "explained"])
def test_a_padded_layer_gives_plain_layers(wrap, difference):
    from napari.layers import Image

    _, bands, guide = planted()
    band = padded(bands[0] + 5000, wedge(72, 72))
    with pytest.warns(sr.Notice) as notes:
        layers = sr.upscale_layer(
            Image(wrap(band), scale=(2, 2)), guide=Image(guide[0]), difference=difference
        )
    assert "padding" in str(notes[0].message)
    np.testing.assert_array_equal(layers[0].data, guided(band, guide[0], nodata=0))
    assert np.nanmax(np.abs(np.asarray(layers[1].data))) < 1000


def test_sharpen_leaves_padding_alone_and_adds_no_mask(tmp_path):
    _, bands, guide = planted()
    band = padded(np.uint16(bands[0] + 5000), wedge(72, 72))
    coarse = write_raster(tmp_path / "coarse.tif", band, 20)
    # As in Landsat's products, the outer pixels of the guide straddle the band's edge.
    sharp = write_raster(tmp_path / "sharp.tif", np.uint16(guide[0]), 10, 5e5 + 5, 4e6 - 5)
    for name, nodata in (("guessed", []), ("off", ["--nodata", "off"])):
        assert not run(["sharpen", *map(str, (coarse, sharp, tmp_path / f"{name}.tif")), *nodata])
        saved = sr.open_image(tmp_path / f"{name}.tif")
        assert (saved.calibration.nodata, saved.calibration.masked) == (None, False)
        result = saved.bands(["coarse"]).data
        assert ((result > 0) & (result < 4000)).any() == (name == "off")


def test_landsats_border_does_not_leak(shared):
    band = tifffile.imread(shared / "multiband/landsat_pan/l8_041027_20150604_pan15m.tif")
    with pytest.warns(sr.Notice, match="padding"):
        result = sr.upscale(band, 2)
    assert np.abs(result.astype(int) - sr.upscale(band, 2, nodata=0)).max() <= 1
