import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer
from rio_cogeo import cog_validate
from scenes import blocks, texture

import napari_sparse_sr as sr

NORTH_UP = rasterio.Affine(10, 0, 500_000, 0, -10, 5_300_000)


def write(path, data, describe=lambda file: None, driver="GTiff", **options):
    options = {"crs": "EPSG:32632", "transform": NORTH_UP} | options
    with rasterio.open(
        path, "w", driver, *data.shape[:0:-1], len(data), dtype=data.dtype, **options
    ) as file:
        describe(file)
        file.write(data)
    return path


def enlarged(path, scale=2, **options):
    sr.upscale_file(path, path.with_name("out.tif"), scale, **options)
    return rasterio.open(path.with_name("out.tif"))


@pytest.mark.parametrize("convention", ["Area", "Point"])
@pytest.mark.parametrize("transform", [NORTH_UP, NORTH_UP @ rasterio.Affine.rotation(30)])
def test_the_ground_and_the_bands_are_kept(tmp_path, convention, transform):
    def describe(file):
        file.update_tags(AREA_OR_POINT=convention)
        file.update_tags(1, WAVELENGTH="665", STATISTICS_MAXIMUM="9")
        file.descriptions, file.scales, file.offsets = ("red <&>", "nir"), (1e-4, 2e-4), (-0.1, 0)

    data = texture(2, 32, 32).astype("u2")
    with enlarged(write(tmp_path / "in.tif", data, describe, transform=transform), 4) as result:
        assert result.crs.to_epsg() == 32632
        assert result.transform.almost_equals(transform @ rasterio.Affine.scale(0.25))
        assert (result.descriptions, result.scales, result.offsets) == (
            ("red <&>", "nir"),
            (1e-4, 2e-4),
            (-0.1, 0),
        )
        assert (result.tags()["AREA_OR_POINT"], result.tags(1)) == (
            convention,
            {"WAVELENGTH": "665"},
        )
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.pages.first.is_tiled
        expected = np.moveaxis(sr.upscale(data, 4, channel_axis=0), 0, -1)
        np.testing.assert_array_equal(file.asarray(), expected)


def test_a_crop_moves_the_origin(tmp_path):
    data = texture(1, 64, 64)
    with enlarged(
        write(tmp_path / "in.tif", data), region=(slice(20, 40), slice(30, 50))
    ) as result:
        assert (result.bounds.left, result.bounds.top) == (500_300, 5_299_800)
        np.testing.assert_array_equal(result.read(), sr.upscale(data, 2)[:, 40:80, 60:100])


def test_fill_values_do_not_leak(tmp_path):
    data = np.full((1, 300, 300), 500, "i2")
    data[..., :10] = -9999
    with enlarged(write(tmp_path / "in.tif", data, nodata=-9999)) as result:
        assert (result.nodata, result.overviews(1)) == (-9999, [2, 4])
        np.testing.assert_array_equal(result.read(), blocks(data, 2))


def test_an_infrared_band_is_not_alpha(tmp_path):
    data = texture(4, 20, 20).astype("u1")
    with enlarged(
        write(tmp_path / "in.tif", data, photometric="RGB", alpha="UNSPECIFIED")
    ) as result:
        assert [colour.name for colour in result.colorinterp] == [
            "red",
            "green",
            "blue",
            "undefined",
        ]
        np.testing.assert_array_equal(result.read(), sr.upscale(data, 2, channel_axis=0))


@pytest.mark.parametrize("eager", [0, 2**25])
def test_a_mask_is_enlarged_exactly(tmp_path, monkeypatch, eager):
    monkeypatch.setattr("napari_sparse_sr.core.chunked.EAGER_BYTES", eager)
    data, valid = texture(2, 40, 800).astype("u1"), texture(40, 800, seed=1) > 100
    with enlarged(write(tmp_path / "in.tif", data, lambda file: file.write_mask(valid))) as result:
        expected = sr.upscale(np.ma.MaskedArray(data, [~valid] * 2), 2, channel_axis=0)
        np.testing.assert_array_equal(result.read_masks() == 0, expected.mask)
        np.testing.assert_array_equal(result.read(), expected.data)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.tif", "out.tif"]


