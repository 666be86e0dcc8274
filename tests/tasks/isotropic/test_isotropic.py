"""Enlarging z. Most tests share one small model, and a few learn from their own stack."""

from dataclasses import replace
from functools import cache

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from scenes import gain
from scipy import ndimage

import napari_sparse_sr as sr
from napari_sparse_sr.core.axes import Axes
from napari_sparse_sr.core.work import SERIAL
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.noise import Noise
from napari_sparse_sr.measure import slices
from napari_sparse_sr.measure.frames import independent_shares
from napari_sparse_sr.measure.survey import Survey
from napari_sparse_sr.tasks import diagnosis
from napari_sparse_sr.tasks.isotropic.examples import AxialExamples, AxialFitting
from napari_sparse_sr.tasks.isotropic.job import AxialJob
from napari_sparse_sr.training.examples import TrainingPlane


def tissue(*shape, seed=0):
    """Isotropic edges and shading, from about 50 to 200."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 3)
    return np.float32(125 + 60 * np.tanh(2 * field / field.std()))


def sliced(volume, factor=3, sigma=0):
    blurred = ndimage.gaussian_filter1d(volume, sigma * factor, 0) if sigma else volume
    return blurred.reshape(-1, factor, *volume.shape[1:]).mean(axis=1)


def cubic(stack, factor=3):
    return bicubic(np.ascontiguousarray(stack.swapaxes(0, 1)), (factor, 1)).swapaxes(0, 1)


def calibrated(data, names="ZYX", step=0.3):
    steps = {"Z": step, "Y": 0.1, "X": 0.1}
    axes = tuple(sr.Axis(n, steps[n], "um") if n in steps else sr.Axis(n) for n in names)
    return sr.Image(data, sr.Calibration(axes))


TRUTH = tissue(48, 72, 80)
STACK = sliced(TRUTH)
SMALL = np.float32(np.random.default_rng(0).normal(STACK[:9, :22, :25], 2))


@cache
def model(sigma=0):
    stack, optics = sliced(TRUTH, sigma=sigma), sr.Optics(axial_sigma=sigma)
    return sr.train([stack], (3, 1, 1), optics=optics, steps=150)


def enlarged(stack, **options):
    return sr.upscale(stack, model=model(), **options)


@pytest.mark.parametrize(("sigma", "least"), [(0, 2), (0.75, 5)])
def test_another_stack_comes_out_nearer_its_truth_than_cubic(sigma, least):
    truth = tissue(36, 40, 40, seed=1)
    stack = sliced(truth, sigma=sigma)
    assert gain(sr.upscale(stack, model=model(sigma)), cubic(stack), truth) > least
    assert model(sigma).report.gain > least
    assert sr.evaluate([stack], model(sigma)).gain > least


def test_a_run_learns_the_model_that_train_makes(tmp_path):
    trained = sr.train([STACK], (3, 1, 1), threads=1)
    trained.save(tmp_path / "z.srdict")
    result = sr.upscale(calibrated(STACK), isotropic=True, threads=2)
    assert result.record["z"]["model_sha256"] == trained.hash
    np.testing.assert_array_equal(result.data, sr.upscale(STACK, model=tmp_path / "z.srdict"))
    assert [axis.step for axis in result.calibration.axes] == pytest.approx([0.1] * 3)


def test_each_channel_learns_alone_and_labels_are_repeated():
    labels = ndimage.label(STACK > 170)[0].astype("f4")
    channels = [STACK, labels, 255 - STACK[::-1]]
    with pytest.warns(sr.Notice, match="Channel 1 holds classes"):
        result = sr.upscale(np.stack(channels, axis=1), (3, 1, 1), channel_axis=1)
    np.testing.assert_array_equal(result[:, 1], labels.repeat(3, 0))
    for at in (0, 2):
        np.testing.assert_array_equal(result[:, at], sr.upscale(channels[at], (3, 1, 1)))


def test_both_lateral_axes_count_alike():
    turned = enlarged(SMALL.swapaxes(1, 2), noise=2).swapaxes(1, 2)
    np.testing.assert_allclose(turned, enlarged(SMALL, noise=2), atol=1e-4)


@pytest.mark.parametrize("options", [{"dtype": "u1"}, {"noise": 0}, {"conserve": True}])
def test_chunks_threads_and_regions_change_no_bit(options, monkeypatch):
    stack = (
        np.random.default_rng(0).poisson(tissue(70, 9, 66)) * np.geomspace(1, 4, 70)[:, None, None]
    )
    stack, options = np.uint16(stack - 30), options | {"nodata": 0}
    stack[30:41, 2:, 5:40] = 0
    expected = enlarged(stack, threads=1, **options)
    part = enlarged(stack, region=np.s_[41:43, 3:5, 44:], **options)
    np.testing.assert_array_equal(part, expected[123:129, 3:5, 44:])
    monkeypatch.setattr(AxialJob, "chunks", (100, 5, 40))
    for source in (stack, da.from_array(stack, (7, 9, 50)), zarr.array(stack, chunks=(9, 9, 9))):
        np.testing.assert_array_equal(enlarged(source, threads=2, **options), expected)


def test_time_points_colours_and_axis_order_are_carried():
    expected = enlarged(SMALL, noise=2)
    series = enlarged(calibrated(np.stack([SMALL, SMALL[::-1]]), "TZYX"), noise=2).data
    np.testing.assert_array_equal(series, [expected, enlarged(SMALL[::-1], noise=2)])
    last = enlarged(calibrated(np.moveaxis(SMALL, 0, -1), "YXZ"), noise=2).data
    np.testing.assert_array_equal(np.moveaxis(last, -1, 0), expected)
    picture = enlarged(np.stack([SMALL, 0 * SMALL + 20, SMALL], axis=-1), rgb=True)
    np.testing.assert_array_equal(picture[..., 0], picture[..., 2])
    assert (picture[..., 1] == 20).all()


@pytest.mark.parametrize("marker", [np.nan, np.inf, -9999])
def test_missing_voxels_stay_missing_and_do_not_spread(marker):
    stack = np.full((6, 12, 12), 7, np.float32)
    stack[2, 3, 4] = stack[4] = stack[:, :, 9:] = marker
    np.testing.assert_array_equal(enlarged(stack, nodata=-9999), stack.repeat(3, 0))


def test_what_lies_under_a_mask_does_not_matter():
    mask = np.random.default_rng(0).random(SMALL.shape) < 0.1
    first, second = (enlarged(np.ma.MaskedArray(np.where(mask, v, SMALL), mask)) for v in (0, 1e6))
    np.testing.assert_array_equal(first.mask, mask.repeat(3, 0))
    np.testing.assert_array_equal(first.compressed(), second.compressed())


@pytest.mark.parametrize("rate", [0.3, 2, 40])
def test_counts_keep_their_mean_sign_and_bit_depth(rate):
    counts = np.random.default_rng(0).poisson(rate * (STACK > 150) + rate / 5).clip(0, 31)
    result = enlarged(counts.astype("i2"), bit_depth=5)
    assert result.dtype == "i2"
    assert 0 <= result.min() <= result.max() <= 31
    assert result.mean() == pytest.approx(counts.mean(), rel=0.003)


def test_a_ramp_along_z_is_not_shifted():
    ramp = np.arange(16.0)[:, None, None] * 1.5 + np.arange(8) * 0.25 + np.zeros((8, 1))
    expected = ((np.arange(48) + 0.5) / 3 - 0.5) * 1.5 + 1
    np.testing.assert_allclose(enlarged(ramp)[15:-15, 4, 4], expected[15:-15], atol=0.02)


@pytest.mark.parametrize("fading", [0, 0.03])
def test_slices_that_are_alike_gain_no_stripes(fading):
    stack = STACK[0] * (1 - fading * np.arange(8))[:, None, None]
    stripes = np.abs(enlarged(stack) - cubic(stack))[9:-9].max()
    assert stripes <= 0.2 * fading * np.ptp(stack)


@pytest.mark.parametrize("names", ["YZX", "XYZ"])
def test_the_coarse_axis_is_enlarged_whatever_its_name(names):
    axes = tuple(
        sr.Axis(name, step, "um") for name, step in zip(names, (0.3, 0.1, 0.1), strict=True)
    )
    image = sr.Image(SMALL, sr.Calibration(axes))
    result = enlarged(image, isotropic=True)
    np.testing.assert_array_equal(result.data, enlarged(SMALL))
    assert [axis.step for axis in result.calibration.axes] == pytest.approx([0.1] * 3)
    assert diagnosis.z_advice(image).startswith(f"{names[0].lower()} is 3 times coarser")
    thinned = sr.Optics(axial_sampling="point")
    result = sr.upscale(image, isotropic=True, optics=thinned)
    np.testing.assert_array_equal(result.data, sr.upscale(SMALL, (3, 1, 1), optics=thinned))
    with pytest.raises(ValueError, match=f"coarse along {names[0]}"):
        sr.upscale(image, isotropic=True, optics=sr.Optics(axial_sigma=1))


@pytest.mark.parametrize(
    ("steps", "scale", "cube"),
    [((0.3, 0.15, 0.1), None, 0.1), ((0.1, 0.2, 0.2), None, 0.1), ((0.12, 0.3, 0.1), 2, 0.05)],
)
def test_any_voxels_become_cubes(steps, scale, cube):
    axes = tuple(sr.Axis(name, step, "um") for name, step in zip("ZYX", steps, strict=True))
    result = sr.upscale(sr.Image(SMALL, sr.Calibration(axes)), scale, isotropic=True)
    assert [axis.step for axis in result.calibration.axes] == pytest.approx([cube] * 3)


def test_a_stack_with_no_stated_z_step_is_not_made_isotropic(tmp_path):
    tags = {"axes": "ZYX", "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", SMALL, imagej=True, resolution=(5, 5), metadata=tags)
    with pytest.raises(ValueError, match="z step is in no unit"):
        sr.upscale(sr.open_image(tmp_path / "a.tif"), isotropic=True)


def test_nothing_is_taken_from_the_slices():
    stack = np.float32(np.random.default_rng(0).normal(STACK, 15))
    errors = [np.std(sliced(result) - stack) for result in (enlarged(stack), cubic(stack))]
    assert errors[0] < 1.05 * errors[1]
    np.testing.assert_allclose(sliced(enlarged(stack, conserve=True)), stack, atol=1e-3)


@pytest.mark.parametrize(("factor", "offset"), [(1e-4, 0), (1, 32768), (1e-200, 0), (1e200, 0)])
def test_gain_and_offset_carry_through(factor, offset):
    moved = (enlarged(SMALL.astype(float) * factor + offset) - offset) / factor
    assert np.std(moved - enlarged(SMALL)) < 1e-3 * np.ptp(SMALL)


@pytest.mark.parametrize(
    ("shape", "scale", "expected"),
    [
        ((1, 1, 1), (3, 1, 1), (3, 1, 1)),
        ((2, 5, 7), (3, 2, 2), (6, 10, 14)),
        ((9, 22, 25), (2.5, 1, 1), (23, 22, 25)),
        ((3, 9, 9), (12, 1, 1), (36, 9, 9)),
    ],
)
def test_small_stacks_lean_on_generated_examples(shape, scale, expected):
    stack = SMALL[tuple(map(slice, shape))]
    result = sr.upscale(stack, scale)
    assert result.shape == expected
    assert result.mean() == pytest.approx(stack.mean(), rel=0.01)


def test_slices_are_taken_for_points_where_z_is_noisy_or_blurred():
    def sampling(stack):
        volumes = Survey(stack, Axes(1, 2), None).volumes(0, 0)
        return slices.likely_sampling(volumes, 3)

    assert sampling(STACK) == "area"
    assert sampling(np.random.default_rng(0).normal(STACK, 15)) == "point"
    assert sampling(sliced(TRUTH, sigma=1.5)) == "point"


def test_texture_that_goes_on_into_the_next_slice_is_not_noise():
    rng = np.random.default_rng(0)
    volumes = rng.normal(0, 4, (2, 1, 64, 64)) + rng.normal(0, 3, (2, 12, 64, 64))
    assert independent_shares(volumes)[0] == pytest.approx(3 / 5, rel=0.1)


def uneven():
    image = calibrated(SMALL)
    z, *others = image.calibration.axes
    z = z._replace(positions=tuple(np.arange(9.0) ** 2))
    return replace(image, calibration=replace(image.calibration, axes=(z, *others)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.upscale(SMALL, (3, 1, 1), method="gcsc"), "gcsc cannot enlarge z"),
        (lambda: sr.upscale(uneven(), isotropic=True), "uneven"),
        (lambda: sr.upscale(SMALL, (13, 1, 1)), "1 to 12"),
        (lambda: enlarged(SMALL, scale=(4, 1, 1)), "enlarges z by 3, not 4"),
        (lambda: enlarged(SMALL, scale=2), "enlarges z by 3, not 1"),
        (lambda: enlarged(SMALL[0]), "no z to enlarge"),
        (lambda: enlarged(SMALL, optics=sr.Optics(axial_sigma=1)), "Give one of them"),
        (lambda: sr.upscale(SMALL, model=model(0.75), conserve=True), "would undo axial_sigma"),
        (lambda: sr.train([STACK], (3, 2, 2)), "either the planes or z"),
        (lambda: sr.train([STACK], (3, 1, 1), method="anr"), "anr cannot enlarge z"),
        (lambda: sr.train([STACK[0]], (3, 1, 1)), "no z to enlarge"),
        (lambda: sr.train([0 * STACK], (3, 1, 1)), "Too few valid pixels"),
    ],
)
def test_what_cannot_be_done_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("thickness", "stride"), [(2, 1), (4, 2)])
def test_planes_are_thinned_to_match_slices_that_stay_coarse(thickness, stride):
    volumes = Survey(sliced(TRUTH, thickness), Axes(1, 2), None).volumes(0, 0)
    assert slices.row_stride(volumes, 2) == stride


def test_point_samples_leave_no_stripes_of_noise():
    stack = np.float32(np.random.default_rng(0).normal(100 + TRUTH[1::3] / 20, 10))
    points = sr.train([stack], (3, 1, 1), optics=sr.Optics(axial_sampling="point"), steps=150)
    result, plain = sr.upscale(stack, model=points), cubic(stack)
    np.testing.assert_allclose(result[1::3], stack, atol=0.01)
    assert result[::3].std() == pytest.approx(plain[::3].std(), rel=0.25)


def test_denoising_a_blurred_stack_leaves_the_model_a_share_of_the_noise():
    stack = np.float32(np.random.default_rng(0).normal(sliced(TRUTH, sigma=0.75), 10))
    result = sr.upscale(calibrated(stack), model=model(0.75), denoise=True, noise=10)
    assert result.record["noise"] == [[10, 0, 0]]
    assert result.record["z"]["noise"] == [[3, 0, 0]]
    planes = sr.upscale(stack, 1, denoise=True, noise=10, across=0)
    np.testing.assert_allclose(
        result.data, sr.upscale(planes, model=model(0.75), noise=3), atol=0.01
    )


def test_denoising_smooths_z_too_and_keeps_the_mean():
    stack = np.float32(np.random.default_rng(0).normal(STACK, 15))
    result = enlarged(stack, denoise=True)
    assert gain(result, enlarged(stack), TRUTH) > 3
    assert result.mean() == pytest.approx(stack.mean(), rel=1e-3)
    np.testing.assert_array_equal(enlarged(da.from_array(stack, 30), denoise=True), result)


def test_the_model_is_not_told_that_lasting_texture_is_noise():
    rng = np.random.default_rng(0)
    stack = rng.normal(100, 4, (64, 64)) + rng.normal(0, 3, (12, 64, 64))
    (told,) = enlarged(calibrated(stack)).record["z"]["noise"]
    assert Noise(*told).at(100) == pytest.approx(3, rel=0.1)


def test_a_light_microscopes_slices_are_points():
    image = calibrated(STACK)
    lit = replace(image.calibration, channels=(sr.Channel(emission=520),))
    records = (sr.upscale(one, isotropic=True).record for one in (image, sr.Image(STACK, lit)))
    assert [record["z"]["sampling"] for record in records] == ["area", "point"]


def test_a_few_examples_are_noisier_than_the_stack_and_say_so():
    flat = TrainingPlane(np.zeros((96, 96), "f4"), 0, 1, generated=True)
    examples = AxialExamples(
        [flat], (3, 1), [sr.Optics(axial_sampling="area")], 0, True, True, noises=[Noise(1)]
    )
    low, variance, *_ = examples.draw((0,), 200, 16, 3, True)
    np.testing.assert_allclose(low.var(axis=(1, 2)), variance[:, 8, 8], rtol=0.25)
    assert 0.02 < np.mean(variance[:, 8, 8] > 1) < 0.15


@pytest.mark.parametrize(("noise", "expected"), [(0.1, 0), (1, 10)])
def test_a_very_noisy_stack_learns_from_generated_planes_too(noise, expected):
    planes = [TrainingPlane(np.zeros((256, 256), "f4"), 0, 1)] * 5
    fitting = AxialFitting(planes, [Noise(noise)] * 5, 3, [sr.Optics()], "anr-tree", None)
    assert len(fitting._generated(SERIAL)[0]) == expected
