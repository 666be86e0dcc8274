"""What a batch needs: its list of images, and whether an output is already made."""

import gc
import shutil
import weakref

import pytest
from scenes import texture

import napari_sparse_sr as sr
from napari_sparse_sr.api.files import is_current
from napari_sparse_sr.io.images import default_suffix, find_images, stem


def test_a_folder_gives_its_images_and_names_the_rest(tmp_path):
    images = ["a.TIF", "b.czi", "c.dat", "d.zarr/zarr.json", "inner/e.png"]
    for name in [*images, "a.TIF.aux.xml", "a.tfw", "c.hdr", "._a.tif", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def listing(recursive):
        found, skipped = find_images(tmp_path, recursive)
        return [path.name for path in found], [path.name for path, _ in skipped]

    assert listing(False) == (["a.TIF", "b.czi", "c.dat", "d.zarr"], ["inner", "notes.txt"])
    assert listing(True) == (["a.TIF", "b.czi", "c.dat", "d.zarr", "e.png"], ["notes.txt"])


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("a.b.ome.tiff", "a.b.ome.tiff"),
        ("a.nd2", "a.ome.tif"),
        ("a.jpg", "a.tif"),
        ("a.companion.ome", "a.ome.tif"),
        ("a.nc", "a.tif"),
    ],
)
def test_an_output_is_named_for_a_format_that_suits_its_source(tmp_path, name, output):
    assert stem(tmp_path / name) + default_suffix(tmp_path / name) == output


@pytest.mark.parametrize("name", ["o.tif", "o.ome.tif", "o.geo.tif", "o.ome.zarr", "o.png"])
def test_an_output_is_current_only_for_its_source_and_options(tmp_path, name):
    source, target, data = tmp_path / "in.tif", tmp_path / name, texture(8, 8).astype("u1")
    sr.save_image(data, source)
    assert not is_current(source, target, 2)
    sr.upscale_file(source, target, 2, noise=1)
    assert is_current(shutil.copy(source, tmp_path / "copy.tif"), target, 2.0, noise=1.0, tile=32)
    assert not is_current(source, target, 2)
    assert not is_current(source, target, 3, noise=1)
    sr.save_image(data[::-1], source, overwrite=True)
    assert not is_current(source, target, 2, noise=1)


def test_a_finished_file_leaves_nothing_for_the_garbage_collector(tmp_path, monkeypatch):
    """Or each large file of a batch would keep its cache of blocks."""
    monkeypatch.setattr("napari_sparse_sr.core.chunked.EAGER_BYTES", 0)
    sr.save_image(texture(2, 40, 40), tmp_path / "in.tif")
    sr.upscale_file(tmp_path / "in.tif", tmp_path / "warm.tif", 2)
    image = sr.open_image(tmp_path / "in.tif")
    alive = weakref.ref(image.data)
    gc.disable()
    try:
        sr.upscale_file(image, tmp_path / "out.tif", 2)
        del image
        assert alive() is None
    finally:
        gc.enable()
