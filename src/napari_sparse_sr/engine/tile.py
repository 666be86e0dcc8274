"""One tile from start to finish: fill gaps, find detail, add it to bicubic, store."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.axes import Axes, luma
from ..core.box import Box
from ..core.work import Work
from ..imaging.gaps import fill, find_missing, representable
from ..imaging.noise import Noise, precision_map
from ..imaging.resample import REACH, cut, interpolate
from ..methods.base import Window
from ..methods.model import Model
from . import cells, holdback, quantise

_HUGE = 2.0**100  # larger values could overflow float32 on their way through a kernel


@dataclass(frozen=True)
class Recipe:
    """Everything about a run but its pixels and its model."""

    axes: Axes
    plane: Box  # the whole source plane
    noise: tuple[Noise, ...]  # of each channel
    dtype: np.dtype
    precise: bool  # whether the work needs float64
    nodata: float | None = None
    conserve: bool = False
    tile: int | None = None
    gain: float = 1.0  # a power of two that lifts minute float64 data into float32's range
    learned: bool = True  # if not, the result is plain bicubic

    @cached_property
    def clip_radius(self) -> int:
        """How far clipping may move intensity."""
        return quantise.RADIUS if self.dtype.kind in "iu" and not self.conserve else 0

    def margin(self, model: Model) -> int:
        """Input pixels beyond a tile whose result affects it."""
        held = any(self.noise) and not model.enlarger.knows_noise
        return 2 * self.clip_radius + REACH * self.conserve + holdback.RADIUS * held

    def context(self, model: Model) -> int:
        """Input pixels beyond a tile that it can depend on."""
        return self.margin(model) + model.enlarger.halo + _fill_depth(model)


def _fill_depth(model: Model) -> int:
    return model.enlarger.halo + REACH + holdback.RADIUS


def enlarge_tile(
    model: Model,
    recipe: Recipe,
    noise: Noise,
    block: np.ndarray,
    held: Box,
    box: Box,
    out: np.ndarray,
    work: Work,
) -> None:
    """Enlarge `box` into `out`. `block` (n, colours, rows, columns) holds `held` of the source."""
    scale, colours = model.scale, block.shape[1]
    wide = box.grow(recipe.margin(model), recipe.plane)
    frame = wide.grow(model.enlarger.halo)
    window, missing, hidden = _read_window(recipe, block, held, frame, _fill_depth(model))
    lost = None if missing is None else box.of(missing, frame)
    if lost is not None and lost.all():
        out[...] = _markers(box.of(block, held), recipe).repeat(scale, -1).repeat(scale, -2)
        return
    gain = recipe.gain
    if block.dtype.kind == "f" and (peak := float(max(window.max(), -window.min()))) * gain > _HUGE:
        gain = 2.0 ** -(math.frexp(peak)[1] - 90)
    if gain != 1:
        window, noise = window * gain, noise.scaled(gain)
    detail, corner = None, (0, 0)
    if recipe.learned:
        detail, corner = _find_detail(model, recipe, noise, luma(window), frame, wide, work)
    for colour in range(colours):
        alpha = colours in (2, 4) and colour == colours - 1
        planes = np.ascontiguousarray(window[:, colour])
        added = None if alpha else detail
        fine = interpolate(
            planes, scale, (*wide.corner_in(frame), *wide.shape), added, corner, linear=alpha
        )
        if recipe.conserve:
            cells.conserve(fine, np.ascontiguousarray(wide.of(planes, frame)))
        if gain != 1:
            with np.errstate(over="ignore"):
                fine /= gain
        if recipe.dtype.kind in "iu":
            limits = quantise.bounds(recipe.dtype, recipe.nodata)
            gaps = None if hidden is None else wide.of(hidden[:, colour], frame)
            quantise.keep_in_range(fine, scale, limits, gaps, recipe.clip_radius)
            quantise.round_in_place(fine, limits, (wide.top * scale, wide.left * scale))
        elif gain < 1 or recipe.dtype.itemsize < fine.itemsize:  # overshoot must stay finite
            largest = np.finfo(recipe.dtype).max
            np.clip(fine, -largest, largest, out=fine)
        np.copyto(out[:, colour], box.of(fine, wide, scale), "unsafe")
    _mark_missing(recipe, box.of(block, held), lost, out, scale)


def _read_window(
    recipe: Recipe, block: np.ndarray, held: Box, frame: Box, depth: int
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The frame's pixels as floats with gaps filled; what is missing; that or transparent."""
    window = np.empty(
        (*block.shape[:2], *frame.shape), np.float64 if recipe.precise else np.float32
    )
    source = frame.grow(depth, recipe.plane)
    raw = source.of(block, held)
    values = np.asarray(raw)
    hidden = missing = find_missing(raw, recipe.nodata)
    if block.shape[1] in (2, 4) and (clear := values[:, -1:] <= 0).any():
        hidden = np.zeros(raw.shape, bool) if missing is None else missing.copy()
        hidden[:, :-1] |= clear  # the colour under a transparent pixel means nothing
    if hidden is not None:
        values = values.astype(window.dtype, order="C")
        fill(values.reshape(-1, *source.shape), hidden.reshape(-1, *source.shape), depth)
    corner = frame.corner_in(source)
    masks = [
        m if m is None else cut(m, *corner, np.empty(window.shape, bool)) for m in (missing, hidden)
    ]
    return cut(values, *corner, window), masks[0], masks[1]


def _find_detail(
    model: Model,
    recipe: Recipe,
    noise: Noise,
    planes: np.ndarray,
    frame: Box,
    wide: Box,
    work: Work,
) -> tuple[np.ndarray, tuple[int, int]]:
    """The detail to add to bicubic, and where `wide` starts in it."""
    planes = np.ascontiguousarray(planes)
    precision = precision_map(planes, noise) if noise else None
    detail = model.enlarger.detail(
        Window(planes, precision, wide.within(frame), recipe.plane.within(frame), work)
    )
    if precision is None or model.enlarger.knows_noise:
        return detail, wide.corner_in(frame)
    return holdback.hold_back(
        wide.of(detail, frame, model.scale), wide.of(precision, frame), model
    ), (0, 0)


def _markers(values: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Missing input values as the output's type holds them."""
    data = np.asarray(values)
    if recipe.dtype.kind == "f" or data.dtype == recipe.dtype:
        with np.errstate(over="ignore"):
            return data.astype(recipe.dtype)
    marker = representable(recipe.nodata, recipe.dtype)
    if marker is None and not np.ma.getmaskarray(values).all():
        raise ValueError(
            f"The image has missing pixels, which {recipe.dtype} cannot mark. "
            "Give a nodata value that fits it, or a float dtype."
        )
    return np.full(data.shape, marker or 0, recipe.dtype)


def _mark_missing(
    recipe: Recipe, source: np.ndarray, lost: np.ndarray | None, out: np.ndarray, scale: int
) -> None:
    """Move valid pixels off the nodata value, and give missing ones their input's marker."""
    marker = representable(recipe.nodata, recipe.dtype)
    if marker is not None:
        if recipe.dtype.kind == "f":
            np.copyto(out, np.nextafter(marker, recipe.dtype.type(not marker)), where=out == marker)
        elif np.iinfo(recipe.dtype).min < marker < np.iinfo(recipe.dtype).max:
            np.copyto(out, marker + 1, where=out == marker)
    if lost is not None:
        n, colour, y, x = np.nonzero(lost)
        split = out.reshape(*out.shape[:2], -1, scale, source.shape[3], scale)
        split[n, colour, y, :, x] = _markers(source[n, colour, y, x], recipe)[:, None, None]
