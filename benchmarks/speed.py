"""The whole `sr.upscale` call with built-in models, beside small networks, on two threads.

Both sides are held to AVX2, unless `native` is among the arguments. Name parts to run only
those: tree, methods, memory.
"""

import os
import platform
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

# The limits must be set before numba and OpenVINO load. ONNX Runtime has none, so it is left out.
CAPPED = bool(llvm.get_host_cpu_features().get("avx512f")) and "native" not in sys.argv
if CAPPED:
    os.environ["NUMBA_CPU_NAME"] = "haswell"
    os.environ["NUMBA_CPU_FEATURES"] = "+avx,+avx2,+fma,+bmi,+bmi2,+f16c"
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"

from networks import LAYERS, runtimes  # noqa: E402
from protocol import fastest, keep, scene, table  # noqa: E402
from scipy.ndimage import zoom  # noqa: E402

import napari_sparse_sr as sr  # noqa: E402
from napari_sparse_sr.methods import METHODS  # noqa: E402

THREADS = 2


def processor():
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    name = f"{names[0] if names else platform.processor()} ({llvm.get_host_cpu_name()})"
    return name + ", held to AVX2" * CAPPED


def rates(calls, pixels, rounds):
    """Each call's best output megapixels a second. They take turns, so drift hits all alike."""
    repeats = 4 if pixels < 1e7 else 1
    seconds = [[fastest(call, repeats, 0.05) for call in calls] for _ in range(rounds)]
    return pixels / 1e6 / np.min(seconds, axis=0)


def ours(image, scale, threads=THREADS, **options):
    return partial(sr.upscale, image, scale, threads=threads, **options)


def network(name, scale, image):
    """The name of the network's faster runtime, and a call on it."""
    calls = runtimes(name, scale, image, THREADS)
    if CAPPED:
        del calls["ONNX Runtime"]
    return min(calls.items(), key=lambda item: fastest(item[1], 2, 0.05))


def tree():
    rows = []
    for scale in (2, 3, 4):
        for side in (512, 1024, 2048):
            images = [scene(side, kind) for kind in (np.uint8, np.uint16, np.float32)]
            runtime, peer = network("ECBSR-M4C16", scale, images[2])
            calls = [*(ours(image, scale) for image in images), peer, ours(images[1], scale, 1)]
            *found, theirs, single = rates(calls, (side * scale) ** 2, 5 if side == 512 else 2)
            cells = [f"{rate:.0f} ({rate / theirs:.2f})" for rate in found]
            row = [f"x{scale}, {side}", f"{theirs:.0f}, {runtime}", *cells]
            rows.append([*row, f"{found[1] / single:.2f}"])
    table(["MP/s (ratio)", "ECBSR-M4C16", "uint8", "uint16", "float32", "2 threads / 1"], *rows)


def methods():
    image = scene(512, np.float32)
    calls = {name: ours(image, 3, method=name) for name in METHODS}
    calls["`denoise=True`"] = ours(image, 3, denoise=True)
    calls |= {name: network(name, 3, image)[1] for name in LAYERS}
    calls["scipy.ndimage.zoom"] = partial(zoom, image, 3)
    speeds = {"gcsc": image.size * 9e-6 / fastest(calls.pop("gcsc"), 1)}
    speeds |= zip(calls, rates(list(calls.values()), image.size * 9, 2), strict=True)
    peers = [name for name in LAYERS if name.startswith("ECBSR")]
    rows = [
        [name, f"{rate:.3g}", *(f"{rate / speeds[peer]:.2g}" for peer in peers)]
        for name, rate in sorted(speeds.items(), key=lambda item: -item[1])
    ]
    table(["x3, 512, float32", "MP/s", *(f"Against {peer}" for peer in peers)], *rows)
    keep("MP/s", speeds)


def memory():
    for side in (1024, 6000):
        image = scene(side)
        tracemalloc.start()
        size = ours(image, 3)().nbytes
        extra = tracemalloc.get_traced_memory()[1] - size
        print(f"Working memory at {side}: {extra / 1e6:.0f} MB")
        tracemalloc.stop()


if __name__ == "__main__":
    print(processor(), end="\n\n")
    parts = tree, methods, memory
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        part()
