"""What a job really does to an image, channel by channel, and what might serve the user better.

Nothing here is scored on a shrunken copy: every figure is measured on the result itself.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..core.axes import luma
from ..core.image import Image
from ..core.windows import spread_windows
from ..core.work import SERIAL, Work
from ..engine.arrange import Repeat
from ..engine.job import Job, read
from ..imaging.gaps import with_nan
from ..imaging.noise import Noise
from ..imaging.planes import grey_planes
from ..measure.spectrum import Spectrum
from ..measure.survey import Survey
from .options import Options
from .scales import across_coarsest, stack_axis, voxel_sizes

_WINDOWS, _SIDE = 12, 192  # where the result is compared with bicubic, in source pixels
_SAME = 0.004  # of the range: a change smaller than this is about one grey level on a screen
_COARSE = 1.4  # z steps of more pixels than this are worth making isotropic
# Variance in the finest octave over that in the next: 0.7 in a sharp photo, 0.3 from a satellite.
_FINE = 0.12, 0.45
_FAINT = 10  # standard deviations of noise that the brightest objects of a noisy image stay under


class Finding(NamedTuple):
    """One channel's result beside bicubic's. Shares are of the channel's range of values."""

    name: str | None
    change: float  # the root mean square of the result less bicubic, as a share
    largest: float  # the size of that difference in the most changed pixels, one in a thousand
    noise: float  # the source's noise, as a share
    is_noisy: bool  # whether noise is most of what varies, and nothing stands well above it
    is_fine: bool  # whether the pixels are finer than the detail that the optics pass
    is_classes: bool

    def __str__(self) -> str:
        if self.is_classes:
            found = "holds classes, whose values are repeated exactly"
        elif self.largest == 0:
            found = "equals bicubic"
        else:
            found = (
                f"differs from bicubic by {self.change:.1%} of its range, "
                f"and by {self.largest:.1%} where it changes most"
            )
            if _is_slight(self.change, self.largest):
                found = f"looks the same as bicubic: it {found}"
        return f"{self.name or 'The result'} {found}."


def diagnose(image: Image, job: Job, result: Any = None, work: Work = SERIAL) -> list[Finding]:
    """What the job does to each channel of the image, from an evenly spread sample of it.

    `result` is the job's, if it is already in memory.
    """
    axes, nodata, source = job.axes, job.encoding.nodata, job.source
    survey, plain = Survey(source, axes, image.calibration.nodata), job.bicubic()
    sides = tuple(math.ceil(_SIDE * job.grid.factors[axis]) for axis in axes[:2])
    windows = [
        tuple(slice(*part.indices(size)[:2]) for part, size in zip(window, job.shape, strict=True))
        for window in spread_windows(job.shape, axes, (sides[0], sides[1]), _WINDOWS)
    ]
    changes = []
    for at, window in enumerate(windows):
        pair = (
            read(one, window, work.quiet()) for one in (job if result is None else result, plain)
        )
        changes.append(np.subtract(*(grey_planes(part, axes, nodata) for part in pair)))
        work.report((at + 1) / len(windows), "Checking")
    planes = survey.sample.tiles(_SIDE)
    assert job.calibration is not None
    channels = Image(job, job.calibration).channels
    if len(channels) != len(planes):
        channels = (channels[0]._replace(name=None),) * len(planes)
    return [
        _finding(
            channel.name or (f"Channel {at}" if len(planes) > 1 else None),
            planes[at],
            np.concatenate([change[at].ravel() for change in changes]),
            survey.usual_noise(at),
            job.grid.factors[axes.columns] > 1,
        )._replace(is_classes=channel.classes)
        for at, channel in enumerate(channels)
    ]


def _finding(
    name: str | None, planes: np.ndarray, change: np.ndarray, noise: Noise, enlarged: bool
) -> Finding:
    values, change = planes[np.isfinite(planes)], np.abs(change[np.isfinite(change)])
    if not (values.size and change.size and np.ptp(values)):
        return Finding(name, 0, 0, 0, False, False, False)
    low, middle, high = np.quantile(values, [0.001, 0.5, 0.999])
    span, sigma = high - low or np.ptp(values), noise.at(values.mean())
    is_noisy = values.var() < 2 * sigma**2 and max(high - middle, middle - low) < _FAINT * sigma
    typical = float(np.sqrt(np.mean(np.square(change / span))))
    largest = float(np.quantile(change, 0.999) or change.max()) / span
    # Between the two limits, an image counts as fine if enlarging it has found little to add.
    limit = _FINE[enlarged and _is_slight(typical, largest)]
    is_fine = not is_noisy and Spectrum(planes).finest_share() < limit
    return Finding(name, typical, largest, sigma / span, bool(is_noisy), is_fine, False)


