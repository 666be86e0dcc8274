"""The built-in denoiser: stages of anchored regression that correct one octave's first estimate.

Its arrays are a tree's (see `methods.tree`), with two differences. The first stage reads
`stage_inputs`, and each Wiener threshold is a weighted sum of the noise's power in nine bands.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from ...core.box import Box
from ...io.model_file import BUILT_IN
from ...kernels.stage.sweep import Stages, sweep
from ...methods.base import Arrays
from ...methods.model import checksum
from ...methods.tree import laid_out
from .kernels import FAR, stage_inputs

FILE = BUILT_IN / "denoiser.safetensors"
_FAMILIAR = 1.25  # how far the inputs may have been scaled down before the correction fades


@dataclass(frozen=True, eq=False)
class Denoiser:
    """The arrays, ready to run."""

    arrays: Arrays

    @property
    def halo(self) -> int:
        """Pixels read beyond the wanted ones."""
        return FAR + len(self.arrays["anchors"]) + 1

    @cached_property
    def hash(self) -> str:
        """The SHA-256 of the arrays."""
        return checksum("", self.arrays)

    @cached_property
    def _stages(self) -> dict[int, Stages]:
        """By the number of parts that are read. A plane alone has two, and skips the others."""
        filters = self.arrays["filters"]
        return {
            count - 1: laid_out({**self.arrays, "filters": filters[:, :, :count]}, (1, 1))
            for count in (3, filters.shape[2])
        }

    def correction(
        self,
        estimate: np.ndarray,
        parts: np.ndarray,
        inverse_noise: np.ndarray,
        bands: np.ndarray,
        wanted: Box,
    ) -> np.ndarray:
        """What to add to the `wanted` part of an estimate, in standard deviations of its noise."""
        stages = self._stages[len(parts)]
        stages = stages._replace(thresholds=(stages.thresholds * bands).sum(axis=2))
        inputs, inverse = stage_inputs(estimate, parts, inverse_noise)
        change = sweep(stages, 0, inputs, estimate.shape, inverse, wanted)[
            :, :, 0, : wanted.shape[1]
        ]
        # Where the inputs have levelled off, the contrast is beyond any that the stages have seen.
        sizes = wanted.of(inverse, Box(0, 0, *inverse.shape[1:]))
        return change / np.square(np.maximum(sizes / _FAMILIAR, 1))

    def __getstate__(self) -> dict[str, Any]:
        return {"arrays": self.arrays}


@cache
def built_in_denoiser() -> Denoiser:
    """The denoiser that ships, loaded once."""
    return Denoiser(load_file(FILE))
