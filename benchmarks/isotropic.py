"""Enlarging z, beside the better of Keys' cubic and a cubic spline along z.

`quality` runs `binned`, `thinned` and `round`, and any of those can be named alone. `speed` times
learning and running, and `memory` makes a 2 GB stack isotropic from file to file.
"""

import os
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tifffile
from protocol import DATA, fastest, peak_memory, stretched, table, timed
from scipy import ndimage
from scipy.interpolate import CubicSpline

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.imaging.metrics import psnr

VOLUMES = DATA / "volumes"
TRUTHS = {"FIB-SEM": "iso_fibsem_medulla/sample1.tif", "Bone": "iso_microct_bone/bone.tif"}


def cubic(stack, factor):
    return bicubic(np.ascontiguousarray(stack.swapaxes(0, 1)), (factor, 1)).swapaxes(0, 1)


def cubics(stack, factor):
    """Keys' cubic, and a cubic spline, which is far better where z is smooth."""
    spline = ndimage.zoom(stack, (factor, 1, 1), order=3, mode="reflect", grid_mode=True)
    return cubic(stack, factor), spline


def sliced(truth, sigma=0, noise=0, factor=4):
    """The volume blurred by `sigma` slices along z, and binned."""
    blurred = ndimage.gaussian_filter1d(truth, sigma * factor, 0) if sigma else truth
    stack = blurred.reshape(-1, factor, *truth.shape[1:]).mean(axis=1)
    return np.float32(np.random.default_rng(0).normal(stack, noise))


def gain(truth, result, *peers):
    """Decibels over the best of the peers."""
    return psnr(truth, result, 255) - max(psnr(truth, plain, 255) for plain in peers)


def binned():
    """Isotropic volumes, stretched to 0..255, without the first and last slice."""
    rows = []
    for name, path in TRUTHS.items():
        truth, gains = stretched(np.float32(tifffile.imread(VOLUMES / path))), []
        for sigma, noise in ((0, 0), (0.75, 1)):
            stack, optics = sliced(truth, sigma, noise), sr.Optics(axial_sigma=sigma)
            result = sr.upscale(stack, (4, 1, 1), optics=optics if sigma else None)
            gains.append(gain(*(one[4:-4] for one in (truth, result, *cubics(stack, 4)))))
        rows.append([name, *(f"{value:+.2f}" for value in gains)])
    table(["dB over the better cubic", "Binned by 4", "Blur 0.75 and noise 1"], *rows)


def left_out(fine, step):
    """A result at the slices between those that were kept, but for the first and last gap.

    At a step of 2 each lies midway between two of the result's, and is their mean.
    """
    if step == 2:
        return (fine[3:-3:2] + fine[4:-2:2]) / 2
    return np.stack([fine[5:-5:3], fine[6:-4:3]], axis=1).reshape(-1, *fine.shape[1:])


def midway(stack):
    """Both cubics at the exact places of what `left_out` gives for a step of 2."""
    spline = CubicSpline(np.arange(len(stack)), stack)(np.arange(1.5, len(stack) - 2))
    return (9 * (stack[1:-2] + stack[2:-1]) - stack[:-3] - stack[3:]) / 16, spline


def thinned():
    """Real stacks as plain arrays, so that nothing says how their slices were sampled."""
    rows, gains = [], []
    for path in sorted(VOLUMES.glob("aniso_*/*.tif")):
        full, row = np.float32(tifffile.imread(path)), [f"{path.parent.name[6:]}/{path.stem}"]
        for step in (2, 3):
            stack = np.ascontiguousarray(full[::step])
            result = sr.upscale(stack, (step, 1, 1))
            results = [left_out(fine, step) for fine in (result, *cubics(stack, step))]
            results += midway(stack) if step == 2 else ()
            truth = full[[z for z in range(step, len(full)) if z % step]][: len(results[0])]
            gains.append(gain(truth, *results))
            row.append(f"{gains[-1]:+.2f}")
        rows.append(row)
    medians = ["Median", *(f"{np.median(gains[at::2]):+.2f}" for at in (0, 1))]
    table(["dB over the better cubic", "Every second slice", "Every third"], *rows, medians)


