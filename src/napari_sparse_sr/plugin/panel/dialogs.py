"""Asking the user for a file. Each function gives nothing if they back out."""

import re
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QInputDialog, QWidget

from ...api.formats import READABLE
from ..source import LayerImage

_MODELS = "Models (*.srdict)"
_WRITABLE = {
    "OME-TIFF (*.ome.tif)": ".ome.tif",
    "GeoTIFF (*.geo.tif)": ".geo.tif",
    "OME-Zarr (*.ome.zarr)": ".ome.zarr",
    "TIFF (*.tif)": ".tif",
    "PNG (*.png)": ".png",
}


def images_to_open(parent: QWidget) -> list[str]:
    """Ask for one or more image files."""
    patterns = " ".join(f"*{suffix}" for suffix in READABLE)
    filters = f"Images ({patterns} zarr.json .zattrs);;All files (*)"
    return QFileDialog.getOpenFileNames(parent, "Open", "", filters)[0]


def series_to_open(parent: QWidget, names: list[str]) -> int | None:
    """Ask for one of the images in a file that holds several."""
    numbered = [f"{at}: {name}" for at, name in enumerate(names)]
    question = "This file holds several images. Which one do you want?"
    answer, agreed = QInputDialog.getItem(parent, "Open", question, numbered, 0, False)
    return numbered.index(answer) if agreed else None


def image_to_save(parent: QWidget, source: LayerImage, is_map: bool, label: str) -> str:
    """A file for results. It is offered beside their source, in a format that keeps calibration."""
    filters = sorted(_WRITABLE, key=lambda one: is_map and _WRITABLE[one] != ".geo.tif")
    origin = source.file or Path(re.sub(r"[^\w -]", "_", source.name))
    name = f"{origin.stem.removesuffix('.ome').removesuffix('.geo')}-{label.replace(' ', '-')}"
    offered = origin.parent / (name + _WRITABLE[filters[0]])
    return QFileDialog.getSaveFileName(parent, "Save", str(offered), ";;".join(filters))[0]


def model_to_load(parent: QWidget) -> str:
    """Ask for a model file to load."""
    return QFileDialog.getOpenFileName(parent, "Load a model", "", _MODELS)[0]


def model_to_save(parent: QWidget, name: str) -> str:
    """Ask where to save a model."""
    return QFileDialog.getSaveFileName(parent, "Save the model", f"{name}.srdict", _MODELS)[0]
