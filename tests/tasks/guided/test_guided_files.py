"""Guides that are placed by their georeference, from file to file."""

import numpy as np
import pytest
import rasterio
from guided_scenes import ground, guided, planted, recorded, rmse, write_raster
from scenes import SMALL, binned
from scipy.ndimage import gaussian_filter

import napari_sparse_sr as sr
from napari_sparse_sr.cli import run
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.io.bands import band_key
from napari_sparse_sr.io.sentinel import BANDS
from napari_sparse_sr.training.pairs import nested

pytestmark = pytest.mark.filterwarnings("ignore::napari_sparse_sr.Notice")


def landsat(folder):
    """A band at 30 m, and a pan at 15 m that starts 7.5 m inside it and is a pixel short."""
    scene = ground(288)[0].repeat(2, 0).repeat(2, 1)[:384, :384]
    scene = gaussian_filter(scene, 1.5)  # at 7.5 m
    pan = np.float32(binned(scene[1:-1, 1:-1], 2))
    band = write_raster(folder / "band.tif", recorded(2 * scene, 4, 0.2), 30)
    return band, write_raster(folder / "pan.tif", pan, 15, 5e5 + 7.5, 4e6 - 7.5), 2 * pan


def test_the_result_lands_on_landsats_pan_grid(tmp_path):
    band, pan, truth = landsat(tmp_path)
    sr.upscale_file(band, tmp_path / "out.tif", guide=pan)
    with rasterio.open(tmp_path / "out.tif") as file, rasterio.open(pan) as guide:
        assert (file.transform, file.shape, file.crs) == (guide.transform, (191, 191), guide.crs)
        result = file.read(1)
    record = sr.open_image(tmp_path / "out.tif").record
    assert np.abs(record["guided"][0]["shift"]).max() < 0.02
    assert rmse(result, truth) < 0.2 * rmse(
        guided(sr.open_image(band), np.ones((191, 191))).data, truth
    )
    arrays = (sr.open_image(path).data for path in (band, pan))  # their shapes say the same
    np.testing.assert_array_equal(guided(*arrays), result)


def test_pairs_train_on_landsats_grid(tmp_path):
    band, pan, truth = landsat(tmp_path)
    low, fine = sr.open_image(band), sr.open_image(pan)
    model = sr.train([fine], 2, low_resolution=[low], method="anr", **SMALL["anr"])
    assert model.scale == 2
    part = sr.open_image(
        write_raster(tmp_path / "part.tif", truth[41:150, 20:], 15, 5e5 + 307.5, 4e6 - 622.5)
    )
    coarse, sharp = nested(low, low.axes, part, part.axes, 2)
    assert sharp.shape == (2 * coarse.shape[0], 2 * coarse.shape[1]) and coarse.shape[0] >= 53
    corners = [np.take(one.calibration.geo.transform, [2, 5]) for one in (coarse, sharp)]
    assert np.abs(corners[0] - corners[1]).max() <= 7.5
    assert np.corrcoef(coarse.data[:].ravel(), binned(sharp.data[:], 2).ravel())[0, 1] > 0.95


@pytest.mark.parametrize("nodata", [None, 0])
def test_bands_and_guide_may_overlap_in_part(tmp_path, nodata):
    truth, bands, guide = planted()
    bands = np.rint(bands[:, 10:, :50]).astype("u2")
    source = write_raster(tmp_path / "bands.tif", bands, 20, north=4e6 - 200, nodata=nodata)
    sharp = write_raster(tmp_path / "guide.tif", guide[:, :130, 15:], 10, 5e5 + 150)
    with pytest.warns(sr.Notice, match="covers 56% of the guide"):
        sr.upscale_file(source, tmp_path / "out.tif", guide=sharp)
    with rasterio.open(tmp_path / "out.tif") as file, rasterio.open(sharp) as other:
        assert (file.transform, file.shape) == (other.transform, other.shape)
        result = file.read(masked=True)
    assert result.count() == result[:, 20:, :85].count() == 2 * 110 * 85
    expected = truth[:, 20:130, 15:100]
    assert rmse(result[:, 20:, :85], expected) < 0.08 * rmse(bicubic(recorded(truth), 2), truth)


