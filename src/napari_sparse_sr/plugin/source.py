"""A layer as an `Image`, with what its file knows if napari's own reader dropped that."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..core.calibration import Channel
from ..core.image import Image
from ..engine.windows import read_all
from . import arranging, display, metadata, placement
from .metadata import LayerData
from .placement import State


def is_layer(value: Any) -> bool:
    """Whether this is a napari layer."""
    return hasattr(value, "as_layer_data_tuple")


class LayerImage:
    """An image or labels layer as it was when this was made, whatever happens to it later.

    Making one is instant. Asking for its `image` or `state` may read its file, on any thread.
    """

    def __init__(self, layer: Any) -> None:
        if not is_layer(layer):
            raise ValueError(
                "This is not a napari layer. Pass an image layer, or use upscale for arrays."
            )
        self.layer_data: LayerData = layer.as_layer_data_tuple()
        self.name, self.identity, self.type = layer.name, layer.unique_id, self.layer_data[2]
        self.path = Path(layer.source.path) if layer.source.path else None
        if self.type not in ("image", "labels"):
            raise ValueError(f"{self.name} is a {self.type} layer. Choose an image or labels.")

    def __repr__(self) -> str:
        return f"viewer.layers[{self.name!r}]"

    @property
    def file(self) -> Path | None:
        """The file that the layer was read from, by any reader."""
        origin = metadata.origin_of(self.layer_data[1]["metadata"])
        return self.path or (origin.files[0] if origin and origin.files else None)

    @property
    def key(self) -> tuple:
        """What changes when the layer's pixels are replaced, or it is moved."""
        data, state, _ = self.layer_data
        place = placement.matrix(state, len(state["scale"])).tobytes()
        return self.identity, self.name, id(data), place, str(state["units"])

    @cached_property
    def _converted(self) -> tuple[Image, State]:
        return as_image(self.layer_data, self.path)

    @property
    def image(self) -> Image:
        """The pixels and their calibration."""
        return self._converted[0]

    @property
    def state(self) -> State:
        """How a layer of `image` is placed and shown."""
        return self._converted[1]

    @property
    def bands_moved(self) -> bool:
        """Whether `image` has first the bands that the layer shows as colour and alpha."""
        return len(self.state["scale"]) > len(self.layer_data[1]["scale"])


def without_layers(value: Any) -> Any:
    """An option's value with each layer in it taken as a `LayerImage`."""
    if isinstance(value, list | tuple) and any(map(is_layer, value)):
        return [without_layers(one) for one in value]
    return LayerImage(value) if is_layer(value) else value


def as_image(layer: LayerData, path: Path | None = None) -> tuple[Image, State]:
    """A layer's image, and the state that shows it. `path` is the file that it was read from."""
    from ..api.checks import check_image

    data, state, kind = layer
    several = state.get("multiscale") or isinstance(data, list)
    data, *levels = map(check_image, data if several else [data])
    image = None
    if path is not None and metadata.origin_of(state["metadata"]) is None:
        # Another reader may have opened what ours cannot, or the pixels may have been replaced.
        with suppress(ValueError, OSError, ImportError):
            image, state = _with_file(data, state, path)
    if image is None:
        image = metadata.recall(data, state)
    if path is not None:
        image = replace(image, files=image.files or (path,))
    if kind == "labels":
        channels = tuple(channel._replace(classes=True) for channel in image.channels)
        image = replace(image, calibration=replace(image.calibration, channels=channels))
    return replace(image, levels=tuple(levels) if image.shape == data.shape else ()), state


def _with_file(data: Any, state: State, path: Path) -> tuple[Image, State]:
    from ..io.images import read_recent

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
