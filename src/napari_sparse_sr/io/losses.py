"""Naming what an output cannot keep."""

from pathlib import Path

from ..core.image import Image
from ..core.units import metres
from .formats import TARGETS

LEFT_BEHIND = "left_behind"  # in a reader's metadata: what is in the file and in no output
_HOMES = {"ome-tiff": "an .ome.tif", "geotiff": "a .geo.tif", "imagej": "an ImageJ .tif"}


def _things(image: Image) -> list[str]:
    """What this image has that some format lacks."""
    calibration, channels = image.calibration, image.channels
    bands = [channel.held_by("geotiff") for channel in channels]
    unit = calibration.axis("X").unit
    has = {
        "georeference": calibration.geo,
        # Inches are a print size, and a georeference holds its own pixel size.
        "pixel size": metres(unit) and unit != "inch" and not calibration.geo,
        "z step": calibration.axis("Z").unit,
        "time step": calibration.axis("T").unit,
        "uneven steps": not all(axis.is_even for axis in calibration.axes),
        "channel names": len(channels) > 1 and any(c.name and not c.role for c in channels),
        "optics": calibration.objective.na or any(channel.emission for channel in channels),
        "band scales": any((b.get("scale", 1), b.get("offset", 0)) != (1, 0) for b in bands),
        "legend": any(band.get("palette") or band.get("tables") for band in bands),
        "intensity calibration": "cf" in calibration.metadata.get("imagej", {}),
        "orientation": calibration.metadata.get("tiff", {}).get("orientation", 1) != 1,
        "inverted grey scale": calibration.inverted,
    }
    return [thing for thing, present in has.items() if present]


def lost(image: Image, kind: str) -> list[str]:
    """What other programs will not find in a file of this format."""
    return [thing for thing in _things(image) if thing not in TARGETS[kind].keeps]


def describe(path: Path, image: Image, kind: str) -> list[str]:
    """One line for each kind of loss, with the format that avoids it."""
    things, lines = lost(image, kind), []
    if "georeference" in things:
        things.remove("georeference")
        lines.append(f"{path.name} will not be georeferenced. Write a .geo.tif for that.")
    if things:
        homes = [name for other, name in _HOMES.items() if TARGETS[other].keeps >= set(things)]
        advice = f" Write {homes[0]} to keep that." if homes else ""
        lines.append(f"{path.name} has no place for the {', '.join(things)}.{advice}")
    calibration = image.calibration
    marks = kind == "geotiff" or calibration.nodata is not None or image.dtype.kind == "f"
    if calibration.masked and calibration.masked_as_zero and not marks:
        lines.append(f"{path.name} has no place for a mask, so what was not recorded is 0.")
    if left := calibration.metadata.get(LEFT_BEHIND):
        lines.append(f"{path.name} will not have the source's {' and '.join(left)}.")
    return lines
