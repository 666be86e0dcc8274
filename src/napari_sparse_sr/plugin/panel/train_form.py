"""The fields of a training run: its data, optics and method parameters."""

from typing import Any

import numpy as np
from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, FileEdit, SpinBox, Widget
from qtpy.QtWidgets import QLabel

from ...imaging.optics import Optics
from ..snapshot import Snapshot
from . import viewing
from .parameter_forms import ParameterForms
from .parts import ErrorPlot, button, choice, folded, form, named, number, sentence
from .state import Training

_DATA = [
    ("Selected layers", "layers"),
    ("A folder", "folder"),
    ("Layer (adapt built-in)", "adapt"),
    ("Layer and sharper pair", "pairs"),
]
_BLURS = [
    ("None", "none"),
    ("Microscope", "microscope"),
    ("Sensor MTF", "mtf"),
    ("Gaussian", "gaussian"),
    ("Measured PSF", "psf"),
]


class TrainForm:
    """Turns its fields into a `Training`, and shows how that goes."""

    def __init__(self, viewer: Any) -> None:
        def layers(_: Any) -> list[tuple[str, Any]]:
            return named(viewing.images(viewer))

        self.data = choice(
            "Learn from",
            "Sharp examples teach best. With only the layer, adapt the built-in model.",
            _DATA,
        )
        self.folder = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            label="Folder",
            tooltip="Every image in it is sampled.",
        )
        self.folder.choose_btn.text = "Choose"
        self.sharp = choice(
            "Sharper pair", "The same field, recorded with `scale` times as many pixels.", layers
        )
        self.seed = SpinBox(label="Seed", tooltip="The same seed gives the same model.")
        self.blur = choice("Blur", "What you know of the instrument's blur.", _BLURS)
        self.aperture = number("NA", "The objective's numerical aperture.", 1.4, 0.01, 2, 2)
        self.wavelength = number("Light (nm)", "The emission wavelength.", 520, 1, 20_000, 0)
        self.pixel = number(
            "Pixel (µm)",
            "The pixel's size at the sample; it starts from the layer's.",
            0.13,
            1e-4,
            1e4,
            4,
        )
        self.mtf = number(
            "MTF", "The whole system's contrast at the Nyquist frequency.", 0.25, 0.001, 0.636
        )
        self.sigma = number(
            "Sigma (px)", "The blur's standard deviation, in recorded pixels.", 0.6, 0, 8, 2
        )
        self.psf = choice(
            "PSF layer", "A 2-D image of a point, at the enlarged pixel size.", layers
        )
        self.sampling = choice(
            "Sampling",
            "A sensor averages over its pixel; the papers shrink by bicubic.",
            [("Sensor pixel", "area"), ("Bicubic (the papers)", "bicubic")],
        )
        self.measure = CheckBox(
            text="Take the noise from the images",
            value=True,
            tooltip="Untick to state the read noise.",
        )
        self.noise = number(
            "Read noise", "Standard deviation, in the training images' units.", 0, 0, 1e6
        )
        self.shot = number(
            "Shot noise", "Variance added by each count: the camera's gain.", 0, 0, 1e6
        )
        self._blur_fields: dict[str, list[Widget]] = {
            "microscope": [self.aperture, self.wavelength, self.pixel],
            "mtf": [self.mtf],
            "gaussian": [self.sigma],
            "psf": [self.psf],
        }
        self.start = button("Train", "Train a model of the chosen method and scale.")
        self.plot, self.atoms, self.score = ErrorPlot(), QLabel(), sentence()
        self.parameters = ParameterForms()
        self._source = form(self.data, self.folder, self.sharp, self.seed)
        blurs = [widget for widgets in self._blur_fields.values() for widget in widgets]
        self._optics = form(self.blur, *blurs, self.sampling, self.measure, self.noise, self.shot)
        self.sections = [
            folded(
                "Training",
                self._source.native,
                self.start.native,
                self.plot,
                self.score.native,
                self.atoms,
            ),
            folded("Optics, for training", self._optics.native),
            self.parameters.section,
        ]
        for box in (self.data, self.blur, self.measure):
            box.changed.connect(self._show_relevant)
        self._show_relevant()
        self.clear()

    def _show_relevant(self) -> None:
        self.folder.visible = self.data.value == "folder"
        self.sharp.visible = self.data.value == "pairs"
        self.noise.visible = not self.measure.value
        for name, widgets in self._blur_fields.items():
            for widget in widgets:
                widget.visible = name == self.blur.value

    def refresh(self, method: str) -> None:
        """Follow the viewer's layers and the chosen method."""
        self.sharp.reset_choices()
        self.psf.reset_choices()
        self.parameters.follow(method)

    def clear(self) -> None:
        """Forget the last run."""
        self.plot.points.clear()
        self.score.value = ""
        self.plot.setVisible(False)
        self.atoms.setVisible(False)

    def optics(self) -> Optics:
        """The optics as they stand."""
        rest: dict[str, Any] = {"sampling": self.sampling.value, "shot_noise": self.shot.value}
        rest["noise"] = None if self.measure.value else self.noise.value
        if self.blur.value == "microscope":
            return Optics.from_microscope(
                self.aperture.value, self.wavelength.value / 1000, self.pixel.value, **rest
            )
        if self.blur.value == "mtf":
            return Optics.from_mtf(self.mtf.value, **rest)
        if self.blur.value == "psf":
            return Optics(psf=np.asarray(Snapshot.of(self.psf.value).data), **rest)
        return Optics(psf_sigma=self.sigma.value if self.blur.value == "gaussian" else 0, **rest)

    def request(self, scale: int, method: str, layers: Any) -> Training:
        """What to train; `layers()` gives the selected layers."""
        adapt = self.data.value == "adapt"
        chosen: dict[str, Any]
        if self.data.value == "folder":
            if not self.folder.line_edit.value.strip():
                raise ValueError("There is no folder. Choose one with sharp images.")
            chosen = {"folder": self.folder.value}
        elif self.data.value == "pairs":
            chosen = {
                "low_resolution": [Snapshot.of(layers()[0])],
                "layers": [Snapshot.of(self.sharp.value)],
            }
        else:
            chosen = {"layers": [Snapshot.of(layer) for layer in layers()]}
        parameters = {} if adapt else self.parameters.of(method).asdict()
        return Training(
            scale,
            method,
            self.optics(),
            adapt=adapt,
            seed=self.seed.value,
            parameters=parameters,
            **chosen,
        )