def test_control_points_and_rpcs_follow_the_pixels(tmp_path):
    points = [
        GroundControlPoint(row, column, 9 + column / 100, 47 - row / 100)
        for row, column in [(0, 0), (5, 30), (30, 8)]
    ]
    one, down, across = ([float(at == term) for at in range(20)] for term in (0, 2, 1))
    rpcs = RPC(0, 1, 47, 0.1, one, down, 16, 16, 9, 0.1, one, across, 16, 16)
    source = write(
        tmp_path / "in.tif",
        texture(1, 32, 32),
        crs="EPSG:4326",
        transform=None,
        gcps=points,
        rpcs=rpcs,
    )
    with enlarged(source, 3, region=(slice(2, None), slice(None))) as result:
        assert [(p.row, p.col) for p in result.gcps[0]] == [(-6, 0), (9, 90), (84, 24)]
        assert result.gcps[1].to_epsg() == 4326
        with RPCTransformer(rpcs) as before, RPCTransformer(result.rpcs) as after:
            row, column = before.rowcol(9.03, 47.02, op=float)
            assert after.rowcol(9.03, 47.02, op=float) == pytest.approx((3 * (row - 2), 3 * column))


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("in.jp2", "JP2OpenJPEG", {"reversible": True, "quality": 100}),
        ("in.tif", "COG", {}),
        ("in.png", "PNG", {"worldfile": True}),
    ],
)
def test_other_georeferenced_files(tmp_path, name, driver, options):
    data = texture(1, 40, 40).astype("u2")
    with enlarged(write(tmp_path / name, data, driver=driver, **options)) as result:
        assert (result.res, result.crs.to_epsg()) == ((5, 5), 32632)
        np.testing.assert_array_equal(result.read(), sr.upscale(data, 2))


def test_an_old_files_sidecar_does_not_outlive_it(tmp_path):
    (tmp_path / "out.tif").touch()
    (tmp_path / "out.tif.aux.xml").write_text(
        "<PAMDataset><GeoTransform>0,7,0,0,0,7</GeoTransform></PAMDataset>"
    )
    with enlarged(write(tmp_path / "in.tif", texture(1, 8, 8)), overwrite=True) as result:
        assert result.res == (5, 5)


def test_losing_the_georeference_is_said(tmp_path):
    source = write(tmp_path / "in.tif", texture(1, 8, 8), nodata=-5)
    with pytest.warns(UserWarning, match="not be georeferenced"):
        sr.upscale_file(source, tmp_path / "out.ome.tif", 2)
    calibration = sr.open_image(tmp_path / "out.ome.tif").calibration
    assert (calibration.axis("X")[:3], calibration.nodata) == (("X", 5, "meter"), -5)


def sidecar(path, *bands):
    numbered = (
        f'<PAMRasterBand band="{n}">{one}</PAMRasterBand>' for n, one in enumerate(bands, 1)
    )
    path.with_name(f"{path.name}.aux.xml").write_text(
        f"<PAMDataset>{''.join(numbered)}</PAMDataset>"
    )
    return path


def sensor_model():
    one, down, across = ([float(at == term) for at in range(20)] for term in (0, 2, 1))
    return RPC(0, 1, 47, 0.1, one, down, 16, 16, 9, 0.1, one, across, 16, 16)


@pytest.mark.parametrize(("count", "masked"), [(1, False), (3, True), (17, False)])
def test_the_output_is_a_valid_compressed_cog(tmp_path, count, masked):
    data = np.resize(texture(64, 64).astype("u2"), (count, 530, 600))
    source = write(tmp_path / "in.tif", data, lambda file: masked and file.write_mask(data[0] > 99))
    sr.save_image(sr.open_image(source), tmp_path / "out.tif")
    assert cog_validate(tmp_path / "out.tif", strict=True, quiet=True) == (True, [], [])
    with rasterio.open(tmp_path / "out.tif") as result:
        assert result.compression.name == "deflate"
        np.testing.assert_array_equal(result.read(), data)
        np.testing.assert_array_equal(result.read_masks(1) > 0, (data[0] > 99) | (not masked))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.tif", "out.tif"]


