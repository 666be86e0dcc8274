"""The plugin without a window."""

import dask.array as da
import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from napari.components import ViewerModel
from napari.layers import Image, Labels
from npe2 import PluginManager, PluginManifest
from scenes import binned, blocks, small_model, spot, texture
from scipy.ndimage import center_of_mass

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.resample import bicubic
from napari_sparse_sr.plugin import layers, samples
from napari_sparse_sr.plugin.reader import read_layers
from napari_sparse_sr.plugin.writer import write_images

PLUGIN = "napari-sparse-sr"


@pytest.fixture
def viewer():
    PluginManager.instance().discover()
    return ViewerModel()


def save(path, *chosen):
    return write_images(str(path), [layer.as_layer_data_tuple() for layer in chosen])


def test_the_manifest_is_valid_and_leaves_plain_suffixes_alone():
    manifest = PluginManifest.from_distribution(PLUGIN)
    manifest.validate_imports()
    claimed = [p for r in manifest.contributions.readers for p in r.filename_patterns]
    claimed += [f"*{e}" for w in manifest.contributions.writers for e in w.filename_extensions]
    assert not {"*.tif", "*.tiff", "*.png", "*.zarr"} & set(claimed)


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
        detail.data, upscaled.data - bicubic(source.data.astype(float), 3), atol=1e-4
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
    monkeypatch.setattr(layers, "EAGER_BYTES", 2**30 if lazy else 1000)
    for layer, eager in zip(
        sr.upscale_layer(Image(da.from_array(image) if lazy else image), 2), expected, strict=True
    ):
        assert layer.multiscale and isinstance(layer.data[0], da.Array)
        np.testing.assert_array_equal(layer.data[0], eager.data)


def test_labels_are_refused():
    with pytest.raises(ValueError, match="labels layer"):
        sr.upscale_layer(Labels(np.ones((8, 8), int)), 2)


def test_a_model_opens_as_its_atoms_and_saves_again(viewer, tmp_path, method):
    small_model(method).save(tmp_path / "a.srdict")
    (layer,) = viewer.open(tmp_path / "a.srdict", plugin=PLUGIN)
    assert layer.data.ndim == 2 and np.abs(layer.data).max() == 1
    layer.save(str(tmp_path / "b.srdict"))
    assert sr.load(tmp_path / "b.srdict").hash == small_model(method).hash


@pytest.mark.parametrize("bands", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_a_layer_from_naparis_own_reader_keeps_its_files_calibration(
    viewer, tmp_path, bands, interleave
):
    data = texture(bands, 40, 44).astype("u1")
    data[:, :5] = 0
    profile = {
        "crs": "EPSG:32632",
        "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6),
        "nodata": 0,
        "alpha": "UNSPECIFIED",
        "photometric": "RGB" if bands > 2 else "MINISBLACK",
    }
    with rasterio.open(
        tmp_path / "in.tif",
        "w",
        "GTiff",
        44,
        40,
        bands,
        dtype="uint8",
        interleave=interleave,
        **profile,
    ) as file:
        file.write(data)
    (source,) = viewer.open(tmp_path / "in.tif")
    upscaled, difference = map(viewer.add_layer, sr.upscale_layer(source, 2))
    assert not (upscaled.rgb and bands == 4)
    paths = save(tmp_path / "out.geo.tif", difference, upscaled)
    with rasterio.open(paths[0]) as result, rasterio.open(paths[1]) as signed:
        assert (result.crs.to_epsg(), result.res, result.nodata) == (32632, (5, 5), 0)
        assert (signed.bounds, signed.dtypes[0]) == (result.bounds, "float32")
        assert np.isnan(signed.read()[:, :10]).all()
        np.testing.assert_array_equal(result.read(), sr.upscale(data, 2, channel_axis=0, nodata=0))


def test_channels_split_by_naparis_own_reader_keep_the_pixel_size(viewer, tmp_path):
    metadata = {"axes": "CYX", "PhysicalSizeX": 0.4, "PhysicalSizeY": 0.4}
    tifffile.imwrite(tmp_path / "in.ome.tif", texture(2, 9, 9), metadata=metadata)
    channels = viewer.open(tmp_path / "in.ome.tif", plugin="napari", channel_axis=0)
    save(tmp_path / "out.ome.tif", *(sr.upscale_layer(layer, 2)[0] for layer in channels))
    result = sr.open_image(tmp_path / "out.ome.tif")
    assert (result.data.shape, result.calibration.axis("X").step) == ((2, 18, 18), 0.2)


def test_16_bit_colour_survives_naparis_own_reader(viewer, tmp_path):
    ramp = np.linspace(1000, 1255, 64 * 64 * 3).astype("u2").reshape(64, 64, 3)
    imagecodecs.imwrite(tmp_path / "a.png", ramp)
    upscaled = sr.upscale_layer(viewer.open(tmp_path / "a.png")[0], 2)[0]
    np.testing.assert_array_equal(upscaled.data, sr.upscale(ramp, 2, rgb=True))


def test_a_saved_layer_opens_where_it_was(viewer, tmp_path):
    source = Image(
        texture(3, 20, 20),
        name='a <b> & "c"',
        scale=(0.5, 0.2, 0.2),
        translate=(2, 4, -1),
        units="um",
    )
    upscaled, difference = sr.upscale_layer(source, 2)
    (tmp_path / "out-difference.ome.tif").write_text("another's")
    paths = save(tmp_path / "out.ome.tif", upscaled, difference)
    assert paths[1].endswith("out-difference-2.ome.tif")
    (again,) = viewer.open(paths[0], plugin=PLUGIN)
    np.testing.assert_allclose([again.scale, again.translate], [upscaled.scale, upscaled.translate])
    assert again.units == source.units
    assert sr.open_image(paths[0]).calibration.channels[0].name == source.name


def test_a_size_set_by_hand_outranks_the_files(viewer, tmp_path):
    tifffile.imwrite(
        tmp_path / "in.tif", texture(9, 9), imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    (source,) = viewer.open(tmp_path / "in.tif")
    for name, expected in [("file", 0.25), ("hand", 4)]:
        save(tmp_path / f"{name}.ome.tif", sr.upscale_layer(source, 2)[0])
        assert sr.open_image(tmp_path / f"{name}.ome.tif").calibration.axis("X").step == expected
        source.scale, source.units = (8, 8), "nm"


@pytest.mark.parametrize(("key", "count"), [("cells", 3), ("photo", 1), ("fields", 4)])
def test_the_samples_open(viewer, key, count):
    assert len(viewer.open_sample(PLUGIN, key)) == count


def test_every_real_file_opens_and_enlarges_as_layers(shared):
    for path in sorted((shared / "formats").glob("*/*")):
        if path.suffix != ".md" and path.name not in ("maize_clsm.tif", "lc.tif"):
            data, meta, _ = read_layers(path)[0]
            source = Image(data, **meta)
            upscaled = sr.upscale_layer(source, 2, region=(slice(40), slice(40)))[0]
            np.testing.assert_allclose(upscaled.scale[-2:] * 2, source.scale[-2:])
