"""One tree of anchors with its regressors, and how it is applied to cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.box import turned
from ...kernels.anchored import Trace, sweep
from ...kernels.blending import Blend
from ...kernels.patches import Assembly, banded
from ...kernels.routing import Router
from ...kernels.tables import Tables
from ...kernels.taps import Reading, Taps
from ...simd.arrays import LANES, padded
from ..base import Window

SIDE = 7  # of the window of input pixels that features read
REACH = SIDE // 2
SPAN = 3  # input pixels that a patch covers, each way
ROUTING = LANES  # leading features that choose the leaf

# Bins of a pixel's amplitude over its noise's. Where noise dominates, finer anchors than the
# roots tell nothing, so those bins have one regressor a root: few tables are in use at once.
BIN_EDGES = (1.0, 1.35, 1.9, 2.8, 4.5, 8.0, 20.0)
COARSE_BINS = 5


def slot_table(roots: int, bins: int, coarse: int) -> np.ndarray:
    """The regressor of each bin and leaf, when the first `coarse` bins have one a root."""
    leaves = np.arange(roots * LANES, dtype=np.int32)
    rows = [leaves // LANES + found * roots for found in range(coarse)]
    return np.array(
        rows + [leaves + coarse * roots + k * len(leaves) for k in range(bins - coarse)]
    )


@dataclass(frozen=True)
class Stage:
    """A tree and its regressors. Fields are arrays of the model file."""

    filters: np.ndarray  # (7, 7, features), on input pixels
    context: np.ndarray  # (side, side, features), on earlier stages' detail; empty in the first
    roots: np.ndarray  # (roots, 16)
    children: np.ndarray  # (roots, 16 children, 16)
    edges: np.ndarray  # (bins - 1,)
    slots: np.ndarray  # (bins, leaves)
    regressors: np.ndarray  # (slots, features, patch values)


class Runner:
    """A stage laid out for the kernel, averaged over the first `turns` flips and turns."""

    def __init__(
        self,
        stage: Stage,
        scale: int,
        turns: int,
        tables: Tables | None = None,
        blended: bool = False,
    ) -> None:
        self.stage, self.scale, self.turns, self.blended = stage, scale, turns, blended
        self.tables = tables or Tables.of(banded(stage.regressors, SPAN))
        # The filters carry the average's weight.
        self.taps = Taps.of(stage.filters / turns, stage.context / turns, scale)
        # The edges are amplitudes against that of white noise, which the filters amplify.
        noise_gain = np.square(stage.filters[..., :ROUTING], dtype=np.float64).sum() / turns**2
        self.router = Router(
            padded(stage.roots.T, LANES),
            padded(stage.children.swapaxes(1, 2)),
            padded(
                np.append(
                    np.square(stage.edges) * noise_gain, [np.inf] * (LANES - len(stage.edges))
                )
            ),
            np.array(stage.slots, np.int32),
        )

    def add(
        self,
        window: Window,
        margin: int,
        context: np.ndarray | None,
        canvas: np.ndarray,
        traces: Sequence[Trace | None] = (None,) * 8,
        precise: bool = False,
    ) -> None:
        """Add to the canvas the patch of each pixel within `margin` of the wanted ones."""
        for turn in range(self.turns):
            seen, earlier, found = window, context, canvas
            if turn:
                seen = window.turned(turn)
                earlier = None if context is None else turned(context, turn).copy()
                found = seen.canvas(self.scale)
            anchors = seen.anchors(margin)
            sweep(
                Reading.of(seen.planes, earlier),
                seen.precision,
                anchors,
                self.taps,
                Blend.blank(anchors.shape[1], self.router) if self.blended else self.router,
                self.tables,
                Assembly.on(found, self.scale, SPAN, anchors, seen.plane),
                traces[turn],
                precise,
            )
            if turn:
                turned(canvas, turn)[...] += found


def context_side(scale: int) -> int:
    """Fine pixels of earlier detail that a stage reads: its cell, and half of the next."""
    return scale + 2 * max((scale + 1) // 2, 2)
