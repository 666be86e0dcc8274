"""Every method and ability through every interface, on small, large and awkward inputs.

Name parts to run only those: interfaces, abilities, awkward, start, training.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import dask.array as da
import numpy as np
import tifffile
from napari.layers import Image
from protocol import fastest, planes, scene, table, timed
from scipy.ndimage import gaussian_filter

import napari_sparse_sr as sr
from napari_sparse_sr.methods import METHODS

SLOW = ("gcsc", "anr-cascade")
COMMAND = Path(sys.executable).with_name("sparse-sr")


def square(side):
    return scene(side, kind="satellite", index=3)


def shell(*arguments, **environment):
    return timed(
        subprocess.run, arguments, check=True, capture_output=True, env=os.environ | environment
    )[1]


def through_each(image, scale, method, folder):
    """Seconds by the function, the layer call, dask and the command line."""
    tifffile.imwrite(folder / "in.tif", image)
    layer = Image(image)
    lazy = da.from_array(image, 1024)
    options = {"scale": scale, "method": method}
    calls = [
        lambda: sr.upscale(image, **options),
        lambda: sr.upscale_layer(layer, **options),
        lambda: np.asarray(sr.upscale(lazy, **options)),
    ]
    small = image.size < (10**4 if method in SLOW else 10**6)
    seconds = [fastest(call, 3) if small else timed(call)[1] for call in calls]
    if len(image) > 2048:  # the layers are lazy, so ask for their pixels
        seconds[1] = timed(lambda: np.asarray(calls[1]()[0].data[0]))[1]
    return [
        *seconds,
        shell(
            COMMAND,
            "upscale",
            folder / "in.tif",
            folder / "out.tif",
            "--overwrite",
            f"--scale={scale}",
            f"--method={method}",
        ),
    ]


def interfaces(folder):
    rows = []
    for method in METHODS:
        for side, scale in [(64, 3), (512, 2), (512, 3), (512, 4), (4096, 3)][
            : 4 if method in SLOW else 5
        ]:
            sr.upscale(square(32), scale, method=method)
            seconds = through_each(square(side), scale, method, folder)
            rows.append(
                [f"`{method}`", f"{side}, x{scale}", *(f"{1000 * s:,.0f}" for s in seconds)]
            )
    table(["ms", "Input", "Function", "Layer", "dask", "Command"], *rows)


def ability_cases(side):
    """For each ability: its input, its options in Python and on the command line."""
    plane, quarter = square(side), side // 4
    depths = np.arange(16)[:, None]
    stack = plane[np.arange(quarter) + depths, :quarter]  # each slice is the last, moved a row
    coarse = plane.reshape(side // 2, 2, -1, 2).mean(axis=(1, 3)).astype(np.uint16)
    blurred = gaussian_filter(plane, 1.0)
    blur = {"scale": 2, "optics": sr.Optics(psf_sigma=0.9)}
    return {
        "Enlarge x2": (plane, {"scale": 2}, "--scale 2"),
        "Enlarge x2.5": (plane, {"scale": 2.5}, "--scale 2.5"),
        "Remove noise, x2": (plane, {"scale": 2, "denoise": True}, "--scale 2 --denoise"),
        "A mask, x2": (np.uint8(blurred > np.median(blurred)), {"scale": 2}, "--scale 2"),
        "Undo a blur, x2": (blurred, blur, "--scale 2 --psf-sigma 0.9"),
        "z x4": (stack, {"scale": (4, 1, 1)}, "--scale 4,1,1"),
        "A guide, x2": (coarse, {"guide": scene(side, kind="satellite", index=2)}, "--guide g.tif"),
    }


def abilities(folder):
    """The first call fits any model that is needed, and the others find it in the cache."""
    os.environ["SPARSE_SR_CACHE"], rows = str(folder / "models"), []
    warnings.simplefilter("ignore", sr.Notice)
    with chdir(folder):
        for side in (256, 2048):
            for name, (image, options, flags) in ability_cases(side).items():
                tifffile.imwrite("in.tif", image)
                if "guide" in options:
                    tifffile.imwrite("g.tif", options["guide"])
                lazy = da.from_array(image, 1024)
                seconds = [
                    timed(sr.upscale, image, **options)[1],
                    timed(sr.upscale, image, **options)[1],
                    timed(lambda a=lazy, o=options: sr.upscale(a, **o).compute())[1],
                    shell(COMMAND, "upscale", "in.tif", "out.tif", "--overwrite", *flags.split()),
                ]
                size = "x".join(map(str, image.shape))
                rows.append([name, size, *(f"{1000 * s:,.0f}" for s in seconds)])
    table(["ms", "Input", "First call", "Function", "dask", "Command"], *rows)


def awkward_inputs():
    rows = []
    for method in METHODS:
        side, count = (
            (256, 16) if method == "gcsc" else (512, 64) if method in SLOW else (2048, 1000)
        )
        image = np.maximum(square(side), 1)
        frames = (
            image.reshape(side // 64, 64, side // 64, 64).swapaxes(1, 2).reshape(-1, 64, 64)[:count]
        )
        scattered = np.where(np.random.default_rng(0).random(image.shape) < 0.1, 0, image)
        border = np.where(np.add(*np.indices(image.shape)) < 0.447 * side, 0, image)
        cases = [
            (image, {}),
            (frames, {}),
            (np.stack([image, image.T, image], -1), {"rgb": True}),
            (border, {"nodata": 0}),
            (scattered, {"nodata": 0}),
        ]
        costs = [
            fastest(lambda d=data, o=options, m=method: sr.upscale(d, 3, method=m, **o), 2)
            / (data.size / (3 if "rgb" in options else 1))
            for data, options in cases
        ]
        rows.append([f"`{method}`", *(f"{cost / costs[0]:.2f}" for cost in costs[1:])])
    table(
        [
            "Cost of a pixel, against plain",
            "64x64 frames",
            "RGB",
            "10% nodata, border",
            "10% nodata, scattered",
        ],
        *rows,
    )


def start_up(folder):
    tifffile.imwrite(folder / "in.tif", square(64))
    run = COMMAND, "upscale", folder / "in.tif", folder / "out.tif", "--overwrite", "--scale=3"
    times = {
        "`import napari_sparse_sr`": min(
            shell(sys.executable, "-c", "import napari_sparse_sr") for _ in range(3)
        ),
        "`sparse-sr --help`": min(shell(COMMAND, "--help") for _ in range(3)),
        "A small run": min(shell(*run) for _ in range(3)),
        "The first run, with compiling": shell(*run, NUMBA_CACHE_DIR=str(folder / "cache")),
    }
    table(["Start-up", "s"], *([name, f"{seconds:.2f}"] for name, seconds in times.items()))


def training():
    def seconds(method, images):
        fewer = {"steps": 40} if method == "anr-cascade" else {}
        return timed(sr.train, images, 3, method=method, **fewer)[1]

    usual = [plane for kind in ("aerial", "sem") for plane in planes(f"train/{kind}")][::2]
    rows = [
        [
            f"`{method}`",
            *(f"{seconds(method, usual * times):.0f}" for times in (1, 10)),
        ]
        for method in METHODS
        if method != "omp"
    ]
    table(["Training, s", f"{sum(p.size for p in usual) / 1e6:.1f} MP", "Ten times that"], *rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        parts = {
            "interfaces": lambda: interfaces(Path(name)),
            "abilities": lambda: abilities(Path(name)),
            "awkward": awkward_inputs,
            "start": lambda: start_up(Path(name)),
            "training": training,
        }
        for part in [part for part in parts if part in sys.argv] or parts:
            parts[part]()
