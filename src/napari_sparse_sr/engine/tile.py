"""One tile from start to finish: fill gaps, find detail, add it to bicubic, limit and store."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ..core.axes import has_alpha
from ..core.box import Box
from ..core.work import Work
from ..imaging.bicubic import REACH, add_cubic
from ..imaging.gaps import fill, find_missing
from ..imaging.raster import cut
from ..methods.base import Window
from ..methods.model import Model
from . import holdback, limits
from .conserve import conserve, put_back
from .encoding import Encoding

_HUGE = 2.0**100  # larger values could overflow float32 on their way through a kernel

#: A tile's noise. Given one colour's planes (n, h, w), that colour's number, the box that they
#: cover and their prescale, it gives runs of frames, each with one over every pixel's noise, or
#: with `None` if those frames have none.
TileNoise = Callable[[np.ndarray, int, Box, float], Iterable[tuple[slice, np.ndarray | None]]]


@dataclass(frozen=True)
class TileSettings:
    """All that `enlarge_tile` needs beside the pixels, their noise and the model."""

    plane: Box  # the whole source plane
    noisy: bool  # whether any plane may have noise
    encoding: Encoding
    floats: np.dtype  # the type to work in
    denoise: bool = False  # whether a model that removes noise may do so
    conserve: bool = False
    tile: int | None = None
    prescale: float = 1.0  # a power of two that lifts minute float64 data into float32's range
    learned: bool = True  # if not, the result is plain bicubic

    def puts_back(self, model: Model) -> bool:
        """Whether the model takes noise away, and that is not wanted."""
        return self.learned and model.removes_noise and not self.denoise

    def margin(self, model: Model) -> int:
        """Input pixels beyond a tile whose result affects it."""
        margin = REACH if self.conserve else 2 * limits.RADIUS
        if self.noisy and not model.enlarger.knows_noise:
            margin += holdback.RADIUS
        if self.noisy and self.puts_back(model):
            blur = zip(model.recorder.margins, model.factors, strict=True)
            margin += REACH + max(-(-fine // factor) for fine, factor in blur)
        return margin

    def context(self, model: Model) -> int:
        """Input pixels beyond a tile that it can depend on."""
        return self.margin(model) + model.enlarger.halo + _fill_depth(model)


def _fill_depth(model: Model) -> int:
    return model.enlarger.halo + REACH + holdback.RADIUS


def enlarge_tile(
    model: Model,
    settings: TileSettings,
    noise: TileNoise,
    block: np.ndarray,
    extent: Box,
    box: Box,
    out: np.ndarray,
    work: Work,
) -> None:
    """Enlarge `box` into `out`. `block` (n, colours, rows, columns) is the source's `extent`."""
    (down, across), encoding, colours = model.factors, settings.encoding, block.shape[1]
    outer = box.grow(settings.margin(model), settings.plane)
    frame = outer.grow(model.enlarger.halo)
    window, missing, hidden = _read_window(settings, block, extent, frame, _fill_depth(model))
    by_cell = out.reshape(*out.shape[:2], -1, down, box.shape[1], across).swapaxes(3, 4)
    if missing is not None and box.of(missing, frame).all():
        encoding.mark_missing(by_cell, box.of(block, extent))
        return
    prescale = safe_prescale(window, block.dtype, settings.prescale)
    if prescale != 1:
        window *= prescale
    inner, radius = outer.within(frame), 0 if settings.conserve else limits.RADIUS
    for colour in range(colours):
        alpha = has_alpha(colours) and colour == colours - 1
        stack = np.ascontiguousarray(window[:, colour])
        for frames, inverse_noise in noise(stack, colour, frame, prescale):
            part, planes = (frames, colour), stack[frames]
            if settings.learned and not alpha:
                seen = Window(planes, inverse_noise, inner, settings.plane.within(frame), work)
                cells = _enlarge(model, settings, seen)
            else:
                cells = np.zeros(
                    (len(planes), outer.shape[0], down * across, outer.shape[1]), planes.dtype
                )
                add_cubic(cells, planes, model.factors, inner, linear=alpha)
            if settings.conserve:
                conserve(cells, outer.of(planes, frame), model.factors)
            gaps = None if hidden is None else outer.of(hidden[part], frame)
            limits.keep_within_bounds(cells, planes, inner, encoding, gaps, radius, prescale)
            if prescale != 1:
                cells[..., : outer.shape[1]] /= prescale
            corner = box.top * down, box.left * across
            encoding.store(cells, model.factors, box.within(outer), corner, out[part])
    if missing is not None:
        encoding.mark_missing(by_cell, box.of(block, extent))


def safe_prescale(values: np.ndarray, dtype: np.dtype, prescale: float) -> float:
    """The prescale, or a lower power of two if values from a source of this type could overflow."""
    if dtype.kind != "f":
        return prescale
    peak = float(max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)))
    return 2.0 ** -(math.frexp(peak)[1] - 90) if peak * prescale > _HUGE else prescale


def _read_window(
    settings: TileSettings, block: np.ndarray, extent: Box, frame: Box, depth: int
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Over the frame: the filled floats, missing pixels, and missing or transparent ones."""
    window = np.empty((*block.shape[:2], *frame.shape), settings.floats)
    source = frame.grow(depth, settings.plane)
    raw = source.of(block, extent)
    values = np.asarray(raw)
    hidden = missing = find_missing(raw, settings.encoding.nodata)
    if has_alpha(block.shape[1]) and (clear := values[:, -1:] <= 0).any():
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


def _enlarge(model: Model, settings: TileSettings, window: Window) -> np.ndarray:
    """The wanted cells: bicubic, and as much of the model's detail as there are grounds for."""
    planes, wanted = window.planes, window.wanted
    cells = model.enlarger.detail(window)
    gains = holdback.roughness_gains(planes, wanted, model)
    if window.inverse_noise is not None and not model.enlarger.knows_noise:
        holdback.hold_back(gains, cells, window.inverse_noise, wanted, model)
    if planes.dtype != cells.dtype:
        cells = cells[..., : wanted.shape[1]].astype(planes.dtype, order="C")
    add_cubic(cells, planes, model.factors, wanted, gains)
    if window.inverse_noise is not None and settings.puts_back(model):
        put_back(cells, wanted.of(planes, Box(0, 0, *planes.shape[1:])), gains, model)
    return cells
