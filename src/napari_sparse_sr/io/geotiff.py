"""Writing cloud-optimised GeoTIFF, through rasterio."""

import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp, Resampling
from rasterio.windows import Window

from ..core.calibration import RGB, Georeference
from ..core.image import Image
from ..core.work import Work
from ..engine.pyramid import level_count
from . import notes, writing
from .gdal import COLOURS, environment, open_raster

_INTERLEAVED_BANDS = 16  # more are stored band by band, so that a tile stays small
_GDAL_METADATA = 42112
_FULL = "The GeoTIFF could not be written in full. Free some disk space."


def as_bands(block: np.ndarray, names: str) -> np.ndarray:
    """A block as (bands, rows, columns)."""
    moved = np.moveaxis(block, (names.index("Y"), names.index("X")), (-2, -1))
    return moved.reshape(-1, *moved.shape[-2:])


def _count(image: Image) -> int:
    return math.prod(image.shape) // (image.size("Y") * image.size("X"))


def _bands(image: Image) -> list[dict[str, Any]]:
    """What GDAL said of each band."""
    known = [channel.held_by("geotiff") for channel in image.channels]
    return known if len(known) == _count(image) else [{}] * _count(image)


def _own_nodata(image: Image) -> list[float | None]:
    """Each band's nodata, where they differ; otherwise empty."""
    values = [band.get("nodata") for band in _bands(image)]
    differ = image.calibration.masked and image.calibration.nodata is None
    same_type = image.dtype.kind == "f" or all(
        value is None or np.array(value).astype(image.dtype) == value for value in values
    )
    return values if differ and same_type and any(v is not None for v in values) else []


def check(image: Image) -> None:
    """Refuse what GeoTIFF cannot hold."""
    data, calibration = image
    if (
        sum(n > 1 and a not in "YX" for a, n in zip(calibration.names, image.shape, strict=True))
        > 1
    ):
        raise ValueError(
            "GeoTIFF holds one stack of bands, and this image has more axes. Write an .ome.tif."
        )
    if image.dtype.name in ("float16", "float128"):
        raise ValueError(f"GeoTIFF cannot hold {image.dtype.name} pixels. Choose another dtype.")
    marked = calibration.nodata is not None or image.dtype.kind == "f" or _own_nodata(image)
    if np.ma.is_masked(data) and not marked:
        mask = as_bands(np.ma.getmaskarray(data), calibration.names)
        if (mask != mask[0]).any():
            raise ValueError("The bands have different masks, and GeoTIFF holds one. Give nodata.")


def _colours(image: Image) -> list[str]:
    count, channels = _count(image), image.channels
    if image.size("S") > 1:
        return ["gray", "alpha"] if count == 2 else [*RGB, "alpha"][:count]
    known = [band.get("colour") for band in _bands(image)]
    if len(channels) == count:
        known = [channel.role or colour for channel, colour in zip(channels, known, strict=True)]
        if not any(known) and [c.colour for c in channels[:3]] == list(COLOURS.values()):
            known[:3] = RGB
    paletted = count == 1 and image.dtype.name in ("uint8", "uint16")
    known = [None if colour == "palette" and not paletted else colour for colour in known]
    return [colour or ("undefined" if at else "gray") for at, colour in enumerate(known)]


def _describe(file: Any, image: Image, colours: list[str]) -> None:
    geo, domains = (
        image.calibration.geo or Georeference(),
        image.calibration.metadata.get("gdal", {}),
    )
    for domain, tags in domains.items():
        file.update_tags(ns=domain or None, **tags)
    file.update_tags(**geo.tags | {notes.KEY.upper(): notes.dump(image, ["gdal"])})
    if geo.gcps and not geo.transform:
        # GDAL would shift the points of a PixelIsPoint file by a pixel between writing and reading.
        file.update_tags(AREA_OR_POINT="Area")
        crs = rasterio.CRS.from_wkt(geo.crs) if geo.crs else rasterio.CRS()
        file.gcps = [GroundControlPoint(*point) for point in geo.gcps], crs
    if geo.rpcs:
        file.rpcs = rasterio.rpc.RPC(**geo.rpcs)
    bands = _bands(image)
    if colours == ["palette"]:
        file.write_colormap(1, bands[0]["palette"])
    elif not image.calibration.inverted:
        file.colorinterp = [ColorInterp[colour] for colour in colours]
    if len(image.channels) == file.count:
        file.descriptions = [channel.name or "" for channel in image.channels]
    file.scales = [band.get("scale", 1) for band in bands]
    file.offsets = [band.get("offset", 0) for band in bands]
    file.units = [band.get("unit") or "" for band in bands]
    for number, band in enumerate(bands, 1):
        for domain, tags in band.get("domains", {}).items():
            file.update_tags(number, ns=domain or None, **tags)


