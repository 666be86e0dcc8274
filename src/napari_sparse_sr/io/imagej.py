"""ImageJ hyperstacks: their calibration, and writing them."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.calibration import Axis, Calibration, Channel
from ..core.image import Image
from ..core.units import unit_name
from ..core.work import Work
from . import notes, writing
from .losses import LEFT_BEHIND
from .reading import hex_colour, positive
from .tiff_writing import resolution, write_pages

_SPELLINGS = {
    **{"micrometer": "um", "nanometer": "nm", "millimeter": "mm", "centimeter": "cm"},
    **{"second": "sec", "millisecond": "ms", "minute": "min", "hour": "hr"},
}
_STEPS = {"Z": "spacing", "T": "finterval"}
_DRAWN = ("ROI", "Overlays", "Plot")
#: What is written anew from the image. Every other field is carried.
_REWRITTEN = {
    *("ImageJ", "SCIFIO", "images", "channels", "slices", "frames", "hyperstack", "order"),
    *("unit", "xunit", "yunit", "zunit", "tunit", "xorigin", "yorigin", "zorigin", "axes", "rgb"),
    *("spacing", "finterval", "min", "max", "Ranges", "LUTs", "Labels", *_DRAWN),
}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _read_axis(axis: Axis, fields: dict[str, Any]) -> Axis:
    name, key = axis.name, axis.name.lower()
    if name not in "TZYX":
        return axis
    step, usual = axis.step, "sec" if name == "T" else fields.get("unit", axis.unit)
    if name in _STEPS:
        stated = positive(fields.get(_STEPS[name])) or positive(fields.get(_STEPS[name]), -1)
        # ImageJ leaves out a spacing of 1, which is also that of a stack that was never given one.
        if not stated and (name == "T" or "zunit" not in fields):
            return axis._replace(start=0.0 - float(fields.get(f"{key}origin", 0)))
        step = stated or 1.0
    start = step * ((name in "YX") / 2 - float(fields.get(f"{key}origin", 0)))
    return Axis(name, step, unit_name(fields.get(f"{key}unit", usual)), start)


def _shift(dtype: np.dtype) -> int:
    """What ImageJ adds to pixels of this type, and so to their display range."""
    return 32768 if dtype.name == "int16" else 0


def calibration(fields: dict[str, Any], series: Any, plain: Calibration) -> tuple[Calibration, Any]:
    """A hyperstack's calibration, and the notes that this package left with it."""
    sizes = dict(zip(plain.names, series.shape, strict=True))
    count, labels = sizes.get("C", 1), _listed(fields.get("Labels"))
    tables = _listed(fields.get("LUTs"))
    if not tables and (table := series.keyframe.colormap) is not None and table.shape == (3, 256):
        tables = [(table >> 8 if table.max() > 255 else table).astype(np.uint8)]
    shown = [fields["min"], fields["max"]] if {"min", "max"} <= fields.keys() else []
    stored_ranges = np.reshape(fields.get("Ranges", shown * count), (-1, 2))
    ranges = (stored_ranges - _shift(series.dtype)).tolist()
    channels = tuple(
        Channel(
            labels[at] or None if at < len(labels) and (count > 1 or len(labels) == 1) else None,
            hex_colour(tables[at][:, -1]) if at < len(tables) else None,
            {"imagej": {"table": tables[at].tolist()}} if at < len(tables) else None,
            tuple(ranges[at]) if at < len(ranges) and ranges[at][0] < ranges[at][1] else None,
            number=at,
        )
        for at in range(count)
    )
    kept = {key: value for key, value in fields.items() if key not in (*_DRAWN, "LUTs")}
    properties = dict(kept.pop("Properties", {}))
    noted = properties.pop(notes.KEY, None)
    if notes.is_record(str(kept.get("Info"))):
        noted = noted or kept["Info"]
        del kept["Info"]
    metadata = plain.metadata | {"imagej": kept | {"Properties": properties}}
    if any(key in fields for key in _DRAWN):
        metadata[LEFT_BEHIND] = ["selections and overlays"]
    axes = tuple(_read_axis(axis, fields) for axis in plain.axes)
    return replace(plain, axes=axes, flavour="imagej", channels=channels, metadata=metadata), noted


def check(image: Image) -> None:
    """Refuse what a hyperstack cannot hold."""
    dtype, samples = writing.stored_type(image).name, image.size("S")
    if dtype not in (("uint8",) if samples > 1 else ("uint8", "uint16", "int16", "float32")):
        raise ValueError(f"ImageJ TIFF cannot hold these {dtype} pixels. Write an .ome.tif.")
    if samples not in (1, 3):
        raise ValueError("ImageJ TIFF cannot hold alpha. Write an .ome.tif.")
    writing.name_unknown_axes(image.calibration.axes, "ImageJ TIFF")


