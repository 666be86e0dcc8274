"""How a fine image becomes the recorded one."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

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
        cls, numerical_aperture: float, wavelength: float, pixel_size: float, **others: Any
    ) -> "Optics":
        """A widefield microscope. The wavelength and the pixel, at the sample, share one unit.

        The Gaussian nearest to an Airy disc has a standard deviation of 0.21 wavelength / NA.
        """
        if min(numerical_aperture, wavelength, pixel_size) <= 0:
            raise ValueError("Aperture, wavelength and pixel size must be above 0.")
        return cls(psf_sigma=0.21 * wavelength / numerical_aperture / pixel_size, **others)

    @classmethod
    def from_mtf(cls, mtf_at_nyquist: float, **others: Any) -> "Optics":
        """A sensor of the given whole-system MTF at Nyquist, of which its pixel gives 2 / pi."""
        if not 0 < mtf_at_nyquist <= 2 / math.pi:
            raise ValueError(
                f"An MTF of {mtf_at_nyquist} is out of range. "
                "Give one above 0 and up to 0.636, a perfect pixel's."
            )
        sigma = math.sqrt(2 * abs(math.log(mtf_at_nyquist * math.pi / 2))) / math.pi
        return cls(psf_sigma=sigma, **others)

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
