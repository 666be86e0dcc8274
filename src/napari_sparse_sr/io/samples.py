"""Generated sample images, which need no download."""

import numpy as np

from ..core.calibration import Axis, Calibration, Channel, Georeference, Objective
from ..core.grid import Grid
from ..core.image import Image
from ..imaging.optics import Optics
from ..imaging.recording import Recorder
from .gdal import ground_axes


def _recorded(scene: np.ndarray, blur: float, rng: np.random.Generator) -> np.ndarray:
    """Blur, bin by 3, and count photons."""

    return rng.poisson(Recorder(Optics(psf_sigma=blur), 3)(scene)).astype(np.uint16)


def cells_image(size: int = 256) -> Image:
    """Generated nuclei, filaments and vesicles."""
    from scipy.ndimage import gaussian_filter

    rng, side = np.random.default_rng(0), 3 * size

    def field(width: float) -> np.ndarray:
        values = gaussian_filter(rng.normal(size=(side, side)), width, mode="wrap")
        return values / values.std()

    bodies = field(36)
    nuclei = np.clip((bodies - 1.0) * 14, 0, 1) * (1 + 0.15 * field(3))
    cytoplasm = np.clip((bodies + 0.4) * 2, 0, 1) * (bodies < 1)
    filaments = cytoplasm * sum(np.exp(-((field(width) * width / 1.6) ** 2)) for width in (14, 22))
    vesicles = gaussian_filter(cytoplasm * (rng.random((side, side)) < 0.001), 1.8) * 20
    data = _recorded(100 + 3000 * np.stack([nuclei, filaments, vesicles]), 0.25, rng)
    axes = Axis("C"), Axis("Y", 0.3, "micrometer", 0.15), Axis("X", 0.3, "micrometer", 0.15)
    channels = (
        Channel("nuclei", "0000FF"),
        Channel("filaments", "00FF00"),
        Channel("vesicles", "FF00FF"),
    )
    return Image(data, Calibration(axes, "ome-tiff", channels))


def fields_image(size: int = 256) -> Image:
    """Generated fields and tracks in four bands at 10 m, with a corner of nodata."""
    import rasterio
    from scipy.spatial import KDTree

    rng, side = np.random.default_rng(1), 3 * size
    distances, owners = KDTree(rng.random((90, 2)) * side).query(
        np.indices((side, side)).transpose(1, 2, 0), 2
    )
    soil, crop = np.array([1900, 1600, 1200, 2400]), np.array([400, 900, 450, 4200])
    spectra = (soil + rng.random((90, 1)) * (crop - soil)) * rng.uniform(0.8, 1.2, (90, 4))
    scene = np.where(
        (distances[..., 1] - distances[..., 0] < 4)[..., None], 2600, spectra[owners[..., 0]]
    )
    data = _recorded(np.ascontiguousarray(scene.transpose(2, 0, 1)), 0.2, rng)
    data[:, np.add.outer(np.arange(size), np.arange(size)) < size // 6] = 0
    geo = Georeference(rasterio.CRS.from_epsg(32632).to_wkt(), (10, 0, 500_000, 0, -10, 5_300_000))
    channels = (
        Channel("red", "FF0000"),
        Channel("green", "00FF00"),
        Channel("blue", "0000FF"),
        Channel("infrared"),
    )
    return Image(data, Calibration((Axis("C"), *ground_axes(geo)), "geotiff", channels, 0, geo=geo))


def stack_image(size: int = 128) -> Image:
    """Generated hollow vesicles and puncta, as a widefield microscope records them in z."""
    from scipy.ndimage import gaussian_filter

    rng, shape = np.random.default_rng(2), (size // 2, size, size)
    scene, places = 100.0 * (rng.random(shape) < 4e-5), np.ogrid[tuple(map(slice, shape))]
    for centre in rng.random((size**3 // 100_000 + 2, 3)) * shape:
        distance = np.sqrt(sum((along - at) ** 2 for along, at in zip(places, centre, strict=True)))
        scene += 3 * np.exp(-((distance - rng.uniform(7, 14)) ** 2))
    optics = Optics.from_microscope(1.4, 0.52, 0.08, z_step=0.24, refractive_index=1.515)
    sigmas = 3 * optics.axial_sigma, optics.psf_sigma, optics.psf_sigma
    data = rng.poisson(100 + 1500 * gaussian_filter(scene, sigmas)[1::3]).astype(np.uint16)
    steps = {"Z": 0.24, "Y": 0.08, "X": 0.08}
    axes = tuple(Axis(name, step, "micrometer", step / 2) for name, step in steps.items())
    channels = (Channel("membranes", "00FF00", emission=520),)
    return Image(data, Calibration(axes, "ome-tiff", channels, objective=Objective(1.4, 1.515)))


def bands_images(size: int = 256) -> tuple[Image, Image]:
    """The generated fields: red, green and blue at 10 m, and infrared at 20 m."""
    scene = fields_image(size)
    infrared = np.ma.masked_equal(scene.data[3:], 0).reshape(1, size // 2, 2, size // 2, 2)
    coarse = infrared.mean(axis=(2, 4)).round().filled(0).astype(np.uint16)
    return scene.bands([0, 1, 2]), scene.bands([3]).on(
        Grid.of((1, size, size), (1, 0.5, 0.5)), coarse
    )
