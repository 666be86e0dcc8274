"""The panel's other controls, and what happens when things go wrong."""

import gc
import threading

import numpy as np
import pytest
import rasterio
import tifffile
from qtpy.QtCore import QPoint
from qtpy.QtWidgets import QInputDialog
from scenes import binned, camera, spot, texture
from scipy.ndimage import gaussian_filter

import napari_sparse_sr as sr
from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.io.model_file import built_in
from napari_sparse_sr.plugin import samples
from napari_sparse_sr.plugin.panel import actions
from napari_sparse_sr.plugin.panel.blur_form import BlurForm
from napari_sparse_sr.plugin.reader import image_layers

PLUGIN = "napari-sparse-sr"


def test_preview_region_and_script(quick_user):
    user, stack = quick_user, texture(5, 120, 140).astype("u2")
    viewer, panel = user.viewer, user.panel
    source = viewer.add_image(stack, name="<b>a & \"b'</b>", scale=(2, 0.5, 0.5), rgb=False)
    whole = sr.upscale(stack, 3)
    user.settle()
    user.click("Preview")
    for plane, centre in [(2, (30, 35)), (4, (20, 50))]:
        viewer.dims.set_current_step(0, plane)
        viewer.scene.camera.center, viewer.scene.camera.zoom = centre, 30

        def shows_it(plane=plane, centre=centre):
            (layer,) = user.named("preview") or [source]
            corner = np.array(source.world_to_data(layer.translate)) * (1, 3, 3) + (0, 1, 1)
            (z, y, x), (_, height, width) = np.round(corner).astype(int), layer.data.shape
            middle = pytest.approx((plane, 6 * centre[0], 6 * centre[1]), abs=4)
            assert (z, y + height / 2, x + width / 2) == middle
            np.testing.assert_array_equal(layer.data[0], whole[z, y : y + height, x : x + width])

        user.qtbot.waitUntil(shows_it, timeout=120_000)
    shapes = viewer.add_shapes([[(10, 20), (30, 45)]], face_color="transparent")
    user.settle()
    panel.more.region.value, panel.more.conserve.value = shapes, True
    user.click("Run")
    assert not user.named("preview")
    assert source.name in panel.runner.status.native.text()
    expected = sr.upscale(stack, 3, conserve=True)[:, 60:183, 120:273]
    np.testing.assert_array_equal(user.results[0].data, expected)
    user.repeats_as_python()


def test_a_pixel_size_noise_removal_and_a_run_to_file(quick_user, tmp_path):
    user, scene = quick_user, samples.fields_image(48)
    sr.save_image(scene, tmp_path / "in.tif")
    user.click("Open...", tmp_path / "in.tif")
    user.panel.enlarge.size.value = 4
    assert user.panel.enlarge.scale.value == 2.5
    user.click("Also remove noise")
    user.click("More options")
    user.click("Run to file...", tmp_path / "in.tif")
    assert "overwrite its own source" in user.status
    user.click("Run to file...", tmp_path / "direct")
    user.click("Run")
    user.click("Save results...", tmp_path / "saved.tif")
    expected = sr.upscale(scene, 2.5, denoise=True).data
    for name in ("direct.geo.tif", "saved.tif"):
        with rasterio.open(tmp_path / name) as file:
            assert (file.crs.to_epsg(), file.nodata, file.descriptions[3]) == (32632, 0, "infrared")
            assert tuple(file.transform)[:6] == pytest.approx((4, 0, 500_000, 0, -4, 5_300_000))
            np.testing.assert_array_equal(file.read(), expected)


def test_enlarged_bands_are_saved_with_the_sharp_ones_on_their_grid(quick_user, tmp_path):
    user, (sharp, coarse) = quick_user, samples.bands_images(48)
    for data, state, _ in image_layers(sharp, "a") + image_layers(coarse, "b"):
        user.viewer.add_image(data, **state)
    user.settle()
    user.panel.enlarge.scale.value = 2
    user.click("Run")
    user.click("Save results...", tmp_path / "all.tif")
    user.click("Save the sharp bands too")
    user.click("Save results...", tmp_path / "one.tif")
    counts = {path.name: sr.open_image(path).size("C") for path in tmp_path.glob("*.tif")}
    assert counts == {"all.tif": 4, "one.tif": 1}


