"""An image and the options for it: what every task's job is planned from."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.axes import Axes, whole
from ..core.calibration import Calibration
from ..core.grid import Index
from ..core.image import Image
from ..core.windows import is_lazy
from ..core.work import Work
from ..engine.arrange import ByChannel
from ..engine.encoding import Encoding, float_type
from ..engine.job import Job
from ..imaging.noise import Noise, lagging_spectrum
from ..imaging.optics import NO_BLUR, Optics
from ..measure.instrument import measured_optics
from ..measure.levels import NoiseLevels
from ..measure.survey import Survey
from ..methods.model import Model
from .options import Options
from .scales import depth_axis, find_factors


@dataclass(frozen=True, eq=False)
class Request:
    """An image with its bands chosen, and what is to be done to it."""

    image: Image
    axes: Axes
    options: Options
    work: Work  # for whatever is measured or fitted before the job can run
    factors: tuple[float, ...]  # how much each axis grows; a guide sets its own grid
    encoding: Encoding  # how the final result is stored
    survey: Survey
    given_model: Model | None = None
    guides: tuple[tuple[Image, Axes], ...] = ()
    notes: list[str] = field(default_factory=list)  # one line each, for the user

    @classmethod
    def of(
        cls, image: Image, axes: Axes, options: Options, work: Work, model: Model | None = None
    ) -> "Request":
        """The request with its scale checked. No pixel is read."""
        dtype, nodata = options.dtype, image.calibration.nodata
        if dtype is None:
            dtype = np.dtype(np.float32) if options.conserve else image.dtype
        factors = find_factors(image, axes, options, model)
        survey = Survey(image.data, axes, nodata)
        encoding = Encoding(dtype, nodata, image.calibration.bits)
        return cls(image, axes, options, work, factors, encoding, survey, model)

    @classmethod
    def of_plane(
        cls, plane: np.ndarray, options: Options, work: Work, model: Model | None = None
    ) -> "Request":
        """The request for one plain plane."""
        return cls.of(Image(plane, Calibration.plain("YX")), Axes(0, 1), options, work, model)

    def with_image(self, image: Image, axes: Axes) -> "Request":
        """The same request for other pixels or other roles of the axes, to be surveyed afresh."""
        return replace(self, image=image, axes=axes, survey=Survey(image.data, axes, self.nodata))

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

    @property
    def model(self) -> Model | None:
        """The model that the user gave, if it is one for planes."""
        return None if self.depth_model else self.given_model

    @property
    def depth_model(self) -> Model | None:
        """The model that the user gave, if it is one for z."""
        given = self.given_model
        return given if given and given.is_axial else None

    @cached_property
    def optics(self) -> tuple[Optics, ...]:
        """Each channel's optics, however they were given; with no blur if they were not."""
        given = self.options.optics
        if given is None:
            return (NO_BLUR,) * self.channel_count
        if isinstance(given, Optics | tuple):
            return self.each_channel("optics")
        if {self.image.calibration.names[axis] for axis in self.axes[:2]} != {"Y", "X"}:
            raise ValueError(
                "optics gives the blur along Y and X. Enlarge those, or give an Optics."
            )
        return measured_optics(given, self.image, self.channel_count)

    def optics_at(self, channel: int, scale: float) -> Optics:
        """A channel's optics. A PSF that has no pitch gets that of the pixels at this scale."""
        optics = self.optics[channel]
        unstated = optics.psf is not None and optics.psf_pitch is None
        return replace(optics, psf_pitch=1 / scale) if unstated else optics

    @cached_property
    def stated_noise(self) -> NoiseLevels | None:
        """The noise that `noise` states, or else the optics; `None` if it is to be measured."""
        noise, (_, _, colour, channel) = self.options.noise, self.axes
        if not isinstance(noise, str):
            spectra = self.stated_spectra
            colours = 0 if colour is None or channel is not None else self.image.shape[colour]
            if len(noise) == colours > 2:
                return NoiseLevels.stated([[Noise(sigma, 0, 0, spectra[0]) for sigma in noise]])
            pairs = zip(self.each_channel("noise"), spectra, strict=True)
            return NoiseLevels.stated([Noise(sigma, 0, 0, spectrum)] for sigma, spectrum in pairs)
        stated = [one.noise is not None or bool(one.shot_noise) for one in self.optics]
        if not any(stated):
            return None
        if not all(stated):
            raise ValueError(
                "Only some channels' optics state their noise. Give it for all, or none."
            )
        # Where no light falls, half a photon is allowed for.
        return NoiseLevels.stated(
            [Noise(max(one.noise or 0, one.shot_noise / 2), one.shot_noise, 0, spectrum)]
            for one, spectrum in zip(self.optics, self.stated_spectra, strict=True)
        )

    @cached_property
    def stated_spectra(self) -> tuple[tuple[float, ...], ...]:
        """Each channel's `Noise.spectrum`, where its optics state a correlation."""
        return tuple(lagging_spectrum(one.noise_correlation) for one in self.optics)

    @cached_property
    def whole_scale(self) -> int:
        """The whole scale that planes are enlarged by, before any final resampling."""
        return math.ceil(max(self.factors[axis] for axis in self.axes[:2]))

    @property
    def depth_axis(self) -> int | None:
        """The axis that grows beside the two of a plane, if one does."""
        return depth_axis(self.factors, self.axes)

    @property
    def between(self) -> Encoding:
        """How a job's result is stored when it feeds another: in the floats that the work uses."""
        return self.encoding.as_floats(float_type(self.image.dtype, self.encoding.dtype))

    @property
    def prescale(self) -> float:
        """`Survey.prescale`. A lazy image whose noise is stated is not read just for this."""
        data = self.image.data
        double = data.dtype.kind == "f" and data.dtype.itemsize > 4
        sampled = self.stated_noise is None or not is_lazy(data)
        return self.survey.prescale if double and sampled else 1.0

    def by_channel(self, jobs: dict[int, Job]) -> Job:
        """Each channel from its own job. One that has none is never read from the result."""
        spare = next(iter(jobs.values()))
        each = [jobs.get(at, spare) for at in range(self.channel_count)]
        return ByChannel.of(each, self.axes.channel)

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
