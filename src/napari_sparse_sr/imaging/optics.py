"""How a fine image becomes the recorded one."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from . import diffraction

MAX_PSF_SIGMA = 8.0
MAX_PSF_SIDE = 255
MAX_CORRELATION = 0.8
_CHOICES = {
    "sampling": ("area", "bicubic", "point"),
    "axial_sampling": (None, "area", "point"),
    "psf_shape": ("gaussian", "airy"),
}


@dataclass(frozen=True)
class Optics:
    """An instrument's blur, sampling and noise.

    Parameters
    ----------
    psf_sigma
        Standard deviation of a Gaussian blur, in recorded pixels.
    psf
        A measured 2-D point-spread function with its background removed, in place of
        `psf_sigma`. It is normalised, and centred on its centroid.
    psf_pitch
        The size of one sample of `psf`, in recorded pixels. By default it is one enlarged pixel.
    sampling
        "area" averages over a sensor's pixel, "point" takes the value at its centre, and
        "bicubic" is the papers' antialiased shrink.
    noise
        Standard deviation of read noise, in the training images' units. `None` takes it from
        the images, except in the papers' setting, `Optics(sampling="bicubic")`, which has none.
    shot_noise
        Variance added by each unit of intensity: a camera's gain in counts an electron.
    axial_sigma
        Standard deviation of a Gaussian blur along z, in recorded slices.
    axial_sampling
        "area" for slices that are binned, such as serial sections, and "point" for a
        microscope's. By default it follows `sampling`.
    psf_shape
        "airy" gives the blur the rings of an Airy pattern, whose core `psf_sigma` describes.
    noise_correlation
        The correlation of the noise between a pixel and the one below it, and the one beside it.

    Raises
    ------
    ValueError
        If a value is out of range, or both `psf` and `psf_sigma` are given.

    Examples
    --------
    >>> round(Optics.from_microscope(1.4, wavelength=0.52, pixel_size=0.13).psf_sigma, 2)
    0.6
    """

    psf_sigma: float = 0.0
    psf: Any = None
    psf_pitch: float | None = None
    sampling: Literal["area", "bicubic", "point"] = "area"
    noise: float | None = None
    shot_noise: float = 0.0
    axial_sigma: float = 0.0
    axial_sampling: Literal["area", "point"] | None = None
    psf_shape: Literal["gaussian", "airy"] = "gaussian"
    noise_correlation: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                named = " or ".join(repr(choice) for choice in choices if choice)
                raise ValueError(f"Unknown {name} {value!r}. Use {named}.")
        for name in ("psf_sigma", "psf_pitch", "noise", "shot_noise", "axial_sigma"):
            value = getattr(self, name)
            if value is not None or name not in ("psf_pitch", "noise"):
                if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
                    raise ValueError(f"{name} is {value!r}. Give a finite number, 0 or more.")
                object.__setattr__(self, name, float(value))
        for name, unit in (("psf_sigma", "pixels"), ("axial_sigma", "slices")):
            if (value := getattr(self, name)) > MAX_PSF_SIGMA:
                raise ValueError(
                    f"{name} is {value:.3g}, above the limit of {MAX_PSF_SIGMA:g}. "
                    f"Give it in recorded {unit}."
                )
        correlation = np.asarray(self.noise_correlation, np.float64)
        if correlation.shape != (2,) or not (np.abs(correlation) <= MAX_CORRELATION).all():
            raise ValueError(
                f"noise_correlation is {self.noise_correlation!r}. Give two numbers, down and "
                f"across, from -{MAX_CORRELATION} to {MAX_CORRELATION}."
            )
        object.__setattr__(self, "noise_correlation", tuple(correlation.tolist()))
        if self.psf is not None:
            object.__setattr__(self, "psf", self._checked_psf())

    def _checked_psf(self) -> tuple[tuple[float, ...], ...]:
        if hasattr(self.psf, "calibration"):
            raise ValueError(
                "psf is an Image, whose pixel size would be lost here. Give it as optics= itself."
            )
        psf = np.asarray(self.psf, np.float64)
        if self.psf_sigma:
            raise ValueError("Both psf and psf_sigma are given. Give one of them.")
        if psf.ndim != 2 or not np.isfinite(psf).all() or psf.sum() <= 0:
            raise ValueError("The psf is unusable. Give a finite 2-D array with a positive sum.")
        if max(psf.shape) > MAX_PSF_SIDE or max(psf.shape) * (self.psf_pitch or 0) > MAX_PSF_SIDE:
            raise ValueError(f"The psf is over {MAX_PSF_SIDE} pixels wide. Crop it to the spot.")
        if self.psf_pitch == 0:
            raise ValueError("psf_pitch is 0. Give the size of a psf sample in recorded pixels.")
        return tuple(map(tuple, psf.tolist()))  # immutable, and comparable with ==

    @classmethod
    def from_microscope(
        cls,
        numerical_aperture: float,
        wavelength: float,
        pixel_size: float,
        *,
        pinhole: float | None = None,
        excitation: float | None = None,
        z_step: float | None = None,
        refractive_index: float | None = None,
        **others: Any,
    ) -> "Optics":
        """The blur that diffraction gives a widefield or a confocal microscope.

        Real lenses blur somewhat more than this, so it errs on the safe side.

        Parameters
        ----------
        numerical_aperture
            The objective's.
        wavelength, pixel_size
            The emitted light's wavelength, and a pixel's side at the sample, in the same unit.
        pinhole
            A confocal microscope's pinhole diameter, in Airy units. `None` means widefield.
        excitation
            A confocal microscope's laser wavelength. By default it is 7% below `wavelength`.
        z_step
            The distance between slices, which gives the result an `axial_sigma`.
        refractive_index
            The immersion medium's. By default it is air, water or oil, as the aperture requires.
        **others
            Other fields of `Optics`.

        Returns
        -------
        Optics
            An Airy pattern for widefield, and a Gaussian for confocal, whose rings are faint.

        Raises
        ------
        ValueError
            If a value is not above 0, or the blur comes to more than 8 pixels.
        """
        given = numerical_aperture, wavelength, pixel_size, pinhole, excitation, z_step
        if not all(value is None or 0 < value < math.inf for value in given):
            raise ValueError("Aperture, wavelengths, pinhole and pixel sizes must be above 0.")
        if pinhole is not None:
            excitation = excitation or 0.93 * wavelength
            wavelength = diffraction.confocal_wavelength(excitation, wavelength, pinhole)
        fields: dict[str, Any] = {
            "psf_sigma": diffraction.lateral_sigma(wavelength, numerical_aperture) / pixel_size,
            "psf_shape": "airy" if pinhole is None else "gaussian",
        }
        if z_step is not None:
            depth = diffraction.axial_sigma(wavelength, numerical_aperture, refractive_index)
            fields |= {"axial_sigma": min(depth / z_step, MAX_PSF_SIGMA), "axial_sampling": "point"}
        return cls(**fields | others)

    @classmethod
    def from_spots(cls, spots: Any, bead_size: float = 0.0, **others: Any) -> "Optics":
        """The blur measured on beads, or on isolated puncta too small to resolve.

        Parameters
        ----------
        spots
            A plane `(y, x)`, a stack `(z, y, x)`, or an `Image` of one channel. Its pixels must be
            the size of those of the images to be restored.
        bead_size
            The beads' diameter in pixels, whose share of the lateral width is taken off.
        **others
            Other fields of `Optics`. `sampling` and `axial_sampling` say how the spots were
            recorded: by default over a pixel's area, and at points along z.

        Returns
        -------
        Optics
            With `psf_sigma`, the `psf_shape` that fits better and, from a stack, `axial_sigma`.

        Raises
        ------
        ValueError
            If there is no round, unsaturated spot that stands clear of its neighbours.

        Examples
        --------
        >>> y, x = np.indices((21, 21)) - 10
        >>> bead = np.exp(-(y**2 + x**2) / (2 * 1.5**2))
        >>> round(Optics.from_spots(bead, sampling="point").psf_sigma, 2)
        1.5
        """
        from .spots import measure_spots, spot_pixels

        pixels = spot_pixels(spots)
        usual: dict[str, Any] = {"axial_sampling": "point"} if pixels.ndim == 3 else {}
        base = cls(**usual | others)
        found = measure_spots(pixels, base.sampling != "point", base.axial_sampling != "point")
        variance = found.sigma**2 - bead_size**2 / 20  # a sphere's, along one axis
        if not (bead_size >= 0 and variance > 0.25 * found.sigma**2):
            raise ValueError(
                f"Beads {bead_size:g} pixels across are too large beside spots of sigma "
                f"{found.sigma:.2f}. Give their diameter in pixels, or use smaller beads."
            )
        shape = others.get("psf_shape", "airy" if found.airy else "gaussian")
        return replace(
            base, psf_sigma=math.sqrt(variance), psf_shape=shape, axial_sigma=found.axial_sigma
        )

    @classmethod
    def from_mtf(cls, mtf_at_nyquist: float, **others: Any) -> "Optics":
        """A sensor whose sharpness is published as a modulation transfer function (MTF).

        Parameters
        ----------
        mtf_at_nyquist
            The whole system's contrast for stripes one pixel wide. A perfect pixel gives 2 / pi.
        **others
            Other fields of `Optics`.

        Returns
        -------
        Optics
            With the Gaussian blur that accounts for the rest.

        Raises
        ------
        ValueError
            If the MTF is not above 0 and up to 2 / pi.
        """
        if not 0 < mtf_at_nyquist <= 2 / math.pi:
            raise ValueError(
                f"An MTF of {mtf_at_nyquist} is out of range. "
                "Give one above 0 and up to 0.636, a perfect pixel's."
            )
        sigma = math.sqrt(2 * abs(math.log(mtf_at_nyquist * math.pi / 2))) / math.pi
        return cls(psf_sigma=sigma, **others)

    @property
    def width(self) -> float:
        """`psf_sigma`, or that of a Gaussian as wide as the core of `psf`."""
        if self.psf is None:
            return self.psf_sigma
        psf = np.array(self.psf)
        return (self.psf_pitch or 1) * math.sqrt(np.sum((psf / psf.max()) ** 2) / math.pi)

    def widened(self, factor: float) -> "Optics":
        """The same optics with a lateral blur `factor` times as wide."""
        if self.psf is None:
            return replace(self, psf_sigma=min(self.psf_sigma * factor, MAX_PSF_SIGMA))
        return replace(self, psf_pitch=(self.psf_pitch or 1) * factor)

    @property
    def is_sharp(self) -> bool:
        """Whether it blurs a plane no more than the built-in models expect."""
        return self.psf is None and self.psf_sigma <= 0.25

    @property
    def is_papers_setting(self) -> bool:
        """Whether this is a bicubic shrink with no blur and no noise."""
        plain = not (
            self.psf_sigma or self.psf or self.axial_sigma or self.noise or self.shot_noise
        )
        return self.sampling == "bicubic" and plain


NO_BLUR = Optics()
