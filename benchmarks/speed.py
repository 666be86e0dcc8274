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


def rate(function, image, scale, repeats=5):
    """Output megapixels a second."""
    return image.size * scale**2 / 1e6 / fastest(partial(function, image), repeats, 0.2)


def ours(scale, threads=THREADS, **options):
    return partial(sr.upscale, scale=scale, threads=threads, **options)


def against_fsrcnn():
    rows = []
    for scale in (2, 3, 4):
        for side in (512, 2048):
            repeats = 15 if side == 512 else 3
            peer = rate(
                network("FSRCNN", scale, THREADS), scene(side, np.float32), scale, repeats // 2 + 1
            )
            rates = [
                rate(ours(scale), scene(side, kind), scale, repeats)
                for kind in (np.uint8, np.uint16, np.float32)
            ]
            single = rate(ours(scale, 1), scene(side), scale, repeats)
            rows.append(
                [
                    f"x{scale}, {side}",
                    f"{peer:.0f}",
                    *(f"{r:.0f} ({r / peer:.1f})" for r in rates),
                    f"{rates[1] / single:.2f}",
                ]
            )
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
    rates = {name: rate(call, image, 3, 1 if name == "gcsc" else 7) for name, call in calls.items()}
    table(
        ["x3, 512, float32", "MP/s", "Against FSRCNN"],
        *([n, f"{r:.3g}", f"{r / rates['FSRCNN']:.2f}"] for n, r in rates.items()),
    )
    keep("MP/s", rates)


def working_memory():
    for side in (1024, 6000):
        image = scene(side)
        tracemalloc.start()
        size = ours(3)(image).nbytes
        print(
            f"Working memory at {side}x{side}: "
            f"{(tracemalloc.get_traced_memory()[1] - size) / 1e6:.0f} MB"
        )
        tracemalloc.stop()


if __name__ == "__main__":
    if target := os.environ.get("NUMBA_CPU_NAME"):
        print(
            f"Compiled for {target}: {rate(ours(3), scene(2048), 3):.0f} MP/s at x3, 2048, uint16"
        )
    else:
        against_fsrcnn()
        everything()
        working_memory()
