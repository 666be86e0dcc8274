"""Files: the cost of going from file to file, of a small command, and the memory of large ones.

`speed` takes about a minute. With SPARSE_SR_BASELINE set to the `src` folder of another version,
it times that version's small commands too. `memory` takes several minutes, and needs about 25 GB
of temporary space and 4 GB of memory to make its inputs.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import tifffile
import zarr
from protocol import fastest, scene, table, timed

import napari_sparse_sr as sr

# A child's peak counts its parent's memory at the fork, so it reports its own.
MEASURED = (
    "import sys; from napari_sparse_sr.cli import run; status = run(sys.argv[1:]); "
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(status)"
)
GROUND = {"crs": "EPSG:32632", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}


def write_geotiff(path, data):
    options = {"tiled": True, "blockxsize": 512, "blockysize": 512, "num_threads": "all_cpus"}
    options |= {"compress": "deflate", "predictor": 2, "dtype": data.dtype, **GROUND}
    with rasterio.open(path, "w", "GTiff", *data.shape[::-1], 1, **options) as file:
        file.write(data, 1)


def read_geotiff(path):
    with rasterio.open(path) as file:
        return file.read(1)


def write_ome_tiff(path, data):
    sizes = {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1, "PhysicalSizeZ": 0.4}
    options = {"compression": "zlib", "predictor": True, "maxworkers": os.cpu_count()}
    metadata = {"axes": "ZYX"[-data.ndim :], **sizes}
    tifffile.imwrite(path, data, photometric="minisblack", metadata=metadata, **options)


def write_imagej(path, data):
    tifffile.imwrite(path, data, imagej=True, resolution=(10, 10), metadata={"unit": "um"})


def write_zarr(path, data):
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}
    axes = [{"name": name, "type": "time" if name == "t" else "space"} for name in "tyx"]
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
    group = zarr.create_group(path, attributes={"ome": ome}, overwrite=True)
    group.create_array("0", data=data, chunks=(1, 1024, 1024))


def read_zarr(path):
    return zarr.open_array(path / "0")[:]


def frames(count, side=2048):
    frame = scene(side, kind="fluorescence")
    return np.stack([np.roll(frame, at, 0) for at in range(count)])


def size(path):
    files = path.rglob("*") if path.is_dir() else [path]
    return f"{sum(file.stat().st_size for file in files) / 1e6:.0f} MB"


def file_to_file(folder, name, data, suffix, write, read):
    """Ours, which also writes overviews, beside the call between the library's read and write."""
    source, ours, bare = (folder / f"{stem}{suffix}" for stem in ("in", "ours", "bare"))
    write(source, data)
    sr.upscale_file(source, ours, 2, region=(slice(64), slice(64)))  # loads libraries and kernels
    calls = (
        lambda: sr.upscale_file(source, ours, 2, overwrite=True),
        lambda: write(bare, sr.upscale(read(source), 2)),
    )
    own, peer = np.min([[timed(call)[1] for call in calls] for _ in range(2)], axis=0)
    return [name, f"{own:.1f} s", f"{peer:.1f} s", f"{own / peer:.2f}", size(ours), size(bare)]


def small_command(folder, name, suffix, write):
    source = folder / f"small{suffix}"
    write(source, scene(256))
    command = [sys.executable, "-m", "napari_sparse_sr", "upscale", source, folder / f"out{suffix}"]

    def seconds(**environment):
        options = {"check": True, "capture_output": True, "env": os.environ | environment}
        return fastest(lambda: subprocess.run([*command, "--scale=2", "--overwrite"], **options), 2)

    own, other = seconds(), os.environ.get("SPARSE_SR_BASELINE")
    before = other and seconds(PYTHONPATH=other)
    return [name, f"{own:.2f} s", *([f"{before:.2f} s", f"{own / before:.2f}"] if other else "--")]


def speed(folder):
    ground = scene(4096, kind="satellite")
    table(
        ["Input, x2", "File to file", "Call and library", "Ratio", "Our file", "Its file"],
        file_to_file(folder, "4096 x 4096 GeoTIFF", ground, ".tif", write_geotiff, read_geotiff),
        file_to_file(
            folder,
            "5 x 2048 x 2048 OME-TIFF",
            frames(5),
            ".ome.tif",
            write_ome_tiff,
            tifffile.imread,
        ),
        file_to_file(folder, "5 x 2048 x 2048 OME-Zarr", frames(5), ".zarr", write_zarr, read_zarr),
    )
    table(
        ["256 x 256, x2", "Command", "Baseline", "Ratio"],
        small_command(folder, "Plain TIFF", ".tif", tifffile.imwrite),
        small_command(folder, "ImageJ", ".tif", write_imagej),
        small_command(folder, "GeoTIFF", ".tif", write_geotiff),
        small_command(folder, "OME-TIFF", ".ome.tif", write_ome_tiff),
    )


def peak(folder, data, suffix, write, option):
    """The seconds and the peak memory of one command."""
    source, target = folder / f"in{suffix}", folder / f"out{suffix}"
    write(source, data)
    command = [sys.executable, "-c", MEASURED, "upscale", source, target, option]
    output, seconds = timed(subprocess.check_output, command)
    for path in (source, target):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return f"{seconds:.0f} s", f"{int(output.split()[-1]) / 1e6:.2f} GB"


def memory(folder):
    def row(name, make, sizes, *how):
        quarter = peak(folder, make(sizes[0]), *how)[1]
        return [name, *peak(folder, make(sizes[1]), *how), quarter]

    def ground(side):
        return scene(side, kind="satellite")

    table(
        ["Input", "Command", "Peak memory", "Peak on a quarter of it"],
        row(
            "10,980 x 10,980 GeoTIFF, x3", ground, (5490, 10980), ".tif", write_geotiff, "--scale=3"
        ),
        row("200 x 2048 x 2048 OME-Zarr, x2", frames, (50, 200), ".zarr", write_zarr, "--scale=2"),
        row(
            "256 x 2048 x 2048 OME-TIFF, z x4",
            *(frames, (64, 256), ".ome.tif", write_ome_tiff, "--isotropic"),
        ),
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "memory"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"speed": speed, "memory": memory}[part](Path(scratch))
