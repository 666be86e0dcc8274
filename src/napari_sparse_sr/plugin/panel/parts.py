"""Small pieces that the panel's forms share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, Container, FloatSpinBox, Label, PushButton, Widget
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QIcon, QImage, QPainter, QPixmap, QPolygonF
from qtpy.QtWidgets import QComboBox, QLabel, QSizePolicy, QWidget
from superqt import QCollapsible


def form(*widgets: Widget, **options: Any) -> Container:
    """Labelled widgets with no margin of their own."""
    container: Container = Container(widgets=widgets, **options)
    container.margins = (0, 0, 0, 0)
    for label in container.native.findChildren(QLabel):
        label.setMinimumWidth(78)
    return container


def row(*widgets: Widget) -> Container:
    """Widgets side by side."""
    return form(*widgets, layout="horizontal", labels=False)


def button(text: str, tooltip: str) -> PushButton:
    """A button."""
    return PushButton(text=text, tooltip=tooltip)


def choice(label: str, tooltip: str, choices: Any = ()) -> ComboBox:
    """A drop-down list that a long entry does not widen."""
    box = ComboBox(label=label, tooltip=tooltip, choices=choices)
    box.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.native.setMinimumContentsLength(8)
    return box


def number(
    label: str, tooltip: str, value: float, low: float, high: float, decimals: int = 3
) -> FloatSpinBox:
    """A decimal number's field."""
    box = FloatSpinBox(
        label=label, tooltip=tooltip, step=10.0**-decimals, min=low, max=high, value=value
    )
    box.native.setKeyboardTracking(False)
    box.min_width = 60
    return box


def named(layers: Iterable[Any]) -> list[tuple[str, Any]]:
    """Layers as choices."""
    return [(layer.name, layer) for layer in layers]


def sentence() -> Label:
    """Wrapped text that is never taken for markup."""
    label = Label()
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setWordWrap(True)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def folded(title: str, *widgets: QWidget) -> QCollapsible:
    """A section that starts closed."""
    # Arrows in the text follow the theme's colour; superqt's icons stay black.
    blank = QPixmap(1, 1)
    blank.fill(Qt.GlobalColor.transparent)
    section: Any = QCollapsible(f"▸ {title}", expandedIcon=QIcon(blank), collapsedIcon=QIcon(blank))
    section.toggled.connect(lambda opened: section.setText(f"{'▾' if opened else '▸'} {title}"))
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(4, 0, 0, 4)
    section.setDuration(0)
    for widget in widgets:
        section.addWidget(widget)
    section.collapse(animate=False)
    return section


class ErrorPlot(QWidget):
    """Training error against progress."""

    def __init__(self) -> None:
        super().__init__()
        self.points: list[tuple[float, float]] = []
        self.setFixedHeight(80)

    def add(self, fraction: float, error: float) -> None:
        """Extend the curve."""
        self.points.append((fraction, error))
        self.setVisible(True)
        self.update()

    def paintEvent(self, event: Any) -> None:
        if not self.points:
            return
        fractions, errors = np.transpose(self.points)
        heights = (errors - errors.min()) / (np.ptp(errors) or 1)
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        places = zip(fractions * self.width(), (1 - heights) * (self.height() - 8) + 4, strict=True)
        painter.drawPolyline(QPolygonF([QPointF(x, y) for x, y in places]))
        painter.drawText(
            self.rect(), Qt.AlignmentFlag.AlignRight, f"training error {errors[-1]:.3f}"
        )
        painter.end()


def show_picture(label: QLabel, values: np.ndarray, side: int = 220) -> None:
    """Show values from -1 to 1 in grey."""
    grey = np.ascontiguousarray(np.clip(values * 127 + 128, 0, 255), np.uint8)
    image = QImage(
        grey.tobytes(), grey.shape[1], len(grey), grey.shape[1], QImage.Format.Format_Grayscale8
    )
    label.setPixmap(
        QPixmap.fromImage(image.copy()).scaled(side, side, Qt.AspectRatioMode.KeepAspectRatio)
    )
    label.setVisible(True)
