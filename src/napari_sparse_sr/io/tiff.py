"""Reading TIFF and the formats built on it, through tifffile."""

import math
import re
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from ..core.axes import lengths
from ..core.calibration import Axis, Calibration
from ..core.chunked import Reader
from ..core.image import Image
from . import gdal, imagej, notes, photo, tiff_tags
from .losses import LEFT_BEHIND
from .reading import Unreadable, axis_names, choose, cut_short, on_demand

_SIDE_IMAGES = ("Thumbnail", "Label", "Macro", "Map", "Overview")


def _open(path: Path, omexml: str | None = None) -> tifffile.TiffFile:
    # Other files carry Zeiss's tag too, without an LSM's structure.
    is_lsm = None if path.suffix.lower() == ".lsm" else False
    return tifffile.TiffFile(path, omexml=omexml, is_lsm=is_lsm)


def _open_reader(path: Path, omexml: str | None, series: int, level: int) -> Reader:
    file = _open(path, omexml)
    chosen: Any = file.series[series].levels[level]
    offset, holder = chosen.dataoffset, chosen.keyframe.parent
    stored = chosen.dtype.newbyteorder(holder.byteorder)
    file.close()
    arrays: list[Any] = []

    def read(index: tuple[slice, ...]) -> np.ndarray:
        if _is_mappable(chosen):  # mapped afresh, so that what was read does not stay in memory
            mapped = np.memmap(holder.filehandle.path, stored, "r", offset, chosen.shape)
            return np.array(mapped[index], chosen.dtype)
        file.filehandle.open()
        try:
            if lengths(index) == chosen.shape:
                return chosen.asarray()
            if not arrays:
                import zarr

                arrays.append(zarr.open_array(chosen.aszarr(level=0), mode="r"))
            return arrays[0][index]
        finally:
            file.filehandle.close()

    return read


def _is_mappable(series: Any) -> bool:
    return series.dataoffset is not None and not series.is_multifile and series.transform is None


def _pixels(path: Path, omexml: str | None, series: Any, number: int, nodata: Any) -> list[Any]:
    """The pixels of each pyramid level of a series."""
    levels = []
    for at, level in enumerate(series.levels):
        if level.axes != series.axes or level.dtype != series.dtype:
            continue
        page = level.keyframe
        chunk = {"Y": page.tilelength or page.rowsperstrip, "X": page.tilewidth or page.imagewidth}
        chunk["S"] = page.samplesperpixel
        chunks = None if _is_mappable(level) else [chunk.get(name, 1) for name in level.axes]
        opener = partial(_open_reader, path, omexml, number, at)
        levels.append(on_demand(path, opener, level.shape, level.dtype, chunks, nodata))
    return levels


def _pages(series: Any) -> list[Any]:
    """The pages that must be looked at. One stands for planes that follow it in one run."""
    return [series.keyframe] if _is_mappable(series) else list(series.pages)


def _declared_planes(file: Any) -> int:
    if file.is_imagej:
        return int(file.imagej_metadata.get("images", 1)) // file.pages.first.samplesperpixel
    shape = tuple(file.shaped_metadata[0].get("shape", ())) if file.shaped_metadata else ()
    page = file.pages.first
    return math.prod(shape) // page.size if shape[-page.ndim :] == page.shape else 1


def check_whole(path: Path, file: Any, series: Any) -> None:
    """Refuse a file that tifffile or GDAL would read only a part of, or fill up with zeros."""
    if any(page is None for page in _pages(series)):
        raise Unreadable(
            f"{path.name} is truncated, or has planes in files that are missing. "
            "Put all its files, whole, in one folder."
        )
    for page in _pages(series):
        ends = np.add(page.dataoffsets, page.databytecounts[: len(page.dataoffsets)])
        end = series.dataoffset + series.nbytes if _is_mappable(series) else ends.max(initial=0)
        lacking = not _is_mappable(series) and len(ends) < math.prod(page.keyframe.chunked)
        if lacking or not len(ends) or end > page.parent.filehandle.size:
            raise cut_short(path)
    planes = series.size // series.keyframe.size
    if not _is_mappable(series) and len(series.pages) < planes:
        raise cut_short(path)
    if series.kind in ("generic", "uniform", "shaped"):
        if sum(one.size for one in file.series) < _declared_planes(file) * file.pages.first.size:
            raise cut_short(path)
        file.filehandle.seek(file.pages.next_page_offset)
        link = file.filehandle.read(file.tiff.offsetsize).ljust(file.tiff.offsetsize, b"\0")
        if struct.unpack(file.tiff.offsetformat, link)[0] >= file.filehandle.size - 8:
            raise cut_short(path)


def _axes(file: Any, series: Any) -> list[Axis]:
    """Samples are colour only where the file says so, and channels otherwise."""
    page = series.keyframe
    colours = 3 if page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) else 1
    in_colour = (page.samplesperpixel, page.extrasamples) in ((colours, ()), (colours + 1, (2,)))
    # tifffile tags any three or four leading planes of an array as colour.
    in_colour &= not (
        file.is_shaped and page.planarconfig == 2 and "axes" not in file.shaped_metadata[0]
    )
    codes = series.axes
    if not in_colour:
        codes = codes.replace("S", "Q" if "C" in codes else "C")
    if series.kind == "lsm" and "Y" not in codes:  # a section or a line scan
        codes = codes.replace(codes.replace("C", "")[-2], "Y")
    labels = (None if code in "QI" else tifffile.TIFF.AXES_NAMES.get(code) for code in codes)
    named = zip(axis_names(codes), labels, strict=True)
    return [Axis(name, label=label if name == "Q" else None) for name, label in named]


