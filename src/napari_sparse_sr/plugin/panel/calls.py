"""What the panel asks for, as calls of `upscale_layer`, and as the Python that repeats them."""

from dataclasses import fields
from typing import Any, NamedTuple

from ...api.choices import Optics
from ..source import LayerImage


class Call(NamedTuple):
    """Layers, and the options that they share."""

    layers: list[LayerImage]
    options: dict[str, Any]

    @property
    def key(self) -> tuple:
        """What is equal for calls that give the same result."""
        values = [one for v in self.options.values() for one in (v if type(v) is list else [v])]
        layers = [*self.layers, *(one for one in values if isinstance(one, LayerImage))]
        return [layer.key for layer in layers], repr(self.options)


class Spots(NamedTuple):
    """An `optics` value for a blur that is yet to be measured, on one layer or on each."""

    layer: LayerImage | None


def script(calls: list[Call], second: dict[str, Any]) -> str:
    """Python that repeats the calls, given a `viewer` with the same layers.

    `second` holds the options of the difference layer, which is left out for several layers.
    """
    lines = ["import napari_sparse_sr as sr", ""]
    for layers, options in calls:
        alone = len(calls) == len(layers) == 1
        given = options | (second if alone else {"difference": None})
        arguments = ", ".join(f"{name}={_code(value)}" for name, value in given.items())
        if alone:
            lines.append(f"upscaled, difference = sr.upscale_layer({layers[0]!r}, {arguments})")
            lines.append("viewer.add_layer(upscaled)")
            lines += ["viewer.add_layer(difference)"] if given.get("difference", True) else []
        else:
            lines.append(f"layers = {layers!r}")
            lines.append(f"for upscaled, _ in sr.upscale_layer(layers, {arguments}):")
            lines.append("    viewer.add_layer(upscaled)")
    return "\n".join(lines) + "\n"


def _code(value: Any) -> str:
    if isinstance(value, Optics):
        stated = (f.name for f in fields(value) if getattr(value, f.name) != f.default)
        return f"sr.Optics({', '.join(f'{name}={getattr(value, name)!r}' for name in stated)})"
    if isinstance(value, slice):
        return f"slice({value.start}, {value.stop})"
    if isinstance(value, tuple):
        return f"({', '.join(map(_code, value))}{',' * (len(value) == 1)})"
    return repr(value)
