"""Bands of several pixel sizes, in several files, brought onto the grid of the sharpest."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.atomic import check_target
from ..core.axes import put
from ..core.calibration import Axis, Calibration, Channel
from ..core.chunked import FileArray, Reader
from ..core.errors import Notice
from ..core.grid import Grid, Index
from ..core.image import Image
from ..core.windows import stacked
from ..core.work import Work
from ..engine.arrange import Crop
from ..engine.extended import Extended
from ..engine.job import Job
from ..io.bands import band_key, named, own_nodata, shared_nodata, with_nodata
from ..io.formats import named_format, stem
from ..io.images import check_sources, read_image
from ..io.satellites import find_bands
from ..tasks.classes import class_channels
from ..tasks.guided.stack import BandStack
from ..tasks.options import Options
from ..tasks.request import Request
from . import origins
from .files import write_job
from .planning import make_job, make_request, record


class _Band(NamedTuple):
    image: Image  # of its file
    number: int | None  # in the file, if that has a band axis
    channel: Channel

    @property
    def nodata(self) -> float | None:
        """The value that marks this band's missing pixels."""
        return own_nodata(self.image)[self.number or 0]

    @property
    def grid(self) -> tuple[Any, ...]:
        """What is the same for bands whose pixels coincide."""
        geo = self.image.calibration.geo
        return self.image.shape[-2:], geo and (geo.transform, geo.crs)

    @property
    def pixel_area(self) -> float:
        """A pixel's area on the ground or, with no georeference, as a share of the field."""
        shape, place = self.grid
        if place is None or place[0] is None:
            return 1 / math.prod(shape)
        a, b, _, d, e, _ = place[0]
        return abs(a * e - b * d)


def sharpen_files(
    paths: Sequence[Path],
    target: Path,
    options: Options,
    overwrite: bool,
    scheduler: str | None,
    work: Work,
) -> None:
    """Write all the bands of a product's folder, or of some files, on the finest one's grid.

    The finest bands are copied, and guide the others. The options' `bands` and `region` choose
    among the result's.
    """
    named_format(target, None)
    bands = _open_bands(paths)
    files = tuple(dict.fromkeys(file for band in bands for file in band.image.files))
    check_sources([target], files)
    check_target(target.resolve(), overwrite)
    finest = min(bands, key=lambda band: band.pixel_area)
    sharp = [band for band in bands if band.grid == finest.grid]
    if len(sharp) == len(bands):
        raise ValueError("All the bands have one pixel size. Add sharper or coarser bands.")
    if (nodata := options.fill_value) is None:
        nodata = shared_nodata([band.image for band in bands])
    dtype = np.result_type(*(band.image.dtype for band in bands))
    guide, chosen = _as_one_image(sharp, dtype, nodata), _chosen(bands, options.bands)
    groups = {finest.grid: sharp}
    for band in chosen:
        if band.grid != finest.grid:  # a band is sharpened alike whichever others are chosen
            groups[band.grid] = [other for other in bands if other.grid == band.grid]
    copied = make_request(guide, Options(1, region=options.region), work)
    region = copied.region
    each = replace(options, guide=guide, bands=None, region=None)
    jobs = [
        make_job(_as_one_image(group, dtype, nodata), each, work.part(at / 50, (at + 1) / 50))
        for at, group in enumerate([*groups.values()][1:])
    ]
    for line in (line for job in jobs for line in job.notes):
        warnings.warn(line, Notice, stacklevel=2)
    shape = len(chosen), *guide.shape[1:]
    stack = BandStack(
        sources=(guide.data, *jobs),
        grid=Grid.of(shape),
        axes=guide.axes,
        encoding=copied.encoding,
        axis=0,
        picks=tuple(([*groups].index(b.grid), groups[b.grid].index(b)) for b in chosen),
    )
    region = put(region, 0, slice(0, len(chosen)))
    calibration = _calibration(copied, jobs, chosen, stack.picks)
    job = Crop.of(replace(stack, calibration=calibration), region)
    made = {
        "software": record(stack)["software"],
        "sources": [file.name for file in files],
        "source_sha256": origins.fingerprint(files),
        "guides": [band.channel.name for band in sharp],
        "sharpened": [
            {"bands": [band.channel.name for band in group]} | record(one)
            for group, one in zip([*groups.values()][1:], jobs, strict=True)
        ],
    }
    write_job(job, made, files, target, None, overwrite, scheduler, work.part(len(jobs) / 50, 1))


