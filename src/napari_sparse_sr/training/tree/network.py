"""The error of all stages together on a piece of examples, and its gradient."""

from typing import NamedTuple

import numpy as np

from ...kernels.stage.layers import BORDER, convolve, correlate
from ...kernels.stage.project import OUTPUTS, PARITIES, TERMS, packed
from ...kernels.stage.route import VARIANTS, Anchors
from ...kernels.stage.shrink import shrink, shrink_backward
from ...kernels.stage.steering import (
    Rivals,
    Totals,
    blend_backward,
    blend_forward,
    nearest_backward,
    nearest_forward,
)
from ...methods.base import Arrays
from ...methods.tree import layer_filters
from ...simd.arrays import LANES, aligned_zeros, padded, round_up
from ...simd.jit import kernel
from ...simd.vector import peek
from .pool import Piece, Pool

_ACROSS, _DOWN = np.indices((TERMS, TERMS))
_PARITY_READ = np.arange(PARITIES)[:, None, None] ^ (_ACROSS == 2) ^ 2 * (_DOWN == 2)
_SIGN_REVERSED = ((-1) ** ((_ACROSS == 2) ^ (_DOWN == 2))).astype(np.float32)[..., None, None]


def transposed(filters: np.ndarray) -> np.ndarray:
    """The filters that carry a gradient back: inputs and outputs change places, and mirror."""
    swapped = filters[_PARITY_READ, _ACROSS, :, _DOWN] * _SIGN_REVERSED
    return swapped.transpose(0, 1, 4, 2, 3)


class Weights(NamedTuple):
    """A model's arrays laid out for both directions."""

    forward: list[np.ndarray]
    backward: list[np.ndarray]
    anchors: Anchors
    thresholds: np.ndarray | None

    @classmethod
    def of(cls, arrays: Arrays) -> "Weights":
        """Lay out a model's stored arrays."""
        layers, anchors = layer_filters(arrays), Anchors.of(arrays["anchors"], arrays["regressors"])
        return cls(
            [packed(one) for one in layers],
            [packed(transposed(one)) for one in layers[1:]],
            anchors,
            np.exp(arrays["thresholds"]) if "thresholds" in arrays else None,
        )


@kernel
def _residual(
    found: np.ndarray,
    components: np.ndarray,
    valid: np.ndarray,
    outputs: np.ndarray,
    chosen: np.ndarray,
    stride: int,
    gradient: np.ndarray,
) -> float:
    """Write what is found less the truth into a plain gradient, and return its energy."""
    energy, channels = 0.0, found.shape[2]
    for y in range(len(found)):
        for crop in range(len(chosen)):
            known = valid[chosen[crop], y]
            for component in range(len(outputs)):
                truth, row = components[chosen[crop], y, component], np.float32(0)
                out = gradient[y + BORDER, outputs[component], LANES + crop * stride :]
                for x in range(len(truth)):
                    at = crop * stride + x
                    at = (at & -LANES) * channels + outputs[component] * LANES + (at & (LANES - 1))
                    out[x] = (peek(found[y], at) - truth[x]) * known[x]
                    row += out[x] * out[x]
                energy += float(row)
    return energy


