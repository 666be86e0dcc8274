"""How the panel feels: start-up, stalls while kernels compile and run, and each task's time.

Run it under `xvfb-run`, with `NUMBA_CACHE_DIR` set to a new folder to include compiling. With the
argument `tasks` it times the four tasks through the panel beside the same call of the function.
"""

import subprocess
import sys
import time

import napari
import numpy as np
from protocol import table
from qtpy.QtTest import QTest

import napari_sparse_sr as sr

DISCOVER = (
    "import time; from npe2 import PluginManifest as M; M.from_distribution('napari'); "
    "t = time.perf_counter(); M.from_distribution('napari-sparse-sr'); "
    "print(time.perf_counter() - t)"
)


def wait(busy):
    """Turn the event loop while `busy()`. Returns the wait and its longest turn."""
    times = [time.perf_counter()]
    while busy():
        QTest.qWait(2)
        times.append(time.perf_counter())
    return times[-1] - times[0], max(np.diff(times), default=0)


def pause(seconds):
    end = time.perf_counter() + seconds
    wait(lambda: time.perf_counter() < end)


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def in_ms(name, *values):
    return name, *(f"{1000 * value:.0f} ms" for value in values)


def open_panel(viewer):
    return viewer.window.add_plugin_dock_widget("napari-sparse-sr", "Enlarge")[1]


def run(panel):
    panel.run()
    return wait(lambda: panel.runner.worker.busy)


def feel(viewer):
    started = float(subprocess.check_output([sys.executable, "-c", DISCOVER]))
    viewer.add_image(np.random.default_rng(0).poisson(99, (2048, 2048)).astype("u2"))
    pause(1)
    opening, panel = seconds(open_panel, viewer), open_panel(viewer)
    ready = wait(lambda: panel.outlook.speed is None)
    panel.live.value = True
    wait(lambda: len(viewer.layers) < 2)
    moves = []
    for zoom in (0.3, 1, 2, 4, 8):
        pause(0.3)
        shown = viewer.layers[-1].data
        viewer.scene.camera.zoom, viewer.scene.camera.center = zoom, (900 + 20 * zoom, 900)
        moves.append(wait(lambda old=shown: viewer.layers[-1].data is old))
    running = run(panel)
    pause(1)
    alone = sum(
        seconds(
            viewer.add_image, one.data, contrast_limits=one.contrast_limits, visible=one.visible
        )
        for one in list(viewer.layers)[1:]
    )
    table(
        ("", "Takes", "Longest stall of the window"),
        in_ms("Added to napari's start", started, 0),
        in_ms("Opening the panel", opening, opening),
        in_ms("Getting ready in the background", *ready),
        in_ms("Preview after a move, at worst", *np.max(moves, axis=0)),
        in_ms("A run at x3, until its layers are added", *running),
        in_ms("napari alone, adding the same layers", alone, alone),
    )


def tasks(viewer):
    from napari_sparse_sr.plugin import samples
    from napari_sparse_sr.plugin.reader import image_layers

    panel, stack, (sharp, coarse) = (
        open_panel(viewer),
        samples.stack_image(256),
        samples.bands_images(768),
    )
    rows = [("Task", "Input", "The function", "The panel, with its difference layer")]
    for task, image, options in (
        (panel.enlarge, stack, {"scale": 3}),
        (panel.deblur, stack, {"scale": 2, "optics": "file"}),
        (panel.isotropic, stack, {"isotropic": True}),
        (panel.guided, coarse, {"guide": sharp}),
    ):
        viewer.layers.clear()
        for one in (sharp, image) if "guide" in options else (image,):
            for data, state, _ in image_layers(one, "sample"):
                viewer.add_image(data, **state)
        sr.upscale(image, **options)  # compiles, and fits what is kept
        panel.pages[task].click()
        pause(1)
        wait(lambda: any(worker.busy for worker in panel.outlook.workers))
        times = seconds(sr.upscale, image, **options), run(panel)[0]
        assert panel.last.results, panel.runner.status.value
        rows.append((task.title, " x ".join(map(str, image.shape)), *(f"{t:.2f} s" for t in times)))
    table(*rows)


if __name__ == "__main__":
    viewer = napari.Viewer()
    (tasks if sys.argv[1:] == ["tasks"] else feel)(viewer)
    viewer.close()