def _axis_fields(axes: list[Axis]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    across = next(axis.unit for axis in axes if axis.name == "X")
    for axis in axes:
        key = axis.name.lower()
        stepped = axis.name in _STEPS and (axis.unit or axis.step != 1)
        # Unless they are given their own, Y and Z take the unit of X, and T is in seconds.
        needs_unit = {"X": axis.unit, "T": stepped}.get(axis.name, axis.unit != across)
        if axis.name in "TZYX" and needs_unit:
            unit = axis.unit or "pixel"
            spelled = _SPELLINGS.get(unit, unit).encode("ascii", "backslashreplace")
            fields["unit" if axis.name == "X" else f"{key}unit"] = spelled.decode()
        if stepped:
            fields[_STEPS[axis.name]] = axis.step
        origin = -(axis.edge if axis.name in "YX" else axis.start) / axis.step
        if axis.name in "ZYX" and abs(origin) > 1e-6:
            fields[f"{key}origin"] = round(origin, 6)
    return fields


def _labels(image: Image, sizes: dict[str, int]) -> list[str]:
    """Each plane's label: the nearest source plane's, unless its channel has been renamed."""
    source = image.calibration.metadata.get("imagej", {})
    labels = _listed(source.get("Labels"))
    shape = [source.get(key, 1) for key in ("frames", "slices", "channels")]
    if math.prod(shape) == 1:  # a stack that only counts its images
        shape[1] = source.get("images", 1)
    places = [writing.source_planes(image, name, sizes.get(name, 1)) for name in "TZ"]
    found = []
    for frame, depth, at in np.ndindex(len(places[0]), len(places[1]), image.size("C")):
        name, number = image.channels[at].name, image.channels[at].number
        if len(labels) == math.prod(shape) and number is not None and number < shape[2]:
            place = places[0][frame], places[1][depth], number
            own = labels[np.ravel_multi_index(place, shape, mode="clip")]
            name = own if name in (None, labels[number]) else name
        found.append(name or "")
    return found * (sizes.get("C", 1) // image.size("C"))


def _table(channel: Channel) -> np.ndarray:
    """The source's lookup table while its colour stands, and otherwise a ramp."""
    own = np.array(channel.held_by("imagej").get("table", [[0]] * 3), np.uint8)
    if own.shape == (3, 256) and hex_colour(own[:, -1]) == channel.colour:
        return own
    top = list(bytes.fromhex(channel.colour or "FFFFFF"))
    return (np.outer(top, np.arange(256)) // 255).astype(np.uint8)


def _calibrated(values: Any, offset: float, gain: float) -> Any:
    return values if (offset, gain) == (0, 1) else values * gain + offset


def write(path: Path, image: Image, blocks: writing.Blocks, work: Work) -> None:
    """Write a hyperstack with all of the source's fields that are still true."""
    axes = writing.name_unknown_axes(image.calibration.axes, "ImageJ TIFF")
    order = sorted(range(len(axes)), key=lambda axis: "TZCYXS".index(axes[axis].name))
    sizes = {axes[axis].name: image.shape[axis] for axis in order}
    source, channels = image.calibration.metadata.get("imagej", {}), image.channels
    fields = {key: value for key, value in source.items() if key not in _REWRITTEN}
    fields |= _axis_fields(axes) | {"axes": "".join(sizes)}
    convert = partial(_calibrated, offset=0, gain=1)
    if image.dtype.kind == "f" and fields.get("cf") == 0:
        # ImageJ applies an intensity calibration to integers only, so floats hold its result.
        offset, gain = float(fields.pop("c0", 0)), float(fields.pop("c1", 1))
        convert = partial(_calibrated, offset=offset, gain=gain)
        del fields["cf"]
    if image.record and "Info" not in fields:
        fields["Info"] = notes.as_json(image.record)
    noted = notes.dump(image, ["imagej", "tiff"])
    fields["Properties"] = fields.get("Properties", {}) | {notes.KEY: noted}
    if any(labels := _labels(image, sizes)):
        fields["Labels"] = labels
        if len(labels) == 1:  # ImageJ holds a lone plane's label among the properties
            fields["Properties"]["Slice_Label"] = labels[0]
    if all(channel.limits for channel in channels):
        limits = np.array([channel.limits for channel in channels], float).ravel()
        ranges = (convert(limits) + _shift(image.dtype)).tolist()
        fields |= {"min": ranges[0], "max": ranges[1]} | ({"Ranges": ranges} if ranges[2:] else {})
    options = {"resolution": None, "resolutionunit": None, **resolution(image.calibration, True)}
    if any(channel.colour for channel in channels) and "S" not in sizes:
        fields["LUTs"] = [_table(channel) for channel in channels]
        if len(channels) > 1:
            fields.setdefault("mode", "composite")
        elif "C" not in sizes and not image.calibration.inverted:
            table = fields["LUTs"][0].astype(np.uint16) * 257
            if image.dtype == np.uint8:
                options |= {"colormap": table, "photometric": "palette"}
            else:  # as the tag itself, since tifffile gives signed pixels no colormap
                options["extratags"] = [(320, "H", table.size, table.ravel(), False)]
    options["metadata"] = fields
    write_pages(path, image, blocks, work, order, options, imagej=True, convert=convert)
