"""MRC maps, tomograms and micrographs, through mrcfile."""

from functools import partial
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from ..core.calibration import Axis, Calibration
from ..core.chunked import Reader
from ..core.image import Image
from .reading import choose, cut_short, on_demand, positive, quietly


def _open_reader(path: Path, offset: int, stored: np.dtype, shape: tuple, dtype: Any) -> Reader:
    # Mapped afresh each time, so that what was read does not stay in this process's memory.
    return lambda index: np.array(np.memmap(path, stored, "r", offset, shape)[index], dtype)


def read(path: Path, series: int | str | None) -> Image:
    """The array as it is stored, with its axes named as the header maps them."""
    choose(path, [""], series)
    # Many instruments' headers break the standard in ways that do not touch the pixels.
    with quietly(), mrcfile.mmap(path, permissive=True) as file:
        if file.data is None:
            raise cut_short(path)
        header, shape, stored, offset = (
            file.header,
            file.data.shape,
            file.data.dtype,
            file.data.offset,
        )
        sizes = {name: positive(f"{file.voxel_size[name.lower()]:.7g}") for name in "XYZ"}
        is_stack = file.is_image_stack() and path.suffix.lower() != ".rec"
        metadata = {
            name: header[name].tolist() for name in header.dtype.names if "extra" not in name
        }
        metadata["label"] = file.get_labels()
    mapped = [int(header[key]) for key in ("maps", "mapr", "mapc")]
    names = ["XYZ"[at - 1] for at in mapped] if sorted(mapped) == [1, 2, 3] else list("ZYX")
    if len(shape) == 2:
        names = list("ZYX")
    axes = [Axis("T")] * (len(shape) - 3)
    for name, first in zip(names, ("nzstart", "nystart", "nxstart"), strict=True):
        step = sizes[name]
        if name == "Z" and is_stack:  # its sections are tilts, frames or particles, not depths
            axes.append(Axis("Q"))
        elif step is None:
            axes.append(Axis(name))
        else:
            start = metadata["origin"]["XYZ".index(name)] or metadata[first] * step
            axes.append(Axis(name, step, "angstrom", start))
    dtype = np.dtype(np.float32) if stored.name == "float16" else stored.newbyteorder("=")
    data = on_demand(
        path, partial(_open_reader, path, offset, stored, shape, dtype), shape, dtype, None
    )
    return Image(
        data, Calibration(tuple(axes[-len(shape) :]), "ome-tiff", metadata={"mrc": metadata})
    )
