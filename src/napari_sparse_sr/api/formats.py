"""What the reader, the writer and the commands may use of image files."""

from ..io.bands import band_key, band_of, named, own_nodata, shared_nodata, with_nodata
from ..io.formats import default_suffix, is_zarr, stem
from ..io.images import (
    READABLE,
    SeveralImages,
    check_output,
    check_sources,
    find_images,
    is_image,
    list_images,
    output_format,
    read_image,
    read_recent,
    write_image,
)
from ..io.reading import Unreadable

__all__ = [
    "READABLE",
    "SeveralImages",
    "Unreadable",
    "band_key",
    "band_of",
    "check_output",
    "check_sources",
    "default_suffix",
    "find_images",
    "is_image",
    "is_zarr",
    "list_images",
    "named",
    "output_format",
    "own_nodata",
    "read_image",
    "read_recent",
    "shared_nodata",
    "stem",
    "with_nodata",
    "write_image",
]
