"""Where a layer lies in napari's world, and what that says of its calibration.

A layer's `state` is the dictionary of napari's layer data tuples. A map lies in the world with
its eastings across and its northings, negated, down, so that tiles open side by side.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.calibration import Axis, Calibration, Georeference
from ..core.grid import Grid
from ..core.units import unit_name

State = dict[str, Any]

# From a pixel's (row, column), to GDAL's (column, row) of its centre; and from a map's (x, y) on.
_TO_CORNERS = np.array([[0, 1, 0.5], [1, 0, 0.5], [0, 0, 1]])
_TO_WORLD = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])


def _own_matrix(state: State, count: int) -> np.ndarray:
    """The part of `matrix` that comes before the layer's `affine`."""
    from napari.utils.transforms import Affine

    given = {
        name: np.array(state[name], float)
        for name in ("scale", "translate", "rotate", "shear")
        if state.get(name) is not None
    }
    return Affine(**given, ndim=count).affine_matrix


def matrix(state: State, count: int) -> np.ndarray:
    """The homogeneous matrix from a layer's pixels to the world, for `count` axes."""
    own = _own_matrix(state, count)
    return own if state.get("affine") is None else np.asarray(state["affine"]) @ own


def units(state: State, count: int) -> list[str | None]:
    """Each axis's unit, or `None` for pixels."""
    return [unit_name(unit) for unit in state.get("units") or [None] * count]


def is_turned(state: State, count: int) -> bool:
    """Whether the layer is rotated, sheared or mirrored."""
    linear = matrix(state, count)[:-1, :-1]
    steps = np.linalg.norm(linear, axis=0)
    return not np.allclose(linear / steps, np.eye(count), atol=1e-6)


def _ground_matrix(geo: Georeference | None) -> np.ndarray | None:
    if geo is None or geo.transform is None:
        return None
    return _TO_WORLD @ np.reshape([*geo.transform, 0, 0, 1], (3, 3)) @ _TO_CORNERS


def place(calibration: Calibration) -> State:
    """The layer arguments that put an image where its calibration says."""
    import pint
    from napari.utils.transforms import Affine

    registry = pint.get_application_registry()
    axes = [axis for axis in calibration.axes if axis.name != "S"]
    state: State = {
        "scale": [axis.step or 1.0 for axis in axes],
        "translate": [axis.start for axis in axes],
        "units": [
            axis.unit if (axis.unit or "").isidentifier() and axis.unit in registry else "pixel"
            for axis in axes
        ],
        "axis_labels": [axis.label or axis.name.lower() for axis in axes],
    }
    if (ground := _ground_matrix(calibration.geo)) is not None:
        linear = np.diag(state["scale"]).astype(float)
        linear[-2:, -2:], state["translate"][-2:] = ground[:2, :2], ground[:2, 2]
        if np.count_nonzero(linear) == len(axes):
            return state | {"scale": linear.diagonal().tolist()}
        parts = Affine(linear_matrix=linear)
        state |= {"scale": parts.scale, "rotate": parts.rotate, "shear": parts.shear}
    return state


def moved(calibration: Calibration, before: State, now: State) -> Calibration:
    """A calibration that held when the layer was placed as `before`, for its place `now`.

    An axis that was left alone keeps its calibration, even if napari was never told of it.
    """
    count = len(calibration.axes) - bool(now.get("rgb"))
    old, new = matrix(before, count), matrix(now, count)
    named = list(zip(units(before, count), units(now, count), strict=True))
    axes, geo = list(calibration.axes), calibration.geo
    for at, (old_unit, unit) in enumerate(named):
        step, start = float(np.linalg.norm(new[:, at])), float(new[at, -1])
        if unit != old_unit or not np.isclose(step, np.linalg.norm(old[:, at]), 1e-9, 0):
            axes[at] = Axis(axes[at].name, step, unit, start, label=axes[at].label)
        elif start != old[at, -1] and (geo is None or at < count - 2):
            # The layer may be in pixels while its calibration is not.
            shift = float(start - old[at, -1]) * axes[at].step / step
            places = tuple(place + shift for place in axes[at].positions)
            axes[at] = axes[at]._replace(start=axes[at].start + shift, positions=places)
    ground = _ground_matrix(geo)
    on_ground = ground is not None and np.allclose(ground, old[-3:, -3:], 1e-9, 0)
    if geo is not None and on_ground and not np.array_equal(old, new):
        found = np.linalg.inv(_TO_WORLD) @ new[-3:, -3:] @ np.linalg.inv(_TO_CORNERS)
        geo = replace(geo, transform=tuple(found[:2].ravel().tolist()))
    return replace(calibration, axes=tuple(axes), geo=geo)


def overlay(state: State, grid: Grid) -> State:
    """The layer arguments that lay a result on `grid` exactly over its source."""
    count = len(state["scale"])
    factors, origin = np.array(grid.factors[:count]), np.array(grid.origin[:count])
    first = _own_matrix(state, count) @ [*(origin + (1 / factors - 1) / 2), 1]
    return {
        "scale": np.array(state["scale"]) / factors,
        "translate": first[:-1],
        **{name: state[name] for name in ("rotate", "shear", "affine", "units", "axis_labels")},
    }


def with_leading_axis(state: State) -> State:
    """The state of a layer whose colours have been moved to the front, as bands."""
    from napari.utils.transforms import Affine

    def widened(square: Any) -> np.ndarray:
        larger = np.eye(len(square) + 1)
        larger[1:, 1:] = square
        return larger

    return state | {
        "rgb": False,
        "scale": [1.0, *state["scale"]],
        "translate": [0.0, *state["translate"]],
        "units": ["pixel", *state["units"]],
        "axis_labels": ["band", *state["axis_labels"]],
        "rotate": widened(state["rotate"]),
        "affine": widened(state["affine"]),
        "shear": widened(Affine(shear=state["shear"], ndim=len(state["scale"])).linear_matrix),
    }
