"""Nikon ND2, through nd2."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import nd2
import numpy as np

from ..core.calibration import Axis, Calibration
from ..core.chunked import Reader
from ..core.image import Image
from . import ome
from .reading import axis_names, by_plane, choose, cut_short, on_demand
from .tiff_tags import sized

_IN_FRAME = "CYXS"


def _open_reader(path: Path, position: int) -> Reader:
    with nd2.ND2File(path) as file:
        loops = {name: size for name, size in file.sizes.items() if name not in _IN_FRAME}
    names = [name for name in loops if name != "P"]

    def read_frame(place: tuple[int, ...], window: tuple[slice, ...]) -> np.ndarray:
        at = dict(zip(names, place, strict=True), P=position)
        number = np.ravel_multi_index([at[n] for n in loops], list(loops.values())) if loops else 0
        return np.array(file.read_frame(int(number))[window])

    def read(index: tuple[slice, ...]) -> np.ndarray:
        with file:  # it is mapped, so closing it gives back the memory of what was read
            return by_plane(read_frame, len(names))(index)

    return read


def read(path: Path, series: int | str | None) -> Image:
    """One stage position."""
    with nd2.ND2File(path) as file:
        sizes = dict(file.sizes)
        if not file.is_legacy and file.attributes.sequenceCount < len(file.loop_indices):
            raise cut_short(path)
        described = None if file.is_legacy else file.ome_metadata()
        names = [one.name or "" for one in described.images] if described else []
        position = choose(path, names or [""] * sizes.get("P", 1), series)
        sizes.pop("P", None)
        calibration = Calibration(tuple(map(Axis, axis_names(list(sizes)))), "ome-tiff")
        shape, dtype = tuple(sizes.values()), file.dtype
        if described is None:
            steps = dict(zip("XYZ", file.voxel_size(), strict=True))
            axes = sized(calibration.axes, **{n: step for n, step in steps.items() if step != 1})
            calibration = replace(calibration, axes=axes, metadata={"nd2": file.text_info})
        else:
            metadata = {"ome": {"xml": described.to_xml(), "image": position}}
            calibration = ome.calibration(described, position, calibration, shape)
            calibration = replace(calibration, metadata=metadata)
    chunks = [size if name in _IN_FRAME else 1 for name, size in sizes.items()]
    opener = partial(_open_reader, path, position)
    return Image(on_demand(path, opener, shape, dtype, chunks), calibration)
