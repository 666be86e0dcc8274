"""Removing real and simulated noise, beside the usual ways.

`python benchmarks/denoise.py PART ...`, where a part is `fields`, `series`, `light` or `speed`.
`beside PATH` times another checkout beside this one. The peers need `bm3d` and `bm4d`.
"""

import os
import subprocess
import sys

import numpy as np
import PIL.Image
import tifffile
from protocol import DATA, ROOT, fastest, table, timed
from scipy import ndimage, optimize

import napari_sparse_sr as sr


def denoised(pixels, names="YX", **options):
    image = sr.Image(pixels, sr.Calibration.plain(names))
    return sr.upscale(image, 1, denoise=True, **options).data


def decibels(result, truth, peak=255):
    return 10 * np.log10(peak**2 / np.mean(np.square(result - truth, dtype=float)))


def anscombe(noisy, clean):
    """The image with its true noise made 1 everywhere, and the function that undoes that."""
    lit = clean < 200  # not saturated
    errors = (noisy - clean)[lit] ** 2
    gain, offset = np.polyfit(clean[lit], errors, 1, w=1 / (clean[lit] + clean.mean()))
    dark = min(-offset / gain, np.quantile(noisy, 0.01))
    even = 2 * np.sqrt((noisy - dark).clip(0) / gain + 3 / 8)
    return even, lambda result: ((result / 2) ** 2 - 1 / 8) * gain + dark


def fields():
    """PSNR on real noise. The peers' settings come from the clean image."""
    import bm3d

    for folder in ("fmd_test_mix", "fmd_noisy_clean"):
        rows = {}
        for path in sorted((DATA / "pairs" / folder).glob("*_noisy.*")):
            paths = path, path.with_name(path.name.replace("_noisy", "_clean"))
            noisy, clean = (np.float32(PIL.Image.open(one)) for one in paths)
            even, back = anscombe(noisy, clean)
            candidates = (
                [noisy],
                (ndimage.gaussian_filter(noisy, sigma) for sigma in np.arange(0.5, 4, 0.05)),
                [back(bm3d.bm3d(even, 1))],
                [denoised(noisy)],
            )
            rows[path.stem.removesuffix("_noisy")] = [
                max(decibels(one.clip(0, 255), clean) for one in results) for results in candidates
            ]
        rows["Mean"] = np.mean(list(rows.values()), axis=0)
        lines = ((name, *map("{:.2f}".format, scores)) for name, scores in rows.items())
        table((f"`{folder}`", "Noisy", "Gaussian blur", "BM3D", "Ours"), *lines)


def recordings():
    """Two stacks and two drifting, fading films, of 20 photons in their bright parts."""

    def read(name):
        return ndimage.gaussian_filter(np.float32(tifffile.imread(DATA / name)), 0.6)

    nuclei = read("volumes/aniso_cells3d/nuclei.tif")[16:48, 64:192, 64:192]
    truths = {
        "Nuclei, z": nuclei - nuclei.min(),
        "Embryo, z": read("test/volume/arabidopsis-embryo.tif")[36:68, :104, :104],
    }
    field = read("test/fluorescence/F7_01_3_2_RFP_001.tif")
    brightness = ndimage.uniform_filter(field, 128)[100:-100, 100:-100]
    top, left = np.add(np.unravel_index(brightness.argmax(), brightness.shape), 20)
    field = field[top : top + 160, left : left + 160]
    for speed in (0.05, 0.5):
        moved = (
            ndimage.shift(field - field.min(), np.array([0.8, -0.6]) * speed * at)
            for at in range(32)
        )
        film = np.array(list(moved))[:, 24:152, 8:136] * np.exp(-np.arange(32) / 60)[:, None, None]
        truths[f"A soft field, {speed} pixels a frame"] = film
    for name, truth in truths.items():
        truth = np.float32(truth * 20 / np.percentile(truth, 99.5)).clip(0)
        yield name, truth, np.float32(np.random.default_rng(0).poisson(truth))


def series():
    """Decibels over the best Gaussian blur in three dimensions."""
    import bm4d

    rows = []
    for name, truth, noisy in recordings():
        widths = [(along, side, side) for along in (0.5, 1, 1.5, 2.5) for side in (0.7, 1, 1.4, 2)]
        plain = max(decibels(ndimage.gaussian_filter(noisy, one), truth) for one in widths)
        peer = (bm4d.bm4d(2 * np.sqrt(noisy + 3 / 8), 1) / 2) ** 2 - 1 / 8
        results = peer, denoised(noisy, "ZYX", across=()), denoised(noisy, "ZYX")
        rows.append((name, *(f"{decibels(one, truth) - plain:+.2f}" for one in results)))
    table(("dB over the best blur", "BM4D", "Each plane alone", "With neighbours"), *rows)


