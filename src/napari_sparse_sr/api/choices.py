"""What the forms and the commands offer, without importing anything that runs it."""

from ..imaging.optics import MAX_PSF_SIGMA, Optics
from ..methods import DEFAULT_METHOD, METHODS
from ..tasks.denoise.neighbours import reach as neighbour_reach

__all__ = ["DEFAULT_METHOD", "MAX_PSF_SIGMA", "METHODS", "Optics", "neighbour_reach"]
