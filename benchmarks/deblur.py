"""Undoing a stated blur, beside the usual ways.

`python benchmarks/deblur.py PART ...`, where a part is `blurs`, `pairs`, `spots`, `guard` or
`speed`. `quality` stands for the first four. Fitted models are cached as usual, except in `speed`.
"""

import os
import sys
import tempfile

import numpy as np
import tifffile
from protocol import DATA, cropped, fastest, planes, scene, table, timed
from scipy import ndimage, optimize, special
from skimage import restoration
from skimage.registration import phase_cross_correlation

import napari_sparse_sr as sr
from napari_sparse_sr.core.axes import Axes
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.measure.survey import Survey
from napari_sparse_sr.tasks.deblur.plan import blur_bound

KINDS = ("aerial", "fluorescence", "histology", "satellite", "sem")
BLURS = (0.6, 1.0, 1.5)
NOISE = 3
SIDE = 512  # of a test image, at most
BORDER = 12  # result pixels that are not scored
PAIRS = DATA / "pairs"


def test_images():
    """The middle of one plane of each test image, or of two if it has over four bands."""
    found = []
    for kind in KINDS:
        every = planes(f"test/{kind}")
        for plane in (
            every[1 :: {"aerial": 4, "satellite": 2}[kind]] if kind in KINDS[::3] else every
        ):
            top, left = (max((length - SIDE) // 2, 0) for length in plane.shape)
            found.append(cropped(plane[top : top + SIDE, left : left + SIDE], 2))
    return found


def recorded(truth, sigma):
    """At half the size, through a Gaussian blur, with noise."""
    low = Recorder(sr.Optics(psf_sigma=sigma), 2)(truth)
    return np.float32(np.random.default_rng(0).normal(low, NOISE))


def decibels(result, truth, fitted=False):
    """Minus the error in decibels, away from the border; after a linear fit if `fitted`."""
    result, truth = (np.float64(a[BORDER:-BORDER, BORDER:-BORDER]).ravel() for a in (result, truth))
    if fitted:
        result = np.polyval(np.polyfit(result, truth, 1), result)
    return -10 * np.log10(np.mean((result - truth) ** 2))


def best_lucy(low, scale, sigma, score, pedestal=0.0):
    """Richardson-Lucy on the bicubic enlargement: its best score, and that iteration.

    Its blur allows for the pixel's area. Borders are mirrored, which scikit-image's are not.
    """
    seen, width = (bicubic(low, scale) + pedestal).clip(1e-3), scale * np.hypot(sigma, 0.25)
    estimate, scores = np.full_like(seen, seen.mean()), []
    while len(scores) < 500 and (len(scores) < 4 or np.argmax(scores) > len(scores) - 4):
        ratio = seen / ndimage.gaussian_filter(estimate, width).clip(1e-9)
        estimate *= ndimage.gaussian_filter(ratio, width)
        scores.append(score(estimate - pedestal))
    return max(scores), np.argmax(scores) + 1


def blurs():
    """Decibels over bicubic on the test images, with the right blur and with a wrong one."""
    images, rows = test_images(), []
    for sigma in BLURS:
        gains, lucy = {}, []
        for share in (1, 0.8, 1.25):
            gains[share] = []
            for truth in images:
                low = recorded(truth, sigma * share)
                plain = decibels(bicubic(low, 2), truth)
                result = sr.upscale(low, 2, optics=sr.Optics(psf_sigma=sigma))
                gains[share].append(decibels(result, truth) - plain)
                if share == 1:
                    best, _ = best_lucy(
                        low, 2, sigma, lambda a, t=truth: decibels(a, t), 10 * NOISE
                    )
                    lucy.append(best - plain)
        ours = [f"{np.mean(one):+.2f} ({min(one):+.2f})" for one in gains.values()]
        rows.append((sigma, f"{np.mean(lucy):+.2f} ({min(lucy):+.2f})", *ours))
    print(f"Mean (worst) of {len(images)} images, dB over bicubic, x2, noise {NOISE}")
    table(("Stated blur", "Richardson-Lucy at its best", "Ours", "True x0.8", "True x1.25"), *rows)


def real_pairs():
    """Each pair's name, its blurred recording, and the sharper one at twice or once its size."""
    for name in ("trainA", "trainB", "validA", "validB"):
        low, fine = (
            np.float32(tifffile.imread(PAIRS / f"confocal_sted/synapse_{name}_{kind}.tif"))
            for kind in ("confocal", "sted")
        )
        yield f"Confocal and STED, {name}", low, Recorder(sr.Optics(), 2)(fine)
    fine = np.float32(tifffile.imread(PAIRS / "dlsim_microtubule/sim.tif"))
    for light in ("normal", "low"):
        # These frames were interpolated onto the finer grid; binning restores the camera's.
        frames = np.float32(tifffile.imread(PAIRS / f"dlsim_microtubule/raw_{light}_light.tif"))
        yield f"Widefield and SIM, {light} light", Recorder(sr.Optics(), 2)(frames.mean(0)), fine
    stack = np.float32(tifffile.imread(PAIRS / "widefield_confocal_3d/xyzc_16bit__dna_conf_wf.tif"))
    confocal, widefield = cropped(stack[stack[:, 0].std(axis=(1, 2)).argmax()].T, 2).T
    yield "Widefield, binned, and confocal", Recorder(sr.Optics(), 2)(widefield.copy()), confocal


def registered(low, fine):
    """The sharper image moved onto the other, and the blur that best turns it into the other."""

    def band(plane):
        return ndimage.gaussian_filter(plane, 2) - ndimage.gaussian_filter(plane, 6)

    shift = phase_cross_correlation(
        band(bicubic(low, 2)), band(fine), upsample_factor=20, normalization=None
    )[0]
    fine = ndimage.shift(fine, shift, mode="reflect")

    def misfit(sigma):
        again = Recorder(sr.Optics(psf_sigma=sigma), 2)(fine)
        return -np.corrcoef(band_pass(again), band_pass(low))[0, 1]

    def band_pass(plane):  # without the haze from other depths, which no blur of a plane explains
        return (plane - ndimage.gaussian_filter(plane, 4))[6:-6, 6:-6].ravel()

    return fine, round(optimize.minimize_scalar(misfit, bounds=(0.3, 4)).x, 1)


def pairs():
    """Decibels over bicubic against a real sharper recording, after a linear fit."""
    rows = []
    for name, low, sharper in real_pairs():
        fine, sigma = registered(low, sharper)

        def score(result, fine=fine):
            return decibels(result, fine, fitted=True)

        plain, (lucy, iteration) = score(bicubic(low, 2)), best_lucy(low, 2, sigma, score)
        try:
            ours = f"{score(sr.upscale(low, 2, optics=sr.Optics(psf_sigma=sigma))) - plain:+.2f}"
        except ValueError:
            ours = "refused"
        rows.append((name, sigma, f"{lucy - plain:+.2f} ({iteration})", ours))
    table(("Pair", "Blur", "Richardson-Lucy at its best (iteration)", "Ours"), *rows)


def beads(sigma, rng):
    """Forty beads of 250 to 750 photons at their peak, on a background of 100."""
    edges, image = np.arange(257) - 0.5, np.full((256, 256), 100.0)
    for place in rng.uniform(0, 256, (40, 2)):
        down, across = np.diff(special.ndtr((edges - place[:, None]) / sigma))
        image += np.outer(down, across) * 2 * np.pi * sigma**2 * rng.uniform(250, 750)
    return rng.poisson(image)


def spots():
    """The error of `from_spots` on five simulated fields for each blur."""
    rng, sigmas = np.random.default_rng(0), (0.5, 0.75, 1, 1.5, 2, 3)
    errors = [
        max((sr.Optics.from_spots(beads(s, rng)).psf_sigma / s - 1 for _ in range(5)), key=abs)
        for s in sigmas
    ]
    table(("True sigma", *sigmas), ("Worst error", *(f"{error:+.1%}" for error in errors)))


def guard():
    """How many of the test images refuse a blur that is stated too wide."""
    images, shares, rows = test_images(), (1, 1.25, 1.5, 2, 3), []
    for sigma in BLURS:
        surveys = [Survey(recorded(truth, sigma), Axes(0, 1), None) for truth in images]
        counts = [sum(blur_bound(s, 0, sigma * k) < sigma * k for s in surveys) for k in shares]
        rows.append((sigma, *counts))
    table((f"Refused of {len(images)}; true blur", *(f"Stated x{k}" for k in shares)), *rows)


def speed():
    """The first fit, later calls beside the plain call, and scikit-image's Richardson-Lucy."""
    optics, rows = sr.Optics(psf_sigma=1), []
    psf = Recorder(optics, 2).weights[1:, 1:].astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SPARSE_SR_CACHE"] = folder
        low = recorded(scene(512, np.float32), 1)
        _, compiling = timed(sr.upscale, low, 2, optics=sr.Optics(psf_sigma=0.8), threads=2)
        _, first = timed(sr.upscale, low, 2, optics=optics, threads=2)
        print(f"First fit: {first:.1f} s ({compiling:.1f} s with imports and any compiling)\n")
        for side in (512, 1024):
            low = recorded(scene(2 * side, np.float32), 1)
            plain = fastest(lambda low=low: sr.upscale(low, 2, threads=2), 15)
            ours = fastest(lambda low=low: sr.upscale(low, 2, optics=optics, threads=2), 15)
            large = bicubic(low, 2).clip(1)
            lucy = fastest(lambda a=large: restoration.richardson_lucy(a, psf, 20, clip=False), 2)
            times = (f"{1000 * seconds:.1f}" for seconds in (plain, ours, lucy))
            rows.append((side, *times, f"{ours / plain:.2f}", f"{lucy / ours:.0f}"))
    heading = "Plain, ms", "With optics, ms", "Richardson-Lucy, 20 iterations, ms"
    table(("Input side", *heading, "Over plain", "Times as fast"), *rows)


if __name__ == "__main__":
    QUALITY = ["blurs", "pairs", "spots", "guard"]
    for asked in sys.argv[1:] or ["quality", "speed"]:
        for part in QUALITY if asked == "quality" else [asked]:
            globals()[part]()
