"""The things that a user comes to do, each with only its own fields."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from qtpy.QtWidgets import QWidget

from ...api.choices import Optics, neighbour_reach
from ...api.options import HELP
from ...core.image import Image
from ...core.units import metres
from ..source import LayerImage
from . import viewing
from .blur_form import BlurForm
from .parts import Chooser, column, form, number, sentence, set_silently, tell, tick

_DIMS = "Removing noise dims faint spots and lowers their peaks."
_BIAS = f"{_DIMS} Untick it to measure them."
_ALONE, _AXES = "Each plane alone", {"T": "time", "Z": "z"}
_SYMBOLS = {"nanometer": "nm", "micrometer": "µm", "millimeter": "mm", "meter": "m"}


class Task:
    """Some fields, and the options of `upscale_layer` that they stand for."""

    title: str
    purpose: str
    native: QWidget
    blur: BlurForm | None = None

    def __init__(self, viewer: Any, changed: Callable[[], None]) -> None:
        self._viewer, self._changed = viewer, changed

    def _lay_out(self, *parts: Any) -> None:
        self.native = column(sentence(self.purpose), *parts)
        for part in parts:
            getattr(part, "fields", part).changed.connect(lambda *_: self._changed())

    def follow(self, chosen: list[Any]) -> list[Any]:
        """Take up the viewer's layers, and return those that a run would take."""
        if self.blur is not None:
            self.blur.follow()
        return chosen

    def fill(self, image: Image, known: dict[str, Any]) -> None:
        """Start from the first layer's image, and from what `actions.read_images` knows."""

    def suits(self, model: Any) -> bool:
        """Whether a model fits the fields as they stand."""
        return False

    def adopt(self, model: Any) -> None:
        """Set the fields for a model, or for none."""

    def options(self, has_model: bool) -> dict[str, Any]:
        """The options as the fields stand."""
        raise NotImplementedError


def _scale_field(label: str, tooltip: str, value: float, most: int = 8) -> Any:
    return number(label, tooltip, value, 1, most, 2, 1)


def _plain(scale: float) -> float:
    """A whole scale as an integer, as a script would give it."""
    return int(scale) if scale % 1 == 0 else scale


