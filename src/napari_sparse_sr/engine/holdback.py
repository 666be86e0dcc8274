"""Holding back detail that noise alone would explain, for models that did not train on noise."""

import weakref

import numpy as np

from ..core.box import Box
from ..core.work import SERIAL
from ..imaging.resample import box_sum, interpolate
from ..methods.base import Window
from ..methods.model import Model
from ..simd.jit import kernel
from .cells import adjust, spread_cells, sum_cells

RADIUS = 2  # of the neighbourhood whose detail is weighed, in input pixels
_CAUTION = 2.5  # a Wiener gain has 1, but the energy of so few pixels scatters
_responses: "weakref.WeakKeyDictionary[Model, tuple[float, float]]" = weakref.WeakKeyDictionary()


def _noise_response(model: Model) -> tuple[float, float]:
    """On unit white noise: the detail's energy in a cell, and the gain that leaves least noise."""
    if model not in _responses:
        scale, halo, size = model.scale, model.enlarger.halo, 32
        frame = Box(0, 0, size + 2 * halo, size + 2 * halo)
        noise = np.random.default_rng(0).standard_normal((1, *frame.shape), np.float32)
        canvas = model.enlarger.detail(Window(noise, None, frame.grow(-halo), frame, SERIAL))
        detail = frame.grow(-halo).of(canvas, frame, scale).astype(np.float64)
        smooth = interpolate(noise, scale, (halo, halo, size, size))
        energy = np.square(detail).mean() + 1e-12
        _responses[model] = (
            energy * scale**2,
            float(np.clip(-(smooth * detail).mean() / energy, 0, 1)),
        )
    return _responses[model]


def hold_back(detail: np.ndarray, precision: np.ndarray, model: Model) -> np.ndarray:
    """The detail scaled, cell by cell, by a Wiener gain. `precision` is 1 / sigma."""
    expected, floor = _noise_response(model)
    detail, precision = np.ascontiguousarray(detail), np.ascontiguousarray(precision)
    energy = np.empty_like(precision)
    _energy(detail, precision, np.zeros((2, detail.shape[2]), np.float32), energy)
    count = box_sum(np.ones_like(energy[:1]), RADIUS)
    noise = count * np.float32(_CAUTION * expected)
    losses = (floor - 1) * noise / np.maximum(box_sum(energy, RADIUS), noise)
    adjust(detail, 0, losses, np.zeros_like(losses))
    return detail


@kernel
def _energy(detail: np.ndarray, precision: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    scale, weights, sums = detail.shape[1] // out.shape[1], rows[0], rows[1]
    for n in range(len(out)):
        for y in range(out.shape[1]):
            spread_cells(precision[n, y], weights)
            for row in range(y * scale, (y + 1) * scale):
                values = detail[n, row]
                for x in range(len(values)):
                    sums[x] += (values[x] * weights[x]) * (values[x] * weights[x])
            sum_cells(sums, out[n, y])
