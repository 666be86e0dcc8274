"""The jobs that enlarge planes: which model runs, and whether noise is removed first."""

from dataclasses import replace
from typing import Any

from ..core.axes import whole
from ..engine.arrange import ByChannel
from ..engine.encoding import Encoding
from ..engine.job import Job, grid_of
from ..engine.levels import NoiseLevels
from ..engine.planes import Planes
from ..engine.tile import Recipe
from ..imaging.noise import Noise
from ..io.model_file import DENOISER, built_in
from ..methods import DEFAULT_METHOD
from ..methods.model import Model
from . import checks
from .request import Request


def lateral_job(request: Request, source: Any, encoding: Encoding) -> Job | None:
    """The planes of `source` enlarged by the whole scale; `None` if that would change nothing."""
    options = request.options
    if request.whole_scale == 1 and not (options.denoise or options.optics or request.model):
        return None
    if options.denoise and options.conserve:
        raise ValueError(
            "conserve keeps each input pixel's value, noise and all, so it would undo denoise. "
            "Give one of them."
        )
    models = choose_models(request)
    jobs = {model: _restored(request, source, model, encoding) for model in dict.fromkeys(models)}
    return ByChannel.of([jobs[model] for model in models], request.axes.channel)


def _restored(request: Request, source: Any, model: Model, encoding: Encoding) -> Job:
    """A model's job. If noise is to go and the model cannot remove it, the denoiser runs first."""
    if not removes_noise(request, model):
        return _planes(request, source, model, encoding)
    if not model.removes_noise:
        source = _planes(request, source, built_in(*DENOISER), request.between)
        request = replace(request, options=replace(request.options, noise=0))
    return _planes(request, source, model, encoding._replace(denoised=True))


def choose_models(request: Request) -> tuple[Model, ...]:
    """The model for each channel: the one given, or the built-in one."""
    options, scale, model = request.options, request.whole_scale, request.model
    if model is not None:
        if options.optics is not None:
            raise ValueError(
                "Both a model and optics are given, and a model has its own. Give one."
            )
        if model.scale != scale:
            raise ValueError(
                f"The model is for scale {model.scale}, not {scale}. "
                "Leave out the scale, or train a model for it."
            )
        return (model,) * request.channel_count
    if options.optics is not None:
        raise ValueError("Optics cannot be used yet.")
    return (built_in(options.method or DEFAULT_METHOD, scale),) * request.channel_count


def removes_noise(request: Request, model: Model) -> bool:
    """Whether noise is removed: as the user says, or else where they asked for a restoration."""
    if request.options.denoise is not None:
        return request.options.denoise
    return model.is_restoration


def stated_noise(request: Request) -> tuple[Noise, ...] | None:
    """Each channel's noise as the user states it, or `None` if it is to be measured."""
    noise, (_, _, colour, channel) = request.options.noise, request.axes
    if isinstance(noise, str):
        return None
    if channel is None and colour is not None and len(noise) == request.image.shape[colour] > 2:
        return tuple(map(Noise, noise))
    return tuple(map(Noise, request.each_channel("noise")))


def _planes(request: Request, source: Any, model: Model, encoding: Encoding) -> Planes:
    axes, options, data = request.axes, request.options, request.image.data
    stated = stated_noise(request)
    survey, double = request.survey, data.dtype.kind == "f" and data.dtype.itemsize > 4
    gain = survey.gain if double and (stated is None or not checks.is_lazy(data)) else 1.0
    # The papers' methods only hold detail back, and for them too high an estimate is the safe one.
    aliased = model.enlarger.knows_noise and model.optics.is_sharp
    recipe = Recipe(
        axes.box(whole(source.shape)),
        NoiseLevels.stated(stated) if stated else survey.noise_levels(aliased),
        encoding,
        request.precise,
        removes_noise(request, model),
        options.conserve,
        options.tile,
        gain,
    )
    grid = grid_of(source).split(axes.factors(len(source.shape), model.factors))
    sources = (source, survey.probe) if recipe.noise.windows else (source,)
    return Planes(
        sources=sources, grid=grid, axes=axes, encoding=encoding, model=model, recipe=recipe
    )
