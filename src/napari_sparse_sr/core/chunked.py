"""Large files as arrays that are read on demand, and that can be sent to another process."""

import itertools
import math
import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

EAGER_BYTES = 2**25  # smaller files are read at once
_CACHE_BYTES = 192 * 2**20
_BLOCK_PIXELS = 2**18

Reader = Callable[[tuple[slice, ...]], np.ndarray]


def _decode(
    opener: Callable[[], Reader], block: list[int], shape: tuple[int, ...], place: tuple[int, ...]
) -> np.ndarray:
    cuts = zip(place, block, shape, strict=True)
    return opener()(tuple(slice(at * n, min((at + 1) * n, size)) for at, n, size in cuts))


class FileArray:
    """An array that `opener()` can read parts of.

    Tiles overlap and a file's strips may span it, so decoded blocks of whole `chunks` are kept
    for a while. With no `chunks`, any part is as cheap to read as another and nothing is kept.
    """

    def __init__(
        self,
        opener: Callable[[], Reader],
        shape: tuple[int, ...],
        dtype: Any,
        chunks: tuple[int, ...] | None,
        cache_bytes: int = _CACHE_BYTES,
    ) -> None:
        self._arguments = opener, shape, dtype, chunks, cache_bytes
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.ndim = len(shape)
        self.chunks = chunks or shape
        self._open = lru_cache(1)(opener)
        self._lock = threading.Lock()
        self._block: list[int] = []
        if chunks is not None:
            self._block = list(chunks)
            for axis in np.argsort(shape)[-2:]:  # thin strips are read several at once
                wanted = min(_BLOCK_PIXELS // math.prod(self._block), 512 // chunks[axis])
                self._block[axis] *= max(wanted, 1)
            size = math.prod(self._block) * self.dtype.itemsize
            # With no reference back to the array, its blocks and its file go as soon as it does.
            decode = partial(_decode, self._open, self._block, shape)
            self._read_block = lru_cache(max(cache_bytes // size, 1))(decode)

    def __reduce__(self) -> tuple:
        return FileArray, self._arguments

    def keeping_rows(self, count: int) -> "FileArray":
        """The same array, keeping only about so many rows of blocks: for one of many files."""
        rows = self._block[-2] if self._block else 0
        size = count * rows * math.prod(self.shape) // self.shape[-2] * self.dtype.itemsize
        return FileArray(*self._arguments[:4], min(size, _CACHE_BYTES))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[()], dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        index = index if isinstance(index, tuple) else (index,)
        if Ellipsis in index:
            at = index.index(Ellipsis)
            index = (*index[:at], *[slice(None)] * (self.ndim + 1 - len(index)), *index[at + 1 :])
        parts = itertools.zip_longest(index, self.shape, fillvalue=slice(None))
        wanted = [range(size)[part] for part, size in parts]  # type: ignore[arg-type]
        if any(isinstance(part, range) and not part for part in wanted):
            return np.empty([len(part) for part in wanted if isinstance(part, range)], self.dtype)
        ends = [(p, p) if isinstance(p, int) else sorted((p[0], p[-1])) for p in wanted]
        with self._lock:
            box = self._read(tuple(slice(first, last + 1) for first, last in ends))
        return box[tuple(0 if isinstance(p, int) else slice(None, None, p.step) for p in wanted)]

    def _read(self, index: tuple[slice, ...]) -> np.ndarray:
        if not self._block:
            return self._open()(index)
        places = [
            range(p.start // n, (p.stop - 1) // n + 1)
            for p, n in zip(index, self._block, strict=True)
        ]
        out = None
        for place in itertools.product(*places):
            block, source, target = self._read_block(place), [], []
            for part, at, n in zip(index, place, self._block, strict=True):
                start, stop = max(part.start, at * n), min(part.stop, (at + 1) * n)
                source.append(slice(start - at * n, stop - at * n))
                target.append(slice(start - part.start, stop - part.start))
            out = (
                np.empty_like(block, shape=[p.stop - p.start for p in index])
                if out is None
                else out
            )
            out[tuple(target)] = block[tuple(source)]
        assert out is not None
        return out

    def loaded_if_small(self) -> Any:
        """A numpy array of all of it if that is small, and otherwise itself."""
        if math.prod(self.shape) * self.dtype.itemsize > EAGER_BYTES:
            return self
        return self._open()(tuple(slice(0, size) for size in self.shape))