class Enlarge(Task):
    """The form for enlarging planes."""

    title, purpose = "Enlarge", "Makes pixels smaller, and edges cleaner than interpolation does."

    def __init__(self, viewer: Any, changed: Callable[[], None]) -> None:
        super().__init__(viewer, changed)
        self.scale = _scale_field("Scale", "How many times more pixels, whole or not.", 3)
        self.size = number("Pixel size", "The result's pixel size.", 1, 1e-6, 1e9, 6)
        self.denoise = tick("Also remove noise", HELP["denoise"][1])
        self._step, self._by_size = 0.0, False
        self.scale.changed.connect(self._scale_typed)
        self.size.changed.connect(self._size_typed)
        self._lay_out(form(self.scale, self.size), self.denoise, sentence(_BIAS))
        self.size.visible = False

    def _scale_typed(self) -> None:
        self._by_size = False
        if self._step:
            set_silently(self.size, self._step / self.scale.value)

    def _size_typed(self) -> None:
        self._by_size = True
        set_silently(self.scale, float(np.clip(self._step / self.size.value, 1, 8)))

    def fill(self, image: Image, known: dict[str, Any]) -> None:
        across = image.calibration.axis("X")
        usable = across.unit and 1e-3 < abs(across.step) < 1e6
        self._step = abs(across.step) if usable else 0.0
        self.size.visible = bool(self._step)
        with self.size.changed.blocked():
            self.size.native.setDecimals(max(3 - int(np.log10(self._step or 1) // 1), 0))
            self.size.native.setSingleStep(self._step / 20)
        self.size.native.setSuffix(f" {unit_symbol(across.unit)}")
        self._scale_typed()

    def suits(self, model: Any) -> bool:
        return model.scale == np.ceil(self.scale.value)

    def adopt(self, model: Any) -> None:
        if model is not None and not self.suits(model):
            set_silently(self.scale, model.scale)
            self._scale_typed()

    def options(self, has_model: bool) -> dict[str, Any]:
        size = (
            {"pixel_size": self.size.value}
            if self._by_size
            else {"scale": _plain(self.scale.value)}
        )
        return size | ({"denoise": self.denoise.value} if self.denoise.value or has_model else {})


def unit_symbol(unit: str | None) -> str:
    """A unit as it is printed."""
    return _SYMBOLS.get(unit or "", unit or "pixels")


class Denoise(Task):
    """The form for removing noise."""

    title = "Remove noise"
    purpose = "Measures the noise and removes it, keeping the pixels' size and the image's light."

    def __init__(self, viewer: Any, changed: Callable[[], None]) -> None:
        super().__init__(viewer, changed)
        self.planes = Chooser("Planes used", HELP["across"][1], {_ALONE: None})
        self.help, self._named = sentence(), 0
        self.planes.changed.connect(self._explain)
        self._lay_out(form(self.planes), self.help, sentence(_DIMS))
        self._explain()

    def fill(self, image: Image, known: dict[str, Any]) -> None:
        names = image.calibration.names
        stacks = [at for at, name in enumerate(names) if name not in "YXCS" and image.shape[at] > 1]
        named = {_AXES[names[at]]: (names[at],) for at in stacks if names[at] in _AXES}
        entries: dict[str, Any] = {
            f"Neighbours in {' and '.join(named)}" if named else _ALONE: None
        }
        for word, across in named.items():
            entries.setdefault(f"Neighbours in {word}", across)
        for at in (at for at in stacks if names[at] not in _AXES):
            entries[f"Neighbours along axis {at} ({image.shape[at]} planes)"] = (at,)
        entries.setdefault(_ALONE, ())
        self._named = len(named)
        self.planes.offer(entries)
        self._explain()

    def _explain(self) -> None:
        across = self.planes.value
        most = neighbour_reach(self._named if across is None else len(across))
        helped = f"Up to {most} planes on each side help each plane, as far as they agree with it."
        tell(self.help, helped if most and not self.planes.box.native.isHidden() else None)

    def suits(self, model: Any) -> bool:
        return model.scale == 1 and not model.undoes_blur

    def adopt(self, model: Any) -> None:
        self.planes.box.visible = model is None  # a trained model sees one plane
        self._explain()

    def options(self, has_model: bool) -> dict[str, Any]:
        across = None if has_model else self.planes.value
        return {"scale": 1, "denoise": True} | ({} if across is None else {"across": across})


class Deblur(Task):
    """The form for undoing the instrument's blur."""

    title = "Undo the blur"
    purpose = "Sharpens what the optics blurred. It first fits a model to that blur."
    blur: BlurForm

    def __init__(self, viewer: Any, changed: Callable[[], None]) -> None:
        super().__init__(viewer, changed)
        ways = BlurForm.from_file, BlurForm.on_spots, BlurForm.from_psf, BlurForm.from_settings
        self.blur = BlurForm(viewer, *ways, BlurForm.from_mtf, BlurForm.stated)
        self.scale = _scale_field("Scale", "1 keeps the pixels; more also enlarges.", 2)
        self.denoise = tick("Also remove noise", HELP["denoise"][1], True)
        self._lay_out(self.blur, form(self.scale), self.denoise, sentence(_BIAS))

    def fill(self, image: Image, known: dict[str, Any]) -> None:
        suited = BlurForm.from_file if known["has_optics"] else BlurForm.on_spots
        self.blur.fill(image, BlurForm.from_mtf if image.calibration.geo else suited)

    def suits(self, model: Any) -> bool:
        return model.scale == np.ceil(self.scale.value)

    def adopt(self, model: Any) -> None:
        self.blur.native.setVisible(model is None)  # a model has its own
        if model is not None and not self.suits(model):
            set_silently(self.scale, model.scale)

    def options(self, has_model: bool) -> dict[str, Any]:
        options = {"scale": _plain(self.scale.value), "denoise": self.denoise.value}
        return options if has_model else options | {"optics": self.blur.optics()}


class Isotropic(Task):
    """The form for enlarging z."""

    title = "Make z isotropic"
    purpose = "Adds slices until voxels are cubes. It learns how from the stack's own planes."
    blur: BlurForm

    def __init__(self, viewer: Any, changed: Callable[[], None]) -> None:
        super().__init__(viewer, changed)
        self.depth = _scale_field("Scale in z", "It starts from the voxel size.", 2, 12)
        self.scale = _scale_field("In x and y", "More than 1 also enlarges each slice.", 1)
        ways = BlurForm.none, BlurForm.from_file, BlurForm.on_spots, BlurForm.from_psf
        self.blur = BlurForm(viewer, *ways, BlurForm.stated_in_z)
        kinds = {
            "Decide from the stack": None,
            "Optical planes": "point",
            "Averaged sections": "area",
        }
        self.slices = Chooser(
            "Slices are", "A microscope takes z at points; sections average.", kinds
        )
        self.voxels = sentence()
        self._ratio: float | None = None
        self._coarse, self._order = "z", ["z", "y", "x"]
        self._from_voxels = False
        self.depth.changed.connect(lambda: setattr(self, "_from_voxels", False))
        self.scale.changed.connect(self._match_voxels)
        self._lay_out(self.voxels, form(self.depth, self.scale), self.blur, form(self.slices))

    @property
    def _slices_open(self) -> bool:
        """Whether the way to know the blur leaves open how the slices were taken."""
        return self.blur.way.value in (BlurForm.none, BlurForm.stated_in_z)

    def _match_voxels(self) -> None:
        self._from_voxels = self._ratio is not None and 1 < self._ratio * self.scale.value <= 12
        if self._ratio is not None and self._ratio * self.scale.value > 1:
            set_silently(self.depth, min(self._ratio * self.scale.value, 12))

    def fill(self, image: Image, known: dict[str, Any]) -> None:
        self._coarse, self._ratio = known["coarse_axis"] or ("z", None)
        named = [name for name in image.calibration.names.lower() if name in "zyx"]
        self._order = named if len(named) == 3 else ["z", "y", "x"]
        self.depth.label = f"Scale in {self._coarse}"
        self.scale.label = "In " + " and ".join(name for name in "xyz" if name != self._coarse)
        self._match_voxels()
        if image.size("Z") == 1:
            tell(self.voxels, "This layer is not a z-stack.")
        elif self._ratio is None:
            tell(self.voxels, "The layer does not give its voxel size, so type the scale in z.")
        else:
            tell(self.voxels, f"One {self._coarse} step is now {self._ratio:.3g} pixels long.")

    def suits(self, model: Any) -> bool:
        return model.scale == (np.ceil(self.depth.value), 1)

    def adopt(self, model: Any) -> None:
        self.blur.native.setVisible(model is None)
        self.slices.box.visible = model is None and self._slices_open
        if model is not None and not self.suits(model):
            set_silently(self.depth, model.factors[0])
            self._from_voxels = False

    def options(self, has_model: bool) -> dict[str, Any]:
        across = _plain(self.scale.value)
        each = (_plain(self.depth.value) if one == self._coarse else across for one in self._order)
        options: dict[str, Any] = {"scale": tuple(each)}
        if self._from_voxels:
            options = {"isotropic": True} | ({"scale": across} if across > 1 else {})
        optics = None if has_model else self.blur.optics()
        if not has_model and self._slices_open and self.slices.value:
            optics = replace(optics or Optics(), axial_sampling=self.slices.value)
        return options if optics is None else options | {"optics": optics}


class Guided(Task):
    """Coarse bands on a sharper one's grid."""

    title = "Sharpen with a guide"
    purpose = "Gives coarse bands the detail of sharper bands of the same field."

    def __init__(self, viewer: Any, changed: Callable[[], None]) -> None:
        super().__init__(viewer, changed)
        self.guide = Chooser("Guide", HELP["guide"][1])
        self._chosen_by_user = False
        self.guide.changed.connect(lambda: setattr(self, "_chosen_by_user", True))
        self._lay_out(form(self.guide))

    def follow(self, chosen: list[Any]) -> list[Any]:
        layers = [one for one in viewing.images(self._viewer) if hasattr(one, "contrast_limits")]
        opened = [layer for layer in layers if not viewing.source_of(layer)]
        coarsest = max(map(_coarseness, opened), default=())
        grids: dict[tuple, list[Any]] = {}
        for layer in sorted(opened, key=lambda one: (not _overlaps(one, chosen), _coarseness(one))):
            if _coarseness(layer) < coarsest:
                grids.setdefault((_coarseness(layer), *layer.translate[-2:]), []).append(layer)
        groups = [*grids.values(), *([one] for one in layers if _coarseness(one) < coarsest)]
        entries = {viewing.describe(group): group for group in groups}
        self.guide.offer(entries, *([] if self._chosen_by_user else groups[:1]))
        if not (guide := self.guide.value):
            return chosen
        coarser = [one for one in (*opened, *chosen) if _coarseness(one) > _coarseness(guide[0])]
        others = [layer for layer in opened if layer in coarser and _overlaps(layer, guide)]
        return [layer for layer in chosen if layer in coarser] or others or chosen

    def options(self, has_model: bool) -> dict[str, Any]:
        if not self.guide.value:
            raise ValueError("There is no guide. Open sharper bands of the same field as well.")
        return {"guide": [LayerImage(layer) for layer in self.guide.value]}


def _coarseness(layer: Any) -> tuple[float, int]:
    """Less for smaller pixels, and for more of them where layers do not say their size."""
    size = abs(layer.scale[-1]) * (metres(str(layer.units[-1])) or 1)
    return float(f"{size:.6g}"), -viewing.shape_of(layer)[-1]


def _overlaps(layer: Any, others: list[Any]) -> bool:
    first, last = layer.extent.world[:, -2:]
    extents = (other.extent.world[:, -2:] for other in others)
    return any((first <= theirs[1]).all() and (theirs[0] <= last).all() for theirs in extents)