def test_files_with_no_pixel_size_are_guided_and_saved_as_one(quick_user, tmp_path):
    user, sharp = quick_user, texture(96, 96)
    bands = np.float32(binned(np.stack([sharp, 300 - sharp]), 2))
    for name, data in (("bands", bands), ("pan", sharp)):
        tifffile.imwrite(tmp_path / f"{name}.tif", data, imagej=True)
        user.viewer.open(tmp_path / f"{name}.tif")
    user.click("Sharpen with a guide")
    user.click("Run")
    user.click("Check")
    assert "bands 2 differs" in user.status
    user.click("Save results...", tmp_path / "out.tif")
    expected = [sharp, *sr.upscale(bands, guide=sharp)]
    np.testing.assert_array_equal(sr.open_image(tmp_path / "out.tif").data, expected)


def test_the_profile_and_the_difference_follow_the_chosen_layer(quick_user):
    user, last, images = quick_user, quick_user.panel.last, texture(2, 40, 40)
    user.viewer.layers.selection = user.viewer.add_image(images, channel_axis=0, name=["a", "b"])
    user.click("Run")
    last.channel.value = result = user.results[1]
    user.settle()
    (second,), plain = user.named("difference"), bicubic(images[1], 3)
    np.testing.assert_allclose(second.data, result.data - plain, atol=1e-3)
    user.click("Line profile")
    line = last.profile.line
    line.add_lines([[line.world_to_data(result.data_to_world((30, x))) for x in (10, 20)]])

    def plots_it():
        ends = [curve[[0, -1]] for curve in last.profile.plot.curves.values()]
        expected = [images[1, 10, [3, 6]], plain[30, [10, 20]], result.data[30, [10, 20]]]
        assert len(ends) == 3 and np.allclose(ends, expected, atol=1e-2)

    user.qtbot.waitUntil(plots_it, timeout=60_000)
    last.difference.value = None
    user.settle()
    assert not user.named("difference")
    user.viewer.layers.remove(line)
    user.settle()
    assert not last.show_profile.value


def test_a_comparison_leaves_other_channels_on_both_sides(quick_user):
    user, layers = quick_user, quick_user.viewer.layers
    user.viewer.add_image(texture(2, 40, 40), channel_axis=0, name=["a", "b"], blending="additive")
    layers.selection.active = layers["b"]
    user.click("Run")
    order = list(layers)
    user.click("Compare")
    assert [layer.name for layer in layers if layer.visible] == ["x3 b", "bicubic b", "a"]
    assert layers["bicubic b"].data.shape == (120, 60)
    user.click("Compare")
    assert list(layers) == order


def test_a_model_for_z_is_trained_on_the_stack_and_then_used(quick_user):
    user, panel = quick_user, quick_user.panel
    user.viewer.add_image(samples.stack_image(64).data, name="stack")
    user.click("Train...")
    panel.training.data.box.value, panel.training.scale.value = "The stack, for z", 2
    panel.training.parameters.of("anr-tree").steps.value = 30
    user.click("Start training")
    assert user.status.startswith("The new model is chosen")
    user.click("Make z isotropic")
    assert panel.models.chooser.box.value == "stack z2 anr-tree"
    user.click("Run")
    assert user.results[0].data.shape == (22, 64, 64)


def test_a_result_is_only_run_again_when_it_is_chosen(quick_user):
    user = quick_user
    source = user.viewer.add_image(texture(12, 12), name="a")
    user.click("Run")
    (result,) = user.results
    for layer in (source, result):
        user.viewer.layers.selection.active = layer
        user.settle()
        assert user.panel.layers() == [source]
    user.panel.inputs.chooser.value = [result]
    user.click("Run")
    assert user.results[0].data.shape == (108, 108)


