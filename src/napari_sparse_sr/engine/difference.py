"""Signed images that show what an enlargement did, computed a part at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.axes import luma
from ..core.work import SERIAL, Work
from ..imaging.gaps import with_nan
from ..imaging.recording import Recorder
from .job import Job
from .survey import read_all

KINDS = ("detail", "mismatch", "error")


@dataclass(frozen=True)
class Difference:
    """Float32, with the result's shape less its colour axis; colour is compared as luma.

    "detail" is the result less bicubic, "mismatch" the result recorded again less the input, and
    "error" the result less `reference`, which covers the whole source.
    """

    job: Job
    kind: str = "detail"
    reference: Any = None
    result: np.ndarray | None = None  # the job's, if it is already computed

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape."""
        return tuple(
            n for axis, n in enumerate(self.job.shape) if axis != self.job.recipe.axes.colour
        )

    def compute(self, index: tuple[slice, ...], work: Work = SERIAL) -> np.ndarray:
        """The part under `index`."""
        job, colour = self.job, self.job.recipe.axes.colour
        if colour is not None:
            index = (*index[:colour], slice(0, job.shape[colour]), *index[colour:])
        if self.kind == "mismatch":
            found = self._mismatch(index, work)
        else:
            if self.kind == "detail":
                other = job.bicubic(self._precision).compute(work, index)
            else:
                starts = [
                    part.start * factor
                    for part, factor in zip(job.region, job.factors, strict=True)
                ]
                moved = tuple(
                    slice(p.start + at, p.stop + at) for p, at in zip(index, starts, strict=True)
                )
                other = read_all(self.reference, [moved])[0]
            found = self._grey(self._result(index, work)) - self._grey(other)
        return (found if colour is None else found.squeeze(colour)).astype(np.float32, copy=False)

    @property
    def _precision(self) -> np.dtype:
        return np.dtype(np.float64 if self.job.recipe.precise else np.float32)

    def _result(self, index: tuple[slice, ...], work: Work) -> np.ndarray:
        return self.job.compute(work, index) if self.result is None else self.result[index]

    def _grey(self, block: np.ndarray) -> np.ndarray:
        values = with_nan(block, self.job.recipe.nodata, self._precision)
        colour = self.job.recipe.axes.colour
        return (
            values
            if colour is None
            else np.expand_dims(luma(np.moveaxis(values, colour, 1)), colour)
        )

    def _mismatch(self, index: tuple[slice, ...], work: Work) -> np.ndarray:
        job, scale = self.job, self.job.model.scale
        axes, recorder = job.recipe.axes[:2], Recorder(job.model.optics, scale)
        wide, margin = list(index), -(-recorder.margin // scale)
        for axis in axes:
            first = index[axis].start // scale - margin
            last = -(-index[axis].stop // scale) + margin
            wide[axis] = slice(max(first, 0) * scale, min(last * scale, job.shape[axis]))
        fine = np.moveaxis(self._grey(self._result(tuple(wide), work)), axes, (-2, -1))
        low = np.moveaxis(
            self._grey(read_all(job.source, [job.locate(tuple(wide))[0]])[0]), axes, (-2, -1)
        )
        gaps = np.isnan(fine)
        recorded = recorder(np.where(gaps, 0, fine))
        if gaps.any():  # record what is known, weighted to make up for what is not
            recorded /= np.maximum(recorder((~gaps).astype(fine.dtype)), 1e-6)
        found = np.moveaxis((recorded - low).repeat(scale, -1).repeat(scale, -2), (-2, -1), axes)
        return found[
            tuple(
                slice(p.start - w.start, p.stop - w.start) for p, w in zip(index, wide, strict=True)
            )
        ]

    def of_result(self, result: np.ndarray) -> "Difference":
        """The same, reading a result that is already in memory."""
        return replace(self, result=result)
