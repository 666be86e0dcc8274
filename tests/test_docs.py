"""The manual's examples, run in order, page by page, on generated files."""

import doctest
import importlib
import inspect
import operator
import re
import runpy
import shlex
from pathlib import Path

import docstring_parser
import pytest
from manual_files import write_those_named

import napari_sparse_sr as sr
from napari_sparse_sr.cli import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if re.search("```(python|console)", p.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```(python|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    write_those_named("".join(text for _, text in examples))
    names = {}
    for language, text in examples:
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
    for module, name in re.findall(r"`([a-z]+/[\w/]+)\.py:(\w+)`", text):
        assert hasattr(
            importlib.import_module(f"napari_sparse_sr.{module.replace('/', '.')}"), name
        )


def public_functions():
    """The package's functions, and the methods of its classes that the Python page shows."""
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    yield from (name for name in sr.__all__ if name.islower() and not name.startswith("_"))
    for owner, members in re.findall(r"::: \w+\.(\w+)\n(?: .*\n)*? +members: \[(.*)\]", page):
        for member in members.split(", "):
            if inspect.isroutine(found := getattr(getattr(sr, owner), member)) and callable(found):
                yield f"{owner}.{member}"


def test_the_python_page_shows_every_public_name():
    shown = re.findall(
        r"::: napari_sparse_sr\.(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8")
    )
    assert sorted(shown) == sorted(sr.__all__)


@pytest.mark.parametrize("name", list(public_functions()))
def test_a_public_function_documents_its_parameters_result_and_errors(name):
    function = operator.attrgetter(name)(sr)
    signature, text = inspect.signature(function), docstring_parser.parse(inspect.getdoc(function))
    described = [
        one.strip(" *") for p in text.params if p.description for one in p.arg_name.split(",")
    ]
    assert sorted(described) == sorted(set(signature.parameters) - {"self"})
    assert text.returns or signature.return_annotation in (None, "None")
    assert text.raises or ("." in name and "raise " not in inspect.getsource(function))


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
