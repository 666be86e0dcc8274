"""The fields of a training run, and how it goes."""

from collections.abc import Callable
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit, LineEdit, SpinBox
from qtpy.QtWidgets import QLabel

from ...api.choices import Optics
from ...api.options import HELP
from ...core.work import Progress
from ..source import LayerImage
from . import viewing
from .blur_form import BlurForm
from .model_form import ModelForm
from .parameter_forms import ParameterForms
from .parts import Chooser, column, folded, form, number, row, tick
from .plots import Plot, show_picture
from .runner import Runner
from .worker import actions


class TrainForm:
    """Trains a model of the chosen method, and makes it the chosen model."""

    def __init__(
        self, viewer: Any, runner: Runner, models: ModelForm, layers: Callable[[], list[Any]]
    ) -> None:
        self._viewer, self._runner, self._models, self._layers = viewer, runner, models, layers
        self.data = Chooser(
            "Learn from",
            "Sharp examples teach best. With only the layer, adapt the built-in model.",
            {
                "The layers above": self._from_layers,
                "A folder": self._from_folder,
                "The layer (adapt)": self._adapting,
                "The layer and a pair": self._from_pair,
                "The stack, for z": self._for_z,
            },
        )
        self.folder = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY, label="Folder", tooltip="Each image is sampled."
        )
        self.folder.choose_btn.text = "Choose"
        self.sharp = Chooser("Sharper pair", "The same field, with Scale times as many pixels.")
        self.scale = SpinBox(label="Scale", tooltip="The scale it is for.", min=1, max=8, value=3)
        self.name = LineEdit(label="Name", tooltip="What the list of models will call it.")
        self.name.native.setPlaceholderText("after what it learns from")
        ways = BlurForm.from_settings, BlurForm.from_mtf, BlurForm.stated, BlurForm.stated_in_z
        self.blur = BlurForm(viewer, BlurForm.none, *ways, BlurForm.from_psf)
        self.sampling = Chooser(
            "Sampling",
            "A sensor averages over its pixel. The papers shrink by bicubic interpolation.",
            {"Sensor pixel": "area", "Points (confocal z)": "point", "Bicubic (papers)": "bicubic"},
        )
        self.denoise = tick("Learn to remove noise", HELP["denoise"][1])
        self.measure = tick("Take the noise from the images", "Untick to state it.", True)
        self.noise = number("Read noise", "Standard deviation, in the images' units.", 0, 0, 1e6)
        self.shot = number("Shot noise", "Variance added by each count: the gain.", 0, 0, 1e6)
        self.seed = SpinBox(label="Seed", tooltip="The same seed gives the same model.")
        self.parameters = ParameterForms()
        self.rare = folded(
            "Noise and seed",
            form(self.denoise, self.measure, self.noise, self.shot, self.seed).native,
        )
        self.native = column(
            form(self.data, self.folder, self.sharp, self.scale, self.name),
            self.blur,
            form(self.sampling),
            self.rare,
        )
        self.start_button = runner.button("Start training", "Train, and use the model.", self.train)
        self.score_button = runner.button(
            "Score", "Shrink each sharp layer, restore it with the model, and compare.", self.score
        )
        self.plot, self.atoms = Plot(90), QLabel()
        self.buttons = row(self.start_button, self.score_button)
        self.outcome = column(self.plot, self.atoms, self.parameters.section)
        self._errors: dict[float, float] | None = None  # while it trains
        self._trained: str | None = None
        runner.worker.progressed.connect(self._progressed)
        for field in (self.data, self.measure):
            field.changed.connect(self._show_relevant)
        self._show_relevant()
        self.atoms.hide()

    def _show_relevant(self) -> None:
        self.folder.visible = self.data.value == self._from_folder
        self.sharp.box.visible = self.data.value == self._from_pair
        self.scale.max = 12 if self.data.value == self._for_z else 8
        self.noise.visible = not self.measure.value

    def follow(self) -> None:
        """Follow the viewer's layers, the method and the model, whose pictures go when it goes."""
        self.sharp.offer(viewing.named(viewing.images(self._viewer)))
        self.blur.follow()
        self.parameters.follow(self._models.method.value)
        if not self._runner.worker.busy and (
            not self._trained or self._trained != self._models.path
        ):
            self._clear()

    def _clear(self) -> None:
        self._errors = self._trained = None
        self.plot.draw([], {})
        self.atoms.hide()

    def _from_layers(self) -> dict[str, Any]:
        return {"images": [LayerImage(layer) for layer in self._layers()]}

    def _from_folder(self) -> dict[str, Any]:
        if not self.folder.line_edit.value.strip():
            raise ValueError("There is no folder. Choose one with sharp images.")
        return {"images": self.folder.value}

    def _adapting(self) -> dict[str, Any]:
        return self._from_layers() | {"adapt": True}

    def _from_pair(self) -> dict[str, Any]:
        coarse = [layer for layer in self._layers() if layer is not self.sharp.value]
        if len(coarse) != 1:
            raise ValueError(
                "A pair is two layers. Choose the coarse one above, and a sharper one."
            )
        return {"low_resolution": [LayerImage(coarse[0])], "images": [LayerImage(self.sharp.value)]}

    def _for_z(self) -> dict[str, Any]:
        return self._from_layers() | {"scale": (self.scale.value, 1, 1)}

    def train(self) -> None:
        """Train a model, and choose it."""
        method = self._models.method.value
        arguments = {"scale": self.scale.value, "method": method, "seed": self.seed.value}
        arguments |= self.data.value() | ({"denoise": True} if self.denoise.value else {})
        if "adapt" not in arguments:
            arguments |= self.parameters.edited(method)
        recording = {"sampling": self.sampling.value, "shot_noise": self.shot.value}
        recording["noise"] = None if self.measure.value else self.noise.value
        examples = arguments["images"]
        name = self.name.value.strip() or (
            f"{(examples[0] if isinstance(examples, list) else examples).name} "
            f"{'z' if isinstance(arguments['scale'], tuple) else 'x'}{self.scale.value} {method}"
        )
        blur = self.blur.optics() or Optics()
        target = LayerImage(self._layers()[0]) if isinstance(blur, LayerImage) else None
        self._clear()
        self._errors = {}
        self._runner.start(
            "Training...",
            self._done,
            actions.train,
            arguments,
            (blur, target, recording),
            name,
            self._models.library,
        )

    def _progressed(self, progress: Progress) -> None:
        if self._errors is not None and progress.error is not None:
            self._errors[progress.fraction] = progress.error
            self.plot.draw(list(self._errors), {"error in training": list(self._errors.values())})

    def _done(self, result: tuple) -> None:
        self._trained, model, atoms = result
        self._errors = None
        self._models.use(self._trained, model)
        show_picture(self.atoms, atoms)
        self._runner.say("The new model is chosen. Pick a task above, and press Run.")

    def score(self) -> None:
        """Score the chosen model on the layers, which must be sharp."""
        options = self._models.options()
        if "model" not in options:
            options["scale"] = self.scale.value
        layers = self._from_layers()["images"]
        self._runner.start("Scoring...", self._runner.say_all, actions.score, layers, options)
