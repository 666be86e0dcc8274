import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import camera, spot, texture

import napari_sparse_sr as sr
from napari_sparse_sr.cli import run
from napari_sparse_sr.cli.arguments import RunArguments, run_options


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
    assert run("upscale in out --scale 2") == 1
    assert run("upscale in out --scale 2 --skip-existing") == 0
    assert capsys.readouterr().out.count("exists: skipped") == 2


@pytest.mark.parametrize("change", ["source", "options", "output"])
def test_only_this_runs_own_output_is_skipped(tmp_path, capsys, change):
    assert run("upscale in/a.tif o.tif --scale 2") == 0
    if change != "options":
        tifffile.imwrite("in/a.tif" if change == "source" else "o.tif", camera().T)
    command = f"upscale in/a.tif o.tif --skip-existing --scale {2 + (change == 'options')}"
    before = (tmp_path / "o.tif").read_bytes()
    assert run(command) == 1
    assert "not made from this input" in capsys.readouterr().err
    assert (tmp_path / "o.tif").read_bytes() == before
    assert run(f"{command} --overwrite") == 0
    assert (tmp_path / "o.tif").read_bytes() != before


def test_a_batch_enters_subfolders_and_names_what_it_skips(tmp_path, capsys):
    (tmp_path / "in" / "day 2").mkdir()
    (tmp_path / "in" / "notes.txt").write_text("no image")
    tifffile.imwrite("in/day 2/a.tif", texture(9, 9))
    assert run("upscale in flat --scale 2") == 0
    said = capsys.readouterr().err
    assert "notes.txt" in said and "day 2" in said
    for _ in range(2):  # outputs inside the input's folder never become inputs
        assert run("upscale in in/out --scale 2 --recursive --skip-existing") == 0
    found = sorted(path.as_posix() for path in Path("in/out").rglob("*.*"))
    assert found == ["in/out/a.tif", "in/out/b é.png", "in/out/day 2/a.tif"]


def test_each_mask_of_a_batch_gets_its_note(capsys):
    for name in "mn":
        tifffile.imwrite(f"in/{name}.tif", np.uint8(texture(60, 60) > 125))
    assert run("upscale in/m.tif in/n.tif out --scale 2") == 0
    notes = capsys.readouterr().err.splitlines()
    assert [("m.tif" in note, "classes" in note) for note in notes] == [(True, True), (False, True)]


def test_a_scale_is_never_rounded_and_bands_are_chosen():
    image, sizes = texture(3, 20, 20), {"PhysicalSizeX": 10, "PhysicalSizeY": 10}
    tifffile.imwrite("c.ome.tif", image, photometric="minisblack", metadata={"axes": "CYX"} | sizes)
    expected = sr.upscale(image, 2.5, channel_axis=0)[[2, 0]]
    for size in ("--scale 2.5", "--pixel-size 4"):
        assert run(f"upscale c.ome.tif o.tif {size} --bands 2,0 --nodata -1 --overwrite") == 0
        np.testing.assert_array_equal(tifffile.imread("o.tif"), expected)


def test_sigmas_become_optics():
    given = RunArguments(scale="4,1,1", psf_sigma="0.5,1", axial_sigma="0.75", classes=False)
    assert run_options(given) == {
        "scale": (4, 1, 1),
        "classes": False,
        "optics": tuple(sr.Optics(psf_sigma=sigma, axial_sigma=0.75) for sigma in (0.5, 1)),
    }


def test_a_batch_survives_a_console_that_cannot_spell_its_names():
    tifffile.imwrite("in/a細胞.tif", texture(9, 9))
    command = [sys.executable, "-m", "napari_sparse_sr", "upscale", "in", "out", "--scale", "2"]
    subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert len(list(Path("out").iterdir())) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no hangup")
def test_a_hangup_leaves_no_partial_output():
    code = (
        "import os, signal, napari_sparse_sr.cli as c, napari_sparse_sr.tasks.enlarge.job as p; "
        "signal.signal(signal.SIGHUP, signal.SIG_DFL); "
        "p.enlarge_tile = lambda *_: os.kill(os.getpid(), signal.SIGHUP); c.main()"
    )
    arguments = ["upscale", "in/a.tif", "o.tif", "--scale", "2", "--threads", "1"]
    assert subprocess.run([sys.executable, "-c", code, *arguments]).returncode == 129
    assert [path.name for path in Path().iterdir()] == ["in"]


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


def test_a_psf_file_brings_its_pixel_size_to_training():
    for name, pixels, size in (("sharp", camera(), 0.1), ("psf", np.float32(spot(sigma=2)), 0.05)):
        sizes = {"PhysicalSizeX": size, "PhysicalSizeY": size}
        tifffile.imwrite(f"{name}.ome.tif", pixels, metadata={"axes": "YX"} | sizes)
    small = "--method anr --set atoms=32 --set patches=2000"
    assert run(f"train sharp.ome.tif m.srdict --scale 2 --psf psf.ome.tif {small}") == 0
    assert sr.load("m.srdict").optics.psf_pitch == pytest.approx(0.25)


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
        ("upscale in/a.tif o.tif --scale 2 --threads 1.5", "whole number"),
        ("upscale in/a.tif o.tif --scale 2 --bit-depth 11.5", "whole number"),
        ("upscale in/a.tif o.tif --scael 2", "Unknown option"),
        ("upscale in/a.tif o.tif --scale 2 --suffix .png", "folder"),
        ("upscale in/a.tif o.tif --scale 2 --psf-sigma wide", "one number"),
        ("upscale in/a.tif o.tif --scale 2 --psf-sigma 1 --optics file", "one of them"),
        ("upscale in in --scale 2 --overwrite", "both an input and an output"),
        ("train in m.srdict --scale 2.5", "whole number"),
        ("train in m.srdict --scale 2 --method anr --set atoms=32.5", "whole number"),
        ("train in --scale 2", ".srdict"),
        ("train in m.srdict --scale 2 --method anr --set atoms=many", "atoms"),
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
