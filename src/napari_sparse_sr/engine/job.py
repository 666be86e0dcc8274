"""An enlargement that is described, and computed a part at a time on demand."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.axes import whole
from ..core.work import SERIAL, Work
from ..methods.model import Model
from .blocks import enlarge_block
from .survey import read_all
from .tile import Recipe


@dataclass(frozen=True)
class Job:
    """A source (any array that can be sliced), the region of it to enlarge, and how."""

    source: Any
    region: tuple[slice, ...]  # one slice an axis, with explicit bounds
    model: Model
    recipe: Recipe

    @property
    def factors(self) -> tuple[int, ...]:
        """How much each axis grows."""
        return self.recipe.axes.factors(len(self.region), self.model.scale)

    @property
    def shape(self) -> tuple[int, ...]:
        """The result's shape."""
        return tuple((s.stop - s.start) * f for s, f in zip(self.region, self.factors, strict=True))

    @property
    def dtype(self) -> np.dtype:
        """The result's type."""
        return self.recipe.dtype

    @property
    def nbytes(self) -> int:
        """The result's size."""
        return math.prod(self.shape) * self.dtype.itemsize

    def bicubic(self, dtype: np.dtype | None = None) -> "Job":
        """The same job by plain interpolation."""
        return replace(
            self,
            recipe=replace(self.recipe, learned=False, conserve=False, dtype=dtype or self.dtype),
        )

    def with_context(self, axis: int, part: slice) -> slice:
        """What must be read along an axis to enlarge `part` of it."""
        if axis not in self.recipe.axes[:2]:
            return part
        context = self.recipe.context(self.model)
        return slice(
            max(part.start - context, 0), min(part.stop + context, self.source.shape[axis])
        )

    def locate(self, index: tuple[slice, ...]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        """The input pixels under part of the result, and that part's place in their result."""
        under, inner = [], []
        for part, region, factor in zip(index, self.region, self.factors, strict=True):
            first, last = part.start // factor, -(-part.stop // factor)
            under.append(slice(region.start + first, region.start + last))
            inner.append(slice(part.start - first * factor, part.stop - first * factor))
        return tuple(under), tuple(inner)

    def compute(self, work: Work = SERIAL, index: tuple[slice, ...] | None = None) -> np.ndarray:
        """The result, or the part of it under `index`, which must span all colours."""
        under, inner = self.locate(index or whole(self.shape))
        held = tuple(self.with_context(axis, part) for axis, part in enumerate(under))
        return run_part(
            read_all(self.source, [held])[0], self.model, self.recipe, held, under, work
        )[inner]


def run_part(
    block: np.ndarray, model: Model, recipe: Recipe, held: tuple, under: tuple, work: Work = SERIAL
) -> np.ndarray:
    """Enlarge the input pixels `under`, from a block that holds the source's `held`."""
    axes = recipe.axes
    channel = 0 if axes.channel is None else under[axes.channel].start
    return enlarge_block(model, recipe, block, axes.box(held), axes.box(under), channel, work)
