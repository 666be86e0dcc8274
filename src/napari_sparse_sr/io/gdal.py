"""Reading whatever GDAL reads, through rasterio."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import Interleaving, MaskFlags
from rasterio.windows import Window

from ..core.calibration import RGB, Axis, Calibration, Channel, Georeference
from ..core.chunked import Reader
from ..core.image import Image
from ..core.units import unit_name
from . import netcdf, notes, satellites
from .bands import CLASS_TAGS, ProductBand, band_of
from .losses import LEFT_BEHIND
from .reading import Unreadable, choose, cut_short, on_demand, positive, quietly

# GDAL's cache is 5% of the memory unless it is capped, and it only warns of a JPEG that ends early.
_SETTINGS = {"GDAL_CACHEMAX": 2**26, "GDAL_ERROR_ON_LIBJPEG_WARNING": True}
_STALE = (
    *("STATISTICS_", "TIFFTAG_XRES", "TIFFTAG_YRES", "TIFFTAG_RESOLUTIONUNIT", "TIFFTAG_M"),
    *("NODATA_VALUES", "OVERVIEW_RESAMPLING", "OVR_RESAMPLING_ALG", notes.KEY.upper()),
)
_STRUCTURE = ("IMAGE_STRUCTURE", "SUBDATASETS", "DERIVED_SUBDATASETS", "LocationInfo", "RPC")
#: Domains that describe the source's own grid, and so are kept only as a note of it.
_OF_THE_SOURCE = ("ENVI", "IMD", "GEOLOCATION", "TRE", "xml:", "json:")
COLOURS = dict(zip(RGB, ("FF0000", "00FF00", "0000FF"), strict=True))


def environment(**settings: Any) -> rasterio.Env:
    """The settings under which GDAL keeps to bounded memory."""
    return rasterio.Env(**_SETTINGS, **settings)


def open_raster(*arguments: Any, **options: Any) -> Any:
    """`rasterio.open`, with no warning of images that have no place on the ground."""
    with quietly():
        return rasterio.open(*arguments, **options)


def _current(tags: dict[str, str]) -> dict[str, str]:
    """The tags that are still true of an enlarged raster."""
    return {key: value for key, value in tags.items() if not key.startswith(_STALE)}


def _domains(file: Any, band: int, carried: bool) -> dict[str, dict[str, str]]:
    """The tags of a band, or of band 0 for the file, by domain; "" is the usual one."""
    names = ["", *(name for name in file.tag_namespaces(band) if name not in _STRUCTURE)]
    found = {name: _current(file.tags(band, ns=name or None)) for name in names}
    return {
        n: tags for n, tags in found.items() if tags and n.startswith(_OF_THE_SOURCE) != carried
    }


def _georeference(file: Any) -> Georeference | None:
    points, points_crs = file.gcps
    crs = file.crs or points_crs
    transform = None if file.transform.is_identity else tuple(file.transform)[:6]
    if not (crs or transform or points or file.rpcs):
        return None
    gcps = tuple((p.row, p.col, p.x, p.y, p.z) for p in points)
    rpcs = file.rpcs and file.rpcs.to_dict()
    return Georeference(crs.to_wkt() if crs else None, transform, gcps, rpcs, _current(file.tags()))


def ground_axes(geo: Georeference | None) -> tuple[Axis, Axis]:
    """Y and X with the pixel's size on the ground. Their place is the georeference's to say."""
    if geo is None or geo.transform is None:
        return Axis("Y"), Axis("X")
    a, b, _, d, e, _ = geo.transform
    unit = rasterio.CRS.from_wkt(geo.crs).units_factor[0] if geo.crs else None
    unit = unit if unit == "degree" else unit_name(unit)
    down, across = math.hypot(b, e), math.hypot(a, d)
    return Axis("Y", down, unit, down / 2), Axis("X", across, unit, across / 2)


def _nodata(file: Any, product: Sequence[ProductBand] = ()) -> list[float | None]:
    """Each band's nodata value: the file's, or else its product's."""
    implied = {at: band.missing[0] for at, band in enumerate(product) if band.missing}
    return [implied.get(at) if own is None else own for at, own in enumerate(file.nodatavals)]


def _missing(file: Any, product: Sequence[ProductBand] = ()) -> tuple[float | None, bool]:
    """The one value that marks missing pixels, and whether others are missing too."""
    flags, values = file.mask_flag_enums, _nodata(file, product)
    differ = len(set(map(repr, values))) > 1
    masked = any(MaskFlags.per_dataset in one or not one for one in flags) or differ
    by_colour = any({MaskFlags.per_dataset, MaskFlags.nodata} <= set(one) for one in flags)
    return None if differ or by_colour else next(iter(values), None), masked


def _is_thematic(tags: dict[str, str]) -> bool:
    """Whether a band's tags say that it holds classes."""
    return tags.get("LAYER_TYPE") == "thematic" or any(tag in tags for tag in CLASS_TAGS)


