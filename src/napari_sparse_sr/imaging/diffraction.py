"""The blur of an ideal microscope. Lengths are in the unit of the wavelength."""

import math

import numpy as np

_SIGMA = 0.21  # of the Gaussian nearest to an Airy pattern, in wavelengths over the aperture
_AIRY_UNIT = 1.22 / _SIGMA  # the first dark ring's diameter, in that sigma
#: The third dark ring's radius, in that sigma. The light beyond it is a haze too wide to undo.
AIRY_REACH = 10.173 / (2 * math.pi * _SIGMA)
_FWHM = math.sqrt(8 * math.log(2))  # of a Gaussian, in its sigma


def airy(radius: np.ndarray) -> np.ndarray:
    """An Airy pattern with a peak of 1, at radii in units of its nearest Gaussian's sigma."""
    from scipy.special import j1

    v = np.maximum(2 * math.pi * _SIGMA * radius, 1e-9)
    return (2 * j1(v) / v) ** 2 * (radius < AIRY_REACH)


def lateral_sigma(wavelength: float, aperture: float) -> float:
    """The sigma of the Gaussian nearest to the Airy pattern."""
    return _SIGMA * wavelength / aperture


def axial_sigma(wavelength: float, aperture: float, index: float | None) -> float:
    """The same along z, from a full width of 0.88 wavelength / (n - sqrt(n**2 - NA**2))."""
    if index is None or not index > aperture:
        index = next((n for n in (1.0, 1.33) if aperture < 0.96 * n), max(1.515, aperture))
    return 0.88 * wavelength / (index - math.sqrt(index**2 - aperture**2)) / _FWHM


def confocal_wavelength(excitation: float, emission: float, pinhole: float) -> float:
    """The wavelength at which a widefield spot would be as narrow as a confocal one.

    The confocal spot is the laser's Airy pattern times the share of the emitted pattern that passes
    the pinhole, whose diameter is in Airy units. The two are compared at half their height.
    """
    radii = np.linspace(0, 1.3, 27)  # in the laser spot's sigma
    across = np.linspace(-1, 1, 40)
    hole = across[:, None] + 1j * across
    hole = hole[np.abs(hole) <= 1] * min(pinhole, 3) * _AIRY_UNIT / 2
    passed = airy(np.abs(radii[:, None] * excitation / emission - hole)).sum(axis=1)
    plain = airy(radii)
    narrowed, wide = (np.interp(-0.5, -p / p[0], radii) for p in (plain * passed, plain))
    return excitation * float(narrowed / wide)
