"""The promises about data, for every method."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scenes import binned, blocks, small_model, spot, texture
from scipy.ndimage import center_of_mass

import napari_sparse_sr as sr


@pytest.mark.parametrize(
    ("factor", "offset", "dtype"),
    [
        (1e-4, 0, "f4"),
        (1e-25, 0, "f4"),
        (1e34, 0, "f4"),
        (3, -400, "f4"),
        (1, 1e9, "f8"),
        (1e-200, 0, "f8"),
        (1e200, 0, "f8"),
    ],
)
@pytest.mark.parametrize("noise", ["auto", 0])
def test_gain_and_offset_carry_through(method, factor, offset, dtype, noise):
    image = texture(48, 56).astype(dtype)
    expected = sr.upscale(image, 2, method=method, noise=noise)
    result = sr.upscale(image * factor + offset, 2, method=method, noise=noise)
    assert result.dtype == dtype
    errors = np.abs((result - offset) / factor - expected) / np.ptp(image)
    # Rounding can flip one of the tree's anchors, which changes the 7x7 input pixels around it.
    assert np.quantile(errors, 0.97 if method == "anr-tree" else 0.999) < 1e-4
    assert np.sqrt(np.mean(errors**2)) < 1e-3


def test_the_cascade_does_not_amplify_rounding_even_on_white_noise():
    image = np.random.default_rng(1).random((128, 128), "f4") * 255 + 300
    expected, result = (
        sr.upscale(one, 3, method="anr-cascade", noise=0) for one in (image, image * 3.7 + 100)
    )
    assert np.quantile(np.abs((result - 100) / 3.7 - expected), 0.999) < 1e-4 * np.ptp(image)


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", ">u2", "i2", "u4", ">i4", "i8", "u8", "f2", ">f4", "f8"]
)
def test_every_type_is_kept_and_flat_stays_flat(method, dtype):
    result = sr.upscale(np.full((9, 11), 100.1).astype(dtype), 3, method=method, noise=2)
    assert result.dtype == np.dtype(dtype)
    assert (result == np.array(100.1).astype(dtype)).all()


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8", "f2", "f4"])
def test_extremes_neither_wrap_nor_overflow(dtype):
    limits = (np.finfo if dtype[0] == "f" else np.iinfo)(dtype)
    image = np.full((16, 16), limits.min, dtype)
    image[:, 8:] = limits.max
    result = sr.upscale(image, 2, classes=False).astype(np.float64)
    assert np.isfinite(result).all()
    assert result[:, :15].max() < limits.min / 2 + limits.max / 2 < result[:, 17:].min()


def test_integers_are_the_floats_rounded(method):
    image = texture(30, 30).round()
    floats = sr.upscale(image, 3, method=method)
    np.testing.assert_array_equal(sr.upscale(image.astype("u2"), 3, method=method), floats.round())


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 3), (5, 7), (37, 53)])
@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_shape_is_exact_and_the_mean_is_kept(method, shape, scale):
    image = np.random.default_rng(0).random(shape)
    result = sr.upscale(image, scale, method=method)
    assert result.shape == (shape[0] * scale, shape[1] * scale)
    assert abs(result.mean() - image.mean()) <= 1e-3 * np.ptp(image) + 1e-15


def test_corner_markers_stay_and_there_is_no_rim(method):
    image = np.full((65, 47), 100, np.uint8)
    image[::64, ::46] = 200
    result = sr.upscale(image, 3, method=method, classes=False)
    assert (result[::194, ::140] > 170).all()
    assert (result[[0, -1], 45:-45] == 100).all()


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_nothing_shifts(method, scale):
    result = sr.upscale(spot(), scale, method=method)
    centre = (np.array(center_of_mass(result)) + 0.5) / scale - 0.5
    np.testing.assert_allclose(centre, (20.3, 19.6), atol=0.03)


@pytest.mark.parametrize("case", ["spots", "holes", "photons 0.2", "photons 1"])
def test_clipping_and_rounding_keep_the_flux(method, case):
    rng = np.random.default_rng(0)
    image = 200 * (rng.random((60, 60)) < 0.01)
    if case.startswith("photons"):
        image = rng.poisson(float(case.split()[1]), (60, 60))
    # Rounding is dithered only near black, so the faintest dips below white are lost to it.
    given = np.uint8(255 - image if case == "holes" else image)
    result = sr.upscale(given, 3, method=method, classes=False)
    assert (255 - result if case == "holes" else result).mean() == pytest.approx(
        image.mean(), rel=0.05 if case == "holes" else 0.02
    )


@pytest.mark.parametrize("options", [{"dtype": "u1"}, {"noise": 0}, {"conserve": True}])
def test_tiles_threads_and_regions_change_no_bit(method, options):
    image = (texture(50, 61) - 90) * 3
    image[20:31, 5:40] = -1000
    options = options | {"method": method, "nodata": 7 if "dtype" in options else -1000}
    image[image == -1000] = options["nodata"]
    whole = sr.upscale(image, 3, threads=1, tile=100, **options)
    np.testing.assert_array_equal(sr.upscale(image, 3, threads=2, tile=23, **options), whole)
    for rows, columns in [((20, 40), (30, 50)), ((0, 1), (60, 61)), ((3, 9), (1, 2))]:
        part = sr.upscale(image, 3, region=(slice(*rows), slice(*columns)), **options)
        np.testing.assert_array_equal(
            part, whole[3 * rows[0] : 3 * rows[1], 3 * columns[0] : 3 * columns[1]]
        )


def test_the_faint_tail_of_a_spot_does_not_depend_on_tiles():
    np.testing.assert_array_equal(sr.upscale(spot(128), 2, tile=32), sr.upscale(spot(128), 2))


@pytest.mark.parametrize("marker", [np.nan, np.inf, -np.inf, -3.4e38])
def test_a_missing_pixel_becomes_one_missing_cell(method, marker):
    image = np.ones((32, 32), np.float32)
    image[10, 11] = image[0, 0] = image[20:, 24:] = marker
    result = sr.upscale(image, 3, method=method, nodata=-3.4e38)
    np.testing.assert_array_equal(result, blocks(image, 3))


def test_what_lies_under_a_mask_does_not_matter(method):
    image, mask = texture(40, 40), np.random.default_rng(0).random((40, 40)) < 0.1
    mask[:, :10] = True
    first = sr.upscale(np.ma.MaskedArray(image, mask), 2, method=method)
    second = sr.upscale(np.where(mask, -9999, image), 2, method=method, nodata=-9999)
    np.testing.assert_array_equal(first.mask, blocks(mask, 2))
    np.testing.assert_array_equal(first.filled(-9999), second)


@pytest.mark.parametrize(("dtype", "nodata"), [("u1", 0), ("u1", 255), ("i2", 128), ("f2", 128)])
def test_no_valid_pixel_lands_on_nodata(dtype, nodata):
    image = np.clip((texture(60, 60) - 125) * 3 + 128, 1, 254).astype(dtype)
    image[:5] = nodata
    result = sr.upscale(image, 3, nodata=nodata)
    np.testing.assert_array_equal(result == nodata, blocks(image == nodata, 3))


def test_all_missing_stays_all_missing(method):
    assert np.isnan(sr.upscale(np.full((20, 20), np.nan), 2, method=method)).all()
    assert sr.upscale(np.ma.masked_all((20, 20), "u2"), 2, method=method).mask.all()


@pytest.mark.parametrize("count", [3, 4])
def test_planes_never_mix(method, count):
    stack = texture(count, 20, 24) * np.arange(1, count + 1, dtype="f4")[:, None, None]
    expected = np.stack([sr.upscale(plane, 2, method=method) for plane in stack])
    np.testing.assert_array_equal(sr.upscale(stack, 2, method=method, channel_axis=0), expected)
    last = sr.upscale(np.moveaxis(stack, 0, -1), 2, method=method, channel_axis=-1)
    np.testing.assert_array_equal(np.moveaxis(last, -1, 0), expected)


def test_any_two_axes_of_a_strided_read_only_array():
    volume = texture(2, 12, 3, 28)[..., ::-2]
    volume.flags.writeable = False
    result = sr.upscale(volume, 2, axes=(1, 3), noise=1)
    assert result.shape == (2, 24, 3, 28)
    np.testing.assert_array_equal(result[1, :, 2], sr.upscale(volume[1, :, 2].copy(), 2, noise=1))


def test_colour_has_no_cast(method):
    flat = np.broadcast_to(np.uint8([200, 100, 50]), (8, 8, 3))
    assert (sr.upscale(flat, 3, method=method, rgb=True) == [200, 100, 50]).all()
    grey = texture(24, 24).astype("u1")
    result = sr.upscale(np.stack([grey] * 3, axis=-1), 3, method=method, rgb=True)
    assert (result == sr.upscale(grey, 3, method=method)[..., None]).all()


def test_hidden_colour_does_not_fringe(method):
    image = np.zeros((24, 24, 4), np.uint8)
    image[..., 1] = 255
    image[8:16, 8:16] = (200, 30, 30, 255)
    result = sr.upscale(image, 3, method=method, rgb=True)
    assert (result[result[..., 3] > 0, :3] == (200, 30, 30)).all()
    assert result[..., 3].mean() == pytest.approx(image[..., 3].mean(), rel=0.01)


def test_conserve_gives_back_the_input(method):
    image = np.clip((texture(30, 33) - 100) * 3, 0, 255).astype("u1")
    result = sr.upscale(image, 3, method=method, conserve=True)
    assert result.dtype == np.float32
    np.testing.assert_allclose(binned(result, 3), image, atol=2e-4)
    whole = sr.upscale(image, 3, method=method, conserve=True, dtype="u1")
    assert np.abs(binned(whole, 3) - image).max() <= 0.6


@pytest.mark.parametrize(
    ("method", "scale"), [("anr-tree", 5), ("anr", 8), ("omp", 6), ("gcsc", 7)]
)
def test_large_scales_train_and_keep_the_promises(method, scale):
    model, image = small_model(method, scale), texture(13, 17)
    result = sr.upscale(image, model=model, noise=0)
    assert result.mean() == pytest.approx(image.mean(), abs=0.05)
    np.testing.assert_array_equal(sr.upscale(image, model=model, noise=0, tile=6), result)


def test_eight_threads_may_call_at_once(method):
    images = [texture(20, 30, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda image: sr.upscale(image, 4, method=method), images))
    np.testing.assert_array_equal(results, [sr.upscale(one, 4, method=method) for one in images])


def test_a_cancel_stops_the_run_at_the_next_tile(method):
    cancel, seen = threading.Event(), []
    with pytest.raises(sr.Cancelled):
        sr.upscale(
            texture(64, 64),
            2,
            method=method,
            tile=8,
            cancel=cancel,
            progress=lambda p: (seen.append(p.fraction), cancel.set()),
        )
    assert seen == [1 / 64]


@pytest.mark.parametrize("seed", range(25))
def test_random_cases_agree_across_tilings_and_keep_gaps(seed):
    rng = np.random.default_rng(seed)
    method = ["anr-tree", "anr-cascade", "anr", "omp", "gcsc"][seed % 5]
    shape, scale, rgb = rng.integers(1, 24, 2), int(rng.integers(2, 5)), bool(rng.integers(2))
    image = rng.integers(0, 256, (2, *shape, *([rng.integers(3, 5)] if rgb else [])))
    image = np.ma.MaskedArray(
        image.astype(rng.choice(["u1", "i2", "f4", "f8"])),
        rng.random(image.shape) < rng.random() ** 3,
    )
    options = {"method": method, "rgb": rgb, "classes": False, "conserve": bool(rng.integers(2))}
    whole = sr.upscale(image, scale, **options)
    tiled = sr.upscale(image, scale, tile=int(rng.integers(7, 12)), **options)
    np.testing.assert_array_equal(whole.data, tiled.data)
    np.testing.assert_array_equal(whole.mask, image.mask.repeat(scale, 1).repeat(scale, 2))
    assert np.isfinite(whole.data).all()
