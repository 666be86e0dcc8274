"""GeoTIFF, JPEG 2000 and other georeferenced rasters, through rasterio."""

import json
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.windows import Window

from ..core.calibration import Axis, Calibration, Channel, Georeference, Output
from ..core.chunked import FileArray, Reader
from ..core.image import Image
from ..imaging.gaps import representable
from .units import unit_name

_TILE = 512
_STALE = ("STATISTICS_", "TIFFTAG_XRES", "TIFFTAG_YRES", "TIFFTAG_RESOLUTIONUNIT", "TIFFTAG_M")
_COLOURS = {"red": "FF0000", "green": "00FF00", "blue": "0000FF"}


@contextmanager
def _gdal() -> Iterator[None]:
    # GDAL's cache is 5% of the memory unless it is capped.
    with warnings.catch_warnings(), rasterio.Env(GDAL_CACHEMAX=2**26, GDAL_TIFF_INTERNAL_MASK=True):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        yield


def _current(tags: dict[str, str]) -> dict[str, str]:
    """The tags that are still true of an enlarged raster."""
    return {key: value for key, value in tags.items() if not key.startswith(_STALE)}


def _open_reader(path: Path, masked: bool) -> Reader:
    with _gdal():
        file = rasterio.open(path)

    def read(index: tuple[slice, ...]) -> np.ndarray:
        bands = list(file.indexes[index[0]]) if file.count > 1 else 1
        window = Window.from_slices(*index[-2:])
        with rasterio.Env(GDAL_CACHEMAX=2**26):
            data = file.read(bands, window=window)
            if not masked:
                return data
            return np.ma.MaskedArray(
                data, np.broadcast_to(file.read_masks(1, window=window) == 0, data.shape).copy()
            )

    return read


def _georeference(file: Any) -> Georeference | None:
    points, points_crs = file.gcps
    crs = file.crs or points_crs
    transform = None if file.transform.is_identity else tuple(file.transform)[:6]
    if not (crs or transform or points or file.rpcs):
        return None
    gcps = tuple((p.row, p.col, p.x, p.y, p.z) for p in points)
    return Georeference(
        crs.to_wkt() if crs else None,
        transform,
        gcps,
        file.rpcs and file.rpcs.to_dict(),
        _current(file.tags()),
    )


def ground_axes(geo: Georeference | None) -> tuple[Axis, Axis]:
    """Y and X with the pixel's size on the ground. Their place is the georeference's to say."""
    if geo is None or geo.transform is None:
        return Axis("Y"), Axis("X")
    a, b, _, d, e, _ = geo.transform
    unit = unit_name(rasterio.CRS.from_wkt(geo.crs).units_factor[0]) if geo.crs else None
    down, across = math.hypot(b, e), math.hypot(a, d)
    return Axis("Y", down, unit, down / 2), Axis("X", across, unit, across / 2)


def read_geotiff(path: Path) -> Image:
    """Bands are measurements, so even red, green and blue ones are kept apart."""
    with _gdal(), rasterio.open(path) as file:
        colours, geo = [colour.name for colour in file.colorinterp], _georeference(file)
        if "palette" in colours:
            raise ValueError(
                f"{path.name} is a class map: "
                "its values name classes, and values between them mean "
                "nothing. Resample it by nearest neighbour in a GIS."
            )
        bands = zip(
            file.indexes,
            file.descriptions,
            colours,
            file.scales,
            file.offsets,
            file.units,
            strict=True,
        )
        channels = tuple(
            Channel(
                name,
                _COLOURS.get(colour),
                {
                    "geotiff": {
                        "colour": colour,
                        "scale": scale,
                        "offset": offset,
                        "unit": unit,
                        "tags": _current(file.tags(band)),
                    }
                },
            )
            for band, name, colour, scale, offset, unit in bands
        )
        masked = MaskFlags.per_dataset in file.mask_flag_enums[0]
        lead = (file.count,) if file.count > 1 else ()
        photo = (
            geo is None
            and file.driver != "GTiff"
            and colours in (["red", "green", "blue"], ["red", "green", "blue", "alpha"])
        )
        axes = (Axis("S" if photo else "C"),) * len(lead) + ground_axes(geo)
        calibration = Calibration(axes, "geotiff", channels, file.nodata, masked and not photo, geo)
        chunks = (
            1 if file.interleaving == rasterio.enums.Interleaving.band else file.count,
        ) * len(lead) + file.block_shapes[0]
        array = FileArray(
            partial(_open_reader, path.absolute(), calibration.masked),
            lead + file.shape,
            file.dtypes[0],
            chunks,
        )
    return Image(array.loaded_if_small(), calibration)


def as_bands(block: np.ndarray, names: str) -> np.ndarray:
    """A block as (bands, rows, columns), in this machine's byte order."""
    moved = np.moveaxis(block, (names.index("Y"), names.index("X")), (-2, -1))
    return moved.reshape(-1, *moved.shape[-2:]).astype(block.dtype.newbyteorder("="), copy=False)


