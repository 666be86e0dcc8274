"""The panel: its layout, and how its forms work together."""

import math
from functools import partial
from typing import Any

import napari
from magicgui.widgets import Container
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QButtonGroup, QFrame, QGridLayout, QPushButton, QScrollArea, QWidget

from ..metadata import KEY, LayerData
from ..source import LayerImage
from . import dialogs, viewing
from .calls import Call
from .inputs import LayerChoice
from .model_form import ModelForm
from .options_form import OptionsForm
from .outlook import Outlook
from .parts import column, folded, form, row, sentence, tell, tick
from .preview import Preview
from .result_form import ResultForm
from .runner import Runner
from .tasks import Deblur, Denoise, Enlarge, Guided, Isotropic, Task
from .train_form import TrainForm
from .watcher import Watcher
from .worker import Worker, actions


class Panel(Container):
    """Enlarges, denoises, deblurs, makes isotropic or sharpens layers, and trains models."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(labels=False)
        # napari's proxy wraps each layer anew, so that no layer would be the one seen before.
        viewer = getattr(viewer, "__wrapped__", viewer)
        self.viewer, self.margins = viewer, (0, 0, 0, 0)
        runner = self.runner = Runner(self.native)
        self.inputs, self.more = LayerChoice(viewer), OptionsForm(viewer)
        self.enlarge, self.deblur = Enlarge(viewer, self._edited), Deblur(viewer, self._edited)
        self.isotropic, self.guided = Isotropic(viewer, self._edited), Guided(viewer, self._edited)
        self.denoise = Denoise(viewer, self._edited)
        self.task: Task = self.enlarge
        self.models = ModelForm(viewer, runner, self._whole_scale, self._model_changed)
        self.training = TrainForm(viewer, runner, self.models, self.layers)
        self.last = ResultForm(self.native, viewer, runner)
        self.outlook, self.advice = Outlook(self.native), sentence()
        self.preview = Preview(self.native, viewer, self._preview_request)
        self.live = tick("Preview", "Show the result for what is on screen, as you pan and slide.")
        self.open_button = runner.button(
            "Open...",
            "Open files with their pixel size and channels. For OME-Zarr, pick its zarr.json.",
            self._ask_to_open,
        )
        self.run_button = runner.button("Run", "Add the result as new layers.", self.run)
        self.check_button = runner.button(
            "Check",
            "Say how much this run changes each channel, and what might do more.",
            self.check,
        )
        self.file_button = runner.button(
            "Run to file...", "Write the result without holding it in memory.", self._ask_to_write
        )
        self.reader = Worker(self.native)
        self._layers: list[Any] = []
        self._read: Any = None
        self._lay_out()
        self._connect()

    def _lay_out(self) -> None:
        tasks = self.enlarge, self.denoise, self.deblur, self.isotropic, self.guided
        self.pages: dict[Task, QPushButton] = {task: QPushButton(task.title) for task in tasks}
        self.train_button = QPushButton("Train...")
        self.train_button.setToolTip("Train a dictionary of this method on your own images.")
        grid, group = QGridLayout(choices := QWidget()), QButtonGroup(self.native)
        grid.setContentsMargins(0, 0, 0, 0)
        for at, (task, button) in enumerate(self.pages.items()):
            grid.addWidget(button, *divmod(at, 2), 1, 1 + (task is tasks[-1]))
            button.setToolTip(task.purpose)
            button.clicked.connect(partial(self._clicked, task))
        for button in (*self.pages.values(), self.train_button):
            button.setCheckable(True)
            group.addButton(button)
        files = row(self.models.load_button, self.models.save_button)
        files.native.layout().insertWidget(0, self.train_button)
        self._running = column(
            self.outlook.label, row(self.run_button, self.check_button, self.live)
        )
        self.section = folded("More options", self.more.fields.native, self.file_button.native)
        self._after = column(self.last, self.section)
        content: Any = column(
            self.open_button,
            form(self.inputs.chooser),
            self.advice,
            choices,
            *tasks,
            self.training,
            self.models.fields,
            files,
            self.models.score,
            self._running,
            self.training.buttons,
            self.runner.progress,
            self.runner.status,
            self.training.outcome,
            self._after,
        )
        content.layout().setContentsMargins(4, 4, 4, 4)
        content.layout().addStretch()
        self.scroll = QScrollArea()
        self.scroll.setWidgetResizable(True)
        self.scroll.setFrameShape(QFrame.Shape.NoFrame)
        self.scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroll.setWidget(content)
        self.scroll.setMinimumWidth(330)
        self.native.layout().addWidget(self.scroll)
        self.pages[self.task].setChecked(True)
        self._show_page()

    def _connect(self) -> None:
        self.train_button.clicked.connect(self._show_page)
        self.live.changed.connect(self.preview.enable)
        for plot in (self.last.profile.plot, self.training.plot):
            plot.appeared.connect(partial(self._scroll_to, plot))
        self.preview.worker.progressed.connect(self.outlook.show_progress)
        for worker in (self.preview.worker, self.reader):
            worker.failed.connect(self.runner.fail)
        for field in (self.inputs.chooser, self.models.method, self.more.fields):
            field.changed.connect(lambda *_: self._refresh())
        self._watcher = Watcher(self.native, self.viewer.layers, self._layers_changed, self._closed)

    def _scroll_to(self, widget: QWidget) -> None:
        timer = QTimer(widget)  # it must wait until the layout has made room
        timer.timeout.connect(partial(self.scroll.ensureWidgetVisible, widget, 0, widget.height()))
        timer.timeout.connect(timer.deleteLater)
        timer.start(50)

    def _closed(self) -> None:
        self.runner.worker.cancel()
        self.outlook.stop()
        self.live.value = False
        self.last.close_views()

    def _clicked(self, task: Task, *_: Any) -> None:
        self.task = task
        self.runner.say()
        self._show_page()
        task.adopt(None)
        self._edited()

    def _show_page(self, *_: Any) -> None:
        training = self.train_button.isChecked()
        for task in self.pages:
            task.native.setVisible(task is self.task and not training)
        for widget in (self.training.native, self.training.buttons.native, self.training.outcome):
            widget.setVisible(training)
        for widget in (self._running, self._after):
            widget.setVisible(not training)

    def _edited(self) -> None:
        if (model := self.models.model) is not None and not self.task.suits(model):
            self.models.drop()
        else:
            self.task.adopt(model)
            self._refresh()

    def _model_changed(self, model: Any) -> None:
        """Turn to the task that a model is for, with every task that it could serve set for it."""
        if model is not None:
            lateral = [self.enlarge, self.deblur][:: -1 if model.is_restoration else 1]
            suited: list[Task] = [self.denoise] if self.denoise.suits(model) else []
            suited += [self.isotropic] if isinstance(model.scale, tuple) else lateral
            for task in suited:
                task.adopt(model)
            self.task = suited[0]
            if not self.train_button.isChecked():
                self.pages[self.task].setChecked(True)
                self._show_page()
        self.task.adopt(model)
        self._refresh()

    def _whole_scale(self) -> int:
        return math.ceil(self.enlarge.scale.value)

    def _layers_changed(self, inserted: list[Any]) -> None:
        self.inputs.follow()
        self.last.follow()
        self.models.follow(inserted)
        self._refresh()

    def _refresh(self) -> None:
        """Bring the forms in line with the layers and with each other."""
        self._layers = self.task.follow(self.inputs.chosen)
        self.inputs.show(self._layers, list(self.last.results))
        self.more.follow(self._layers)
        self.training.follow()
        sources = [LayerImage(layer) for layer in self._layers]
        if (read := [source.key for source in sources]) != self._read:
            self._read = read
            tell(self.advice)
            self.reader.cancel()
            if sources:
                self.reader.start(partial(self._fill, sources[0]), actions.read_images, sources)
        if not self.reader.busy:
            self.outlook.follow(self.calls, None if self.models.path else self.task.blur)

    def _fill(self, first: LayerImage, known: dict[str, Any]) -> None:
        for task in self.pages:
            task.fill(first.image, known)
        self.training.blur.fill(first.image)
        tell(self.advice, known["z_advice"])
        self._edited()

    def layers(self) -> list[Any]:
        """The layers that a run would take."""
        if not (layers := [layer for layer in self._layers if layer in self.viewer.layers]):
            raise ValueError("There is no image. Open one, or try File > Open Sample.")
        return layers

    def calls(self, with_region: bool = True) -> list[Call]:
        """What Run would do."""
        layers = self.layers()
        calls: dict[str, Call] = {}
        shared = self.task.options(self.models.path is not None) | self.models.options()
        for layer in layers:
            options = shared | self.more.options(layer, with_region)
            calls.setdefault(repr(options), Call([], options)).layers.append(LayerImage(layer))
        return list(calls.values())

    def _preview_request(self) -> tuple[list[Call], float]:
        return self.calls(with_region=False), self.outlook.preview_speed

    def run(self) -> None:
        """Do the task on the chosen layers."""
        self._layers_changed([])
        calls = self.calls()
        self.live.value = False
        self.runner.start("Starting...", self._finished, actions.run, calls)

    def _finished(self, outcome: tuple[list[Call], list[Any], list[LayerData], list[str]]) -> None:
        calls, results, layers, notes = outcome
        present = {layer.unique_id for layer in self.viewer.layers}
        kept = [at for at, one in enumerate(layers) if one[1]["metadata"][KEY].source in present]
        if not kept:
            self.runner.say("The layer was removed, so nothing was added.")
            return
        added = layers[kept[0]][1]["name"] if len(kept) == 1 else f"{len(kept)} layers"
        said = f"Added {added}. Save results keeps the pixel size; napari's plain .tif does not."
        self.last.show(
            calls, [results[at] for at in kept], [layers[at] for at in kept], said, *notes
        )
        self.inputs.keep()

    def check(self) -> None:
        """Describe what Run does to each channel, and advise."""
        calls = self.calls()
        keys = [[call.key for call in some] for some in (calls, self.last.calls)]
        whole = len(self.last.results) == sum(len(call.layers) for call in calls)
        results = list(self.last.results.values()) if whole and keys[0] == keys[1] else None
        self.runner.start("Checking...", self.runner.say_all, actions.check, calls, results)

    def _ask_to_write(self) -> None:
        calls = self.calls()
        first = calls[0].layers[0]
        is_map = first.image.calibration.geo is not None
        if path := dialogs.image_to_save(self.native, first, is_map, "enlarged"):
            self.runner.start("Writing...", self.runner.say_all, actions.run_to_file, calls, path)

    def _ask_to_open(self) -> None:
        if paths := dialogs.images_to_open(self.native):
            self.open(paths)

    def open(self, paths: list[str], series: int | None = None) -> None:
        """Open files with their calibration, and select their layers."""
        self.runner.start(
            "Opening...", partial(self._opened, paths), actions.open_files, paths, series
        )

    def _opened(self, paths: list[str], found: list[Any]) -> None:
        self.runner.say()
        if not isinstance(found[0], str):
            viewing.select(self.viewer, viewing.add(self.viewer, found))
            self.viewer.reset_view()
            self._layers_changed([])
        elif (series := dialogs.series_to_open(self.native, found)) is not None:
            self.open(paths, series)
