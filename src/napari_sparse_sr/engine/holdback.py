"""A gain for each cell's detail, which falls to 0 where the image gives no grounds for it."""

import weakref

import numpy as np

from ..core.box import Box
from ..core.work import SERIAL
from ..imaging.bicubic import interpolate
from ..imaging.cells import to_cells
from ..imaging.raster import box_sum
from ..methods.base import Window
from ..methods.model import Model
from ..simd.jit import kernel, step
from ..simd.vector import peek, poke

RADIUS = 2  # of the neighbourhood whose detail is weighed against noise, in input pixels
_CAUTION = 2.5  # a Wiener gain has 1, but the energy of so few pixels scatters
_responses: "weakref.WeakKeyDictionary[Model, tuple[float, float]]" = weakref.WeakKeyDictionary()

# The weight of curvature in roughness and in smooth variation, the ratios of the two between which
# the gain rises, and the weight of curvature along the rows. The first spares a Gaussian hill 3
# pixels wide, the second only planes, and the third whatever hardly changes from slice to slice.
_HILLS, _PLANES, _COLUMNS = (0, 2.5, 0.14, 0.28, 1), (1, 0, 0.01, 0.03, 1), (1, 0, 0.05, 0.3, 0)


def roughness_gains(planes: np.ndarray, box: Box, model: Model | None = None) -> np.ndarray:
    """0 where the `box` of planes (n, h, w) is so smooth that cubic interpolation is exact, else 1.

    A learned model scales with contrast, so it would draw its pattern on the faintest slope.
    Removing noise, with a model or none, has work to do on a hill, and is kept off planes alone.
    A model for z enlarges only down the rows, so only roughness in that direction counts.
    """
    gains = np.empty((len(planes), *box.shape), np.float32)
    rows = np.empty((3, 3, box.shape[1] + 4), np.float32)
    kind: tuple[float, ...] = _PLANES
    if model is not None:
        kind = _COLUMNS if model.is_axial else _PLANES if model.removes_noise else _HILLS
    settings = tuple(map(np.float32, kind))
    _roughness_gains(planes, box, settings, rows, gains)
    return gains


@step
def _laplacian(values: np.ndarray, above: int, at: int, below: int, sideways: float) -> float:
    middle = peek(values, at)
    across = (peek(values, at - 1) - middle) + (peek(values, at + 1) - middle)
    return sideways * across + ((peek(values, above) - middle) + (peek(values, below) - middle))


@step
def _sum_of_nine(rows: np.ndarray, x: int, y: int) -> np.float32:
    size, sums = rows.shape[1], np.float32(0)
    for row in (y % 3 * size, (y + 1) % 3 * size, (y + 2) % 3 * size):
        sums += (peek(rows, row + x) + peek(rows, row + x + 2)) + peek(rows, row + x + 1)
    return sums


@kernel
def _roughness_gains(
    planes: np.ndarray, box: Box, settings: tuple, rows: np.ndarray, gains: np.ndarray
) -> None:
    """`rows` keeps the last three rows of curvature, of roughness and of smooth variation."""
    curved, rough, smooth = rows[0], rows[1], rows[2]
    in_rough, in_smooth, low, high, sideways = settings
    size, pitch = rows.shape[2], planes.shape[2]
    for n in range(len(planes)):
        for y in range(gains.shape[1] + 4):
            first = (n * planes.shape[1] + box.top + y - 2) * pitch + box.left - 2
            newest, middle, oldest = y % 3 * size, (y + 2) % 3 * size, (y + 1) % 3 * size
            for x in range(size):
                at = first + x
                poke(curved, newest + x, _laplacian(planes, at - pitch, at, at + pitch, sideways))
            if y < 2:
                continue
            for x in range(size - 2):
                bend = abs(
                    _laplacian(curved, oldest + x + 1, middle + x + 1, newest + x + 1, sideways)
                )
                poke(rough, newest + x, bend + in_rough * abs(peek(curved, middle + x + 1)))
            for x in range(size - 2):
                at = first - pitch + x + 1
                across = abs(peek(planes, at + 1) - peek(planes, at - 1))
                down = abs(peek(planes, at + pitch) - peek(planes, at - pitch))
                poke(
                    smooth,
                    newest + x,
                    across + down + in_smooth * abs(peek(curved, middle + x + 1)),
                )
            if y < 4:
                continue
            out = gains[n, y - 4]
            for x in range(len(out)):
                ratio = _sum_of_nine(rough, x, y + 1) / (
                    _sum_of_nine(smooth, x, y + 1) + np.float32(1e-37)
                )
                out[x] = min(
                    max((ratio - low) * (np.float32(1) / (high - low)), np.float32(0)),
                    np.float32(1),
                )


def _noise_response(model: Model) -> tuple[float, float]:
    """On unit white noise: the detail's energy in a cell, and the gain that leaves least noise."""
    if model not in _responses:
        halo, size = model.enlarger.halo, 32
        frame = Box(0, 0, size + 2 * halo, size + 2 * halo)
        noise = np.random.default_rng(0).standard_normal((1, *frame.shape), np.float32)
        cells = model.enlarger.detail(Window(noise, None, frame.grow(-halo), frame, SERIAL))
        detail = cells[..., :size].astype(np.float64)
        smooth = to_cells(
            interpolate(noise, model.factors, (halo, halo, size, size)), model.factors
        )
        energy = np.square(detail).mean() + 1e-12
        _responses[model] = (
            energy * detail.shape[2],
            float(np.clip(-(smooth * detail).mean() / energy, 0, 1)),
        )
    return _responses[model]


def hold_back(
    gains: np.ndarray, detail: np.ndarray, inverse_noise: np.ndarray, box: Box, model: Model
) -> None:
    """Multiply the gains by a Wiener gain. `inverse_noise` covers the cells' `box`."""
    expected, floor = _noise_response(model)
    energy = np.empty_like(gains)
    _energy(detail, inverse_noise, box, energy)
    down, across = (box_sum(np.ones((1, 1, size), np.float32), RADIUS)[0, 0] for size in box.shape)
    down *= _CAUTION * expected
    _wiener(box_sum(energy, RADIUS), down, across, np.float32(floor), gains)


@kernel
def _energy(detail: np.ndarray, inverse_noise: np.ndarray, box: Box, out: np.ndarray) -> None:
    for n in range(len(out)):
        for y in range(out.shape[1]):
            weights, sums = inverse_noise[n, box.top + y, box.left :], out[n, y]
            for x in range(len(sums)):
                sums[x] = 0
            for phase in range(detail.shape[2]):
                values = detail[n, y, phase]
                for x in range(len(sums)):
                    sums[x] += (values[x] * weights[x]) * (values[x] * weights[x])


@kernel
def _wiener(
    energy: np.ndarray, down: np.ndarray, across: np.ndarray, floor: float, gains: np.ndarray
) -> None:
    """Noise alone would give an energy of `down[y] * across[x]`."""
    for n in range(len(gains)):
        for y in range(len(down)):
            found, row, unit = energy[n, y], gains[n, y], down[y]
            for x in range(len(across)):
                noise = unit * across[x]
                row[x] *= np.float32(1) + (floor - np.float32(1)) * noise / max(found[x], noise)
