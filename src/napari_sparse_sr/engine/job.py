"""A result that is described, and computed a part at a time on demand.

Whole arrays, lazy arrays, files, clusters and previews all ask a `Job` for parts of its result,
and none of them knows its kind. A kind says what it `reads` for a part, and how to `run` it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..core.axes import Axes, lengths, whole, within
from ..core.calibration import Calibration
from ..core.chunked import FileArray
from ..core.grid import Grid, Index
from ..core.work import SERIAL, Work
from .encoding import Encoding
from .stream import block_indices, gather

SIDE = 512  # of a chunk, in input pixels; half that where there would be too few to share out
_FEW = 8
_DEEP = 2**24  # pixels of a chunk that must be several planes deep


class Read(NamedTuple):
    """A part of one of a job's sources, with explicit bounds that lie inside it."""

    source: Any
    window: Index


class Block(NamedTuple):
    """The pixels of a `Read`. `gaps.with_nan(values, nodata)` shows which are missing."""

    values: np.ndarray
    window: Index


@dataclass(frozen=True, eq=False, kw_only=True)
class Job(ABC):
    """A result, any part of which is computed from bounded windows of its sources.

    A job can be sliced like an array, so it can be another job's source. It is sent to a
    cluster's workers as it is: it holds its fitted models, and no pixels outside `sources`.
    """

    #: Whether `run` shares tiles among threads, so that an array in memory needs no chunks.
    cuts_tiles: ClassVar[bool] = False

    sources: tuple[Any, ...]  # arrays that can be sliced, or jobs; the first is the one enlarged
    grid: Grid  # where the result lies among the pixels of the image that the chain starts from
    axes: Axes  # of the result, which has the first source's axis order
    encoding: Encoding
    calibration: Calibration | None = None  # the result's; set on the last job of a chain
    notes: tuple[str, ...] = ()  # one line each, for the user

    @abstractmethod
    def reads(self, index: Index) -> list[Read]:
        """The windows that the result's part under `index` depends on."""

    @abstractmethod
    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """That part, from one block for each of `reads(index)`. `index` spans all colours.

        No bit of it may depend on how the result was cut into parts.
        """

    @property
    def chunks(self) -> tuple[int, ...]:
        """The shape of a part that is computed efficiently, on one thread and in little memory.

        By default that is part of one plane, or several frames where planes are small.
        """
        axes, shape, depths = self.axes, self.shape, self.depths
        sides = [math.ceil(SIDE * self.grid.factors[axis]) for axis in axes[:2]]
        if math.prod(shape) < _FEW * math.prod(sides):
            sides = [-(-side // 2) for side in sides]
        if depths:
            sides = [min(side, math.isqrt(_DEEP // math.prod(depths.values()))) for side in sides]
        chunks = [min(depths.get(axis, 1), size) for axis, size in enumerate(shape)]
        for axis, side in zip(axes[:2], sides, strict=True):
            chunks[axis] = min(shape[axis], side)
        if axes.colour is not None:
            chunks[axes.colour] = shape[axes.colour]
        if not depths and (stacks := [axis for axis in range(len(shape)) if axis not in axes]):
            longest, source = max(stacks, key=shape.__getitem__), self.source
            fitting = math.prod(sides) // (chunks[axes.rows] * chunks[axes.columns])
            own = getattr(source, "chunksize", None) or getattr(source, "chunks", None) or shape
            chunks[longest] = min(fitting, own[longest], shape[longest])
        return tuple(chunks)

    @property
    def depths(self) -> dict[int, int]:
        """For any axes along which planes are cheaper to make together, how many."""
        first = self.sources[0]
        return first.depths if isinstance(first, Job) and first.ndim == self.ndim else {}

    def describe(self) -> dict[str, Any]:
        """How the result is made, as plain data. A kind adds its own entries to its sources'."""
        first = self.sources[0]
        return first.describe() if isinstance(first, Job) else {}

    def bicubic(self) -> "Job":
        """The same result by plain interpolation. A kind that learns anything overrides this."""
        sources = tuple(one.bicubic() if isinstance(one, Job) else one for one in self.sources)
        return replace(self, sources=sources)

    @property
    def shape(self) -> tuple[int, ...]:
        """The result's shape."""
        return self.grid.shape

    @property
    def ndim(self) -> int:
        """The result's number of axes."""
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        """The result's type."""
        return self.encoding.dtype

    @property
    def nbytes(self) -> int:
        """The result's size."""
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def source(self) -> Any:
        """The array that the chain starts from, which `grid` refers to."""
        first = self.sources[0]
        return first.source if isinstance(first, Job) else first

    @property
    def masked(self) -> bool:
        """Whether parts are masked arrays, as they are when the first source's are."""
        return is_masked(self.sources[0])

    def chain(self) -> Iterator["Job"]:
        """This job, and then each that it reads from."""
        yield self
        for source in self.sources:
            if isinstance(source, Job):
                yield from source.chain()

    def with_arrays(self, swap: Callable[[Any], Any]) -> Self:
        """The chain for a worker: it reads `swap(array)` for each array, and has no metadata."""
        return replace(
            self,
            calibration=None,
            sources=tuple(
                one.with_arrays(swap) if isinstance(one, Job) else swap(one) for one in self.sources
            ),
        )

    def compute(self, work: Work = SERIAL, index: Index | None = None) -> np.ndarray:
        """The result, or the part of it under `index`, which must span all colours."""
        index = index or whole(self.shape)
        if (self.cuts_tiles and isinstance(self.sources[0], np.ndarray)) or all(
            size <= most for size, most in zip(lengths(index), self.chunks, strict=True)
        ):
            return self.compute_at_once(index, work)
        return gather(self.compute_at_once, index, block_indices(index, self.chunks), work)

    def compute_at_once(self, index: Index, work: Work = SERIAL) -> np.ndarray:
        """The part under `index`, with all its windows in memory together."""
        reads = self.reads(index)
        chained = sum(isinstance(source, Job) for source, _ in reads)
        shares = iter(work.parts(chained))
        blocks = [
            Block(read(source, window, next(shares) if isinstance(source, Job) else work), window)
            for source, window in reads
        ]
        values = self.run(index, blocks, work.part(1, 1) if chained else work)
        work.report(1, "Enlarging")
        return values

    def __getitem__(self, index: Any) -> np.ndarray:
        """Compute the part under an index of integers and slices."""
        parts = index if isinstance(index, tuple) else (index,)
        parts += (slice(None),) * (self.ndim - len(parts))
        wanted = [range(size)[part] for size, part in zip(self.shape, parts, strict=True)]
        if any(isinstance(part, range) and not part for part in wanted):
            return np.empty([len(part) for part in wanted if isinstance(part, range)], self.dtype)
        ends = [(p, p) if isinstance(p, int) else sorted((p[0], p[-1])) for p in wanted]
        box = tuple(slice(first, last + 1) for first, last in ends)
        spanned = tuple(
            slice(0, self.shape[axis]) if axis == self.axes.colour else part
            for axis, part in enumerate(box)
        )
        values = self.compute(index=spanned)[within(box, spanned)]
        return values[tuple(0 if isinstance(p, int) else slice(None, None, p.step) for p in wanted)]


def grid_of(source: Any) -> Grid:
    """A job's grid, or an array's own."""
    return source.grid if isinstance(source, Job) else Grid.of(tuple(source.shape))


def is_masked(source: Any) -> bool:
    """Whether the parts of a job, or of an array of any kind, are masked arrays."""
    if isinstance(stated := getattr(source, "masked", None), bool):
        return stated
    if isinstance(source, FileArray):
        source = source[(slice(0, 1),) * source.ndim]
    return np.ma.isMaskedArray(getattr(source, "_meta", source))


def read(source: Any, window: Index, work: Work = SERIAL) -> np.ndarray:
    """A window of an array of any kind, or of a job's result, in memory."""
    if isinstance(source, Job):
        return source.compute(work, window)
    part = source[window]
    return np.asanyarray(part.compute() if hasattr(part, "__dask_graph__") else part)
