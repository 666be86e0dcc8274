"""Zeiss CZI, through pylibCZIrw."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw.czi import CziReader

from ..core.calibration import Axis, Calibration, Channel, Objective
from ..core.chunked import FileArray, Reader
from ..core.image import Image
from .czi_tiles import Scene, find_scenes, uncovered
from .modality import named_reconstruction, with_multiphoton
from .reading import Unreadable, axis_names, by_plane, choose, on_demand, positive, stopped
from .tiff_tags import listed, sized

_TYPES = {"Gray8": "uint8", "Bgr24": "uint8", "Gray16": "uint16", "Bgr48": "uint16"}
_LABELS = {"V": "view", "R": "angle", "I": "illumination", "H": "phase", "B": "block"}
_TILE = 2048
#: Patterns for a channel's type, and for the steps in ZEN's audit trail, that tell of sharpening.
_RECONSTRUCTIONS = {
    "Airyscan processing": "^airyscan(?!raw)",
    "SIM": "^sim(hr|dwf)",
    "localisation": "^palhr",
    "deconvolution": "deconvolution",
}


def _open_reader(
    path: Path, number: int | None, scene: Scene, dtype: str, masked: bool, shrink: int
) -> Reader:
    file, spans, corner = CziReader(str(path)), scene.spans, scene.bounds[:2]
    dims = [name for name, span in spans.items() if len(span) > 1]

    def read_plane(place: tuple[int, ...], window: tuple[slice, ...]) -> np.ndarray:
        within = dict(zip(dims, place, strict=True))
        plane = {name: span[within.get(name, 0)] for name, span in spans.items()}
        rows, columns = (
            first + shrink * np.arange(part.start, part.stop)
            for first, part in zip(corner, window[:2], strict=True)
        )
        area = int(columns[0]), int(rows[0]), len(columns) * shrink, len(rows) * shrink
        if (tiles := scene.tiles.get(tuple(plane.values()))) is None:
            pixels = np.zeros((len(rows), len(columns), 3), dtype)
            tiles = np.empty((0, 4), int)
        else:
            kind = scene.types[plane["C"]]
            pixels = file.read(area, plane, number, 1 / shrink, kind).astype(dtype)
        if masked:
            gaps = uncovered(tiles, rows, columns)[..., None].repeat(pixels.shape[2], axis=2)
            pixels = np.ma.MaskedArray(np.where(gaps, 0, pixels), gaps)
        return pixels[..., ::-1][..., window[2]] if window[2:] else pixels[..., 0]

    return by_plane(read_plane, len(dims))


def _levels(path: Path, number: int | None, scene: Scene, masked: bool) -> list[FileArray]:
    """The scene's pixels, and the coarser levels of its pyramid."""
    if len(in_colour := {kind.startswith("Bgr") for kind in scene.types.values()}) > 1:
        raise Unreadable(f"{path.name} mixes colour and grey channels. Save each kind from ZEN.")
    dtype = np.result_type(*(_TYPES.get(kind, "float32") for kind in scene.types.values()))
    stacks = [len(span) for span in scene.spans.values() if len(span) > 1]
    top, left, bottom, right = scene.bounds
    levels = []
    for shrink in (2**n for n in range(16 if scene.has_pyramid else 1)):
        plane = [(bottom - top) // shrink, (right - left) // shrink]
        if shrink == 1 or min(plane) >= 128:
            plane += [3] * any(in_colour)
            chunks = [1] * len(stacks) + [min(size, _TILE) for size in plane]
            opener = partial(_open_reader, path, number, scene, dtype.name, masked, shrink)
            levels.append(on_demand(path, opener, stacks + plane, dtype, chunks))
    return levels


def _reconstruction(root: Any, kind: str) -> str | None:
    """What has sharpened a channel of this type, by its type, ZEN's steps or the image's name."""
    steps = re.findall(r"<(\w+) Timestamp=", root.findtext("CustomAttributes/AuditTrail") or "")
    for name, pattern in _RECONSTRUCTIONS.items():
        if any(re.search(pattern, word, re.IGNORECASE) for word in (kind, *steps)):
            return name
    return named_reconstruction(root.findtext("Information/Document/Name"))


def _channel(root: Any, at: int, dtype: np.dtype) -> Channel:
    own, shown = (
        next(iter(root.findall(f"{holder}/Channels/Channel")[at:]), ElementTree.Element("Channel"))
        for holder in ("Information/Image/Dimensions", "DisplaySetting")
    )
    colour, kind = shown.findtext("Color") or own.findtext("Color"), own.findtext("ChannelType", "")
    top = np.iinfo(dtype).max if dtype.kind == "u" else 1
    low, high = (positive(shown.findtext(key), top) for key in ("Low", "High"))
    channel = Channel(
        own.get("Name") or shown.get("Name"),
        colour and colour[-6:].upper(),
        limits=(low or 0.0, high) if high and top > 1 else None,
        emission=positive(own.findtext("EmissionWavelength")),
        excitation=positive(own.findtext("ExcitationWavelength")),
        pinhole=positive(own.findtext("PinholeSize")),
        # Raw Airyscan planes are single detector elements, each far smaller than the pinhole.
        pinhole_airy=None if "AiryScanRaw" in kind else positive(own.findtext("PinholeSizeAiry")),
        modality=own.findtext("AcquisitionMode"),
        reconstruction=_reconstruction(root, kind),
    )
    lasers = own.findall("LightSourcesSettings/LightSourceSettings/Wavelength")
    laser = positive(lasers[0].text) if len(lasers) == 1 else None
    return with_multiphoton(channel, laser, own.findtext("IlluminationType") == "NonLinear")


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


def _axes(root: Any, spans: dict[str, range]) -> tuple[Axis, ...]:
    """The axes of a scene that spans these pixels, and these of the planes that the XML lists."""
    axes = map(_blank_axis, axis_names(list(spans)), spans)
    steps = {
        name: positive(root.findtext(f"Scaling/Items/Distance[@Id='{name}']/Value"), 1e6)
        for name in "XYZ"
    }
    positions = "Information/Image/Dimensions/{}/Positions/{}".format
    interval = positive(root.findtext(positions("T", "Interval/Increment")))
    found = []
    for axis in sized(sized(axes, **steps), "second", T=interval):
        if axis.name in "ZT":
            span, places = spans[axis.name], []
            with suppress(ValueError):
                offsets = root.findtext(positions(axis.name, "List/Offsets"), "")
                places = [float(place) for place in offsets.split()][span.start : span.stop]
            if len(places) == len(span):
                own = listed(axis, places, "second" if axis.name == "T" else "micrometer")
                axis = own._replace(step=steps.get(axis.name) or own.step)
        elif axis.name in "XY" and axis.unit:  # scenes lie among each other as on the stage
            axis = axis._replace(start=axis.start + axis.step * spans[axis.name].start)
        found.append(axis)
    return tuple(found)


def _blank_axis(name: str, code: str) -> Axis:
    return Axis(name, label=_LABELS.get(code))


def read(path: Path, series: int | str | None) -> Image:
    """Read one scene, with its tiles joined. What no tile covers is masked."""
    file = CziReader(str(path))
    try:
        xml, scenes = file.raw_metadata, find_scenes(file)
    finally:
        file.close()
    root: Any = ElementTree.fromstring(xml).find("Metadata")
    named = root.iterfind("Information/Image/Dimensions/S/Scenes/Scene")
    names = {one.get("Index"): one.get("Name") or "" for one in named}
    number = list(scenes)[choose(path, [names.get(str(at), "") for at in scenes], series)]
    scene = scenes[number]
    if len(scene.tiles) < scene.planned:
        raise stopped(path, len(scene.tiles), scene.planned, "ZEN")
    masked, every = scene.has_gaps, [one.spans for one in scenes.values()]
    data, *levels = _levels(path, number, scene, masked)
    spans = {}
    for name, span in scene.spans.items():  # the XML's lists start at the file's first plane
        first = min(other[name].start for other in every)
        spans[name] = range(span.start - first, span.stop - first)
    channels = tuple(_channel(root, at, data.dtype) for at in spans["C"])
    top, left, bottom, right = scene.bounds
    spans = {name: span for name, span in spans.items() if len(span) > 1}
    spans |= {"Y": range(top, bottom), "X": range(left, right)}
    bits = positive(root.findtext("Information/Image/ComponentBitCount"))
    calibration = Calibration(
        _axes(root, spans | ({"S": range(3)} if data.ndim > len(spans) else {})),
        "ome-tiff",
        channels,
        masked=masked,
        masked_as_zero=masked,
        bits=int(bits) if bits else None,
        objective=_objective(root),
        metadata={"czi": xml},
    )
    return Image(data, calibration, tuple(levels))
