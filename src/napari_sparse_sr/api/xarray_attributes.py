"""What xarray, rioxarray and the CF conventions keep in attributes, and what enlarging changes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core.calibration import Axis, Georeference
from ..io.bands import CLASS_TAGS

FILL_KEYS = ("_FillValue", "missing_value", "nodata", "nodatavals", "fill_value")
SOURCES = "sparse_sr_sources"  # in a result's encoding: the files that it was made from
PACKING = ("scale_factor", "add_offset", "scales", "offsets")
#: In an encoding: how the source's values were stored, and how its pixels were laid out.
STORAGE = (*PACKING, "dtype", "rasterio_dtype", "_Unsigned")
LAYOUT = ("chunks", "shards", "chunksizes", "preferred_chunks", "original_shape", "source")
#: What says what the values measure, and what bounds them.
QUANTITY = (*PACKING, *CLASS_TAGS, "units", "standard_name", "_Unsigned")
VALID_RANGE = ("valid_range", "valid_min", "valid_max")
_STATISTICS = ("STATISTICS_", "actual_range")
_OF_THE_GRID = (
    *("spec", "bounds", "proj:transform", "proj:shape"),
    *("spatial_resolution", "geospatial_lat_resolution", "geospatial_lon_resolution"),
)
_BY_BAND = ("long_name", "units", "scales", "offsets", "nodatavals", "descriptions", "band_tags")


def without(attributes: dict[Any, Any], keys: Sequence[str]) -> dict[Any, Any]:
    """Attributes or an encoding, less some keys."""
    return {key: value for key, value in attributes.items() if key not in keys}


def source_files(array: Any) -> tuple[Path, ...]:
    """The files that a DataArray was read from, or that a result was made from."""
    files = list(map(Path, array.encoding.get(SOURCES, ())))
    if isinstance(source := array.encoding.get("source"), str) and "://" not in source:
        files.append(path := Path(source).absolute())
        if path.suffix.lower() == ".vrt":
            from ..io.gdal import files_behind

            files += files_behind(path)
    return tuple(files)


def fill_values(attributes: dict[Any, Any]) -> list[float]:
    """The values other than NaN by which attributes or an encoding mark missing pixels."""
    found = [np.ravel(attributes[key]).tolist() for key in FILL_KEYS if key in attributes]
    numbers = [value for values in found for value in values if isinstance(value, int | float)]
    return list(dict.fromkeys(value for value in numbers if value == value))


def by_band(array: Any, key: str, dim: Any) -> list[Any] | None:
    """An attribute's value for each band along `dim`, or for the only one, if it lists them.

    Selecting bands leaves rioxarray's lists whole, so then the bands' numbers pick from them.
    """
    if not isinstance(values := array.attrs.get(key), list | tuple | np.ndarray):
        return None
    if len(values) == array.sizes.get(dim, 1):
        return list(values)
    numbers = np.ravel(array.coords.get("band", ()))
    fit = numbers.dtype.kind in "iu" and len(numbers) == array.sizes.get(dim, 1)
    if fit and numbers.min() >= 1 and numbers.max() <= len(values):
        return [values[number - 1] for number in numbers]
    return None


def of_bands(array: Any, dim: Any, chosen: Sequence[int]) -> dict[Any, Any]:
    """The attributes, with each list by band cut to the chosen ones."""
    attrs = dict(array.attrs)
    for key in _BY_BAND:
        if (values := by_band(array, key, dim)) is not None:
            attrs[key] = (list if key == "band_tags" else tuple)(values[at] for at in chosen)
    return attrs


def grid_mapping(array: Any) -> Any:
    """The name of the coordinate in which the CF conventions, and rioxarray, keep the CRS."""
    name = array.encoding.get("grid_mapping", array.attrs.get("grid_mapping", "spatial_ref"))
    return name if name in array.coords else None


def georeference(array: Any, axes: tuple[Axis, ...]) -> Georeference | None:
    """A DataArray's place on the ground."""
    if (name := grid_mapping(array)) is None:
        return None
    attrs = array[name].attrs
    y, x = (next(axis for axis in axes if axis.name == name) for name in "YX")
    transform: tuple[float, ...] | None = None
    # The coordinates follow a selection or a thinning, and the stored transform does not.
    if all(axis.label in array.coords and array.sizes[axis.label] > 1 for axis in (y, x)):
        transform = (x.step, 0, x.edge, 0, y.step, y.edge)
    elif "GeoTransform" in attrs:
        c, a, b, f, d, e = map(float, attrs["GeoTransform"].split())
        transform = (a, b, c, d, e, f)
    gcps = tuple(
        (one["properties"]["row"], one["properties"]["col"], *one["geometry"]["coordinates"], 0)[:5]
        for one in _parsed(attrs.get("gcps", {})).get("features", ())
    )
    rpcs = _parsed(attrs.get("rpcs"))
    if (gcps or rpcs) and transform == (1, 0, 0, 0, 1, 0):  # rasterio's way to say that it has none
        transform = None
    return Georeference(attrs.get("crs_wkt", attrs.get("spatial_ref")), transform, gcps, rpcs)


def _parsed(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def placed(attrs: dict[Any, Any], geo: Georeference) -> dict[Any, Any]:
    """The grid mapping's attributes for a result's georeference."""
    found = without(attrs, ["gcps", "rpcs"])
    if geo.transform:
        a, b, c, d, e, f = geo.transform
        found["GeoTransform"] = " ".join(map(repr, map(float, (c, a, b, f, d, e))))
    if geo.rpcs:
        found["rpcs"] = json.dumps(geo.rpcs)
    if geo.gcps:
        old = dict(enumerate(_parsed(attrs.get("gcps", {})).get("features", ())))
        features = []
        for at, (row, column, *place) in enumerate(geo.gcps):
            labels = old[at]["properties"] if at in old else {"id": str(at + 1), "info": ""}
            point = {"type": "Point", "coordinates": place}
            properties = labels | {"row": row, "col": column}
            features.append({"type": "Feature", "properties": properties, "geometry": point})
        found["gcps"] = json.dumps({"type": "FeatureCollection", "features": features})
    return found


def on_grid(attrs: dict[Any, Any], corner: Sequence[float], factors: Sequence[float]) -> dict:
    """Attributes for pixels that start at `corner` (top, left) and are `factors` times finer.

    Pixel sizes and transforms are set anew. What else describes the old pixels is dropped.
    """
    found = {k: v for k, v in attrs.items() if not str(k).startswith(_STATISTICS)}
    found, (top, left), (down, across) = without(found, _OF_THE_GRID), corner, factors
    if np.shape(old := found.get("transform", ())) in ((6,), (9,)):
        new: Any = Georeference(transform=tuple(old)[:6]).moved(top, left, down, across).transform
        found["transform"] = type(old)(*new) if hasattr(old, "to_gdal") else (*new, *old[6:])
    for key in found.keys() & {"res", "resolution", "resolution_xy"}:
        sizes = np.ravel(found.pop(key))
        if sizes.dtype.kind in "iuf" and len(sizes) in (1, 2):
            x, y = (sizes / (across, down)).tolist()
            found[key] = x if len(sizes) == 1 and x == y else (x, y)
    return found