def test_a_blur_is_measured_on_spots_or_taken_from_a_psf_layer(quick_user):
    user, blur = quick_user, quick_user.panel.deblur.blur
    beads = np.tile(spot(24, 11.3, 12.2, sigma=2.0), (4, 4))
    beads = np.random.default_rng(0).poisson(100 + 5000 * beads).astype("u2")
    fine = {"scale": (0.05, 0.05), "units": "um"}
    layers = [user.viewer.add_image(one, **fine) for one in (beads, spot(41, 20, 20, sigma=2.0))]
    image = gaussian_filter(texture(64, 64), 1.2)
    user.viewer.add_image(image, scale=(0.1, 0.1), units="um", name="image")
    user.click("Undo the blur")
    assert blur.way.value is BlurForm.on_spots
    blur.beads.value = layers[0]
    user.settle()
    assert float(blur.found.value.split()[-2]) == pytest.approx(1.0, abs=0.05)
    user.click("Run")
    user.repeats_as_python()
    user.panel.inputs.chooser.value = user.named("image")
    blur.way.value = BlurForm.from_psf
    user.settle()
    assert blur.psf.value is layers[1] and "0.5 of the image's" in blur.found.value
    user.click("Run")
    user.repeats_as_python()


def test_training_saving_and_reloading(quick_user, tmp_path):
    user, panel = quick_user, quick_user.panel
    user.viewer.add_image(camera(), name="cam/era")
    user.click("Train...")
    panel.training.scale.value = 2
    panel.training.parameters.of("anr-tree").steps.value = 60
    user.click("Start training")
    assert panel.models.chooser.box.value == "cam_era x2 anr-tree"
    assert len(panel.training.plot.places) > 2 and not panel.training.atoms.isHidden()
    assert "bicubic" in panel.models.score.value
    user.click("Score")
    assert "cam/era: it" in user.status
    user.click("Save...", tmp_path / "mine")
    user.click("Enlarge")
    assert panel.enlarge.scale.value == 2
    panel.enlarge.scale.value = 3
    assert (panel.models.chooser.box.value, panel.models.score.value) == ("Automatic", "")
    assert panel.training.plot.isHidden() and panel.training.atoms.isHidden()
    user.click("Load...", tmp_path / "mine.srdict")
    user.click("Run")
    expected = sr.upscale(camera(), model=tmp_path / "mine.srdict")
    np.testing.assert_array_equal(user.results[0].data, expected)
    user.repeats_as_python()
    recent = type(panel)(user.viewer).models.library.recent
    assert recent[0] == str((tmp_path / "mine.srdict").resolve())


def test_a_model_opened_as_a_layer_is_used(quick_user, tmp_path):
    quick_user.viewer.add_image(texture(20, 20), name="image")
    built_in("anr", 3).save(tmp_path / "m.srdict")
    quick_user.viewer.open(tmp_path / "m.srdict", plugin=PLUGIN)
    quick_user.click("Run")
    expected = sr.upscale(texture(20, 20), model=built_in("anr", 3))
    np.testing.assert_array_equal(quick_user.named("x3 anr image")[0].data, expected)


def test_one_of_several_images_in_a_file_is_asked_for(quick_user, tmp_path, monkeypatch):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as file:
        for side in (9, 12):
            file.write(texture(side, side))
    monkeypatch.setattr(QInputDialog, "getItem", lambda *given: (given[3][1], True))
    quick_user.click("Open...", tmp_path / "two.ome.tif")
    assert [layer.data.shape for layer in quick_user.viewer.layers] == [(12, 12)]


def hold_runs(monkeypatch, error=None):
    """Make runs wait for an event. The list hears whether each was told to stop."""
    go, ended, run = threading.Event(), [], actions.run

    def held(*arguments):
        try:
            go.wait(30)
            if error and not ended:
                raise error
            return run(*arguments)
        finally:
            ended.append(arguments[-1].cancel.is_set())

    monkeypatch.setattr(actions, "run", held)
    return go, ended


