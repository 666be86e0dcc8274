"""The generated images that the plugin offers as samples."""

from ..io.samples import bands_images, cells_image, fields_image, stack_image

__all__ = ["bands_images", "cells_image", "fields_image", "stack_image"]
