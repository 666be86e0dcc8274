"""What a run needs to know of a layer, taken at once so that the layer can change or go."""

from dataclasses import dataclass
from typing import Any

from . import metadata


@dataclass(frozen=True)
class Snapshot:
    """A layer's pixels and state."""

    data: Any
    meta: dict[str, Any]
    path: str | None
    identity: Any

    @classmethod
    def of(cls, layer: Any) -> "Snapshot":
        """From an image layer."""
        if not hasattr(layer, "as_layer_data_tuple"):
            raise ValueError(
                "This is not a napari layer. Pass an image layer, or use upscale for arrays."
            )
        data, meta, kind = layer.as_layer_data_tuple()
        if kind == "labels":
            raise ValueError(
                f"{layer.name} is a labels layer: a class map, in which values between two labels "
                "mean nothing. Choose an image layer."
            )
        if kind != "image":
            raise ValueError(f"{layer.name} is a {kind} layer. Choose an image layer.")
        return cls(metadata.finest(data, meta), meta, layer.source.path, layer.unique_id)
