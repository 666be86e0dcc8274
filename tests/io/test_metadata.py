"""The source's metadata is carried whole, and only what enlarging changes is changed."""

import json
import re
from dataclasses import replace
from uuid import UUID

import ngff_zarr
import numpy as np
import ome_types
import pytest
import tifffile
import zarr
from ome_types import model
from PIL import Image, ImageOps
from scenes import texture

import napari_sparse_sr as sr

MICRONS = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
PLANE = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_ome(axes, shape, edit=None, **metadata):
    data = texture(*shape).astype("u2")
    tifffile.imwrite(
        "a.ome.tif", data, photometric="minisblack", metadata={"axes": axes, **metadata}
    )
    if edit is not None:
        text = tifffile.tiffcomment("a.ome.tif")
        tifffile.tiffcomment("a.ome.tif", edit(text).encode())
    return data


def enlarged_ome(scale=2, source="a.ome.tif", **options):
    sr.upscale_file(source, "b.ome.tif", scale, overwrite=True, **options)
    return ome_types.from_tiff("b.ome.tif", validate=True)


def write_ngff(data, axes, scale, **attributes):
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}
    attributes["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": [level]}]
    zarr.create_group("a.zarr", zarr_format=2, attributes=attributes).create_array("0", data=data)


def with_instrument(text):
    ome = ome_types.from_xml(text)
    image, lens = ome.images[0], model.Objective(lens_na=1.4, immersion="Oil", model="63x <ü>")
    detector, note = model.Detector(model="HyD"), model.MapAnnotation(value={"strain": "N2"})
    point = model.ROI(union=[model.Point(x=6, y=4)])
    ome.instruments = [model.Instrument(objectives=[lens], detectors=[detector])]
    ome.structured_annotations, ome.rois = [note], [point]
    image.instrument_ref = model.InstrumentRef(id=ome.instruments[0].id)
    image.objective_settings = model.ObjectiveSettings(id=lens.id)
    image.annotation_refs, image.roi_refs = (
        [model.AnnotationRef(id=note.id)],
        [model.ROIRef(id=point.id)],
    )
    image.description = "Fixed for 10 minutes"
    image.pixels.channels[1].detector_settings = model.DetectorSettings(id=detector.id, gain=7)
    return ome.to_xml()


def test_the_instrument_and_annotations_are_kept():
    channels = {
        "Name": ["a", "b"],
        "EmissionWavelength": [0.45, 0.52],
        "EmissionWavelengthUnit": ["µm"] * 2,
    }
    write_ome("CYX", (2, 12, 12), with_instrument, Channel=channels, SignificantBits=12, **MICRONS)
    calibration = sr.open_image("a.ome.tif").calibration
    assert (calibration.objective[:2], calibration.bits) == ((1.4, 1.518), 12)
    assert [channel.emission for channel in calibration.channels] == [450, 520]
    before = ome_types.from_tiff("a.ome.tif")
    after = enlarged_ome(bands=["b"], region=(slice(1, 9), slice(2, 9)))
    image, (channel,) = after.images[0], after.images[0].pixels.channels
    assert after.instruments == before.instruments
    assert (channel.name, channel.emission_wavelength, channel.detector_settings.gain) == (
        "b",
        0.52,
        7,
    )
    assert (image.description, image.pixels.significant_bits) == ("Fixed for 10 minutes", 12)
    assert dict(after.structured_annotations.map_annotations[0].value) == {"strain": "N2"}
    move = after.rois[0].union[0].transform
    assert (move.a00 * 6 + move.a02, move.a11 * 4 + move.a12) == (8, 6)
    assert sr.open_image("b.ome.tif").record["scale"] == 2


def test_timestamps_and_positions_are_kept_plane_by_plane():
    planes = {"DeltaT": [0, 0.1, 1, 1.1, 60, 60.1], "PositionZ": [100.0, 98] * 3}
    planes |= {"PositionZUnit": ["µm"] * 6, "ExposureTime": [1, 2, 3, 4, 5, 6]}
    planes |= {"PositionX": [1.0, 1, 2, 2, 3, 3], "PositionXUnit": ["mm"] * 6}
    write_ome("TZYX", (3, 2, 12, 12), Plane=planes, PhysicalSizeZ=2, **MICRONS)
    pixels = enlarged_ome().images[0].pixels
    assert pixels.planes == ome_types.from_tiff("a.ome.tif").images[0].pixels.planes
    assert pixels.time_increment is None
    cut = (
        enlarged_ome(region=(slice(1, 3), slice(None), slice(None), slice(4, 12))).images[0].pixels
    )
    assert [plane.delta_t for plane in cut.planes] == [1, 1.1, 60, 60.1]
    assert [plane.position_x for plane in cut.planes] == pytest.approx([2.002, 2.002, 3.002, 3.002])


