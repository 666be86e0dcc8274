"""The panel's buttons, and how everything is laid out."""

from typing import Any

from magicgui.widgets import CheckBox, ProgressBar
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QFrame, QScrollArea, QVBoxLayout, QWidget

from .parts import button, row, sentence
from .run_form import RunForm
from .train_form import TrainForm

_TOOLTIPS = {
    "Open calibrated...": "Open a file with its pixel size and bands. "
    "For OME-Zarr, pick its zarr.json or .zattrs.",
    "Load model...": "Use a .srdict file.",
    "Save model...": "Save the chosen model as a .srdict file.",
    "Run": "Add the upscaled and the difference layer.",
    "Cancel": "Stop, and add nothing.",
    "Show bicubic": "Flip between the last result and plain bicubic.",
    "Check": "Score the model on a shrunken copy of this layer.",
    "Run to file...": "Write the result without holding it in memory.",
    "Copy as Python": "Copy the lines that repeat the last run.",
}
_MODELS = "Models (*.srdict)"
_DIALOGS = {
    "Open calibrated...": (
        False,
        "Images (*.tif *.tiff *.btf *.jp2 *.png *.jpg *.jpeg *.bmp zarr.json "
        ".zattrs);;All files (*)",
    ),
    "Load model...": (False, _MODELS),
    "Save model...": (True, _MODELS),
    "Run to file...": (
        True,
        "OME-TIFF (*.ome.tif);;GeoTIFF (*.geo.tif);;OME-Zarr (*.ome.zarr);;TIFF "
        "(*.tif);;PNG (*.png)",
    ),
}


class Controls:
    """The buttons and read-outs around the two forms, in a column that scrolls only up and down."""

    def __init__(self, form: RunForm, training: TrainForm) -> None:
        self.buttons = {text: button(text, tooltip) for text, tooltip in _TOOLTIPS.items()}
        self.live = CheckBox(
            text="Preview", tooltip="Enlarge what is on screen as you pan and slide."
        )
        self.outlook, self.status, self.bar = sentence(), sentence(), ProgressBar(min=0, max=1000)
        pick = self.buttons.__getitem__
        self._rows: list[Any] = [
            row(pick("Open calibrated...")),
            form.first,
            row(pick("Load model..."), pick("Save model...")),
            self.outlook,
            row(pick("Run"), pick("Cancel")),
            self.bar,
            self.status,
            row(self.live, pick("Show bicubic")),
            row(pick("Check"), pick("Run to file...")),
            row(pick("Copy as Python")),
        ]
        self.buttons["Train"] = training.start
        column = QVBoxLayout(content := QWidget())
        column.setContentsMargins(4, 4, 4, 4)
        for widget in [*(one.native for one in self._rows), form.section, *training.sections]:
            column.addWidget(widget)
        column.addStretch()
        self.scroll = QScrollArea()
        self.scroll.setWidgetResizable(True)
        self.scroll.setFrameShape(QFrame.Shape.NoFrame)
        self.scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroll.setWidget(content)
        self.scroll.setMinimumWidth(310)

    def enable(self, busy: bool, has_run: bool) -> None:
        """Offer what can be done now."""
        self.bar.visible = busy
        for text, widget in self.buttons.items():
            possible = has_run or text not in ("Show bicubic", "Copy as Python")
            widget.enabled = busy if text == "Cancel" else possible and not busy

    def ask(self, text: str) -> list[str] | None:
        """A button's arguments: the file that it asks for, if any. `None` if the user backs out."""
        if text not in _DIALOGS:
            return []
        saves, filters = _DIALOGS[text]
        dialog = QFileDialog.getSaveFileName if saves else QFileDialog.getOpenFileName
        path = dialog(self.scroll, text.rstrip("."), "", filters)[0]
        return [path] if path else None
