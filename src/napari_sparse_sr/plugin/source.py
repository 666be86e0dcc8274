"""A layer as an `Image`."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..api.formats import named, stem
from ..core.calibration import Axis
from ..core.image import Image
from . import metadata, placement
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
    def bands(self) -> Image:
        """`image` for a guided run, with named bands. A stack that says nothing holds bands."""
        image, (depth, *_) = self.image, self.image.calibration.axes
        labelled = self.file or self.state["axis_labels"][0].lower() == "z"
        if image.calibration.names != "ZYX" or labelled or depth.step != 1 or depth.unit:
            return with_names(image, self.name)
        axes = (Axis("C"), *image.calibration.axes[1:])
        calibration = replace(image.calibration, axes=axes, channels=())
        return with_names(replace(image, calibration=calibration), self.name)

    @property
    def bands_moved(self) -> bool:
        """Whether `image` has first the bands that the layer shows as colour and alpha."""
        return len(self.state["scale"]) > len(self.layer_data[1]["scale"])


def with_names(image: Image, name: str) -> Image:
    """A layer's image with its bands named as its file's are, or else after the layer."""
    title = stem(image.files[0]) if image.files else name
    if title in (name, name.rpartition(" [")[0]):  # napari numbers a name that is taken
        return named(image, title)
    return image if all(channel.name for channel in image.channels) else named(image, name)


def without_layers(value: Any) -> Any:
    """An option's value with each layer in it taken as a `LayerImage`."""
    if isinstance(value, list | tuple) and any(map(is_layer, value)):
        return [without_layers(one) for one in value]
    return LayerImage(value) if is_layer(value) else value


def as_image(layer: LayerData, path: Path | None = None) -> tuple[Image, State]:
    """A layer's image, and the state that shows it. `path` is the file that it was read from."""
    from ..api.checks import check_image
    from .reopening import with_file

    data, state, kind = layer
    several = state.get("multiscale") or isinstance(data, list)
    data, *levels = map(check_image, data if several else [data])
    image = None
    if path is not None and metadata.origin_of(state["metadata"]) is None:
        # Another reader may have opened what ours cannot, or the pixels may have been replaced.
        with suppress(ValueError, OSError, ImportError):
            image, state = with_file(data, state, path)
    if image is None:
        image = metadata.recall(data, state)
    if path is not None:
        image = replace(image, files=image.files or (path,))
    if kind == "labels":
        channels = tuple(channel._replace(classes=True) for channel in image.channels)
        image = replace(image, calibration=replace(image.calibration, channels=channels))
    return replace(image, levels=tuple(levels) if image.shape == data.shape else ()), state
