"""The small generated files that the manual's examples open, by the names that they use."""

from pathlib import Path

import numpy as np
import rasterio
import tifffile
from guided_scenes import planted, write_raster
from scenes import binned, texture
from scipy import ndimage


def cells(path):
    sizes = {"PhysicalSizeX": 0.3, "PhysicalSizeY": 0.3}
    pixels = texture(3, 96, 96).astype("u2")
    tifffile.imwrite(path, pixels, photometric="minisblack", metadata={"axes": "CYX", **sizes})


def stack(path):
    sizes = {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1, "PhysicalSizeZ": 0.3}
    pixels = texture(8, 40, 40).astype("u2")
    tifffile.imwrite(path, pixels, photometric="minisblack", metadata={"axes": "ZYX", **sizes})


def scene(path):
    grid = rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)
    with rasterio.open(path, "w", "GTiff", 96, 96, 4, "EPSG:32633", grid, "uint16") as file:
        file.write(np.uint16(10 * texture(4, 96, 96)))


def bands(name):
    path, (_, coarse, sharp) = Path(name), planted(side=96)
    if "10m" in path.name:
        write_raster(path, sharp, 10, names=["B03", "B04", "B08"])
    else:
        write_raster(path, coarse, 20, names=["B8A", "B11"])


def soft(path):
    optics = {"Channel": {"EmissionWavelength": 520}, "PhysicalSizeX": 0.08, "PhysicalSizeY": 0.08}
    pixels = ndimage.gaussian_filter(texture(96, 96), 1.2).astype("u2")
    tifffile.imwrite(path, pixels, metadata={"axes": "YX", **optics})
    lens = '<Instrument ID="Instrument:0"><Objective ID="Objective:0" LensNA="1.4"/></Instrument>'
    uses = '<InstrumentRef ID="Instrument:0"/><ObjectiveSettings ID="Objective:0"/>'
    described = tifffile.tiffcomment(path).replace("<Image ", f"{lens}<Image ")
    tifffile.tiffcomment(path, described.replace("<Pixels ", f"{uses}<Pixels "))


def beads(path):
    points = np.zeros((96, 96))
    points[12::24, 12::24] = 9000
    tifffile.imwrite(path, np.uint16(100 + ndimage.gaussian_filter(points, 1.06)))


#: For each word that a page may hold, the file that it then needs, and its writer.
FILES = {
    "soft.ome.tif": ("soft.ome.tif", soft),
    "beads.tif": ("beads.tif", beads),
    "cells.ome.tif": ("cells.ome.tif", cells),
    "stack.ome.tif": ("stack.ome.tif", stack),
    "bands-10m.tif": ("bands-10m.tif", bands),
    "bands-20m.tif": ("bands-20m.tif", bands),
    "scene.tif": ("scene.tif", scene),
    "sharp": ("sharp/a.tif", lambda path: tifffile.imwrite(path, texture(120, 120))),
    "coarse": ("coarse/a.tif", lambda path: tifffile.imwrite(path, binned(texture(120, 120), 2))),
}


def write_those_named(code):
    for word, (name, write) in FILES.items():
        if word in code:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            write(name)
