"""OME-Zarr 0.4 and 0.5, through zarr."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from ..core.calibration import (
    Axis,
    Calibration,
    Channel,
    Image,
    Output,
    name_unknown_axes,
)
from ..core.chunked import FileArray, Reader
from ..core.work import Work
from ..engine.pyramid import halve, level_count
from ..engine.stream import block_indices
from ..imaging.gaps import representable
from .units import UNITS, unit_name

_CHUNK = 1024
_TYPES = {"T": "time", "C": "channel"}


def _open_reader(path: Path) -> Reader:
    return zarr.open_array(path, mode="r").__getitem__  # type: ignore[return-value]


def read_ome_zarr(path: Path, series: int | None) -> Image:
    """The finest level of a multiscale image."""
    group = zarr.open_group(path, mode="r")
    attributes: dict[str, Any] = group.attrs.asdict()
    ome = attributes.get("ome", attributes)
    if "bioformats2raw.layout" in ome and "plate" not in ome:
        if series is None and "1" in group:
            raise ValueError(f"{path.name} holds several separate images. Choose a series, from 0.")
        return read_ome_zarr(path / str(series or 0), None)
    if "image-label" in ome:
        raise ValueError(
            f"{path.name} is a class map, whose values name objects. "
            "Enlarge the image that it labels."
        )
    if "multiscales" not in ome:
        raise ValueError(
            f"{path.name} is not an OME-Zarr image. For a plate, give one field's folder."
        )
    multiscale = ome["multiscales"][0]
    level, count = multiscale["datasets"][0], len(multiscale["axes"])
    steps, starts = np.ones(count), np.zeros(count)
    for change in level["coordinateTransformations"] + (
        multiscale.get("coordinateTransformations") or []
    ):
        steps = steps * change.get("scale", 1)
        starts = starts * change.get("scale", 1) + change.get("translation", 0)
    names = [
        {"time": "T", "channel": "C"}.get(axis.get("type"), "Q") for axis in multiscale["axes"]
    ]
    space = [
        at for at, axis in enumerate(multiscale["axes"]) if axis.get("type", "space") == "space"
    ][-3:]
    given = "".join(multiscale["axes"][at]["name"].upper() for at in space)
    for at, name in zip(
        space,
        given if sorted(given) == sorted("ZYX"[-len(space) :]) else "ZYX"[-len(space) :],
        strict=True,
    ):
        names[at] = name
    units = [unit_name(axis.get("unit")) for axis in multiscale["axes"]]
    axes = tuple(map(Axis, names, steps.tolist(), units, starts.tolist()))
    channels = tuple(
        Channel(c.get("label"), c.get("color"), {"omero": c})
        for c in (ome.get("omero") or {}).get("channels", [])
    )
    array = zarr.open_array(path / level["path"], mode="r")
    data = FileArray(
        partial(_open_reader, path.absolute() / level["path"]),
        array.shape,
        array.dtype,
        array.chunks,
    )
    version = "0.4" if group.metadata.zarr_format == 2 else "0.5"
    calibration = Calibration(
        axes, "ome-tiff", channels, attributes.get("nodata"), zarr_version=version
    )
    return Image(data.loaded_if_small(), calibration)


def _names(output: Output) -> str:
    names = output.calibration.names
    if "S" in names and "C" in names:
        raise ValueError("OME-Zarr cannot hold both colour and channels. Write an .ome.tif.")
    return name_unknown_axes(names.replace("S", "C"), "OME-Zarr")


def check_ome_zarr(output: Output) -> None:
    """Refuse what OME-Zarr cannot hold."""
    _names(output)


def _omero(output: Output, low: float, high: float) -> dict[str, Any]:
    channels = output.calibration.channels
    if (samples := output.size("S")) > 1:
        colours = [Channel("red", "FF0000"), Channel("green", "00FF00"), Channel("blue", "0000FF")]
        channels = (*(colours if samples > 2 else [Channel("grey")]), Channel("alpha"))[:samples]
    elif len(channels) != output.size("C"):
        return {}
    window = {"min": low, "max": high, "start": low, "end": high}
    described = [
        {"window": window, **c.held_by("omero"), "color": c.colour or "FFFFFF"}
        | ({"label": c.name} if c.name else {})
        for c in channels
    ]
    return {"omero": {"channels": described}}


def _multiscale(axes: list[Axis], levels: int) -> dict[str, Any]:
    datasets = []
    for level in range(levels):
        steps = [axis.step * (2**level if axis.name in "YX" else 1) for axis in axes]
        starts = [axis.edge + step / 2 for axis, step in zip(axes, steps, strict=True)]
        changes = [
            {"type": "scale", "scale": steps},
            {"type": "translation", "translation": starts},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": changes})
    described = [
        {"name": axis.name.lower(), "type": _TYPES.get(axis.name, "space")}
        | ({"unit": axis.unit} if axis.unit in UNITS else {})
        for axis in axes
    ]
    return {"name": "image", "type": "mean", "axes": described, "datasets": datasets}


def write_ome_zarr(path: Path, output: Output, work: Work) -> None:
    """Write the image, then each coarser level from the one before."""
    calibration, names = output.calibration, _names(output)
    order = sorted(range(len(names)), key=lambda axis: "TCZYX".index(names[axis]))
    legacy, dtype = calibration.zarr_version == "0.4", output.dtype.newbyteorder("=")
    group = zarr.create_group(path, zarr_format=2 if legacy else 3)
    options: dict[str, Any] = {"compressors": BloscCodec(cname="lz4", shuffle="shuffle")}
    options["dimension_names"] = [names[axis].lower() for axis in order]
    if legacy:
        from numcodecs import Blosc

        options = {
            "compressors": Blosc("lz4"),
            "chunk_key_encoding": {"name": "v2", "separator": "/"},
        }

    def create(level: int, shape: list[int]) -> Any:
        chunks = [1] * (len(shape) - 2) + [min(size, _CHUNK) for size in shape[-2:]]
        fill = representable(calibration.nodata, dtype) or 0
        return group.create_array(
            str(level),
            shape=shape,
            chunks=tuple(chunks),
            dtype=dtype,
            fill_value=fill,
            config={"write_empty_chunks": True},
            **options,
        )

    array = create(0, [output.shape[axis] for axis in order])
    for index, block in output.blocks(output.block(Y=2 * _CHUNK, X=2 * _CHUNK)):
        _write_by_chunk(array, [index[axis] for axis in order], np.asarray(block).transpose(order))
    levels = level_count(array.shape[-2:], _CHUNK // 2)
    for level in range(1, levels):
        finer = array
        array = create(level, [*array.shape[:-2], *(-(-size // 2) for size in array.shape[-2:])])
        parts = block_indices(array.shape, array.chunks)
        for _ in work.stream(partial(_fill_chunk, finer, array, calibration.nodata), parts):
            pass
    sample = np.nan_to_num(
        array[tuple(slice(8) for _ in array.shape[:-2])].astype(np.float64), posinf=0, neginf=0
    )
    multiscale = _multiscale(
        [calibration.axes[axis]._replace(name=names[axis]) for axis in order], levels
    )
    ome = {"multiscales": [multiscale], **_omero(output, float(sample.min()), float(sample.max()))}
    (multiscale if legacy else ome)["version"] = calibration.zarr_version
    nodata = (
        {"nodata": calibration.nodata}
        if calibration.nodata is not None and math.isfinite(calibration.nodata)
        else {}
    )
    group.attrs.update({**(ome if legacy else {"ome": ome}), "sparse_sr": output.record, **nodata})


def _write_by_chunk(array: Any, index: list[slice], block: np.ndarray) -> None:
    """Given several chunks, zarr goes on writing them after one fails, behind the clean-up."""
    for part in block_indices(block.shape, array.chunks):
        ends = zip(index, part, strict=True)
        array[tuple(slice(at.start + p.start, at.start + p.stop) for at, p in ends)] = block[part]


def _fill_chunk(finer: Any, coarser: Any, nodata: float | None, index: tuple[slice, ...]) -> None:
    doubled = (*index[:-2], *(slice(2 * part.start, 2 * part.stop) for part in index[-2:]))
    coarser[index] = halve(finer[doubled], (-2, -1), nodata)