def check_geotiff(output: Output) -> None:
    """Refuse what GeoTIFF cannot hold."""
    if (
        sum(
            n > 1 and name not in "YX"
            for name, n in zip(output.calibration.names, output.shape, strict=True)
        )
        > 1
    ):
        raise ValueError(
            "GeoTIFF holds one stack of bands, and this image has more axes. Write an .ome.tif."
        )
    if output.dtype.name in ("float16", "float128"):
        raise ValueError(f"GeoTIFF cannot hold {output.dtype.name} pixels. Choose another dtype.")


def _describe(file: Any, output: Output, colours: list[str]) -> None:
    geo = output.calibration.geo or Georeference()
    file.update_tags(**{**geo.tags, "SPARSE_SR": json.dumps(output.record)})
    if geo.gcps:
        file.gcps = (
            [GroundControlPoint(*point) for point in geo.gcps],
            rasterio.CRS.from_wkt(geo.crs) if geo.crs else rasterio.CRS(),
        )
    if geo.rpcs:
        file.rpcs = rasterio.rpc.RPC(**geo.rpcs)
    file.colorinterp = [ColorInterp[colour] for colour in colours]
    if len(channels := output.calibration.channels) == file.count:
        extras = [channel.held_by("geotiff") for channel in channels]
        file.descriptions = [channel.name or "" for channel in channels]
        file.scales = [e.get("scale", 1) for e in extras]
        file.offsets = [e.get("offset", 0) for e in extras]
        file.units = [extra.get("unit") or "" for extra in extras]
        for band, extra in enumerate(extras, 1):
            file.update_tags(band, **extra.get("tags", {}))


def _colours(output: Output, count: int) -> list[str]:
    if "S" in output.calibration.names:
        return ["gray", "alpha"] if count == 2 else ["red", "green", "blue", "alpha"][:count]
    channels = output.calibration.channels
    known = [channel.held_by("geotiff").get("colour", "") for channel in channels]
    if len(known) == count and all(known):
        return known
    in_colour = [channel.colour for channel in channels[:3]] == list(_COLOURS.values())
    return ([*_COLOURS] if in_colour else ["gray"]) + ["undefined"] * (
        count - (3 if in_colour else 1)
    )


def write_geotiff(path: Path, output: Output, threads: int) -> None:
    """Write tiles, a mask if there is one, and overviews."""
    calibration, height, width = output.calibration, output.size("Y"), output.size("X")
    names = calibration.names
    geo = calibration.geo or Georeference()
    count = math.prod(output.shape) // (height * width)
    colours = _colours(output, count)
    nodata = calibration.nodata
    if (
        nodata is not None
        and output.dtype.kind != "f"
        and representable(nodata, output.dtype) is None
    ):
        nodata = None
    tile = _TILE if max(height, width) > 2 * _TILE else 128
    profile = {
        "crs": None if geo.gcps else geo.crs,
        "transform": geo.transform and rasterio.Affine(*geo.transform),
        "dtype": output.dtype.name,
        "nodata": nodata,
        "photometric": "RGB" if colours[:3] == ["red", "green", "blue"] else "MINISBLACK",
        "alpha": "YES"
        if colours in (["gray", "alpha"], ["red", "green", "blue", "alpha"])
        else "UNSPECIFIED",
        "interleave": "band",
        "tiled": True,
        "blockxsize": tile,
        "blockysize": tile,
        "bigtiff": "IF_SAFER",
    }
    with _gdal(), rasterio.Env(GDAL_NUM_THREADS=threads):
        with rasterio.open(path, "w", "GTiff", width, height, count, **profile) as file:
            _describe(file, output, colours)
            side = 3 * _TILE if count <= 4 else _TILE
            for index, block in output.blocks(
                output.block(Y=side, X=side, **dict.fromkeys("TZCQ", 16))
            ):
                window = Window.from_slices(index[names.index("Y")], index[names.index("X")])
                bands = as_bands(block, names)
                first = 1 + sum(
                    part.start for name, part in zip(names, index, strict=True) if name not in "YX"
                )
                file.write(np.asarray(bands), list(range(first, first + len(bands))), window=window)
                if calibration.masked and "alpha" not in colours and first == 1:
                    file.write_mask(~np.ma.getmaskarray(bands)[0], window=window)
            levels = max(math.ceil(math.log2(max(height, width) / 256)), 0)
            file.build_overviews([2**level for level in range(1, levels + 1)], Resampling.average)
        _check_complete(path)


def _check_complete(path: Path) -> None:
    """GDAL reports a failure to write its last blocks, on closing, only to a log."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        for page in file.pages:
            ends = np.add(page.dataoffsets, page.databytecounts)
            if not all(page.databytecounts) or ends.max() > file.filehandle.size:
                raise OSError("The GeoTIFF could not be written in full. Free some disk space.")