def _calibration(
    copied: Request, jobs: list[Job], bands: list[_Band], picks: Sequence[tuple[int, int]]
) -> Calibration:
    """The stack's calibration. `picks` finds each band among the `copied` ones and the jobs'."""
    classes, padded = [class_channels(copied)], [False]
    for job in jobs:
        assert job.calibration is not None
        classes.append(tuple(channel.classes for channel in job.calibration.channels))
        padded.append(isinstance(job, Extended))
    guide, channels, gaps = copied.image, [], []
    for band, (group, at) in zip(bands, picks, strict=True):
        channels.append(band.channel._replace(classes=classes[group][at]))
        gaps.append(band.image.calibration.masked or padded[group])
    calibration, own = guide.calibration, [band.nodata for band in bands]
    if calibration.nodata is not None:
        masked = any(band.image.calibration.masked for band in bands)
    elif any(value is not None for value in own):
        marked = zip(channels, own, gaps, strict=True)
        channels, masked = [with_nodata(*band, guide.dtype) for band in marked], True
    else:
        masked = any(gaps)
    return replace(calibration, channels=tuple(channels), masked=masked)


def _open_bands(paths: Sequence[Path]) -> list[_Band]:
    """Every band of the files and folders, named and in order."""
    bands = []
    for given in paths:
        folder = given.parent if given.match("MTD_MSIL*.xml") else given
        is_folder = folder.is_dir() and folder.suffix != ".zarr"
        for path in find_bands(folder) if is_folder else [given]:
            bands += _bands_of(path)
    names = [band.channel.name for band in bands]
    if twice := [name for at, name in enumerate(names) if name in names[:at]]:
        raise ValueError(f"There are two bands named {twice[0]}. Give each band once.")
    return sorted(bands, key=lambda band: band_key(band.channel, band.pixel_area, band.image.files))


def _bands_of(path: Path) -> list[_Band]:
    image = read_image(path, lazy=True)
    if not image.calibration.names.endswith("YX") or len(image.shape) > 3:
        raise ValueError(
            f"{path.name} has axes {image.calibration.names}. Give files of one band or a stack."
        )
    if isinstance(image.data, FileArray):  # a chunk and its margins span three rows of blocks
        image = replace(image, data=image.data.keeping_rows(4))
    if len(image.shape) == 2:
        return [_Band(image, None, named(image, stem(path)).channels[0])]
    axes = (Axis("C"), *image.calibration.axes[1:])
    image = named(replace(image, calibration=replace(image.calibration, axes=axes)), stem(path))
    return [_Band(image, at, channel) for at, channel in enumerate(image.channels)]


def _chosen(bands: list[_Band], wanted: Sequence[int | str] | None) -> list[_Band]:
    if wanted is None:
        return bands
    channels = tuple(band.channel._replace(number=at) for at, band in enumerate(bands))
    listing = Image(np.empty((len(bands), 1, 1)), Calibration.plain("CYX", channels=channels))
    return [bands[channel.number or 0] for channel in listing.bands(wanted).channels]


def _as_one_image(bands: Sequence[_Band], dtype: np.dtype, nodata: float | None) -> Image:
    """Bands of one grid as one image, which reads them as it is sliced."""
    first, planes = bands[0].image, [(band.image.data, band.number) for band in bands]
    shape = len(bands), *first.shape[-2:]
    calibration = Calibration(
        (Axis("C"), *first.calibration.axes[-2:]),
        "geotiff",
        tuple(band.channel for band in bands),
        nodata,
        any(
            band.image.calibration.masked or (nodata is None and band.nodata is not None)
            for band in bands
        ),
        first.calibration.geo,
    )
    return Image(FileArray(partial(_reader, planes, dtype), shape, dtype, None), calibration)


def _reader(planes: list[tuple[Any, int | None]], dtype: np.dtype) -> Reader:
    def read(index: Index) -> np.ndarray:
        parts = (
            data[index[1:] if at is None else (at, *index[1:])] for data, at in planes[index[0]]
        )
        return stacked([np.asanyarray(part).astype(dtype, copy=False) for part in parts])

    return read
