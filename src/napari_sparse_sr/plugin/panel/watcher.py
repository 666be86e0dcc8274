"""Hearing of the viewer's changes, and of the panel's closing."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QWidget

_HEEDED = {"inserted", "removed", "renamed", "changed", "data", "scale", "affine", "units"}


class Watcher(QObject):
    """Calls `changed` with new layers, at first and after each burst of events; and `closed`."""

    def __init__(
        self,
        widget: QWidget,
        layers: Any,
        changed: Callable[[list[Any]], None],
        closed: Callable[[], None],
    ) -> None:
        super().__init__(widget)
        self._changed, self._closed, self._timer = changed, closed, QTimer(self)
        self._inserted: list[Any] = []
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._tell)
        layers.events.connect(self._heard)  # its layers' own events too
        layers.selection.events.changed.connect(self._heard)
        widget.installEventFilter(self)
        self._timer.start(0)

    def _heard(self, event: Any) -> None:
        if event.type not in _HEEDED:
            return
        with suppress(RuntimeError):  # Qt has deleted the panel
            self._timer.start(0)
            if event.type == "inserted":
                self._inserted.append(event.value)

    def _tell(self) -> None:
        inserted, self._inserted = self._inserted, []
        self._changed(inserted)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        # napari closes a dock by taking its widget out of it.
        orphaned = event.type() == QEvent.Type.ParentChange and watched.parent() is None
        if orphaned or event.type() == QEvent.Type.Close:
            self._closed()
        return False
