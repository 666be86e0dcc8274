"""Calibration from plain TIFF tags, and from the tags that instruments add."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tifffile import PHOTOMETRIC

from ..core.calibration import Axis, Calibration, Channel, Objective
from ..core.units import ratio, unit_name
from . import notes
from .modality import CONFOCAL, with_multiphoton
from .reading import hex_colour, positive

_UNITS = {2: "inch", 3: "centimeter", 4: "millimeter", 5: "micrometer"}
#: Document, make, model, page name, date, artist, host and copyright, which enlarging leaves true.
_TEXT_TAGS = (269, 271, 272, 285, 306, 315, 316, 33432)
_IMMERSIONS = {"oil": 1.518, "w": 1.333, "water": 1.333, "glyc": 1.456, "sil": 1.406}
_ROUTINE = {"ome", "imagej", "shaped", "geotiff", "gdal", "gdal_structural", "mmstack"}


def sized(axes: Any, unit: str | None = "micrometer", /, **steps: float | None) -> tuple[Axis, ...]:
    """Axes with those steps that are known. Y and X start at a corner, and others at a point."""
    return tuple(
        axis._replace(step=step, unit=unit, start=step / 2 * (axis.name in "YX"))
        if (step := steps.get(axis.name))
        else axis
        for axis in axes
    )


def listed(axis: Axis, places: Sequence[float], unit: str) -> Axis:
    """An axis with its planes' own places, and their mean step, unless they all coincide."""
    if len(places) < 2 or not (step := positive(abs(places[-1] - places[0]) / (len(places) - 1))):
        return axis
    return axis._replace(step=step, unit=unit, positions=tuple(places))


def calibration(file: Any, series: Any, axes: list[Axis]) -> tuple[Calibration, Any]:
    """What a series' tags say, and the notes that this package left in a plain TIFF."""
    page = series.keyframe
    across, down = (positive(1 / value) if value else None for value in page.resolution)
    unit = _UNITS.get(page.resolutionunit) if max(page.resolution) > 1 else None
    shaped = dict(file.shaped_metadata[0]) if file.is_shaped and file.shaped_metadata else {}
    noted = shaped.pop(notes.KEY, None)
    own = {
        "orientation": int(page.tags.valueof(274, 1)),
        "tags": {code: v for code in _TEXT_TAGS if isinstance(v := page.tags.valueof(code), str)},
        "description": {k: v for k, v in shaped.items() if k not in ("shape", "axes", "truncated")},
    }
    if page.description and not (file.is_ome or file.is_imagej or file.is_shaped):
        own["description"] = {"description": page.description}
    metadata = {"tiff": own} | ({"icc": page.iccprofile} if page.iccprofile else {})
    for flag in file.flags - _ROUTINE:
        if entries := getattr(file, f"{flag}_metadata", None):
            metadata[flag] = entries
    largest = page.tags.valueof(281)
    declared = isinstance(largest, int) and largest > 255 and largest & (largest + 1) == 0
    plain = Calibration(
        sized(axes, unit, X=across, Y=down),
        inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
        bits=largest.bit_length() if declared else page.bitspersample,
        metadata=metadata,
    )
    for flag, read in _INSTRUMENTS.items():
        if flag in file.flags:
            # An instrument's resolution tags are those of a screen, so they are never believed.
            return read(file, replace(plain, axes=tuple(axes), flavour="ome-tiff")), noted
    return plain, noted


def _svs(file: Any, plain: Calibration) -> Calibration:
    fields = dict(re.findall(r"\|(\w+) = ([^|]+)", file.pages.first.description))
    step, objective = positive(fields.get("MPP")), positive(fields.get("AppMag"))
    axes = sized(plain.axes, X=step, Y=step)
    return replace(plain, axes=axes, objective=Objective(magnification=objective))


def _scanned(plain: Calibration, across: float | None, down: float | None) -> Calibration:
    return replace(plain, axes=sized(plain.axes, "nanometer", X=across, Y=down))


def _fei(file: Any, plain: Calibration) -> Calibration:
    scan = file.fei_metadata.get("Scan", {})
    return _scanned(plain, *(positive(scan.get(key), 1e9) for key in ("PixelWidth", "PixelHeight")))


def _zeiss_sem(file: Any, plain: Calibration) -> Calibration:
    fields = file.sem_metadata
    *_, size, unit = fields.get("ap_image_pixel_size") or fields.get("ap_pixel_size") or (0, None)
    step = positive(size, ratio(unit_name(unit), "nanometer") or 0)
    return _scanned(plain, step, step)


def _named_objective(name: str) -> Objective:
    """Parse an objective's name, such as "Plan-Apochromat 63x/1.40 Oil DIC"."""
    found = re.search(r"([\d.]+)x */ *([\d.]+)", name)
    magnification, na = map(positive, found.groups()) if found else (None, None)
    media = (_IMMERSIONS[word] for word in name.lower().split() if word in _IMMERSIONS)
    return Objective(na, next(media, 1.0 if na and na < 1 else None), magnification, name or None)


def _lsm(file: Any, plain: Calibration) -> Calibration:
    info = file.lsm_metadata
    scan, looks = info.get("ScanInformation", {}), info.get("ChannelColors", {})
    steps = {name: positive(info[f"VoxelSize{name}"], 1e6) for name in "XYZ"}
    if "Y" not in (stored := file.series[0].axes):  # the rows are depths or times
        steps["Y"] = steps["Z"] if "Z" in stored else None
    axes = sized(sized(plain.axes, **steps), "second", T=positive(info.get("TimeIntervall")))
    stamps = [float(at - info["TimeStamps"][0]) for at in info.get("TimeStamps", ())]
    if len(stamps) == info["DimensionTime"]:
        axes = tuple(listed(axis, stamps, "second") if axis.name == "T" else axis for axis in axes)
    detected = [
        (detector, [one for one in track.get("IlluminationChannels", []) if one.get("Aquire")])
        for track in scan.get("Tracks", [])
        for detector in track.get("DetectionChannels", [])
        if track.get("Acquire") and detector.get("Acquire")
    ]
    count = info["DimensionChannels"]
    channels = []
    for at in range(count):
        detector, lasers = detected[at] if len(detected) == count else ({}, [])
        band = detector.get("SpiWavelengthStart", 0) + detector.get("SpiWavelengthStop", 0)
        names, colours = looks.get("ColorNames", []), looks.get("Colors", [])
        channels.append(
            Channel(
                names[at] if at < len(names) else None,
                hex_colour(colours[at]) if at < len(colours) else None,
                emission=positive(band / 2),
                excitation=positive(lasers[0].get("Wavelength")) if len(lasers) == 1 else None,
                pinhole=positive(detector.get("PinholeDiameter")),
                modality=CONFOCAL,
            )
        )
    return replace(
        plain,
        axes=axes,
        channels=tuple(map(with_multiphoton, channels)),
        objective=_named_objective(scan.get("Objective", "")),
        bits=12 if info["DataType"] == 2 else None,
    )


_INSTRUMENTS = {"lsm": _lsm, "svs": _svs, "fei": _fei, "sem": _zeiss_sem}
