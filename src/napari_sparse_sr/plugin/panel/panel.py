"""The panel: what its buttons do."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import napari
from magicgui.widgets import Container
from qtpy.QtWidgets import QApplication

from ...core.work import Progress
from ...methods import METHODS
from ..metadata import KEY, MODEL_KEY, LayerData
from ..snapshot import Snapshot
from . import viewing
from .controls import Controls
from .parts import show_picture
from .preview import Preview
from .run_form import RunForm
from .state import Library, Settings, Target
from .tasks import Worker, collector_paused, explain
from .train_form import TrainForm
from .watcher import Watcher


class Panel(Container):
    """Enlarges the selected layers, and trains and checks models."""

    @collector_paused()
    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(labels=False)
        self.viewer, self.library = viewer, Library()
        self.form, self.training = RunForm(viewer, self.library), TrainForm(viewer)
        self.worker, self._warmer, self._measurer = (Worker(self.native) for _ in range(3))
        self.preview = Preview(self.native, viewer, self.library, self._preview_request)
        self._speeds: dict[tuple, float] = {}
        self._last: tuple[Settings, list[Target]] | None = None
        self._results: list[Any] = []
        self._measured: Any = None
        self.controls = Controls(self.form, self.training)
        self.status, self.margins = self.controls.status, (0, 0, 0, 0)
        self.native.layout().addWidget(self.controls.scroll)
        self._connect()
        self.form.refresh()
        self._enable()

    def _connect(self) -> None:
        self.worker.progressed.connect(self._progressed)
        self.worker.ended.connect(self._enable)
        for worker in (self.worker, self.preview.worker, self._warmer):
            worker.failed.connect(self._failed)
        for text, button in self.controls.buttons.items():
            button.changed.connect(partial(self._clicked, text))
        self.controls.live.changed.connect(self.preview.enable)
        self.form.layer.changed.connect(lambda layer: viewing.reselect(self.viewer, [layer]))
        self.form.model.changed.connect(lambda path: self.load_model(path) if path else None)
        for box in (self.form.scale, self.form.method):
            box.changed.connect(self._drop_unsuited_model)
        for container in (self.form.first, self.form.options):
            container.changed.connect(self._refresh)
        self._watcher = Watcher(self.native, self.viewer.layers, self._layers_changed, self._closed)

    def _clicked(self, text: str, *_: Any) -> None:
        actions: dict[str, Callable[..., None]] = {
            "Open calibrated...": self.open_calibrated,
            "Load model...": self.load_model,
            "Save model...": self.save_model,
            "Run": self.run,
            "Cancel": self.cancel,
            "Show bicubic": self.flip,
            "Check": self.check,
            "Run to file...": self.run_to_file,
            "Copy as Python": self.copy_script,
            "Train": self.train,
        }
        try:
            if (arguments := self.controls.ask(text)) is not None:
                actions[text](*arguments)
        except Exception as error:
            self._failed(explain(error))

    def _closed(self) -> None:
        self.worker.cancel()
        self.controls.live.value = False

    def _failed(self, message: str) -> None:
        self.status.value = f"Error: {message}"

    def _start(self, text: str, then: Callable[[Any], Any], action: str, *arguments: Any) -> None:
        self.status.value, self.controls.bar.value = text, 0
        self.worker.start(then, action, *arguments)
        self._enable()

    def _progressed(self, progress: Progress) -> None:
        self.controls.bar.value = min(round(1000 * progress.fraction), 1000)
        if progress.error is not None:
            self.training.plot.add(progress.fraction, progress.error)

    def _enable(self) -> None:
        self.controls.enable(self.worker.busy, self._last is not None)
        self.form.model.enabled = not self.worker.busy

    def _refresh(self) -> None:
        self.form.refresh()
        self.training.refresh(self.form.method.value)
        self._enable()
        self._results = [layer for layer in self._results if layer in self.viewer.layers]
        settings = Settings(
            self.form.scale.value, self.form.method.value, self.form.model.value or None
        )
        key = settings.scale, settings.method, settings.model
        if key not in self._speeds and (settings.model or settings.scale <= 4):
            self._speeds = {known: speed for known, speed in self._speeds.items() if speed} | {
                key: 0
            }
            self._warmer.start(partial(self._warmed, key), "warm_up", settings, self.library)
        self.controls.outlook.value = ""
        with suppress(ValueError, IndexError):
            self.controls.outlook.value = (
                self.form.outlook(self._speeds[key] or None)
                if key in self._speeds
                else "Train or load a model for this scale."
            )
        if (layer := self.form.layer.value) is not None and layer.unique_id != self._measured:
            self._measured = layer.unique_id
            self._measurer.start(self._set_pixel_size, "pixel_size", Snapshot.of(layer))

    def _layers_changed(self, inserted: list[Any]) -> None:
        """Follow the viewer. A model that was just opened as a layer becomes the chosen one."""
        self._refresh()
        for layer in inserted:
            if MODEL_KEY in layer.metadata:
                self._use_model((layer.metadata["path"], layer.metadata[MODEL_KEY]))

    def _warmed(self, key: tuple, seconds: float) -> None:
        self._speeds[key] = seconds
        self._refresh()

    def _set_pixel_size(self, size: float | None) -> None:
        if size is not None and self.training.pixel.min <= size <= self.training.pixel.max:
            self.training.pixel.value = size

    def _preview_request(self) -> tuple[list[Any], Settings, float]:
        settings = self.form.settings()
        return (
            self.form.layers(),
            settings,
            self._speeds.get((settings.scale, settings.method, settings.model)) or 1e-6,
        )

    def _drop_unsuited_model(self) -> None:
        model = self.library.loaded.get(self.form.model.value)
        wanted = self.form.scale.value, METHODS[self.form.method.value].dictionary
        if model is not None and (model.scale, METHODS[model.method].dictionary) != wanted:
            self.form.model.value = ""
            self.status.value = (
                "The chosen model has another scale or method, so the built-in one is used."
            )

    def run(self) -> None:
        """Enlarge the selected layers."""
        settings, targets = self.form.settings(), self.form.targets()
        self.controls.live.value = False
        self._start(
            "Enlarging...",
            partial(self._finished, settings, targets),
            "run",
            targets,
            settings,
            self.library,
        )

    def _finished(
        self, settings: Settings, targets: list[Target], results: list[LayerData]
    ) -> None:
        present = {layer.unique_id for layer in self.viewer.layers}
        results = [result for result in results if result[1]["metadata"][KEY]["source"] in present]
        if not results:
            self.status.value = "The layer was removed, so nothing was added."
            return
        self._results = viewing.show_run(self.viewer, results)
        self._last = settings, targets
        self.controls.buttons["Show bicubic"].text = "Show bicubic"
        names = [meta["name"] for _, meta, _ in results[::2]]
        self.status.value = (
            f"Added {names[0] if len(names) == 1 else f'{len(names)} enlarged layers'}."
        )
        self._enable()

    def cancel(self) -> None:
        """Stop what is running."""
        self.worker.cancel()
        self.status.value = "Cancelled."

    def check(self) -> None:
        """Score the chosen model on the selected layers."""
        layers = [Snapshot.of(layer) for layer in self.form.layers()]
        self._start(
            "Checking...",
            partial(setattr, self.status, "value"),
            "check",
            layers,
            self.form.settings(),
            self.library,
        )

    def flip(self) -> None:
        """Show bicubic in place of the last result, or the result again."""
        assert self._last is not None
        if any(viewing.kind_of(layer) == "bicubic" for layer in self._results):
            self._flipped([])
        else:
            self._start(
                "", self._flipped, "enlarge", "bicubic", self._last[1], self._last[0], self.library
            )

    def _flipped(self, results: list[LayerData]) -> None:
        shown = {layer.metadata[KEY]["source"] for layer in self._results}
        if wanted := [one for one in results if one[1]["metadata"][KEY]["source"] in shown]:
            self._results += viewing.add_results(self.viewer, wanted)
        switch = self.controls.buttons["Show bicubic"]
        bicubic = switch.text == "Show bicubic"
        for layer in self._results:
            layer.visible = (viewing.kind_of(layer) == "bicubic") == bicubic
        switch.text = "Show result" if bicubic else "Show bicubic"

    def copy_script(self) -> None:
        """Put the lines that repeat the last run on the clipboard."""
        assert self._last is not None
        clipboard: Any = QApplication.clipboard()
        clipboard.setText(self._last[0].script(self._last[1]))
        self.status.value = "Copied. Paste it into napari's console."

    def train(self) -> None:
        """Train a model, and choose it."""
        request = self.training.request(
            self.form.scale.value, self.form.method.value, self.form.layers
        )
        self.training.clear()
        self._start("Training...", self._trained, "train", request, self.library)

    def _trained(self, result: tuple) -> None:
        path, model, atoms = result
        self._use_model((path, model))
        self.training.score.value = f"On regions held out of training: {model.report}"
        self.status.value = "Trained. Run now uses the new model."
        show_picture(self.training.atoms, atoms)

    def load_model(self, path: str) -> None:
        """Choose a model file."""
        self._start("Loading...", self._use_model, "load_model", path, self.library)

    def _use_model(self, found: tuple[str, Any]) -> None:
        path, model = found
        self.library.add(path, model)
        form = self.form
        with (
            form.model.changed.blocked(),
            form.scale.changed.blocked(),
            form.method.changed.blocked(),
        ):
            form.model.reset_choices()
            form.model.value, form.scale.value, form.method.value = path, model.scale, model.method
        self.status.value = f"Using {form.model.current_choice}."
        self._refresh()

    def save_model(self, path: str) -> None:
        """Save the chosen model."""
        self._start(
            "Saving...", self._use_model, "save_model", self.form.settings(), self.library, path
        )

    def open_calibrated(self, path: str) -> None:
        """Open a file with its calibration, and select its layers."""
        self._start(
            "Opening...",
            self._opened,
            "open_calibrated",
            path.removesuffix("zarr.json").removesuffix(".zattrs"),
        )

    def _opened(self, layers: list[LayerData]) -> None:
        viewing.reselect(
            self.viewer, [self.viewer.add_image(data, **meta) for data, meta, _ in layers]
        )
        self.viewer.reset_view()
        self.status.value = ""

    def run_to_file(self, path: str) -> None:
        """Enlarge the selected layers straight into a file."""
        settings, targets = self.form.settings(), self.form.targets()
        self._start(
            "Writing...",
            lambda paths: setattr(self.status, "value", f"Wrote {', '.join(paths)}."),
            "run_to_file",
            targets,
            settings,
            self.library,
            path,
        )
