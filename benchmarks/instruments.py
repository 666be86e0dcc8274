"""Decibels over bicubic on microscopy and remote sensing, with noise and blur, at x3."""

import sys

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from protocol import cropped, planes, stretched, table, timed

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.metrics import psnr
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.imaging.resample import bicubic
from napari_sparse_sr.io.model_file import built_in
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


def recorded(truth, noise, shot=0, psf_sigma=0):
    """The image at a third of its size."""
    rng, low = np.random.default_rng(0), Recorder(sr.Optics(psf_sigma=psf_sigma), 3)(truth)
    low = shot * rng.poisson(low / shot) if shot else low
    return np.float32(low + noise * rng.normal(size=low.shape))


def gain(truth, low, model, **options):
    """Decibels over bicubic, against the clean image."""
    result = sr.upscale(low, model=model, **options)
    return psnr(truth, result, 255) - psnr(truth, bicubic(low, 3), 255)


def cells(gains):
    """Each kind's mean, their mean, and the worst image."""
    means = [np.mean(kind) for kind in gains]
    return [f"{value:+.2f}" for value in (*means, np.mean(means), min(map(min, gains)))]


def built_in_models(truths):
    rows = []
    for name in METHODS:
        for case, noise in CASES.items():
            gains = [
                [gain(t, recorded(t, *noise), built_in(name, 3)) for t in kind] for kind in truths
            ]
            rows.append([f"`{name}`", case, *cells(gains)])
    table(["Built-in", "Case", *KINDS, "Mean", "Worst image"], *rows)


def small(truths):
    """Random crops, each enlarged alone, so that its noise is estimated from little."""
    rng, rows, model = np.random.default_rng(0), [], built_in("anr-tree", 3)
    for side in (32, 64):
        views = [[sliding_window_view(t, (3 * side,) * 2) for t in kind] for kind in truths]
        chosen = [kind[at % len(kind)] for kind in views for at in range(50)]
        crops = [stretched(view[tuple(rng.integers(view.shape[:2]))]) for view in chosen]
        gains = np.array(
            [[gain(c, recorded(c, *noise), model) for noise in CASES.values()] for c in crops]
        )
        rows.append(
            [side, f"{gains.mean():+.2f}", f"{gains.min():+.2f}", f"{(gains < -0.1).mean():.1%}"]
        )
    table(["Input side", "Mean", "Worst", "Below -0.1"], *rows)


def matched(truths):
    rows = []
    for noise in (0, 3):
        optics, gains = sr.Optics(psf_sigma=0.6, noise=noise), []
        for name, kind in zip(KINDS, truths, strict=True):
            model = sr.train(planes(f"train/{name}"), 3, optics=optics)
            gains.append([gain(t, recorded(t, noise, 0, 0.6), model) for t in kind])
        rows.append([f"PSF 0.6, noise {noise}", *cells(gains)])
    table(["Trained on its own kind", *KINDS, "Mean", "Worst image"], *rows)


def adapted(truths):
    rows = []
    for noise, blur in ((0, 0), (3, 0), (10, 0), (3, 0.6)):
        changes = []
        for truth in (kind[0] for kind in truths):
            low = recorded(truth, noise, 0, blur)
            model = sr.train([low], 3, adapt=True, optics=sr.Optics(psf_sigma=blur))
            changes.append(gain(truth, low, model) - gain(truth, low, built_in("anr-tree", 3)))
        rows.append([f"PSF {blur}, noise {noise}", *(f"{change:+.2f}" for change in changes)])
    table(["Adapted, over built-in", *KINDS], *rows)
    print(
        "Adapting to 512x512: "
        f"{timed(sr.train, [truths[1][0][:512, :512]], 3, adapt=True)[1]:.1f} s\n"
    )


if __name__ == "__main__":
    clean = [[cropped(plane, 3) for plane in planes(f"test/{kind}")] for kind in KINDS]
    for part in (built_in_models, small, matched, adapted):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part(clean)
