import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from scenes import texture

import napari_sparse_sr as sr
from napari_sparse_sr.core.atomic import replacing
from napari_sparse_sr.io.images import write_image

OUTPUTS = ["o.tif", "o.geo.tif", "o.ome.zarr", "o.png"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=OUTPUTS)
def paths(request, tmp_path):
    """A source, and an output that exists."""
    source, target = tmp_path / "in.tif", tmp_path / request.param
    tifffile.imwrite(source, (texture(50, 50) * 200).astype("u2"))
    sr.upscale_file(source, target, 2, region=(slice(8), slice(8)))
    return source, target


def test_nothing_is_overwritten_unasked(paths):
    with pytest.raises(FileExistsError):
        sr.upscale_file(*paths, 2)
    with pytest.raises(ValueError, match="its own source"):
        sr.upscale_file(paths[0], paths[0], 2, overwrite=True)
    sr.upscale_file(*paths, 2, overwrite=True)
    assert sr.open_image(paths[1]).data.shape == (100, 100)


def test_a_cancel_leaves_the_old_file(paths, tmp_path):
    before, cancel = contents(tmp_path), threading.Event()
    with pytest.raises(sr.Cancelled):
        sr.upscale_file(*paths, 3, overwrite=True, cancel=cancel, progress=lambda _: cancel.set())
    assert contents(tmp_path) == before


def test_a_kill_leaves_the_old_file(tmp_path):
    sr.save_image(texture(8, 8), target := tmp_path / "o.tif")
    before = target.read_bytes()
    code = (
        "import os, sys, numpy, napari_sparse_sr as sr; "
        "sr.save_image(numpy.ones((9, 9)), sys.argv[1], overwrite=True, "
        "progress=lambda _: os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", code, target]).returncode == 9
    assert target.read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_disk_that_fills_at_any_point_leaves_the_old_file(tmp_path):
    code = """if True:
        import pathlib, resource, sys, numpy, napari_sparse_sr as sr
        data = numpy.random.default_rng(0).integers(0, 2**16, (300, 300), "u2")
        most = resource.getrlimit(resource.RLIMIT_FSIZE)
        for path in map(pathlib.Path, sys.argv[1:]):
            sr.save_image(data, path)
            files = [path] if path.is_file() else [p for p in path.rglob("*") if p.is_file()]
            good = [file.read_bytes() for file in files]
            size = max(map(len, good))
            for limit in (size // 2, size - 100, size - 3):
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, most[1]))
                try:
                    sr.save_image(data, path, overwrite=True)
                except OSError:
                    print("refused")
                resource.setrlimit(resource.RLIMIT_FSIZE, most)
                assert [file.read_bytes() for file in files] == good, (path, limit)
    """
    names = [*OUTPUTS, "o.ome.tif"]
    command = [sys.executable, "-c", code, *names]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout.count("refused")) == (0, 3 * len(names)), run.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(names)


def test_a_small_disk_is_refused_before_the_work(paths, monkeypatch):
    usage = shutil.disk_usage(paths[0].parent)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match="free"):
        sr.upscale_file(*paths, 2, overwrite=True, progress=pytest.fail)


def test_a_folder_of_other_files_is_never_replaced(tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", texture(8, 8))
    (tmp_path / "o.zarr").mkdir()
    (tmp_path / "o.zarr" / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="other files"):
        sr.upscale_file(tmp_path / "in.tif", tmp_path / "o.zarr", 2, overwrite=True)


@pytest.fixture
def plate(tmp_path):
    wells = [{"path": f"{row}/1"} for row in "AB"]
    group = zarr.create_group(tmp_path / "p.zarr", attributes={"ome": {"plate": {"wells": wells}}})
    for at, well in enumerate(wells):
        group.create_group(well["path"], attributes={"ome": {"well": {"images": [{"path": "0"}]}}})
        sr.save_image(texture(8, 8, seed=at), tmp_path / "field.zarr")
        (tmp_path / "field.zarr").rename(tmp_path / "p.zarr" / well["path"] / "0")
    return tmp_path / "p.zarr"


def test_a_plates_fields_are_its_series(plate):
    with pytest.raises(ValueError, match="2 separate images"):
        sr.open_image(plate)
    np.testing.assert_array_equal(sr.open_image(plate, "B/1/0").data, texture(8, 8, seed=1))


def test_a_plate_is_never_replaced_by_one_image(plate):
    before = contents(plate)
    with pytest.raises(ValueError, match="its own source"):
        sr.upscale_file(plate / "A/1/0", plate, 2, overwrite=True)
    with pytest.raises(ValueError, match="its own source"):
        sr.upscale_file(plate / "A/1/0", plate / "A/1/0/in.zarr", 2)
    with pytest.raises(FileExistsError, match="several images"):
        sr.save_image(texture(8, 8), plate, overwrite=True)
    assert contents(plate) == before


def test_a_result_never_replaces_its_source_under_any_name(tmp_path):
    sr.save_image(texture(8, 8), tmp_path / "in.tif")
    (tmp_path / "link.tif").hardlink_to(tmp_path / "in.tif")
    result = sr.upscale(sr.open_image(tmp_path / "in.tif"), 2)
    for name in ("in.tif", "link.tif", "../" + tmp_path.name + "/in.tif"):
        with pytest.raises(ValueError, match="its own source"):
            sr.save_image(result, tmp_path / name, overwrite=True)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.geo.tif", "a.ome.zarr"])
def test_a_lazy_array_never_shows_another_files_pixels(tmp_path, monkeypatch, name):
    monkeypatch.setattr("napari_sparse_sr.core.chunked.EAGER_BYTES", 0)
    sr.save_image(texture(8, 8), path := tmp_path / name)
    data, other = sr.open_image(path).data, sr.Image(texture(9, 9), sr.Calibration.plain("YX"))
    with pytest.raises(ValueError, match="still read"):  # as napari's writer saves
        write_image(path, other, overwrite=True)
    sr.save_image(other, path, overwrite=True)
    with pytest.raises(ValueError, match="has changed"):
        data[:4]
    del data
    write_image(path, other, overwrite=True)


def test_a_move_that_fails_puts_the_old_file_and_its_sidecar_back(tmp_path, monkeypatch):
    target, stale, move = tmp_path / "o.tif", tmp_path / "o.tif.aux.xml", Path.replace
    target.write_text("old")
    stale.write_text("old sidecar")
    before = contents(tmp_path)

    def failing(source, to):
        if to == target:
            raise PermissionError("in use")
        return move(source, to)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(PermissionError), replacing(target, True, stale=[stale]) as draft:
        draft.write_text("new")
        draft.with_name(stale.name).write_text("new sidecar")
    assert contents(tmp_path) == before
