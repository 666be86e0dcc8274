"""The manual's examples, run in order, page by page, on generated files."""

import doctest
import importlib
import re
import runpy
import shlex
from pathlib import Path

import pytest
import tifffile
from scenes import binned, texture

import napari_sparse_sr as sr
from napari_sparse_sr.cli import run
from napari_sparse_sr.plugin import samples
from napari_sparse_sr.plugin.reader import image_layers
from napari_sparse_sr.plugin.writer import write_images

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if re.search("```(python|console)", p.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("sharp", "coarse"):
        Path(folder).mkdir()
    write_images("cells.ome.tif", image_layers(samples.cells_image(96), "cells"))
    write_images("scene.tif", image_layers(samples.fields_image(96), "scene"))
    tifffile.imwrite("sharp/a.tif", texture(120, 120))
    tifffile.imwrite("coarse/a.tif", binned(texture(120, 120), 2))
    names = {}
    for language, text in re.findall(
        r"```(python|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL
    ):
        if language == "python":
            exec(text, names)
        else:
            for line in re.findall(r"^\$ sparse-sr (.*)", text, re.MULTILINE):
                assert run(shlex.split(line, comments=True)) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_code_exist(page):
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for module, name in re.findall(r"`((?:sparse|methods|imaging|engine)/[\w/]+)\.py:(\w+)`", text):
        assert hasattr(
            importlib.import_module(f"napari_sparse_sr.{module.replace('/', '.')}"), name
        )


@pytest.mark.parametrize("module", ["api.upscaling", "imaging.optics"])
def test_docstring_examples(module):
    failed, tried = doctest.testmod(importlib.import_module(f"napari_sparse_sr.{module}"))
    assert (failed, bool(tried)) == (0, True)


@pytest.mark.parametrize(
    ("name", "shape"), [("microscopy", (3, 768, 768)), ("remote_sensing", (4, 512, 512))]
)
def test_the_scripted_sessions(viewer, tmp_path, name, shape):
    (path,) = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["session"](viewer, tmp_path)
    image = sr.open_image(path)
    assert image.data.shape == shape
    assert image.calibration.axis("X").step == pytest.approx(0.1 if name == "microscopy" else 5)
