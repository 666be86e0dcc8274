"""Learning to enlarge z from a stack's own lateral planes.

The planes' rows are recorded as the stack's slices were, and a model learns to undo that.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.axes import put
from ...core.windows import spread_windows
from ...core.work import Work, serial_blas
from ...imaging.bicubic import interpolate
from ...imaging.noise import Noise, variance_map
from ...imaging.optics import Optics
from ...measure.blocks import cut_blocks
from ...measure.defects import without_defects
from ...measure.noise import estimate_noise
from ...methods.base import Arrays
from ...training import fit, on_demand
from ...training.examples import Batch, Examples, TrainingPlane
from ...training.planes import make_plane, spread, valid_pixels
from ...training.reading import TrainingImage, read_planes

BUDGET = 3_000_000  # pixels sampled of a channel
_SIDE = 256
_PLENTY = 300_000  # pixels, under which generated planes make up the number
_FEWEST = 10_000  # pixels, under which a stack teaches nothing
_NOISY = (0.4, 0.9)  # noise over contrast, between which generated planes rise to half
_MOST_GENERATED = 24
_GENERATED_NOISE = (0.01, 0.7)  # against their contrast
_EXTRA = 0.5  # of the variance, added to point samples
_UNSHARED = 0.8  # of their noise; a little less than all, lest a misread level amplify it
_NOISIER = 0.08  # the share of crops with more noise than the stack's, for other stacks' sake


def lateral_planes(
    source: TrainingImage, channel: int, budget: float, work: Work
) -> list[TrainingPlane]:
    """Windows of one channel's lateral planes, spread over the stack."""
    shape, axes = source.data.shape, source.axes
    down, across = (shape[axis] // -(-shape[axis] // _SIDE) for axis in axes[:2])
    count = min(max(round(budget / (down * across)), 1), 1024)
    windows = spread_windows(shape, axes, (down, across), count)
    if axes.channel is not None:
        windows = [put(window, axes.channel, slice(channel, channel + 1)) for window in windows]
    sound = [without_defects(planes[0]) for planes in read_planes(source, windows, work)]
    unit = spread(sound)
    return list(filter(None, (make_plane(window, unit) for window in sound if unit)))


def plane_noise(plane: TrainingPlane, known: Noise | None) -> Noise:
    """A plane's noise in its normalised units: as it is known in the image's, or as measured."""
    if known is not None:
        return known._replace(level=known.level - plane.offset).scaled(1 / plane.unit)
    fine = plane.fine if plane.valid is None else np.where(plane.valid, plane.fine, np.nan)
    return estimate_noise(cut_blocks(fine.astype(np.float64)))


@dataclass(frozen=True, eq=False, kw_only=True)
class AxialExamples(Examples):
    """Examples whose recordings are as noisy as the stack's slices.

    Recording a plane averages some of its noise away, and that part is added again.
    """

    noises: Sequence[Noise]  # of the stack, for each plane

    def augmented(self) -> Examples:
        """The same supply: planes at other sizes would not be like the stack's sections."""
        return self

    def draw(self, key: tuple[int, ...], count: int, size: int, halo: int, mixed: bool) -> Batch:
        """The batch that `key` names.

        A point sample shares its noise with the truth. A model would learn to keep that noise in
        the slices and to smooth the gaps, which stripes z and dims faint spots. So more noise is
        added, which the model cannot tell from the rest, and the truth is moved against it until
        on average it shares none. A run then puts the noise back evenly.
        """
        batch, (down, _) = super().draw(key, count, size, halo, mixed), self.factors
        if any(one.axial_sigma or one.axial_sampling != "point" for one in self.optics):
            return batch
        low, variance, detail = batch[:3]
        white = np.random.default_rng([self.seed, *key, 1]).standard_normal(low.shape, np.float32)
        added, recorder = np.sqrt(variance * np.float32(_EXTRA)) * white, self._recorders[0]
        taps = np.float32(recorder.weights[recorder.margins[0] :][:down] * (_UNSHARED / _EXTRA))
        shared = added[:, halo : halo + size, None, halo : halo + size] * taps
        detail -= interpolate(added, self.scale, (halo, halo, size, size))
        detail -= shared.reshape(detail.shape)
        return batch._replace(low=low + added, variance=variance * np.float32(1 + _EXTRA))

    def _add_noise(
        self, low: np.ndarray, index: int, choice: int, rng: np.random.Generator, mixed: bool
    ) -> np.ndarray:
        noise, kept = self.noises[index], np.square(self._recorders[choice].weights).sum()
        kept = 0 if self.planes[index].generated else kept
        more = rng.uniform(1, 3) ** 2 if rng.random() < _NOISIER else 1
        white = rng.standard_normal(low.shape, np.float32)
        low += np.sqrt(variance_map(low, noise) * np.float32(more - kept)) * white
        return variance_map(low, noise)[0] * np.float32(more)


@dataclass(frozen=True, eq=False)
class AxialFitting:
    """All that determines a model for z."""

    planes: Sequence[TrainingPlane]  # the stack's own, if it has enough to learn from
    noises: Sequence[Noise]
    factor: int
    optics: Sequence[Optics]
    method: str
    parameters: Any
    seed: int = 0
    stride: int = 1  # rows of a plane that stand for one enlarged slice

    @cached_property
    def key(self) -> str:
        """A name for the model, which changes with anything that would change the model."""
        settings = [getattr(self, item.name) for item in fields(self) if item.name != "planes"]
        digest = hashlib.sha256(repr((settings, on_demand.code_digest())).encode())
        for plane in self.planes:
            digest.update(repr((plane.fine.shape, plane.offset, plane.unit)).encode())
            digest.update(plane.fine.tobytes())
            digest.update(b"" if plane.valid is None else plane.valid.tobytes())
        return digest.hexdigest()[:40]

    def fit(self, work: Work) -> Arrays:
        """The model's arrays, which are the same on any number of threads."""
        import scipy.linalg  # noqa: F401  (it brings its own BLAS, which must be loaded to be limited)

        own = [_rows(plane, axis, self.stride) for axis in (0, 1) for plane in self.planes]
        generated, levels = self._generated(work)
        examples = AxialExamples(
            [*own, *generated],
            (self.factor, 1),
            self.optics,
            self.seed,
            denoise=True,
            axial=True,
            noises=[*self.noises, *self.noises, *levels],
        )
        with serial_blas():
            return fit(self.method, examples, self.parameters, work)

    def _generated(self, work: Work) -> tuple[list[TrainingPlane], list[Noise]]:
        """Generated planes and their noise, as many as the stack's size and noise call for."""
        from ...training.generated import generated_planes

        own = 2 * valid_pixels(self.planes) // self.stride
        noise = float(np.median([noise.at(0) for noise in self.noises])) if own else 0
        wanted = max(2 * _PLENTY - own, own * float(np.interp(noise, _NOISY, (0, 1))))
        count = min(math.ceil(wanted / _SIDE**2), _MOST_GENERATED)
        rng, planes = np.random.default_rng(self.seed), generated_planes(count, self.seed, work)
        levels = np.geomspace(*_GENERATED_NOISE, count) if not own else np.full(count, noise)
        if not any(one.axial_sigma for one in self.optics):
            # With nothing to restore, the truth is as noisy as the stack's own planes are.
            planes = [
                replace(plane, fine=rng.normal(plane.fine, level).astype("f4"), generated=False)
                for plane, level in zip(planes, levels, strict=True)
            ]
        return planes, list(map(Noise, levels.tolist()))


def _rows(plane: TrainingPlane, axis: int, stride: int) -> TrainingPlane:
    """A plane with every `stride`th of its rows, or of its columns, as rows."""
    valid = None if plane.valid is None else plane.valid.swapaxes(0, axis)[::stride]
    return replace(plane, fine=plane.fine.swapaxes(0, axis)[::stride], valid=valid)


def worth_learning(planes: Sequence[TrainingPlane], factor: int) -> list[TrainingPlane]:
    """The planes that are large enough for the factor; none if together they are too few."""
    planes = [plane for plane in planes if min(plane.fine.shape) >= max(3 * factor, 16)]
    return planes if valid_pixels(planes) >= _FEWEST else []
