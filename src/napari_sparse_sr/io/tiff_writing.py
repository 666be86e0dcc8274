"""Writing any kind of TIFF through tifffile, and the plain kind."""

import json
import math
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
import tifffile

from ..core.axes import has_alpha, lengths, whole, within
from ..core.calibration import Calibration
from ..core.grid import Index
from ..core.image import Image
from ..core.units import metres
from ..core.work import Work
from ..engine.pyramid import level_count
from ..engine.stream import block_indices
from . import notes, writing

TILE = 512
CLASSIC_BYTES = 2**32 - 2**26  # of pixels in a file with 32-bit offsets
_STRIP_PIXELS = 2**17
_LEVEL = 1  # Deflate's higher levels take three times as long, and save a few percent


class _Segments:
    """A level's strips or tiles, compressed as they come and kept in a temporary file.

    tifffile takes them plane after plane, but enlarging along z makes many planes at a time.
    The axes are (..., rows, columns, samples).
    """

    def __init__(self, file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype, layout: dict):
        self.file, self.shape, self.dtype, self.layout = file, shape, dtype, layout
        plane = layout.get("tile") or (layout["rowsperstrip"], shape[-2])
        self.chunks = (*[1] * (len(shape) - 3), *plane, shape[-1])
        counts = [-(-size // step) for size, step in zip(shape, self.chunks, strict=True)]
        self.places = np.zeros((*counts, 2), np.int64)
        self.lock = threading.Lock()

    def _place(self, index: Index) -> tuple[int, ...]:
        return tuple(part.start // step for part, step in zip(index, self.chunks, strict=True))

    def __setitem__(self, index: Index, values: np.ndarray) -> None:
        if "tile" in self.layout and values.shape != self.chunks:
            values = np.pad(values, [(0, n) for n in np.subtract(self.chunks, values.shape)])
        values = np.ascontiguousarray(values, self.dtype)
        if self.layout.get("predictor"):
            values = imagecodecs.delta_encode(values, axis=-2)
        data: Any = values.tobytes()
        if self.layout["compression"]:
            data = imagecodecs.deflate_encode(data, _LEVEL)
        with self.lock:
            self.places[self._place(index)] = self.file.seek(0, 2), len(data)
            self.file.write(data)

    def _encoded(self, place: tuple[int, ...]) -> bytes:
        with self.lock:
            self.file.seek(self.places[place][0])
            return self.file.read(self.places[place][1])

    def __getitem__(self, index: Index) -> np.ndarray:
        """Read a part that consists of whole tiles."""
        block = np.empty(lengths(index), self.dtype)
        for part in block_indices(index, self.chunks):
            data = imagecodecs.deflate_decode(self._encoded(self._place(part)))
            tile = np.frombuffer(data, self.dtype).reshape(self.chunks)
            if self.layout.get("predictor"):
                tile = imagecodecs.delta_decode(tile, axis=-2)
            block[within(part, index)] = tile[whole(lengths(part))]
        return block

    def in_order(self, work: Work) -> Iterator[bytes]:
        for place in np.ndindex(self.places.shape[:-1]):
            work.check()
            yield self._encoded(place)


def resolution(calibration: Calibration, in_own_unit: bool = False) -> dict[str, Any]:
    """The resolution tags: in centimetres or inches, or for ImageJ in the axes' own unit."""
    axes = calibration.axis("X"), calibration.axis("Y")
    unit, values = "NONE", [1 / abs(axis.step) for axis in axes]
    if not in_own_unit and all(sizes := [metres(axis.unit) or 0 for axis in axes]):
        unit, size = ("INCH", 0.0254) if axes[0].unit == "inch" else ("CENTIMETER", 0.01)
        values = [value * size / own for value, own in zip(values, sizes, strict=True)]
    fits = all(2**-31 < value < 2**31 for value in values)
    return {"resolution": values, "resolutionunit": unit} if fits else {}


def _tags(image: Image, planar: bool) -> dict[str, Any]:
    calibration, samples = image.calibration, image.size("S")
    own = calibration.metadata.get("tiff", {})
    tags = [(code, "s", 0, text.encode(), True) for code, text in own.get("tags", {}).items()]
    extra: list[tuple] = [*tags]
    if own.get("orientation", 1) != 1:
        extra.append((274, "H", 1, own["orientation"], False))
    if calibration.nodata is not None:
        text = calibration.nodata if isinstance(calibration.nodata, int) else None
        extra.append((42113, "s", 0, str(text or f"{calibration.nodata:.17g}"), True))
    grey = "miniswhite" if calibration.inverted else "minisblack"
    return {
        "photometric": "rgb" if samples > 2 else grey,
        "planarconfig": None if samples == 1 else "separate" if planar else "contig",
        "extrasamples": ["unassalpha"] if has_alpha(samples) else None,
        "extratags": extra,
        "iccprofile": calibration.metadata.get("icc") if samples > 2 else None,
        **resolution(calibration),
    }


def write_pages(
    path: Path,
    image: Image,
    blocks: writing.Blocks,
    work: Work,
    order: Sequence[int],
    options: dict[str, Any],
    *,
    pyramid: bool = False,
    imagej: bool = False,
    convert: Callable[[np.ndarray], np.ndarray] = lambda block: block,
) -> None:
    """Write an image with its axes in `order`, in strips or as a pyramid of tiles.

    `options` are for tifffile, and `convert` changes each block before it is stored.
    """
    dtype, height, width = writing.stored_type(image), image.size("Y"), image.size("X")
    shape = tuple(image.shape[axis] for axis in order)
    interleaved = image.calibration.names[order[-1]] == "S"
    # ImageJ keeps a stack's labels and properties only if it is one uncompressed run of bytes. That
    # is also how it reads a file beyond 4 GB, since it has no BigTIFF.
    is_stack = math.prod(shape) > height * width * image.size("S")
    raw = imagej and (is_stack or math.prod(shape) * dtype.itemsize > CLASSIC_BYTES)
    # In a little-endian file, ImageJ garbles many letters beyond Latin-1.
    byteorder: Any = ">" if imagej else "="
    layout: dict[str, Any] = {"compression": None if raw else "zlib"}
    if pyramid:  # ImageJ's own reader knows neither tiles nor a predictor with Deflate
        predictor = dtype.kind in "iu" and dtype.itemsize <= 4
        layout |= {"tile": (TILE, TILE), "predictor": predictor}
        unit = writing.unit(image, Y=TILE, X=TILE)
    else:  # a power of two, which divides the chunks of most lazy arrays
        layout["rowsperstrip"] = min(2 ** (_STRIP_PIXELS // width // 2).bit_length(), height)
        unit = writing.unit(image, Y=layout["rowsperstrip"], X=width)
    with ExitStack() as files:

        def level(size: tuple[int, ...]) -> _Segments:
            file = files.enter_context(tempfile.TemporaryFile(dir=path.parent))
            return _Segments(file, size, dtype.newbyteorder(byteorder), layout)

        levels = [level(shape if interleaved else (*shape, 1))]
        for index, block in blocks(unit):
            values = writing.filled(convert(block), image).transpose(order)
            place = tuple(index[axis] for axis in order)
            if not interleaved:
                values, place = values[..., None], (*place, slice(0, 1))
            writing.store(levels[0], place, values, work)
        plane = len(levels[0].shape) - 3, len(levels[0].shape) - 2
        for _ in range(level_count((height, width), TILE) - 1 if pyramid else 0):
            levels.append(level(writing.halved_shape(levels[-1].shape, plane)))
            writing.fill_level(levels[-2], levels[-1], image, order, work)
        size = sum(one.places[..., 1].sum() + 128 * one.places.size for one in levels)
        big = not imagej and size + len(options.get("description") or "") > CLASSIC_BYTES
        tags = _tags(image, not interleaved)
        options = options | {"extratags": tags["extratags"] + options.get("extratags", [])}
        with tifffile.TiffWriter(
            path, bigtiff=bool(big), byteorder=byteorder, ome=False, imagej=imagej
        ) as file:
            for at, one in enumerate(levels):
                own: dict[str, Any] = options | {"subifds": len(levels) - 1 or None}
                if at:
                    own = {"subfiletype": 1, "metadata": None, "resolution": None, "extratags": []}
                size = one.shape if interleaved else one.shape[:-1]
                file.write(one.in_order(work), shape=size, dtype=dtype, **tags | layout | own)
                one.file.close()


def check(image: Image) -> None:
    """Refuse nothing, since a plain TIFF holds any image."""


def write(path: Path, image: Image, blocks: writing.Blocks, work: Work) -> None:
    """Write a plain TIFF, which names its axes in JSON as tifffile does."""
    names = image.calibration.names
    last = "SYX" if names.endswith("SYX") else "YXS"
    order = sorted(range(len(names)), key=lambda axis: last.find(names[axis]))
    metadata = {
        **image.calibration.metadata.get("tiff", {}).get("description", {}),
        "axes": "".join(names[axis] for axis in order),
        notes.KEY: json.loads(notes.dump(image, ["tiff"])),
    }
    write_pages(path, image, blocks, work, order, {"metadata": metadata})