class _Layer:
    """Room for what one layer finds and for its gradient."""

    def __init__(self, filters: np.ndarray, height: int, width: int) -> None:
        self.shape, self.height, self.width = filters.shape, height, width
        #: Channels of each parity.
        self.inputs, self.outputs = filters.shape[2], filters.shape[4]
        self.terms = aligned_zeros(height + 2, width * PARITIES * TERMS * self.inputs)
        self.features, self.shrunk = self.blocks(), self.blocks()
        self.gradient = self.plain()

    def blocks(self) -> np.ndarray:
        """Room for its outputs in blocks."""
        return aligned_zeros(self.height, self.width // LANES, PARITIES * self.outputs, LANES)

    def plain(self) -> np.ndarray:
        """Room for its outputs as plain rows, with a border."""
        rows = self.height + 2 * BORDER
        return aligned_zeros(rows, PARITIES * self.outputs, self.width + 2 * LANES)

    def filter_gradient(self) -> np.ndarray:
        """The gradient of the layer's filters, once that of its outputs is known."""
        sums = aligned_zeros(
            PARITIES, TERMS * self.inputs, TERMS, round_up(self.outputs, OUTPUTS), LANES
        )
        correlate(self.terms, self.gradient, sums)
        return (sums @ np.ones(LANES, np.float32))[..., : self.shape[4]].reshape(self.shape)


class Network:
    """One thread's room for running `crops` examples forward and back."""

    def __init__(self, arrays: Arrays, pool: Pool, crops: int, blended: bool) -> None:
        self.pool, self.crops, self.reach = pool, crops, arrays["filters"].shape[2]
        stages, size, channels = arrays["anchors"].shape
        # Layers start where the last one's first output is the first crop's first pixel.
        self._corner, self._stride = pool.halo - stages - 1, pool.size + 2 * pool.halo
        width = round_up(crops * self._stride - 2 * self._corner - 2)
        self.width = width + 2 * self._corner + 2
        *self._stages, self._atoms = (
            _Layer(filters, pool.size + 2 * (stages - index), width)
            for index, filters in enumerate(layer_filters(arrays))
        )
        widest = max(self._stages[0].outputs, self._atoms.outputs)
        self._ring = aligned_zeros(3, width * PARITIES * TERMS * widest)
        rows, codes = self._stages[0].height + 1, PARITIES * self._atoms.inputs  # one row is spare
        self._codes = aligned_zeros(rows, codes, width + 2 * LANES)
        self._slopes = aligned_zeros(rows, width // LANES, codes, LANES)
        self._by_pixel = aligned_zeros(3, width, channels)
        choices = VARIANTS * round_up(size)
        self._spare = np.zeros(max(choices, width), np.int64), aligned_zeros(max(choices, width))
        self._forward = blend_forward if blended else nearest_forward
        self._backward = blend_backward if blended else nearest_backward
        self._kept = [
            (aligned_zeros(stage.height, width, choices), aligned_zeros(stage.height, width))
            if blended
            else Rivals(bits := aligned_zeros(stage.height, 3, width), bits.view(np.int32))
            for stage in self._stages
        ]

    def _inverse_noise(self, piece: Piece, index: int) -> np.ndarray:
        assert piece.inverse_noise is not None
        first, stage = self._corner + index + 1, self._stages[index]
        return padded(
            piece.inverse_noise[first:, first:][: stage.height, : stage.width], stage.width
        )

    def forward(self, weights: Weights, piece: Piece, band: float) -> float:
        """Run a piece through all layers, and return the sum of its squared errors."""
        start = self._corner * (PARITIES * self.reach * self.width + 1)
        source = piece.inputs, start, self.width
        for index, layer in enumerate([*self._stages, self._atoms]):
            features, wanted = layer.features, np.full(PARITIES, layer.outputs)
            convolve(*source, layer.inputs, weights.forward[index], wanted, layer.terms, features)
            if layer is self._atoms:
                break
            if weights.thresholds is not None:
                inverse_noise, features = self._inverse_noise(piece, index), layer.shrunk
                shrink(layer.features, inverse_noise, weights.thresholds[index], features)
            routing = weights.anchors, index, np.float32(band), self._kept[index]
            self._forward(features, *routing, self._by_pixel[0], self._codes)
            source = self._codes.ravel(), LANES, self._codes.shape[2]
        truth = self.pool.components, self.pool.valid, self.pool.outputs, piece.chosen
        return _residual(features, *truth, self._stride, self._atoms.gradient)

    def backward(self, weights: Weights, piece: Piece, band: float) -> dict[str, np.ndarray]:
        """After `forward`: each array's gradient of half the error, and each anchor's `use`."""
        stages, size, channels = weights.anchors.rows.shape
        regressors = aligned_zeros(stages, size, 2, channels, channels)
        anchors, use = aligned_zeros(stages, size, channels), aligned_zeros(stages, size)
        thresholds, after = aligned_zeros(stages, channels, LANES), self._atoms
        for index, stage in reversed(list(enumerate(self._stages))):
            slopes, wanted = self._slopes[: stage.height], np.full(PARITIES, after.inputs)
            source = after.gradient.ravel(), LANES - 2, after.gradient.shape[2]
            convolve(*source, after.outputs, weights.backward[index], wanted, self._ring, slopes)
            features = stage.features if weights.thresholds is None else stage.shrunk
            routing = weights.anchors, index, np.float32(band), self._kept[index]
            totals = Totals(regressors[index], anchors[index], use[index])
            gradient, after = stage.gradient[BORDER:], stage
            self._backward(
                features, self._slopes, *routing, self._by_pixel, self._spare, totals, gradient
            )
            if weights.thresholds is not None:
                noise = self._inverse_noise(piece, index), weights.thresholds[index]
                shrink_backward(stage.features, *noise, gradient, thresholds[index])
        first, *links = (stage.filter_gradient() for stage in self._stages)
        found = {
            "filters": first,
            "links": np.array(links, np.float32).reshape(
                -1, *self._atoms.shape[:4], first.shape[4]
            ),
            "atoms": self._atoms.filter_gradient(),
            "anchors": anchors,
            "regressors": regressors[..., : weights.anchors.codes].reshape(
                *regressors.shape[:4], PARITIES, -1
            ),
            "use": use,
        }
        return found if weights.thresholds is None else found | {"thresholds": thresholds.sum(2)}
