"""No option is dropped in silence: with every task, each changes the result, or says why not."""

import warnings
from dataclasses import fields, replace
from functools import cache

import numpy as np
import pytest
from scenes import binned, gain, spot, texture
from scipy import ndimage

import napari_sparse_sr as sr
from napari_sparse_sr.tasks.options import Options

FINE = ndimage.gaussian_filter(texture(2, 3, 160, 160), (0, 0, 1.3, 1.3)) * 16 - 300
FINE[1] *= 0.5
NOISE = np.random.default_rng(0).normal(0, 12, (2, 3, 80, 80))
PIXELS = (binned(FINE, 2) + NOISE).astype("u2")
STEPS = {"Z": 0.4, "Y": 0.2, "X": 0.2}
IMAGE = sr.Image(
    PIXELS, sr.Calibration((sr.Axis("Q"), *(sr.Axis(n, s, "um") for n, s in STEPS.items())))
)

TASKS = {
    "enlarge": {"scale": 2},
    "denoise": {"scale": 1, "denoise": True},
    "deblur": {"scale": 1, "optics": sr.Optics(psf_sigma=0.6)},
    "isotropic": {"isotropic": True},
    "guided": {"guide": sr.Image(FINE[0], sr.Calibration.plain("ZYX"))},
}

#: For each option, a value that is neither its default nor what the task or the image implies.
OPTIONS = {
    "scale": [3],
    "pixel_size": [0.08],
    "isotropic": [True, False],
    "method": ["anr"],
    "model": ["trained"],
    "optics": [sr.Optics(psf_sigma=0.4), sr.Optics(psf_sigma=2.6), sr.Optics()],
    "guide": [sr.Image(FINE[1], sr.Calibration.plain("ZYX"))],
    "explained": [True],
    "denoise": [None],  # the opposite of what the task does
    "across": [0, ()],
    "noise": [0, 60],
    "classes": [True],
    "conserve": [True],
    "axes": ["ZX"],
    "rgb": [True],
    "channel_axis": [1],
    "bands": [[1]],
    "region": [np.s_[2:20, 3:9]],
    "nodata": [int(PIXELS[0, 0, 9, 9])],
    "bit_depth": [11],
    "dtype": ["f4"],
}
OPTICS = {
    "psf_sigma": [0.2, 0.45],
    "psf": [spot(7, 3, 3, 0.5)],
    "psf_pitch": [0.5],
    "sampling": ["point", "bicubic"],
    "noise": [60],
    "shot_noise": [3],
    "axial_sigma": [0.5],
    "axial_sampling": ["point"],
    "psf_shape": ["airy"],
    "noise_correlation": [(0, 0.3)],
}


@cache
def trained():
    return sr.train([texture(120, 120)], 2, roots=2, steps=20)


def outcome(options):
    """A run's pixels and its notices."""
    with warnings.catch_warnings(record=True, action="always") as notices:
        return sr.upscale(IMAGE, **options).data, {str(one.message) for one in notices}


@cache
def usual(task):
    return outcome(TASKS[task])


def has_effect(task, options):
    try:
        pixels, notices = outcome(TASKS[task] | options)
    except ValueError:
        return True
    same = np.array_equal(pixels, usual(task)[0]) and pixels.dtype == usual(task)[0].dtype
    return not same or bool(notices - usual(task)[1])


def test_every_option_is_listed():
    assert {*OPTIONS, "tile"} == {one.name for one in fields(Options)}  # a tile changes no result
    assert {*OPTICS} == {one.name for one in fields(sr.Optics)}


@pytest.mark.parametrize("task", TASKS)
def test_each_option_changes_the_result_or_says_why_not(task, monkeypatch):
    monkeypatch.setattr("napari_sparse_sr.training.on_demand.EFFORT", 0.01)
    given, silent = TASKS[task], []
    for name, value in ((name, value) for name, values in OPTIONS.items() for value in values):
        value = {"model": trained(), "denoise": task not in ("denoise", "deblur")}.get(name, value)
        if name == "isotropic" and value == given.get(name, False):
            continue
        if not has_effect(task, {name: value}):
            silent.append((name, value))
    for name, value in ((name, value) for name, values in OPTICS.items() for value in values):
        optics = given.get("optics", sr.Optics())
        optics = replace(optics, **{"psf_sigma": 0} if name == "psf" else {})
        if not has_effect(task, {"optics": replace(optics, **{name: value})}):
            silent.append((f"optics.{name}", value))
    assert not silent


def test_stating_point_sampling_restores_point_samples_better(monkeypatch):
    monkeypatch.setattr("napari_sparse_sr.training.on_demand.EFFORT", 0.3)
    truth = texture(180, 180)
    low, points = truth[1::3, 1::3], sr.Optics(sampling="point")
    assert gain(sr.upscale(low, 3, optics=points), sr.upscale(low, 3), truth) > 0.5


def test_each_band_of_an_unnamed_stack_has_its_own_optics_with_a_guide():
    optics = sr.Optics(psf_sigma=0.3), sr.Optics(psf_sigma=0.6)
    with warnings.catch_warnings(action="ignore", category=sr.Notice):
        both = sr.upscale(PIXELS[:, 0], guide=FINE[0, 0], optics=optics)
        named = sr.upscale(PIXELS[:, 0], guide=FINE[0, 0], optics=optics, channel_axis=0)
    np.testing.assert_array_equal(both, named)
