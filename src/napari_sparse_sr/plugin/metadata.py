"""What a layer carries in its metadata, so that it can become a calibrated image again."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..api.formats import stem
from ..core.calibration import Calibration, Channel
from ..core.image import Image
from . import placement
from .placement import State

KEY = "sparse_sr"  # in a layer's metadata
MODEL_KEY = "sparse_sr_model"
LayerData = tuple[Any, State, str]

LOOK = ("colormap", "blending", "contrast_limits", "gamma", "opacity", "interpolation2d")
_REMEMBERED = ("scale", "translate", "rotate", "shear", "affine", "units", "name")


class Origin(NamedTuple):
    """What was known of a layer when this plugin made it."""

    calibration: Calibration
    shape: tuple[int, ...]
    state: State  # its place, name and colour then; a change since is the user's edit
    record: dict[str, Any]
    files: tuple[Path, ...] = ()
    kind: str | None = None  # such as "upscaled" or "difference"; `None` if it was only opened
    source: Any = None  # the `unique_id` of the layer that it was made from


def origin_of(metadata: dict[str, Any]) -> Origin | None:
    """A layer's origin, if this plugin made it."""
    return metadata.get(KEY)


def kind_of(metadata: dict[str, Any]) -> str | None:
    """What this plugin computed a layer as, if it did."""
    return (origin := origin_of(metadata)) and origin.kind


def remember(state: State, image: Image, kind: str | None = None, source: Any = None) -> State:
    """The state with the image's calibration in its metadata."""
    then = {name: state[name] for name in _REMEMBERED if name in state} | {"colour": _colour(state)}
    calibration, geo = image.calibration, image.calibration.geo
    plain = {
        "crs": geo and geo.crs,
        "transform": geo and geo.transform,
        "nodata": calibration.nodata,
    }
    origin = Origin(calibration, image.shape, then, image.record, image.files, kind, source)
    known = {name: value for name, value in plain.items() if value is not None}
    return state | {"metadata": {KEY: origin, **known}}


def recall(data: Any, state: State, on_file: Image | None = None) -> Image:
    """A layer's pixels with what it carries or its file says, and with the user's edits."""
    origin, shape = origin_of(state.get("metadata", {})), tuple(data.shape)
    if origin is not None and origin.shape == shape:
        image, then = Image(data, origin.calibration, (), origin.record, origin.files), origin.state
    elif on_file is not None:
        image, then = replace(on_file, data=data, levels=()), {"colour": "FFFFFF"}
        # A name that the reader made from the file's does not replace the channel's own.
        given = state.get("name") or ""
        then["name"] = given if image.channels[0].name and stem(image.files[0]) in given else None
    else:
        count = len(shape) - bool(state.get("rgb"))
        names = _guess_names(state, count) + "S" * (len(shape) - count)
        image, then = Image(data, Calibration.plain(names)), {"colour": "FFFFFF"}
    calibration = placement.moved(image.calibration, then, state)
    if image.size("C") == image.size("S") == 1:
        calibration = replace(calibration, channels=(_edited(image.channels[0], then, state),))
    return replace(image, calibration=calibration)


def _edited(channel: Channel, then: State, now: State) -> Channel:
    """A channel with the name, the colour and the display range that its layer has been given."""
    name = now.get("name")
    # napari numbers a name that is taken, as in "nuclei [1]".
    if name and then.get("name") not in (name, name.rpartition(" [")[0]):
        channel = channel._replace(name=name)
    if (colour := _colour(now)) not in (None, then["colour"]):
        channel = channel._replace(colour=colour)
    if (limits := now.get("contrast_limits")) is not None:
        channel = channel._replace(limits=(float(limits[0]), float(limits[1])))
    return channel


def _colour(state: State) -> str | None:
    """RRGGBB, if the layer's colormap runs from black to one colour."""
    from napari.utils.colormaps import ensure_colormap

    colormap = state.get("colormap", "gray")
    if isinstance(colormap, dict):
        colours = colormap["colors"]
    elif isinstance(colormap, str):
        colours = ensure_colormap(colormap).colors
    else:  # that of labels
        return None
    colours = np.asarray(colours)[:, :3]
    if not np.allclose(colours, np.linspace(0, colours[-1], len(colours)), atol=0.01):
        return None
    return bytes(np.rint(255 * colours[-1]).astype(np.uint8)).hex().upper()


def _guess_names(state: State, count: int) -> str:
    """Axis labels that name an axis, or else z and time before the plane."""
    known = {"t": "T", "time": "T", "z": "Z", "c": "C", "channel": "C", "band": "C"}
    labels = [
        known.get(str(label).lower()) for label in (state.get("axis_labels") or [""] * count)[:-2]
    ]
    names = ""
    for at, label in reversed(list(enumerate(labels))):
        free = [name for name in "ZTC" if name not in names and name not in labels[:at]]
        names = (label if label and label not in names else [*free, "Q"][0]) + names
    return f"{names}YX"
