import json

import imagecodecs
import ngff_zarr
import numpy as np
import ome_types
import pytest
import tifffile
import zarr
from PIL import Image
from scenes import texture

import napari_sparse_sr as sr

NAMES = ['DAPI <5 µm> & "more"', "488"]


def validated_version(path):
    """The OME-Zarr version of a folder that passes that version's JSON schema."""
    attributes = zarr.open_group(path, mode="r").attrs.asdict()
    version = (attributes.get("ome") or attributes["multiscales"][0])["version"]
    ngff_zarr.validate(attributes, version)
    return version


@pytest.fixture(params=["small", "streamed"])
def reading(request, monkeypatch):
    """Also read small files as large ones are read."""
    if request.param == "streamed":
        monkeypatch.setattr("napari_sparse_sr.core.chunked.EAGER_BYTES", 0)


@pytest.fixture
def ome_tiff(tmp_path):
    data, path = texture(2, 2, 3, 20, 24).astype("u2"), tmp_path / "cellules à voir.ome.tif"
    sizes = {
        "PhysicalSizeX": 100,
        "PhysicalSizeXUnit": "nm",
        "PhysicalSizeY": 0.2,
        "PhysicalSizeZ": 0.5,
    }
    metadata = {"axes": "TCZYX", "TimeIncrement": 4, "Channel": {"Name": NAMES}, **sizes}
    tifffile.imwrite(
        path, data, metadata=metadata, photometric="minisblack", compression="zlib", rowsperstrip=3
    )
    return path, sr.upscale(data, 2, channel_axis=1)


def test_ome_tiff_keeps_sizes_names_and_its_flavour(ome_tiff, tmp_path, reading):
    sr.upscale_file(ome_tiff[0], tmp_path / "out.tif", 2)
    image = ome_types.from_tiff(tmp_path / "out.tif", validate=True).images[0]
    pixels = image.pixels
    assert (pixels.physical_size_x, pixels.physical_size_x_unit.value) == (50, "nm")
    assert (pixels.physical_size_y, pixels.physical_size_z, pixels.time_increment) == (0.1, 0.5, 4)
    assert [channel.name for channel in pixels.channels] == NAMES
    assert len(json.loads(image.description)["model_sha256"]) == 64
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), ome_tiff[1])


def test_ome_tiff_becomes_an_imagej_hyperstack(ome_tiff, tmp_path):
    sr.upscale_file(ome_tiff[0], tmp_path / "out.tif", 2, format="imagej")
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.imagej_metadata["Labels"][:2] == NAMES
        assert (file.imagej_metadata["unit"], file.imagej_metadata["zunit"]) == ("nm", "um")
        np.testing.assert_array_equal(file.asarray(), ome_tiff[1].swapaxes(1, 2))


def test_ome_zarr_is_valid_and_reads_back_elsewhere(ome_tiff, tmp_path, reading):
    path = tmp_path / "out.ome.zarr"
    sr.upscale_file(ome_tiff[0], path, 2)
    assert validated_version(path) == "0.5"
    image = ngff_zarr.from_ngff_zarr(path).images[0]
    assert image.scale == {"t": 4, "c": 1, "z": 0.5, "y": 0.1, "x": 50}
    assert image.axes_units["x"] == "nanometer"
    np.testing.assert_array_equal(image.data, ome_tiff[1])
    sr.upscale_file(path, tmp_path / "again.tif", 2)
    again = sr.open_image(tmp_path / "again.tif")
    assert [channel.name for channel in again.calibration.channels] == NAMES
    np.testing.assert_array_equal(again.data[()], sr.upscale(ome_tiff[1], 2, channel_axis=1))


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_levels_and_crops_stay_in_place(tmp_path, version):
    image = ngff_zarr.to_ngff_image(
        texture(400, 300), ("y", "x"), {"y": 2, "x": 2}, {"y": 10, "x": 20}
    )
    ngff_zarr.to_ngff_zarr(
        tmp_path / "in.zarr", ngff_zarr.to_multiscales(image, []), version=version
    )
    sr.upscale_file(
        tmp_path / "in.zarr", tmp_path / "out.zarr", 4, region=(slice(5, None), slice(None))
    )
    group = zarr.open_group(tmp_path / "out.zarr", mode="r")
    assert validated_version(tmp_path / "out.zarr") == version
    levels = ngff_zarr.from_ngff_zarr(tmp_path / "out.zarr").images
    assert [level.translation["y"] - level.scale["y"] / 2 for level in levels] == [19, 19, 19]
    np.testing.assert_allclose(
        group["1"][:], group["0"][:].reshape(790, 2, 600, 2).mean(axis=(1, 3)), rtol=1e-6
    )


