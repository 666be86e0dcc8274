"""Nikon ND2, through nd2."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from ..core.calibration import Axis, Calibration, Channel, Objective
from ..core.chunked import Reader
from ..core.image import Image
from .modality import CONFOCAL, MULTIPHOTON, named_reconstruction, with_multiphoton
from .reading import axis_names, by_plane, choose, hex_colour, on_demand, stopped
from .tiff_tags import listed, sized

_IN_FRAME = "CYXS"
#: OME's acquisition mode for Nikon's flags. A channel has several, and the first here decides.
_MODES = {
    "SIM": "StructuredIllumination",
    "multiphoton": MULTIPHOTON,
    "laserScanConfocal": CONFOCAL,
    "spinningDiskConfocal": "SpinningDiskConfocal",
    "sweptFieldConfocalPinhole": "SweptFieldConfocal",
    "sweptFieldConfocalSlit": "SlitScanConfocal",
    "brightfield": "BrightField",
    "TIRF": "TotalInternalReflection",
    "fluorescence": "WideField",
}
_RECONSTRUCTIONS = {
    **{"sora": "SoRa", "liveSR": "Live-SR", "SIM": "SIM", "iSIM": "instant SIM"},
    **{"RCM": "re-scanning", "VCS": "VideoConfocal processing"},
}


def _open_reader(path: Path, numbers: np.ndarray) -> Reader:
    with nd2.ND2File(path) as file:
        # The library keeps the file's blue, green, red. Legacy frames are decoded from JPEG 2000.
        step = -1 if "S" in file.sizes and not file.is_legacy else 1

    def read_frame(place: tuple[int, ...], window: tuple[slice, ...]) -> np.ndarray:
        return np.array(file.read_frame(int(numbers[place]))[..., ::step][window])

    def read(index: tuple[slice, ...]) -> np.ndarray:
        with file:  # it is mapped, so closing it gives back the memory of what was read
            return by_plane(read_frame, numbers.ndim)(index)

    return read


def _frame_numbers(path: Path, file: Any, position: int) -> np.ndarray:
    """Number a position's frames along its loops, up to where the acquisition ended."""
    loops = {name: size for name, size in file.sizes.items() if name not in _IN_FRAME}
    numbers = np.arange(math.prod(loops.values())).reshape(tuple(loops.values()))
    if "P" in loops:
        numbers = np.asarray(numbers.take(position, list(loops).index("P")))
    count = numbers.size
    if not file.is_legacy:
        count = int(np.count_nonzero(numbers < file.attributes.sequenceCount))
    if not count or count % math.prod(numbers.shape[1:]):
        raise stopped(path, count, numbers.size, "NIS-Elements")
    return numbers[: count // math.prod(numbers.shape[1:])] if numbers.ndim else numbers


def _channel(described: Any, number: int, path: Path) -> Channel:
    own, flags = described.channel, described.microscope.modalityFlags
    sharpened = (kind for flag, kind in _RECONSTRUCTIONS.items() if flag in flags)
    channel = Channel(
        own.name or None,
        pinhole=described.microscope.pinholeDiameterUm,
        modality=next((mode for flag, mode in _MODES.items() if flag in flags), None),
        number=number,
        reconstruction=next(sharpened, named_reconstruction(path.name)),
    )
    if described.volume.componentCount > 1:  # the library makes up a colour camera's wavelengths
        return channel
    wavelengths = {"emission": own.emissionLambdaNm, "excitation": own.excitationLambdaNm}
    return with_multiphoton(channel._replace(colour=hex_colour(own.color), **wavelengths))


def _placed(file: Any, axes: tuple[Axis, ...], numbers: np.ndarray) -> tuple[Axis, ...]:
    """Axes with their frames' times, and with the stage's position at the middle of the field."""
    stage, placed = file.frame_metadata(int(numbers.flat[0])).channels[0].position, []
    for at, axis in enumerate(axes):
        if axis.name == "T":
            firsts = np.moveaxis(numbers, at, 0).reshape(numbers.shape[at], -1)[:, 0].tolist()
            times = [file.frame_metadata(n).channels[0].time.relativeTimeMs for n in firsts]
            axis = listed(axis, times, "millisecond")
        elif axis.unit:
            half = (file.sizes[axis.name] - 1) / 2 * axis.step * (axis.name in "YX")
            axis = axis._replace(start=getattr(stage.stagePositionUm, axis.name.lower()) - half)
        placed.append(axis)
    return tuple(placed)


def _calibration(file: Any, plain: Calibration, numbers: np.ndarray, position: int) -> Calibration:
    described = file.metadata.channels
    volume, lens = described[0].volume, described[0].microscope
    steps = {
        name: volume.axesCalibration[at]
        for at, name in enumerate("XYZ")
        if volume.axesCalibrated[at] and volume.axesInterpretation[at] == "distance"
    }
    axes = sized(plain.axes, **steps)
    with suppress(IndexError):  # the file lists no times
        axes = _placed(file, axes, numbers)
    metadata = {"nd2": file.unstructured_metadata()}
    # This gives an OME-TIFF its exposures and detectors. The library cannot make it for floats, or
    # for frames that were planned and have no time.
    with suppress(ValueError, IndexError):
        xml = file.ome_metadata(include_unstructured=False).to_xml()
        metadata["ome"] = {"xml": xml, "image": position}
    channels = tuple(_channel(one, at, Path(file.path)) for at, one in enumerate(described))
    return replace(
        plain,
        axes=axes,
        channels=channels if len(channels) == file.sizes.get("C", 1) else (),
        bits=file.attributes.bitsPerComponentSignificant,
        objective=Objective(
            lens.objectiveNumericalAperture,
            lens.immersionRefractiveIndex,
            lens.objectiveMagnification,
            lens.objectiveName,
        ),
        metadata=metadata,
    )


def _position_names(path: Path, file: Any) -> list[str]:
    loops: list[Any] = [loop for loop in file.experiment if loop.type == "XYPosLoop"]
    named = dict(enumerate(point.name for loop in loops for point in loop.parameters.points))
    count = file.sizes.get("P", 1)
    return [named.get(at) or path.stem + f" (Series {at})" * (count > 1) for at in range(count)]


def read(path: Path, series: int | str | None) -> Image:
    """Read the image at one stage position."""
    with nd2.ND2File(path) as file:
        position = choose(path, _position_names(path, file), series)
        numbers, dtype = _frame_numbers(path, file, position), file.dtype
        frame = [size for name, size in file.sizes.items() if name in _IN_FRAME]
        plain = Calibration.plain(
            axis_names([n for n in file.sizes if n != "P"]), flavour="ome-tiff"
        )
        if file.is_legacy:  # the library gives a step of 1 where the file has none
            steps = dict(zip("XYZ", file.voxel_size(), strict=True))
            axes = sized(plain.axes, **{name: step for name, step in steps.items() if step != 1})
            calibration = replace(plain, axes=axes, metadata={"nd2": file.text_info})
        else:
            calibration = _calibration(file, plain, numbers, position)
    shape, chunks = (*numbers.shape, *frame), (*[1] * numbers.ndim, *frame)
    opener = partial(_open_reader, path, numbers)
    return Image(on_demand(path, opener, shape, dtype, chunks), calibration)
