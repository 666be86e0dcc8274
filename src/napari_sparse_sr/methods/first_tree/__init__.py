"""`anr-tree` and `anr-cascade`: stages of anchored regression, each refining the one before."""

from dataclasses import fields
from typing import TYPE_CHECKING

import numpy as np

from ...core.work import Work
from ...kernels.patches import fold, with_mirrored_edges
from ...simd.arrays import LANES
from ..base import Arrays, Enlarger, Window, expect, length
from ..gradients import as_images
from ..parameters import TreeParameters
from .stage import REACH, ROUTING, SIDE, SPAN, Runner, Stage, context_side

if TYPE_CHECKING:
    from ...training.examples import Examples

_PIXELS_A_STEP = 400  # of training images: more steps than that would only repeat them
_JOINT = 0.6  # further steps, as a share, for the average of several turns
_ADAPTING = 0.15, 8  # the share of the steps, and the weight of the built-in regressors


def _stages(arrays: Arrays, parameters: TreeParameters) -> list[Stage]:
    return [
        Stage(*(arrays[f"{index}.{item.name}"] for item in fields(Stage)))
        for index in range(parameters.stages)
    ]


def _blends(parameters: TreeParameters) -> bool:
    """Whether regressors are blended near their boundaries.

    An anchor that rounding flips sets off others in later stages. With more than two trees, that
    would make the result depend on the image's units.
    """
    return parameters.stages * parameters.turns > 2


def train(
    examples: "Examples", parameters: TreeParameters, work: Work, start: Arrays | None
) -> Arrays:
    """Each stage in turn, on fresh examples as the stages before it leave them."""
    from .fit import Trainer, split_roots

    steps = min(parameters.steps, max(examples.pixels // _PIXELS_A_STEP, 20))
    examples = examples.augmented() if start is None else examples
    runners: list[Runner] = []
    blended = _blends(parameters)
    for index in range(parameters.stages):
        trainer, turns = Trainer(examples, tuple(runners), blended, work), parameters.turns
        part = work.part(index / parameters.stages, (index + 1) / parameters.stages)
        if start is None:
            stage = trainer.seed(parameters.features, parameters.roots)
            stage = split_roots(
                trainer.fit(stage, 1, max(steps // 12, 8), False, part.part(0, 0.08))
            )
            stage = trainer.fit(stage, 1, steps, True, part.part(0.08, 1 if turns == 1 else 0.5))
            if turns > 1:  # then the average of the turns is fitted as one
                stage = trainer.fit(
                    stage, turns, max(int(steps * _JOINT), 8), False, part.part(0.5, 1)
                )
        else:
            stage = _stages(start, parameters)[index]
            stage = trainer.fit(
                stage, 1, max(int(parameters.steps * _ADAPTING[0]), 8), False, part, _ADAPTING[1]
            )
        runners.append(Runner(stage, examples.scale, turns, blended=blended))
    return {
        f"{index}.{name}": array.astype(np.float16, copy=False) if name == "regressors" else array
        for index, runner in enumerate(runners)
        for name, array in vars(runner.stage).items()
    }


def check(arrays: Arrays, scale: int, parameters: TreeParameters) -> None:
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


def prepare(arrays: Arrays, scale: int, parameters: TreeParameters) -> Enlarger:
    """Each stage adds to the detail of those before it."""
    runners = [
        Runner(stage, scale, parameters.turns, blended=_blends(parameters))
        for stage in _stages(arrays, parameters)
    ]
    # A stage's patches reach one cell out, and the next stage reads one cell further.
    margins = range(2 * len(runners) - 1, 0, -2)

    def detail(window: Window) -> np.ndarray:
        canvas, context = window.canvas(scale), None
        for runner, margin in zip(runners, margins, strict=True):
            window.work.check()
            if runner is not runners[0]:
                context = with_mirrored_edges(canvas, window.plane, scale, 1)
            # In a long cascade, later stages would amplify what this one rounds off.
            precise = len(runners) > 2 and runner is not runners[-1]
            runner.add(window, margin, context, canvas, precise=precise)
            fold(canvas, window.plane, scale, SPAN // 2)
        return canvas

    return Enlarger(
        detail, margins[0] + REACH, 768 // scale, knows_noise=len(runners[0].stage.slots) > 1
    )


def atoms(arrays: Arrays, scale: int, parameters: TreeParameters) -> np.ndarray:
    """The patch that each leaf of the first stage gives for its own anchor, with no noise."""
    stage = _stages(arrays, parameters)[0]
    regressors = stage.regressors[stage.slots[-1], :ROUTING].astype(np.float32)
    return as_images(
        np.einsum("lf,lfv->lv", stage.children.reshape(-1, ROUTING), regressors), scale
    )
