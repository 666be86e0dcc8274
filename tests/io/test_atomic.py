import shutil
import subprocess
import sys
import threading

import pytest
import tifffile
from scenes import texture

import napari_sparse_sr as sr

OUTPUTS = ["o.tif", "o.geo.tif", "o.ome.zarr", "o.png"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=OUTPUTS)
def paths(request, tmp_path):
    """A source, and an output that exists."""
    source, target = tmp_path / "in.tif", tmp_path / request.param
    tifffile.imwrite(source, (texture(500, 500) * 200).astype("u2"))
    sr.upscale_file(source, target, 2, region=(slice(8), slice(8)))
    return source, target


def test_nothing_is_overwritten_unasked(paths):
    with pytest.raises(FileExistsError):
        sr.upscale_file(*paths, 2)
    with pytest.raises(ValueError, match="its own source"):
        sr.upscale_file(paths[0], paths[0], 2, overwrite=True)
    sr.upscale_file(*paths, 2, overwrite=True)
    assert sr.open_image(paths[1]).data.shape == (1000, 1000)


def test_a_cancel_leaves_the_old_file(paths, tmp_path):
    before, cancel = contents(tmp_path), threading.Event()
    with pytest.raises(sr.Cancelled):
        sr.upscale_file(*paths, 3, overwrite=True, cancel=cancel, progress=lambda _: cancel.set())
    assert contents(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize(
    "fault",
    [
        "progress = lambda _: os._exit(9)",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (900_000,) * 2); progress = None",
    ],
    ids=["killed", "disk full"],
)
def test_a_kill_or_a_full_disk_leaves_the_old_file(paths, tmp_path, fault):
    before = contents(tmp_path)
    code = (
        f"import os, resource, sys, napari_sparse_sr as sr; {fault}; "
        "sr.upscale_file(*sys.argv[1:], 3, overwrite=True, progress=progress)"
    )
    assert subprocess.run([sys.executable, "-c", code, *paths], capture_output=True).returncode
    after = contents(tmp_path)
    assert {
        path: after[path] for path in after if "_exit" not in fault or ".partial" not in str(path)
    } == before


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
