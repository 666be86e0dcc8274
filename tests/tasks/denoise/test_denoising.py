"""Removing noise from single planes."""

import dask.array as da
import numpy as np
import PIL.Image
import pytest
from scenes import NOISES, best_blur, coloured, gain, soft_cells
from scipy import ndimage

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic


def denoised(image, **options):
    return sr.upscale(image, 1, denoise=True, **options)


@pytest.mark.parametrize("kind", NOISES)
def test_noise_of_any_spectrum_goes_better_than_by_the_best_blur(kind, fits):
    truth = 100 * soft_cells()
    noisy = truth + 20 * coloured(kind, truth.shape)
    assert gain(denoised(noisy), best_blur(noisy, truth), truth) > 0
    assert not fits


@pytest.mark.parametrize("kind", NOISES)
def test_enlarging_sharpens_no_noise_of_any_spectrum(kind):
    truth = 100 * soft_cells()
    low = truth.reshape(128, 2, 128, 2).mean(axis=(1, 3)) + 15 * coloured(kind, (128, 128))
    assert gain(sr.upscale(low, 2), bicubic(low, 2), truth) > -0.05


def test_real_correlated_noise_goes(shared):
    noisy, clean = (
        np.float32(PIL.Image.open(shared / f"pairs/fmd_test_mix/WideField_BPAE_R_{kind}.png"))
        for kind in ("noisy", "clean")
    )
    assert gain(denoised(noisy), best_blur(noisy, clean), clean) > -0.5


@pytest.mark.parametrize("rate", [0.01, 0.02, 0.3])
@pytest.mark.parametrize(("scale", "dtype"), [(1, None), (1, "f4"), (2, "f4")])
def test_sparse_photons_keep_their_mean(rate, scale, dtype):
    photons = np.uint16(np.random.default_rng(1).poisson(rate, (256, 256)))
    result = sr.upscale(photons, scale, denoise=True, dtype=dtype)
    assert result.mean() == pytest.approx(photons.mean(), rel=0.02)
    assert result.min() >= 0 and (dtype is None or result.std() < 0.3 * photons.std())


def test_the_mean_is_kept_exactly():
    noisy = np.random.default_rng(0).poisson(5 + 20 * soft_cells()) + 10.0
    assert denoised(noisy).mean() == pytest.approx(noisy.mean(), abs=1e-5)


@pytest.mark.parametrize("height", [100, 300, 1e3, 1e4, 1e6])
def test_a_bright_object_changes_by_no_more_than_a_few_times_its_noise(height):
    noisy = np.random.default_rng(0).normal(100, 1, (96, 96))
    noisy[30:60, 30:60] += height * np.random.default_rng(1).random((30, 30))
    noisy[10, 80] = 1e30
    change = denoised(noisy, noise=1) - noisy
    assert np.abs(change).max() < 8 and change[32:58, 32:58].std() < 0.7


@pytest.mark.parametrize("flat", [0, 100, 255])
def test_what_is_flat_beside_noise_stays_flat(flat):
    image = np.random.default_rng(0).normal(100, 8, (128, 128))
    image[:, 64:] = flat
    assert (denoised(image, nodata=False)[:, 68:] == flat).all()


@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9), (1e-200, 0)])
def test_gain_and_offset_carry_through(factor, offset):
    noisy = 100 + 50 * soft_cells()[:96, :96] + 5 * coloured("blurred", (96, 96))
    moved = (denoised(noisy * factor + offset) - offset) / factor
    assert np.quantile(np.abs(moved - denoised(noisy)), 0.95) < 0.01


def test_missing_pixels_stay_missing_and_their_neighbours_are_denoised():
    truth = 100 + 50 * soft_cells()
    noisy = np.float32(np.random.default_rng(0).normal(truth, 10))
    missing = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=truth.shape), 6) > 0.03
    results = [denoised(np.where(missing, fill, noisy), nodata=fill) for fill in (-9999, 1e6)]
    np.testing.assert_array_equal(results[0] == -9999, missing)
    np.testing.assert_array_equal(results[0][~missing], results[1][~missing])
    rim = ndimage.binary_dilation(missing, iterations=2) & ~missing
    assert gain(results[0][rim], noisy[rim], truth[rim]) > 6


@pytest.mark.parametrize("shape", [(1, 1), (2, 37), (17, 5), (61, 83), (530, 41), (45, 700)])
def test_tiles_regions_and_chunks_change_no_bit(shape):
    rng = np.random.default_rng(shape)
    noisy = np.uint16(rng.poisson(30 + 30 * np.resize(soft_cells(), shape)))
    options = {"noise": 6, "classes": False, "dtype": "f4"}
    expected = denoised(noisy, threads=1, **options)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(denoised(noisy, tile=29, **options), expected)
    np.testing.assert_array_equal(denoised(da.from_array(noisy, 100), **options), expected)
    for _ in range(12):
        region = tuple(
            slice(at := int(rng.integers(n)), at + int(rng.integers(1, 9))) for n in shape
        )
        np.testing.assert_array_equal(denoised(noisy, region=region, **options), expected[region])


def test_the_record_states_the_spectrum_that_was_found():
    noisy = 100 * soft_cells() + 20 * coloured("scanned", (256, 256))
    record = denoised(sr.Image(noisy, sr.Calibration.plain("YX"))).record
    power = np.reshape(record["noise_spectrum"][0], (8, 8))
    assert power[:, 0].mean() > 4 * power[:, -1].mean() and record["across"] == []


def test_another_method_is_not_dropped_in_silence():
    with pytest.warns(sr.Notice, match="anr-cascade is not used"):
        denoised(soft_cells(), method="anr-cascade")
