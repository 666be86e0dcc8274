"""The panel in a real viewer. SPARSE_SR_SCREENSHOTS names a folder for a picture of each step."""

import gc
import os
import threading
from pathlib import Path

import numpy as np
import ome_types
import pytest
import rasterio
import tifffile
from qtpy.QtWidgets import QApplication, QFileDialog
from scenes import camera, small_model, texture

import napari_sparse_sr as sr
from napari_sparse_sr.plugin import samples
from napari_sparse_sr.plugin.panel import actions
from napari_sparse_sr.plugin.reader import image_layers
from napari_sparse_sr.plugin.writer import write_images

PLUGIN = "napari-sparse-sr"


class User:
    def __init__(self, viewer, qtbot, monkeypatch, name):
        self.viewer = viewer
        self.qtbot = qtbot
        self.monkeypatch = monkeypatch
        self.name = name
        self.shots = 0
        self.dock, self.panel = viewer.window.add_plugin_dock_widget(PLUGIN, "Enlarge")

    def settle(self):
        self.qtbot.wait(20)
        self.qtbot.waitUntil(lambda: not self.panel.worker.busy, timeout=120_000)
        self.qtbot.wait(20)
        if folder := os.environ.get("SPARSE_SR_SCREENSHOTS"):
            self.shots += 1
            self.viewer.screenshot(
                Path(folder, f"{self.name}-{self.shots}.png"), canvas_only=False, flash=False
            )

    def click(self, text, path=None, wait=True):
        for dialog in ("getOpenFileName", "getSaveFileName"):
            self.monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))
        self.qtbot.wait(5)
        button = self.panel.controls.buttons[text]
        assert button.enabled
        button.native.click()
        if wait:
            self.settle()

    def named(self, ending):
        return [layer for layer in self.viewer.layers if layer.name.endswith(ending)]

    def save(self, path, layers):
        self.viewer.layers.selection = layers
        return self.viewer.layers.save(str(path), selected=True)


@pytest.fixture
def user(viewer, qtbot, monkeypatch, request):
    return User(viewer, qtbot, monkeypatch, request.node.name[5:25])


def test_fluorescence_from_open_to_saved_ome_tiff(user, tmp_path):
    cells = samples.cells_image(128)
    write_images(str(tmp_path / "in.ome.tif"), image_layers(cells, "cells"))
    user.click("Open calibrated...", tmp_path / "in.ome.tif")
    sources = list(user.viewer.layers)
    assert "3 layers of 384 x 384" in user.panel.controls.outlook.value
    user.qtbot.waitUntil(lambda: user.panel.training.pixel.value == 0.3)
    user.click("Run")
    layers = list(user.viewer.layers)
    user.click("Run")
    assert list(user.viewer.layers) == layers
    assert len(user.viewer.layers) == 9
    assert set(user.viewer.layers.selection) == set(sources)
    results = user.named("x3 anr-tree")
    assert [layer.colormap.name for layer in results] == ["blue", "green", "magenta"]
    user.click("Show bicubic")
    assert [layer for layer in user.viewer.layers if layer.visible] == user.named("bicubic")
    user.click("Show bicubic")
    assert [layer for layer in user.viewer.layers if layer.visible] == results
    assert len(user.save(tmp_path / "out.ome.tif", results + user.named("difference"))) == 2
    pixels = ome_types.from_tiff(tmp_path / "out.ome.tif").images[0].pixels
    assert pixels.physical_size_x == pytest.approx(0.1)
    assert [channel.name for channel in pixels.channels] == ["nuclei", "filaments", "vesicles"]
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "out.ome.tif"), sr.upscale(cells.data, 3, channel_axis=0)
    )


def test_geotiff_from_open_to_saved_geotiff(user, tmp_path):
    scene = samples.fields_image(128)
    write_images(str(tmp_path / "in.geo.tif"), image_layers(scene, "scene"))
    user.click("Open calibrated...", tmp_path / "in.geo.tif")
    user.panel.form.scale.value = 2
    user.click("Run to file...", tmp_path / "direct.geo.tif")
    user.click("Run")
    user.save(tmp_path / "saved.geo.tif", user.named("x2 anr-tree"))
    for name in ("direct", "saved"):
        with rasterio.open(tmp_path / f"{name}.geo.tif") as file:
            assert (file.crs.to_epsg(), file.nodata, file.descriptions[3]) == (32632, 0, "infrared")
            assert tuple(file.transform)[:6] == (5, 0, 500_000, 0, -5, 5_300_000)
            np.testing.assert_array_equal(
                file.read(), sr.upscale(scene.data, 2, channel_axis=0, nodata=0)
            )


def test_z_stack_with_preview_region_and_script(user):
    viewer, panel, stack = user.viewer, user.panel, texture(5, 120, 140).astype("u2")
    source = viewer.add_image(stack, name="<b>a & \"b'</b>", scale=(2, 0.5, 0.5), rgb=False)
    whole = sr.upscale(stack, 3)
    panel.controls.live.value = True
    for plane, centre in [(2, (30, 35)), (4, (20, 50))]:
        viewer.dims.set_current_step(0, plane)
        viewer.scene.camera.center, viewer.scene.camera.zoom = centre, 30

        def shows_it(plane=plane, centre=centre):
            (layer,) = user.named("preview") or [source]
            z, y, x = np.round(
                np.array(source.world_to_data(layer.translate)) * (1, 3, 3) + (0, 1, 1)
            ).astype(int)
            _, height, width = layer.data.shape
            assert (z, y + height / 2, x + width / 2) == pytest.approx(
                (plane, 6 * centre[0], 6 * centre[1]), abs=4
            )
            np.testing.assert_array_equal(layer.data[0], whole[z, y : y + height, x : x + width])

        user.qtbot.waitUntil(shows_it, timeout=60_000)
        user.settle()
    shapes = viewer.add_shapes([[(10, 20), (30, 45)]], face_color="transparent")
    user.settle()
    panel.form.region.value, panel.form.conserve.value = shapes, True
    user.click("Run")
    (result,) = user.named("x3 anr-tree")
    assert not user.named("preview")
    assert source.name in panel.status.native.text()
    np.testing.assert_array_equal(
        result.data, sr.upscale(stack, 3, conserve=True)[:, 60:183, 120:273]
    )
    user.click("Copy as Python")
    exec(QApplication.clipboard().text(), names := {"viewer": viewer})
    np.testing.assert_array_equal(names["upscaled"].data, result.data)