def _marked(band: np.ndarray, value: float) -> np.ndarray:
    """A band with `value` at its masked pixels, and at no others."""
    data, marker = np.ma.getdata(band), np.array(value).astype(band.dtype)
    if band.dtype.kind == "f":
        beside = np.nextafter(marker, marker.dtype.type(0 if value > 0 else 1))
    else:
        beside = marker - 1 if value > 0 else marker + 1
    return np.where(np.ma.getmaskarray(band), marker, np.where(data == marker, beside, data))


def _write_pixels(file: Any, image: Image, blocks: writing.Blocks, colours: list[str]) -> None:
    calibration, own = image.calibration, _own_nodata(image)
    names, side = calibration.names, file.block_shapes[0][0]
    by_alpha = colours in (["gray", "alpha"], [*RGB, "alpha"]) and image.dtype.kind == "u"
    by_alpha &= calibration.nodata is None and image.dtype.itemsize <= 2
    needs_mask = calibration.masked and not own and not by_alpha
    together = dict.fromkeys("TZCQ", file.count if needs_mask else 1)
    for index, block in blocks(writing.unit(image, Y=side, X=side, **together)):
        window = Window.from_slices(index[names.index("Y")], index[names.index("X")])
        first = sum(part.start for name, part in zip(names, index, strict=True) if name not in "YX")
        bands = as_bands(block, names)
        values = writing.filled(bands, image)
        if needs_mask:
            missing = np.ma.getmaskarray(bands)
            if calibration.nodata is not None:
                missing = missing | (values == calibration.nodata)
            # A gap in some bands only is still marked there, by nodata or NaN, if either can.
            marked = calibration.nodata is not None or image.dtype.kind == "f"
            file.write_mask(~(missing.all(0) if marked else missing.any(0)), window=window)
        if calibration.nodata is None and image.dtype.kind != "f":
            values = np.asarray(bands, values.dtype)  # what lies under a mask is left as it is
        for at, band in enumerate(bands):
            marker = own[first + at] if own else None
            if calibration.masked and by_alpha and colours[first + at] == "alpha":
                marker = 0
            stored = values[at] if marker is None else _marked(band, marker)
            file.write(stored, first + at + 1, window=window)


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.aux.xml")


def _write_sidecar(path: Path, image: Image) -> None:
    """Add what GeoTIFF has no tag for to GDAL's own sidecar: legends, and nodata by band."""
    own, sidecar = _own_nodata(image), _sidecar(path)
    own = own if len(set(own)) > 1 else []
    if not own and not any(band.get("tables") for band in _bands(image)):
        return
    root = ElementTree.fromstring(sidecar.read_bytes() if sidecar.exists() else "<PAMDataset/>")
    for at, band in enumerate(_bands(image)):
        element = ElementTree.SubElement(root, "PAMRasterBand", band=str(at + 1))
        element.extend(map(ElementTree.fromstring, band.get("tables", ())))
        if own and own[at] is not None:
            ElementTree.SubElement(element, "NoDataValue").text = repr(own[at])
    sidecar.write_bytes(ElementTree.tostring(root, "unicode").encode())