def test_stored_overviews_are_the_images_levels(tmp_path):
    data = np.resize(texture(64, 64).astype("i2"), (2, 600, 600))
    data[:, :, :100] = -1
    image = sr.open_image(write(tmp_path / "in.tif", data, driver="COG", nodata=-1, blocksize=128))
    assert [level.shape[1] for level in image.levels] == [300, 150, 75]
    with rasterio.open(tmp_path / "in.tif", overview_level=1) as overview:
        np.testing.assert_array_equal(image.levels[1][()].data, overview.read())
    assert image.levels[1][0, :, :25].mask.all()


def test_a_fractional_scale_gives_that_pixel_size(tmp_path):
    with enlarged(write(tmp_path / "in.tif", texture(1, 32, 32)), None, pixel_size=4) as result:
        assert (result.res, result.shape, result.bounds.left) == ((4, 4), (80, 80), 500_000)


def test_chosen_bands_keep_their_own_metadata(tmp_path):
    def describe(file):
        file.descriptions, file.scales = ("a", "b", "c"), (1, 2, 3)

    data = texture(3, 16, 16)
    with enlarged(write(tmp_path / "in.tif", data, describe), bands=["c", 0]) as result:
        assert (result.descriptions, result.scales) == (("c", "a"), (3, 1))
        np.testing.assert_array_equal(result.read(), sr.upscale(data[[2, 0]], 2, channel_axis=0))


def test_a_crs_that_needs_a_sidecar_gets_one(tmp_path):
    crs = rasterio.CRS.from_proj4("+proj=eqearth +lon_0=150 +datum=WGS84")
    source = write(tmp_path / "in.tif", texture(1, 8, 8), crs=crs)
    with enlarged(source) as result, rasterio.open(source) as before:
        assert result.crs == before.crs
        assert result.crs is not None


@pytest.mark.parametrize(
    "options", [{"PROFILE": "BASELINE"}, {"RPCTXT": "YES", "PROFILE": "BASELINE"}]
)
def test_a_sensor_model_in_a_sidecar_is_read(tmp_path, options):
    place = {"crs": None, "transform": None, "rpcs": sensor_model()}
    with enlarged(write(tmp_path / "in.tif", texture(1, 32, 32), **place, **options)) as result:
        assert result.rpcs.line_scale == 32


def test_an_old_sensor_model_does_not_outlive_its_file(tmp_path):
    place = {"crs": None, "transform": None, "rpcs": sensor_model()}
    write(tmp_path / "out.tif", texture(1, 8, 8), **place, RPB="YES")
    with enlarged(write(tmp_path / "in.tif", texture(1, 8, 8), **place), overwrite=True) as result:
        assert result.rpcs.line_scale == 32
    assert not (tmp_path / "out.RPB").exists()


def test_another_images_sensor_model_is_neither_removed_nor_taken_on(tmp_path):
    place = {"crs": None, "transform": None, "rpcs": sensor_model()}
    source = write(tmp_path / "out.tiff", texture(1, 8, 8), **place, PROFILE="BASELINE")
    with pytest.raises(FileExistsError, match=r"out\.RPB"):
        enlarged(source, overwrite=True)
    assert (tmp_path / "out.RPB").exists()


def test_an_imagej_description_hides_no_georeference(tmp_path):
    def describe(file):
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION="ImageJ=1.54f\nmin=0.0\nmax=200.0\n")

    with enlarged(write(tmp_path / "in.tif", texture(1, 8, 8), describe)) as result:
        assert (result.crs.to_epsg(), result.res) == (32632, (5, 5))


