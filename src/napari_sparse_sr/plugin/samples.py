"""Sample data that needs no download."""

from typing import Any

import numpy as np

from ..api.samples import bands_images, cells_image, fields_image, stack_image
from .metadata import LayerData


def stack() -> list[LayerData]:
    """A stack to deblur, or to make isotropic."""
    from .reader import image_layers

    return image_layers(stack_image(), "generated stack")


def bands() -> list[LayerData]:
    """A coarse band, and sharp ones to guide it."""
    from .reader import image_layers

    sharp, coarse = bands_images()
    return image_layers(sharp, "10 m") + image_layers(coarse, "20 m")


def cells() -> list[LayerData]:
    """Three channels of fluorescence."""
    from .reader import image_layers

    return image_layers(cells_image(), "generated cells")


def fields() -> list[LayerData]:
    """A four-band scene."""
    from .reader import image_layers

    return image_layers(fields_image(), "generated fields")


def photo() -> list[LayerData]:
    """NASA's portrait of Eileen Collins, from scikit-image, binned by 3."""
    from skimage.data import astronaut

    binned = astronaut()[:510, :510].reshape(170, 3, 170, 3, 3).mean(axis=(1, 3))
    return [(binned.round().astype(np.uint8), {"name": "photo", "rgb": True}, "image")]


def show_demo(viewer: Any) -> None:
    """Open the panel on the photo, and enlarge it."""
    viewer.open_sample("napari-sparse-sr", "photo")
    viewer.window.add_plugin_dock_widget("napari-sparse-sr", "Enlarge")[1].run()
