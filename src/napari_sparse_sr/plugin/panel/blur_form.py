"""The fields that say what an instrument's blur is."""

from collections.abc import Callable
from typing import Any

from ...api.choices import MAX_PSF_SIGMA, Optics
from ...core.image import Image
from ...core.units import metres
from ..source import LayerImage
from . import viewing
from .calls import Spots
from .parts import Chooser, column, form, number, sentence, set_silently, tick

Way = Callable[["BlurForm"], Any]  # gives the `optics` option from the fields


class BlurForm:
    """A choice among the ways to know a blur, with only that way's fields."""

    def __init__(self, viewer: Any, *ways: Way, label: str = "Blur") -> None:
        self._viewer = viewer
        self.way = Chooser(label, "How the blur is known.", {_TITLES[way]: way for way in ways})
        self.beads = Chooser("Spots in", "Beads or isolated puncta, recorded as the image was.")
        self.psf = Chooser("PSF layer", "The image of one bead. Its own pixel size is used.")
        self.aperture = number("Aperture", "The objective's NA.", 1.4, 0.01, 2, 2, 0.05)
        self.wavelength = number("Light (nm)", "The emission wavelength.", 520, 1, 20_000, 0, 10)
        self.pixel = number("Pixel (µm)", "A pixel's size at the sample.", 0.13, 1e-4, 1e4, 4, 0.01)
        self.confocal = tick("Confocal", "With a pinhole of one Airy unit.")
        self.mtf = number(
            "MTF", "The system's contrast at the Nyquist frequency.", 0.25, 0.001, 0.636, 3, 0.01
        )
        self.sigma = number(
            "Sigma (px)", "The blur's standard deviation, in pixels.", 1, 0, MAX_PSF_SIGMA, 2, 0.1
        )
        self.axial_sigma = number(
            "Sigma (slices)",
            "The blur's standard deviation along z.",
            0.5,
            0,
            MAX_PSF_SIGMA,
            2,
            0.1,
        )
        self._own: dict[Way, list[Any]] = {
            BlurForm.on_spots: [self.beads.box],
            BlurForm.from_psf: [self.psf.box],
            BlurForm.from_settings: [self.aperture, self.wavelength, self.pixel, self.confocal],
            BlurForm.from_mtf: [self.mtf],
            BlurForm.stated: [self.sigma],
            BlurForm.stated_in_z: [self.axial_sigma],
        }
        self.fields = form(self.way, *(one for way in ways for one in self._own.get(way, ())))
        self.found = sentence()
        self.native = column(self.fields, self.found)
        self._chosen_by_user = False
        self.way.changed.connect(self._way_changed)
        self._show_own_fields()

    def _way_changed(self) -> None:
        self._chosen_by_user = True
        self._show_own_fields()

    def _show_own_fields(self) -> None:
        for way in self.way.entries.values():
            for widget in self._own.get(way, ()):
                widget.visible = way is self.way.value

    def follow(self) -> None:
        """List the viewer's layers."""
        layers = viewing.named(viewing.images(self._viewer))
        self.beads.offer({"Each layer itself": None} | layers)
        self.psf.offer(layers, *self._likely_psf(list(layers.values())))

    def _likely_psf(self, layers: list[Any]) -> list[Any]:
        """The smallest layer, until the user has this field before them."""
        if self.way.value is BlurForm.from_psf and self.psf.value in layers:
            return []
        return sorted(layers, key=lambda layer: viewing.shape_of(layer)[-1])

    def fill(self, image: Image, suited: Way | None = None) -> None:
        """Start from what an image says, and from the `suited` way unless the user chose one."""
        across, channel = image.calibration.axis("X"), image.channels[0]
        for field, value in (
            (self.pixel, abs(across.step) * (metres(across.unit) or 0) * 1e6),
            (self.aperture, image.calibration.objective.na),
            (self.wavelength, channel.emission),
        ):
            if value and field.min <= value <= field.max:
                set_silently(field, value)
        if channel.modality:
            set_silently(self.confocal, "confocal" in channel.modality.lower())
        if suited is not None and not self._chosen_by_user:
            set_silently(self.way, suited)
            self._show_own_fields()

    def optics(self) -> Any:
        """The `optics` option as the fields stand."""
        return self.way.value(self)

    def none(self) -> None:
        """The choice to undo no blur."""

    def from_file(self) -> str:
        """The choice to take the blur from the file's objective, wavelengths and pixel size."""
        return "file"

    def on_spots(self) -> Spots:
        """The choice to measure the blur on beads or puncta."""
        return Spots(None if self.beads.value is None else LayerImage(self.beads.value))

    def from_psf(self) -> LayerImage:
        """The choice to take the blur from the image of one bead."""
        if self.psf.value is None:
            raise ValueError("There is no PSF layer. Open the image of one bead.")
        return LayerImage(self.psf.value)

    def from_settings(self) -> Optics:
        """The choice to work out the blur from the microscope's settings."""
        settings = self.aperture.value, self.wavelength.value / 1000, self.pixel.value
        return Optics.from_microscope(*settings, pinhole=1.0 if self.confocal.value else None)

    def from_mtf(self) -> Optics:
        """The choice to work out the blur from a sensor's data sheet."""
        return Optics.from_mtf(self.mtf.value)

    def stated(self) -> Optics:
        """The choice to state the blur's width in pixels."""
        return Optics(psf_sigma=self.sigma.value)

    def stated_in_z(self) -> Optics:
        """The choice to state the blur's width in slices."""
        return Optics(axial_sigma=self.axial_sigma.value)


_TITLES: dict[Way, str] = {
    BlurForm.none: "Leave it",
    BlurForm.from_file: "From the file",
    BlurForm.on_spots: "Measure on spots",
    BlurForm.from_psf: "From a PSF layer",
    BlurForm.from_settings: "Microscope's settings",
    BlurForm.from_mtf: "Sensor's MTF",
    BlurForm.stated: "Type its width",
    BlurForm.stated_in_z: "Type its width in z",
}
