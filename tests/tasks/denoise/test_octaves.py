"""The denoiser's steps against exact references, and its training."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scenes import coloured, soft_cells
from scipy import ndimage

from napari_sparse_sr.core.box import Box
from napari_sparse_sr.core.work import SERIAL
from napari_sparse_sr.imaging.noise import Noise, lagging_spectrum
from napari_sparse_sr.imaging.raster import Raster
from napari_sparse_sr.tasks.denoise.denoiser import Denoiser, built_in_denoiser
from napari_sparse_sr.tasks.denoise.kernels import split, take_noise
from napari_sparse_sr.tasks.denoise.neighbours import Along, bands_at
from napari_sparse_sr.tasks.denoise.octaves import doubled, halved, octave_noise

SCRIPTS = Path(__file__).parents[3] / "scripts"


def raster(plane):
    return Raster(plane[None], Box(0, 0, *plane.shape))


def test_halving_is_a_binomial_filter_and_doubling_its_transpose():
    rng = np.random.default_rng(0)
    fine, coarse, taps = rng.random((12, 18)), rng.random((6, 9)), np.array([1, 3, 3, 1]) / 8
    expected = ndimage.correlate(fine, np.outer(taps, taps), origin=-1)[::2, ::2]
    np.testing.assert_allclose(halved(raster(fine)).values[0], expected)
    large = doubled(raster(coarse), Box(0, 0, 12, 18)).values[0]
    assert (large * fine).sum() == pytest.approx(4 * (coarse * expected).sum())


@pytest.mark.parametrize(("kind", "correlation"), [("white", (0, 0)), ("scanned", (0, 0.5))])
def test_each_octave_has_the_noise_that_it_is_told(kind, correlation):
    fine, noise = (
        raster(coloured(kind, (1024, 1024))),
        Noise(1, 0, 0, lagging_spectrum(correlation)),
    )
    for octave in range(4):
        coarse, told = halved(fine), octave_noise(noise, octave)
        detail = fine.values - doubled(coarse, fine.box).values
        assert fine.values.std() == pytest.approx(told.noise.sigma, rel=0.03)
        assert detail.var() / fine.values.var() == pytest.approx(told.detail, rel=0.08)
        fine = coarse


@pytest.mark.parametrize(("sizes", "number"), [((15,), 7), ((15,), 0), ((2,), 1), ((7, 4), 13)])
@pytest.mark.parametrize("correlation", [0, 0.5])
def test_the_noise_that_neighbours_leave_is_known(sizes, number, correlation):
    noise = np.random.default_rng(0).normal(size=(sizes[0] + 1, *sizes[1:], 200, 200))
    noise = (noise[1:] + noise[:-1]) / 2**0.5 if correlation else noise[1:]
    planes = np.float32(noise).reshape(-1, 200, 200)
    along = [Along(at, size, correlation * (at == 0)) for at, size in enumerate(sizes)]
    bands = bands_at(along, [slice(0, size) for size in sizes], number, 0)
    parts, shares = np.empty((2, 3, 200, 200), np.float32)
    shares[...] = np.reshape([1, 0.5, 0.8], (3, 1, 1))
    split(planes, number, bands, parts)
    left = take_noise(parts, shares, bands.covariance)
    assert (planes[number] - parts.sum(axis=0)).std() == pytest.approx(left[0, 0], rel=0.02)


def test_the_training_script_learns_arrays_like_the_built_in_ones(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    script = runpy.run_path(str(SCRIPTS / "train_denoiser.py"))
    sources, arrays = [[np.float32(soft_cells())]], script["first_arrays"](**script["SIZES"])
    made = script["scene"](sources, None, np.random.default_rng(3))

    def error():
        pyramid, arguments = script["ascent"](Denoiser(arrays), made)
        return np.std(made.planes[arguments[1]] - pyramid.removed(*arguments) - made.truth)

    before = error()
    assert list(script["train"](sources, arrays, 200, SERIAL, groups=4))
    assert error() < 0.97 * before
    shipped = built_in_denoiser().arrays
    assert {k: v.shape for k, v in arrays.items()} == {k: v.shape for k, v in shipped.items()}