class Marks(NamedTuple):
    """What GDAL finds in or beside a file that another library can read."""

    geo: Georeference | None = None
    nodata: float | None = None
    files: tuple[Path, ...] = ()
    is_raster: bool = False  # whether it has a place, a mask or a legend, which only GDAL reads

    def applied(self, calibration: Calibration) -> Calibration:
        """Another library's calibration with these."""
        axes = calibration.axes
        if self.geo and self.geo.transform:
            ground = {axis.name: axis for axis in ground_axes(self.geo)}
            axes = tuple(ground.get(axis.name, axis) for axis in axes)
        return replace(calibration, axes=axes, geo=self.geo, nodata=self.nodata)


def marks(path: Path) -> Marks:
    """Ask GDAL about a TIFF or a picture."""
    try:
        with environment(), open_raster(path) as file:
            geo, (nodata, masked) = _georeference(file), _missing(file)
            masked &= not any(MaskFlags.alpha in flags for flags in file.mask_flag_enums)
            files = tuple(map(Path, file.files))
            legend = len(files) > 1 and any(_tables(file))
            legend |= any(_is_thematic(file.tags(band)) for band in (0, *file.indexes))
            return Marks(geo, nodata, files, bool(geo or masked or legend))
    except rasterio.errors.RasterioIOError:
        return Marks()


def _dtype(file: Any) -> np.dtype:
    return np.result_type(*(name.replace("complex_int16", "complex64") for name in file.dtypes))


def _open_reader(
    name: str, level: int | None, masked: bool, product: Sequence[ProductBand]
) -> Reader:
    with environment():
        file = open_raster(name, **({} if level is None else {"overview_level": level}))
    dtype, flags = _dtype(file), file.mask_flag_enums
    shared = next((at for at, one in enumerate(flags, 1) if MaskFlags.per_dataset in one), None)
    nodata = _missing(file, product)[0]

    def read(index: tuple[slice, ...]) -> np.ndarray:
        bands = list(file.indexes[index[0]]) if file.count > 1 else [1]
        window = Window.from_slices(*index[-2:])
        with environment():
            if len(set(file.dtypes)) == 1:
                data = file.read(bands, window=window)
            else:
                data = np.stack([file.read(n, window=window, out_dtype=dtype) for n in bands])
            if masked:
                with quietly():  # that nodata outranks alpha
                    mask = file.read_masks(shared or bands, window=window) == 0
                mask = np.broadcast_to(mask, data.shape).copy()
                for at, band in enumerate(bands):
                    for value in product[band - 1].missing:
                        mask[at] |= data[at] == value
                data = np.ma.MaskedArray(data, mask)
                if nodata is not None and dtype.kind != "c":
                    data.fill_value = np.array(nodata).astype(dtype).item()
        return data if file.count > 1 else data[0]

    return read


def _tables(file: Any) -> list[list[str]]:
    """Each band's class names and attribute table as XML, which rasterio has no call for."""
    if _dtype(file).kind not in "iu":
        return [[] for _ in file.indexes]
    with rasterio.MemoryFile(ext=".vrt") as memory:
        rasterio.shutil.copy(file, memory.name, "VRT")
        # GDAL copies any XML metadata in whole, with a declaration that is illegal there.
        text = re.sub(rb"<\?xml\s.*?\?>", b"", memory.read())
    bands = ElementTree.fromstring(text).findall("VRTRasterBand")
    wanted = ("CategoryNames", "GDALRasterAttributeTable")
    return [[ElementTree.tostring(e, "unicode") for e in band if e.tag in wanted] for band in bands]


def _channel(
    file: Any,
    band: int,
    tables: list[str],
    known: ProductBand,
    nodata: float | None,
    inverted: bool,
) -> Channel:
    at, tags = band - 1, file.tags(band)
    colour = "gray" if inverted and band == 1 else file.colorinterp[at].name
    palette = file.colormap(band) if colour == "palette" else {}
    is_ramp = len(palette) > 2 and all(v[:3] == (n, n, n) for n, v in palette.items())
    thematic = tags.get("LAYER_TYPE", "thematic" if tables else "") == "thematic"
    flags = _is_thematic(tags) or _is_thematic(file.tags())  # rioxarray tags the file
    extra = {
        "colour": "gray" if is_ramp else colour,
        "scale": file.scales[at],
        "offset": file.offsets[at],
        "unit": file.units[at],
        "nodata": nodata,
        "palette": {} if is_ramp else palette,
        "tables": tables if thematic else [],
        "domains": _domains(file, band, True),
    }
    if (extra["scale"], extra["offset"]) == (1, 0):
        extra |= {"scale": known.scale, "offset": known.offset, "unit": extra["unit"] or known.unit}
    places = [f"{k[11:]}={v}" for k, v in tags.items() if k.startswith("NETCDF_DIM_")]
    variable = " ".join([tags.get("NETCDF_VARNAME", ""), *places * (file.count > 1)]).strip()
    return Channel(
        known.name or file.descriptions[at] or variable or None,
        COLOURS.get(colour),
        {"geotiff": extra} | ({"product": {"missing": known.missing}} if known.missing else {}),
        role=colour if colour in (*RGB, "alpha") else None,
        classes=bool(extra["palette"]) or thematic or flags or known.classes,
        number=at,
    )


