"""Splitting an image into the channels that layers show, and joining layers again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np

from ..api.formats import band_key, band_of, own_nodata, shared_nodata, with_nodata
from ..api.inputs import masked_at
from ..core.calibration import Axis, Calibration
from ..core.image import Image
from .display import lazily


def _arrays(image: Image) -> list[Any]:
    """The pixels and their stored levels, as arrays that can be rearranged without being read."""
    return [
        array if isinstance(array, np.ndarray) else lazily(array)
        for array in (image.data, *image.levels)
    ]


def transposed(image: Image, order: Sequence[int]) -> Image:
    """The image with its axes in another order."""
    if list(order) == sorted(order):
        return image
    data, *levels = (array.transpose(order) for array in _arrays(image))
    calibration = replace(image.calibration, axes=tuple(image.calibration.axes[at] for at in order))
    return replace(image, data=data, calibration=calibration, levels=tuple(levels))


def channels_first(image: Image) -> Image:
    """The image with its channels as the first axis and its colours as the last."""
    names, place = image.calibration.names, {"C": -1, "S": 1}
    return transposed(image, sorted(range(len(names)), key=lambda at: place.get(names[at], 0)))


def as_shown(image: Image) -> Image:
    """The same, with Y and X after any stacks, where napari shows them."""
    names, place = image.calibration.names, {"C": -1, "Y": 1, "X": 2, "S": 3}
    return transposed(image, sorted(range(len(names)), key=lambda at: place.get(names[at], 0)))


def split(image: Image) -> list[Image]:
    """One image for each channel, with no channel axis."""
    if "C" not in image.calibration.names:
        return [image]
    image = channels_first(image)
    data, *levels = _arrays(image)
    return [
        replace(
            image,
            data=data[at],
            calibration=of_channel(image.calibration, at),
            levels=tuple(level[at] for level in levels),
        )
        for at in range(image.size("C"))
    ]


def of_channel(calibration: Calibration, at: int) -> Calibration:
    """The calibration of one channel, where channels are the first axis."""
    return replace(
        calibration, axes=calibration.axes[1:], channels=calibration.channels[at : at + 1]
    )


def grid_key(image: Image) -> tuple:
    """What is equal for images whose pixels, channels aside, lie in the same places."""
    geo = image.calibration.geo
    mapped = "YX" if geo is not None and geo.transform is not None else ""
    axes = tuple(
        (axis.name, size, axis.unit, _rounded(axis.step, 0 if axis.name in mapped else axis.start))
        for axis, size in zip(image.calibration.axes, image.shape, strict=True)
        if axis.name != "C"
    )
    return axes, geo and (geo.crs, _rounded(*geo.transform or ()), geo.gcps)


def placed_as(image: Image, other: Image) -> Image:
    """An image that is known to lie on another's pixels, with that one's place and pixel size."""
    theirs = other.calibration
    axes = tuple(theirs.axis(a.name) if a.name in "YX" else a for a in image.calibration.axes)
    return replace(image, calibration=replace(image.calibration, axes=axes, geo=theirs.geo))


def _rounded(*numbers: float) -> tuple[float, ...]:
    return tuple(float(f"{round(number, 12):.11g}") for number in numbers)


def band_place(image: Image) -> tuple:
    """The place of a layer's first band in a stack. A result has the one that its source had."""
    enlarged = image.calibration.moves.get("X", (0, 1))[1]
    return band_key(image.channels[0], enlarged, image.files)


def _in_band_order(parts: list[Image]) -> list[Image]:
    """Sort the channels of a guided run, and numbered bands from several files."""
    several = len({(one.files[:1], bool(one.record)) for one in parts}) > 1
    guided = any("guided" in one.record for one in parts)
    numbered = all(band_of(one.channels[0].name) for one in parts)
    return sorted(parts, key=band_place) if several and (guided or numbered) else parts


def _with_one_marking(parts: list[Image]) -> list[Image]:
    """Mask each channel's nodata, and give all a value that they can share, or each its own."""
    if len({repr(one.calibration.nodata) for one in parts}) == 1:
        return parts
    nodata, marked = shared_nodata(parts), []
    dtype = np.result_type(*(one.dtype for one in parts))
    for one in parts:
        (own,), calibration = own_nodata(one), replace(one.calibration, nodata=nodata)
        if nodata is None:
            channel = with_nodata(one.channels[0], own, calibration.masked, dtype)
            calibration = replace(calibration, masked=True, channels=(channel,))
        marked.append(replace(one, data=masked_at(one.data, [own]), calibration=calibration))
    return marked


def stack(images: Sequence[Image], to_save: bool = False) -> Image:
    """Images of one `grid_key` as the channels of one, which has the first's metadata.

    One that is `to_save` is lazy, and has bands in the order that `sparse-sr sharpen` gives.
    """
    first = channels_first(images[0])
    parts = [one for image in images for one in split(image)]
    parts = _with_one_marking(_in_band_order(parts) if to_save else parts)
    channels = tuple(
        # A channel's number refers to the metadata of its own file.
        one.channels[0]
        if one.calibration.metadata is first.calibration.metadata
        else one.channels[0]._replace(number=None)
        for one in parts
    )
    arrays = [one.data for one in parts]
    if to_save or not all(isinstance(array, np.ndarray) for array in arrays):
        data = da.stack([lazily(array) for array in arrays])
    else:
        data = (np.ma if any(map(np.ma.isMaskedArray, arrays)) else np).stack(arrays)
    bits = {one.calibration.bits for one in parts}
    calibration = replace(
        first.calibration,
        axes=(Axis("C"), *parts[0].calibration.axes),
        channels=channels,
        nodata=parts[0].calibration.nodata,
        masked=any(one.calibration.masked for one in parts),
        bits=bits.pop() if len(bits) == 1 else None,
    )
    records = [image.record for image in images]
    record = records[0] if records.count(records[0]) == len(records) else {"channels": records}
    files = tuple(dict.fromkeys(file for image in images for file in image.files))
    return Image(data, calibration, (), record, files)