@pytest.mark.parametrize(
    ("place", "options", "message"),
    [
        ({"crs": "EPSG:32632"}, {}, "image is in EPSG:32633, and the guide is in EPSG:32632"),
        ({"west": 6e5}, {}, "do not overlap"),
        ({"size": -10}, {}, "rotated or flipped"),
        ({}, {"scale": 3}, "2 times finer. Leave out scale"),
        ({"west": 5e5 + 800}, {"region": (slice(9), slice(9))}, "outside the guide"),
    ],
)
def test_a_guide_that_cannot_be_placed_gets_a_message(tmp_path, place, options, message):
    _, bands, guide = planted()
    source = write_raster(tmp_path / "bands.tif", bands, 20)
    sharp = write_raster(tmp_path / "guide.tif", guide, **{"size": 10} | place)
    with pytest.raises(ValueError, match=message):
        sr.upscale_file(source, tmp_path / "out.tif", guide=sharp, **options)
    assert not (tmp_path / "out.tif").exists()


def test_the_command_line_and_a_cluster_give_the_functions_result(tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    _, bands, guide = planted()
    source = write_raster(tmp_path / "bands.tif", bands, 20, names=["B11", "B12"])
    guides = [write_raster(tmp_path / f"{n}.tif", one, 10) for n, one in enumerate(guide)]
    arguments = ["upscale", str(source), *(f"--guide={path}" for path in guides), "--tile=40"]
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert (
            run([*arguments, str(tmp_path / "o.tif"), "--scheduler", cluster.scheduler_address])
            == 0
        )
    assert "the guide explains 100% of B11, 100% of B12" in capsys.readouterr().err
    np.testing.assert_array_equal(sr.open_image(tmp_path / "o.tif").data, guided(bands, guide))
    assert run([*arguments, str(tmp_path / "map.tif"), "--explained"]) == 0
    shares = sr.open_image(tmp_path / "map.tif")
    assert shares.data.min() > 0.9 and shares.channels[1].name == "B12"
    assert run([*arguments, str(guides[0]), "--overwrite"]) == 1


METRES = dict.fromkeys(BANDS, 20) | dict.fromkeys(["B02", "B03", "B04", "B08"], 10)
METRES |= dict.fromkeys(["B01", "B09", "B10"], 60)


def product(folder, level):
    """A .SAFE folder as ESA lays it out, and the truth of each band."""
    scene = np.vstack([ground(216), ground(216, 1)[:1]])
    mixtures = np.random.default_rng(0).dirichlet([1] * 4, len(BANDS))
    truths = dict(zip(BANDS, np.rint(np.tensordot(mixtures, scene, 1)), strict=True))
    safe = folder / f"S2B_MSI{level}_20230601T102559_N0509_R108_T33UUB_20230601T141223.SAFE"
    granule = safe / "GRANULE" / f"{level}_T33UUB_A032571_20230601T103000"
    lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    if level == "L2A":
        del truths["B10"]
    for band, truth in truths.items():
        for size in (10, 20, 60) if level == "L2A" else (METRES[band],):
            if size < METRES[band]:
                continue
            pixels = np.rint(truth if size == 10 else recorded(truth, size // 10)).astype("u2")
            pixels[: 120 // size] = 0
            name = f"T33UUB_20230601T102559_{band}"
            name = f"R{size}m/{name}_{size}m" if level == "L2A" else name
            write_raster(granule / "IMG_DATA" / f"{name}.jp2", pixels, size, **lossless)
    blank = np.ones((36, 36), "u1")
    for name in ("QI_DATA/MSK_DETFOO_B01", "QI_DATA/MSK_CLASSI_B00", "IMG_DATA/T33UUB_TCI"):
        write_raster(granule / f"{name}.jp2", blank, 60, **lossless)
    kind, counts = (
        ("BOA", "BOA_QUANTIFICATION_VALUE") if level == "L2A" else ("RADIO", "QUANTIFICATION_VALUE")
    )
    offsets = "".join(
        f'<{kind}_ADD_OFFSET band_id="{n}">{-1000 - n}</{kind}_ADD_OFFSET>' for n in range(13)
    )
    (safe / f"MTD_MSI{level}.xml").write_text(
        f'<n1:User_Product xmlns:n1="urn:psd"><n1:General_Info><{counts} unit="none">10000'
        f"</{counts}><List>{offsets}</List></n1:General_Info></n1:User_Product>"
    )
    return safe, truths


@pytest.mark.parametrize("level", ["L1C", "L2A"])
def test_one_command_takes_a_product_to_one_stack(tmp_path, level):
    safe, truths = product(tmp_path, level)
    assert run(["sharpen", str(safe), str(tmp_path / "out.tif")]) == 0
    with rasterio.open(tmp_path / "out.tif") as file:
        assert file.descriptions == tuple(truths) and file.res == (10, 10) and file.nodata == 0
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert set(file.scales) == {1e-4} and file.offsets[-1] == pytest.approx(-0.1012)
        result = dict(zip(truths, file.read(), strict=True))
    for band, truth in truths.items():
        assert not result[band][:12].any() and result[band][12:].all()
        scale = METRES[band] // 10
        cubic = rmse(bicubic(recorded(truth, scale), scale), truth, 30) if scale > 1 else 0
        assert rmse(result[band], truth, 30) <= 0.1 * cubic
    if level == "L2A":
        chosen = ["--bands", "B12,B04,B8A", "--region", "30:100,7:50"]
        assert run(["sharpen", str(safe), str(tmp_path / "part.tif"), *chosen]) == 0
        with rasterio.open(tmp_path / "part.tif") as file:
            assert file.descriptions == ("B12", "B04", "B8A") and file.bounds.left == 5e5 + 70
            expected = [result[band][30:100, 7:50] for band in file.descriptions]
            np.testing.assert_array_equal(file.read(), expected)


def test_a_list_of_files_is_stacked_in_the_bands_order(tmp_path, capsys):
    _, bands, guide = planted()
    coarse = write_raster(tmp_path / "coarse.tif", bands, 20, names=["B11", "B8A"])
    sharp = [
        write_raster(tmp_path / f"x_{n}.tif", g, 10)
        for n, g in zip(["B2", "B4", "B8"], guide, strict=True)
    ]
    assert run(["sharpen", *map(str, [coarse, *sharp, tmp_path / "out.tif"])]) == 0
    result = sr.open_image(tmp_path / "out.tif")
    assert [channel.name for channel in result.channels] == ["B2", "B4", "B8", "B8A", "B11"]
    np.testing.assert_array_equal(result.data, np.vstack([guide, guided(bands, guide)[::-1]]))
    (tmp_path / "empty").mkdir()
    for paths, message in [
        (sharp, "one pixel size"),
        ([coarse, *sharp, sharp[0]], "two bands named B2"),
        ([tmp_path / "empty"], "no files named for bands"),
    ]:
        assert run(["sharpen", *map(str, paths), str(tmp_path / "no.tif")]) == 1
        assert message in capsys.readouterr().err
    assert run(["sharpen", *map(str, [coarse, *sharp, coarse]), "--overwrite"]) == 1


def test_band_order():
    names = ["b08", "T_B8A_20m", "B09", "B11", "pan", "band 2", "band 10"]
    coarseness = {"pan": 1}

    def place(name):
        return band_key(sr.Channel(name), coarseness.get(name, 2), ())

    assert sorted(names[3:] + names[2::-1], key=place) == names
