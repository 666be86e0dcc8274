"""What the default settings do to microscopy and remote sensing, beside bicubic.

`quality` runs `images`, `crops`, `spots` and `denoised`; `trained` runs `matched` and `adapted`.
Any of those can be named alone, and so can methods: `instruments.py spots anr-tree`.
"""

import sys
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from protocol import cropped, planes, stretched, table
from spots import spot_tables

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.metrics import psnr
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.methods import METHODS

KINDS = ("fluorescence", "sem", "aerial", "satellite")
# Shot noise counts one photon for each grey level, and in the dim case one for every four.
CASES = {
    "noise 0": (0, 0),
    "noise 3": (3, 0),
    "noise 10": (10, 0),
    "shot": (0, 1),
    "dim shot": (0, 4),
}
GCSC_SIDE = 384  # of the middle of each image, which is all that the slowest method enlarges


@cache
def truths():
    """Each kind's test images."""
    return [[cropped(plane, 3) for plane in planes(f"test/{kind}")] for kind in KINDS]


def recorded(truth, noise, shot=0, psf_sigma=0, scale=3, seed=0):
    """The image, binned."""
    rng, low = np.random.default_rng(seed), Recorder(sr.Optics(psf_sigma=psf_sigma), scale)(truth)
    low = shot * rng.poisson(low / shot) if shot else low
    return np.float32(low + noise * rng.normal(size=low.shape))


def gain(truth, low, **options):
    """Decibels over bicubic, against the clean image."""
    scale = len(truth) // len(low)
    result = sr.upscale(low, scale, **options)
    return psnr(truth, result, 255) - psnr(truth, bicubic(low, scale), 255)


def cells(gains):
    """Each kind's mean, their mean, and the worst image."""
    means = [np.mean(kind) for kind in gains]
    return [f"{value:+.2f}" for value in (*means, np.mean(means), min(map(min, gains)))]


def middle(truth, side):
    top, left = (max(size - side, 0) // 2 for size in truth.shape)
    return truth[top : top + side, left : left + side]


def whole_images(methods, title, **options):
    rows = []
    for name in methods:
        kinds = [[middle(t, GCSC_SIDE) if name == "gcsc" else t for t in k] for k in truths()]
        for case, noise in CASES.items():
            gains = [
                [gain(t, recorded(t, *noise), method=name, **options) for t in kind]
                for kind in kinds
            ]
            rows.append([f"`{name}`", case, *cells(gains)])
    table([title, "Case", *KINDS, "Mean", "Worst image"], *rows)


def images(methods):
    whole_images(methods, "By default, x3")


def denoised(methods):
    whole_images(methods, "With denoise, x3", denoise=True)


def crops(methods):
    """Random crops at x2, x3 and x4 in every case, each enlarged alone."""
    rows = []
    for name in methods:
        for side in (16, 32, 64):
            rng, gains = np.random.default_rng(side), []
            for at in range((96 if name == "gcsc" else 384) * 16 // side):
                kind, scale = truths()[at % len(KINDS)], 2 + at % 3
                image = kind[rng.integers(len(kind))]
                views = sliding_window_view(image, (min(side, len(image) // scale) * scale,) * 2)
                truth = stretched(views[tuple(rng.integers(views.shape[:2]))])
                for noise in CASES.values():
                    gains.append(gain(truth, recorded(truth, *noise, 0, scale, at), method=name))
            summary = f"{np.mean(gains):+.2f}", f"{min(gains):+.2f}"
            rows.append([f"`{name}`", side, len(gains), *summary, sum(g < -0.1 for g in gains)])
    table(["Crops", "Input side", "Count", "Mean", "Worst", "Below -0.1"], *rows)


def matched(_):
    rows = []
    for noise in (0, 3):
        optics, gains = sr.Optics(psf_sigma=0.6, noise=noise), []
        for name, kind in zip(KINDS, truths(), strict=True):
            model = sr.train(planes(f"train/{name}"), 3, optics=optics)
            gains.append([gain(t, recorded(t, noise, 0, 0.6), model=model) for t in kind])
        rows.append([f"PSF 0.6, noise {noise}", *cells(gains)])
    table(["Trained on its own kind", *KINDS, "Mean", "Worst image"], *rows)


def adapted(_):
    rows = []
    for noise, blur in ((0, 0), (3, 0), (10, 0), (3, 0.6)):
        changes = []
        for truth in (kind[0] for kind in truths()):
            low = recorded(truth, noise, 0, blur)
            model = sr.train([low], 3, adapt=True, optics=sr.Optics(psf_sigma=blur))
            changes.append(gain(truth, low, model=model) - gain(truth, low))
        rows.append([f"PSF {blur}, noise {noise}", *(f"{change:+.2f}" for change in changes)])
    table(["Adapted, over built-in", *KINDS], *rows)


PARTS = {
    "quality": {"images": images, "crops": crops, "spots": spot_tables, "denoised": denoised},
    "trained": {"matched": matched, "adapted": adapted},
}

if __name__ == "__main__":
    chosen = [name for name in METHODS if name in sys.argv]
    asked = set(sys.argv[1:]) - set(chosen) or set(PARTS)
    for group, parts in PARTS.items():
        for name, part in parts.items():
            if asked & {group, name}:
                part(chosen or list(METHODS))
