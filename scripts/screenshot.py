"""Make the README's screenshot. With no display, run it under `xvfb-run`."""

from pathlib import Path

import napari
from qtpy.QtTest import QTest

viewer = napari.Viewer()
viewer.window.resize(1280, 720)
viewer.layers.selection = viewer.open_sample("napari-sparse-sr", "cells")
panel = viewer.window.add_plugin_dock_widget("napari-sparse-sr", "Enlarge")[1]
QTest.qWait(5000)
panel.run()
while panel.worker.busy:
    QTest.qWait(50)
viewer.scene.camera.zoom *= 1.6
viewer.canvas.overlays["scale_bar"].visible = True
QTest.qWait(500)
viewer.screenshot(
    Path(__file__).parent.parent / "docs" / "panel.png", canvas_only=False, flash=False
)
viewer.close()
