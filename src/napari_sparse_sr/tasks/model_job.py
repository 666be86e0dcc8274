"""What the jobs that run a model have in common, whether they enlarge planes or z."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from ..core.axes import grown, lengths, whole, within
from ..core.grid import Index
from ..core.windows import with_box
from ..core.work import Work
from ..engine.encoding import Encoding, with_mask
from ..engine.job import Block, Job, Read, grid_of
from ..engine.tile import TileSettings
from ..measure.levels import NO_NOISE, NoiseLevels
from ..methods.model import Model
from .noise import removes_noise
from .request import Request


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelJob(Job):
    """The source enlarged by a model's whole factors.

    A second source, if there is one, is the `Survey.probe` in which planes show their own noise.
    """

    model: Model
    down: int  # the axis that the model takes for its rows: the planes' own, or z
    noise: NoiseLevels
    settings: TileSettings

    @classmethod
    def of(
        cls, request: Request, source: Any, model: Model, noise: NoiseLevels, encoding: Encoding
    ) -> Self:
        """The job for `source`, which is the request's image or a job that was made from it."""
        axes, options, depth = request.axes, request.options, request.depth_axis
        down = depth if model.is_axial and depth is not None else axes.rows
        denoise = removes_noise(options, model)
        encoding = encoding._replace(denoised=denoise or encoding.denoised)
        settings = TileSettings(
            plane=axes.box(whole(source.shape)),
            noisy=bool(noise),
            encoding=encoding,
            floats=request.between.dtype,
            denoise=denoise,
            conserve=options.conserve,
            tile=options.tile,
            prescale=request.prescale,
        )
        factors = axes._replace(rows=down).factors(len(source.shape), model.factors)
        return cls(
            sources=(source, request.survey.probe) if noise.windows else (source,),
            grid=grid_of(source).split(factors),
            axes=axes,
            encoding=encoding,
            model=model,
            down=down,
            noise=noise,
            settings=settings,
        )

    @abstractmethod
    def enlarge(
        self, block: Block, probed: np.ndarray | None, under: Index, out: np.ndarray, work: Work
    ) -> None:
        """Enlarge the source's pixels `under`, which the block covers with their context."""

    @property
    def _factors(self) -> tuple[int, ...]:
        """How much each axis grows against this job's own source, which may be another job."""
        return self.axes._replace(rows=self.down).factors(self.ndim, self.model.factors)

    def _under(self, index: Index) -> Index:
        """The source pixels that a part of the result comes from."""
        return tuple(
            slice(part.start // factor, -(-part.stop // factor))
            for part, factor in zip(index, self._factors, strict=True)
        )

    def reads(self, index: Index) -> list[Read]:
        """The pixels under the part with the model's context, and the same planes of the probe."""
        source, context = self.sources[0], self.settings.context(self.model)
        window = grown(self._under(index), (self.down, *self.axes[:2]), context, source.shape)
        reads = [Read(source, window)]
        for probe in self.sources[1:]:
            probed = with_box(window, self.axes, self.axes.box(whole(probe.shape)))
            if isinstance(source, Job) or probe.shape != source.shape or probed != window:
                reads.append(Read(probe, probed))
        return reads

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Enlarge whole source pixels, and cut the part from them."""
        (values, window), under = blocks[0], self._under(index)
        made = tuple(
            slice(part.start * factor, part.stop * factor)
            for part, factor in zip(under, self._factors, strict=True)
        )
        result = np.empty(lengths(made), self.dtype)
        self.enlarge(
            blocks[0], blocks[-1].values if self.sources[1:] else None, under, result, work
        )
        result = with_mask(result, values[within(under, window)], self._repeated)
        return result if made == index else result[within(index, made)]

    def _repeated(self, mask: np.ndarray) -> np.ndarray:
        for axis in (self.down, self.axes.columns):
            mask = mask.repeat(self._factors[axis], axis)
        return mask

    def bicubic(self) -> Job:
        """The same without the model's detail."""
        plain = replace(self.settings, noisy=False, learned=False, conserve=False)
        return replace(self, sources=super().bicubic().sources[:1], noise=NO_NOISE, settings=plain)

    def describe_model(self) -> dict[str, Any]:
        """The model, the noise that it is told and what it may do, as plain data."""
        return {
            "method": self.model.method,
            "model_sha256": self.model.hash,
            "parameters": asdict(self.model.parameters),
            **self.noise.describe(),
            "denoise": self.settings.denoise,
            "conserve": self.settings.conserve,
        }
