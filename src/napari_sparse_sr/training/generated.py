"""Generated images to learn from, for when there are no sharp real ones.

Overlapping shapes whose sizes follow a power law (the dead leaves model) have the statistics of
tissue, terrain and photographs at every scale. Filaments and spots on a dark ground stand for
fluorescence.
"""

import math

import numpy as np
from PIL import Image, ImageDraw
from scipy import fft, ndimage

from ..core.work import SERIAL, Work
from .examples import TrainingPlane

_SIDE = 256
_DRAWN = 3  # shapes are drawn this much finer than a plane, so that their edges are antialiased


def generated_planes(
    count: int = 80, seed: int = 0, work: Work = SERIAL, soft: bool = False
) -> list[TrainingPlane]:
    """Seeded planes of 256 pixels a side, of which two in five look like fluorescence.

    `soft` planes look as a microscope's own pixels do: mostly fluorescence, mottled and blurred.
    """
    return work.map(lambda index: _plane(index, seed, soft), range(count))


def _plane(index: int, seed: int, soft: bool) -> TrainingPlane:
    rng = np.random.default_rng([seed, index])
    image = _leaves(rng) if index % 5 in ((0,) if soft else (0, 2, 4)) else _fluorescence(rng)
    if soft:
        image *= np.exp(_texture(rng, rng.uniform(0.3, 1.3)) * rng.uniform(0, 0.45))
        image = ndimage.gaussian_filter(image, rng.uniform(0.5, 1.8))
    else:
        image = ndimage.gaussian_filter(image, rng.uniform(0.2, 1.1))
        # Even a sharp real image has a little grain that no recording of it reveals.
        image += _texture(rng, rng.uniform(0, 1)) * (image.std() * 0.2 * rng.random() ** 2)
    offset, unit = float(image.mean()), float(image.std())
    return TrainingPlane(((image - offset) / unit).astype(np.float32), offset, unit, generated=True)


def _texture(rng: np.random.Generator, slope: float) -> np.ndarray:
    """A random field of variance 1, whose amplitude falls as frequency to the power -`slope`."""
    frequency = np.hypot(fft.fftfreq(_SIDE)[:, None], fft.rfftfreq(_SIDE)).astype(np.float32)
    spectrum = fft.rfft2(rng.standard_normal((_SIDE, _SIDE), np.float32))
    field = fft.irfft2(spectrum * (frequency + np.float32(0.02)) ** np.float32(-slope))
    return (field - field.mean()) / field.std()


def _outlines(rng: np.random.Generator, radii: np.ndarray, boxy: float = 0) -> list[list[float]]:
    """Polygons at random places on the drawing: ellipses, lobed blobs and boxes."""
    count, angles = len(radii), np.arange(32) * (2 * math.pi / 32)
    turns, phases = rng.uniform(0, 2 * math.pi, (2, count, 1))
    lobes = rng.uniform(-0.2, 0.2, (count, 1)).clip(0) * np.cos(3 * angles + phases)
    boxes = 1 / np.maximum(np.abs(np.cos(angles)), np.abs(np.sin(angles)))
    reach = np.where(rng.random((count, 1)) < boxy, boxes, 1 + lobes)
    stretch = rng.lognormal(0, rng.uniform(0.2, 0.7), (count, 1))
    points = reach * radii[:, None] * (np.cos(angles) * stretch + 1j * np.sin(angles) / stretch)
    centres = rng.uniform(-8, _SIDE + 8, (count, 2)) @ [1, 1j]
    return ((points * np.exp(1j * turns) + centres[:, None]) * _DRAWN).view(float).tolist()


def _canvas(level: float) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    drawing = Image.new("F", (_SIDE * _DRAWN,) * 2, level)
    return drawing, ImageDraw.Draw(drawing)