def light():
    """How far the time constant of fading or recovering spots moves, on 20 photons a pixel."""
    rows = []
    for width, height, time in (
        (1.3, 200, 10), (1.3, 40, 25), (1.3, 40, 10), (1.3, 40, 3), (1.3, 20, 10), (5, 10, 8),
        (8, -12, 5), (4, -15, 8), (2, -15, 8),
    ):  # fmt: skip
        points, step, start = np.zeros((192, 192)), 24 if width < 3 else 64, 5 * (height < 0)
        points[step // 2 :: step, step // 2 :: step] = 2 * np.pi * width**2
        far, times = (
            ndimage.distance_transform_edt(points == 0),
            np.arange(-start, max(3 * time, 16)),
        )
        course = height * np.exp(-times / time) * (times >= 0)
        truth, changes = 20 + course[:, None, None] * ndimage.gaussian_filter(points, width), []
        for seed in range(10, 15):
            raw, found = np.float32(np.random.default_rng(seed).poisson(truth)), []
            for film in (raw, denoised(raw, "TYX")):
                trace = film[:, far <= 2.3 * width].mean(1) - film[
                    :, far > min(6 * width, 28)
                ].mean(1)
                fit = optimize.curve_fit(
                    lambda t, a, b: a * np.exp(-t / b),
                    times[start:],
                    trace[start:],
                    (trace[start], time),
                )
                found.append(fit[0][1])
            changes.append(found[1] / found[0] - 1)
        rows.append((width, f"{height / 20**0.5:+.0f}", time, f"{np.mean(changes):+.1%}"))
    table(("Sigma", "Height / noise", "Time constant, frames", "Its change"), *rows)


SHAPES = {"256 x 256": (256, 256), "2048 x 2048": (2048, 2048), "32 x 256 x 256": (32, 256, 256)}


def photons(shape):
    light = ndimage.gaussian_filter(np.random.default_rng(0).random(shape[-2:]), 4)
    return np.uint16(np.random.default_rng(1).poisson(5 + 400 * (light - light.min()), shape))


def timings():
    """The seconds for each of `SHAPES`, with any planes on their own."""
    for shape in SHAPES.values():
        pixels = photons(shape)
        yield fastest(lambda a=pixels: sr.upscale(a, 1, denoise=True, threads=2), 7)


def timings_of(checkout):
    """`timings` in a process of its own, with the package from a checkout."""
    command = [sys.executable, "-c", "import denoise; print(*denoise.timings())"]
    paths = {"PYTHONPATH": os.pathsep.join([f"{checkout}/src", str(ROOT / "benchmarks")])}
    return [float(one) for one in subprocess.check_output(command, env=os.environ | paths).split()]


def beside(other):
    """Megapixels a second on two threads, and against another checkout, in three turns each."""
    ours, theirs = np.min([[timings_of(ROOT), timings_of(other)] for _ in range(3)], axis=0)
    rows = (
        (name, f"{np.prod(shape) / own / 1e6:.1f}", f"{before / own:.2f}")
        for (name, shape), own, before in zip(SHAPES.items(), ours, theirs, strict=True)
    )
    table(("Planes alone", "MP/s", "Times the other checkout's"), *rows)


def speed():
    """With and without neighbours on two threads, beside BM3D and BM4D."""
    import bm3d
    import bm4d

    film = photons((32, 256, 256))
    alone, helped = (
        fastest(lambda one=one: sr.upscale(film, 1, denoise=True, across=one, threads=2))
        for one in ((), 0)
    )
    even = 2 * np.sqrt(film + 3 / 8)
    peers = timed(bm3d.bm3d, even[0], 1)[1] * len(film), timed(bm4d.bm4d, even, 1)[1]
    times = dict(
        zip(
            ("Planes alone", "With neighbours", "BM3D", "BM4D"),
            (alone, helped, *peers),
            strict=True,
        )
    )
    lines = ((name, f"{seconds:.3g}", f"{seconds / alone:.3g}") for name, seconds in times.items())
    table(("32 x 256 x 256", "Seconds", "Times planes alone"), *lines)


if __name__ == "__main__":
    if sys.argv[1:2] == ["beside"]:
        beside(sys.argv[2])
    else:
        for part in sys.argv[1:] or ["fields", "series", "light"]:
            globals()[part]()
