"""The options that every task has and few runs need. They fold away."""

import itertools
from typing import Any

from magicgui.widgets import LineEdit
from napari.layers import Shapes

from ...api.options import HELP
from . import viewing
from .parts import Chooser, form, tick


class OptionsForm:
    """Region, axes, noise, classes, padding and conserve."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.region = Chooser(
            "Region", "A shapes layer limits the run to its selected or last shape."
        )
        self.axes = Chooser("Axes", "The two axes to enlarge.")
        self.noise = LineEdit(value="auto", label="Noise", tooltip=HELP["noise"][1])
        kinds = {"Decide for each": None, "Intensities": False, "Classes or a mask": True}
        self.classes = Chooser("Values are", HELP["classes"][1], kinds)
        self.nodata = Chooser(
            "Padding is",
            "Regions of zeros, such as a scene's border, where nothing is declared missing.",
            {"Left alone": None, "Data": False},
        )
        self.conserve = tick("Conserve intensity", HELP["conserve"][1])
        self.fields = form(
            self.region, self.axes, self.noise, self.classes, self.nodata, self.conserve
        )

    def follow(self, layers: list[Any]) -> None:
        """List the viewer's shapes, and the first layer's axes."""
        shapes = [layer for layer in self._viewer.layers if isinstance(layer, Shapes)]
        self.region.offer({"Whole image": None} | viewing.named(shapes))
        labels = layers[0].axis_labels if layers else ()
        pairs = list(itertools.combinations(range(-len(labels), 0), 2))[:-1]
        self.axes.offer(
            {"Image plane": None} | {f"{labels[a]} and {labels[b]}": (a, b) for a, b in pairs}
        )

    def options(self, layer: Any, with_region: bool = True) -> dict[str, Any]:
        """The options that are not at their default, for a layer."""
        options: dict[str, Any] = {}
        if (noise := self.noise.value.strip().lower() or "auto") != "auto":
            try:
                options["noise"] = float(noise)
            except ValueError:
                raise ValueError(
                    f"The noise is {noise!r}. Give auto, or a number such as 3.5."
                ) from None
        if self.classes.value is not None:
            options["classes"] = self.classes.value
        if self.nodata.value is not None:
            options["nodata"] = self.nodata.value
        if self.conserve.value:
            options["conserve"] = True
        if axes := self.axes.value:
            # The list counts back from the plane's last axis, and RGB has one more after that.
            options["axes"] = tuple(axis - getattr(layer, "rgb", False) for axis in axes)
        if with_region and self.region.value is not None:
            options["region"] = viewing.shape_region(self._viewer, layer, self.region.value, axes)
        return options
