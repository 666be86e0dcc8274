"""Check's figures and advice."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import binned, texture
from scipy.ndimage import gaussian_filter
from skimage import data

from napari_sparse_sr.api.planning import make_job
from napari_sparse_sr.core.calibration import Axis, Calibration, Channel
from napari_sparse_sr.core.image import Image
from napari_sparse_sr.tasks import diagnosis
from napari_sparse_sr.tasks.options import Options


def channels():
    rng, scene = np.random.default_rng(0), binned(data.camera()[:384, 100:484], 3)
    named = {
        "sharp": scene,
        "soft": gaussian_filter(scene, 1.5) + rng.normal(0, 1, scene.shape),
        "dim": 100 + scene / 50 + rng.normal(0, 5, scene.shape),
        "mask": scene > 100,
        "flat": 0 * scene,
    }
    calibration = Calibration.plain("CYX", channels=tuple(map(Channel, named)))
    return Image(np.float32(list(named.values())), calibration)


@pytest.mark.parametrize("gain", [1, 1e-6])
def test_each_channel_gets_its_real_change_and_its_own_advice(gain):
    image = replace(channels(), data=channels().data * np.float32(gain))
    job = make_job(image, Options(2, classes=(False, False, False, True, False)))
    findings = diagnosis.diagnose(image, job)
    changes = job.compute() - job.bicubic().compute()
    for found, plane, change in zip(findings[:3], image.data, changes, strict=False):
        span = np.ptp(np.quantile(plane, [0.001, 0.999]))
        assert found.change == pytest.approx(np.sqrt(np.mean((change / span) ** 2)), rel=1e-3)
    assert list(map(str, findings[3:])) == [
        "mask holds classes, whose values are repeated exactly.",
        "flat equals bicubic.",
    ]
    assert diagnosis.advise(findings, image, job, restores=False) == [
        "dim is mostly noise: remove noise to see more.",
        "soft is already finely sampled: undo the blur.",
    ]


@pytest.mark.parametrize(
    ("depth", "advice"),
    [
        (Axis("Z", 400, "nanometer"), "z is 4 times coarser than x and y: make z isotropic."),
        (Axis("Z", 0.11, "micrometer"), None),
        (Axis("Z"), None),
    ],
)
def test_coarse_z_is_told_from_the_voxel_size(depth, advice):
    plane = Axis("Y", 0.1, "micrometer"), Axis("X", 0.1, "micrometer")
    assert diagnosis.z_advice(Image(np.ones((3, 4, 4)), Calibration((depth, *plane)))) == advice


def test_a_profile_has_gaps_where_the_image_has_or_ends():
    image = texture(20, 700)
    image[10, 5] = np.nan
    job = make_job(image, Options(2))
    found = diagnosis.line_profile(job, job, np.array([20.0, -50]), np.array([20.0, 1399]))
    places = np.linspace(-50, 1399, found.shape[1])
    assert np.isnan(found[:, (places < -0.5) | (abs(places - 10.5) < 0.9)]).all()
    known = places > 14
    expected = np.interp(places[known], np.arange(1400), job.compute()[20])
    np.testing.assert_allclose(found[2, known], expected, rtol=1e-6)
    np.testing.assert_array_equal(
        found[0, known], image[10, (places[known] + 0.5).astype(int) // 2]
    )
