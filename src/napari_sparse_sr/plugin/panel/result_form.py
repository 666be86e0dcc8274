"""What can be done with the last run: save it, compare it, and see what it changed."""

from functools import partial
from typing import Any

from magicgui.widgets import Slider
from qtpy.QtWidgets import QApplication, QWidget

from ..metadata import LayerData, origin_of
from ..source import LayerImage
from . import dialogs, viewing
from .calls import Call, script
from .parts import Chooser, column, form, row, set_silently, tick
from .profile import Profile
from .runner import Runner
from .swipe import Swipe
from .worker import actions

_DIFFERENCES = {
    "Added detail": "detail",
    "Mismatch with the input": "mismatch",
    "Error against a reference": "error",
    "None": None,
}
_OF_A_GUIDE = {"What the guide explains": "explained"}


class ResultForm:
    """The part of the panel that appears once there is a result."""

    def __init__(self, parent: QWidget, viewer: Any, runner: Runner) -> None:
        self._viewer, self._runner = viewer, runner
        self.calls: list[Call] = []
        self.results: dict[Any, Any] = {}  # each result layer that is still there, and its Result
        self._second: Any = None  # the difference layer
        self.swipe, self.profile = Swipe(parent, viewer), Profile(parent, viewer)
        self.save_button = runner.button(
            "Save results...", "Write the results to one file, with their calibration.", self.save
        )
        self.copy_button = runner.button(
            "Copy as Python", "Copy the lines that repeat the last run.", self.copy_script
        )
        self.with_sharp = tick("Save the sharp bands too", "They share the results' grid.", True)
        self.compare = tick(
            "Compare", "Bicubic interpolation on the left, the result on the right."
        )
        self.divider = Slider(value=50, min=0, max=100, readout=False, tooltip="Move the line.")
        self.show_profile = tick("Line profile", "Draw a line, and see the values along it.")
        self.channel = Chooser("Look at", "The layer whose difference and profile are shown.")
        self.difference = Chooser("Difference", "What the extra layer shows.", _DIFFERENCES)
        self.reference = Chooser("Reference", "A real, sharper image of the same field.")
        self.native = column(
            row(self.save_button, self.copy_button),
            self.with_sharp,
            row(self.compare, self.divider),
            form(self.channel, self.difference, self.reference),
            self.show_profile,
            self.profile.plot,
        )
        runner.waits(self.compare, self.channel.box, self.difference.box, self.reference.box)
        self.compare.changed.connect(runner.guarded(self._compare))
        self.divider.changed.connect(lambda value: setattr(self.swipe, "share", value / 100))
        self.show_profile.changed.connect(runner.guarded(self._profile))
        self.channel.changed.connect(runner.guarded(self._profile))
        self.channel.changed.connect(runner.guarded(self._follow_channel))
        for chooser in (self.difference, self.reference):
            chooser.changed.connect(runner.guarded(partial(self._make_second, True)))
        self.profile.worker.failed.connect(runner.fail)
        self.follow()

    @property
    def _guide(self) -> list[LayerImage]:
        return self.calls[0].options.get("guide", []) if self.calls else []

    def show(
        self, calls: list[Call], results: list[Any], layers: list[LayerData], *lines: str
    ) -> None:
        """Add a run's layers, then one difference layer, and then say `lines`."""
        self.close_views()
        added = viewing.show_run(self._viewer, layers)
        was_guided, self.calls = bool(self._guide), calls
        self.results = dict(zip(added, results, strict=True))
        for layer in self._viewer.layers:
            if layer.blending == "additive" and layer.unique_id in [
                g.identity for g in self._guide
            ]:
                layer.visible = False
        first = ["explained"] if self._guide and not was_guided else []
        self.difference.offer(_OF_A_GUIDE | _DIFFERENCES if self._guide else _DIFFERENCES, *first)
        self.follow()
        self._runner.say(*lines)
        self._make_second(False)

    def close_views(self) -> None:
        """End the comparison and the profile, which belong to one run."""
        self.compare.value = self.show_profile.value = False

    def follow(self) -> None:
        """Let go of results that have left the viewer."""
        layers = self._viewer.layers
        self.results = {layer: one for layer, one in self.results.items() if layer in layers}
        if not self.results:
            self.calls = []
            self.close_views()
        if self._second is not None and self._second not in layers:
            self._second = None
        if self.profile.line is not None and self.profile.line not in layers:
            self.show_profile.value = False
        shown = [layer for layer in self.results if layer.visible]
        self.channel.offer(viewing.named(list(self.results)), self.channel.value, *shown)
        others = [layer for layer in viewing.images(self._viewer) if layer not in self.results]
        self.reference.offer({"Choose a layer": None} | viewing.named(others))
        self.native.setVisible(bool(self.results))
        self.channel.box.visible = len(self.results) > 1
        self.reference.box.visible = self.difference.value == "error"
        self.divider.enabled = self.compare.value
        self.with_sharp.visible = bool(self._sharp())

    def _second_options(self) -> dict[str, Any]:
        if (kind := self.difference.value) != "error":
            return {} if kind == "detail" else {"difference": kind}
        if self.reference.value is None:
            return {"difference": None}
        return {"difference": kind, "reference": LayerImage(self.reference.value)}

    def _follow_channel(self) -> None:
        self._make_second(self._second is not None and self._second.visible)

    def _make_second(self, visible: bool) -> None:
        """Replace the difference layer. There is one, however many layers were run."""
        self.follow()
        options, layer = self._second_options(), self.channel.value
        kind = options.get("difference", "detail")
        if (
            kind is None
            or layer is None
            or (not visible and all(self.results[layer].job.calibration.classes or [False]))
        ):
            self._set_second(visible, None)
            return
        said = self._runner.status.value

        def show(second: LayerData) -> None:
            self._set_second(visible, second)
            self._runner.say(said)

        arguments = self.results[layer], kind, options.get("reference"), self._guide or None
        self._runner.start(said, show, actions.difference, *arguments)

    def _set_second(self, visible: bool, second: LayerData | None) -> None:
        earlier = self._second
        self._second = viewing.add(self._viewer, [second])[0] if second and self.results else None
        if earlier is not self._second:
            viewing.remove(self._viewer, [earlier])
        if self._second is not None:
            self._second.visible = visible

    def _compare(self) -> None:
        self.divider.enabled = self.compare.value
        if not self.compare.value:
            self.swipe.stop()
            return
        if self._second is not None:
            self._second.visible = False
        set_silently(self.compare, False)  # until there is something to see
        layers, said = list(self.results), self._runner.status.value

        def show(bicubics: list[LayerData]) -> None:
            set_silently(self.compare, True)
            self.divider.enabled = True
            self.swipe.start(layers, bicubics)
            if self.profile.line is not None:
                self._viewer.layers.move(
                    self._viewer.layers.index(self.profile.line), len(self._viewer.layers)
                )
            self._runner.say(said)

        self._runner.start("Interpolating...", show, actions.bicubics, list(self.results.values()))

    def _profile(self) -> None:
        if self.show_profile.value and (layer := self.channel.value) is not None:
            self.profile.start(self.results[layer], layer)
        else:
            self.profile.stop()

    def _sharp(self) -> list[Any]:
        """The other bands on the results' grid: their guide, or a map's, and earlier results."""
        first = next(iter(self.results), None)
        is_map = first is not None and origin_of(first.metadata).calibration.geo  # type: ignore[union-attr]
        if not (self._guide or is_map):
            return []
        guides, found = {one.identity for one in self._guide}, {}
        taken = {viewing.source_of(layer) for layer in self.results}
        for layer in viewing.images(self._viewer):
            band = viewing.source_of(layer) or layer.unique_id
            if band not in taken and (band in guides or viewing.same_grid(layer, first)):
                found[band] = layer  # the latest result for each
        return list(found.values())

    def save(self) -> None:
        """Ask for a file, and write the results to it."""
        sharp = self._sharp() if self.with_sharp.value else []
        first = next(iter(self.results.values()))
        is_map = first.job.calibration.geo is not None
        if path := dialogs.image_to_save(self.native, first.source, is_map, first.label):
            saved = ([LayerImage(layer) for layer in layers] for layers in (self.results, sharp))
            self._runner.start("Saving...", self._runner.say_all, actions.save, path, *saved)

    def copy_script(self) -> None:
        """Put the lines that repeat the last run on the clipboard."""
        clipboard: Any = QApplication.clipboard()
        clipboard.setText(script(self.calls, self._second_options()))
        self._runner.say("Copied. Paste it into napari's console.")
