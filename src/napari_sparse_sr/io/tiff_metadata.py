"""Calibration to and from the metadata of OME, ImageJ and plain TIFF files."""

import json
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ..core.calibration import Axis, Calibration, Channel, Output
from .units import UNITS, metres, unit_name

_OME_STEPS = {
    "X": "PhysicalSizeX",
    "Y": "PhysicalSizeY",
    "Z": "PhysicalSizeZ",
    "T": "TimeIncrement",
}
_OME_CHANNEL = (
    "EmissionWavelength",
    "EmissionWavelengthUnit",
    "ExcitationWavelength",
    "ExcitationWavelengthUnit",
    "Fluor",
)
_RESOLUTION_UNITS = {2: "inch", 3: "centimeter", 4: "millimeter", 5: "micrometer"}


def _from_edge(name: str, step: float, unit: str | None, edge: float) -> Axis:
    """TIFF files place a pixel's corner; frames and slices are points."""
    return Axis(name, step, unit, edge + step / 2 * (name in "YX"))


def read_ome(xml: str, series: int, names: str) -> Calibration:
    """From OME-XML."""
    pixels = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[series]
    plane = next((p.attrib for p in pixels.findall("{*}Plane")), {})
    axes = []
    for name in names:
        key = _OME_STEPS.get(name, "")
        step = abs(float(pixels.get(key, 0)))
        unit = unit_name(pixels.get(f"{key}Unit", "s" if name == "T" else "µm")) if step else None
        own = unit_name(
            plane.get(f"Position{name}Unit", UNITS[unit].ome if unit in UNITS else None)
        )
        edge = float(plane.get(f"Position{name}", 0)) * (metres(own) or 1) / (metres(unit) or 1)
        axes.append(_from_edge(name, step or 1.0, unit, edge if step else 0))
    channels = tuple(
        Channel(
            channel.get("Name"),
            f"{int(channel.attrib['Color']) >> 8 & 0xFFFFFF:06X}"
            if "Color" in channel.attrib
            else None,
            {"ome": {key: channel.get(key) for key in _OME_CHANNEL if key in channel.attrib}},
        )
        for channel in pixels.findall("{*}Channel")
    )
    return Calibration(tuple(axes), "ome-tiff", channels)


def ome_metadata(output: Output, names: str, shape: tuple[int, ...]) -> dict[str, Any]:
    """For tifffile's OME-XML, with the axes renamed `names`."""
    calibration = output.calibration
    metadata: dict[str, Any] = {"axes": names, "Description": json.dumps(output.record)}
    plane: dict[str, Any] = {}
    planes = int(np.prod([n for name, n in zip(names, shape, strict=True) if name not in "YXS"]))
    for name, axis in zip(names, calibration.axes, strict=True):
        if name in _OME_STEPS and (axis.unit in UNITS or (name != "T" and axis.step != 1)):
            unit = UNITS[axis.unit].ome if axis.unit in UNITS else "pixel"
            metadata |= {_OME_STEPS[name]: axis.step, f"{_OME_STEPS[name]}Unit": unit}
            if name in "YX" and abs(axis.edge) > 1e-6 * axis.step:
                plane |= {
                    f"Position{name}": [axis.edge] * planes,
                    f"Position{name}Unit": [unit] * planes,
                }
            elif name == "Z" and axis.start:
                depth = np.indices(
                    [n for a, n in zip(names, shape, strict=True) if a not in "YXS"]
                )[names.index("Z")]
                plane |= {
                    "PositionZ": (axis.start + axis.step * depth).ravel().tolist(),
                    "PositionZUnit": [unit] * planes,
                }
    if plane:
        metadata["Plane"] = plane
    if len(calibration.channels) == output.size("C"):
        metadata["Channel"] = [
            c.held_by("ome")
            | ({"Name": c.name} if c.name else {})
            | (
                {"Color": int.from_bytes(bytes.fromhex(f"{c.colour}FF"), signed=True)}
                if c.colour
                else {}
            )
            for c in calibration.channels
        ]
    return metadata


