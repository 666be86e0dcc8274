"""Deciding which channels hold classes, such as masks and labels, and saying so."""

from dataclasses import replace

from ..core.calibration import Calibration
from ..core.image import Image
from .request import Request

_FOR_INTENSITIES = ("model", "optics", "denoise", "noise")  # options that classes have no use for
_MOST_CHANNELS = 16  # a longer axis with no name is taken for frames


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
    short = [axis for axis in short if axis != request.depth_axis]
    if not short or any(request.survey.classes):
        return request
    trials = (replace(request, axes=axes._replace(channel=axis)) for axis in short)
    return next((trial for trial in trials if any(trial.survey.classes)), request)


def class_channels(request: Request) -> tuple[bool, ...]:
    """For each channel, whether its values name classes. What was found is put in the notes."""
    image, options = request.image, request.options
    if options.classes is not None:
        classes = request.each_channel("classes")
    else:
        classes = tuple(channel.classes for channel in image.channels)
        if len(classes) != request.channel_count:
            classes = (all(classes),) * request.channel_count
        if not all(classes):
            classes = tuple(map(max, classes, request.survey.classes))
    if image.dtype.kind == "b" and not all(classes):
        raise ValueError("The image is boolean, a mask and not intensities. Convert it to float.")
    if any(classes):
        given = options.given() if all(classes) else {}
        unused = [name for name in _FOR_INTENSITIES if given.get(name)]
        if options.classes is None or unused:
            request.notes.append(_note(image, classes, unused))
    return classes


def _note(image: Image, classes: tuple[bool, ...], unused: list[str]) -> str:
    subject = "The image holds"
    if not all(classes):
        names = dict(enumerate(channel.name for channel in image.channels))
        if len(names) != len(classes):
            names = {}
        chosen = [str(names.get(at) or at) for at, found in enumerate(classes) if found]
        subject = (
            f"Channel {chosen[0]} holds"
            if len(chosen) == 1
            else f"Channels {', '.join(chosen)} hold"
        )
    note = f"{subject} classes, such as a mask or labels, so the values are repeated exactly"
    if unused:
        note += f", without {' or '.join(unused)}"
    if image.dtype.kind == "b":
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