def test_new_slices_get_positions_between_the_old():
    planes = {"PositionZ": [100.0, 98, 96], "PositionZUnit": ["µm"] * 3}
    write_ome("ZYX", (3, 12, 12), Plane=planes, PhysicalSizeZ=2, **MICRONS)
    pixels = enlarged_ome((2, 1, 1), classes=True).images[0].pixels
    assert pixels.physical_size_z == 1
    assert [plane.position_z for plane in pixels.planes] == [100.5, 99.5, 98.5, 97.5, 96.5, 95.5]


def test_a_position_in_no_unit_is_left_as_it_is():
    planes = {"PositionX": [1200.0], "PositionXUnit": ["reference frame"]}
    write_ome("YX", (12, 12), Plane=planes, **MICRONS)
    assert sr.open_image("a.ome.tif").calibration.axis("X").edge == 0
    assert enlarged_ome().images[0].pixels.planes[0].position_x == 1200


def test_a_series_gets_its_own_calibration():
    def with_an_absent_image_first(text):
        own = re.search("<Image .*</Image>", text)[0]
        elsewhere = f'><UUID FileName="gone.tif">{UUID(int=1).urn}</UUID></TiffData>'
        other = re.sub("(<TiffData[^>]*)/>", rf"\1{elsewhere}", own).replace('"0.5"', '"5"')
        return text.replace(own, other.replace(":0", ":9") + own)

    write_ome("YX", (12, 12), with_an_absent_image_first, **MICRONS)
    assert [image.pixels.physical_size_x for image in enlarged_ome().images] == [0.25]


def test_a_renamed_file_keeps_its_axes_and_sizes():
    def under_its_old_name(text):
        home = f'><UUID FileName="old.ome.tif">{UUID(int=1).urn}</UUID></TiffData>'
        return re.sub("(<TiffData[^>]*)/>", rf"\1{home}", text)

    data = write_ome("CZYX", (2, 3, 8, 8), under_its_old_name, **MICRONS)
    image = sr.open_image("a.ome.tif")
    assert (image.calibration.names, image.calibration.axis("X").step) == ("CZYX", 0.5)
    np.testing.assert_array_equal(image.data, data)


def test_values_that_break_the_schema_cost_only_themselves():
    def spoil(text):
        text = text.replace('PhysicalSizeZ="2"', 'PhysicalSizeZ="0" Odd="1"')
        text = text.replace("<Channel ", '<Channel EmissionWavelength="0" AcquisitionMode="?" ')
        return text.replace("<Pixels", "<Unheard/><Pixels").replace("2016-06", "2015-01")

    write_ome("ZYX", (2, 12, 12), spoil, PhysicalSizeZ=2, Channel={"Name": "a"}, **MICRONS)
    pixels = enlarged_ome().images[0].pixels
    assert (pixels.physical_size_x, pixels.physical_size_z, pixels.channels[0].name) == (
        0.25,
        None,
        "a",
    )


@pytest.mark.parametrize("name", ["b.ome.tif", "b.tif", "b.ome.zarr", "b.geo.tif"])
@pytest.mark.filterwarnings("ignore:.*has no place")
def test_edited_channels_and_the_optics_survive_every_format(name):
    write_ome("CYX", (2, 12, 12), with_instrument, **MICRONS)
    image = sr.open_image("a.ome.tif")
    edits = {"colour": "12AB00", "limits": (5.0, 90.0), "emission": 510.0}
    channels = tuple(c._replace(name=f'µ <{c.number}> & "x"', **edits) for c in image.channels)
    edited = replace(image, calibration=replace(image.calibration, channels=channels))
    sr.save_image(edited, name, format="imagej" if name == "b.tif" else None)
    saved = sr.open_image(name)
    assert [c._replace(extra=None, number=0) for c in saved.channels] == [
        c._replace(number=0) for c in channels
    ]
    assert saved.calibration.objective == image.calibration.objective
    assert "strain" in str(saved.calibration.metadata)


