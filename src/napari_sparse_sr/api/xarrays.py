"""DataArrays in and out."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.calibration import LABELS, Calibration, Channel
from ..core.image import Image
from ..core.windows import is_lazy
from ..engine.job import Job
from ..imaging.gaps import find_missing, representable
from ..io.bands import CLASS_TAGS, ProductBand
from ..io.satellites import product_band
from ..tasks.options import Options
from . import checks, origins
from . import xarray_attributes as attributes
from .inputs import masked_at, name_axes
from .xarray_attributes import FILL_KEYS, without
from .xarray_axes import axis_names, axis_of, moved, text_labels


def from_data_array(array: Any, options: Options) -> Image:
    """Convert a DataArray to an Image."""
    data, files = checks.check_image(array.data), attributes.source_files(array)
    names = name_axes(data.shape, options, axis_names(array))
    axes = tuple(axis_of(array, dim, name) for dim, name in zip(array.dims, names, strict=True))
    product = _product(array)
    fills = _fill_values(array, product)
    calibration = Calibration(
        axes,
        channels=_channels(array, _band_dim(array, names), product),
        nodata=fills[0] if fills else None,
        geo=attributes.georeference(array, axes),
        metadata={LABELS: labels} if (labels := text_labels(array)) else {},
    )
    return Image(masked_at(data, fills[1:]) if fills[1:] else data, calibration, files=files)


def _band_dim(array: Any, names: str) -> Any:
    return array.dims[names.index("C")] if "C" in names else None


def _product(array: Any) -> ProductBand:
    """What a satellite's product says of the file that the array was opened from."""
    source = Path(str(array.encoding.get("source", "")))
    return product_band(source, array.dtype, array.attrs) or ProductBand()


def _fill_values(array: Any, product: ProductBand) -> list[float]:
    """The values that mark missing pixels, in the units that the data now has."""
    unpacked = array.encoding.keys() & set(attributes.PACKING)
    stated = attributes.fill_values(array.attrs)
    stated += attributes.fill_values({} if unpacked else array.encoding)
    return list(dict.fromkeys([*stated, *product.missing]))


def _channels(array: Any, dim: Any, product: ProductBand) -> tuple[Channel, ...]:
    """Each band's name and scale, and whether it holds classes."""
    count, attrs = array.sizes.get(dim, 1), array.attrs
    scales, offsets = (
        attributes.by_band(array, several, dim) or [attrs.get(one, default)] * count
        for several, one, default in (("scales", "scale_factor", 1), ("offsets", "add_offset", 0))
    )
    classes = product.classes or any(tag in attrs for tag in CLASS_TAGS)
    channels = []
    for name, scale, offset in zip(_names(array, dim, product), scales, offsets, strict=True):
        if (scale, offset) == (1, 0):
            scale, offset = product.scale, product.offset
        extra = {"geotiff": {"scale": float(scale), "offset": float(offset)}}
        channels.append(Channel(name, extra=extra, classes=classes))
    return tuple(channels)


def _names(array: Any, dim: Any, product: ProductBand) -> list[str | None]:
    """Name the bands by their labels, their long names, the array's name, or their numbers."""
    count, key = array.sizes.get(dim, 1), "band" if dim is None else dim
    labels = np.ravel(array[key]).tolist() if key in array.coords else []
    labels = labels if len(labels) == count else []
    if labels and isinstance(labels[0], str):
        return labels
    if listed := attributes.by_band(array, "long_name", dim):
        return [str(name) if name else None for name in listed]
    own = None if array.name == "band_data" else array.name  # what rioxarray calls any raster
    for name in (own, product.name, array.attrs.get("long_name")) if count == 1 else ():
        if name and isinstance(name, str):
            return [name]
    return list(map(str, labels)) if labels and dim is not None else [None] * count


def to_data_array(array: Any, job: Job, data: Any, options: Options) -> Any:
    """A job's result as a DataArray like its input, with each coordinate on the new grid."""
    calibration = job.calibration
    assert calibration is not None
    files, attrs = origins.files_read(array, options), dict(array.attrs)
    if options.bands is not None and (dim := _band_dim(array, calibration.names)) is not None:
        image = from_data_array(array, options)
        labels = [one.name for one in image.bands(range(array.sizes[dim])).channels]
        chosen = [labels.index(band) if isinstance(band, str) else band for band in options.bands]
        attrs, array = attributes.of_bands(array, dim, chosen), array.isel({dim: chosen})
    plane = [calibration.names.rindex(name) for name in "YX"]
    corner, factors = ([each[at] for at in plane] for each in (job.grid.origin, job.grid.factors))
    attrs = attributes.on_grid(attrs, corner, factors)
    data, attrs, encoding = _with_values(array, job, data, attrs, options.explained)
    result = type(array)(data, _coordinates(array, job), array.dims, array.name, attrs)
    result.encoding = encoding | ({attributes.SOURCES: list(map(str, files))} if files else {})
    return result


