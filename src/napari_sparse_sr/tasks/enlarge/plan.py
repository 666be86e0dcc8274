"""Choosing the model that enlarges planes where no blur is stated."""

from ...core.work import Work
from ...imaging.optics import Optics
from ...io.model_file import BUILT_IN_SCALES, built_in
from ...methods import DEFAULT_METHOD
from ...methods.model import Model
from ...training.on_demand import fitted
from ..request import Request


def given_model(request: Request) -> Model | None:
    """The user's own model for planes, if there is one, checked against the other options."""
    model, scale = request.model, request.whole_scale
    if model is not None and request.options.optics is not None:
        raise ValueError("Both a model and optics are given, and a model has its own. Give one.")
    if model is not None and model.scale != scale:
        raise ValueError(
            f"The model is for scale {model.scale}, not {scale}. "
            "Leave out the scale, or train a model for it."
        )
    return model


def enlarging_model(request: Request, channel: int, work: Work) -> Model | None:
    """A built-in model, or one that is fitted for another scale or for point samples.

    At a scale of 1 there is none.
    """
    method, scale = request.options.method or DEFAULT_METHOD, request.whole_scale
    points = request.optics[channel].sampling == "point"
    if scale == 1:
        return None
    if scale in BUILT_IN_SCALES and not points:
        return built_in(method, scale)
    return fitted(method, scale, Optics(sampling="point" if points else "area"), work)
