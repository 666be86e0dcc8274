"""What the plugin may do with a planned job, which it knows only through these names."""

from ..engine.arrange import Crop
from ..engine.channel import OneChannel
from ..engine.job import Job
from ..engine.lazy import to_dask
from ..tasks.diagnosis import advise, coarse_axis, diagnose, line_profile, z_advice
from ..tasks.difference import KINDS, difference
from ..tasks.guided.job import explained

part_of, channel_of = Crop.covering, OneChannel.of

__all__ = [
    "KINDS",
    "Job",
    "advise",
    "channel_of",
    "coarse_axis",
    "diagnose",
    "difference",
    "explained",
    "line_profile",
    "part_of",
    "to_dask",
    "z_advice",
]
