"""The panel's small pictures: curves, and a model's atoms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPixmap, QPolygonF
from qtpy.QtWidgets import QLabel, QWidget

# Told apart with any colour vision, on napari's light and dark themes.
_COLOURS = ("#909090", "#3d9be0", "#e69f00")


class Plot(QWidget):
    """Up to three named curves, whose places run from 0 to 1. NaN leaves a gap."""

    appeared = Signal()

    def __init__(self, height: int) -> None:
        super().__init__()
        self.places: np.ndarray = np.empty(0)
        self.curves: dict[str, np.ndarray] = {}
        self.caption = ""
        self.setFixedHeight(height)
        self.hide()

    def draw(
        self, places: Sequence[float] | np.ndarray, curves: dict[str, Any], caption: str = ""
    ) -> None:
        """Show these curves, or hide if there are none."""
        self.places, self.caption = np.asarray(places), caption
        self.curves = {name: np.asarray(values, float) for name, values in curves.items()}
        if self.isHidden() and curves:
            self.show()
            self.appeared.emit()
        self.setVisible(bool(curves))
        self.update()

    def paintEvent(self, event: Any) -> None:
        known = [value for values in self.curves.values() for value in values[np.isfinite(values)]]
        if not known:
            return
        low, high = min(known), max(known)
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        line, left = painter.fontMetrics().height(), 0
        foot = self.rect().adjusted(0, self.height() - line, 0, 0)
        painter.drawText(foot, Qt.AlignmentFlag.AlignLeft, f"{low:.4g} to {high:.4g}")
        painter.drawText(foot, Qt.AlignmentFlag.AlignRight, self.caption)
        for (name, values), colour in zip(
            self.curves.items(), _COLOURS[-len(self.curves) :], strict=True
        ):
            painter.setPen(QPen(QColor(colour), 1.5))
            painter.drawText(left, painter.fontMetrics().ascent(), name)
            left += painter.fontMetrics().horizontalAdvance(f"{name}   ")
            heights = (
                (high - values) / (high - low or 1) * (self.height() - 2 * line - 4) + line + 2
            )
            for run in np.ma.clump_unmasked(np.ma.masked_invalid(heights)):
                points = zip(self.places[run] * self.width(), heights[run], strict=True)
                painter.drawPolyline(QPolygonF([QPointF(x, y) for x, y in points]))
        painter.end()


def show_picture(label: QLabel, values: np.ndarray, side: int = 160) -> None:
    """Show values from -1 to 1 in grey."""
    grey = np.ascontiguousarray(np.clip(values * 127 + 128, 0, 255), np.uint8)
    image = QImage(
        grey.tobytes(), grey.shape[1], len(grey), grey.shape[1], QImage.Format.Format_Grayscale8
    )
    label.setPixmap(
        QPixmap.fromImage(image.copy()).scaled(side, side, Qt.AspectRatioMode.KeepAspectRatio)
    )
    label.setVisible(True)