@pytest.mark.parametrize("order", "<>")
def test_an_imagej_stack_keeps_its_voxel_size(tmp_path, order, reading):
    data, metadata = texture(5, 32, 32).astype("u2"), {"axes": "ZYX", "spacing": 0.3, "unit": "um"}
    tifffile.imwrite(
        tmp_path / "in.tif",
        data,
        imagej=True,
        resolution=(10, 10),
        metadata=metadata,
        byteorder=order,
    )
    sr.upscale_file(tmp_path / "in.tif", tmp_path / "out.tif", 2)
    with Image.open(tmp_path / "out.tif") as image:
        assert {"unit=um", "spacing=0.3", "slices=5"} <= set(image.tag_v2[270].split())
        assert "origin" not in image.tag_v2[270]
        assert image.tag_v2[282] == image.tag_v2[283] == 20
        image.seek(4)
        np.testing.assert_array_equal(image, sr.upscale(data, 2)[4])


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ome.tif"])
@pytest.mark.parametrize("source", ["in.png", "in.tif"])
def test_16_bit_colour_keeps_its_levels(tmp_path, source, suffix):
    ramp = np.linspace(1000, 1255, 64 * 64 * 3).astype("u2").reshape(64, 64, 3)
    imagecodecs.imwrite(tmp_path / source, ramp)
    sr.upscale_file(tmp_path / source, tmp_path / f"out{suffix}", 2)
    result = imagecodecs.imread(tmp_path / f"out{suffix}")
    assert result.dtype == np.uint16
    np.testing.assert_array_equal(result, sr.upscale(ramp, 2, rgb=True))


@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize(
    "options", [{"photometric": "minisblack"}, {"photometric": "rgb", "planarconfig": "separate"}]
)
def test_three_or_four_planes_stay_grey_planes(tmp_path, count, options):
    data = np.broadcast_to(np.arange(count, dtype="u1")[:, None, None] * 50, (count, 40, 40))
    tifffile.imwrite(tmp_path / "in.tif", data, **options)
    sr.upscale_file(tmp_path / "in.tif", tmp_path / "out.tif", 2)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert (file.pages.first.photometric, file.pages.first.extrasamples) == (1, ())
        np.testing.assert_array_equal(file.asarray(), data.repeat(2, 1).repeat(2, 2))


@pytest.mark.parametrize(
    ("mode", "name", "as_mode"),
    [
        ("P", "a.png", "RGB"),
        ("P", "a.tif", "RGB"),
        ("P", "a.bmp", "RGB"),
        ("1", "a.png", "L"),
        ("1", "a.tif", "L"),
        ("CMYK", "a.jpg", "RGB"),
        ("CMYK", "a.tif", "RGB"),
        ("LA", "a.png", "RGBA"),
        ("LA", "a.tif", "RGBA"),
    ],
)
def test_pictures_are_enlarged_as_they_look(tmp_path, mode, name, as_mode):
    Image.fromarray(np.moveaxis(texture(3, 20, 20), 0, -1).astype("u1")).convert(mode).save(
        tmp_path / name
    )
    sr.upscale_file(tmp_path / name, tmp_path / "out.png", 2)
    with Image.open(tmp_path / name) as source, Image.open(tmp_path / "out.png") as result:
        expected = sr.upscale(np.asarray(source.convert(as_mode)), 2, rgb=as_mode != "L")
        np.testing.assert_array_equal(result.convert(as_mode), expected)
        assert json.loads(result.text["SPARSE_SR"])["method"] == "anr-tree"


def test_a_jpeg_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(texture(20, 30).astype("u1")).save(tmp_path / "a.jpg", exif=exif)
    assert sr.open_image(tmp_path / "a.jpg").data.shape == (30, 20)


def test_one_of_several_images_must_be_chosen(tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as file:
        file.write(texture(8, 8))
        file.write(texture(9, 9))
    with pytest.raises(ValueError, match="2 separate image"):
        sr.open_image(tmp_path / "two.ome.tif")
    assert sr.open_image(tmp_path / "two.ome.tif", 1).data.shape == (9, 9)


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (texture(8, 8), "o.png", "float32"),
        (np.ones((2, 8, 8), "u1"), "o.png", "2 planes"),
        (np.ones((8, 8), "i8"), "o.ome.tif", "int64"),
        (np.ones((2, 2, 8, 8), "u1"), "o.geo.tif", "more axes"),
        (texture(8, 8), "o.jpg", "End the name"),
    ],
)
def test_a_format_that_cannot_hold_the_data_is_refused_first(tmp_path, data, name, cause):
    tifffile.imwrite(tmp_path / "in.tif", data)
    with pytest.raises(ValueError, match=cause):
        sr.upscale_file(tmp_path / "in.tif", tmp_path / name, 2, progress=pytest.fail)
    assert [path.name for path in tmp_path.iterdir()] == ["in.tif"]
