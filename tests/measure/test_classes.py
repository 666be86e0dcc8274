import warnings

import dask.array as da
import numpy as np
import pytest
from scenes import binned, blocks, camera, spot, texture
from scipy import ndimage
from skimage import morphology, segmentation

import napari_sparse_sr as sr
from napari_sparse_sr.core.axes import Axes
from napari_sparse_sr.measure.survey import Survey

SMOOTH = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(300, 300)), 5) * 18
ROUGH = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(300, 300)), 2) * 7
MASK = SMOOTH > 1
LABELS = ndimage.label(MASK)[0]
ROWS, COLUMNS = np.indices((300, 300))


def land_cover(rng, speckle):
    codes = np.array([11, 21, 22, 41, 42, 71, 82, 90])
    cover = codes[ndimage.gaussian_filter(rng.normal(size=(8, 300, 300)), (0, 4, 4)).argmax(0)]
    return np.where(rng.random(cover.shape) < speckle, rng.choice(codes, cover.shape), cover)


def canvas(part, shape=(3000, 2500), at=(2111, 64)):
    image = np.zeros(shape, part.dtype)
    image[..., at[0] : at[0] + part.shape[0], at[1] : at[1] + part.shape[1]] = part
    return image


def seeds(rng):
    image = np.zeros((300, 300), "u2")
    image.flat[rng.choice(image.size, 20, replace=False)] = np.arange(1, 21)
    return image


CLASSES = {
    "bool": lambda rng: np.zeros((5, 5), bool),
    "mask": lambda rng: MASK.astype("u1"),
    "mask of 255": lambda rng: MASK.astype("u1") * 255,
    "float mask": lambda rng: MASK.astype("f4"),
    "noisy threshold": lambda rng: (SMOOTH + rng.normal(0, 0.5, SMOOTH.shape) > 1).astype("u1"),
    "random mask": lambda rng: rng.integers(2, size=(64, 64)),
    "labels": lambda rng: LABELS,
    "one large label": lambda rng: ndimage.label(SMOOTH > -0.2)[0],
    "labelled noise": lambda rng: ndimage.label(SMOOTH + rng.normal(0, 0.4, MASK.shape) > 1)[0],
    "tiny labels": lambda rng: blocks(np.array([[0, 7], [3, 1]]), 4),
    "huge labels": lambda rng: LABELS.astype("u8") * 2**50,
    "labels among gaps": lambda rng: np.where(MASK, LABELS, np.nan),
    "touching labels": lambda rng: segmentation.expand_labels(LABELS, 100),
    "superpixels": lambda rng: segmentation.slic(camera(), 400, 0.1, channel_axis=None),
    "random tiles": lambda rng: blocks(rng.integers(100, size=(60, 60)), 4),
    "nested": lambda rng: MASK.astype("u1") + (SMOOTH > 1.7),
    "nested thinly": lambda rng: np.array([4, 8, 9])[np.digitize(ROUGH, [0.35, 0.7])],
    "six nested": lambda rng: np.digitize(ROUGH, np.linspace(-1, 1, 5)),
    "outlined mask": lambda rng: 2 * MASK - segmentation.find_boundaries(MASK, mode="inner"),
    "outlined labels": lambda rng: np.where(segmentation.find_boundaries(LABELS), 255, LABELS),
    "small basins": lambda rng: segmentation.watershed(ROUGH, 3000),
    "specks of a class": lambda rng: np.where(rng.random((300, 300)) < 0.001, 5, 4),
    "points": lambda rng: np.where(rng.random((300, 300)) < 0.001, 255, 0),
    "two levels": lambda rng: np.rint(100 + COLUMNS / 300 + rng.normal(0, 0.1, MASK.shape)),
    "skeletons": lambda rng: morphology.skeletonize(MASK) * LABELS,
    "outlines": lambda rng: segmentation.find_boundaries(MASK, mode="inner").astype("u1"),
    "seeds": seeds,
    "land cover": lambda rng: land_cover(rng, 0),
    "speckled land cover": lambda rng: land_cover(rng, 0.1),
    "quality bits": lambda rng: 21824 + 456 * MASK + 2064 * (SMOOTH.T > 1) + 128 * (SMOOTH < -1),
    "small mask": lambda rng: canvas(np.ones((6, 6), "u1")),
    "small lazy mask": lambda rng: da.from_array(canvas(np.ones((6, 6), "u1")), 1000),
    "one labelled frame": lambda rng: np.pad(LABELS[None, :80, :80], ((77, 30), (0, 0), (0, 0))),
}
INTENSITIES = {
    "photo": lambda rng: camera().astype("u1"),
    "repeated pixels": lambda rng: blocks(camera().astype("u1"), 3),
    "posterised": lambda rng: camera().astype("u1") // 16,
    "flat": lambda rng: np.full((300, 300), 7, "u1"),
    "flat with gaps": lambda rng: np.where(MASK, np.nan, 500),
    "flat frames": lambda rng: np.arange(4)[:, None, None] + np.zeros((4, 40, 40), int),
    "saturated": lambda rng: np.clip((texture(300, 300) - 100) * 30, 0, 255).astype("u1"),
    "antialiased": lambda rng: np.rint(255 * binned(MASK, 3)),
    "slow ramp": lambda rng: COLUMNS // 9 + ROWS // 20,
    "dim hill": lambda rng: np.rint(9 * spot(200, 100, 100, 30)),
    "bright spot": lambda rng: np.rint(1000 * spot(200, 100, 100, 1)),
    "fractions": lambda rng: np.where(MASK, 0.2, 0.8),
    "faint noise": lambda rng: np.rint(rng.normal(100, 0.4, (200, 200))),
    "padded": lambda rng: canvas(camera().astype("u1")[:90, :90]),
    **{
        f"{n} photons": lambda rng, n=n: rng.poisson(n, (200, 200))
        for n in (0.002, 0.05, 0.3, 0.7, 1)
    },
    **{f"{n} photons in cells": lambda rng, n=n: rng.poisson(n * MASK) for n in (0.02, 0.5, 1, 4)},
    "amplified photons": lambda rng: 100 + 16 * rng.poisson(0.2, (200, 200)),
}


