"""OME-Zarr 0.4 and 0.5: pixels through zarr, and metadata through yaozarrs."""

import json
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc
from yaozarrs import DimSpec, v04, v05
from zarr.codecs import BloscCodec

from ..core.calibration import Axis, Calibration, Channel
from ..core.chunked import Reader
from ..core.image import Image
from ..core.units import ratio, unit_name
from ..core.work import Work
from ..engine.pyramid import level_count
from ..imaging.gaps import representable
from . import notes, writing
from .losses import LEFT_BEHIND
from .reading import Unreadable, axis_names, choose, on_demand

_TYPES = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}


def _open_reader(path: Path) -> Reader:
    return zarr.open_array(path, mode="r").__getitem__  # type: ignore[return-value]


def _ome(path: Path) -> dict[str, Any]:
    attributes: dict[str, Any] = zarr.open_group(path, mode="r").attrs.asdict()
    return attributes.get("ome", attributes)


def _members(path: Path) -> list[str]:
    """The images under a plate, a well or a converted file, by their paths within it."""
    ome = _ome(path)
    if "plate" in ome:
        wells = [well["path"] for well in ome["plate"].get("wells", [])]
        return [f"{well}/{field}" for well in wells for field in _members(path / well)]
    if "well" in ome:
        return [field["path"] for field in ome["well"]["images"]]
    if "bioformats2raw.layout" in ome:
        return sorted((one.name for one in path.iterdir() if one.name.isdecimal()), key=int)
    return []


def _is_listed_as_labels(path: Path) -> bool:
    """Whether the group above lists this image as labels, which need not say so themselves."""
    in_group = any((path.parent / name).exists() for name in ("zarr.json", ".zgroup"))
    return in_group and path.name in _ome(path.parent).get("labels", ())


def is_collection(path: Path) -> bool:
    """Whether a folder is a Zarr group that holds anything but one image."""
    return any(path.iterdir()) and "multiscales" not in _ome(path)


def _axes(multiscale: dict[str, Any], count: int) -> tuple[Axis, ...]:
    listed = multiscale.get("axes", "tczyx")  # early versions list names, or nothing
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in listed]
    dims = [DimSpec.model_validate(axis) for axis in described]
    types = [dim.infer_type() for dim in dims]
    names = [{"time": "T", "channel": "C"}.get(kind or "", "Q") for kind in types]
    space = [at for at, kind in enumerate(types) if kind == "space"][-3:]
    space = space if len(space) > 1 else [count - 2, count - 1]
    given, usual = [dims[at].name.upper() for at in space], list("ZYX"[-len(space) :])
    for at, name in zip(space, given if sorted(given) == sorted(usual) else usual, strict=True):
        names[at] = name
    steps, starts, scaled = np.ones(count), np.zeros(count), False
    for holder in (multiscale["datasets"][0], multiscale):
        if changes := holder.get("coordinateTransformations"):
            level = v05.Dataset.model_validate({"path": "0", "coordinateTransformations": changes})
            scale, shift = level.scale_transform.scale, level.translation_transform
            steps, starts = steps * scale, starts * scale + (shift.translation if shift else 0)
            scaled = True
    axes = []
    for name, step, dim, start in zip(
        axis_names(names), steps.tolist(), dims, starts.tolist(), strict=True
    ):
        unit = unit_name(dim.unit) if scaled and step else None
        axes.append(Axis(name, step or 1.0, unit, start, label=dim.name if name == "Q" else None))
    return tuple(axes)


def _channel(fields: dict[str, Any]) -> Channel:
    window, colour = fields.get("window") or {}, str(fields.get("color")).lstrip("#").upper()
    start, end = window.get("start") or 0, window.get("end") or 0
    is_hex = len(colour) == 6 and set(colour) <= set("0123456789ABCDEF")
    limits = (start, end) if start < end else None
    return Channel(fields.get("label"), colour if is_hex else None, {"omero": fields}, limits)


