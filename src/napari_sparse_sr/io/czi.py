"""Zeiss CZI, through pylibCZIrw."""

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw.czi import CziReader

from ..core.calibration import Axis, Calibration, Channel, Objective
from ..core.chunked import Reader
from ..core.image import Image
from .reading import Unreadable, axis_names, by_plane, choose, on_demand, positive
from .tiff_tags import sized

_TYPES = {"Gray8": "uint8", "Bgr24": "uint8", "Gray16": "uint16", "Bgr48": "uint16"}
_LABELS = {"V": "view", "R": "angle", "I": "illumination", "H": "phase", "B": "block"}
_TILE = 2048


def _open_reader(
    path: Path, scene: int | None, corner: tuple[int, int], dims: str, dtype: str, shrink: int
) -> Reader:
    file = CziReader(str(path))

    def read_plane(place: tuple[int, ...], window: tuple[slice, ...]) -> np.ndarray:
        rows, columns, *colours = window
        left, top = corner[0] + columns.start * shrink, corner[1] + rows.start * shrink
        size = (columns.stop - columns.start) * shrink, (rows.stop - rows.start) * shrink
        plane = dict(zip(dims, place, strict=True))
        pixels = file.read((left, top, *size), plane, scene, 1 / shrink).astype(dtype)
        return pixels[..., ::-1][..., colours[0]] if colours else pixels[..., 0]

    return by_plane(read_plane, len(dims))


def _survey(file: Any, scene: int | None) -> tuple[int, bool]:
    """How many planes have pixels, and whether the file stores a pyramid."""
    planes, zooms = set(), set()

    def note(_: int, block: Any) -> bool:
        place = block.coordinate.to_dict()
        if place.pop("S", scene) == scene:
            planes.add(tuple(sorted(place.items())))
            zooms.add(block.get_zoom())
        return True

    file.enumerate_subblocks(note)
    return len(planes), len(zooms) > 1


def _channel(own: Any, shown: Any, top: float) -> Channel:
    colour = shown.findtext("Color") or own.findtext("Color")
    low, high = (positive(shown.findtext(key), top) for key in ("Low", "High"))
    return Channel(
        own.get("Name") or shown.get("Name"),
        colour and colour[-6:].upper(),
        limits=(low or 0.0, high) if high and top > 1 else None,
        emission=positive(own.findtext("EmissionWavelength")),
        excitation=positive(own.findtext("ExcitationWavelength")),
        pinhole=positive(own.findtext("PinholeSize")),
        pinhole_airy=positive(own.findtext("PinholeSizeAiry")),
        modality=own.findtext("AcquisitionMode"),
    )


def _objective(root: Any) -> Objective:
    used = root.find("Information/Image/ObjectiveSettings/ObjectiveRef")
    for lens in root.iterfind("Information/Instrument/Objectives/Objective"):
        if used is None or used.get("Id") == lens.get("Id"):
            index = root.findtext("Information/Image/ObjectiveSettings/RefractiveIndex")
            return Objective(
                positive(lens.findtext("LensNA")),
                positive(index or lens.findtext("ImmersionRefractiveIndex")),
                positive(lens.findtext("NominalMagnification")),
                lens.get("Name") or lens.findtext("Manufacturer/Model"),
            )
    return Objective()


def _axes(root: Any, sizes: dict[str, int], corner: tuple[int, int]) -> tuple[Axis, ...]:
    axes = map(_blank_axis, axis_names(list(sizes)), sizes)
    steps = {
        name: positive(root.findtext(f"Scaling/Items/Distance[@Id='{name}']/Value"), 1e6)
        for name in "XYZ"
    }
    found = []
    for axis in sized(axes, **steps):
        listed = f"Information/Image/Dimensions/{axis.name}/Positions"
        places: tuple[float, ...] = ()
        with suppress(ValueError):
            places = tuple(map(float, (root.findtext(f"{listed}/List/Offsets") or "").split()))
        if axis.name in "ZT" and len(places) == sizes[axis.name] and len(set(places)) > 1:
            axis = axis._replace(positions=places)
        if axis.name == "T":
            step = positive(root.findtext(f"{listed}/Interval/Increment"))
            if axis.positions:
                step = (places[-1] - places[0]) / (len(places) - 1)
            axis = axis._replace(step=step, unit="second") if step else axis
        elif axis.name in "XY" and axis.unit:  # scenes lie among each other as on the stage
            axis = axis._replace(start=axis.start + axis.step * corner["XY".index(axis.name)])
        found.append(axis)
    return tuple(found)


def _blank_axis(name: str, code: str) -> Axis:
    return Axis(name, label=_LABELS.get(code))


def read(path: Path, series: int | str | None) -> Image:
    """One scene, with its tiles joined."""
    file = CziReader(str(path))
    try:
        xml, scenes = file.raw_metadata, file.scenes_bounding_rectangle_no_pyramid
        root: Any = ElementTree.fromstring(xml).find("Metadata")
        named = root.iterfind("Information/Image/Dimensions/S/Scenes/Scene")
        names = {one.get("Index"): one.get("Name") or "" for one in named}
        number = choose(path, [names.get(str(at), "") for at in sorted(scenes)] or [""], series)
        scene = sorted(scenes)[number] if scenes else None
        area = file.total_bounding_rectangle_no_pyramid if scene is None else scenes[scene]
        box, types = file.total_bounding_box, set(file.pixel_types.values())
        planes, has_pyramid = _survey(file, scene)
    finally:
        file.close()
    sizes = {name: box[name][1] for name in "BVRIHTCZ" if box.get(name, (0, 1))[1] > 1}
    if planes < math.prod(sizes.values()):
        raise Unreadable(
            f"{path.name} has pixels for {planes} of its {math.prod(sizes.values())} planes, as "
            "after an acquisition that was stopped. Save the part that is whole from ZEN."
        )
    if len(in_colour := {kind.startswith("Bgr") for kind in types}) > 1:
        raise Unreadable(f"{path.name} mixes colour and grey channels. Save each kind from ZEN.")
    dtype = np.result_type(*(_TYPES.get(kind, "float32") for kind in types))
    dims, corner, colours = "".join(sizes), (area.x, area.y), {"S": 3} if any(in_colour) else {}
    levels = []
    for shrink in (2**n for n in range(16 if has_pyramid else 1)):
        if shrink == 1 or min(area.h, area.w) // shrink >= 128:
            shape = (*sizes.values(), area.h // shrink, area.w // shrink, *colours.values())
            chunks = (*[1] * len(dims), *np.minimum(shape[len(dims) :], _TILE).tolist())
            opener = partial(_open_reader, path, scene, corner, dims, dtype.name, shrink)
            levels.append(on_demand(path, opener, shape, dtype, chunks))
    own = root.findall("Information/Image/Dimensions/Channels/Channel")
    blank = [ElementTree.Element("Channel")] * len(own)
    shown = root.findall("DisplaySetting/Channels/Channel") + blank
    top = np.iinfo(dtype).max if dtype.kind == "u" else 1
    bits = positive(root.findtext("Information/Image/ComponentBitCount"))
    calibration = Calibration(
        _axes(root, sizes | {"Y": area.h, "X": area.w} | colours, corner),
        "ome-tiff",
        tuple(map(partial(_channel, top=top), own, shown))[: sizes.get("C", 1)],
        bits=int(bits) if bits else None,
        objective=_objective(root),
        metadata={"czi": xml},
    )
    return Image(levels[0], calibration, tuple(levels[1:]))
