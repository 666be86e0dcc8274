"""Units, by the names that pint and OME-Zarr share."""

from functools import cache
from typing import Any

# Loading pint takes half as long as a whole small run, so the commonest units do without it.
_USUAL = {"micrometer": 1e-6, "nanometer": 1e-9, "meter": 1.0, "centimeter": 0.01, "inch": 0.0254}
_SPELLINGS = {
    **dict.fromkeys(["um", "µm", "μm", "micron", "microns", "\\u00B5m"], "micrometer"),
    **dict.fromkeys(["s", "sec", "second"], "second"),
    **dict.fromkeys(["m", "metre"], "meter"),
    "nm": "nanometer",
    "\\u00C5": "angstrom",
    "\\u00B5s": "microsecond",
}


@cache
def _parsed(text: str) -> Any:
    import pint

    try:
        return pint.get_application_registry().Unit(text) if text.isidentifier() else None
    except (pint.PintError, ValueError):
        return None


def unit_name(text: object) -> str | None:
    """A unit's name, as given if it is unknown, or `None` for pixels."""
    name = "" if text is None else str(text).strip()
    if name.lower() in ("", "pixel", "pixels", "px", "dimensionless", "unknown"):
        return None
    if name in _USUAL or name in _SPELLINGS:
        return _SPELLINGS.get(name, name)
    return name if (unit := _parsed(name)) is None else f"{unit:D}"


def ratio(unit: str | None, other: str | None) -> float | None:
    """How many of `other` one `unit` is; `None` unless both measure the same thing."""
    if unit is None or other is None:
        return None
    if unit == other:
        return 1.0
    if unit in _USUAL and other in _USUAL:
        return float(f"{_USUAL[unit] / _USUAL[other]:.15g}")
    one, two = _parsed(unit), _parsed(other)
    if one is None or two is None or not one.is_compatible_with(two):
        return None
    return float((1 * one).m_as(two))


def metres(name: str | None) -> float | None:
    """A unit's length in metres; `None` if it is no unit of length."""
    return ratio(name, "meter")
