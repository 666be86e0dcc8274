"""A trained model, and the scores that come with it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..imaging.cells import as_factors
from ..imaging.optics import Optics
from ..imaging.recording import Recorder
from . import find_method
from .base import Enlarger

SCALES = range(1, 9)
AXIAL_SCALES = range(1, 13)  # of a model with a factor for each axis


@dataclass(frozen=True)
class Score:
    """How near a result is to the truth, beside bicubic's. As text it is one sentence.

    Attributes
    ----------
    psnr, ssim
        The result's PSNR, in dB over the truth's range, and its SSIM.
    bicubic_psnr, bicubic_ssim
        The same for bicubic interpolation.
    """

    psnr: float
    ssim: float
    bicubic_psnr: float
    bicubic_ssim: float

    @property
    def gain(self) -> float:
        """Decibels over bicubic."""
        return self.psnr - self.bicubic_psnr

    @property
    def beats_bicubic(self) -> bool:
        """Whether the gain is large enough to mean something."""
        return self.gain > 0.05

    def __str__(self) -> str:
        verdict = "beats bicubic" if self.beats_bicubic else "does not beat bicubic"
        return (
            f"The model {verdict} ({self.gain:+.2f} dB): PSNR {self.psnr:.2f} against "
            f"{self.bicubic_psnr:.2f}, SSIM {self.ssim:.3f} against {self.bicubic_ssim:.3f}."
        )


@dataclass(frozen=True)
class Report(Score):
    """A `Score` that is the mean of several.

    Attributes
    ----------
    images
        Each image's own.
    """

    images: tuple[Score, ...] = ()

    @classmethod
    def of(cls, scores: list[Score]) -> "Report":
        """The report of these images."""
        means = {
            f.name: float(np.mean([getattr(s, f.name) for s in scores])) for f in fields(Score)
        }
        return cls(**means, images=tuple(scores))


@dataclass(frozen=True, eq=False)
class Model:
    """What a method learned, and how.

    Attributes
    ----------
    method, scale, parameters, optics
        How it was trained. `optics.noise` is in the training images' units.
    contrast
        The training images' standard deviation, against which that noise is measured.
    report
        Its scores on regions that it did not train on.
    """

    method: str
    scale: Any  # a whole number, or one for rows and one for columns
    parameters: Any
    optics: Optics
    contrast: float
    arrays: Mapping[str, np.ndarray] = field(repr=False)
    report: Report | None = None

    @property
    def factors(self) -> tuple[int, int]:
        """How much it enlarges a plane's rows and its columns."""
        return as_factors(self.scale)

    @property
    def removes_noise(self) -> bool:
        """Whether it learned to take noise away, as a model that undoes a blur must."""
        return self.enlarger.knows_noise or (self.parameters.module != "tree" and self.undoes_blur)

    @property
    def is_axial(self) -> bool:
        """Whether it enlarges z, as the rows of a section."""
        return isinstance(self.scale, tuple)

    @property
    def undoes_blur(self) -> bool:
        """Whether it was trained for a blur along the axes that it enlarges."""
        return bool(self.optics.axial_sigma) if self.is_axial else not self.optics.is_sharp

    @property
    def is_restoration(self) -> bool:
        """Whether it was trained in order to undo a blur or to remove noise."""
        return self.undoes_blur or (self.enlarger.denoises and not self.is_axial)

    @cached_property
    def recorder(self) -> Recorder:
        """How the input that it learned from was recorded."""
        return Recorder(self.optics, self.scale, axial=self.is_axial)

    def describe(self) -> dict[str, Any]:
        """Everything but the arrays, as plain data."""
        return {
            "method": self.method,
            "scale": self.scale,
            "parameters": asdict(self.parameters),
            "optics": asdict(self.optics),
            "contrast": self.contrast,
            "report": self.report and asdict(self.report),
        }

    @cached_property
    def hash(self) -> str:
        """The SHA-256 of the description and the arrays."""
        return checksum(json.dumps(self.describe(), sort_keys=True), self.arrays)

    @cached_property
    def enlarger(self) -> Enlarger:
        """The model laid out for running."""
        return self.parameters.implementation.prepare(self.arrays, self.scale, self.parameters)

    def atoms(self) -> np.ndarray:
        """Pictures of what was learned.

        Returns
        -------
        numpy.ndarray
            Fine patches, shape (count, side, side).
        """
        return self.parameters.implementation.atoms(self.arrays, self.scale, self.parameters)

    def as_method(self, name: str) -> Self:
        """This dictionary run by another method: `omp` and `anr` share theirs."""
        if name == self.method:
            return self
        other = find_method(name)
        if other.dictionary != find_method(self.method).dictionary:
            raise ValueError(
                f"This model is for {self.method}, not {name}. "
                f"Leave out the method, or train a model for {name}."
            )
        names = {item.name for item in fields(other.parameters)}
        shared = {key: value for key, value in asdict(self.parameters).items() if key in names}
        return replace(self, method=name, parameters=other.parameters.of(shared), report=None)

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def __dask_tokenize__(self) -> str:
        return self.hash


def checksum(description: str, arrays: Mapping[str, np.ndarray]) -> str:
    """The SHA-256 of a text and of named arrays."""
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).ravel().view(np.uint8).data)
    return digest.hexdigest()
