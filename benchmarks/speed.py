"""The whole `sr.upscale` call with built-in models, beside the peers, on two threads."""

import os
import tracemalloc
from functools import partial

import cv2
import numpy as np
from networks import network
from protocol import fastest, keep, scene, table
from scipy.ndimage import zoom

import napari_sparse_sr as sr
from napari_sparse_sr.methods import METHODS

THREADS = 2


def rates(calls, pixels, rounds):
    """Each call's best output megapixels a second. They take turns, so drift hits all alike."""
    repeats = 3 if pixels < 1e7 else 1
    seconds = [[fastest(call, repeats, 0.1) for call in calls] for _ in range(rounds)]
    return pixels / 1e6 / np.min(seconds, axis=0)


def ours(scale, threads=THREADS, **options):
    return partial(sr.upscale, scale=scale, threads=threads, **options)


def against_fsrcnn():
    rows = []
    for scale in (2, 3, 4):
        for side in (512, 2048):
            images = [scene(side, kind) for kind in (np.uint8, np.uint16, np.float32)]
            calls = [partial(ours(scale), image) for image in images]
            calls += [
                partial(network("FSRCNN", scale, THREADS), images[2]),
                partial(ours(scale, 1), images[1]),
            ]
            *found, peer, single = rates(calls, (side * scale) ** 2, 6 if side == 512 else 2)
            cells = [f"{rate:.0f} ({rate / peer:.1f})" for rate in found]
            rows.append([f"x{scale}, {side}", f"{peer:.0f}", *cells, f"{found[1] / single:.2f}"])
    table(["MP/s (ratio)", "FSRCNN", "uint8", "uint16", "float32", "2 threads / 1"], *rows)


def everything():
    image = scene(512, np.float32)
    cv2.setNumThreads(THREADS)
    calls = {name: ours(3, method=name) for name in METHODS} | {
        "FSRCNN": network("FSRCNN", 3, THREADS),
        "FSRCNN with ReLU": network("FSRCNN", 3, THREADS, "Relu"),
        "ESPCN": network("ESPCN", 3, THREADS, "Tanh"),
        "scipy.ndimage.zoom": partial(zoom, zoom=3),
        "cv2.resize": partial(cv2.resize, dsize=None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC),
    }
    speeds = {"gcsc": image.size * 9e-6 / fastest(partial(calls.pop("gcsc"), image), 1)}
    speeds |= zip(
        calls,
        rates([partial(call, image) for call in calls.values()], image.size * 9, 2),
        strict=True,
    )
    rows = [
        [name, f"{rate:.4g}", f"{rate / speeds['FSRCNN']:.2f}"] for name, rate in speeds.items()
    ]
    table(["x3, 512, float32", "MP/s", "Against FSRCNN"], *rows)
    keep("MP/s", speeds)


def working_memory():
    for side in (1024, 6000):
        image = scene(side)
        tracemalloc.start()
        size = ours(3)(image).nbytes
        print(
            f"Working memory at {side}: {(tracemalloc.get_traced_memory()[1] - size) / 1e6:.0f} MB"
        )
        tracemalloc.stop()


if __name__ == "__main__":
    if target := os.environ.get("NUMBA_CPU_NAME"):
        (rate,) = rates([partial(ours(3), scene(2048))], 6144**2, 3)
        print(f"Compiled for {target}: {rate:.0f} MP/s at x3, 2048, uint16")
    else:
        against_fsrcnn()
        everything()
        working_memory()
