"""The trees in model files of version 1, which give the results that they always gave.

Each stage routes a pixel down two levels of anchors and a bin of its noise, and adds a patch.
"""

from dataclasses import dataclass, fields

import numpy as np

from ..core.box import Box, turned
from ..imaging.cells import to_cells, to_fine
from ..imaging.resample import cut
from ..kernels.patches import Assembly, banded
from ..kernels.tables import Tables
from ..kernels.taps import Differences, Taps
from ..kernels.version_one.blending import Blend
from ..kernels.version_one.routing import Router
from ..kernels.version_one.sweep import sweep
from ..simd.arrays import LANES, padded
from .base import Arrays, Enlarger, Window, expect, length
from .gradients import as_images
from .parameters import VersionOneTreeParameters as Parameters

SIDE = 7  # of the window of input pixels that features read
REACH = SIDE // 2
SPAN = 3  # input pixels that a patch covers, each way
ROUTING = LANES  # leading features that choose the leaf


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
        blended: bool = False,
    ) -> None:
        self.stage, self.scale, self.turns, self.blended = stage, scale, turns, blended
        self.tables = Tables.of(banded(stage.regressors, SPAN))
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
        self, window: Window, context: np.ndarray | None, fine: np.ndarray, refined: bool
    ) -> None:
        """Add this stage's detail to `fine`, which holds the window's wanted part."""
        for turn in range(self.turns):
            seen = window.turned(turn) if turn else window
            earlier = None if context is None else np.ascontiguousarray(turned(context, turn))
            assembly = Assembly.of(len(fine), seen.wanted, seen.plane, self.scale, SPAN)
            width = assembly.anchors.shape[1]
            sweep(
                Differences.of(seen.planes, earlier),
                seen.precision,
                self.taps,
                Blend.blank(width, self.router) if self.blended else self.router,
                self.tables,
                assembly,
                refined,
            )
            found = to_fine(assembly.cells, (self.scale, self.scale), seen.wanted.shape[1])
            turned(fine, turn)[...] += found


def context_side(scale: int) -> int:
    """Fine pixels of earlier detail that a stage reads: its cell, and half of the next."""
    return scale + 2 * max((scale + 1) // 2, 2)


def _stages(arrays: Arrays, parameters: Parameters) -> list[Stage]:
    return [
        Stage(*(arrays[f"{index}.{item.name}"] for item in fields(Stage)))
        for index in range(parameters.stages)
    ]


def _blends(parameters: Parameters) -> bool:
    """Whether regressors are blended near their boundaries.

    An anchor that rounding flips sets off others in later stages. With more than two trees, that
    would make the result depend on the image's units.
    """
    return parameters.stages * parameters.turns > 2


def check(arrays: Arrays, scale: int, parameters: Parameters) -> None:
    """See `Implementation`."""
    layout: dict[str, tuple] = {}
    roots, features = parameters.roots, parameters.features
    for index in range(parameters.stages):
        bins = length(arrays, f"{index}.slots", 0, 1, LANES)
        tables = length(arrays, f"{index}.regressors", 0, 1, bins * roots * LANES)
        side = context_side(scale) if index else 0
        shapes = {
            "filters": (SIDE, SIDE, features),
            "context": (side, side, features),
            "roots": (roots, ROUTING),
            "children": (roots, LANES, ROUTING),
            "edges": (bins - 1,),
            "slots": ((bins, roots * LANES), tables),
            "regressors": (tables, features, (SPAN * scale) ** 2),
        }
        layout |= {f"{index}.{name}": shape for name, shape in shapes.items()}
    expect(arrays, layout)


def prepare(arrays: Arrays, scale: int, parameters: Parameters) -> Enlarger:
    """Each stage adds to the detail of those before it."""
    runners = [
        Runner(stage, scale, parameters.turns, blended=_blends(parameters))
        for stage in _stages(arrays, parameters)
    ]
    # A stage's patches reach one cell out, and the next stage reads one cell further.
    margins = range(2 * len(runners) - 2, -1, -2)

    def detail(window: Window) -> np.ndarray:
        count, height, width = window.planes.shape
        frame, context = Box(0, 0, height, width), None
        canvas = np.zeros((count, height * scale, width * scale), np.float32)
        for runner, margin in zip(runners, margins, strict=True):
            window.work.check()
            box = window.wanted.grow(margin, window.plane)
            fine = box.of(canvas, frame, scale)
            # In a long cascade, later stages would amplify what this one rounds off.
            runner.add(window._replace(wanted=box), context, fine, len(runners) > 2 and margin > 0)
            if margin:
                context = cut(fine, -box.top * scale, -box.left * scale, np.empty_like(canvas))
        return to_cells(fine, (scale, scale))

    return Enlarger(
        detail, margins[0] + 1 + REACH, 768 // scale, knows_noise=len(runners[0].stage.slots) > 1
    )


def atoms(arrays: Arrays, scale: int, parameters: Parameters) -> np.ndarray:
    """The patch that each leaf of the first stage gives for its own anchor, with no noise."""
    stage = _stages(arrays, parameters)[0]
    regressors = stage.regressors[stage.slots[-1], :ROUTING].astype(np.float32)
    return as_images(
        np.einsum("lf,lfv->lv", stage.children.reshape(-1, ROUTING), regressors), scale
    )
