"""Removing noise with the help of neighbouring planes."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray as xr
from scenes import best_blur, gain, soft_cells
from scipy import ndimage
from scipy.optimize import curve_fit

import napari_sparse_sr as sr
from napari_sparse_sr.cli import run

SCENE = 2 + 20 * soft_cells()[:128, :128]
STILL = np.stack([SCENE] * 12)


def recorded(light, seed=0):
    return np.float32(np.random.default_rng(seed).poisson(light))


def denoised(frames, **options):
    return sr.upscale(frames, 1, denoise=True, **{"across": 0} | options)


def spots(width, step):
    """Round spots with peaks of 1, and the distance to the nearest."""
    points = np.zeros((128, 128))
    points[step // 2 :: step, step // 2 :: step] = 2 * np.pi * width**2
    return ndimage.gaussian_filter(points, width), ndimage.distance_transform_edt(points == 0)


@pytest.mark.parametrize(("frames", "least"), [(2, 0.2), (5, 2), (12, 3)])
def test_planes_that_agree_help(frames, least):
    film = recorded(STILL[:frames])
    assert gain(denoised(film), denoised(film, across=()), STILL[:frames]) > least


def test_planes_that_are_unrelated_or_copies_do_little_harm():
    truth = np.array([np.roll(np.rot90(SCENE, at), 37 * at, (0, 1)) for at in range(10)])
    film = recorded(truth)
    assert gain(denoised(film), denoised(film, across=()), truth) > -0.5
    copies = film[:1].repeat(6, 0)
    np.testing.assert_array_equal(denoised(copies), denoised(copies, across=()))


def test_a_second_axis_helps_further():
    truth = np.broadcast_to(SCENE[:64, :64], (7, 7, 64, 64))
    image = sr.Image(recorded(truth), sr.Calibration.plain("TZYX"))
    both, one = (sr.upscale(image, 1, denoise=True, across=axes) for axes in (None, "Z"))
    assert (both.record["across"], one.record["across"]) == ([0, 1], [1])
    assert gain(both.data, one.data, truth) > 1


@pytest.mark.parametrize("across", [0, ()])
def test_frames_that_were_registered_lose_their_noise(across):
    shifts = np.random.default_rng(1).uniform(-0.5, 0.5, (12, 2))
    film, truth = (
        np.array(
            [ndimage.shift(a, b, order=1, mode="reflect") for a, b in zip(one, shifts, strict=True)]
        )
        for one in (recorded(STILL), STILL)
    )
    blurred = np.array(list(map(best_blur, film, truth)))
    result = denoised(film, across=across)
    assert min(map(gain, result, blurred, truth)) > (1.5 if across == 0 else -0.3)


def test_noise_that_adjacent_planes_share_is_allowed_for():
    film = recorded(STILL[:8]).repeat(2, 0)[1:13]
    assert gain(denoised(film), denoised(film, across=()), STILL) > 2


def test_texture_that_stays_is_not_taken_for_noise():
    truth = np.stack([np.random.default_rng(0).normal(100, 10, (96, 96))] * 12)
    film = np.random.default_rng(1).normal(truth, 3)
    assert gain(denoised(film), film, truth) > 4


@pytest.mark.parametrize("height", [45, 5000])
def test_an_event_stays_in_its_frame(height):
    shape, far = spots(1.3, 24)
    film = recorded(20 + height * (np.arange(12) == 6)[:, None, None] * shape)
    peaks = denoised(film)[:, far == 0].mean(axis=1) - 20
    assert peaks[6] > 0.85 * height and np.abs(np.delete(peaks, 6)).max() < 3


@pytest.mark.parametrize(("width", "height"), [(1.5, 60), (5, 12), (5, 2000)])
def test_a_moving_object_leaves_no_ghost(width, height):
    rows, columns = np.indices((64, 256))
    bodies = np.array(
        [
            np.exp(-((rows - 32) ** 2 + (columns - x) ** 2) / (2 * width**2))
            for x in range(20, 250, 28)
        ]
    )
    errors = denoised(recorded(20 + height * bodies)) - (20 + height * bodies)
    # The height that each frame has gained at the place of the object in each other frame.
    heights = np.einsum("tyx,syx->ts", errors, bodies) / np.square(bodies[0]).sum()
    assert abs(np.diag(heights).mean()) < 0.15 * height
    assert max(abs(np.diag(heights, apart).mean()) for apart in (-2, -1, 1, 2)) < 1


@pytest.mark.parametrize(
    ("width", "height", "time", "start"),
    [(1.3, 40, 10, 0), (1.3, 200, 8, 0), (2, 15, 10, 0), (5, -15, 8, 5)],
)
def test_rates_of_fading_and_recovery_are_kept(width, height, time, start):
    (shape, far), times = spots(width, 24 if width < 3 else 64), np.arange(30) - start
    film = recorded(20 + height * (np.exp(-times / time) * (times >= 0))[:, None, None] * shape)

    def constant(frames):
        trace = frames[start:, far <= 2.3 * width].mean(1) - frames[start:, far > 5 * width].mean(1)
        fit = curve_fit(lambda t, a, b: a * np.exp(-t / b), times[start:], trace, (trace[0], time))
        return fit[0][1]

    assert constant(denoised(film)) == pytest.approx(constant(film), rel=0.05)


def test_each_frame_keeps_its_own_light():
    film = recorded(STILL * np.random.default_rng(1).normal(1, 0.01, (12, 1, 1))) + 10
    np.testing.assert_allclose(denoised(film).mean((1, 2)), film.mean((1, 2)), rtol=1e-5)


def test_a_gap_stays_in_its_frame():
    film = recorded(STILL)
    film[5, 30:60], film[8] = np.nan, np.nan
    result = denoised(film)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(film))
    assert gain(result[4], denoised(film[4], across=()), SCENE) > -0.3


def test_named_axes_are_used_and_channels_never_mix():
    film = recorded(np.stack([STILL[:5, :48, :48]] * 2))
    named = sr.upscale(xr.DataArray(film, dims=("c", "time", "y", "x")), 1, denoise=True).values
    np.testing.assert_array_equal(named, denoised(film, across=1, channel_axis=0))
    np.testing.assert_array_equal(named[0], denoised(film[0]))
    np.testing.assert_array_equal(denoised(film[0], across=None), denoised(film[0], across=()))


@pytest.mark.parametrize("names", ["TYX", "YXZ", "TCZYX", "QZYXS"])
@pytest.mark.parametrize("scale", [1, 1.5])
def test_tiles_regions_and_chunks_change_no_bit(names, scale):
    sizes = {"T": 19 if len(names) == 3 else 9, "Z": 6, "C": 2, "Q": 2, "S": 3, "Y": 37, "X": 44}
    shape = tuple(sizes[name] for name in names)
    pixels = np.uint16(recorded(np.full(shape, 40.0)))

    def result(data, **options):
        image = sr.Image(data, sr.Calibration.plain(names))
        return np.asarray(sr.upscale(image, scale, denoise=True, **options).data)

    expected = result(pixels, threads=1)
    np.testing.assert_array_equal(result(pixels, tile=23), expected)
    np.testing.assert_array_equal(result(da.from_array(pixels, 20)), expected)
    region = tuple(slice(None) if name in "YXS" else slice(-2, -1) for name in names)
    np.testing.assert_array_equal(result(pixels, region=region), expected[region])


def test_a_long_film_streams():
    def peak(frames):
        film = da.random.default_rng(0).poisson(20, (frames, 48, 48), chunks=(1, 48, 48))
        lazy = denoised(film.astype("u2"))
        tracemalloc.start()
        assert lazy[frames // 2].std().compute(scheduler="sync") < 1.5
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(600) < 2 * peak(60)


@pytest.mark.parametrize("across", [2, "X", (0, 0), (0, 1, 2), 1.5, "T", 9])
def test_axes_that_cannot_help_are_refused(across):
    with pytest.raises(ValueError, match=r"across|axis"):
        denoised(STILL, across=across)


def test_across_is_not_dropped_in_silence():
    with pytest.warns(sr.Notice, match="across is used only"):
        sr.upscale(STILL[:2], 2, across=0)


@pytest.mark.parametrize(("word", "across"), [("0", 0), ("-3", 0), ("none", ())])
def test_the_command_line_takes_it(word, across, tmp_path):
    film, source, target = recorded(STILL[:5, :40, :40]), tmp_path / "a.tif", tmp_path / "b.tif"
    tifffile.imwrite(source, film, imagej=True, metadata={"axes": "TYX"})
    assert not run(
        ["upscale", str(source), str(target), "--scale", "1", "--denoise", "--across", word]
    )
    np.testing.assert_array_equal(tifffile.imread(target), denoised(film, across=across))


@pytest.mark.parametrize("scale", [1, 2, 2.5])
def test_a_chunk_has_enough_frames_to_pay_for_its_neighbours(scale):
    film = da.zeros((40, 600, 600), chunks=(1, 600, 600), dtype="f4")
    lazy = sr.upscale(film, scale, denoise=True, across=0, noise=1, classes=False, nodata=False)
    assert lazy.chunksize[0] == 16
