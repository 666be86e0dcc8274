"""What the panel has been asked to do, apart from its widgets."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from ...imaging.optics import Optics
from ...io.atomic import replacing
from ..snapshot import Snapshot

_REMEMBERED = 8


@dataclass(frozen=True)
class Target:
    """A layer to enlarge, and the part of it."""

    snapshot: Snapshot
    region: tuple[slice, ...] | None = None


@dataclass(frozen=True)
class Settings:
    """The options of a run."""

    scale: int
    method: str
    model: str | None = None  # a file; `None` for the built-in one
    axes: tuple[int, int] | None = None
    noise: str | float = "auto"
    conserve: bool = False
    difference: str = "detail"
    reference: Snapshot | None = None

    def script(self, targets: list[Target]) -> str:
        """Python that repeats the run, given a `viewer` with the same layers."""
        lines = ["import napari_sparse_sr as sr", ""]
        arguments = [str(self.scale), f"method={self.method!r}"]
        if self.model is not None:
            lines.append(f"model = sr.load({self.model!r})")
            arguments.append("model=model")
        for name in ("axes", "noise", "conserve", "difference"):
            if (value := getattr(self, name)) != getattr(Settings, name):
                arguments.append(f"{name}={value!r}")
        if self.reference is not None:
            arguments.append(f"reference=viewer.layers[{self.reference.meta['name']!r}]")
        for target in targets:
            parts = [f"viewer.layers[{target.snapshot.meta['name']!r}]", *arguments]
            if target.region is not None:
                parts.append(
                    f"region=({', '.join(f'slice({s.start}, {s.stop})' for s in target.region)})"
                )
            lines.append(f"upscaled, difference = sr.upscale_layer({', '.join(parts)})")
            lines += ["viewer.add_layer(upscaled)", "viewer.add_layer(difference)"]
        return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Training:
    """The options of a training run."""

    scale: int
    method: str
    optics: Optics
    layers: list[Snapshot] = field(default_factory=list)
    folder: Path | None = None
    low_resolution: list[Snapshot] = field(default_factory=list)
    adapt: bool = False
    seed: int = 0
    parameters: dict[str, Any] = field(default_factory=dict)


class Library:
    """The models that the user has trained or loaded. Trained ones are kept in `folder`."""

    def __init__(self) -> None:
        self.folder = platformdirs.user_data_path("napari-sparse-sr", appauthor=False)
        self.loaded: dict[str, Any] = {}
        self.recent: list[str] = []
        with suppress(OSError, ValueError, TypeError):
            paths = json.loads((self.folder / "recent.json").read_text("utf-8"))
            self.recent = [path for path in paths if Path(path).is_file()]

    def add(self, path: str, model: Any) -> None:
        """Put a model first among the recent ones, which are saved if there is a home folder."""
        self.recent = list(dict.fromkeys([path, *self.recent]))[:_REMEMBERED]
        self.loaded = {name: one for name, one in self.loaded.items() if name in self.recent} | {
            path: model
        }
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(self.folder / "recent.json", overwrite=True) as draft:
                draft.write_text(json.dumps(self.recent), "utf-8")
