"""Saving layers with their calibration. napari asks before it replaces the file that it names."""

import itertools
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..api.formats import check_output, check_sources, output_format, stem, write_image
from ..core.errors import Notice
from ..core.image import Image
from ..core.work import Work
from . import arranging, metadata, placement
from .metadata import LayerData
from .source import as_image, with_names

_PICTURES = (None, "upscaled")  # kinds of layer that may share a file; others are differences


def write_model(path: str, layers: list[LayerData]) -> list[str]:
    """Save the model behind a mosaic of atoms."""
    state = layers[0][1]
    model = state.get("metadata", {}).get(metadata.MODEL_KEY)
    if model is None or len(layers) > 1:
        raise ValueError(
            f"{state.get('name')} is not a model. "
            "Select only a layer that was opened from a .srdict file."
        )
    model.save(path, overwrite=True)
    return [path]


def write_images(path: str, layers: list[LayerData], work: Work | None = None) -> list[str]:
    """Layers on one grid become one file's channels; others get a file each beside it."""
    _check_not_shown(Path(path))
    images = []
    for layer in layers:
        image, kind = saved_image(layer, among_others=len(layers) > 1)
        # A layer may go back into its own file. A result must not replace what it was made from.
        if not kind and image.files and image.files[0].resolve() == Path(path).resolve():
            image = replace(image, files=())
        images.append((image, kind))
    return save_images(Path(path), images, work or Work())[0]


def saved_image(
    layer: LayerData, path: Path | None = None, among_others: bool = False
) -> tuple[Image, str | None]:
    """A layer's image as it is to be saved, and what this plugin made it as."""
    image, state = as_image(layer, path)
    count = len(image.shape) - bool(state.get("rgb"))
    if image.calibration.geo is None and placement.is_turned(state, count):
        warnings.warn(
            f"{state.get('name')} is rotated, sheared or mirrored, which the file cannot record. "
            "Its pixels and their size are saved as they are.",
            Notice,
            stacklevel=2,
        )
    kind = metadata.kind_of(state.get("metadata", {}))
    if among_others and not kind:  # a result was named when it was made
        image = with_names(image, state.get("name", ""))
    return image, kind


def _check_not_shown(path: Path) -> None:
    """Refuse to replace a file that another plugin's layer still reads from."""
    import napari

    for layer in getattr(napari.current_viewer(), "layers", ()):
        lazy = layer.multiscale or not isinstance(layer.data, np.ndarray)
        if lazy and layer.source.path and Path(layer.source.path).resolve() == path.resolve():
            raise ValueError(f"The layer {layer.name} reads from {path.name}. Choose another name.")


def save_images(
    path: Path, images: Sequence[tuple[Image, str | None]], work: Work
) -> tuple[list[str], list[str]]:
    """Write images, each with its kind, to `path` and to as few files beside it as it takes.

    Returns the files, and a line for each thing that they could not keep.
    """
    planned: dict[Path, Image] = {}
    losses = []
    check_sources([path], (file for image, _ in images for file in image.files))
    for label, members in _groups(images, output_format(path, images[0][0]) == "geotiff"):
        target = _free_name(path, label, planned) if planned else path
        planned[target] = arranging.stack(members, to_save=True) if members[1:] else members[0]
        losses += check_output(target, planned[target], overwrite=target == path)
    for at, (target, image) in enumerate(planned.items()):
        part = work.part(at / len(planned), (at + 1) / len(planned))
        write_image(target, image, overwrite=target == path, work=part)
    return list(map(str, planned)), losses


def _free_name(path: Path, label: str, taken: Any) -> Path:
    start = stem(path)
    names = (
        f"{start}-{label}{f'-{n}' if n > 1 else ''}{path.name[len(start) :]}"
        for n in itertools.count(1)
    )
    return next(one for one in map(path.with_name, names) if not one.exists() and one not in taken)


def _groups(
    images: Sequence[tuple[Image, str | None]], as_bands: bool
) -> list[tuple[str, list[Image]]]:
    """The images that can share a file, with a word for it. Results come first.

    The bands of a GeoTIFF may differ in their nodata, and take in labels that their type holds.
    """
    measured = {image.dtype for image, _ in images if not all(image.calibration.classes or [False])}
    groups: dict[tuple, list[tuple[Image, str | None]]] = {}
    seen: Counter[tuple] = Counter()
    for at, (image, kind) in enumerate(images):
        fits = as_bands and any(np.can_cast(image.dtype, dtype) for dtype in measured)
        key = (
            None if kind in _PICTURES else kind,
            arranging.grid_key(image),
            None if as_bands else repr(image.calibration.nodata),
            at if image.size("S") > 1 else None,
            None if fits or image.dtype in measured else image.dtype,  # labels keep their own type
        )
        # A channel that comes twice, as a layer and its deblurred result do, goes to two files.
        names = tuple(channel.name or at for channel in image.channels)
        seen[key, names] += 1
        groups.setdefault((key, seen[key, names]), []).append((image, kind))
    ordered = sorted(groups.values(), key=lambda group: all(k != "upscaled" for _, k in group))
    return [(group[0][1] or "image", [image for image, _ in group]) for group in ordered]
