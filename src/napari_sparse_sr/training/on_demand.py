"""Models for a scale or a blur that no built-in one serves, fitted to generated examples."""

import hashlib
import json
import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ..core.work import Work, serial_blas
from ..imaging.optics import Optics
from ..io.model_file import BUILT_IN_SCALES, StoredModel, built_in
from ..methods import find_method
from ..methods.base import Arrays
from ..methods.model import Model
from . import fit
from .cache import cached

#: The share of the usual steps, patches and examples that a fit uses.
EFFORT = 1.0

_RUNGS = 12  # blurs an octave that have a model of their own, about 6% apart
#: The blurs that a model learns from, against its own. Too much stated blur does more harm than
#: too little, so they lean low.
_SPREAD = (0.82, 0.88, 0.94, 0.97, 1.0, 1.0, 1.03, 1.08)
_NOISE_RANGE = (0.006, 1.0)  # against an image's standard deviation
_ONE_NOISE = 0.05  # for the methods that are not told each pixel's noise
_PLANES = 80  # at a scale of 2
_SEED = 0
_CLEAN_SHARE = 0.02
_STEPS = {16: 3000, 32: 900}  # for a tree of so many features: each is about as much work
_BUDGETS = {
    "anr": {"patches": 60_000, "iterations": 10},
    "gcsc": {"patches": 20_000, "iterations": 3},
}


def _rounded(optics: Optics) -> Optics:
    """Only what a lateral model depends on, with the blur rounded down to the nearest rung."""
    sigma = optics.psf_sigma
    if sigma:
        sigma = round(2 ** (math.floor(math.log2(sigma) * _RUNGS + 1e-6) / _RUNGS), 4)
    shape = optics.psf_shape if sigma else "gaussian"
    return Optics(
        sigma,
        optics.psf,
        optics.psf_pitch and float(f"{optics.psf_pitch:.3g}"),
        optics.sampling,
        psf_shape=shape,
        noise_correlation=optics.noise_correlation,
    )


@dataclass(frozen=True)
class Fitting:
    """All that determines a fitted model. `start` is a built-in model of the same method."""

    start: Model
    scale: int
    optics: Optics
    denoise: bool
    effort: float

    @cached_property
    def key(self) -> str:
        """A name for the model, which changes with anything that would change the model."""
        parts = (
            self.start.hash,
            self.scale,
            vars(self.optics),
            self.denoise,
            self.effort,
            code_digest(),
        )
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:40]

    @property
    def is_tree(self) -> bool:
        """Whether the method is one that is told each pixel's noise."""
        return hasattr(self.start.parameters, "steps")

    @property
    def parameters(self) -> Any:
        """The parameters of `start`, with less training."""
        own = self.start.parameters
        if self.is_tree:
            return replace(
                own,
                steps=max(int(_STEPS[own.features] * self.effort), 1),
            )
        budget = _BUDGETS[self.start.method]
        return replace(
            own,
            patches=max(int(budget["patches"] * self.effort), 2 * own.atoms),
            iterations=max(int(budget["iterations"] * self.effort), 1),
        )

    def fit(self, work: Work) -> Arrays:
        """The model's arrays, which are the same on any number of threads."""
        import scipy.linalg  # noqa: F401  (it brings its own BLAS, which must be loaded to be limited)

        from .examples import Examples
        from .generated import generated_planes

        work.report(0, "Generating examples")
        count = max(int(_PLANES * self.effort * min(max(self.scale / 2, 1), 2)), 5)
        optics = replace(self.optics, noise=_ONE_NOISE * self.denoise)
        planes = [
            replace(plane, offset=plane.offset / plane.unit, unit=1.0)
            for plane in generated_planes(count, _SEED, work)
        ]
        examples = Examples(
            planes,
            self.scale,
            [optics] if optics.is_sharp else [optics.widened(factor) for factor in _SPREAD],
            _SEED,
            self.denoise,
            noise_range=_NOISE_RANGE,
            clean_share=_CLEAN_SHARE,
        )
        start = self.start.arrays if self.is_tree else None
        with serial_blas():
            return fit(self.start.method, examples, self.parameters, work.part(0.05, 1), start)


@cache
def code_digest() -> str:
    """A digest of the sources that fitting runs, so that a new version fits new models."""
    digest, package = hashlib.sha256(), Path(__file__).parent.parent
    for part in ("imaging", "kernels", "measure", "methods", "simd", "sparse", "tasks", "training"):
        for path in sorted((package / part).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def fitted(method: str, scale: int, optics: Optics, work: Work) -> Model:
    """The method's model for a scale and some optics, which is fitted unless it is in the cache."""
    dictionary = find_method(method).dictionary
    start = built_in(dictionary, min(max(scale, BUILT_IN_SCALES[0]), BUILT_IN_SCALES[-1]))
    fitting = Fitting(start, scale, _rounded(optics), not optics.is_sharp, EFFORT)

    def make() -> StoredModel:
        arrays = fitting.fit(work)
        return StoredModel(start.method, scale, fitting.parameters, fitting.optics, 1.0, arrays)

    return cached(fitting.key, make, work).as_method(method)
