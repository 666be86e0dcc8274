"""Make the manual's pictures of the panel, from the real images in SPARSE_SR_DATA.

With no display, run it under `xvfb-run`. Name some of the pictures to make only those.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import napari
import numpy as np
import PIL.Image
import tifffile
from qtpy.QtTest import QTest
from scipy.ndimage import uniform_filter

import napari_sparse_sr as sr
from napari_sparse_sr.plugin.panel.blur_form import BlurForm
from napari_sparse_sr.plugin.reader import image_layers

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ["SPARSE_SR_DATA"])
CHROMOSOMES = DATA / "volumes" / "aniso_chromosomes" / "chromosomes.tif"


def settle(panel):
    workers = [panel.runner.worker, panel.reader, panel.last.profile.worker, *panel.outlook.workers]
    QTest.qWait(300)
    while any(worker.busy for worker in workers):
        QTest.qWait(300)


def click(panel, *buttons):
    for button in buttons:
        settle(panel)
        getattr(button, "native", button).click()
    settle(panel)
    assert not panel.runner.status.value.startswith("Error"), panel.runner.status.value


def embryo():
    return tifffile.imread(DATA / "test" / "volume" / "arabidopsis-embryo.tif")


def enlarge(viewer, panel):
    binned = embryo()[53, 6:102, 6:102].reshape(32, 3, 32, 3).mean(axis=(1, 3))
    viewer.add_image(binned, name="embryo")
    click(panel, panel.run_button, panel.last.compare, panel.last.show_profile)


def deblur(viewer, panel):
    cells = tifffile.imread(DATA / "test" / "fluorescence" / "F7_01_2_2_GFP_001.tif")
    viewer.add_image(cells, name="cells", contrast_limits=np.percentile(cells, [1, 99.9]))
    peak = np.unravel_index(uniform_filter(cells, 100).argmax(), cells.shape)
    viewer.scene.camera.center, viewer.scene.camera.zoom = np.add(peak, (85, 55)), 6
    click(panel, panel.pages[panel.deblur])
    panel.deblur.blur.way.value, panel.deblur.blur.sigma.value = BlurForm.stated, 0.6
    click(panel, panel.run_button, panel.last.compare)


def isotropic(viewer, panel):
    panel.open([str(CHROMOSOMES)])
    click(panel, panel.pages[panel.isotropic], panel.run_button)
    viewer.dims.order = (1, 0, 2)
    viewer.reset_view()
    click(panel, panel.last.compare)


def guide(viewer, panel):
    for size, names in ((10, "B2 B3 B4 B8"), (20, "B5 B6 B7 B8A B11 B12")):
        bands = tifffile.imread(DATA / "multiband" / "s2_dsen2" / f"malmo_{size}m.tif")
        axes = sr.Axis("C"), *(sr.Axis(name, size, "meter", size / 2) for name in "YX")
        channels = tuple(sr.Channel(name, "FFFFFF") for name in names.split())
        image = sr.Image(bands, replace(sr.Calibration(axes), channels=channels))
        for data, state, _ in image_layers(image, "Malmö"):
            viewer.add_image(data, **state | {"visible": state["name"].endswith("B11")})
    viewer.layers.selection = viewer.layers[4:]
    click(panel, panel.pages[panel.guided], panel.run_button)
    viewer.scene.camera.zoom *= 3
    click(panel, panel.last.compare)


def training(viewer, panel):
    viewer.add_image(np.asarray(embryo()[20:90]), name="embryo")
    panel.training.parameters.of("anr-tree").steps.value = 600
    click(panel, panel.train_button, panel.training.start_button)


def main(names):
    for picture in (enlarge, deblur, isotropic, guide, training):
        if names and picture.__name__ not in names:
            continue
        viewer = napari.Viewer()
        viewer.window.resize(1280, 880)
        picture(viewer, viewer.window.add_plugin_dock_widget("napari-sparse-sr", "Enlarge")[1])
        QTest.qWait(500)
        shot = PIL.Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)[..., :3])
        shot.save(ROOT / "docs" / f"panel-{picture.__name__}.jpg", quality=88, subsampling=0)
        viewer.close()


if __name__ == "__main__":
    # The model that is trained here stays out of the user's own list.
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("platformdirs.user_data_path", return_value=Path(folder)),
    ):
        main(sys.argv[1:])
