"""Opening models and calibrated images as layers."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.calibration import Channel
from ..core.image import Image
from ..engine.survey import read_all, spread_windows
from ..imaging.gaps import with_nan
from ..io.images import read_image
from ..io.model_file import SUFFIX, load
from ..methods.model import Model
from . import display, metadata
from .metadata import LayerData

_MOST_LAYERS = 8  # more channels than this stay one stack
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
    return None if isinstance(path, list) and len(path) > 1 else read_layers


def read_layers(path: Any, series: int | None = None) -> list[LayerData]:
    """A model as a mosaic of its atoms, or an image as one layer a channel."""
    path = Path(path[0] if isinstance(path, list) else path)
    if path.suffix.lower() == SUFFIX:
        return [model_layer(load(path), path)]
    return image_layers(
        read_image(path, series), path.stem.removesuffix(".ome").removesuffix(".geo")
    )


def mosaic(model: Model, most: int = 4096) -> np.ndarray:
    """The model's atoms side by side, each scaled to a largest size of 1."""
    atoms = model.atoms().astype(np.float32)
    atoms = atoms[:: -(-len(atoms) // most)]
    atoms /= np.maximum(np.abs(atoms).max(axis=(1, 2), keepdims=True), 1e-30)
    across = math.ceil(math.sqrt(len(atoms)))
    spaced = np.pad(atoms, ((0, -len(atoms) % across), (0, 1), (0, 1)))
    side = spaced.shape[1]
    return spaced.reshape(-1, across, side, side).swapaxes(1, 2).reshape(-1, across * side)


def model_layer(model: Model, path: Path) -> LayerData:
    """A layer that the panel can use as its model, and the writer can save again."""
    kept = {metadata.MODEL_KEY: model, "path": str(path.resolve())}
    return (
        mosaic(model),
        {"name": path.stem, "rgb": False, "contrast_limits": (-1, 1), "metadata": kept},
        "image",
    )


def image_layers(image: Image, name: str) -> list[LayerData]:
    """Layers with the image's pixel size, channel names and colours."""
    data, calibration = image
    if not isinstance(image.data, np.ndarray):
        data = display.lazily(data)
    axes, names = list(calibration.axes), calibration.names
    if "S" in names:
        data = np.moveaxis(data, names.index("S"), -1)
        axes.append(axes.pop(names.index("S")))
        data = (
            data[..., [0, 0, 0, 1]] if data.shape[-1] == 2 else data
        )  # napari has no grey and alpha
    if "C" in names:
        data = np.moveaxis(data, axes.index(calibration.axis("C")), 0)
        axes.insert(0, axes.pop(axes.index(calibration.axis("C"))))
    if "C" not in names or len(data) > _MOST_LAYERS:
        return [_layer(Image(data, replace(calibration, axes=tuple(axes))), {"name": name})]
    layers = []
    channels = (
        calibration.channels if len(calibration.channels) == len(data) else (Channel(),) * len(data)
    )
    in_colour = any(channel.colour for channel in channels)
    for at, channel in enumerate(channels):
        colour = (
            channel.colour
            or ("FFFFFF" if in_colour or calibration.geo else _COLOURS[at % len(_COLOURS)])
        ).upper()
        look = {
            "name": f"{name} {channel.name or at + 1}",
            "colormap": _NAMED.get(colour, f"#{colour}"),
            "blending": "additive",
            "visible": bool(channel.colour) if in_colour else at == 0 or not calibration.geo,
        }
        layers.append(
            _layer(
                Image(data[at], replace(calibration, axes=tuple(axes[1:]), channels=(channel,))),
                look,
            )
        )
    return layers


def _layer(image: Image, look: dict[str, Any]) -> LayerData:
    data, calibration = image
    rgb = "S" in calibration.names
    meta = (
        look
        | metadata.placement([axis for axis in calibration.axes if axis.name != "S"])
        | {"rgb": rgb}
    )
    sample = read_all(data, spread_windows(data.shape, image.axes, (256, 256), 16))
    if not (rgb and data.dtype == np.uint8):
        meta["contrast_limits"] = display.contrast_limits(
            np.array([with_nan(p, calibration.nodata) for p in sample])
        )
    if calibration.inverted:
        meta["colormap"] = "gray_r"
    metadata.remember(meta, calibration, data.shape)
    if display.is_wide(data.shape, image.axes[:2]):
        return display.as_layer_data(display.pyramid(display.lazily(data), image.axes[:2]), meta)
    return data, meta, "image"
