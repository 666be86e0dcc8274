"""The tasks in a real viewer, each from a file to a saved one."""

import numpy as np
import ome_types
import pytest
import rasterio
import tifffile

import napari_sparse_sr as sr
from napari_sparse_sr.plugin import samples


def shown(viewer):
    return [layer for layer in viewer.layers if layer.visible]


def test_enlarge_three_channels_compare_and_save(user, tmp_path):
    cells, viewer, last = samples.cells_image(128), user.viewer, user.panel.last
    sr.save_image(cells, tmp_path / "cells.ome.tif")
    user.click("Open...", tmp_path / "cells.ome.tif")
    assert "3 layers of 384 x 384" in user.panel.outlook.label.value
    assert user.panel.enlarge.size.value == pytest.approx(0.1)
    user.click("Run")
    layers, results = list(viewer.layers), user.results
    user.click("Run")
    assert list(viewer.layers) == layers and len(layers) == 7
    assert set(viewer.layers.selection) == set(results) == set(shown(viewer))
    assert [layer.colormap.name for layer in results] == ["blue", "green", "magenta"]
    assert len({(layer.name[:8], layer.name[-8:]) for layer in layers}) == 7
    user.click("Check")
    assert all(f"{name} differs" in user.status for name in ("filaments", "vesicles"))

    viewer.scene.camera.zoom *= 3
    results[1].colormap, results[1].contrast_limits = "yellow", (50, 1500)
    plain = viewer.screenshot(flash=False)
    user.click("Compare")
    user.qtbot.waitUntil(lambda: user.named("bicubic")[1].colormap.name == "yellow")
    both, middle = viewer.screenshot(flash=False), plain.shape[1] // 2
    np.testing.assert_array_equal(both[:, middle + 9 :], plain[:, middle + 9 :])
    left = np.abs(both[:, : middle - 9].astype(int) - plain[:, : middle - 9])
    assert left.mean() < 6 and left.max() > 10  # the same look, but other pixels
    user.click("Line profile")
    user.qtbot.waitUntil(lambda: len(last.profile.plot.curves) == 3, timeout=60_000)
    user.settle()

    results[0].name = "DAPI <&>"
    user.click("Save results...", tmp_path / "out.ome.tif")
    pixels = ome_types.from_tiff(tmp_path / "out.ome.tif").images[0].pixels
    assert pixels.physical_size_x == pytest.approx(0.1)
    assert [channel.name for channel in pixels.channels] == ["DAPI <&>", "filaments", "vesicles"]
    assert pixels.channels[1].color.as_rgb_tuple() == (255, 255, 0)
    expected = sr.upscale(cells, 3).data
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.ome.tif"), expected)
    user.click("Save results...", tmp_path / "plain.tif")
    assert sr.open_image(tmp_path / "plain.tif").calibration.axis("X").step == pytest.approx(0.1)
    user.click("Compare")
    assert not user.named("bicubic")
    user.repeats_as_python()


def test_undo_the_blur_that_the_file_describes(user, tmp_path):
    sr.save_image(samples.stack_image(64), tmp_path / "stack.ome.tif")
    user.click("Open...", tmp_path / "stack.ome.tif")
    user.click("Undo the blur")
    assert user.panel.deblur.blur.way.box.value == "From the file"
    assert "pixels" in user.panel.deblur.blur.found.value
    user.click("Run", wait=False)
    user.qtbot.waitUntil(lambda: user.panel.runner.bar.value > 0, timeout=300_000)
    user.settle()
    user.click("Save results...", tmp_path / "out.ome.tif")
    saved = sr.open_image(tmp_path / "out.ome.tif")
    expected = sr.upscale(sr.open_image(tmp_path / "stack.ome.tif"), 2, optics="file")
    np.testing.assert_array_equal(saved.data, expected.data)
    assert (saved.calibration.axis("X").step, saved.calibration.objective.na) == (0.04, 1.4)
    user.repeats_as_python()


def test_a_typed_scale_goes_to_the_coarse_axis(user, tmp_path):
    steps = {"Z": 0.1, "Y": 0.3, "X": 0.1}
    calibration = sr.Calibration(tuple(sr.Axis(n, step, "um") for n, step in steps.items()))
    pixels = np.swapaxes(samples.stack_image(64).data, 0, 1)
    sr.save_image(sr.Image(pixels, calibration), tmp_path / "sections.ome.tif")
    user.click("Open...", tmp_path / "sections.ome.tif")
    user.click("Make z isotropic")
    task = user.panel.isotropic
    assert (task.depth.label, task.depth.value, task.scale.label) == ("Scale in y", 3, "In x and z")
    task.depth.value = 2
    user.click("Run")
    assert user.results[0].data.shape == tuple(np.multiply(pixels.shape, (1, 2, 1)))


