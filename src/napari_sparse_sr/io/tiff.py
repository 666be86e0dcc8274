"""OME, ImageJ and plain TIFF, through tifffile."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from ..core.calibration import Calibration, Output, name_unknown_axes
from ..core.chunked import EAGER_BYTES, FileArray, Reader
from ..core.image import Image
from . import tiff_metadata
from .photo import read_photo

_NODATA = 42113
_GEO_TAGS = (33550, 33922, 34264, 34735, 42112, _NODATA, 50844)
_BLOCK_PIXELS = 2**22


def is_geotiff(path: Path) -> bool:
    """Whether GDAL's tags describe it, and no microscope's metadata does."""
    with tifffile.TiffFile(path) as file:
        tags = file.pages.first.tags
        own = (
            file.is_ome
            or file.is_imagej
            or (file.is_shaped and not any(code in tags for code in _GEO_TAGS[:4]))
        )
        return not own and (any(code in tags for code in _GEO_TAGS))


def _open_reader(path: Path, series: int) -> Reader:
    chosen: Any = tifffile.TiffFile(path).series[series]
    if chosen.dataoffset is None:
        import zarr

        return zarr.open_array(chosen.aszarr(level=0), mode="r").__getitem__  # type: ignore[return-value]
    chosen.parent.close()
    stored = chosen.dtype.newbyteorder(chosen.parent.byteorder)
    # Mapped afresh each time, so that what was read does not stay in this process's memory.
    return lambda index: np.array(
        np.memmap(path, stored, "r", chosen.dataoffset, chosen.shape)[index], chosen.dtype
    )


def _choose_series(file: tifffile.TiffFile, series: int | None) -> int:
    full = [at for at, one in enumerate(file.series) if not one.keyframe.subfiletype & 5] or [0]
    if series is None and len(full) == 1:
        return full[0]
    if series is None or not 0 <= series < len(file.series):
        raise ValueError(
            f"{file.filename} holds {len(file.series)} separate image(s). "
            f"Choose a series from 0 to {len(file.series) - 1}."
        )
    return series


def _axis_names(file: Any, series: Any) -> str:
    """Samples are colour only where the file says so, and channels otherwise."""
    page = series.keyframe
    colours = 3 if page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) else 1
    in_colour = (page.samplesperpixel, page.extrasamples) in ((colours, ()), (colours + 1, (2,)))
    # tifffile tags any three or four leading planes of an array as colour.
    in_colour &= not (
        file.is_shaped and page.planarconfig == 2 and "axes" not in file.shaped_metadata[0]
    )
    names = (
        series.axes if in_colour else series.axes.replace("S", "Q" if "C" in series.axes else "C")
    )
    return "".join(
        name if name in "TZCYXS" and name not in names[at + 1 :] else "Q"
        for at, name in enumerate(names)
    )


def _pixels(path: Path, index: int, series: Any) -> Any:
    if any(page is None for page in series.pages[: 1 if series.dataoffset else None]):
        raise ValueError(
            f"{path.name} has planes in files that are missing. Put all its files in one folder."
        )
    if series.nbytes <= EAGER_BYTES:
        return series.asarray()
    page = series.keyframe
    chunk = dict(
        zip(
            "YX",
            (page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth),
            strict=True,
        )
    )
    chunk["S"] = page.samplesperpixel
    chunks = None if series.dataoffset else tuple(chunk.get(name, 1) for name in series.axes)
    return FileArray(
        partial(_open_reader, path.absolute(), index), series.shape, series.dtype, chunks
    )


def read_tiff(path: Path, series: int | None) -> Image:
    """One series at full resolution."""
    with tifffile.TiffFile(path) as file:
        index = _choose_series(file, series)
        chosen: Any = file.series[index]
        page, names = chosen.keyframe, _axis_names(file, chosen)
        unusual = page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB) or (
            page.extrasamples == (1,) and page.bitspersample == 8
        )
        if len(chosen.pages) == 1 and (
            unusual or (page.photometric == PHOTOMETRIC.YCBCR and page.compression != 7)
        ):
            data = read_photo(path).data
            return Image(data, Calibration(tiff_metadata.read_resolution(page, "YXS", {})))
        data, inverted = _pixels(path, index, chosen), page.photometric == PHOTOMETRIC.MINISWHITE
        if data.dtype == bool:
            data, inverted = (chosen.asarray() != inverted) * np.uint8(255), False
        elif page.photometric == PHOTOMETRIC.PALETTE and not (file.is_imagej or file.is_ome):
            # In a microscope's file a palette only tints intensities; elsewhere it is the picture.
            table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            data, names = table.astype(np.uint8)[chosen.asarray()], names + "S"
        if chosen.kind == "ome":
            calibration = tiff_metadata.read_ome(file.ome_metadata or "", index, names)
        elif file.is_imagej:
            calibration = tiff_metadata.read_imagej(page, names, file.imagej_metadata or {})
        else:
            calibration = Calibration(
                tiff_metadata.read_resolution(page, names, {}),
                "ome-tiff" if file.is_ome else "tiff",
            )
        nodata = page.tags.valueof(_NODATA)
        return Image(data, replace(calibration, nodata=nodata and float(nodata), inverted=inverted))


def check_tiff(kind: str, output: Output) -> None:
    """Refuse what this kind of TIFF cannot hold."""
    dtype = output.dtype.name
    if kind == "ome-tiff" and dtype in ("int64", "uint64", "float16"):
        raise ValueError(f"OME-TIFF cannot hold {dtype} pixels. Choose another dtype, or OME-Zarr.")
    if kind == "imagej" and dtype not in (
        ("uint8",) if output.size("S") > 1 else ("uint8", "uint16", "int16", "float32")
    ):
        raise ValueError(f"ImageJ TIFF cannot hold these {dtype} pixels. Write an .ome.tif.")
    if kind == "imagej" and output.size("S") not in (1, 3):
        raise ValueError("ImageJ TIFF cannot hold alpha. Write an .ome.tif.")
    if kind != "tiff":
        name_unknown_axes(output.calibration.names, "This kind of TIFF")


def _options(kind: str, output: Output) -> tuple[list[int], dict[str, Any]]:
    """The order of the axes in the file, and tifffile's options."""
    calibration, names = output.calibration, output.calibration.names
    if kind != "tiff":
        names = name_unknown_axes(names, kind)
    ranks = (
        "TZCYXS"
        if kind == "imagej"
        else names
        if kind == "tiff"
        else names.translate(str.maketrans("", "", "YXS")) + "YXS"
    )
    order = sorted(
        range(len(names)), key=lambda axis: ranks.index(names[axis]) if kind != "tiff" else axis
    )
    if kind == "tiff" and names[-1] not in "XS":  # channels stored as samples become planes
        order = [order[-1], *order[:-1]]
    axes = [calibration.axes[axis]._replace(name=names[axis]) for axis in order]
    names = "".join(axis.name for axis in axes)
    shape = tuple(output.shape[a] for a in order)
    samples = output.size("S")
    options: dict[str, Any] = {
        "shape": shape,
        "dtype": output.dtype.newbyteorder("="),
        "photometric": "rgb"
        if samples > 2
        else "miniswhite"
        if calibration.inverted
        else "minisblack",
        "planarconfig": None if samples == 1 else "contig" if names[-1] == "S" else "separate",
        "extrasamples": ["unassalpha"] if samples in (2, 4) else None,
        "rowsperstrip": None if kind == "imagej" else max(2**18 // output.size("X"), 1),
        "bigtiff": kind != "imagej" and math.prod(shape) * output.dtype.itemsize > 2**32 - 2**26,
        "extratags": []
        if calibration.nodata is None
        else [(_NODATA, "s", 0, f"{calibration.nodata:.17g}", True)],
        "ome": kind == "ome-tiff",
        "imagej": kind == "imagej",
        **tiff_metadata.resolution(calibration, kind == "imagej"),
    }
    if kind == "imagej":
        options["metadata"] = tiff_metadata.imagej_metadata(output, axes, shape)
    elif kind == "ome-tiff":
        options["metadata"] = tiff_metadata.ome_metadata(
            output._replace(calibration=replace(calibration, axes=tuple(axes)), shape=shape),
            names,
            shape,
        )
    else:
        options["metadata"] = {"axes": names, "sparse_sr": output.record}
    return order, options


def write_tiff(kind: str, path: Path, output: Output) -> None:
    """Lay out an uncompressed file, which every reader opens, and fill it band by band."""
    order, options = _options(kind, output)
    shape = options["shape"]
    dtype = options["dtype"]
    rows = order.index(output.calibration.names.index("Y"))
    offset = (tifffile.imwrite(path, returnoffset=True, **options) or (0, 0))[0]
    block = list(
        output.block(Y=max(_BLOCK_PIXELS // output.size("X") // 24, 16) * 24, X=output.size("X"))
    )
    if stacks := [axis for axis, name in enumerate(output.calibration.names) if name not in "YXS"]:
        longest = max(stacks, key=output.shape.__getitem__)
        block[longest] = min(max(_BLOCK_PIXELS // 2 // math.prod(block), 1), output.shape[longest])
    with path.open("rb+") as file:
        for index, pixels in output.blocks(tuple(block)):
            corner = [index[axis].start for axis in order]
            planes = np.asarray(pixels).transpose(order)
            for plane in np.ndindex(planes.shape[:rows]):
                first = np.add(corner, plane + (0,) * (len(shape) - rows))
                file.seek(offset + int(np.ravel_multi_index(tuple(first), shape)) * dtype.itemsize)
                file.write(np.ascontiguousarray(planes[plane], dtype).data)
