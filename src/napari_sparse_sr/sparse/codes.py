"""Dictionaries laid out for the solvers, and sparse codes."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..simd.arrays import LANES, aligned_zeros, padded
from ..simd.jit import kernel, step
from ..simd.linalg import WIDE, add_rows
from ..simd.vector import peek, poke
from .screening import QuantisedRows

# The length that screening may leave out of an atom. Signals have little in those coordinates
# either, so the estimates' error barely grows.
_NEGLIGIBLE = 0.15


class Dictionary:
    """Atoms, shape (k, m), in the padded layouts that the solvers read."""

    def __init__(self, atoms: np.ndarray) -> None:
        self.size, self.dimension = atoms.shape
        self.rows = padded(atoms, WIDE, LANES)
        self.columns = padded(atoms.T, WIDE)
        self.panels = padded(self.columns.reshape(self.dimension, -1, LANES).swapaxes(0, 1))

    @cached_property
    def gram(self) -> np.ndarray:
        """The atoms' inner products."""
        exact = self.rows.astype(np.float64)
        return padded(exact @ exact.T, WIDE)

    @cached_property
    def quantised(self) -> QuantisedRows:
        """Unit atoms in bytes, for screening."""
        return QuantisedRows.of(self.rows, _NEGLIGIBLE)

    @cached_property
    def short_gram(self) -> np.ndarray:
        """Unit atoms' inner products, as int16 fractions of 2**15."""
        return np.rint(self.rows @ self.rows.T * 2**15).clip(1 - 2**15, 2**15 - 1).astype(np.int16)


class Codes(NamedTuple):
    """Codes of any length, as compressed sparse rows. Terms of one atom in a row add up."""

    starts: np.ndarray  # int64, one more than there are codes
    indices: np.ndarray  # int32
    values: np.ndarray  # float32

    @classmethod
    def of(cls, lengths: np.ndarray, indices: np.ndarray, values: np.ndarray) -> "Codes":
        """Build codes from each one's number of terms, and all terms in order."""
        starts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return cls(starts, np.asarray(indices, np.int32), np.asarray(values, np.float32))

    @classmethod
    def blank(cls, lengths: np.ndarray, room: int) -> "Codes":
        """Allocate codes for so many terms, which are yet to be written."""
        return cls.of(lengths, np.empty(room, np.int32), np.empty(room, np.float32))

    @classmethod
    def zeros(cls, count: int) -> "Codes":
        """Codes with no terms."""
        return cls.blank(np.zeros(count, int), 0)

    @classmethod
    def from_dense(cls, dense: np.ndarray) -> "Codes":
        """Convert an array with a column for each atom."""
        rows, indices = np.nonzero(dense)
        return cls.of(np.bincount(rows, minlength=len(dense)), indices.copy(), dense[rows, indices])

    @classmethod
    def joined(cls, parts: Sequence["Codes"]) -> "Codes":
        """The codes of whole parts, one after another."""
        if len(parts) == 1:
            return parts[0]
        fields = [(np.diff(part.starts), part.indices, part.values) for part in parts]
        return cls.of(*map(np.concatenate, zip(*fields, strict=True)))

    def dense(self, size: int) -> np.ndarray:
        """Convert the codes to an array with `size` columns."""
        count, terms = len(self.starts) - 1, slice(self.starts[0], self.starts[-1])
        rows, out = np.repeat(np.arange(count), np.diff(self.starts)), aligned_zeros(count, size)
        np.add.at(out.ravel(), rows * size + self.indices[terms], self.values[terms])
        return out

    def part(self, rows: slice) -> "Codes":
        """A view of consecutive codes."""
        return self._replace(starts=self.starts[rows.start : rows.stop + 1])

    def mixed(self, rows: np.ndarray, weights: np.ndarray) -> "Codes":
        """For each row of `rows`, the sum of the codes that it names, times their `weights`."""
        chosen = rows.ravel().astype(np.int64)
        lengths = self.starts[chosen + 1] - self.starts[chosen]
        out = Codes.blank(lengths, lengths.sum())
        _gather(self, chosen, weights.ravel().astype(np.float32), out)
        return out._replace(starts=out.starts[:: rows.shape[1]].copy())

    def times(self, atoms: np.ndarray) -> np.ndarray:
        """Each code's combination of padded atoms."""
        out = aligned_zeros(len(self.starts) - 1, atoms.shape[1])
        _combine_codes(self, atoms, out)
        return out


def unit_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows scaled to unit length, and their lengths. A zero row stays zero."""
    lengths = np.sqrt(np.square(rows, dtype=np.float64).sum(axis=1, keepdims=True))
    return (rows / np.where(lengths > 0, lengths, 1)).astype(rows.dtype), lengths[:, 0]


def largest_correlation(atoms: np.ndarray) -> float:
    """The dictionary's coherence: the largest absolute cosine between two atoms."""
    unit = unit_rows(atoms)[0]
    return float(np.abs(np.triu(unit @ unit.T, 1)).max())


@step
def combine_row(
    indices: np.ndarray, values: np.ndarray, atoms: np.ndarray, out: np.ndarray
) -> None:
    """Add one sparse code's combination of atoms to `out`."""
    add_rows(out, values, indices, len(indices), atoms)


@kernel
def combine(indices: np.ndarray, values: np.ndarray, atoms: np.ndarray, out: np.ndarray) -> None:
    """Add each sparse code's combination of atoms to its row of `out`."""
    for row in range(len(indices)):
        combine_row(indices[row], values[row], atoms, out[row])


@kernel
def _combine_codes(codes: Codes, atoms: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        start, stop = codes.starts[row], codes.starts[row + 1]
        combine_row(codes.indices[start:stop], codes.values[start:stop], atoms, out[row])


@kernel
def _gather(codes: Codes, rows: np.ndarray, weights: np.ndarray, out: Codes) -> None:
    for at in range(len(rows)):
        start, place = codes.starts[rows[at]], out.starts[at]
        for term in range(out.starts[at + 1] - place):
            poke(out.indices, place + term, peek(codes.indices, start + term))
            poke(out.values, place + term, weights[at] * peek(codes.values, start + term))
