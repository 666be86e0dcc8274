"""What every writer shares: the order of axes, stored values, and coarser levels."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..core.axes import whole
from ..core.calibration import Axis
from ..core.grid import Index
from ..core.image import Image
from ..core.windows import read_all
from ..core.work import Work
from ..engine.pyramid import halve
from ..engine.stream import block_indices

#: Given a file's unit of storage, the image in blocks that are multiples of it, in any order.
Blocks = Callable[[tuple[int, ...]], Iterable[tuple[Index, np.ndarray]]]

_BLOCK_PIXELS = 2**22


def own_blocks(data: Any, work: Work, unit: tuple[int, ...]) -> Iterator[tuple[Index, np.ndarray]]:
    """An array in blocks of whole units that are about its own chunks, if it has any."""
    chunks = getattr(data, "chunksize", None) or getattr(data, "chunks", None) or data.shape
    counts = list(map(_units, chunks, unit, data.shape))
    # A lazy result computes a whole chunk for any part of it, so its chunks are cut only if huge.
    most = _BLOCK_PIXELS * (16 if hasattr(data, "dask") else 1)
    while math.prod(counts) > 1 and math.prod(counts) * math.prod(unit) > most:
        counts[int(np.argmax(counts))] //= 2
    indices = block_indices(whole(data.shape), np.multiply(counts, unit).tolist())
    made = work.stream(lambda index: (index, read_all(data, [index])[0]), indices)
    for done, block in enumerate(made, 1):
        yield block
        work.report(done / len(indices), "Saving")


def _units(chunk: int, step: int, size: int) -> int:
    """How many units make a block: so many that it ends where a chunk does, if a few will do."""
    common = math.lcm(chunk, step)
    length = common if common <= 4 * max(chunk, step) else chunk
    return -(-min(length, size) // step)


def stored_type(image: Image) -> np.dtype:
    """The pixels' type in a file: in this machine's byte order, and bytes for booleans."""
    return np.dtype(np.uint8) if image.dtype.kind == "b" else image.dtype.newbyteorder("=")


def unit(image: Image, **sizes: int) -> tuple[int, ...]:
    """A block shape with the given sizes, all colours, and one plane of every other axis."""
    sizes = {"S": 4, **sizes}
    named = zip(image.calibration.names, image.shape, strict=True)
    return tuple(min(sizes.get(name, 1), size) for name, size in named)


def filled(block: np.ndarray, image: Image) -> np.ndarray:
    """A block as it is stored: nodata, or else NaN, or else 0 stands for each masked pixel."""
    nodata = image.calibration.nodata
    if np.ma.is_masked(block):
        blank = math.nan if block.dtype.kind == "f" else 0
        with np.errstate(over="ignore"):
            marker = block.dtype.type(blank if nodata is None else nodata)
        block = np.where(np.ma.getmaskarray(block), marker, np.ma.getdata(block))
    return np.asarray(block, stored_type(image))


def name_unknown_axes(axes: Iterable[Axis], kind: str) -> list[Axis]:
    """The axes with each Q taken for Z, T or C, for formats that know no others."""
    named = list(axes)
    for at, axis in reversed(list(enumerate(named))):
        if axis.name == "Q":
            taken = {one.name for one in named}
            free = [name for name in ("TCZ" if axis.label else "ZTC") if name not in taken]
            if not free:
                raise ValueError(
                    f"{kind} holds no more axes than time, channel and z. "
                    "Write a .tif in the format 'tiff'."
                )
            named[at] = Axis(free[0]) if axis.label else axis._replace(name=free[0])
    return named


def source_planes(image: Image, name: str, count: int) -> list[int]:
    """For each plane along an axis, the nearest one among those of the source's metadata."""
    origin, factor = image.calibration.moves.get(name, (0, 1))
    return [max(math.floor(origin + (at + 0.5) / factor), 0) for at in range(count)]


def store(array: Any, index: Index, block: np.ndarray, work: Work) -> None:
    """Put a block into a chunked array, each chunk on one thread."""

    def put(part: Index) -> None:
        ends = zip(index, part, strict=True)
        array[tuple(slice(at.start + p.start, at.start + p.stop) for at, p in ends)] = block[part]

    work.map(put, block_indices(whole(block.shape), array.chunks))


def halved_shape(shape: tuple[int, ...], plane: tuple[int, int]) -> tuple[int, ...]:
    """The shape of the next coarser level."""
    return tuple(-(-size // 2) if axis in plane else size for axis, size in enumerate(shape))


def fill_level(finer: Any, coarser: Any, image: Image, order: Sequence[int], work: Work) -> None:
    """Make a level from the one before, where both have the image's axes in `order`."""
    names = [image.calibration.names[axis] for axis in order]
    plane, channel = (
        (names.index("Y"), names.index("X")),
        names.index("C") if "C" in names else None,
    )
    tagged = np.array([channel.classes or image.dtype.kind == "b" for channel in image.channels])

    def fill(index: Index) -> None:
        under = tuple(
            slice(2 * part.start, min(2 * part.stop, finer.shape[axis])) if axis in plane else part
            for axis, part in enumerate(index)
        )
        classes = tagged.all() if channel is None else tagged[index[channel]].all()
        coarser[index] = halve(finer[under], plane, image.calibration.nodata, classes)

    for _ in work.stream(fill, block_indices(whole(coarser.shape), coarser.chunks)):
        pass
