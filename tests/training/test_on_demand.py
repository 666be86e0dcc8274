"""Models that are fitted on demand, and their cache."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scenes import blurred

import napari_sparse_sr as sr
from napari_sparse_sr.io.model_file import built_in
from napari_sparse_sr.training import cache, on_demand
from napari_sparse_sr.training.examples import Examples
from napari_sparse_sr.training.generated import generated_planes


def test_near_blurs_share_a_model_which_is_rounded_down_and_kept_on_disk(fits):
    for sigma in (0.9, 0.92):
        cache._in_memory.clear()
        sr.upscale(blurred(1), 2, optics=sr.Optics(sigma))
    assert [0.85 < fitting.optics.psf_sigma <= 0.9 for fitting in fits] == [True]


def test_the_key_changes_with_all_that_changes_the_model():
    fitting = on_demand.Fitting(built_in("anr-tree", 2), 2, sr.Optics(1), True, 1.0)
    changes = [
        {},
        {"start": built_in("anr-cascade", 2)},
        {"scale": 3},
        {"optics": sr.Optics(1.1)},
        {"optics": sr.Optics(1, psf_shape="airy")},
        {"optics": sr.Optics(1, noise_correlation=(0, 0.3))},
        {"denoise": False},
        {"effort": 0.5},
    ]
    assert len({replace(fitting, **change).key for change in changes}) == len(changes)


def test_a_fit_is_the_same_on_any_number_of_threads(monkeypatch, tmp_path):
    monkeypatch.setattr(on_demand, "EFFORT", 0.005)
    results = []
    for threads in (1, 2):
        monkeypatch.setenv("SPARSE_SR_CACHE", str(tmp_path / str(threads)))
        results.append(sr.upscale(blurred(1), 2, optics=sr.Optics(1), threads=threads))
    np.testing.assert_array_equal(*results)


def test_runs_at_once_fit_once_and_a_damaged_file_is_replaced(fits):
    def run(_=None):
        return sr.upscale(blurred(1), 2, optics=sr.Optics(1))

    with ThreadPoolExecutor(4) as pool:
        first, *_ = pool.map(run, range(4))
    assert len(fits) == 1
    (path,) = cache.cache_folder().glob("*.srdict")
    path.write_bytes(path.read_bytes()[:-100])
    cache._in_memory.clear()
    np.testing.assert_array_equal(run(), first)
    assert len(fits) == 2
    assert sr.load(path).optics.psf_sigma == 1


def test_a_cache_that_cannot_be_written_costs_no_result(fits):
    cache.cache_folder().write_text("a file in the folder's place")
    for _ in range(2):
        sr.upscale(blurred(1), 2, optics=sr.Optics(1))
    assert len(fits) == 1


def test_a_cancelled_fit_leaves_nothing_and_frees_the_next_run(fits):
    cancel = threading.Event()
    with pytest.raises(sr.Cancelled):
        sr.upscale(
            blurred(1), 2, optics=sr.Optics(1), cancel=cancel, progress=lambda _: cancel.set()
        )
    assert not list(cache.cache_folder().glob("*.srdict"))
    sr.upscale(blurred(1), 2, optics=sr.Optics(1))
    assert len(fits) == 1


@pytest.mark.parametrize("scale", [1, 3, (4, 1)])
def test_examples_add_noise_only_when_denoising_and_tell_its_variance(scale):
    planes = generated_planes(3)
    clean, noisy = (
        Examples(planes, scale, [sr.Optics(0.7, noise=0.2)], 0, denoise).draw(
            (0,), 30, 16, 3, False
        )
        for denoise in (False, True)
    )
    assert not clean.variance.any()
    assert np.mean((noisy.low - clean.low) ** 2 / noisy.variance) == pytest.approx(1, abs=0.05)