def _is_slight(typical: float, largest: float) -> bool:
    return bool(typical < _SAME and largest < 5 * _SAME)


def coarse_axis(image: Image) -> tuple[str, float] | None:
    """The axis that `isotropic` would enlarge, and its step in pixels, if the image says so."""
    depth = image.calibration.axis("Z")
    if image.size("Z") == 1 or not (depth.unit or depth.step != 1):
        return None
    try:
        axes = across_coarsest(image, image.axes, Options(isotropic=True))
        coarse = stack_axis(image, axes)
        step, *plane = voxel_sizes(image, [coarse, *axes[:2]])
    except ValueError:
        return None
    return image.calibration.names[coarse].lower(), step / min(plane)


def z_advice(image: Image) -> str | None:
    """A sentence on a stack that is coarse along one axis."""
    if (found := coarse_axis(image)) is None or found[1] < _COARSE:
        return None
    others = " and ".join(name for name in "xyz" if name != found[0])
    return f"{found[0]} is {round(found[1], 1):g} times coarser than {others}: make z isotropic."


def advise(findings: list[Finding], image: Image, job: Job, restores: bool) -> list[str]:
    """What might serve better. `restores` says whether the job already undoes blur or noise."""

    def subject(chosen: list[Finding]) -> str:
        if len(chosen) == len(findings):
            return "The image is"
        return f"{', '.join(str(one.name) for one in chosen)} {'are' if chosen[1:] else 'is'}"

    lines, measured = [], [one for one in findings if not one.is_classes]
    if noisy := [one for one in measured if one.is_noisy]:
        way_out = "faint objects in it may not be real" if restores else "remove noise to see more"
        lines.append(f"{subject(noisy)} mostly noise: {way_out}.")
    if not restores and (fine := [one for one in measured if one.is_fine]):
        lines.append(f"{subject(fine)} already finely sampled: undo the blur.")
    assert job.calibration is not None
    if line := z_advice(Image(job, job.calibration) if _grows_z(job) else image):
        lines.append(line)
    return lines


def _grows_z(job: Job) -> bool:
    return any(f != 1 for axis, f in enumerate(job.grid.factors) if axis not in job.axes[:2])


def line_profile(job: Job, result: Any, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The source, bicubic and the result along a line, shape (3, samples), with NaN in gaps.

    The ends are in the result's pixels, without colour, which is read as luma. `result` is the
    job's pixels, or the job. Only the pixels near the line are read or computed.
    """
    from scipy.ndimage import map_coordinates

    colour, nodata = job.axes.colour, job.encoding.nodata
    shape = np.array([size for axis, size in enumerate(job.shape) if axis != colour])
    points = np.linspace(start, end, int(np.clip(2 * np.abs(end - start).max(), 2, 2000)))
    points = np.where(np.isclose(start, end), points.round(), points)
    inside = np.flatnonzero(((points > -0.5) & (points < shape - 0.5)).all(axis=1))
    found = np.full((3, len(points)), np.nan)
    pieces = 1 + int(np.abs(end - start).max()) // 512
    repeated = Repeat(
        sources=(job.source,),
        grid=job.grid,
        axes=job.axes,
        encoding=job.encoding._replace(dtype=np.dtype(job.source.dtype)),
    )
    for piece in filter(len, np.array_split(inside, pieces)):
        first = np.floor(points[piece].min(axis=0)).clip(0).astype(int)
        last = np.minimum(np.ceil(points[piece].max(axis=0)).astype(int) + 1, shape)
        window = list(map(slice, first.tolist(), last.tolist()))
        if colour is not None:
            window.insert(colour, slice(0, job.shape[colour]))
        for row, source in enumerate((repeated, job.bicubic(), result)):
            values = with_nan(read(source, tuple(window)), nodata)
            if colour is not None:
                values = luma(np.moveaxis(values, colour, 1))
            places = (points[piece] - first).T
            found[row, piece] = map_coordinates(values, places, order=min(row, 1), mode="nearest")
    return found