def test_a_hyperstack_with_a_world_file_keeps_its_planes_and_its_place(tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", texture(5, 8, 8), imagej=True, metadata={"axes": "CYX"})
    (tmp_path / "in.tfw").write_text("10\n0\n0\n-10\n105\n195\n")
    with enlarged(tmp_path / "in.tif") as result:
        assert (result.count, result.transform[:6]) == (5, (5, 0, 100, 0, -5, 200))


def test_control_points_of_a_point_raster_do_not_move(tmp_path):
    keys = (1, 1, 0, 3, 1024, 0, 1, 2, 1025, 0, 1, 2, 2048, 0, 1, 4326)
    ties = [v for x, y in ((0, 0), (15, 0), (3, 15)) for v in (x, y, 0, 9 + x / 9, 47 - y / 9, 0)]
    tags = [(33922, "d", len(ties), ties, True), (34735, "H", len(keys), keys, True)]
    tifffile.imwrite(tmp_path / "in.tif", texture(16, 16), metadata=None, extratags=tags)
    with rasterio.open(tmp_path / "in.tif") as before, enlarged(tmp_path / "in.tif") as result:
        expected = [(2 * point.row, 2 * point.col) for point in before.gcps[0]]
        assert [(point.row, point.col) for point in result.gcps[0]] == expected


def test_each_page_of_a_geotiff_is_a_series(tmp_path):
    pages = [texture(1, 12, 12), texture(1, 12, 12, seed=1), texture(1, 7, 9)]
    for at, page in enumerate(pages):
        write(tmp_path / "in.tif", page, APPEND_SUBDATASET="YES" if at else "NO")
    with pytest.raises(ValueError, match="3 separate images"):
        enlarged(tmp_path / "in.tif")
    for at, page in enumerate(pages):
        np.testing.assert_array_equal(sr.open_image(tmp_path / "in.tif", at).data, page[0])


@pytest.mark.parametrize("name", ["out.tif", "out.ome.tif", "out.ome.zarr"])
@pytest.mark.filterwarnings("ignore:.*georeferenced")
def test_a_rounded_nodata_tag_still_marks_its_pixels(tmp_path, name):
    data = texture(1, 16, 16)
    data[..., :4] = np.finfo("f4").min
    sr.upscale_file(write(tmp_path / "in.tif", data, nodata=-3.40282e38), tmp_path / name, 2)
    result = sr.open_image(tmp_path / name).data
    np.testing.assert_array_equal(result.mask, blocks(data[0] < -1e38, 2))
    assert np.abs(result).max() < 1000


def test_each_band_keeps_its_own_nodata(tmp_path):
    data = np.stack([np.full((16, 16), 100, "i2"), np.zeros((16, 16), "i2")])
    data[0, :, :4], data[1, :6] = 0, 255  # the second band's valid value is the first's nodata
    values = (f"<NoDataValue>{value}</NoDataValue>" for value in (0, 255))
    with enlarged(sidecar(write(tmp_path / "in.tif", data), *values)) as result:
        assert result.nodatavals == (0, 255)
        np.testing.assert_array_equal(result.read(), blocks(data, 2))
    with enlarged(tmp_path / "in.tif", bands=[1], overwrite=True) as result:
        assert (result.nodata, len(result.files)) == (255, 1)


def test_a_colour_that_means_missing_becomes_a_mask(tmp_path):
    data = texture(3, 16, 16).astype("u1")
    data[:, :, :4], data[0, :, 9] = 0, 0
    source = write(tmp_path / "in.tif", data, lambda file: file.update_tags(NODATA_VALUES="0 0 0"))
    with enlarged(source) as result:
        np.testing.assert_array_equal(result.read_masks(1) == 0, blocks(~data.any(0), 2))


@pytest.mark.parametrize("marking", ["nodata", "mask"])
def test_a_stated_nodata_joins_the_files_own(tmp_path, marking):
    data = np.full((1, 16, 16), 500, "i2")
    data[..., :4], data[:, :3, 4:] = -9999, -1
    if marking == "mask":
        source = write(tmp_path / "in.tif", data, lambda file: file.write_mask(data[0] != -9999))
    else:
        source = write(tmp_path / "in.tif", data, nodata=-9999)
    with enlarged(source, nodata=-1) as result:
        values = result.read(masked=True)
    np.testing.assert_array_equal(values.mask, blocks(data < 0, 2))
    assert (values == 500).all()


@pytest.mark.parametrize("eager", [0, 2**25])
def test_the_data_of_an_opened_file_knows_what_is_missing(tmp_path, monkeypatch, eager):
    monkeypatch.setattr("napari_sparse_sr.core.chunked.EAGER_BYTES", eager)
    data = np.full((1, 16, 16), 500, "i2")
    data[..., :4] = -9999
    result = sr.upscale(sr.open_image(write(tmp_path / "in.tif", data, nodata=-9999)).data, 2)
    assert (np.asarray(result)[:, 8:] == 500).all()


def test_alpha_marks_the_same_ground(tmp_path):
    data = texture(4, 16, 16).astype("u1")
    data[3], data[3, :, :5], data[3, :, 9] = 255, 0, 1
    with enlarged(write(tmp_path / "in.tif", data, photometric="RGB", alpha="YES")) as result:
        np.testing.assert_array_equal(result.read_masks(1) == 0, blocks(data[3] == 0, 2))


def test_a_class_map_keeps_its_values_colours_and_names(tmp_path):
    data = np.random.default_rng(0).choice([1, 7, 90], (1, 150, 150)).astype("u1")
    palette = {1: (9, 9, 9, 255), 7: (0, 200, 0, 255)}
    source = write(tmp_path / "in.tif", data, lambda file: file.write_colormap(1, palette))
    sidecar(
        source, "<CategoryNames><Category/><Category>forêt &amp; bog</Category></CategoryNames>"
    )
    with pytest.warns(sr.Notice, match="classes"), enlarged(source) as result:
        np.testing.assert_array_equal(result.read(), blocks(data, 2))
        np.testing.assert_array_equal(result.read(out_shape=data.shape), data)
        assert result.colormap(1)[7] == palette[7]
    assert "forêt &amp; bog" in (tmp_path / "out.tif.aux.xml").read_text("utf-8")


@pytest.mark.parametrize(
    "tag",
    [
        "<CategoryNames><Category>water</Category></CategoryNames>",
        '<Metadata><MDI key="LAYER_TYPE">thematic</MDI></Metadata>',
        '<Metadata><MDI key="flag_masks">1 2 4</MDI></Metadata>',
    ],
)
def test_a_tag_makes_any_values_classes(tmp_path, tag):
    source = sidecar(write(tmp_path / "in.tif", texture(2, 16, 16).astype("u1")), tag)
    assert sr.open_image(source).calibration.classes == (True, False)


def test_every_domain_of_tags_is_kept(tmp_path):
    def describe(file):
        file.update_tags(ns="IMAGERY", ACQUISITIONDATETIME="2021-06-01 10:00:00")
        file.update_tags(ns="mine", NOTE="<ü>")
        file.update_tags(1, ns="IMAGERY", CENTRAL_WAVELENGTH_UM="0.842")
        file.update_tags(1, ns="mine", GAIN="3")
        file.update_tags(1, USUAL="yes")

    source = write(tmp_path / "in.tif", texture(1, 300, 300), describe)
    with enlarged(source) as result, rasterio.open(source) as before:
        for band, domain in ((0, "IMAGERY"), (0, "mine"), (1, "IMAGERY"), (1, "mine"), (1, None)):
            assert result.tags(band, ns=domain) == before.tags(band, ns=domain) != {}
    assert cog_validate(tmp_path / "out.tif", strict=True, quiet=True)[0]


@pytest.mark.parametrize(
    ("name", "driver"),
    [("in.dat", "ENVI"), ("in", "ENVI"), ("in.img", "HFA"), ("in.nc", "netCDF"), ("in.vrt", "VRT")],
)
def test_whatever_gdal_reads_is_enlarged(tmp_path, name, driver):
    data = texture(1, 12, 12).astype("i2")
    data[..., :3] = -1
    rasterio.shutil.copy(write(tmp_path / "a.tif", data, nodata=-1), tmp_path / name, driver)
    with enlarged(tmp_path / name) as result:
        assert (result.res, result.crs.to_epsg(), result.nodata) == ((5, 5), 32632, -1)
        np.testing.assert_array_equal(result.read(), sr.upscale(data, 2, nodata=-1))


def test_a_virtual_rasters_sources_are_never_replaced(tmp_path):
    source = write(tmp_path / "out.tif", texture(1, 8, 8))
    rasterio.shutil.copy(source, tmp_path / "in.vrt", "VRT")
    with pytest.raises(ValueError, match="its own source"):
        enlarged(tmp_path / "in.vrt", overwrite=True)
