"""Deciding which channels hold classes, such as masks and labels, and saying so."""

import re
from dataclasses import replace

from ..core.calibration import Calibration
from ..core.image import Image
from ..io.formats import stem
from ..measure.classes import Verdict
from .request import Request

#: Options that are of no use for classes.
_FOR_INTENSITIES = ("method", "model", "optics", "denoise", "across", "noise")
_MOST_CHANNELS = 16  # a longer axis with no name is taken for frames
#: How the names of classes end, with single spaces between words, and before any number or size.
_NAME = re.compile(
    r"(^label|\b(masks?|labels|class|classes|classification|segmentation|land ?cover|flags|scl"
    r"|c?fmask|b?qa\d*|qa (pixel|radsat|aerosol)))( \d+m?)*$"
)
#: Names that end so, of intensities: Landsat's uncertainty, and images that are to be masked.
_OTHER_NAME = re.compile(r"\bst qa$|\b(no|for|with|without|before) [a-z]+( \d+)*$")


def with_class_axis(request: Request) -> Request:
    """The request with a short unnamed axis as its channels, if only some of those are classes."""
    image, axes, options = request.image, request.axes, request.options
    if axes.channel is not None or options.classes is not None or options.guide is not None:
        return request
    short = [
        axis
        for axis, name in enumerate(image.calibration.names)
        if name == "Q" and axis not in axes and 1 < image.shape[axis] <= _MOST_CHANNELS
    ]
    short = [axis for axis in short if axis not in (request.depth_axis, *(options.across or ()))]
    if not short or any(request.survey.classes):
        return request
    trials = (request.with_image(image, axes._replace(channel=axis)) for axis in short)
    return next((trial for trial in trials if any(trial.survey.classes)), request)


def class_channels(request: Request) -> tuple[bool, ...]:
    """For each channel, whether its values name classes. What was found is put in the notes."""
    image, options = request.image, request.options
    if options.classes is not None:
        classes = request.each_channel("classes")
    else:
        classes = _marked(image)
        if len(classes) != request.channel_count:
            classes = (all(classes),) * request.channel_count
        classes = tuple(marked or _looks_so(request, at) for at, marked in enumerate(classes))
    if image.dtype.kind == "b" and not all(classes):
        raise ValueError("The image is boolean, a mask and not intensities. Convert it to float.")
    if any(classes):
        given = options.given() if all(classes) else {}
        unused = [name for name in _FOR_INTENSITIES if given.get(name)]
        if options.classes is None or unused:
            request.notes.append(_note(request, classes, unused))
    return classes


def _marked(image: Image) -> tuple[bool, ...]:
    """For each channel, whether a tag or a name says classes. A lone one has its file's name."""
    names = [channel.name for channel in image.channels]
    if image.files and names == [None]:
        names = [stem(image.files[0])]
    words = (" ".join(re.findall(r"[a-z0-9]+", (name or "").lower())) for name in names)
    return tuple(
        channel.classes or bool(_NAME.search(name) and not _OTHER_NAME.search(name))
        for channel, name in zip(image.channels, words, strict=True)
    )


def _looks_so(request: Request, channel: int) -> bool:
    """Whether the pixels look like classes. Asking to remove noise or a blur settles a doubt."""
    if (verdict := request.survey.classes[channel]) is not Verdict.DOUBTFUL:
        return verdict is Verdict.CLASSES
    optics, model = request.optics[channel], request.model
    blurred = not optics.is_sharp or (optics.axial_sigma and request.depth_axis is not None)
    return not (request.options.denoise or blurred or (model and model.is_restoration))


def _note(request: Request, classes: tuple[bool, ...], unused: list[str]) -> str:
    subject = "The image holds"
    if not all(classes):
        names = request.channel_names
        chosen = [str(names[at] or at) for at, found in enumerate(classes) if found]
        subject = (
            f"Channel {chosen[0]} holds"
            if len(chosen) == 1
            else f"Channels {', '.join(chosen)} hold"
        )
    note = f"{subject} classes, such as a mask or labels, so the values are repeated exactly"
    if unused:
        note += f", without {' or '.join(unused)}"
    if request.image.dtype.kind == "b":
        return f"{note}."
    return f"{note}. If they are intensities, turn classes off."


def tagged(image: Image, classes: tuple[bool, ...]) -> Calibration:
    """The calibration, in which just the channels that are repeated are tagged as classes."""
    calibration, channels = image.calibration, image.channels
    if len(channels) != len(classes):
        classes = (all(classes),) * len(channels)
    if classes == tuple(channel.classes for channel in channels):
        return calibration
    pairs = zip(channels, classes, strict=True)
    return replace(calibration, channels=tuple(one._replace(classes=found) for one, found in pairs))
