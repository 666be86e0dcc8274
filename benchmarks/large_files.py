"""Large files from the command line, beside the in-memory call plus a bare read and write.

Needs about 20 GB of temporary space and 12 GB of memory for the in-memory side.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import zarr
from protocol import scene, table, timed

import napari_sparse_sr as sr

# A child's peak counts its parent's memory at the fork, so it reports its own.
MEASURED = (
    "import sys; from napari_sparse_sr.cli import run; status = run(sys.argv[1:]); "
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(status)"
)


def command(source, target, scale):
    """Seconds and peak gigabytes."""
    output, seconds = timed(
        subprocess.check_output,
        [sys.executable, "-c", MEASURED, "upscale", source, target, "--scale", str(scale)],
    )
    shutil.rmtree(target) if target.is_dir() else target.unlink()
    return seconds, int(output.split()[-1]) / 1e6


def write_geotiff(path, data):
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    with rasterio.open(
        path,
        "w",
        "GTiff",
        *data.shape[::-1],
        1,
        dtype=data.dtype,
        tiled=True,
        blockxsize=512,
        blockysize=512,
        **place,
    ) as file:
        file.write(data, 1)


def read_geotiff(path):
    with rasterio.open(path) as file:
        return file.read(1)


def write_zarr(path, data):
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}
    axes = [{"name": name, "type": "time" if name == "t" else "space"} for name in "tyx"]
    group = zarr.create_group(
        path,
        attributes={
            "ome": {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
        },
    )
    group.create_array(
        "0",
        data=data,
        chunks=(1, 1024, 1024),
        compressors=zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle"),
    )


def compare(name, make, sizes, scale, suffix, write, read):
    with tempfile.TemporaryDirectory() as folder:
        small, source, target = (Path(folder, stem + suffix) for stem in ("small", "in", "out"))
        write(small, make(sizes[0]))
        write(source, make(sizes[1]))
        early, (seconds, peak) = command(small, target, scale)[1], command(source, target, scale)
        data, reading = timed(read, source)
        result, enlarging = timed(sr.upscale, data, scale)
        bare = reading + enlarging + timed(write, target, result)[1]
    return [
        name,
        f"{seconds:.1f} s",
        f"{bare:.1f} s",
        f"{seconds / bare:.2f}",
        f"{peak:.2f} GB",
        f"{early:.2f} GB",
    ]


if __name__ == "__main__":
    sr.upscale(scene(64), 2)
    frame = scene(2048, kind="fluorescence")
    table(
        ["Input", "Command", "In memory + bare I/O", "Ratio", "Peak", "Peak on a quarter of it"],
        compare(
            "10,980 x 10,980 GeoTIFF, x3",
            lambda side: scene(side, kind="satellite"),
            (5490, 10980),
            3,
            ".tif",
            write_geotiff,
            read_geotiff,
        ),
        compare(
            "200 x 2048 x 2048 OME-Zarr, x2",
            lambda count: np.stack([np.roll(frame, at, 0) for at in range(count)]),
            (50, 200),
            2,
            ".ome.zarr",
            write_zarr,
            lambda path: zarr.open_array(path / "0")[:],
        ),
    )