def round_objects():
    """Simulated beads of sigma 2 pixels, and solid balls, in slices 4 pixels thick."""
    rng, rows = np.random.default_rng(0), []
    centres = np.indices((5, 6, 6)).reshape(3, -1).T * 24 + rng.uniform(9, 15, (180, 3))
    voxels = np.indices((5, 24, 6, 24, 6, 24))
    offsets = 24 * voxels[::2] + voxels[1::2] - centres.T.reshape(3, 5, 1, 6, 1, 6, 1)
    distances = np.linalg.norm(offsets, axis=0)
    beads = np.float32(20 + 200 * np.exp(-(distances**2) / 8)).reshape(120, 144, 144)
    inside = (distances < rng.uniform(3, 8, (5, 1, 6, 1, 6, 1))).reshape(beads.shape)
    balls = ndimage.gaussian_filter(np.float32(20 + 200 * inside), 0.7)

    def elongation(volume):
        weights = np.maximum(volume.reshape(distances.shape) - 40.0, 0)
        axial, *lateral = ((weights * along**2).sum() for along in offsets)
        return f"{np.sqrt(axial / np.mean(lateral)):.2f}"

    def overlap(volume):
        return f"{((volume > 120) & inside).sum() / ((volume > 120) | inside).sum():.3f}"

    for sigma in (0, 0.75):
        row, optics = [sigma], sr.Optics(axial_sigma=sigma) if sigma else None
        for truth, measure in ((beads, elongation), (balls, overlap)):
            stack = sliced(truth, sigma, 2)
            row += map(measure, (cubic(stack, 4), sr.upscale(stack, (4, 1, 1), optics=optics)))
        rows.append(row)
    table(["Axial blur", "Axial / lateral width: cubic", "Ours", "Overlap: cubic", "Ours"], *rows)


def zoom(stack, threads):
    """Cubic splines along z, with the rows shared among threads."""

    def part(rows):
        return ndimage.zoom(rows, (4, 1, 1), order=3, mode="reflect", grid_mode=True)

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(part, np.array_split(stack, threads, axis=1)))


def large_stack(slices, side):
    """FIB-SEM as uint16, mirrored to any size, a slice at a time."""
    stack = np.uint16(sliced(np.float32(tifffile.imread(VOLUMES / TRUTHS["FIB-SEM"]))) * 16)
    for z in np.pad(np.arange(len(stack)), (0, max(slices - len(stack), 0)), "symmetric")[:slices]:
        yield np.pad(stack[z], (0, side - stack.shape[1]), "symmetric")


def speed():
    stack = np.array(list(large_stack(48, 384)))
    sr.upscale(stack[:8], model=sr.train([stack], (4, 1, 1), steps=2))  # compiles
    model, learning = timed(sr.train, [stack], (4, 1, 1), threads=2)
    ours = fastest(lambda: sr.upscale(stack, model=model, threads=2), 2)
    peers = (f"{timed(zoom, stack, threads)[1]:.1f}" for threads in (1, 2))
    table(
        ["Seconds, 48x384x384 by 4", "Learning", "Running", "zoom, one thread", "zoom, two"],
        ["", f"{learning:.1f}", f"{ours:.1f}", *peers],
    )


def memory(shape=(256, 2048, 2048)):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.ome.tif"), Path(folder, "out.ome.zarr")
        slices = large_stack(*shape[:2])
        tifffile.imwrite(source, slices, shape=shape, dtype="u2", metadata={"axes": "ZYX"})
        command = [sys.executable, "-m", "napari_sparse_sr", "upscale", source, target]
        options = ["--scale", "4,1,1", "--threads", "2"]
        fresh = os.environ | {"SPARSE_SR_CACHE": folder}
        _, seconds = timed(subprocess.run, command + options, check=True, env=fresh)
    table(
        ["File to file, by 4", "Seconds", "Peak memory, GB"],
        [
            "x".join(map(str, shape)),
            f"{seconds:.0f}",
            f"{peak_memory(resource.RUSAGE_CHILDREN):.2f}",
        ],
    )


PARTS = {
    "quality": {"binned": binned, "thinned": thinned, "round": round_objects},
    "speed": {"speed": speed},
    "memory": {"memory": memory},
}

if __name__ == "__main__":
    for group, parts in PARTS.items():
        for name, part in parts.items():
            if {group, name} & set(sys.argv[1:] or PARTS):
                part()