def read(path: Path, series: int | str | None) -> Image:
    """A multiscale image, or one of those in a plate."""
    if not any((path / name).exists() for name in ("zarr.json", ".zgroup")):
        raise Unreadable(f"{path.name} is not a Zarr group. Give an OME-Zarr image's own folder.")
    if members := _members(path):
        return read(path / members[choose(path, members, series)], None)
    group, ome = zarr.open_group(path, mode="r"), _ome(path)
    if "multiscales" not in ome:
        from . import gdal

        return gdal.read(path, series)
    names = [one.get("name") or "" for one in ome["multiscales"]]
    multiscale = ome["multiscales"][0 if series is None else choose(path, names, series)]
    attributes: dict[str, Any] = group.attrs.asdict()
    noted, nodata = attributes.pop(notes.KEY, None), attributes.pop("nodata", None)
    levels = []
    for at, dataset in enumerate(multiscale["datasets"]):
        if not (folder := path / dataset["path"]).exists() and at:
            break
        array = zarr.open_array(folder, mode="r")
        opener, watched = partial(_open_reader, folder), folder / "zarr.json"
        watched = watched if watched.exists() else folder / ".zarray"
        levels.append(on_demand(watched, opener, array.shape, array.dtype, array.chunks, nodata))
    channels = tuple(map(_channel, (ome.get("omero") or {}).get("channels") or []))
    axes = _axes(multiscale, levels[0].ndim)
    count = math.prod(n for axis, n in zip(axes, levels[0].shape, strict=True) if axis.name == "C")
    if "image-label" in ome or _is_listed_as_labels(path):
        channels = (Channel(classes=True),) * count
    ome, others = attributes.pop("ome", None) or attributes, attributes
    others = {} if others is ome else others  # version 0.4 keeps all in one place
    metadata: dict[str, Any] = {"ngff": {"ome": ome, "others": others, "multiscale": multiscale}}
    if left := [name for name in ("labels", "tables") if (path / name).is_dir()]:
        metadata[LEFT_BEHIND] = left
    calibration = Calibration(
        axes,
        "ome-tiff",
        channels if len(channels) == count else (),
        nodata,
        inverted=bool(channels) and all(c.held_by("omero").get("inverted") for c in channels),
        zarr_version="0.4" if group.metadata.zarr_format == 2 else "0.5",
        metadata=metadata,
    )
    return notes.restore(Image(levels[0], calibration, tuple(levels[1:]), files=(path,)), noted)


def _stored_axes(image: Image) -> list[Axis]:
    """The axes by their names in the file. One custom axis may stand where channels would."""
    axes = [a._replace(name="C") if a.name == "S" else a for a in image.calibration.axes]
    if [axis.name for axis in axes].count("C") > 1:
        raise ValueError("OME-Zarr cannot hold both colour and channels. Write an .ome.tif.")
    custom = next((a for a in axes if a.name == "Q" and a.label), None)
    if custom is None or any(axis.name == "C" for axis in axes):
        return writing.name_unknown_axes(axes, "OME-Zarr")
    at = axes.index(custom)
    axes = writing.name_unknown_axes([*axes[:at], Axis("C"), *axes[at + 1 :]], "OME-Zarr")
    return [*axes[:at], custom, *axes[at + 1 :]]


def check(image: Image) -> None:
    """Refuse what OME-Zarr cannot hold."""
    _stored_axes(image)


def _omero(image: Image, low: float, high: float) -> list[dict[str, Any]]:
    channels = image.channels
    if (samples := image.size("S")) > 1:
        channels = image.bands(range(samples)).channels
    elif not image.calibration.channels and not image.calibration.inverted:
        return []
    described = []
    for channel in channels:
        own, (start, end) = channel.held_by("omero"), channel.limits or (low, high)
        window = {"min": min(low, start), "max": max(high, end)} | (own.get("window") or {})
        described.append(
            own
            | {"window": window | {"start": start, "end": end}, "color": channel.colour or "FFFFFF"}
            | ({"label": channel.name} if channel.name else {})
            | ({"inverted": True} if image.calibration.inverted else {})
        )
    return described


def _multiscale(image: Image, axes: list[Axis], levels: int, source: dict[str, Any]) -> Any:
    types = {a["name"]: a.get("type") for a in source.get("axes", []) if isinstance(a, dict)}
    described, datasets = [], []
    for axis in axes:
        kind = _TYPES.get(axis.name, types.get(axis.label))
        base = {"space": "meter", "time": "second"}.get(kind or "")
        unit = axis.unit if base is None or ratio(axis.unit, base) else None
        name = axis.label if axis.name == "Q" else axis.name.lower()
        described.append({"name": name, "type": kind, "unit": unit})
    for level in range(levels):
        steps = [axis.step * (2**level if axis.name in "YX" else 1) for axis in axes]
        starts = [axis.edge + step / 2 for axis, step in zip(axes, steps, strict=True)]
        changes = [
            v05.ScaleTransformation(scale=steps),
            v05.TranslationTransformation(translation=starts),
        ]
        datasets.append(
            {"path": str(level), "coordinateTransformations": [c.model_dump() for c in changes]}
        )
    version = v04 if image.calibration.zarr_version == "0.4" else v05
    fields = {"name": source.get("name") or "image", "axes": described, "datasets": datasets}
    fields["type"] = "nearest" if any(image.calibration.classes) else "mean"
    return version.Multiscale.model_validate(fields).model_dump(exclude_none=True)


