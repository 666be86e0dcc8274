"""A DataArray's dimensions and coordinates: what they mean, and where they lie on a new grid."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.calibration import Axis
from ..core.grid import Grid
from ..core.units import unit_name

_DIMENSIONS = {
    "X": ("x", "lon", "longitude", "easting", "rlon", "west_east"),
    "Y": ("y", "lat", "latitude", "northing", "rlat", "south_north"),
    "Z": ("z", "depth", "plane", "slice"),
    "T": ("t", "time", "frame"),
    "C": ("c", "ch", "channel", "channels", "band", "bands", "variable", "wavelength"),
    "S": ("s", "rgb", "rgba", "color", "colour"),
}
#: Words that mean these axes only where no other dimension does: a height may be an altitude.
_OTHERWISE: dict[str, tuple[str, ...]] = {
    "X": ("col", "column", "columns", "width"),
    "Y": ("row", "rows", "height"),
    "Z": ("height",),
}
#: How chapter 4 of the CF conventions marks each axis: by its standard name, or by its units.
_LONGITUDE = "(grid_)?longitude", "degrees?_?E(ast)?"
_CONVENTIONS = {
    "X": (f"{_LONGITUDE[0]}|projection_x_(angular_)?coordinate", _LONGITUDE[1]),
    "Y": ("(grid_)?latitude|projection_y_(angular_)?coordinate", "degrees?_?N(orth)?"),
    "Z": ("height|depth|altitude|air_pressure", "[hk]?Pa|(m|milli|d|deci)?bars?"),
    "T": ("time", r"\w+ since .+"),
}


def _is_marked(coordinate: Any, patterns: tuple[str, str]) -> bool:
    stated = (str(coordinate.attrs.get(key, "")) for key in ("standard_name", "units"))
    return any(re.fullmatch(*pair, re.IGNORECASE) for pair in zip(patterns, stated, strict=True))


def _is_longitude(coordinate: Any) -> bool:
    named = str(coordinate.name).lower() in ("lon", "longitude")
    return named or _is_marked(coordinate, _LONGITUDE)


def _claims(array: Any) -> Iterator[tuple[Any, str]]:
    """Yield each dimension with an axis that it may be, from the best evidence to the weakest."""
    indexed = [(dim, array[dim]) for dim in array.dims if dim in array.coords]
    for dim, coordinate in indexed:
        if (name := str(coordinate.attrs.get("axis")).upper()) in _CONVENTIONS:
            yield dim, name
        if "positive" in coordinate.attrs:
            yield dim, "Z"
        yield from ((dim, n) for n, marks in _CONVENTIONS.items() if _is_marked(coordinate, marks))
    yield from _by_word(array, _DIMENSIONS)
    for coordinate in array.coords.values():  # the longitudes of a swath or a curvilinear grid
        if coordinate.ndim == 2 and _is_longitude(coordinate):
            yield from zip(coordinate.dims, "YX", strict=True)
    yield from _by_word(array, _OTHERWISE)
    yield from ((dim, "T") for dim, one in indexed if _seconds(one.values) is not None)


def _by_word(array: Any, words: dict[str, tuple[str, ...]]) -> Iterator[tuple[Any, str]]:
    for dim, size in array.sizes.items():
        for name in (name for name, known in words.items() if str(dim).lower() in known):
            yield dim, "C" if name == "S" and size not in (3, 4) else name


def axis_names(array: Any) -> str:
    """The axis that each dimension is known to be, or Q."""
    found: dict[Any, str] = {}
    for dim, name in _claims(array):
        if dim not in found and name not in found.values():
            found[dim] = name
    return "".join(found.get(dim, "Q") for dim in array.dims)


def _seconds(values: np.ndarray) -> np.ndarray | None:
    """Convert durations to seconds, and dates to seconds since 1970 in their own calendar."""
    if values.dtype.kind in "Mm":
        since = values - np.datetime64(0, "s") if values.dtype.kind == "M" else values
        return since / np.timedelta64(1, "s")
    if values.dtype.kind == "O" and all(hasattr(value, "microsecond") for value in values):
        epoch = {"year": 1970, "month": 1, "day": 1}
        epoch |= dict.fromkeys(["hour", "minute", "second", "microsecond"], 0)
        return np.array([(date - date.replace(**epoch)).total_seconds() for date in values])
    return None


def axis_of(array: Any, dim: Any, name: str) -> Axis:
    """A dimension as the axis of that name. A series of planes keeps each one's coordinate."""
    axis = Axis(name, label=str(dim))
    if name in "CS" or dim not in array.coords:
        return axis
    coordinate = array[dim]
    if coordinate.dtype.kind in "iuf":
        places, unit = coordinate.values.astype(float), unit_name(coordinate.attrs.get("units"))
        places = np.unwrap(places, period=360) if _is_longitude(coordinate) else places
    elif name not in "YX" and (seconds := _seconds(coordinate.values)) is not None:
        places, unit = seconds, "second"
    else:
        return axis
    if not np.isfinite(places).all():
        return axis
    step = (places[-1] - places[0]) / (len(places) - 1) if len(places) > 1 else 1.0
    axis = axis._replace(step=float(step) or 1.0, start=float(places[0]), unit=unit)
    listed = axis._replace(positions=tuple(places.tolist()))
    return listed if name in "TQ" or (name == "Z" and not listed.is_even) else axis


def text_labels(array: Any) -> dict[str, list[str]]:
    """The coordinates of each dimension that is labelled with words."""
    labels = {dim: array[dim].values.tolist() for dim in array.dims if dim in array.coords}
    return {str(dim): found for dim, found in labels.items() if isinstance(found[0], str)}


def moved(coordinate: Any, dims: tuple[Any, ...], grid: Grid) -> np.ndarray:
    """A coordinate's values at the new centres: linear for numbers and times, else the nearest."""
    values, wrapped = np.asarray(coordinate.values), False
    for own, dim in enumerate(coordinate.dims):
        axis, size = dims.index(dim), values.shape[own]
        part = slice(0, grid.shape[axis])
        carried = grid.factors[axis] == 1 and grid.origin[axis] % 1 == 0
        if carried or size == 1 or values.dtype.kind not in "iufMm":
            values = values.take(grid.nearest(axis, part).clip(0, size - 1), own)
            continue
        if values.dtype.kind in "iuf":
            values = values.astype(np.float64)
        places = grid.centres(axis, part) - 0.5
        before = np.floor(places).clip(0, size - 2).astype(np.intp)
        share = (places - before).reshape(-1, *(1,) * (values.ndim - own - 1))
        first = values.take(before, own)
        steps = values.take(before + 1, own) - first
        if _is_longitude(coordinate) and (np.abs(steps) > 180).any():  # go the short way round
            steps, wrapped = (steps + 180) % 360 - 180, True
        values = first + steps * share
    if wrapped:
        west = -180 if np.nanmin(coordinate.values) < 0 else 0
        values = (values - west) % 360 + west
    return values
