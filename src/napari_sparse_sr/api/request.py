"""A run's options, checked against its image: what each kind of job is built from."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.axes import Axes, put, whole
from ..core.grid import Index
from ..core.image import Image
from ..core.work import Work
from ..engine.encoding import Encoding
from ..engine.survey import Survey
from ..imaging.optics import Optics
from ..io.model_file import StoredModel
from . import checks
from .inputs import as_image, roles
from .instrument import measured_optics
from .options import Options
from .scales import across_coarsest, depth_axis, find_factors, stack_axis

_NO_BLUR = Optics()


@dataclass(frozen=True, eq=False)
class Request:
    """An image with its bands chosen, and what is to be done to it."""

    image: Image
    options: Options
    axes: Axes
    work: Work  # for whatever is measured or fitted before the job can run
    notes: list[str] = field(default_factory=list)  # one line each, for the user

    @classmethod
    def of(cls, image: Any, options: Options, work: Work) -> "Request":
        """The request for any input that `upscale` takes."""
        image = as_image(image, options)
        axes, names = roles(image, options), image.calibration.names
        if options.bands is not None:
            named = names.find("C") if "C" in names else names.find("S")
            if len(names) > 2 and named not in axes[2:]:
                raise ValueError(
                    "bands is given, but no axis is known to hold channels. Give channel_axis."
                )
            image = image.bands(options.bands)
            if named == axes.colour:  # some of a picture's colours are no picture
                axes = axes._replace(colour=None, channel=named)
        return cls(image, options, across_coarsest(image, axes, options), work)

    @property
    def nodata(self) -> float | None:
        """The value that marks missing pixels."""
        return self.image.calibration.nodata

    @property
    def channel_count(self) -> int:
        """How many channels there are; 1 if no axis holds them."""
        return 1 if self.axes.channel is None else self.image.shape[self.axes.channel]

    @property
    def channel_names(self) -> list[str | None]:
        """Each channel's name, where the image gives one."""
        names = [channel.name for channel in self.image.channels]
        return names if len(names) == self.channel_count else [None] * self.channel_count

    @cached_property
    def survey(self) -> Survey:
        """The image's fixed sample, which is read once, and only if it is asked about."""
        return Survey(self.image.data, self.axes, self.nodata)

    @cached_property
    def _given_model(self) -> StoredModel | None:
        if self.options.model is None:
            return None
        return checks.check_model(None, self.options.method, self.options.model)

    @property
    def model(self) -> StoredModel | None:
        """The model that the user gave, if it is one for planes."""
        return None if self.depth_model else self._given_model

    @property
    def depth_model(self) -> StoredModel | None:
        """The model that the user gave, if it is one for z."""
        given = self._given_model
        return given if given and given.is_axial else None

    @cached_property
    def optics(self) -> tuple[Optics, ...]:
        """Each channel's optics, however they were given; with no blur if they were not."""
        given = self.options.optics
        if given is None:
            return (_NO_BLUR,) * self.channel_count
        if isinstance(given, Optics | tuple):
            return self.each_channel("optics")
        if {self.image.calibration.names[axis] for axis in self.axes[:2]} != {"Y", "X"}:
            raise ValueError(
                "optics gives the blur along Y and X. Enlarge those, or give an Optics."
            )
        return measured_optics(given, self.image, self.channel_count)

    @cached_property
    def factors(self) -> tuple[float, ...]:
        """How much each axis grows."""
        image, options = self.image, self.options
        if self.depth_model and not (options.scale or options.pixel_size or options.isotropic):
            ones = (1,) * len(image.shape)
            scale = put(ones, stack_axis(image, self.axes), self.depth_model.factors[0])
            options = replace(options, scale=scale)
        return find_factors(image, self.axes, options, self.model.factors if self.model else None)

    @cached_property
    def whole_scale(self) -> int:
        """The whole scale that planes are enlarged by, before any final resampling."""
        return math.ceil(max(self.factors[axis] for axis in self.axes[:2]))

    @property
    def depth_axis(self) -> int | None:
        """The axis that grows beside the two of a plane, if one does."""
        return depth_axis(self.factors, self.axes)

    @cached_property
    def encoding(self) -> Encoding:
        """How the final result is stored."""
        own, dtype = self.image.dtype, self.options.dtype
        if dtype is None:
            dtype = np.dtype(np.float32) if self.options.conserve else own
        return Encoding(dtype, self.nodata, self.image.calibration.bits)

    @property
    def precise(self) -> bool:
        """Whether the work needs float64."""
        return not all(np.can_cast(t, np.float32) for t in (self.image.dtype, self.encoding.dtype))

    @property
    def between(self) -> Encoding:
        """How a job's result is stored when it feeds another."""
        return self.encoding.as_floats(self.precise)

    def each_channel(self, name: str) -> tuple[Any, ...]:
        """The value for each channel of an option that takes one, or one a channel."""
        value, count = getattr(self.options, name), self.channel_count
        values = value if isinstance(value, tuple) else (value,)
        if len(values) not in (1, count):
            raise ValueError(
                f"{name} has {len(values)} values for {count} channel(s). "
                "Give one, or one a channel with channel_axis."
            )
        return values * (count // len(values))

    @cached_property
    def region(self) -> Index:
        """The input pixels that are asked for: one bounded slice an axis."""
        shape, region, colour = self.image.shape, self.options.region, self.axes.colour
        index = list(whole(shape))
        if region is None:
            return tuple(index)
        grey = [axis for axis in range(len(shape)) if axis != colour]
        choices = {len(shape): range(len(shape)), len(grey): grey, 2: self.axes[:2]}
        if len(region) not in choices:
            raise ValueError(
                "region must be two slices, for the enlarged axes, or one for each axis."
            )
        for axis, part in zip(choices[len(region)], region, strict=True):
            start, stop, _ = part.indices(shape[axis])
            if start >= stop:
                raise ValueError(
                    f"The region is empty: axis {axis} has {shape[axis]} pixels. "
                    "Choose one inside the image."
                )
            if axis == colour and stop - start < shape[axis]:
                raise ValueError("The region cuts the colour axis. Keep all colours.")
            index[axis] = slice(start, stop)
        return tuple(index)
