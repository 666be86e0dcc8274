"""The fields of a run: the first view, and the options that fold away."""

import itertools
import math
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, LineEdit, SpinBox
from napari.layers import Shapes

from ...methods import METHODS
from ..metadata import MODEL_KEY
from ..snapshot import Snapshot
from . import viewing
from .parts import choice, folded, form, named
from .state import Library, Settings, Target

_DIFFERENCES = [
    ("Added detail", "detail"),
    ("Mismatch with the input", "mismatch"),
    ("Error against a reference", "error"),
]


_DIFFERENCE_SECONDS = 1e-8  # roughly, for an output pixel


class RunForm:
    """Turns its fields into `Settings` and `Target`s."""

    def __init__(self, viewer: Any, library: Library) -> None:
        self._viewer, self._library = viewer, library
        self.layer = choice(
            "Layer",
            "The image to enlarge. Select several in the layer list to run them all.",
            self._images,
        )
        self.scale = SpinBox(
            value=3,
            min=2,
            max=8,
            label="Scale",
            tooltip="2, 3 and 4 are built in; others need a trained model.",
        )
        self.method = choice(
            "Method",
            "The first two are the fastest and the most accurate.",
            [(m.title, name) for name, m in METHODS.items()],
        )
        self.model = choice(
            "Model", "The built-in model, or one that you trained or opened.", self._models
        )
        self.region = choice(
            "Region", "A shapes layer limits the run to its selected or last shape.", self._regions
        )
        self.axes = choice("Axes", "The two axes to enlarge.", self._axes)
        self.noise = LineEdit(
            value="auto",
            label="Noise",
            tooltip="auto, or the noise's standard deviation in the image's units; 0 for none.",
        )
        self.conserve = CheckBox(
            text="Conserve intensity",
            tooltip="Binning the result gives back the input: for photometry and reflectance.",
        )
        self.difference = choice("Difference", "What the difference layer shows.", _DIFFERENCES)
        self.reference = choice(
            "Reference", "A real high-resolution image of the same field.", self._images
        )
        self.first = form(self.layer, self.scale, self.method, self.model)
        self.options = form(
            self.region, self.axes, self.noise, self.conserve, self.difference, self.reference
        )
        self.section = folded("Options", self.options.native)
        self.reference.visible = False
        self.difference.changed.connect(
            lambda kind: setattr(self.reference, "visible", kind == "error")
        )

    def _images(self, _: Any) -> list[tuple[str, Any]]:
        return named(viewing.images(self._viewer))

    def _regions(self, _: Any) -> list[tuple[str, Any]]:
        return [
            ("Whole image", ""),
            *named(layer for layer in self._viewer.layers if isinstance(layer, Shapes)),
        ]

    def _axes(self, _: Any) -> list[tuple[str, Any]]:
        labels = self.layer.value.axis_labels if self.layer.value is not None else ()
        pairs = list(itertools.combinations(range(-len(labels), 0), 2))[:-1]
        return [("Image plane", ""), *((f"{labels[a]} and {labels[b]}", (a, b)) for a, b in pairs)]

    def _models(self, _: Any) -> list[tuple[str, Any]]:
        opened = [layer.metadata for layer in self._viewer.layers if MODEL_KEY in layer.metadata]
        self._library.loaded |= {
            one["path"]: one[MODEL_KEY] for one in opened if one["path"] not in self._library.loaded
        }
        paths = list(dict.fromkeys([*self._library.recent, *(one["path"] for one in opened)]))
        stems = [Path(path).stem for path in paths]
        return [
            ("Built in", ""),
            *((s if stems.count(s) == 1 else p, p) for s, p in zip(stems, paths, strict=True)),
        ]

    def refresh(self) -> None:
        """Follow the viewer's layers and its selection."""
        with self.layer.changed.blocked(), self.model.changed.blocked():
            for box in (self.layer, self.model, self.region, self.reference):
                box.reset_choices()
            if chosen := [
                layer for layer in self.layer.choices if layer in self._viewer.layers.selection
            ]:
                self.layer.value = chosen[0]
        self.axes.reset_choices()

    def layers(self) -> list[Any]:
        """The layers to run on."""
        return viewing.selected(self._viewer, self.layer.value)

    def settings(self) -> Settings:
        """The options as they stand."""
        noise: Any = self.noise.value.strip().lower() or "auto"
        try:
            noise = noise if noise == "auto" else float(noise)
        except ValueError:
            raise ValueError(
                f"The noise is {noise!r}. Give auto, or a number such as 3.5."
            ) from None
        needs_reference = self.difference.value == "error" and self.reference.value is not None
        # The list counts axes back from the plane's last, and an RGB layer has one more after that.
        axes = (
            tuple(axis - self.layer.value.rgb for axis in self.axes.value)
            if self.axes.value
            else None
        )
        reference = Snapshot.of(self.reference.value) if needs_reference else None
        return Settings(
            self.scale.value,
            self.method.value,
            self.model.value or None,
            axes,
            noise,
            self.conserve.value,
            self.difference.value,
            reference,
        )

    def _region(self, layer: Any) -> tuple[slice, ...] | None:
        if self.region.value == "":
            return None
        return viewing.shape_region(self._viewer, layer, self.region.value, self.axes.value or None)

    def targets(self) -> list[Target]:
        """The layers with their regions."""
        return [Target(Snapshot.of(layer), self._region(layer)) for layer in self.layers()]

    def outlook(self, seconds: float | None) -> str:
        """The output's shape and size, and the time it should take at `seconds` an input pixel."""
        scale, pixels, size, layers = self.scale.value, 0, 0, self.layers()
        for layer in layers:
            shape, region = list(viewing.shape_of(layer)), self._region(layer)
            for at, axis in enumerate(self.axes.value or (-2, -1)):
                shape[axis] = scale * (
                    region[at].stop - region[at].start if region else shape[axis]
                )
            colours = layer.data.shape[-1] if getattr(layer, "rgb", False) else 1
            pixels += math.prod(shape) // scale**2
            size += (
                math.prod(shape) * colours * (4 if self.conserve.value else layer.dtype.itemsize)
            )
        amount = f"{size / 1e9:.1f} GB" if size > 1e9 else f"{size / 1e6:.1f} MB"
        count = f"{len(layers)} layers of " if len(layers) > 1 else ""
        duration = _duration(seconds and (seconds + _DIFFERENCE_SECONDS * scale**2) * pixels)
        return f"{count}{' x '.join(map(str, shape))}, {amount}, {duration}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "getting ready..."
    return (
        "under 1 s"
        if seconds < 1
        else f"about {seconds:.0f} s"
        if seconds < 100
        else f"about {seconds / 60:.0f} min"
    )
