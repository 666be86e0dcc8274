"""Training examples, and the table of trainers. A trainer is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

from ..core.work import Work
from ..methods.base import Arrays

if TYPE_CHECKING:
    from .examples import Examples

#: For each method, the module whose `train(examples, parameters, work, start)` learns its arrays.
_TRAINERS = {
    "anr-tree": ".tree",
    "anr-cascade": ".tree",
    "anr": ".omp",
    "omp": ".omp",
    "gcsc": ".gcsc",
}


def fit(
    method: str, examples: "Examples", parameters: Any, work: Work, start: Arrays | None = None
) -> Arrays:
    """The arrays that a model of this method stores, learned afresh or adapted from `start`."""
    trainer = importlib.import_module(_TRAINERS[method], __name__)
    return trainer.train(examples, parameters, work, start)