def _coordinates(array: Any, job: Job) -> dict[Any, tuple]:
    """Each coordinate on the result's grid, with the attributes that hold there."""
    assert job.calibration is not None
    coords, grid, geo = {}, job.grid, job.calibration.geo
    for name, one in array.coords.items():
        attrs = dict(one.attrs)
        if name == attributes.grid_mapping(array) and geo is not None:
            attrs = attributes.placed(attrs, geo)
        elif (factor := max([1, *(grid.factors[array.dims.index(d)] for d in one.dims)])) != 1:
            attrs = attributes.on_grid(without(attrs, attributes.VALID_RANGE), (0, 0), [factor] * 2)
        coords[name] = one.dims, moved(one, array.dims, grid), attrs
    return coords


def _with_values(
    array: Any, job: Job, data: Any, attrs: dict[Any, Any], explained: bool
) -> tuple[Any, dict[Any, Any], dict[Any, Any]]:
    """The result's pixels with no mask, and the attributes and encoding that are true of them."""
    calibration = job.calibration
    assert calibration is not None
    nodata = representable(calibration.nodata, job.dtype)
    stated = (
        nodata is not None and calibration.nodata not in _fill_values(array, _product(array))[:1]
    )
    # Where no attribute names a fill value, xarray's own is NaN, even if that takes a wider type.
    as_nan = calibration.masked and nodata is None
    if job.dtype.kind == "f":
        as_nan = nodata is None or not (stated or attributes.fill_values(attrs))
    widen = as_nan and job.dtype.kind != "f"
    dtype = np.result_type(job.dtype, np.float32) if widen else job.dtype
    fill = dtype.type(math.nan) if as_nan else nodata
    same_kind = dtype == array.dtype and not (stated or explained)
    same_values = same_kind and all(calibration.classes)
    encoding = _encoding(array, same_kind, same_values)
    if not same_values:
        attrs = without(attrs, attributes.VALID_RANGE + attributes.QUANTITY * explained)
    if not same_kind:
        attrs = _with_fill(attrs, fill)
    if fill is not None and not as_nan and not attributes.fill_values(attrs | encoding):
        attrs = attrs | {"_FillValue": fill}
    if job.masked or nodata is not None:
        # Otherwise each of the array's own fill values is still there, under the mask.
        new = fill if as_nan or not same_kind else None
        unmask = partial(_unmasked, nodata=nodata, fill=new, dtype=dtype)
        meta = np.empty((0,) * data.ndim, dtype)
        data = data.map_blocks(unmask, meta=meta) if is_lazy(data) else unmask(data)
    return data, attrs, encoding


def _encoding(array: Any, same_kind: bool, same_values: bool) -> dict[Any, Any]:
    """How a result is to be stored. New values may lie beyond what the source's packing holds."""
    encoding = without(array.encoding, attributes.LAYOUT)
    packed = encoding.keys() & set(attributes.PACKING)
    narrower = encoding.get("dtype", array.dtype) != array.dtype
    holds = same_kind and (not (packed or narrower) or (same_values and "_FillValue" in encoding))
    return encoding if holds else without(encoding, (*attributes.STORAGE, *FILL_KEYS))


def _with_fill(attrs: dict[Any, Any], fill: Any) -> dict[Any, Any]:
    """Set each attribute that names a fill value to this one, or drop them if there is none."""
    if fill is None:
        return without(attrs, FILL_KEYS)
    named = attrs.keys() & set(FILL_KEYS)
    return attrs | {k: (fill,) * np.size(attrs[k]) if k == "nodatavals" else fill for k in named}


def _unmasked(block: np.ndarray, nodata: float | None, fill: Any, dtype: np.dtype) -> np.ndarray:
    """Drop a block's mask, and put `fill`, if there is one, at its missing pixels."""
    values = np.asarray(block, dtype)
    if fill is not None and (missing := find_missing(block, nodata)) is not None:
        return np.where(missing, fill, values)
    return values
