"""Reading from a viewer what to enlarge, and putting results into it."""

import itertools
import re
from contextlib import suppress
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer

from ..metadata import LOOK, MODEL_KEY, LayerData, kind_of, origin_of


def images(viewer: Any) -> list[Any]:
    """The layers that can be enlarged: images and labels, but not what only shows a result."""
    return [
        layer
        for layer in viewer.layers
        if isinstance(layer, Image | Labels)
        and MODEL_KEY not in layer.metadata
        and kind_of(layer.metadata) in (None, "upscaled")
    ]


def named(layers: list[Any]) -> dict[str, Any]:
    """Layers as the entries of a list."""
    return {layer.name: layer for layer in layers}


def describe(layers: list[Any]) -> str:
    """One layer's name, or the count of several and the ends of their names."""
    if len(layers) == 1:
        return layers[0].name
    words = [re.split("(?<=[ _])", layer.name) for layer in layers]
    starts = zip(*(name[:-1] for name in words), strict=False)
    shared = len(list(itertools.takewhile(lambda same: len(set(same)) == 1, starts)))
    ends = ("".join(name[shared:]) for name in words)
    return f"{len(layers)} layers: {', '.join(ends)}"


def source_of(layer: Any) -> Any:
    """The `unique_id` of the layer that this one was computed from, if it was."""
    return (origin := origin_of(layer.metadata)) and origin.source


def shape_of(layer: Any) -> tuple[int, ...]:
    """A layer's full-resolution shape, without colour."""
    return tuple(map(int, layer.level_shapes[0][: layer.ndim]))


def _covering(layer: Any, world: np.ndarray, axes: list[int]) -> list[slice]:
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
    viewer: Any, layer: Any, shapes: Any, axes: tuple[int, int] | None
) -> tuple[slice, ...]:
    """The bounding box of the selected shapes, or of the last one drawn."""
    if not len(shapes.data):
        raise ValueError(f"{shapes.name} has no shape. Draw one around the region.")
    vertices = np.concatenate([shapes.data[at] for at in sorted(shapes.selected_data) or [-1]])
    world = np.tile(np.array(viewer.dims.point, float), (len(vertices), 1))
    world[:, -shapes.ndim :] = [shapes.data_to_world(vertex) for vertex in vertices]
    return tuple(_covering(layer, world, list(axes or (-2, -1))))


def visible_region(viewer: Any, layer: Any, side: int) -> tuple[slice, ...] | None:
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


def _run_of(metadata: dict[str, Any]) -> Any:
    origin = origin_of(metadata)
    return origin and origin.kind and (origin.source, origin.kind, origin.record)


def update(layer: Any, data: Any, state: dict[str, Any]) -> Any:
    """Put a new result into a layer. That is much quicker than replacing the layer."""
    before, layer.data = layer.as_layer_data_tuple()[1], data
    for name in ("scale", "translate", "rotate", "shear", "affine", "units"):
        if not np.array_equal(before[name], state[name]):
            setattr(layer, name, state[name])
    layer.metadata = state["metadata"]
    return layer


def copy_look(source: Any, target: Any, but: tuple[str, ...] = ()) -> None:
    """Show a layer with another's colours and contrast."""
    for name in (*LOOK, "rendering"):
        shared = name not in but and type(source) is type(target) and hasattr(source, name)
        if shared and getattr(target, name) != (value := getattr(source, name)):
            setattr(target, name, value)


def add(viewer: Any, layers: list[LayerData]) -> list[Any]:
    """Add layers or update those of the same run, and leave the selection as it was."""
    selection, added = list(viewer.layers.selection), []
    for data, state, kind in layers:
        run = _run_of(state["metadata"]), state.get("multiscale", False)
        same = [one for one in viewer.layers if run[0] and _run_of(one.metadata) == run[0]]
        if same and same[0].multiscale == run[1]:
            added.append(update(same[0], data, state))
        else:
            added.append(viewer.add_layer(Layer.create(data, state, kind)))
    select(viewer, selection)
    return added


def remove(viewer: Any, layers: list[Any]) -> None:
    """Remove those of the layers that are still there, and leave the selection as it was."""
    if present := [layer for layer in layers if layer in viewer.layers]:
        selection = list(viewer.layers.selection)
        for layer in present:
            # napari 0.10 frees a layer's buffers in whichever OpenGL context is current. If that
            # is not the canvas's, and the layer showed an overlay, adding the next one crashes.
            with suppress(AttributeError):  # a viewer with no window
                viewer.window._qt_viewer.canvas.native.makeCurrent()
            viewer.layers.remove(layer)
        select(viewer, selection)


def show_run(viewer: Any, results: list[LayerData]) -> list[Any]:
    """Add a run's layers, and select them, so that napari's own Save writes the results.

    A channel that was hidden stays hidden. The others give way to their results, which would
    otherwise be added to them, or be mixed with them in 3-D.
    """
    earlier = [one for one in viewer.layers if one.visible and kind_of(one.metadata) == "upscaled"]
    seen = {layer.unique_id for layer in viewer.layers if layer.visible}
    seen |= set(map(source_of, earlier))
    added = add(viewer, results)
    shown = [layer for layer in added if source_of(layer) in seen] or added[:1]
    sources = set(map(source_of, added))
    for layer in viewer.layers:
        replaced = layer.unique_id in sources or (layer in earlier and source_of(layer) in sources)
        if replaced or layer in added:
            layer.visible = layer in shown
    select(viewer, added)
    return added


def select(viewer: Any, layers: list[Any]) -> None:
    """Select those of the layers that are still there."""
    wanted = {layer for layer in layers if layer in viewer.layers}
    if wanted != set(viewer.layers.selection):
        viewer.layers.selection.clear()
        viewer.layers.selection.update(wanted)


def cover(layer: Any, blending: str | None, lowest: bool) -> None:
    """Blend one of some layers that lie over others. The lowest hides what it would be added to."""
    wanted = "translucent_no_depth" if lowest and blending == "additive" else blending
    if wanted is not None and layer.blending != wanted:
        layer.blending = wanted


def same_grid(one: Any, other: Any) -> bool:
    """Whether two layers have the same pixels in the same places, in their planes."""
    extents = [layer.extent.world[:, -2:] for layer in (one, other)]
    near = np.allclose(extents[0], extents[1], rtol=0, atol=0.01 * abs(one.scale[-1]))
    return near and shape_of(one)[-2:] == shape_of(other)[-2:]


def reorder(viewer: Any, order: list[Any]) -> None:
    """Put these layers lowest, in this order, and leave the selection as it was."""
    layers, selection = viewer.layers, list(viewer.layers.selection)
    for at, layer in enumerate(one for one in order if one in layers):
        if layers.index(layer) != at:
            layers.move(layers.index(layer), at)
    select(viewer, selection)