def _as_picture(path: Path, file: Any, series: Any, image: Image) -> Image:
    """Bits as grey, and palettes, inks and premultiplied alpha as the colours that they show."""
    page, (data, calibration) = series.keyframe, image
    unusual = (
        page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)
        or (page.extrasamples == (1,) and page.bitspersample == 8)
        or (page.photometric == PHOTOMETRIC.YCBCR and page.compression != 7)
    )
    axes = calibration.axes
    if unusual and series.size == page.size:
        data = photo.read(path, None).data
        return Image(data, Calibration((calibration.axis("Y"), calibration.axis("X"), Axis("S"))))
    if data.dtype == bool:
        data = (data[()] != calibration.inverted) * np.uint8(255)
    elif page.photometric == PHOTOMETRIC.PALETTE and calibration.flavour == "tiff":
        # In a microscope's file a palette only tints intensities; elsewhere it is the picture.
        table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        data, axes = table.astype(np.uint8)[data[()]], (*axes, Axis("S"))
    else:
        return image
    calibration = replace(calibration, axes=axes, inverted=False, bits=None)
    return replace(image, data=data, calibration=calibration, levels=())


def read(path: Path, series: int | str | None) -> Image:
    """Read one series, with its stored levels. GDAL reads a georeferenced raster."""
    root, omexml, described = _ome_set(path)
    with _open(root, omexml) as file:
        main = [
            at
            for at, one in enumerate(file.series)
            if not one.keyframe.subfiletype & 5
            and (one.kind == "ome" or one.name not in _SIDE_IMAGES)
        ] or [0]
        own = [at for at in main if file.series[at].keyframe.parent.filename == path.name]
        first: Any = file.series[main[0]]
        if ".ome." in path.name.lower() and 270 not in first.keyframe.tags and len(file.pages) > 1:
            raise cut_short(path)  # its description, which comes last, is gone
        marks = gdal.marks(root)
        if _is_raster(file, first, marks):
            for at in main:
                check_whole(path, file, file.series[at])
            return gdal.read(path, series)
        if series is None and len(own) == 1:  # of a set's images, the one that is in this file
            number = own[0]
        else:
            number = main[choose(path, [file.series[at].name for at in main], series)]
        chosen: Any = file.series[number]
        check_whole(path, file, chosen)
        calibration, noted = _calibration(file, number, _axes(file, chosen))
        calibration = marks.applied(calibration)
        data, *levels = _pixels(root, omexml, chosen, number, calibration.nodata)
        files = [Path(page.parent.filehandle.path) for page in _pages(chosen)]
        image = Image(data, calibration, tuple(levels), files=(*described, *files, *marks.files))
        return notes.restore(_as_picture(path, file, chosen, image), noted)


def _ome_set(path: Path) -> tuple[Path, str | None, list[Path]]:
    """The TIFF to open, OME-XML to use in place of its own, and the files that these came from."""
    if path.suffix.lower() != ".ome":
        with _open(path) as file:
            xml = file.ome_metadata or ""
        if "BinaryOnly" not in xml:
            # A file that was renamed still gives its old name as the home of all its planes.
            homes = re.findall(r'<(?:\w+:)?UUID[^>]*FileName="(.*?)"', xml)
            blocks = re.findall(r"<(?:\w+:)?TiffData\b", xml)
            if len(homes) == len(blocks) and len(set(homes)) == 1 and homes[0] != path.name:
                return path, re.sub(r"<((?:\w+:)?UUID)\b[^>]*>[^<]*</\1>", "", xml), [path]
            return path, None, [path]
    from .ome import find_set

    root, xml, holder = find_set(path)
    return root, xml, [path, root, holder]


def _is_raster(file: Any, series: Any, marks: gdal.Marks) -> bool:
    """Whether GDAL knows more of it than a microscope's description does."""
    if series.kind not in ("generic", "uniform", "shaped", "imagej"):
        return False
    if file.is_imagej or file.is_shaped:
        return marks.is_raster and series.size == series.keyframe.size
    return marks.is_raster or marks.nodata is not None or 42112 in series.keyframe.tags


def _calibration(file: Any, number: int, axes: list[Axis]) -> tuple[Calibration, Any]:
    """A series' calibration, and the notes that this package left with it."""
    series = file.series[number]
    calibration, noted = tiff_tags.calibration(file, series, axes)
    if file.is_ome and series.kind in ("ome", "mmstack"):
        from . import ome

        return ome.from_tiff(file, number, calibration)
    if file.is_ome:
        unused = {"unmatched ome": file.ome_metadata}
        unused[LEFT_BEHIND] = ["OME metadata, which does not describe its pixels"]
        calibration = replace(calibration, metadata=calibration.metadata | unused)
    if file.is_imagej:
        return imagej.calibration(file.imagej_metadata, series, calibration)
    return calibration, noted
