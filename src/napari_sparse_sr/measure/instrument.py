"""The optics that a file's metadata, or an image of a point-spread function, describes."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.calibration import Axis, Channel
from ..core.image import Image
from ..core.units import metres
from ..imaging.diffraction import AIRY_REACH
from ..imaging.optics import MAX_PSF_SIDE, MAX_PSF_SIGMA, Optics

#: Parts of the names of OME's acquisition modes whose resolution diffraction does not set.
_BEYOND_THEORY = ("sted", "palm", "storm", "structuredillumination", "singlemolecule", "nearfield")
_WAY_OUT = "State the blur, as in Optics(psf_sigma=1.0), or measure it with Optics.from_spots."


def measured_optics(
    given: "str | os.PathLike[str] | Image", image: Image, count: int
) -> tuple[Optics, ...]:
    """The optics of `count` channels: from "file", or from a PSF's image or its path."""
    if isinstance(given, str):
        found = optics_from_file(image)
    elif isinstance(given, Image):
        found = optics_from_psf(given, image)
    else:
        from ..io.images import read_image

        found = optics_from_psf(read_image(Path(given)), image)
    if len(found) not in (1, count):
        raise ValueError(
            f"The PSF has {len(found)} channels, and the image {count}. Give one, or one a channel."
        )
    return tuple(found) * (count // len(found))


def optics_from_file(image: Image) -> list[Optics]:
    """Each channel's blur, from the objective, the wavelengths and the pixel size.

    Raises
    ------
    ValueError
        If the image has already been sharpened or, naming all that is missing, if the metadata
        does not say enough.
    """
    calibration = image.calibration
    _check_not_reconstructed(image)
    if "z" in (calibration.axis(name).label for name in "YX"):
        raise ValueError(f"optics is 'file', but the image is a section along z. {_WAY_OUT}")
    sizes = [_nanometres(calibration.axis(name)) for name in "YX"]
    dark = [
        channel.name or str(at)
        for at, channel in enumerate(image.channels)
        if not (channel.emission or channel.excitation)
    ]
    missing = []
    if not calibration.objective.na:
        missing.append("the objective's numerical aperture")
    if dark:
        some = f" for channel {', '.join(dark)}" if len(dark) < len(image.channels) else ""
        missing.append(f"a wavelength{some}")
    if not all(sizes):
        missing.append("the pixel size")
    if missing:
        bands = (
            " Or leave that channel out with bands." if len(missing) == 1 and dark and some else ""
        )
        raise ValueError(
            f"optics is 'file', but the image does not give {' or '.join(missing)}. "
            f"{_WAY_OUT}{bands}"
        )
    # Where pixels are not square, the longer side gives the smaller, and so safer, blur.
    return [_of_channel(image, channel, max(sizes)) for channel in image.channels]


def _check_not_reconstructed(image: Image) -> None:
    """Refuse an image that no longer has its objective's blur."""
    done = [
        f"channel {channel.name or at} has already been sharpened by {channel.reconstruction}"
        for at, channel in enumerate(image.channels)
        if channel.reconstruction
    ]
    if _undoes_blur(image.record):
        done = ["the image's record says that its blur has already been undone"]
    if done:
        raise ValueError(
            f"optics is 'file', but {done[0]}, so the objective's blur would be undone twice. "
            "Leave out optics, start from the raw data, or measure the blur that is left with "
            "Optics.from_spots."
        )


def _undoes_blur(record: Any) -> bool:
    """Whether any step of a record, or of the earlier records within it, undid a blur."""
    if isinstance(record, list):
        return any(map(_undoes_blur, record))
    if not isinstance(record, dict):
        return False
    lateral = Optics(psf_sigma=min(record.get("psf_sigma") or 0, MAX_PSF_SIGMA))
    return (
        not lateral.is_sharp or bool(record.get("axial_sigma")) or _undoes_blur([*record.values()])
    )


def _nanometres(axis: Axis) -> float:
    """The axis's step, or 0 if it has no unit of length."""
    return abs(axis.step) * (metres(axis.unit) or 0) * 1e9


def _of_channel(image: Image, channel: Channel, pixel_size: float) -> Optics:
    objective, mode = image.calibration.objective, (channel.modality or "").lower()
    if any(word in mode for word in _BEYOND_THEORY):
        raise ValueError(
            f"optics is 'file', but the objective does not set the blur of {channel.modality}. "
            + _WAY_OUT
        )
    wavelength, pinhole, others = channel.emission or channel.excitation or 0, None, {}
    if "multiphoton" in mode or "secondharmonic" in mode:
        # The signal goes as the square of the laser's spot. An excitation below the emission is
        # the dye's and not the laser's, and the emission then gives a smaller, so safer, blur.
        others = {"psf_shape": "gaussian"}
        if channel.excitation and channel.excitation > (channel.emission or 0):
            wavelength = channel.excitation / math.sqrt(2)
    elif "confocal" in mode or channel.pinhole_airy or (channel.pinhole and "wide" not in mode):
        # Makers refer a diameter in micrometres to different planes, so one Airy unit is assumed.
        pinhole = channel.pinhole_airy or 1.0
    depth = _nanometres(image.calibration.axis("Z")) if image.size("Z") > 1 else 0
    try:
        return Optics.from_microscope(
            objective.na or 0,
            wavelength,
            pixel_size,
            pinhole=pinhole,
            excitation=channel.excitation or None,
            z_step=depth or None,
            refractive_index=objective.refractive_index,
            **others,  # type: ignore[arg-type]
        )
    except ValueError as error:
        raise ValueError(
            f"optics is 'file', but an aperture of {objective.na:g}, a wavelength of "
            f"{wavelength:g} nm and pixels of {pixel_size:g} nm give no blur from 0 to "
            f"{MAX_PSF_SIGMA:g} pixels. {_WAY_OUT}"
        ) from error


def optics_from_psf(psf: Image, image: Image) -> list[Optics]:
    """The blur of `image` that the picture of one bead shows, for each of the picture's channels.

    The picture brings its own pixel size. Its background is removed and it is cropped to the spot.
    A stack gives its plane of best focus, and `axial_sigma`.

    Raises
    ------
    ValueError
        If it shows no spot, or only one of the two images has a pixel size.
    """
    return [_of_spot(psf.bands([at]), psf, image) for at in range(psf.size("C"))]


def optics_from_spots(spots: Image, image: Image) -> list[Optics]:
    """The blur of `image` as measured on each channel of `spots`, which has its own pixel size.

    Raises
    ------
    ValueError
        If a channel has no usable spot, or only one of the two images has a pixel size.
    """
    found = [
        Optics.from_spots(spots.bands([at]) if spots.size("C") > 1 else spots)
        for at in range(spots.size("C"))
    ]
    across = _pitch(spots, image, "X")
    depth = _pitch(spots, image, "Z") if min(spots.size("Z"), image.size("Z")) > 1 else 0
    return [
        replace(one, psf_sigma=one.psf_sigma * across, axial_sigma=one.axial_sigma * depth)
        for one in found
    ]


def _pitch(psf: Image, image: Image, name: str) -> float:
    """The size of the picture's samples along an axis, in the image's pixels."""
    own, theirs = (one.calibration.axis(name) for one in (psf, image))
    if _nanometres(own) and _nanometres(theirs):
        return _nanometres(own) / _nanometres(theirs)
    if (own.step == 1 and not own.unit) != (theirs.step == 1 and not theirs.unit):
        raise ValueError(
            f"Only one of the PSF and the image has a pixel size along {name}. Give both one, or "
            "give the ratio, as in Optics(psf=array, psf_pitch=0.5)."
        )
    return abs(own.step / theirs.step)


def _of_spot(channel: Image, psf: Image, image: Image) -> Optics:
    from scipy.ndimage import uniform_filter

    from ..imaging.spots import spot_pixels

    pixels, pitch, optics = spot_pixels(channel), _pitch(psf, image, "X"), Optics()
    if not (np.isfinite(pixels).all() and np.ptp(pixels)):
        raise ValueError("The PSF is flat or has missing pixels. Give an image of one bead.")
    *focus, y, x = np.unravel_index(uniform_filter(pixels, 3).argmax(), pixels.shape)
    if focus and image.size("Z") > 1:
        depth = Optics.from_spots(pixels).axial_sigma * _pitch(psf, image, "Z")
        optics = Optics(axial_sigma=min(depth, MAX_PSF_SIGMA), axial_sampling="point")
    plane = pixels[tuple(focus)]
    plane = plane - np.median(np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]]))
    lit = np.count_nonzero(plane[y] > plane[y, x] / 2) / 2.355  # about its sigma
    radius = min(math.ceil(AIRY_REACH * lit), int(MAX_PSF_SIDE / max(pitch, 1)) // 2 - 1)
    spot = plane[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
    # A bead recorded with pixels like the image's has their area in it already.
    return replace(optics, psf=spot, psf_pitch=pitch, sampling="point" if pitch > 0.7 else "area")
