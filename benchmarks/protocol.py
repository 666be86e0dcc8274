"""The data, the papers' scoring protocol, and timing, for all benchmarks."""

import json
import os
import resource
import time
from pathlib import Path

import numpy as np

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.metrics import psnr, ssim
from napari_sparse_sr.imaging.planes import grey_planes
from napari_sparse_sr.imaging.recording import Recorder
from napari_sparse_sr.io.images import list_images

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ["SPARSE_SR_DATA"])
PAPERS = sr.Optics(sampling="bicubic")
RESULTS = ROOT / "benchmarks" / "results.json"


def paper_set(name):
    """A set's images by name, as studio-range luma rounded to 8 bits."""
    images = {}
    for path in list_images(DATA / "papers" / name):
        pixels = sr.open_image(path).data.astype(np.float64)
        if pixels.ndim == 3:
            pixels = np.floor(pixels @ [65.481, 128.553, 24.966] / 255 + 16.5)
        images[path.stem] = pixels.astype(np.float32)
    return images


def stretched(plane):
    """Scaled to fill 0..255."""
    return np.float32((plane - plane.min()) * 255 / np.ptp(plane))


def planes(folder):
    """Every grey plane and band of a folder's images, each stretched to 0..255."""
    found = []
    for path in list_images(DATA / folder):
        image = sr.open_image(path)
        stack = grey_planes(image.data, image.axes, None)
        found += map(stretched, stack.reshape(-1, *stack.shape[2:]))
    return found


def cropped(image, scale):
    """Cut to a multiple of the scale."""
    return image[: len(image) // scale * scale, : image.shape[1] // scale * scale]


def paper_scores(images, scale, model=None, with_ssim=True):
    """Each image's PSNR, SSIM and seconds by the papers' protocol; with no model, bicubic's."""
    rows, inner = [], (slice(scale, -scale),) * 2
    for image in images.values():
        truth = cropped(image, scale)
        low = Recorder(PAPERS, scale)(truth)
        start = time.perf_counter()
        result = bicubic(low, scale) if model is None else sr.upscale(low, model=model, noise=0)
        seconds = time.perf_counter() - start
        pair = truth[inner], result.clip(0, 255).round()[inner]
        rows.append((psnr(*pair, 255), ssim(*pair, 255) if with_ssim else 0, seconds))
    return np.array(rows)


def timed(function, *arguments, **options):
    """A call's result and its seconds."""
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def fastest(function, repeats=5, pause=0.0):
    """The least time of several calls, after one that warms up and a pause for spinning threads."""
    time.sleep(pause)
    function()
    return min(timed(function)[1] for _ in range(repeats))


def scene(side, dtype=np.uint16, kind="sem", index=0):
    """A square of real test data of any size, by mirroring, filling most of the type's range."""
    plane = planes(f"test/{kind}")[index]
    square = np.pad(plane, [(0, max(side - n, 0)) for n in plane.shape], "symmetric")[:side, :side]
    return (square * (257 if dtype == np.uint16 else 1)).astype(dtype)


def table(*rows):
    """Print rows as Markdown; the first is the heading."""
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def peak_memory(who=resource.RUSAGE_SELF):
    """The most that this process has held, in GB, on Linux."""
    return resource.getrusage(who).ru_maxrss / 1e6


def keep(name, values):
    """Update the figures that `plot.py` draws."""
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results.setdefault(name, {}).update(
        {key: round(float(value), 3) for key, value in values.items()}
    )
    RESULTS.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