def test_training_saving_and_reloading(user, tmp_path):
    viewer, panel = user.viewer, user.panel
    viewer.add_image(camera(), name="camera")
    panel.form.scale.value = 5
    user.click("Run")
    assert "no built-in model" in panel.status.value
    panel.form.scale.value = 2
    panel.training.parameters.of("anr-tree").steps.value = 30
    panel.training.sections[0].expand(animate=False)
    user.click("Train")
    assert len(panel.training.plot.points) > 30
    assert "bicubic" in panel.training.score.value and panel.training.atoms.isVisible()
    user.click("Check")
    assert "The model helps" in panel.status.value
    user.click("Save model...", tmp_path / "mine")
    panel.form.scale.value = 3
    assert panel.form.model.current_choice == "Built in"
    user.click("Load model...", tmp_path / "mine.srdict")
    user.click("Run")
    np.testing.assert_array_equal(
        user.named("x2 anr-tree")[0].data, sr.upscale(camera(), model=tmp_path / "mine.srdict")
    )
    user.click("Copy as Python")
    exec(QApplication.clipboard().text(), names := {"viewer": viewer})
    np.testing.assert_array_equal(names["upscaled"].data, user.named("x2 anr-tree")[0].data)
    assert type(panel)(viewer).library.recent[0] == str((tmp_path / "mine.srdict").resolve())


def test_a_model_opened_as_a_layer_is_used(user, tmp_path):
    user.viewer.add_image(texture(20, 20), name="image")
    small_model("gcsc").save(tmp_path / "m.srdict")
    user.viewer.open(tmp_path / "m.srdict", plugin=PLUGIN)
    user.click("Run")
    np.testing.assert_array_equal(
        user.named("image x3 gcsc")[0].data, sr.upscale(texture(20, 20), model=small_model("gcsc"))
    )


@pytest.mark.parametrize("mishap", ["cancel", "error", "remove", "close"])
def test_mishaps_add_nothing_and_leave_it_usable(user, monkeypatch, mishap):
    source = user.viewer.add_image(texture(30, 30))
    go = threading.Event()
    ended = []
    run = actions.run

    def held(*arguments):
        try:
            go.wait(30)
            if mishap == "error":
                raise RuntimeError("out of <luck>")
            return run(*arguments)
        finally:
            ended.append(arguments[-1].cancel.is_set())

    monkeypatch.setattr(actions, "run", held)
    user.click("Run", wait=False)
    if mishap == "cancel":
        user.click("Cancel")
    elif mishap == "remove":
        user.viewer.layers.remove(source)
    elif mishap == "close":
        user.dock.destroyOnClose()
    go.set()
    user.qtbot.waitUntil(lambda: ended == [mishap in ("cancel", "close")], timeout=60_000)
    user.settle()
    assert len(user.viewer.layers) == (mishap != "remove")
    assert ("out of <luck>" in user.panel.status.value) == (mishap == "error")
    user.viewer.add_image(texture(9, 9), name="next")
    monkeypatch.setattr(actions, "run", run)
    if mishap != "close":
        user.click("Run")
        assert user.named("next x3 anr-tree")


def test_no_layer_and_labels_are_explained(user):
    user.click("Run")
    assert "no image" in user.panel.status.value
    user.viewer.add_labels(np.ones((9, 9), int))
    user.click("Run")
    assert "labels layer" in user.panel.status.value


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_unfolded_it_fits_a_narrow_dock(user, theme):
    user.viewer.theme, panel = theme, user.panel
    user.viewer.add_image(texture(9, 9), name="a long name " * 9)
    panel.training.blur.value, panel.training.data.value = "microscope", "folder"
    for section in (panel.form.section, *panel.training.sections):
        section.expand(animate=False)
    for method in panel.form.method.choices:
        panel.form.method.value = method
        panel.controls.scroll.verticalScrollBar().setValue(10_000)
        user.settle()
        fields = panel.training.parameters.of(method).native
        assert fields.isVisible() and fields.height() >= fields.minimumSizeHint().height()
        assert (
            panel.controls.scroll.widget().width() <= panel.controls.scroll.viewport().width() < 360
        )


def test_200_runs_leave_nothing_behind(user):
    user.viewer.add_image(texture(100, 100))

    def run(count):
        for _ in range(count):
            user.click("Run", wait=False)
            user.qtbot.waitUntil(lambda: not user.panel.worker.busy, timeout=60_000)
        gc.collect()
        return sum(isinstance(one, type(user.viewer.layers[0])) for one in gc.get_objects())

    before = run(5)
    assert run(195) <= before


def test_the_demo_shows_an_enlarged_sample(viewer, qtbot):
    samples.show_demo(viewer)
    qtbot.waitUntil(lambda: len(viewer.layers) == 3, timeout=60_000)
    assert viewer.layers[1].data.shape == (510, 510, 3)
