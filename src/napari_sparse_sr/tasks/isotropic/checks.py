"""What can be refused about enlarging z before anything is read or learned."""

import math
from typing import Any

from ...core.values import check_count
from ...imaging.optics import Optics
from ...methods import DEFAULT_METHOD, find_method
from ..request import Request
from ..scales import MOST_IN_DEPTH


def check_depth(request: Request) -> None:
    """Refuse options that do not go with the scale along z, before anything is learned."""
    options, model, depth = request.options, request.depth_model, request.depth_axis
    factor = 1 if depth is None else math.ceil(request.factors[depth])
    if model is not None and model.factors[0] != factor:
        raise ValueError(
            f"The model enlarges z by {model.factors[0]}, not {factor}. "
            "Leave out the scale, or train a model for it."
        )
    blurred = any(one.axial_sigma for one in request.optics)
    if depth is None:
        return
    depth_method(request)
    if model is not None and blurred and isinstance(options.optics, Optics | tuple):
        raise ValueError("Both a model for z and axial_sigma are given. Give one of them.")
    if options.conserve and (model.optics.axial_sigma if model else blurred):
        raise ValueError(
            "conserve keeps each slice's values, blur and all, so it would undo axial_sigma. "
            "Give one of them."
        )


def depth_method(request: Request) -> str:
    """The method that enlarges z: the one that is named, or that of the model for the planes."""
    own = None if request.model is None else request.model.method
    return check_depth_method(request.options.method or own)


def check_depth_method(method: str | None) -> str:
    """Return the method's name, or refuse a method that cannot enlarge z."""
    if find_method(method := method or DEFAULT_METHOD).parameters.module != "tree":
        raise ValueError(f"{method} cannot enlarge z. Use anr-tree or anr-cascade.")
    return method


def check_depth_scale(scale: Any) -> int:
    """The factor along z of a scale that `train` is given for each axis."""
    if len(scale) != 3 or any(factor != 1 for factor in scale[1:]):
        raise ValueError(
            f"scale is {scale!r}. Give one number, or a factor for z such as (4, 1, 1): "
            "one model enlarges either the planes or z."
        )
    return check_count(scale[0], "The scale along z", 2, MOST_IN_DEPTH)
