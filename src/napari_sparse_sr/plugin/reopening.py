"""What a layer's file knows, where another plugin's reader dropped it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..api.formats import read_recent
from ..api.inputs import masked_at
from ..core.calibration import Channel
from ..core.image import Image
from ..core.windows import read_all
from . import arranging, display, metadata, placement
from .placement import State


def with_file(data: Any, state: State, path: Path) -> tuple[Image, State]:
    """The layer's image, and the state that shows it. It raises if the file does not fit it."""
    stored = read_recent(path)
    if len(stored.shape) > len(data.shape):
        stored = _channel_like(stored, data)
    stored = _in_order(stored, tuple(data.shape))
    if isinstance(stored.data, np.ndarray) and isinstance(data, np.ndarray):
        narrowed = (stored.dtype, data.dtype) == (np.uint16, np.uint8)
        if narrowed and np.array_equal(stored.data >> 8, data):  # as napari reads 16-bit colour
            data = stored.data
            state = state | {"contrast_limits": [257 * end for end in state["contrast_limits"]]}
        elif isinstance(stored.data, np.ma.MaskedArray):
            data = np.ma.MaskedArray(data, stored.data.mask)
    elif stored.calibration.masked:
        data = stored.data
    elif missing := stored.channels[0].held_by("product").get("missing"):
        data = masked_at(data, missing)
    image = metadata.recall(data, state, stored)
    is_picture = stored.calibration.rgb_bands == tuple(range(stored.shape[-1]))
    if state.get("rgb") and stored.calibration.names[-1] != "S" and not is_picture:
        # napari took these bands for colour and alpha. The result shows them as bands.
        last = len(image.shape) - 1
        return arranging.transposed(image, (last, *range(last))), placement.with_leading_axis(state)
    return image, state


def _in_order(stored: Image, shape: tuple[int, ...]) -> Image:
    """A file's image with the layer's shape: readers disagree on whether bands come first."""
    order = tuple(range(len(stored.shape)))
    for turn in (order, (*order[1:], 0), (order[-1], *order[:-1])):
        if tuple(stored.shape[axis] for axis in turn) == shape:
            return arranging.transposed(stored, turn)
    raise ValueError("The layer does not have its file's shape.")


def _channel_like(stored: Image, data: Any) -> Image:
    """The channel that a layer was split from, or else one that stands for any of them."""
    count = stored.size("C") * stored.size("S")
    channels = arranging.split(stored.bands(range(count)))
    if channels[0].shape != tuple(data.shape):
        raise ValueError("The layer does not have its file's shape.")
    middle = display.middle(data.shape)
    (wanted,) = read_all(data, [middle])
    for one in channels:
        if np.array_equal(np.ma.getdata(read_all(one.data, [middle])[0]), wanted):
            return one
    return replace(channels[0], calibration=replace(channels[0].calibration, channels=(Channel(),)))