def test_imagej_keeps_its_notes_labels_ranges_and_tables():
    fire = np.random.default_rng(0).integers(0, 256, (3, 256), "u1")
    fields = {"axes": "ZCYX", "Info": "Mouse 7\nGain = 3", "Ranges": (1, 50, 2, 90), "fps": 7}
    fields |= {"Labels": list("abcdef"), "LUTs": [fire, fire[::-1]], "Properties": {"k": "v"}}
    tifffile.imwrite(
        "a.tif", texture(3, 2, 12, 12), imagej=True, metadata=fields | {"mode": "color"}
    )
    assert [channel.limits for channel in sr.open_image("a.tif").channels] == [(1, 50), (2, 90)]
    sr.upscale_file("a.tif", "b.tif", 2, region=(slice(1, 3), *[slice(None)] * 3))
    with tifffile.TiffFile("b.tif") as file:
        kept = file.imagej_metadata
        assert file.pages.first.compression == 1  # or ImageJ would drop the labels
    assert (kept["Info"], kept["Ranges"], kept["fps"]) == (fields["Info"], fields["Ranges"], 7)
    assert (kept["Labels"], kept["mode"], kept["Properties"]["k"]) == (list("cdef"), "color", "v")
    np.testing.assert_array_equal(kept["LUTs"], fields["LUTs"])


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_single_channels_table_and_range_are_kept(dtype):
    table = np.outer([1, 0, 1], np.arange(256)).astype("u2") * 256
    data = texture(12, 12).astype(dtype)
    tifffile.imwrite("a.tif", data, imagej=True, colormap=table, metadata={"min": 3, "max": 80})
    sr.upscale_file("a.tif", "b.tif", 2)
    with tifffile.TiffFile("b.tif") as file:
        assert (file.imagej_metadata["min"], file.imagej_metadata["max"]) == (3, 80)
        np.testing.assert_array_equal(file.pages.first.colormap >> 8, table >> 8)


@pytest.mark.parametrize("options", [{}, {"conserve": True}, {"dtype": "float32"}])
def test_imagej_shows_the_same_calibrated_value(options):
    fields = {"cf": 0, "c0": -32768, "c1": 1, "vunit": "HU"}
    tifffile.imwrite("a.tif", np.full((8, 8), 32868, "u2"), imagej=True, metadata=fields)
    sr.upscale_file("a.tif", "b.tif", 2, **options)
    with tifffile.TiffFile("b.tif") as file:
        kept, value = file.imagej_metadata, file.asarray()[3, 3]
    # ImageJ applies its calibration to integers only.
    assert (value if value.dtype.kind == "f" else kept["c0"] + kept["c1"] * int(value)) == 100
    assert kept["vunit"] == "HU"


def test_what_is_left_behind_is_named():
    fields = {"axes": "ZYX", "cf": 0, "c0": 1, "c1": 2, "ROI": b"Iout" + bytes(60)}
    tifffile.imwrite("a.tif", texture(2, 8, 8).astype("u2"), imagej=True, metadata=fields)
    with pytest.warns(sr.Notice) as notices:
        sr.upscale_file("a.tif", "b.ome.tif", 2)
    assert [str(notice.message) for notice in notices] == [
        "b.ome.tif has no place for the intensity calibration. Write an ImageJ .tif to keep that.",
        "b.ome.tif will not have the source's selections and overlays.",
    ]


