"""A line on the image, and the values of the source, bicubic and the result along it."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Shapes
from qtpy.QtCore import QObject, QTimer

from . import viewing
from .plots import Plot
from .tasks import unit_symbol
from .worker import Worker, actions


class Profile(QObject):
    """Keeps a plot in step with the last line of a shapes layer, and with the sliders."""

    def __init__(self, parent: QObject, viewer: Any) -> None:
        super().__init__(parent)
        self._viewer, self.worker, self._timer = viewer, Worker(self), QTimer(self)
        self._timer.timeout.connect(self._update)
        self.plot = Plot(130)
        self.line: Any = None
        self._result: Any = None
        self._layer: Any = None
        self._shown: Any = None

    def start(self, result: Any, layer: Any) -> None:
        """Plot this result, which `layer` shows. The first line runs across the screen's middle."""
        self._result, self._layer, self._shown = result, layer, None
        if self.line is None or self.line not in self._viewer.layers:
            self.line = self._viewer.add_layer(self._first_line())
            self.line.mode = "add_line"
        self._timer.start(50)

    def stop(self) -> None:
        """Remove the line and the plot."""
        self._timer.stop()
        self.worker.cancel()
        viewing.remove(self._viewer, [self.line])
        self.line = self._result = self._layer = None
        self.plot.draw([], {})

    def _first_line(self) -> Shapes:
        dims, camera = self._viewer.dims, self._viewer.scene.camera
        across, ends = list(dims.displayed[-2:]), np.tile(np.array(dims.point, float), (2, 1))
        step = np.abs(self._layer.scale[-1])
        reach = min(self._viewer.canvas.size[1] / camera.zoom / 4, 60 * step)
        ends[:, across] = camera.center[-2:]
        ends[:, across] = self._snapped(ends[0])[across]
        ends[:, across[1]] += -reach, reach
        # A line in the usual plane has no other axes, so it stays in view as the sliders move.
        count = 2 if min(across) == dims.ndim - 2 else dims.ndim
        # Shapes are stored as float32, too coarse for a map's coordinates.
        origin = np.where(np.isin(np.arange(dims.ndim), across), ends.mean(axis=0), 0)[-count:]
        return Shapes(
            [(ends[:, -count:] - origin) / step],
            shape_type="line",
            name="profile line",
            scale=[step] * count,
            translate=origin,
            units=self._viewer.layers.extent.units and self._viewer.layers.extent.units[-count:],
            edge_color="#e69f00",
            edge_width=2 / camera.zoom / step,
        )

    def _snapped(self, point: np.ndarray) -> np.ndarray:
        """The centre of the source's pixel at a point, where all three curves are comparable."""
        place, grid = np.array(self._layer.world_to_data(point)), self._result.job.grid
        factors, origin = (np.array(part[: len(place)]) for part in (grid.factors, grid.origin))
        centre = np.floor(origin + (place + 0.5) / factors) + 0.5
        found = self._layer.data_to_world((centre - origin) * factors - 0.5)
        return np.concatenate([point[: -len(found)], found])

    def _update(self) -> None:
        if self.worker.busy or not len(self.line.data):
            return
        dims, layer, vertices = self._viewer.dims, self._layer, self.line.data[-1]
        world = np.tile(np.array(dims.point, float), (2, 1))
        drawn = world.copy()
        drawn[:, -self.line.ndim :] = [self.line.data_to_world(vertices[at]) for at in (0, -1)]
        world[:, dims.displayed[-2:]] = drawn[:, dims.displayed[-2:]]
        if world.tolist() != self._shown:
            self._shown = world.tolist()
            start, end = (np.array(layer.world_to_data(point)) for point in world)
            if self._result.job.ndim > len(start) and self._result.job.axes.colour is None:
                start, end = np.append(start, 0), np.append(end, 0)  # the first of its bands
            axes = self._result.job.calibration.axes
            length = np.linalg.norm((end - start) * [axis.step for axis in axes[: len(start)]])
            unit = unit_symbol(axes[self._result.job.axes.columns].unit)
            caption = f"over {length:.3g} {unit}"
            self.worker.start(
                partial(self._draw, caption), actions.profile, self._result, start, end
            )

    def _draw(self, caption: str, values: np.ndarray) -> None:
        curves = dict(zip(("source", "bicubic", "result"), values, strict=True))
        self.plot.draw(np.linspace(0, 1, values.shape[1]), curves, caption)