def read_resolution(page: Any, names: str, imagej: dict[str, Any]) -> tuple[Axis, ...]:
    """From the resolution tags and, if it has one, ImageJ's description."""
    unit = unit_name(imagej.get("unit"))
    if unit is None and "XResolution" in page.tags and max(page.resolution) > 1:
        unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    steps = {
        name: 1 / value if value else 1.0 for name, value in zip("XY", page.resolution, strict=True)
    }
    steps |= {
        "Z": abs(float(imagej.get("spacing", 1))) or 1.0,
        "T": float(imagej.get("finterval", 1)) or 1.0,
    }
    units = {
        "X": unit,
        "Y": unit_name(imagej.get("yunit", unit)),
        "Z": unit_name(imagej.get("zunit", imagej.get("unit"))),
    }
    if "finterval" in imagej:
        units["T"] = unit_name(imagej.get("tunit", "sec"))
    return tuple(
        _from_edge(
            name, step, units.get(name), -step * float(imagej.get(f"{name.lower()}origin", 0))
        )
        for name in names
        for step in [steps.get(name, 1.0)]
    )


def read_imagej(page: Any, names: str, imagej: dict[str, Any]) -> Calibration:
    """From an ImageJ hyperstack."""
    count = imagej.get("channels", 1)
    labels = imagej.get("Labels", [])
    labels = [labels] if isinstance(labels, str) else labels
    tables = np.reshape(imagej.get("LUTs", np.empty((0, 3, 256), np.uint8)), (-1, 3, 256))
    # A linear intensity calibration, such as that of signed 16-bit files, still holds.
    kept = {
        "imagej": {
            key: imagej[key]
            for key in imagej
            if key in ("cf", "vunit", "mode") or (key[0] == "c" and key[1:].isdigit())
        }
    }
    channels = tuple(
        Channel(
            labels[at] if at < len(labels) and (count > 1 or len(labels) == 1) else None,
            bytes(tables[at, :, -1]).hex().upper() if at < len(tables) else None,
            kept,
        )
        for at in range(count)
    )
    return Calibration(read_resolution(page, names, imagej), "imagej", channels)


def imagej_metadata(output: Output, axes: list[Axis], shape: tuple[int, ...]) -> dict[str, Any]:
    """For tifffile's ImageJ description, given the axes in the file's order."""
    channels = output.calibration.channels
    metadata: dict[str, Any] = {
        "axes": "".join(axis.name for axis in axes),
        "Info": json.dumps(output.record),
    }
    for axis in axes:
        if axis.unit:
            unit = UNITS[axis.unit].imagej if axis.unit in UNITS else axis.unit
            key = "unit" if axis.name == "X" else f"{axis.name.lower()}unit"
            if axis.name == "X" or axis.unit != output.calibration.axis("X").unit:
                metadata[key] = unit.encode("ascii", "backslashreplace").decode()
        if axis.name in "ZT" and (axis.unit or axis.step != 1):
            metadata["spacing" if axis.name == "Z" else "finterval"] = axis.step
        origin = -(axis.edge if axis.name in "YX" else axis.start) / axis.step
        if axis.name in "ZYX" and abs(origin) > 1e-6:
            metadata[f"{axis.name.lower()}origin"] = round(origin, 6)
    if len(channels) == output.size("C"):
        metadata |= channels[0].held_by("imagej")
        if any(channel.name for channel in channels):
            frames = int(
                np.prod([n for axis, n in zip(axes, shape, strict=True) if axis.name in "TZ"])
            )
            metadata["Labels"] = [channel.name or "" for channel in channels] * frames
        if all(channel.colour for channel in channels):
            ramps = [
                np.outer(list(bytes.fromhex(c.colour or "")), np.arange(256)) // 255
                for c in channels
            ]
            metadata["LUTs"] = [ramp.astype(np.uint8) for ramp in ramps]
    return metadata


def resolution(calibration: Calibration, in_own_unit: bool) -> dict[str, Any]:
    """The resolution tags: in centimetres or inches, or for ImageJ in the axes' own unit."""
    axes = calibration.axis("X"), calibration.axis("Y")
    lengths = [metres(axis.unit) for axis in axes]
    if in_own_unit or not all(lengths):
        unit, values = "NONE", [1 / axis.step for axis in axes]
    else:
        unit, size = ("INCH", 0.0254) if axes[0].unit == "inch" else ("CENTIMETER", 0.01)
        values = [
            size / (axis.step * (length or 1)) for axis, length in zip(axes, lengths, strict=True)
        ]
    return (
        {"resolution": values, "resolutionunit": unit}
        if all(2**-31 < v < 2**31 for v in values)
        else {}
    )
