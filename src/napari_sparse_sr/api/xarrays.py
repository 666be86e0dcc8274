"""DataArrays in and out: named dimensions, coordinates and fill values."""

from typing import Any

import numpy as np

from ..core.calibration import RGB, Axis, Calibration, Channel, Georeference
from ..core.grid import Grid
from ..core.image import Image
from ..engine.job import Job
from . import checks
from .inputs import masked_at, name_axes
from .options import Options

_DIMENSIONS = {
    "X": ("x", "lon", "longitude", "easting", "col", "column", "columns", "width"),
    "Y": ("y", "lat", "latitude", "northing", "row", "rows", "height"),
    "Z": ("z", "depth", "plane", "slice"),
    "T": ("t", "time", "frame"),
    "C": ("c", "ch", "channel", "channels", "band", "bands", "variable", "wavelength"),
    "S": ("s", "rgb", "rgba", "color", "colour"),
}
_NAMES = {word: name for name, words in _DIMENSIONS.items() for word in words}
_FILL_KEYS = ("_FillValue", "missing_value", "nodata", "nodatavals", "fill_value")


def from_data_array(array: Any, options: Options) -> Image:
    """The Image that a DataArray is."""
    data, dims = checks.check_image(array.data), [str(dim) for dim in array.dims]
    known = ""
    for dim, size in zip(dims, data.shape, strict=True):
        name = _NAMES.get(dim.lower(), "Q")
        name = "C" if name == "S" and size not in (3, 4) else name
        known += "Q" if name in known else name
    names = name_axes(data.shape, options, known)
    axes = tuple(_axis(array, dim, name) for dim, name in zip(array.dims, names, strict=True))
    channels: tuple[Channel, ...] = ()
    if "C" in names and (dim := array.dims[names.index("C")]) in array.coords:
        channels = tuple(Channel(str(name)) for name in array[dim].values)
    fills = _fill_values(array)
    calibration = Calibration(
        axes, channels=channels, nodata=fills[0] if fills else None, geo=_georeference(array, axes)
    )
    return Image(masked_at(data, fills[1:]) if fills[1:] else data, calibration)


def _axis(array: Any, dim: Any, name: str) -> Axis:
    axis = Axis(name, label=str(dim))
    if name in "CS" or dim not in array.coords or array[dim].dtype.kind not in "iuf":
        return axis
    from ..io.units import unit_name

    places, unit = array[dim].values.astype(float), array[dim].attrs.get("units")
    step = (places[-1] - places[0]) / (len(places) - 1) if len(places) > 1 else 1.0
    axis = axis._replace(step=float(step) or 1.0, start=float(places[0]), unit=unit_name(unit))
    listed = axis._replace(positions=tuple(places.tolist()))
    return axis if listed.is_even or name in "YX" else listed


def _fill_values(array: Any) -> list[float]:
    """The values that mark missing pixels, in the units that the data now has."""
    stated = [array.attrs]
    if not {"scale_factor", "add_offset"} & array.encoding.keys():  # else it has been unpacked
        stated.append(array.encoding)
    found = [np.ravel(held[key]).tolist() for held in stated for key in _FILL_KEYS if key in held]
    numbers = [value for values in found for value in values if isinstance(value, int | float)]
    return list(dict.fromkeys(value for value in numbers if value == value))


def _grid_mapping(array: Any) -> Any:
    """The name of the coordinate in which the CF conventions, and rioxarray, keep the CRS."""
    name = array.encoding.get("grid_mapping", array.attrs.get("grid_mapping", "spatial_ref"))
    return name if name in array.coords else None


def _georeference(array: Any, axes: tuple[Axis, ...]) -> Georeference | None:
    if (name := _grid_mapping(array)) is None:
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
    return Georeference(attrs.get("crs_wkt", attrs.get("spatial_ref")), transform)


def to_data_array(array: Any, job: Job, data: Any, options: Options) -> Any:
    """A job's result as a DataArray like its input, with each coordinate on the new grid."""
    assert job.calibration is not None
    if options.bands is not None and job.calibration.names.count("C"):
        axis = job.calibration.names.index("C")
        labels = [channel.name for channel in from_data_array(array, options).channels]
        labels = labels if any(labels) else [*RGB, "alpha"]
        chosen = [labels.index(band) if isinstance(band, str) else band for band in options.bands]
        array = array.isel({array.dims[axis]: chosen})
    if job.masked:  # the values under the mask are still the fill values
        data = data.map_blocks(np.ma.getdata) if checks.is_lazy(data) else np.ma.getdata(data)
    coords = {
        name: (one.dims, _moved(one, array.dims, job.grid), dict(one.attrs))
        for name, one in array.coords.items()
    }
    attrs, geo = dict(array.attrs), job.calibration.geo
    if (name := _grid_mapping(array)) is not None and geo is not None and geo.transform:
        a, b, c, d, e, f = geo.transform
        coords[name][2]["GeoTransform"] = " ".join(map(repr, map(float, (c, a, b, f, d, e))))
    _move_attributes(attrs, job)
    result = type(array)(data, coords, array.dims, array.name, attrs)
    stale = ("chunks", "chunksizes", "preferred_chunks", "original_shape", "source")
    stale += () if job.dtype == array.dtype else ("dtype", "rasterio_dtype")  # type: ignore[assignment]
    result.encoding = {key: value for key, value in array.encoding.items() if key not in stale}
    return result


def _move_attributes(attrs: dict[str, Any], job: Job) -> None:
    """Change the attributes in which other libraries repeat the pixel size."""
    assert job.calibration is not None
    y, x = (job.calibration.names.rindex(name) for name in "YX")
    (top, down), (left, across) = ((job.grid.origin[a], job.grid.factors[a]) for a in (y, x))
    if np.shape(attrs.get("transform", ())) in ((6,), (9,)):
        old = attrs["transform"]
        new = Georeference(transform=tuple(old)[:6]).moved(top, left, down, across).transform
        attrs["transform"] = type(old)(*new) if hasattr(old, "to_gdal") else (*new, *old[6:])  # type: ignore[misc]
    if np.shape(attrs.get("res", ())) == (2,):
        attrs["res"] = (attrs["res"][0] / across, attrs["res"][1] / down)


def _moved(coordinate: Any, dims: tuple[Any, ...], grid: Grid) -> np.ndarray:
    """A coordinate's values at the new centres: linear for numbers and times, else the nearest."""
    values = np.asarray(coordinate.values)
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
        values = first + (values.take(before + 1, own) - first) * share
    return values
