"""What the plugin and the commands may measure of an instrument."""

from ..measure.instrument import optics_from_file, optics_from_psf, optics_from_spots

__all__ = ["optics_from_file", "optics_from_psf", "optics_from_spots"]
