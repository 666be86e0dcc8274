import os
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import camera, texture

import napari_sparse_sr as sr
from napari_sparse_sr.cli import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    tifffile.imwrite("in/a.tif", camera())
    Image.fromarray(texture(90, 90).astype("u1")).save("in/b é.png")


def test_options_reach_the_result():
    assert (
        run("upscale in/a.tif o.tif --scale 2 --method anr --noise 2 --conserve --region 20:40,:50")
        == 0
    )
    expected = sr.upscale(camera(), 2, method="anr", noise=2, conserve=True)[40:80, :100]
    np.testing.assert_array_equal(tifffile.imread("o.tif"), expected)


def test_a_batch_goes_on_past_a_bad_file_and_resumes(tmp_path, capsys):
    (tmp_path / "in" / "aa.tif").write_bytes(b"II*\0 cut short")
    assert run("upscale in out --scale 2") == 1
    assert "aa.tif" in capsys.readouterr().err
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.tif", "b é.png"]
    (tmp_path / "in" / "aa.tif").unlink()
    (tmp_path / "out" / "a.tif").write_text("finished")
    assert run("upscale in out --scale 2") == 1
    assert run("upscale in out --scale 2 --skip-existing") == 0
    assert (tmp_path / "out" / "a.tif").read_text() == "finished"


def test_inputs_with_one_stem_get_separate_outputs(tmp_path):
    Image.fromarray(texture(9, 9).astype("u1")).save("in/a.jpg")
    assert run("upscale in out --scale 2 --suffix .ome.tif") == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "a.jpg.ome.tif",
        "a.tif.ome.tif",
        "b é.ome.tif",
    ]


def test_train_info_evaluate_and_upscale(capsys):
    assert (
        run(
            "train in m.srdict --scale 2 --method anr --psf-sigma 0.4 --set atoms=32 "
            "--set patches=2000"
        )
        == 0
    )
    assert "beats bicubic" in capsys.readouterr().out
    assert run("info m.srdict in/a.tif") == 0
    assert {"  atoms: 32", "  psf_sigma: 0.4", "  shape: (240, 240)"} <= set(
        capsys.readouterr().out.splitlines()
    )
    assert run("evaluate in --model m.srdict") == 0
    assert capsys.readouterr().out.count("PSNR") == 3
    assert run("upscale in/a.tif o.tif --model m.srdict") == 0
    assert run("evaluate in/a.tif --model m.srdict --reference o.tif") == 0
    assert float(capsys.readouterr().out.split("PSNR ")[1].split()[0]) > 120


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("upscale in/a.tif --scale 2", "no output"),
        ("upscale in/a.tif o.tif", "no scale"),
        ("upscale nothing.tif o.tif --scale 2", "no file"),
        ("upscale in o.tif --scale 2", "folder"),
        ("upscale in/a.tif o.tif --model in/a.tif", "not a model"),
        ("upscale in/a.tif o.tif --scale 2 --region 5", "20:40"),
        ("upscale in/a.tif o.tif --scale 2 --noise loud", "auto"),
        ("train in --scale 2", ".srdict"),
        ("train in m.srdict --scale 2 --set roots=many", "roots"),
    ],
)
def test_mistakes_get_one_line(command, cause, capsys):
    assert run(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert run("upscale in/a.tif o.tif --scale 2 --scheduler tcp://127.0.0.1:1") == 1
    assert "napari-sparse-sr[distributed]" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_the_demo_says_where_it_wrote(tmp_path):
    environment = {k: v for k, v in os.environ.items() if "DISPLAY" not in k} | {
        "TMPDIR": str(tmp_path)
    }
    output = subprocess.check_output(
        [sys.executable, "-m", "napari_sparse_sr", "demo"], env=environment, text=True
    )
    assert tifffile.imread(output.split("Enlarged: ")[1].strip()).shape == (510, 510, 3)


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys, napari_sparse_sr.cli as c; c.run('--help'); "
        "print({'numpy', 'numba', 'napari', 'qtpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
