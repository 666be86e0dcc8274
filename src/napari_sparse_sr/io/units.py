"""Units, by their OME-Zarr names, and as the other formats spell them."""

from typing import NamedTuple


class _Unit(NamedTuple):
    ome: str
    imagej: str
    metres: float | None = None
    others: tuple[str, ...] = ()


UNITS = {
    "picometer": _Unit("pm", "pm", 1e-12),
    "angstrom": _Unit("Å", "angstrom", 1e-10, ("\\u00C5", "Å")),
    "nanometer": _Unit("nm", "nm", 1e-9),
    "micrometer": _Unit("µm", "um", 1e-6, ("micron", "microns", "μm", "\\u00B5m")),
    "millimeter": _Unit("mm", "mm", 1e-3),
    "centimeter": _Unit("cm", "cm", 1e-2),
    "inch": _Unit("in", "inch", 0.0254, ("inches",)),
    "foot": _Unit("ft", "foot", 0.3048),
    "meter": _Unit("m", "meter", 1.0, ("metre",)),
    "kilometer": _Unit("km", "km", 1e3),
    "nanosecond": _Unit("ns", "ns"),
    "microsecond": _Unit("µs", "us", None, ("μs", "\\u00B5s")),
    "millisecond": _Unit("ms", "ms", None, ("msec",)),
    "second": _Unit("s", "sec", None, ("seconds",)),
    "minute": _Unit("min", "min", None, ("minutes",)),
    "hour": _Unit("h", "hr", None, ("hours",)),
    "day": _Unit("d", "day"),
}
_NAMES = {
    text: name for name, unit in UNITS.items() for text in (unit.ome, unit.imagej, *unit.others)
}


def unit_name(text: object) -> str | None:
    """A unit's name, as given if it is unknown, or `None` for pixels."""
    if text is None or str(text).strip() in ("", "pixel", "pixels", "dimensionless"):
        return None
    return _NAMES.get(str(text), str(text))


def metres(name: str | None) -> float | None:
    """A unit's length, if it is one."""
    return UNITS[name].metres if name in UNITS else None
