import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from scenes import small_model, texture

import napari_sparse_sr as sr
from napari_sparse_sr.io.model_file import built_in_path
from napari_sparse_sr.methods.model import checksum

STORED = Path(__file__).parent / "version-1"


def forge(path, description, arrays, **metadata):
    """A file whose checksum is right, whatever it holds."""
    text = json.dumps(description)
    header = {
        "format": "napari-sparse-sr",
        "version": "1",
        "description": text,
        "sha256": checksum(text, arrays),
    }
    save_file(
        {name: np.ascontiguousarray(a) for name, a in arrays.items()}, path, header | metadata
    )
    return path


def test_a_saved_model_comes_back_whole(method, tmp_path):
    model, path = small_model(method), tmp_path / "modèle un.srdict"
    model.save(path)
    loaded = sr.load(path)
    assert (loaded.describe(), loaded.hash) == (model.describe(), model.hash)
    np.testing.assert_array_equal(*(sr.upscale(texture(9, 9), model=m) for m in (model, path)))
    with pytest.raises(FileExistsError):
        model.save(path)


def test_version_1_files_give_their_stored_output(method):
    model = sr.load(STORED / f"{method}.srdict")
    stored = np.load(STORED / "expected.npz")
    result = sr.upscale(stored["input"], model=model, noise=1)
    assert model.optics.psf is not None and model.report.images
    assert np.quantile(np.abs(result - stored[method]), 0.99) < 0.01


@pytest.mark.parametrize("name", ["anr-tree", "anr-cascade"])
def test_a_version_1_tree_gives_the_same_bits_in_any_tiles(name):
    model, image = sr.load(STORED / f"{name}.srdict"), texture(2, 70, 61)
    image[:, 40:, 30:] = 90
    whole = sr.upscale(image, model=model, noise=2)
    np.testing.assert_array_equal(sr.upscale(image, model=model, noise=2, tile=16), whole)
    assert (whole[:, -8:, -8:] == 90).all()


def test_a_version_1_file_saved_again_gives_the_same_result(method, tmp_path):
    model = sr.load(STORED / f"{method}.srdict")
    model.save(tmp_path / "again.srdict")
    again = sr.load(tmp_path / "again.srdict")
    assert again.describe() == model.describe()
    np.testing.assert_array_equal(*(sr.upscale(texture(9, 9), model=m) for m in (model, again)))


def test_cut_or_altered_files_are_refused(method, tmp_path):
    content, path = (STORED / f"{method}.srdict").read_bytes(), tmp_path / "bad.srdict"
    rng, header = np.random.default_rng(0), 8 + int.from_bytes(content[:8], "little")
    variants = [content[:cut] for cut in (0, 4, 50, header, len(content) - 1)] + [
        content + b"x",
        b"\xff" * 8 + content[8:],
    ]
    for at in [*rng.integers(header - 8, size=150), *rng.integers(header, len(content), 30)]:
        variants.append(
            content[:at] + bytes([content[at] ^ 1 << rng.integers(8)]) + content[at + 1 :]
        )
    for variant in variants:
        path.write_bytes(variant)
        with pytest.raises(ValueError, match=r"^bad\.srdict [^\n]*$"):
            sr.load(path)


@pytest.mark.parametrize(
    "source",
    [*sorted(STORED.glob("*.srdict")), built_in_path("anr-tree", 2), None],
    ids=lambda path: path.stem if path else "removes noise",
)
def test_inconsistent_files_never_reach_a_kernel(source, tmp_path):
    model = sr.load(source) if source else small_model("anr-tree", 1, denoise=True)
    path = tmp_path / "bad.srdict"
    description, arrays = model.describe(), dict(model.arrays)
    variants = [(description, arrays | {"extra": np.zeros(1)})]
    for name, array in arrays.items():
        if name != "thresholds":  # without them it is a model that removes no noise
            variants.append((description, {key: arrays[key] for key in arrays if key != name}))
        changed = [array[..., None], array.astype("i4" if array.dtype.kind == "f" else "f4")]
        if array.size:
            values = (np.nan, np.inf) if array.dtype.kind == "f" else (60_000, -1)
            changed += [
                array[1:],
                *(np.full(array.shape, value).astype(array.dtype) for value in values),
            ]
        variants += [(description, arrays | {name: one}) for one in changed]
    for key, value in [
        ("scale", 3),
        ("scale", [4, 13]),
        ("scale", [2.0, 2]),
        ("scale", [2, 2, 2]),
        ("scale", True),
        ("scale", 10**9),
        ("method", "x"),
        ("contrast", 0),
        ("optics", {"psf_sigma": 1e9}),
        ("report", 5),
        ("parameters", {"atoms": 10**12, "roots": 10**12}),
    ]:
        variants.append((description | {key: value}, arrays))
    for variant in variants:
        with pytest.raises(ValueError, match="damaged"):
            sr.load(forge(path, *variant))


@pytest.mark.parametrize(
    ("metadata", "cause"), [({"version": "3"}, "newer"), ({"format": "pt"}, "another program")]
)
def test_newer_and_foreign_files_are_named(tmp_path, metadata, cause):
    with pytest.raises(ValueError, match=cause):
        sr.load(forge(tmp_path / "m.srdict", {}, {"a": np.zeros(1)}, **metadata))


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_a_huge_declared_size_is_refused_under_a_memory_cap(tmp_path):
    header = json.dumps(
        {"a": {"dtype": "F32", "shape": [2**36], "data_offsets": [0, 2**38]}}
    ).encode()
    (tmp_path / "m.srdict").write_bytes(len(header).to_bytes(8, "little") + header)
    code = (
        "import resource, sys, napari_sparse_sr as sr; load = sr.load; "
        "resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)); load(sys.argv[1])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "m.srdict"], capture_output=True, text=True
    )
    assert "ValueError: m.srdict is damaged" in done.stderr
