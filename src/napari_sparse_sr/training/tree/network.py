"""The error of all stages together on a piece of examples, and its gradient."""

from typing import NamedTuple

import numpy as np

from ...kernels.stage import gradients
from ...kernels.stage.gradients import BORDER
from ...kernels.stage.project import OUTPUTS, PARITIES, TERMS, packed
from ...kernels.stage.regress import FLIPS, Anchors
from ...methods.base import Arrays
from ...methods.tree import layer_filters
from ...simd.arrays import LANES, aligned_zeros, padded, round_up
from ...simd.jit import kernel
from ...simd.vector import peek
from .pool import Piece, Pool

_ACROSS, _DOWN = np.indices((TERMS, TERMS))
_PARITY_READ = np.arange(PARITIES)[:, None, None] ^ (_ACROSS == 2) ^ 2 * (_DOWN == 2)
_SIGN_REVERSED = np.float32((-1) ** ((_ACROSS == 2) ^ (_DOWN == 2)))[..., None, None]


def transposed(filters: np.ndarray) -> np.ndarray:
    """The filters that carry a gradient back: inputs and outputs change places, and mirror."""
    swapped = padded(filters, OUTPUTS)[_PARITY_READ, _ACROSS, :, _DOWN] * _SIGN_REVERSED
    return swapped.transpose(0, 1, 4, 2, 3)


