"""Reading from a viewer what to enlarge, and putting results into it."""

import itertools
from typing import Any

import numpy as np
from napari.layers import Image, Labels

from ..metadata import KEY, MODEL_KEY, LayerData, finest


def kind_of(layer: Any) -> str | None:
    """What this plugin made the layer as, if it did."""
    return layer.metadata.get(KEY, {}).get("kind")


def images(viewer: Any) -> list[Image]:
    """The layers that can be enlarged."""
    return [
        layer
        for layer in viewer.layers
        if isinstance(layer, Image)
        and MODEL_KEY not in layer.metadata
        and kind_of(layer) != "preview"
    ]


def selected(viewer: Any, chosen: Image | None) -> list[Any]:
    """The selected images, or a selected labels layer (to be refused), or else the chosen one."""
    if isinstance(viewer.layers.selection.active, Labels):
        return [viewer.layers.selection.active]
    found = [layer for layer in images(viewer) if layer in viewer.layers.selection]
    if not found and chosen is None:
        raise ValueError("There is no image. Open one, or try File > Open Sample.")
    return found or [chosen]


def shape_of(layer: Image) -> tuple[int, ...]:
    """A layer's full-resolution shape, without colour."""
    return tuple(finest(layer.data, {"multiscale": layer.multiscale}).shape[: layer.ndim])


def _covering(layer: Image, world: np.ndarray, axes: list[int]) -> list[slice]:
    """Along the given axes, the pixels that cover some points of the world."""
    points = np.array([layer.world_to_data(point) for point in world])[:, axes] + 0.5
    limits = np.array(shape_of(layer))[axes]
    first = np.clip(np.floor(points.min(axis=0) + 1e-4), 0, limits)
    last = np.clip(
        np.maximum(
            np.ceil(points.max(axis=0) - 1e-4),
            np.floor(points.max(axis=0) + 1e-4) + (np.ptp(points, axis=0) < 1e-4),
        ),
        0,
        limits,
    )
    return [slice(int(start), int(stop)) for start, stop in zip(first, last, strict=True)]


def shape_region(
    viewer: Any, layer: Image, shapes: Any, axes: tuple[int, int] | None
) -> tuple[slice, ...]:
    """The bounding box of the selected shapes, or of the last one drawn."""
    if not len(shapes.data):
        raise ValueError(f"{shapes.name} has no shape. Draw one around the region.")
    vertices = np.concatenate([shapes.data[at] for at in sorted(shapes.selected_data) or [-1]])
    world = np.tile(np.array(viewer.dims.point, float), (len(vertices), 1))
    world[:, -shapes.ndim :] = [shapes.data_to_world(vertex) for vertex in vertices]
    return tuple(_covering(layer, world, list(axes or (-2, -1))))


def visible_region(viewer: Any, layer: Image, side: int) -> tuple[slice, ...] | None:
    """The part of the current plane that is on screen, cut to its middle `side` pixels."""
    camera, displayed = viewer.scene.camera, list(viewer.dims.displayed)
    if len(displayed) != 2:
        return None
    world = np.tile(np.array(viewer.dims.point, float), (4, 1))
    reach = np.array(viewer.canvas.size) / 2 / camera.zoom
    world[:, displayed] = camera.center[-2:] + reach * list(itertools.product((-1, 1), repeat=2))
    region = _covering(layer, world, list(range(layer.ndim)))
    if any(part.start == part.stop for part in region):
        return None
    spare = [max(part.stop - part.start - side, 0) for part in region]
    return tuple(
        slice(p.start + n // 2, p.stop - (n - n // 2)) for p, n in zip(region, spare, strict=True)
    )


def _identity(metadata: dict[str, Any]) -> Any:
    kept = metadata.get(KEY, {})
    return "source" in kept and (kept["source"], kept["kind"], kept["record"])


def update(layer: Image, data: Any, meta: dict[str, Any]) -> Image:
    """Put a new result into a layer. That is much quicker than replacing the layer."""
    state, layer.data = layer.as_layer_data_tuple()[1], data
    for name in ("scale", "translate", "rotate", "shear", "affine", "units", "contrast_limits"):
        if not np.array_equal(state[name], meta[name]):
            setattr(layer, name, meta[name])
    for name in {"colormap", "blending", "metadata", "name"} & set(meta):
        setattr(layer, name, meta[name])
    return layer


def add_results(viewer: Any, results: list[LayerData]) -> list[Image]:
    """Add layers or update those of the same run, and leave the selection as it was."""
    selection, added = list(viewer.layers.selection), []
    for data, meta, _ in results:
        run = _identity(meta["metadata"]), meta.get("multiscale", False)
        same = [one for one in viewer.layers if (_identity(one.metadata), one.multiscale) == run]
        added.append(update(same[0], data, meta) if same else viewer.add_layer(Image(data, **meta)))
    reselect(viewer, selection)
    return added


def show_run(viewer: Any, results: list[LayerData]) -> list[Image]:
    """Add a run's layers, and return the enlarged ones that are shown.

    A channel that was hidden stays hidden. One that blends additively gives way to its result,
    which would otherwise show twice as bright.
    """
    earlier = [
        layer
        for layer in viewer.layers
        if layer.visible and kind_of(layer) in ("upscaled", "bicubic")
    ]
    seen = {layer.unique_id for layer in viewer.layers if layer.visible}
    seen |= {layer.metadata[KEY]["source"] for layer in earlier}
    enlarged = [layer for layer in add_results(viewer, results) if kind_of(layer) == "upscaled"]
    shown = [layer for layer in enlarged if layer.metadata[KEY]["source"] in seen] or enlarged
    sources = {layer.metadata[KEY]["source"] for layer in shown if layer.blending == "additive"}
    for layer in viewer.layers:
        replaced = layer.unique_id in sources or (
            layer in earlier and layer.metadata[KEY]["source"] in sources
        )
        if replaced or layer in enlarged:
            layer.visible = layer in shown
    return shown


def reselect(viewer: Any, layers: list[Any]) -> None:
    """Select those of the layers that are still there."""
    viewer.layers.selection.clear()
    viewer.layers.selection.update(layer for layer in layers if layer in viewer.layers)
