"""How a result's values are stored."""

from typing import NamedTuple

import numpy as np


class Encoding(NamedTuple):
    """A result's type, the value that marks its missing pixels, and its declared bit depth."""

    dtype: np.dtype
    nodata: float | None = None
    bit_depth: int | None = None

    def as_floats(self, precise: bool) -> "Encoding":
        """The encoding of a job that feeds another: the same values, not yet rounded."""
        return self._replace(dtype=np.dtype(np.float64 if precise else np.float32))