class Weights(NamedTuple):
    """A model's arrays laid out for both directions."""

    forward: list[np.ndarray]
    backward: list[np.ndarray]
    anchors: Anchors
    transposed: Anchors
    thresholds: np.ndarray | None

    @classmethod
    def of(cls, arrays: Arrays) -> "Weights":
        """From the arrays."""
        layers, anchors = layer_filters(arrays), Anchors.of(arrays["anchors"], arrays["regressors"])
        return cls(
            [packed(one) for one in layers],
            [packed(transposed(one)) for one in layers[1:]],
            anchors,
            anchors._replace(regressors=padded(arrays["regressors"].swapaxes(2, 3))),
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
                energy += row
    return energy


class Network:
    """One thread's room for running `crops` examples forward and back."""

    def __init__(self, arrays: Arrays, pool: Pool, crops: int) -> None:
        self.pool, self.crops, self._layers = pool, crops, layer_filters(arrays)
        stages, size, channels = arrays["anchors"].shape
        self.reach, side = self._layers[0].shape[2], pool.size + 2 * pool.halo
        # Layers start where the last one's first output is the first crop's first pixel.
        self._corner = pool.halo - stages - 1
        width = round_up(crops * side - 2 * self._corner - 2)
        self.width, self._stride = width + 2 * self._corner + 2, side
        self._counts = [(one.shape[2], round_up(one.shape[4], OUTPUTS)) for one in self._layers]
        heights = [pool.size + 2 * (stages - layer) for layer in range(stages + 1)]

        def plain(rows: int, count: int) -> np.ndarray:
            return aligned_zeros(rows + 2 * BORDER, PARITIES * count, width + 2 * LANES)

        def blocks(rows: int, count: int) -> np.ndarray:
            return aligned_zeros(rows, width // LANES, PARITIES * count, LANES)

        sizes = list(zip(heights, self._counts, strict=True))
        self._terms = [aligned_zeros(h + 2, width * PARITIES * TERMS * n) for h, (n, _) in sizes]
        self._ring = aligned_zeros(3, width * PARITIES * TERMS * max(map(max, self._counts)))
        self._features = [blocks(h, n) for h, (_, n) in sizes]
        self._shrunk = (
            [blocks(h, n) for h, (_, n) in sizes] if "thresholds" in arrays else self._features
        )
        self._gradients = [plain(h, n) for h, (_, n) in sizes]
        self._codes, self._slopes = (
            plain(heights[0], channels // PARITIES),
            blocks(heights[0], channels // PARITIES),
        )
        self._shares = [aligned_zeros(h, width, FLIPS * round_up(size)) for h in heights[:-1]]
        self._sums = [aligned_zeros(h, width) for h in heights[:-1]]
        self._by_pixel = aligned_zeros(3, width, channels)
        room = FLIPS * round_up(size)
        self._spare = *aligned_zeros(2, channels), np.zeros(room, np.int64), aligned_zeros(room)

    def _precision(self, piece: Piece, stage: int) -> np.ndarray:
        assert piece.precision is not None
        first, (rows, width) = self._corner + stage + 1, self._sums[stage].shape
        part = piece.precision[first : first + rows, first : first + width]
        return padded(part, width)

    def forward(self, weights: Weights, piece: Piece, band: float) -> float:
        """The sum of the squared errors."""
        source, pitch = piece.inputs, self.width
        start = self._corner * (PARITIES * self.reach * pitch + 1)
        for layer, (inputs, outputs) in enumerate(self._counts):
            features, wanted = self._features[layer], np.full(PARITIES, outputs)
            gradients.convolve(
                source,
                start,
                pitch,
                inputs,
                weights.forward[layer],
                wanted,
                self._terms[layer],
                features,
            )
            if layer == len(self._sums):
                break
            if weights.thresholds is not None:
                gradients.shrink(
                    features,
                    self._precision(piece, layer),
                    weights.thresholds[layer],
                    self._shrunk[layer],
                )
            gradients.blend(
                self._shrunk[layer],
                weights.anchors,
                layer,
                np.float32(band),
                self._shares[layer],
                self._sums[layer],
                self._by_pixel[0],
                self._codes,
            )
            source, pitch = self._codes.ravel(), self._codes.shape[2]
            start = BORDER * self._codes[0].size + LANES
        pool = self.pool
        return _residual(
            features,
            pool.components,
            pool.valid,
            pool.outputs,
            piece.chosen,
            self._stride,
            self._gradients[-1],
        )

    def backward(self, weights: Weights, piece: Piece, band: float) -> dict[str, np.ndarray]:
        """After `forward`: each array's gradient of half the error, and each anchor's `use`."""
        regressors, anchors = (
            aligned_zeros(*one.shape) for one in (weights.anchors.regressors, weights.anchors.rows)
        )
        use, thresholds = (
            aligned_zeros(*anchors.shape[:2]),
            aligned_zeros(*anchors.shape[::2], LANES),
        )
        filters = []
        for layer in range(len(self._counts) - 1, -1, -1):
            (inputs, outputs), gradient = self._counts[layer], self._gradients[layer]
            sums = aligned_zeros(PARITIES, TERMS * inputs, TERMS, outputs, LANES)
            gradients.correlate(self._terms[layer], gradient, sums)
            shape = self._layers[layer].shape
            filters.append((sums @ np.ones(LANES, np.float32))[..., : shape[4]].reshape(shape))
            if (stage := layer - 1) < 0:
                break
            slopes, wanted = self._slopes[: len(self._sums[stage])], np.full(PARITIES, inputs)
            gradients.convolve(
                gradient.ravel(),
                LANES - 2,
                gradient.shape[2],
                outputs,
                weights.backward[stage],
                wanted,
                self._ring,
                slopes,
            )
            totals = regressors[stage], anchors[stage], use[stage]
            gradients.blend_backward(
                self._shrunk[stage],
                slopes,
                self._shares[stage],
                self._sums[stage],
                np.float32(band),
                weights.transposed,
                stage,
                self._by_pixel,
                self._spare,
                totals,
                self._gradients[stage],
            )
            if weights.thresholds is not None:
                gradients.shrink_backward(
                    self._features[stage],
                    self._precision(piece, stage),
                    weights.thresholds[stage],
                    self._gradients[stage],
                    thresholds[stage],
                )
        atoms, *links, first = filters
        found = {
            "filters": first,
            "atoms": atoms,
            "anchors": anchors,
            "regressors": regressors,
            "use": use,
        }
        found["links"] = np.array(links[::-1], np.float32).reshape(
            -1, *atoms.shape[:4], atoms.shape[2]
        )
        return (
            found if weights.thresholds is None else found | {"thresholds": thresholds.sum(axis=2)}
        )