@pytest.mark.parametrize("name", ["b.tif", "b.ome.tif", "b.png"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_tiff_is_shown_the_same_way_up(name, orientation):
    tags = [(274, "H", 1, orientation, False), (315, "s", 0, "A. Author", False)]
    tifffile.imwrite(
        "a.tif", texture(6, 9).astype("u1"), metadata=None, extratags=tags, compression=8
    )
    sr.save_image(sr.open_image("a.tif"), name)
    with Image.open("a.tif") as before, Image.open(name) as after:
        np.testing.assert_array_equal(
            ImageOps.exif_transpose(after), ImageOps.exif_transpose(before)
        )
        assert name == "b.png" or after.tag_v2[315] == "A. Author"


@pytest.mark.parametrize("name", ["b.tif", "b.ome.tif", "b.geo.tif", "b.ome.zarr", "b.png"])
def test_white_stays_white(name):
    tifffile.imwrite("a.tif", np.full((8, 8), 10, "u1"), photometric="miniswhite", metadata=None)
    sr.upscale_file("a.tif", name, 2)
    data, calibration = sr.open_image(name)
    assert (255 - data[0, 0] if calibration.inverted else data[0, 0]) == 245


@pytest.mark.parametrize(
    ("code", "text"),
    [
        (34682, "[Scan]\r\nPixelWidth=2e-009\r\nPixelHeight=2e-009\r\n"),
        (34118, "AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 2.0 nm\r\n"),
    ],
)
def test_an_electron_microscopes_pixel_size_beats_its_screens(code, text):
    screen = {"resolution": (96, 96), "resolutionunit": "inch"}
    tifffile.imwrite(
        "a.tif", texture(8, 8), metadata=None, extratags=[(code, "s", 0, text, True)], **screen
    )
    pixels = enlarged_ome(source="a.tif").images[0].pixels
    assert (pixels.physical_size_x, pixels.physical_size_x_unit.value) == (1, "nm")


def test_a_custom_axis_is_neither_space_nor_lost():
    lifetime = {"name": "tau", "type": "lifetime", "unit": "nanosecond"}
    write_ngff(texture(5, 8, 8), [lifetime, *PLANE], [0.1, 0.5, 0.5])
    pixels = enlarged_ome(source="a.zarr").images[0].pixels
    assert (pixels.size_z, pixels.physical_size_z) == (1, None)
    axis = sr.open_image("b.ome.tif").calibration.axes[0]
    assert (axis.label, axis.step, axis.unit) == ("tau", pytest.approx(0.1), "nanosecond")
    sr.upscale_file("a.zarr", "b.zarr", 2)
    assert zarr.open_group("b.zarr").attrs["multiscales"][0]["axes"][0] == lifetime


def test_ome_tiff_folds_further_axes_and_gives_them_back():
    axes = sr.Axis("T", 2, "second"), sr.Axis("Q", 5, "nanometer", 500, label="lambda")
    calibration = sr.Calibration((*axes, *map(sr.Axis, "CZYX")))
    sr.save_image(sr.Image(data := texture(2, 3, 2, 4, 6, 7), calibration), "a.ome.tif")
    ome_types.from_tiff("a.ome.tif", validate=True)
    saved = sr.open_image("a.ome.tif")
    assert saved.calibration.axes[:2] == axes
    np.testing.assert_array_equal(saved.data, data)


def test_untyped_axes_are_known_by_name_and_attributes_are_kept():
    omero = {"name": "mine", "channels": [{"label": "a", "window": {"start": 1, "end": 9}}, {}]}
    axes = [{"name": name} for name in "tczyx"]
    write_ngff(texture(2, 2, 2, 8, 8), axes, [1, 1, 2, 0.5, 0.5], omero=omero, study={"id": 7})
    image = sr.open_image("a.zarr")
    assert (image.calibration.names, image.channels[0].limits) == ("TCZYX", (1, 9))
    sr.upscale_file("a.zarr", "b.zarr", 2)
    attributes = zarr.open_group("b.zarr").attrs.asdict()
    ngff_zarr.validate(attributes, "0.4")
    assert (attributes["study"], attributes["omero"]["name"]) == ({"id": 7}, "mine")


def test_a_label_image_is_tagged_as_classes():
    write_ngff(texture(8, 8).astype("u2"), PLANE, [1, 1], **{"image-label": {"version": "0.4"}})
    assert sr.open_image("a.zarr").calibration.classes == (True,)


def test_a_bit_depth_that_the_pixels_belie_is_dropped():
    write_ome("YX", (8, 8), SignificantBits=4)
    assert sr.open_image("a.ome.tif").calibration.bits is None


def test_a_pictures_colour_profile_and_text_are_kept():
    from PIL import ImageCms

    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[0x010F] = "A maker"
    Image.fromarray(texture(8, 8, 3).astype("u1")).save("a.jpg", icc_profile=profile, exif=exif)
    for name in ("b.png", "b.tif"):
        sr.upscale_file("a.jpg", name, 2)
        with Image.open(name) as result:
            assert result.info["icc_profile"] == profile
        source = sr.open_image(name).calibration.metadata["source_metadata"]
        assert json.loads(source["picture"])["Make"] == "A maker"


@pytest.mark.parametrize(
    ("spelled", "name"),
    [
        ("micron", "micrometer"),
        ("mm", "millimeter"),
        ("Å", "angstrom"),
        ("furlong", "furlong"),
        ("odd one", "odd one"),
        ("pixel", None),
    ],
)
def test_units_get_one_name(spelled, name):
    from napari_sparse_sr.core.units import metres, unit_name

    assert unit_name(spelled) == name
    lengths = {"micrometer": 1e-6, "millimeter": 1e-3, "angstrom": 1e-10, "furlong": 201.168}
    assert metres(name) == (pytest.approx(lengths[name], rel=1e-5) if name in lengths else None)