def _build_overviews(path: Path, image: Image, classes: bool) -> None:
    """Add overviews that leave out what is missing in each band."""
    sidecar = _sidecar(path)
    before = sidecar.read_bytes() if sidecar.exists() else b"<PAMDataset/>"
    _write_sidecar(path, image)
    with open_raster(path, "r+") as file:
        factors = [2**level for level in range(1, level_count(file.shape, 256))]
        file.build_overviews(factors, Resampling.nearest if classes else Resampling.average)
    sidecar.write_bytes(before)  # or a copy would take the first band's nodata for all


def _copy_tags(plain: Path, path: Path, image: Image) -> None:
    """GDAL copies either a band's usual tags or its other domains, so all are copied here."""
    domains = [image.calibration.metadata.get("gdal", {})]
    domains += [band.get("domains", {}) for band in _bands(image)]
    if any(name for tags in domains for name in tags):
        with tifffile.TiffFile(plain) as source, tifffile.TiffFile(path, mode="r+") as target:
            text = source.pages.first.tags[_GDAL_METADATA].value
            target.pages.first.tags[_GDAL_METADATA].overwrite(text.encode())


def _check_complete(path: Path, image: Image) -> None:
    """GDAL reports a failure to write its last blocks, on closing, only to a log."""
    with tifffile.TiffFile(path) as file:
        for page in file.pages:
            ends = np.add(page.dataoffsets, page.databytecounts)
            if not all(page.databytecounts) or ends.max() > file.filehandle.size:
                raise OSError(_FULL)
    geo = image.calibration.geo
    with open_raster(path) as written:
        if geo and geo.crs and not (written.crs or written.gcps[1]):
            raise OSError(_FULL)


def write(path: Path, image: Image, blocks: writing.Blocks, work: Work) -> None:
    """Write plain tiles and their overviews, then have GDAL compress them in a COG's order."""
    calibration, height, width = image.calibration, image.size("Y"), image.size("X")
    geo, count, colours = calibration.geo or Georeference(), _count(image), _colours(image)
    dtype, side = writing.stored_type(image), 512 if max(height, width) > 1024 else 256
    grey = "MINISWHITE" if calibration.inverted else "MINISBLACK"
    layout = {"tiled": True, "blockxsize": side, "blockysize": side, "bigtiff": "IF_SAFER"}
    if colours != ["palette"]:
        layout["photometric"] = "RGB" if tuple(colours[:3]) == RGB else grey
        layout["alpha"] = (
            "YES" if colours in (["gray", "alpha"], [*RGB, "alpha"]) else "UNSPECIFIED"
        )
    place = {
        "crs": None if geo.gcps and not geo.transform else geo.crs,
        "transform": geo.transform and rasterio.Affine(*geo.transform),
        "nodata": calibration.nodata,
    }
    if len(set(own := _own_nodata(image))) == 1:  # the chosen bands agree, so the tag can say it
        place["nodata"] = own[0]
    classes = any(calibration.classes) or image.dtype.kind == "b"
    plain = path.with_name(f"plain-{path.name}")
    with environment(GDAL_NUM_THREADS=work.threads, GDAL_TIFF_INTERNAL_MASK=True):
        size = width, height, count
        with open_raster(
            plain, "w", "GTiff", *size, dtype=dtype, interleave="band", **place, **layout
        ) as file:
            _describe(file, image, colours)
            _write_pixels(file, image, blocks, colours)
        _build_overviews(plain, image, classes)
        _check_complete(plain, image)
        work.check()
        try:
            rasterio.shutil.copy(
                *(plain, path, "GTiff"),
                copy_src_overviews=True,
                interleave="pixel" if count <= _INTERLEAVED_BANDS else "band",
                compress="deflate",
                zlevel=1,
                predictor=1 if classes or dtype.kind == "c" else 3 if dtype.kind == "f" else 2,
                **layout,
            )
        except rasterio._err.CPLE_BaseError as error:
            raise OSError(f"The GeoTIFF could not be written: {error}") from error
        _copy_tags(plain, path, image)
        for leftover in path.parent.iterdir():
            if not leftover.name.startswith(path.name) or leftover.name.startswith(plain.name):
                leftover.unlink()
        _write_sidecar(path, image)
        _check_complete(path, image)
