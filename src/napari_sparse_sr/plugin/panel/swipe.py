"""Bicubic interpolation on the left of the screen, and the result on the right."""

from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer

from ..metadata import LayerData
from . import viewing


class Swipe(QObject):
    """Lays a bicubic layer over each result, cut off at a line that stays put on the screen.

    Each takes its result's colours, contrast and visibility as the user changes them.
    """

    def __init__(self, parent: QObject, viewer: Any) -> None:
        super().__init__(parent)
        self._viewer, self._timer = viewer, QTimer(self)
        self._timer.timeout.connect(self.update)
        self.share = 0.5  # of the screen's width that shows bicubic
        self._pairs: list[tuple[Any, Any, Any]] = []  # a result, its cover, and all of that's data
        self._order: list[Any] = []  # of the viewer's layers before the comparison
        self._cuts: dict[Any, tuple[int, int]] = {}

    @property
    def results(self) -> list[Any]:
        """The results that have a bicubic layer."""
        return [result for result, *_ in self._pairs]

    def start(self, results: list[Any], bicubics: list[LayerData]) -> None:
        """Compare these result layers with those."""
        self.stop()
        covers = viewing.add(self._viewer, bicubics)
        self._pairs = list(zip(results, covers, (data for data, *_ in bicubics), strict=True))
        for cover in covers:
            cover.bounding_box.points, cover.bounding_box.line_color = False, "white"
        self._sink([*results, *covers])
        self._timer.start(30)
        self.update()

    def _sink(self, ours: list[Any]) -> None:
        """Put our layers under the other channels, so that those add to both sides."""
        self._order = list(self._viewer.layers)
        others = [layer for layer in self._order if layer not in ours]
        adding = [layer for layer in others if layer.visible and layer.blending == "additive"]
        if adding and all(layer.blending == "additive" for layer in ours):
            below = self._order[: self._order.index(ours[0])]
            opaque = [one for one in below if one.visible and one.blending != "additive"]
            at = others.index(opaque[-1]) + 1 if opaque else 0
            viewing.reorder(self._viewer, [*others[:at], *ours, *others[at:]])

    def stop(self) -> None:
        """Remove the bicubic layers."""
        self._timer.stop()
        pairs, self._pairs, self._cuts = self._pairs, [], {}
        viewing.remove(self._viewer, [cover for _, cover, _ in pairs])
        order, self._order = self._order, []
        viewing.reorder(self._viewer, order)

    def update(self) -> None:
        """Follow the camera, the slider and the results' looks."""
        lowest = True
        for result, cover, data in self._pairs:
            axis, size = self._cut(cover, data)
            shown = size > 0 and result.visible and result in self._viewer.layers
            if shown and self._cuts.get(cover.unique_id) != (axis, size):
                self._cuts[cover.unique_id] = axis, size
                cover.data = _cropped(data, axis, size)
            if cover.visible != shown:
                cover.visible = shown
            viewing.copy_look(result, cover, but=("blending",))
            viewing.cover(cover, result.blending, lowest)
            cover.bounding_box.visible = cover.name_overlay.visible = shown and lowest
            lowest &= not shown

    def _cut(self, cover: Any, data: Any) -> tuple[int, int]:
        """The layer's axis that runs across the screen, and its pixels left of the line."""
        viewer, camera = self._viewer, self._viewer.scene.camera
        displayed, point = list(viewer.dims.displayed), np.array(viewer.dims.point, float)
        point[displayed] = camera.center[-len(displayed) :]
        point[displayed[-1]] += (self.share - 0.5) * viewer.canvas.size[1] / camera.zoom
        axis = max(displayed[-1] - (viewer.dims.ndim - cover.ndim), 0)
        most = (data[0] if isinstance(data, list) else data).shape[axis]
        return axis, int(np.clip(round(cover.world_to_data(point)[axis] + 0.5), 0, most))


def _cropped(data: Any, axis: int, size: int) -> Any:
    """An array, or each level of a list of them, up to `size` pixels of the finest."""
    if isinstance(data, list):
        whole = data[0].shape[axis]
        return [_cropped(one, axis, max(round(size * one.shape[axis] / whole), 1)) for one in data]
    return data[(slice(None),) * axis + (slice(size),)]
