"""What a method must provide, and the helpers for declaring its parameters."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Protocol, Self, cast

import numpy as np

from ..core.box import Box
from ..core.work import Work

Arrays = Mapping[str, np.ndarray]


class Window(NamedTuple):
    """Input pixels for one tile, and where they lie in their plane."""

    planes: np.ndarray  # (n, h, w), float32 or float64, with no gaps; mirrored beyond the plane
    inverse_noise: np.ndarray | None  # one over each pixel's noise sigma; None if clean
    wanted: Box  # the part of the window whose detail is asked for
    plane: Box  # the whole plane, in the window's coordinates
    work: Work


class Enlarger(NamedTuple):
    """A model made ready to run."""

    #: The detail to add to bicubic in the wanted part, as float32 cells (see `imaging.cells`).
    detail: Callable[[Window], np.ndarray]
    halo: int  # input pixels read beyond the wanted ones
    tile: int  # a side that keeps one tile's time and memory small
    knows_noise: bool = False  # if not, the engine holds back its detail on noisy input
    denoises: bool = False  # whether removing noise is what it was trained for


class Implementation(Protocol):
    """A module that implements a method."""

    def check(self, arrays: Arrays, scale: Any, parameters: Any) -> None:
        """Raise `ValueError` unless the arrays are safe for the kernels to read."""

    def prepare(self, arrays: Arrays, scale: Any, parameters: Any) -> Enlarger:
        """Lay the arrays out for running."""

    def atoms(self, arrays: Arrays, scale: Any, parameters: Any) -> np.ndarray:
        """Fine patches, shape (count, side, side), that show what was learned."""


def parameter(default: Any, text: str, low: float = 0, high: float = 0, choices: tuple = ()) -> Any:
    """A parameter with its help text and its limits or choices."""
    return field(
        default=default, metadata={"help": text, "low": low, "high": high, "choices": choices}
    )


@dataclass(frozen=True)
class Parameters:
    """Base of the methods' parameters, which checks each against its limits."""

    module: ClassVar[str]  # of `methods`, which runs a model with these parameters

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """The parameters from names and values, with a message for a name that is unknown."""
        known = [item.name for item in fields(cls)]
        if unknown := sorted(set(values) - set(known)):
            raise ValueError(
                f"This method has no parameter {unknown[0]!r}. It has {', '.join(known)}."
            )
        return cls(**values)

    @property
    def implementation(self) -> Implementation:
        """The module that runs the model. It is imported when it is first used."""
        return cast(Implementation, importlib.import_module(f".{self.module}", __package__))

    def __post_init__(self) -> None:
        for item in fields(self):
            value, limits = getattr(self, item.name), item.metadata
            kind: Any = type(item.default)
            if limits["choices"] or kind is bool:
                allowed = limits["choices"] or (False, True)
                valid, wanted = value in allowed, f"one of {', '.join(map(str, allowed))}"
            else:
                valid = isinstance(value, Integral if kind is int else Real)
                valid = valid and limits["low"] <= value <= limits["high"]
                wanted = (
                    f"a {'whole ' * (kind is int)}number from {limits['low']} to {limits['high']}"
                )
            if not valid:
                raise ValueError(f"{item.name} is {value!r}. Give {wanted}.")
            object.__setattr__(self, item.name, kind(value))


def expect(arrays: Arrays, layout: Mapping[str, tuple]) -> None:
    """Check the arrays against `{name: shape}`, or `{name: (shape, limit)}` for indices."""
    if set(arrays) != set(layout):
        raise ValueError("it does not hold this method's arrays")
    for name, wanted in layout.items():
        array = arrays[name]
        shape, limit = wanted if isinstance(wanted[0], tuple) else (wanted, None)
        if array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}, not {shape}")
        low, high = (-1e6, 1e6) if limit is None else (0, limit - 1)
        if array.dtype.kind not in ("f" if limit is None else "iu"):
            raise ValueError(f"{name} has the wrong type")
        if array.size and not _within(array, low, high):
            raise ValueError(f"{name} has values out of range")


def _within(array: np.ndarray, low: float, high: float) -> bool:
    if array.dtype == np.float16:  # every finite one is in range, and its comparisons are slow
        return bool((array.view(np.uint16) & 0x7FFF).max() < 0x7C00)
    return low <= float(array.min()) and float(array.max()) <= high


def length(arrays: Arrays, name: str, axis: int, low: int, high: int) -> int:
    """The length of an array's axis, which must lie between the limits."""
    if name not in arrays or arrays[name].ndim == 0 or not low <= arrays[name].shape[axis] <= high:
        raise ValueError(f"{name} is missing or has an impossible size")
    return arrays[name].shape[axis]