@pytest.mark.parametrize("name", [*CLASSES, *INTENSITIES])
def test_classes_are_told_from_intensities(name):
    image = (CLASSES | INTENSITIES)[name](np.random.default_rng(1))
    assert looks(image, Axes(image.ndim - 2, image.ndim - 1)) == (name in CLASSES,)


def looks(image, axes):
    return tuple(map(bool, Survey(image, axes, None).classes))


def test_each_channel_is_judged_alone_and_colours_together():
    image = np.stack([LABELS, texture(300, 300).astype(int), 0 * LABELS, MASK], axis=-1)
    assert looks(image, Axes(0, 1, channel=2)) == (True, False, False, True)
    assert looks(image[..., :3], Axes(0, 1, colour=2)) == (False,)
    assert looks(image[..., [0, 2, 3]], Axes(0, 1, colour=2)) == (True,)


@pytest.mark.parametrize("name", ["sentinel2/T29UNU_SCL_20m.tif", "geotiff/lc.tif"])
def test_every_crop_of_a_real_class_map_is_repeated(shared, name):
    cover = np.asarray(sr.open_image(shared / "formats" / name).data)
    for side in (24, 40, 64, 128, 500):
        for top, left in np.ndindex(*(-(-size // side) for size in cover.shape)):
            crop = cover[top * side :, left * side :][:side, :side]
            assert looks(crop, Axes(0, 1)) == (np.ptp(crop) > 0,)


@pytest.mark.parametrize("folder", ["test", "thermal", "multiband", "pairs", "volumes"])
def test_real_intensities_are_enlarged(shared, folder):
    paths = [path for path in (shared / folder).rglob("*.*") if path.suffix.lower() == ".tif"]
    assert paths
    for image in map(sr.open_image, paths):
        assert not any(looks(image.data, image.axes)), image.files


def is_repeated(image, **options):
    with warnings.catch_warnings(action="ignore", category=sr.Notice):
        result = sr.upscale(image, 2, **options)
    given, result = (one.data if isinstance(one, sr.Image) else one for one in (image, result))
    return np.array_equal(result, blocks(given, 2))


NAMES = ["SCL", "T29UNU_SCL_20m", "QA_PIXEL", "QA60", "pixel_qa", "nuclei mask", "Labels [1]"]
NAMES += ["HLS.S30.T10TEM.v2.0.Fmask", "nuclei_0.5um_mask"]
OTHERS = ["CellMask Orange", "Scl-GFP", "ST_QA", "GFP label", "cells_for_segmentation", "QA slide"]


@pytest.mark.parametrize("name", NAMES + OTHERS)
def test_the_name_of_a_channel_or_its_file_is_believed(name, tmp_path):
    values = texture(24, 24).astype("u2")
    named = sr.Image(values, sr.Calibration.plain("YX", channels=(sr.Channel(name),)))
    sr.save_image(values, tmp_path / f"{name}.tif")
    for image in (named, sr.open_image(tmp_path / f"{name}.tif")):
        assert is_repeated(image, denoise=True) == (name in NAMES)


def test_asking_to_remove_noise_settles_a_doubt_but_blends_no_clean_mask():
    dim = np.rint(COLUMNS / 150 + np.random.default_rng(0).normal(0, 0.2, MASK.shape)).clip(0)
    assert is_repeated(dim)
    assert not is_repeated(dim, denoise=True)
    assert is_repeated(LABELS, denoise=True)