@pytest.mark.parametrize("mishap", ["cancel", "error", "remove"])
def test_mishaps_add_nothing_and_leave_it_usable(quick_user, monkeypatch, mishap):
    user, source = quick_user, quick_user.viewer.add_image(texture(30, 30))
    go, ended = hold_runs(monkeypatch, RuntimeError("out of <luck>") if mishap == "error" else None)
    user.click("Run", wait=False)
    if mishap == "cancel":
        user.click("Cancel")
    elif mishap == "remove":
        user.viewer.layers.remove(source)
    go.set()
    user.qtbot.waitUntil(lambda: ended == [mishap == "cancel"], timeout=120_000)
    user.settle()
    assert len(user.viewer.layers) == (mishap != "remove")
    assert ("out of <luck>" in user.status) == (mishap == "error")
    user.viewer.add_image(texture(9, 9), name="next")
    user.click("Run")
    assert user.named("x3 next") and gc.isenabled()


def test_what_cannot_run_says_why_and_labels_run(quick_user):
    user = quick_user
    user.click("Run")
    assert "no image" in user.status
    labels = user.viewer.add_labels(np.arange(81).reshape(9, 9) // 20)
    user.click("Sharpen with a guide")
    assert "no guide" in user.panel.outlook.label.value
    user.click("Make z isotropic")
    assert user.panel.isotropic.voxels.value == "This layer is not a z-stack."
    user.click("Enlarge")
    user.click("Run")
    assert "repeated exactly" in user.status and len(user.viewer.layers) == 2
    assert type(user.results[0]) is type(labels)
    np.testing.assert_array_equal(user.results[0].data, labels.data.repeat(3, 0).repeat(3, 1))


def test_each_page_fits_a_small_screen_and_closing_stops_a_run(user, monkeypatch):
    viewer, panel, scroll = user.viewer, user.panel, user.panel.scroll
    viewer.window.resize(1280, 720)
    viewer.theme = "light"
    viewer.add_image(texture(4, 9, 9), name="a long name " * 9, scale=(3, 1, 1), units="um")
    for form in (panel.deblur.blur, panel.training.blur):
        form.way.value = BlurForm.from_settings
    pages = [task.title for task in panel.pages]
    for page, button in [
        ("Train...", panel.training.start_button),
        *zip(pages[::-1], [panel.run_button] * 5, strict=True),
    ]:
        user.click(page)
        for widget in (button.native, panel.models.method.box.native, panel.train_button):
            assert widget.isVisible()
            assert widget.mapTo(scroll, QPoint(0, widget.height())).y() <= scroll.height()
        assert sum(task.native.isVisible() for task in panel.pages) == (page in pages)
    user.click("More options")
    user.click("Train...")
    user.click("The method's parameters")
    for method in panel.models.method.entries.values():
        panel.models.method.value = method
        user.qtbot.wait(20)
        fields = panel.training.parameters.of(method).native
        user.qtbot.waitUntil(lambda one=fields: one.height() >= one.minimumSizeHint().height())
        assert fields.isVisible() and fields.height() >= fields.minimumSizeHint().height()
        assert scroll.widget().width() <= scroll.viewport().width() < 360
    user.click("Enlarge")
    go, ended = hold_runs(monkeypatch)
    user.click("Run", wait=False)
    user.dock.destroyOnClose()
    go.set()
    user.qtbot.waitUntil(lambda: ended == [True], timeout=120_000)
    assert len(viewer.layers) == 1


def test_many_runs_leave_nothing_behind(quick_user):
    user = quick_user
    user.viewer.add_image(texture(40, 40))

    def run(count):
        for _ in range(count):
            user.click("Run")
        gc.collect()
        return sum(type(one).__name__ in ("Image", "Result") for one in gc.get_objects())

    before = run(3)
    assert run(30) <= before


def test_the_demo_shows_an_enlarged_sample(viewer, qtbot):
    samples.show_demo(viewer)
    qtbot.waitUntil(lambda: len(viewer.layers) == 3, timeout=120_000)
    assert viewer.layers[1].data.shape == (510, 510, 3)
