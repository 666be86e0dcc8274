"""A live result for what is on screen."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, QTimer

from ..metadata import KEY, LayerData
from . import viewing
from .calls import Call
from .worker import Worker, actions

_SECONDS = 0.1  # that a preview should take
_SIDES = 48, 512  # its least and greatest side, in input pixels


class Preview(QObject):
    """Keeps one layer for each source in step with the camera, the sliders and the fields.

    The jobs are planned once for each setting, so that moving about only computes pixels.
    """

    def __init__(
        self, parent: QObject, viewer: Any, request: Callable[[], tuple[list[Call], float]]
    ) -> None:
        super().__init__(parent)
        self._viewer, self._request = viewer, request
        self.worker, self._timer = Worker(self), QTimer(self)
        self._timer.timeout.connect(self._update)
        self._layers: dict[Any, Any] = {}
        self._results: list[Any] = []
        self._planned: Any = None
        self._shown: Any = None

    def enable(self, on: bool) -> None:
        """Start or stop. A timer looks for changes, which merges the many events of a drag."""
        self._planned, self._shown, self._results = None, None, []
        if on:
            self._timer.start(30)
        else:
            self._timer.stop()
            self.worker.cancel()
            self._show([])

    def _update(self) -> None:
        calls: list[Call] = []
        with suppress(ValueError):  # there is nothing to run yet; the panel says why
            calls, seconds = self._request()
        if (key := [call.key for call in calls]) != self._planned:
            self._planned, self._shown, self._results = key, None, []
            self._show([])
            self.worker.start(partial(setattr, self, "_results"), actions.plan, calls)
        if self.worker.busy or not self._results:
            return
        present = {layer.unique_id: layer for layer in self._viewer.layers}
        sources = [present[result.source.identity] for result in self._results]
        shown = [layer for layer in sources if layer.visible] or sources
        side = int(min(max((_SECONDS / seconds / len(shown)) ** 0.5, _SIDES[0]), _SIDES[1]))
        regions = [
            viewing.visible_region(self._viewer, layer, side) if layer in shown else None
            for layer in sources
        ]
        if regions != self._shown:
            self._shown = regions
            self.worker.start(self._show, actions.previews, self._results, regions)
        for source, layer in self._layers.items():
            viewing.copy_look(present[source], layer, but=("blending",))

    def _show(self, results: list[LayerData]) -> None:
        earlier, self._layers = self._layers, {}
        for at, (data, state, kind) in enumerate(results):
            source = state["metadata"][KEY].source
            if (layer := earlier.pop(source, None)) is None or layer not in self._viewer.layers:
                (layer,) = viewing.add(self._viewer, [(data, state, kind)])
            else:
                viewing.update(layer, data, state)
            self._layers[source] = layer
            viewing.cover(layer, state.get("blending"), at == 0)
        viewing.remove(self._viewer, list(earlier.values()))
