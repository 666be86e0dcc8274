"""Opening models and calibrated images as layers."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..api.formats import SeveralImages, Unreadable, read_image, stem
from ..api.inputs import spread_values
from ..api.models import SUFFIX, Model, load
from ..core.errors import Notice
from ..core.image import Image
from . import arranging, display, metadata, placement
from .metadata import LayerData
from .placement import State

_MOST_LAYERS = 8  # more channels than this stay one stack, and more series must be chosen from
_WHOLE = 2048  # the widest plane that is shown without its stored pyramid
_COLOURS = ("00FF00", "FF00FF", "00FFFF", "FFFF00", "FF0000", "0000FF")
_NAMED = {
    "FFFFFF": "gray",
    "FF0000": "red",
    "00FF00": "green",
    "0000FF": "blue",
    "00FFFF": "cyan",
    "FF00FF": "magenta",
    "FFFF00": "yellow",
}


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """napari's reader hook. Stacking several files is left to other readers."""
    return None if isinstance(path, list) and len(path) > 1 else _read_every_series


def _read_every_series(path: Any) -> list[LayerData]:
    try:
        return read_layers(path)
    except SeveralImages as several:
        if len(several.names) > _MOST_LAYERS:
            raise ValueError(
                f"The file holds {len(several.names)} images. "
                "Choose one with the Open button of Plugins > Enlarge."
            ) from None
        names = several.names
    layers: list[LayerData] = []
    refusals = []
    for series, name in enumerate(names):
        try:
            found = read_layers(path, series, name)
        except Unreadable as error:
            refusals.append(error)
        else:
            hidden = {"visible": False} if layers else {}
            layers += [(data, state | hidden, kind) for data, state, kind in found]
    if not layers:
        raise refusals[0]
    for refusal in refusals:
        warnings.warn(str(refusal), Notice, stacklevel=2)
    return layers


def read_layers(path: Any, series: int | None = None, title: str = "") -> list[LayerData]:
    """A model as a mosaic of its atoms, or an image as one layer a channel.

    `title`, the name of the series, follows the file's in the layers' names.
    """
    path = Path(path[0] if isinstance(path, list) else path)
    if path.suffix.lower() == SUFFIX:
        return [model_layer(load(path), path)]
    return image_layers(read_image(path, series), f"{stem(path)} {title}".strip())


def mosaic(model: Model, most: int = 4096) -> np.ndarray:
    """The model's atoms side by side, each scaled to a largest size of 1."""
    atoms = model.atoms().astype(np.float32)
    atoms = atoms[:: -(-len(atoms) // most)]
    atoms /= np.maximum(np.abs(atoms).max(axis=(1, 2), keepdims=True), 1e-30)
    across = math.ceil(math.sqrt(len(atoms)))
    spaced = np.pad(atoms, ((0, -len(atoms) % across), (0, 1), (0, 1)))
    _, height, width = spaced.shape  # a model for z has tall atoms
    return spaced.reshape(-1, across, height, width).swapaxes(1, 2).reshape(-1, across * width)


def model_layer(model: Model, path: Path) -> LayerData:
    """A layer that the panel can use as its model, and the writer can save again."""
    kept = {metadata.MODEL_KEY: model, "path": str(path.resolve())}
    return (
        mosaic(model),
        {"name": path.stem, "rgb": False, "contrast_limits": (-1, 1), "metadata": kept},
        "image",
    )


def image_layers(image: Image, name: str) -> list[LayerData]:
    """Layers with the image's place, pixel size, channel names, colours and display ranges."""
    image = arranging.as_shown(image)
    if image.size("S") == 2:  # napari has no grey and alpha
        image = replace(image, data=display.lazily(image.data)[..., [0, 0, 0, 1]], levels=())
    if "C" not in image.calibration.names or image.size("C") > _MOST_LAYERS:
        colour = image.channels[0].colour if image.size("C") == image.size("S") == 1 else None
        return [_layer(image, {"name": name, "colormap": _colormap(colour or "FFFFFF")})]
    layers, is_map = [], image.calibration.geo is not None
    in_colour = any(channel.colour for channel in image.channels)
    for at, one in enumerate(arranging.split(image)):
        (channel,) = one.channels
        grey = in_colour or is_map or image.size("C") == 1
        look = {
            "name": f"{name} {channel.name or at + 1}",
            "colormap": _colormap(channel.colour or ("FFFFFF" if grey else _COLOURS[at % 6])),
            "blending": "additive",
            "visible": bool(channel.colour) if in_colour else at == 0 or not is_map,
        }
        layers.append(_layer(one, look))
    return layers


def _colormap(colour: str) -> str:
    return _NAMED.get(colour.upper(), f"#{colour}")


def _layer(image: Image, look: State) -> LayerData:
    calibration, plane, kind = image.calibration, image.axes[:2], "image"
    state = look | placement.place(calibration)
    if calibration.classes == (True,) and image.dtype.kind in "iub":
        kind = "labels"
        state = {name: state[name] for name in state if name not in ("colormap", "blending")}
    else:
        state["rgb"] = "S" in calibration.names
        if not (state["rgb"] and image.dtype == np.uint8):
            state["contrast_limits"] = _display_range(image)
        if calibration.inverted:
            state["colormap"] = "gray_r"
    state = metadata.remember(state, image)
    if display.is_wide(image.shape, plane, _WHOLE if image.levels else display.TEXTURE):
        levels = display.pyramid([image.data, *image.levels], plane)
    else:
        levels = [image.data if isinstance(image.data, np.ndarray) else display.lazily(image.data)]
    return display.as_layer_data(levels, state, kind)


def _display_range(image: Image) -> tuple[float, float]:
    """The file's own, or else one from a sample of the coarsest stored level."""
    stated = [channel.limits for channel in image.channels if channel.limits]
    if stated and (low := min(ends[0] for ends in stated)) < (high := max(e[1] for e in stated)):
        return low, high
    data = (image.data, *image.levels)[-1]
    return display.contrast_limits(spread_values(data, image.axes, image.calibration.nodata))