def _attributes(image: Image, axes: list[Axis], levels: int, sample: np.ndarray) -> dict[str, Any]:
    calibration = image.calibration
    source = calibration.metadata.get("ngff", {})
    ome = dict(source.get("ome", {}))
    ome["multiscales"] = [_multiscale(image, axes, levels, source.get("multiscale", {}))]
    omero = {key: value for key, value in (ome.pop("omero", None) or {}).items() if value}
    valid = sample[np.isfinite(sample) & (sample != calibration.nodata)]
    low, high = (float(valid.min()), float(valid.max())) if valid.size else (0.0, 1.0)
    if channels := _omero(image, low, high):
        ome["omero"] = omero | {"channels": channels}
        for name in "ZT":
            if (at := omero.get("rdefs", {}).get(f"default{name}")) is not None:
                origin, factor = calibration.moves.get(name, (0, 1))
                at = min(max(int((at + 0.5 - origin) * factor), 0), image.size(name) - 1)
                ome["omero"]["rdefs"] = ome["omero"]["rdefs"] | {f"default{name}": at}
    if "image-label" in ome:  # it no longer lies beside the image that it labels
        ome["image-label"] = {k: v for k, v in ome["image-label"].items() if k != "source"}
    attributes = ome if calibration.zarr_version == "0.4" else {"ome": ome | {"version": "0.5"}}
    attributes = source.get("others", {}) | attributes
    attributes[notes.KEY] = json.loads(notes.dump(image, ["ngff"]))
    if calibration.nodata is not None and math.isfinite(calibration.nodata):
        attributes["nodata"] = calibration.nodata
    return attributes


def write(path: Path, image: Image, blocks: writing.Blocks, work: Work) -> None:
    """Write the image, then each coarser level from the one before."""
    axes, dtype = _stored_axes(image), writing.stored_type(image)
    order = sorted(range(len(axes)), key=lambda axis: "TCQZYX".index(axes[axis].name))
    axes, legacy = [axes[axis] for axis in order], image.calibration.zarr_version == "0.4"
    side = 512 if image.size("Z") > 1 else 1024  # enlarging z makes many planes at a time
    group = zarr.create_group(path, zarr_format=2 if legacy else 3)
    options: dict[str, Any] = {
        "compressors": BloscCodec(cname="lz4", shuffle="shuffle"),
        "dimension_names": [a.label if a.name == "Q" else a.name.lower() for a in axes],
    }
    if legacy:
        keys = {"name": "v2", "separator": "/"}
        options = {"compressors": Blosc("lz4"), "chunk_key_encoding": keys}
    options["fill_value"] = representable(image.calibration.nodata, dtype) or 0
    levels: list[Any] = []

    def add_level(shape: tuple[int, ...]) -> None:
        chunks = (*[1] * (len(shape) - 2), *(min(size, side) for size in shape[-2:]))
        layout: dict[str, Any] = {"shape": shape, "chunks": chunks, "dtype": dtype, **options}
        config: Any = {"write_empty_chunks": True}
        levels.append(group.create_array(str(len(levels)), config=config, **layout))

    add_level(tuple(image.shape[axis] for axis in order))
    for index, block in blocks(writing.unit(image, Y=side, X=side)):
        place = tuple(index[axis] for axis in order)
        writing.store(levels[0], place, writing.filled(block, image).transpose(order), work)
    plane = len(axes) - 2, len(axes) - 1
    for _ in range(level_count(levels[0].shape[-2:], 512) - 1):
        add_level(writing.halved_shape(levels[-1].shape, plane))
        writing.fill_level(levels[-2], levels[-1], image, order, work)
    sample = levels[-1][tuple(slice(4) for _ in axes[:-2])]
    group.attrs.update(_attributes(image, axes, len(levels), sample))
