"""How the panel feels: start-up cost, stalls while kernels compile and run, preview delay.

Run it under `xvfb-run`, with `NUMBA_CACHE_DIR` set to a new folder to include compiling.
"""

import subprocess
import sys
import time

import napari
import numpy as np
from qtpy.QtTest import QTest

DISCOVER = (
    "import time; from npe2 import PluginManifest as M; M.from_distribution('napari'); "
    "t = time.perf_counter(); M.from_distribution('napari-sparse-sr'); "
    "print(time.perf_counter() - t)"
)


def wait(busy):
    """Turn the event loop while `busy()`. Returns the wait and its longest turn, in ms."""
    times = [time.perf_counter()]
    while busy():
        QTest.qWait(2)
        times.append(time.perf_counter())
    return round(1000 * (times[-1] - times[0])), round(1000 * max(np.diff(times), default=0))


def pause(seconds):
    end = time.perf_counter() + seconds
    return wait(lambda: time.perf_counter() < end)


print(
    "Added to napari's start: "
    f"{1000 * float(subprocess.check_output([sys.executable, '-c', DISCOVER])):.0f} ms"
)
viewer = napari.Viewer()
viewer.add_image(np.random.default_rng(0).poisson(99, (2048, 2048)).astype("u2"))
pause(1)
start = time.perf_counter()
panel = viewer.window.add_plugin_dock_widget("napari-sparse-sr", "Enlarge")[1]
print(f"Opening the panel: {1000 * (time.perf_counter() - start):.0f} ms")
print(
    "Getting ready (ms, longest stall):",
    wait(lambda: "ready" in (panel.controls.outlook.value or "ready")),
)
print(panel.controls.outlook.value)
panel.controls.live.value = True
pause(2)
delays = []
for zoom in (0.3, 1, 2, 4, 8):
    shown = viewer.layers[-1].data
    viewer.scene.camera.zoom, viewer.scene.camera.center = zoom, (900 + 20 * zoom, 900)
    delays.append(wait(lambda old=shown: viewer.layers[-1].data is old))
    pause(0.3)
print("Preview after a move (ms, longest stall):", delays)
panel.run()
print("A run on 2048x2048, until its layers are added:", wait(lambda: panel.worker.busy))
results = [(layer.data, layer.contrast_limits, layer.visible) for layer in viewer.layers[1:]]
pause(1)
start = time.perf_counter()
for data, limits, visible in results:
    viewer.add_image(data, contrast_limits=limits, visible=visible)
QTest.qWait(2)
print(f"napari alone, adding the same layers: {1000 * (time.perf_counter() - start):.0f} ms")
viewer.close()
