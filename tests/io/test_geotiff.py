import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer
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
        np.testing.assert_array_equal(file.asarray(), sr.upscale(data, 4, channel_axis=0))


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


def test_a_class_map_is_refused(tmp_path):
    path = write(
        tmp_path / "in.tif",
        np.ones((1, 8, 8), "u1"),
        lambda f: f.write_colormap(1, {1: (9, 9, 9, 255)}),
    )
    with pytest.raises(ValueError, match="class map"):
        enlarged(path)


def test_losing_the_georeference_is_said(tmp_path):
    source = write(tmp_path / "in.tif", texture(1, 8, 8), nodata=-5)
    with pytest.warns(UserWarning, match="not be georeferenced"):
        sr.upscale_file(source, tmp_path / "out.ome.tif", 2)
    calibration = sr.open_image(tmp_path / "out.ome.tif").calibration
    assert (calibration.axis("X")[:3], calibration.nodata) == (("X", 5, "meter"), -5)