def _check_whole(path: Path, file: Any) -> None:
    """GDAL fills the missing end of a raw file with zeros."""
    size = file.count * math.prod(file.shape) * _dtype(file).itemsize
    if file.driver == "ENVI" and file.tags(ns="ENVI").get("file_compression", "0") == "0":
        size += int(file.tags(ns="ENVI").get("header_offset", 0))
    elif file.driver == "netCDF":
        size = netcdf.least_size(path)
    elif file.driver != "EHdr" or "NBITS" in file.tags(1, ns="IMAGE_STRUCTURE"):
        return
    if path.stat().st_size < size:
        raise cut_short(path)


def _files(file: Any, seen: set[str]) -> list[Path]:
    """List a raster's files, and those of the rasters that it refers to. Each must be whole."""
    if not (files := list(map(Path, file.files))) or not file.count:
        return files
    _check_whole(files[0], file)
    for name in file.files[1:] if file.driver == "VRT" else ():
        on_disk = not re.search(r"/vsi|\w(?<!vrt)://", name)
        if on_disk and (key := os.path.realpath(name)) not in seen:
            seen.add(key)
            with suppress(rasterio.errors.RasterioIOError), open_raster(name) as source:
                files += _files(source, seen)  # unless it is raw data or a sidecar
    return files


def files_behind(path: Path) -> list[Path]:
    """Every file that a virtual raster reads."""
    with environment(), suppress(rasterio.errors.RasterioIOError), open_raster(path) as file:
        return _files(file, set())
    return []


def _image(path: Path, file: Any) -> Image:
    if not file.count:
        raise Unreadable(f"{path.name} has no bands. Keep it with the files that it describes.")
    product = satellites.raster_bands(path, file, _dtype(file))
    files = (path, *_files(file, set()), *(band.metadata for band in product if band.metadata))
    geo, (nodata, masked) = _georeference(file), _missing(file, product)
    inverted = file.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
    described = zip(file.indexes, _tables(file), product, _nodata(file, product), strict=True)
    channels = tuple(_channel(file, *band, inverted) for band in described)
    if geo and file.count == 1 and not channels[0].name:
        channels = (channels[0]._replace(name=band_of(path.stem)),)
    metadata: dict[str, Any] = {"gdal": _domains(file, 0, True)}
    if noted := _domains(file, 0, False):
        metadata["gdal domains"] = noted
    if "GEOLOCATION" in noted and not (geo and geo.transform):
        metadata[LEFT_BEHIND] = ["geolocation arrays"]
    bits = positive(file.tags(1, ns="IMAGE_STRUCTURE").get("NBITS"))
    lead = (file.count,) if file.count > 1 else ()
    calibration = Calibration(
        (Axis("C"),) * len(lead) + ground_axes(geo),
        *("geotiff", channels, nodata, masked, geo, inverted),
        bits=int(bits) if bits else None,
        metadata=metadata,
    )
    has_gaps = masked or (nodata is not None and not math.isnan(nodata))
    in_colour = calibration.rgb_bands == tuple(range(file.count)) and nodata is None
    if in_colour and geo is None and file.driver != "GTiff":  # a picture, not measurements
        axes = (Axis("S"), *calibration.axes[1:])
        calibration, has_gaps = replace(calibration, axes=axes, channels=(), masked=False), False
    together = 1 if file.interleaving == Interleaving.band else file.count
    chunks = (together,) * len(lead) + file.block_shapes[0]

    def level(number: int | None, shape: tuple[int, int]) -> Any:
        opener = partial(_open_reader, file.name, number, has_gaps, product)
        return on_demand(path, opener, lead + shape, _dtype(file), chunks)

    levels = []
    for number in range(len(file.overviews(1))):
        with open_raster(file.name, overview_level=number) as overview:
            levels.append(level(number, overview.shape))
    image = Image(level(None, file.shape), calibration, tuple(levels), files=files)
    return notes.restore(image, file.tags().get(notes.KEY.upper()))


def read(path: Path, series: int | str | None) -> Image:
    """A raster or one of its subdatasets. Bands are measurements, so even RGB ones stay apart."""
    with environment():
        try:
            file = open_raster(path)
        except rasterio.errors.RasterioIOError as error:
            cause = " ".join(str(error).replace(str(path), path.name).split()).rstrip(".")
            raise Unreadable(
                f"{path.name} is damaged, or is not a known kind of image ({cause}). "
                "Give a TIFF, a PNG or another of the formats in the manual."
            ) from error
        with file:
            listed = file.tags(ns="SUBDATASETS")
            keys = (f"SUBDATASET_{number + 1}_NAME" for number in range(len(listed)))
            parts = [listed[key] for key in keys if key in listed]
            if not parts:
                choose(path, [""], series)
                return _image(path, file)
        names = [
            "" if p.startswith("GTIFF_DIR") else p.rpartition(":")[2].strip("/") for p in parts
        ]
        if file.driver == "SENTINEL2":
            names = [":".join(part.split(":")[-2:]) for part in parts]
        with open_raster(parts[choose(path, names, series)]) as part:
            return _image(path, part)