def test_make_z_isotropic(user, tmp_path):
    stack, viewer = samples.stack_image(64), user.viewer
    sr.save_image(stack, tmp_path / "stack.ome.tif")
    user.click("Open...", tmp_path / "stack.ome.tif")
    (source,) = viewer.layers
    assert "z is 3 times coarser" in user.panel.advice.value
    user.click("Make z isotropic")
    assert user.panel.isotropic.depth.value == 3
    user.click("Run")
    (result,) = user.results
    viewer.dims.ndisplay, viewer.scene.camera.angles = 3, (0, 30, 60)
    user.settle()
    corners = [layer.data_to_world(np.array(layer.data.shape) - 0.5) for layer in (source, result)]
    np.testing.assert_allclose(*corners)
    np.testing.assert_allclose(
        result.data_to_world([-0.5] * 3), source.data_to_world([-0.5] * 3), atol=1e-9
    )
    assert shown(viewer) == [result] and viewer.screenshot(flash=False)[..., 1].max() > 200
    user.click("Save results...", tmp_path / "out.ome.tif")
    saved = sr.open_image(tmp_path / "out.ome.tif")
    assert [saved.calibration.axis(name).step for name in "ZYX"] == pytest.approx([0.08] * 3)
    np.testing.assert_array_equal(saved.data, result.data)
    viewer.dims.ndisplay = 2
    user.repeats_as_python()


def test_sharpen_with_a_guide(user, tmp_path):
    sharp, coarse = samples.bands_images(128)
    paths = [tmp_path / "10m.tif", tmp_path / "20m.tif"]
    for image, path in zip((sharp, coarse), paths, strict=True):
        sr.save_image(image, path)
    user.click("Open...", *paths)
    user.click("Sharpen with a guide")
    assert [layer.name for layer in user.panel.layers()] == ["20m"]
    user.click("Run")
    assert "explains" in user.status
    (result,), (explained,) = user.results, user.named("explained")
    np.testing.assert_allclose(result.extent.world, user.named("10m")[0].extent.world, rtol=0)
    assert 0.3 < np.nanmedian(explained.data) <= 1
    user.click("Save results...", tmp_path / "out.geo.tif")
    with rasterio.open(tmp_path / "out.geo.tif") as file:
        assert (file.crs.to_epsg(), file.nodata) == (32632, 0)
        assert tuple(file.transform)[:6] == (10, 0, 500_000, 0, -10, 5_300_000)
        bands = dict(zip(file.descriptions, file.read(), strict=True))
    assert set(bands) == {"red", "green", "blue", "infrared"}
    np.testing.assert_array_equal(bands["green"], sharp.data[1])
    expected = sr.upscale(sr.open_image(paths[1]), guide=sr.open_image(paths[0]))
    np.testing.assert_array_equal(bands["infrared"], np.squeeze(expected.data))
    user.repeats_as_python()


def test_a_vendors_stack_is_made_isotropic_and_a_landsat_scene_sharpened(
    quick_user, shared, tmp_path
):
    user, (path,) = quick_user, (shared / "vendor" / "czi").glob("*.czi")
    user.click("Open...", path)
    assert "z is 3.5 times coarser" in user.panel.advice.value
    user.click("Undo the blur")
    assert user.panel.deblur.blur.way.box.value != "From the file"  # ZEN has deconvolved it
    shapes = user.viewer.add_shapes(
        [user.viewer.layers[0].extent.world[0, -2:] + np.array([[2, 2], [5, 6]])]
    )
    user.click("Make z isotropic")
    user.panel.more.region.value = shapes
    user.click("Run")
    user.click("Save results...", tmp_path / "cells.ome.tif")
    saved, source = sr.open_image(tmp_path / "cells.ome.tif"), sr.open_image(path)
    assert saved.calibration.axis("Z").step == pytest.approx(source.calibration.axis("X").step)
    assert [c.name for c in saved.channels] == [c.name for c in source.channels]
    assert (saved.size("T"), saved.calibration.objective) == (3, source.calibration.objective)

    user.viewer.layers.clear()
    bands, pan = sorted((shared / "multiband" / "landsat_pan").glob("*.tif"))
    user.click("Open...", bands, pan)
    user.click("Sharpen with a guide")
    user.click("Run")
    user.click("Save results...", tmp_path / "scene.tif")
    with rasterio.open(tmp_path / "scene.tif") as file, rasterio.open(pan) as guide:
        assert (file.transform, file.shape, file.crs) == (guide.transform, guide.shape, guide.crs)
        assert file.count == sr.open_image(bands).size("C") + 1


def test_remove_noise_with_the_planes_that_it_names(user, tmp_path):
    light = samples.cells_image(64).data[1] / 100
    pixels = np.uint16(np.random.default_rng(0).poisson(light, (6, 5, 64, 64)))
    film, task = sr.Image(pixels, sr.Calibration.plain("TZYX")), user.panel.denoise
    sr.save_image(film, tmp_path / "film.ome.tif")
    user.click("Open...", tmp_path / "film.ome.tif")
    (button := user.panel.pages[task]).click()
    user.settle()
    assert button.text() == "Remove noise"
    words = [
        "Neighbours in time and z",
        "Neighbours in time",
        "Neighbours in z",
        "Each plane alone",
    ]
    assert list(task.planes.entries) == words and "Up to 3 planes" in task.help.value
    for word, across in zip(words, (None, "T", "Z", ()), strict=True):
        task.planes.box.value = word
        user.click("Run")
        expected = sr.upscale(film, 1, denoise=True, across=across).data
        np.testing.assert_array_equal(user.results[0].data, expected)
    assert user.results[0].name.startswith("denoised") and not task.help.value
    user.click("Compare")
    np.testing.assert_array_equal(user.named("bicubic")[0].data, pixels[..., :32])
    user.click("Compare")
    user.repeats_as_python()
