"""A live enlargement of what is on screen."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from qtpy.QtCore import QObject, QTimer

from ..metadata import KEY, LayerData
from ..snapshot import Snapshot
from . import viewing
from .state import Library, Settings, Target
from .tasks import Worker

_SECONDS = 0.1  # that a preview should take
_SIDES = 48, 512  # its least and greatest side, in input pixels


class Preview(QObject):
    """Keeps one layer for each source in step with the camera, the sliders and the settings."""

    def __init__(
        self,
        parent: QObject,
        viewer: Any,
        library: Library,
        request: Callable[[], tuple[list[Any], Settings, float]],
    ) -> None:
        super().__init__(parent)
        self._viewer, self._library, self._request = viewer, library, request
        self.worker, self._timer = Worker(self), QTimer(self)
        self._timer.timeout.connect(self._update)
        self._layers: dict[Any, Any] = {}
        self._shown: Any = None

    def enable(self, on: bool) -> None:
        """Start or stop. A timer looks for changes, which merges the many events of a drag."""
        self._shown = None
        if on:
            self._timer.start(30)
            self._update()
        else:
            self._timer.stop()
            self.worker.cancel()
            self._show([])

    def _update(self) -> None:
        if self.worker.busy:
            return
        targets, state = [], None
        with suppress(ValueError):  # nothing that can be enlarged is selected
            layers, settings, seconds = self._request()
            layers = [layer for layer in layers if layer.visible] or layers
            side = int(min(max((_SECONDS / seconds / len(layers)) ** 0.5, _SIDES[0]), _SIDES[1]))
            regions = [viewing.visible_region(self._viewer, layer, side) for layer in layers]
            looks = [
                (la.unique_id, id(la.data), tuple(la.contrast_limits), la.colormap.name)
                for la in layers
                if hasattr(la, "rgb")
            ]
            state = (
                looks,
                regions,
                settings.model,
                settings.scale,
                settings.method,
                settings.axes,
                settings.noise,
                settings.conserve,
            )
            if state != self._shown:
                targets = [
                    Target(Snapshot.of(la), part)
                    for la, part in zip(layers, regions, strict=True)
                    if part
                ]
        if state != self._shown:
            self._shown = state
            if targets:
                self.worker.start(
                    self._show, "enlarge", "preview", targets, settings, self._library
                )
            else:
                self._show([])

    def _show(self, results: list[LayerData]) -> None:
        layers, selection = self._viewer.layers, list(self._viewer.layers.selection)
        earlier, self._layers = self._layers, {}
        if results:  # the lowest covers the sources, to which additive channels would add
            results[0][1]["blending"] = "translucent_no_depth"
        for data, meta, kind in results:
            source = meta["metadata"][KEY]["source"]
            if (layer := earlier.pop(source, None)) is None or layer not in layers:
                self._layers[source] = viewing.add_results(self._viewer, [(data, meta, kind)])[0]
            else:
                self._layers[source] = viewing.update(layer, data, meta)
        if stale := [layer for layer in earlier.values() if layer in layers]:
            for layer in stale:
                layers.remove(layer)
            viewing.reselect(self._viewer, selection)
