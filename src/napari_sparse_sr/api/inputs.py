"""Turning whatever users pass into one `Image`, and a result back into the kind they passed."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core.axes import Axes
from ..core.calibration import Calibration
from ..core.chunked import FileArray, Reader
from ..core.image import Image
from ..core.values import check_count
from ..core.windows import read_all, spread_windows
from ..imaging.gaps import find_missing, with_nan
from ..tasks.options import Options
from . import checks

_NO_OPTIONS = Options()


def is_data_array(image: Any) -> bool:
    """Whether this is an xarray DataArray. xarray itself is not needed to tell."""
    return hasattr(image, "coords") and hasattr(image, "dims") and hasattr(image, "dtype")


def as_image(image: Any, options: Options = _NO_OPTIONS) -> Image:
    """Any array, a DataArray or an Image as an Image, with `nodata` and `bit_depth` applied.

    A plain array's axes are named from `axes`, `rgb` and `channel_axis`.
    """
    if isinstance(image, str | os.PathLike):
        raise ValueError("The image is a path. Open it with open_image, or use upscale_file.")
    if is_data_array(image):
        from .xarrays import from_data_array

        image = from_data_array(image, options)
    elif isinstance(image, Image):
        if (data := checks.check_image(image.data)) is not image.data:
            image = replace(image, data=data)
        if len(image.calibration.axes) != len(image.shape):
            raise ValueError(
                f"The image has shape {image.shape}, but its axes are {image.calibration.names}. "
                "Give a calibration with one axis for each."
            )
    else:
        data = checks.check_image(image)
        image = Image(data, Calibration.plain(name_axes(data.shape, options)))
    calibration = image.calibration
    if options.fill_value is not None:
        if calibration.nodata not in (None, options.fill_value):
            image = replace(image, data=masked_at(image.data, [calibration.nodata]))
        calibration = replace(calibration, nodata=options.fill_value)
    if options.bit_depth is not None:
        calibration = replace(calibration, bits=options.bit_depth)
    return image if calibration is image.calibration else replace(image, calibration=calibration)


def name_axes(shape: Sequence[int], options: Options, known: str | None = None) -> str:
    """Names for an array's axes, of which those that are not Q in `known` are believed."""
    names = list(known or "Q" * len(shape))
    colour, channel = _colour_and_channel(shape, options)
    for axis, name in ((colour, "S"), (channel, "C")):
        if axis is not None and names[axis] == "Q" and name not in names:
            names[axis] = name
    if "Y" in names and "X" in names:
        return "".join(names)
    free = [axis for axis, name in enumerate(names) if name not in "CS"]
    if len(free) < 2:
        raise ValueError("Beside its channels the image has one axis. Give one with two or more.")
    unstated = options.rgb is None and options.axes is None
    if unstated and len(free) > 2 and names[-1] == "Q" and shape[-1] in (3, 4):
        raise ValueError(
            f"The image has shape {tuple(shape)}, so its last axis may be colour. Pass rgb=True "
            "for a picture, channel_axis=-1 for bands, or rgb=False to enlarge that axis."
        )
    rows, columns = [axis for axis in free if names[axis] != "T" or len(free) == 2][-2:]
    names = [name if name not in "YX" else "Q" for name in names]
    names[rows], names[columns] = "Y", "X"
    return "".join(names)


def _colour_and_channel(shape: Sequence[int], options: Options) -> tuple[int | None, int | None]:
    ndim, channel = len(shape), options.channel_axis
    if options.rgb and (ndim < 3 or shape[-1] not in (3, 4)):
        raise ValueError(f"The shape is {tuple(shape)}, but rgb=True needs a last axis of 3 or 4.")
    if channel is not None:
        channel = check_count(channel, "channel_axis", -ndim, ndim - 1) % ndim
        if options.rgb and channel == ndim - 1:
            raise ValueError("channel_axis is the RGB axis. Give either it or rgb=True.")
    elif options.bands is not None and ndim == 3 and not options.rgb and shape[-1] not in (3, 4):
        channel = 0
    return ndim - 1 if options.rgb else None, channel


def roles(image: Image, options: Options = _NO_OPTIONS) -> Axes:
    """The roles of an image's axes: as they are named, unless the options say otherwise."""
    names, shape = image.calibration.names, image.shape
    colour, channel = (names.index(name) if name in names else None for name in "SC")
    if options.rgb is not None or options.channel_axis is not None:
        stated = _colour_and_channel(shape, replace(options, bands=None))
        if stated[0] is not None:
            colour, channel = stated[0], None if channel == stated[0] else channel
        elif colour is not None and (options.rgb is False or stated[1] == colour):
            colour, channel = None, colour if channel is None else channel
        channel = channel if stated[1] is None else stated[1]
    rows, columns = (_axis(image, one) for one in options.axes or "YX")
    if rows == columns or {rows, columns} & {colour, channel}:
        raise ValueError(
            f"Cannot enlarge axes {options.axes or 'YX'!r} of {names}. "
            "Give two different axes that are not colour or channel."
        )
    return Axes(rows, columns, colour, channel)


def across_axes(image: Image, axes: Axes, across: Sequence[int | str]) -> tuple[int, ...]:
    """The numbers of the axes that `across` gives."""
    names = image.calibration.names
    if len(across) == 1 and isinstance(word := across[0], str) and set(word.upper()) == set("TZ"):
        across = tuple(word)
    found = tuple(_axis(image, one) for one in across)
    if len(set(found)) < len(found) or set(found) & set(axes):
        raise ValueError(
            f"across is {tuple(across)!r}, and the axes are {names}. Give different axes along "
            "which planes follow each other, and not the planes' own, colour or channel."
        )
    return found


def _axis(image: Image, axis: int | str) -> int:
    names = image.calibration.names
    if isinstance(axis, int):
        return check_count(axis, "An axis", -len(names), len(names) - 1) % len(names)
    labels = [one.label for one in image.calibration.axes]
    if axis in labels:
        return labels.index(axis)
    if len(axis) != 1 or axis.upper() not in names:
        raise ValueError(
            f"There is no axis {axis!r} among {names}. Give one of those, or a number."
        )
    return names.rindex(axis.upper())


def masked_at(data: Any, values: Sequence[Any]) -> Any:
    """An array that is also masked wherever it equals one of the values. A lazy one stays lazy."""
    mask = partial(_masked, values=tuple(values))
    if isinstance(data, np.ndarray):
        return mask(data)
    if hasattr(data, "dask"):
        return data.map_blocks(mask, meta=np.ma.MaskedArray(data._meta))
    return FileArray(partial(_masked_reader, data, mask), tuple(data.shape), data.dtype, None)


def _masked(block: np.ndarray, values: tuple[Any, ...]) -> np.ndarray:
    mask = np.ma.getmaskarray(block)
    for value in values:
        if (found := find_missing(block, value)) is not None:
            mask = mask | found
    return np.ma.MaskedArray(np.asarray(block), mask)


def _masked_reader(data: Any, mask: Any) -> Reader:
    return lambda index: mask(np.asanyarray(data[index]))


def spread_values(data: Any, axes: Axes, nodata: float | None) -> np.ndarray:
    """A bounded, even sample of an array's values as floats, with NaN where they are missing."""
    parts = read_all(data, spread_windows(data.shape, axes, (256, 256), 16))
    return np.array([with_nan(part, nodata) for part in parts])