def _leaves(rng: np.random.Generator) -> np.ndarray:
    """Overlapping shaded shapes, some outlined as by a membrane, with patches of texture."""
    least, most = rng.uniform(1.2, 6), 70.0
    # A density of radius**-3 gives every octave of size the same area.
    count = int(2 * _SIDE**2 / (2 * math.pi * least**2 * math.log(most / least)))
    count = min(count, 1500)
    radii = rng.uniform(most**-2, least**-2, count) ** -0.5
    drawing, pen = _canvas(0.5)
    outlined = rng.uniform(-0.5, 0.7)
    for outline, (level, rim, width) in zip(
        _outlines(rng, radii, rng.uniform(0, 0.6)), rng.random((count, 3)).tolist(), strict=True
    ):
        pen.polygon(outline, fill=level)  # type: ignore[arg-type]
        if rim < outlined:
            pen.line(outline + outline[:2], 1 - level, int(_DRAWN * (1 + 2 * width)))  # type: ignore[arg-type]
    image = np.array(drawing.reduce(_DRAWN)) ** np.float32(rng.uniform(1, 2.5))
    image *= np.exp(_texture(rng, 3) * np.float32(rng.uniform(0.1, 0.5)))
    strength = np.exp(_texture(rng, 3) * np.float32(0.7)) * np.float32(rng.uniform(0, 0.25))
    return image * (1 + _texture(rng, rng.uniform(0.7, 1.6)) * strength).clip(0.1)


def _scattered(places: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """An image of points, at complex places that wrap around, each shared among four pixels."""
    image = np.zeros(_SIDE**2)
    top, left = np.floor(places.imag), np.floor(places.real)
    for y, x in ((top, left), (top, left + 1), (top + 1, left), (top + 1, left + 1)):
        shares = (1 - np.abs(places.imag - y)) * (1 - np.abs(places.real - x))
        at = (y.astype(int) % _SIDE * _SIDE + x.astype(int) % _SIDE).ravel()
        image += np.bincount(at, (shares * amounts).ravel(), _SIDE**2)
    return image.reshape(_SIDE, _SIDE).astype(np.float32)


def _fluorescence(rng: np.random.Generator) -> np.ndarray:
    """Cell bodies, clumps, filaments and spots, in a new mixture each time, over some haze."""
    drawing, pen = _canvas(0)
    cells, clumps = rng.uniform(8, 35, rng.integers(1, 14)), rng.uniform(1.5, 6, rng.integers(150))
    radii = np.concatenate([cells, clumps])
    for outline in _outlines(rng, radii):
        pen.polygon(outline, fill=rng.lognormal(-0.5, 0.7))  # type: ignore[arg-type]
    image = ndimage.gaussian_filter(np.array(drawing.reduce(_DRAWN)), rng.uniform(0.5, 2.5))
    image *= np.exp(_texture(rng, rng.uniform(1.2, 2.2)) * np.float32(rng.uniform(0.1, 0.6)))
    for width in rng.uniform((0.4, 0.9), (0.9, 2.6)).tolist():
        strands, spots = int(120 * rng.random() ** 3 / width), int(600 * rng.random() ** 3 / width)
        starts = rng.uniform(0, _SIDE, (strands + spots, 2)) @ [1, 1j]
        levels = rng.lognormal(-0.5, 0.7, strands + spots)
        bends = rng.normal(0, rng.uniform(0.005, 0.06), (strands, 300)).cumsum(axis=1)
        headings = rng.normal(rng.uniform(0, 7), rng.uniform(0.2, 3), (strands, 1)) + bends
        paths = starts[:strands, None] + 0.5 * np.exp(1j * headings).cumsum(axis=1)
        lit = np.arange(300) < rng.uniform(20, 300, (strands, 1))
        points = _scattered(paths, 1.25 * width * levels[:strands, None] * lit)
        points += _scattered(starts[strands:], 10 * width**2 * levels[strands:])
        image += ndimage.gaussian_filter(points, width, mode="wrap")
    return image + ndimage.gaussian_filter(image, rng.uniform(3, 8)) * np.float32(rng.random())
