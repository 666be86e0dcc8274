"""Planning the job that enlarges z."""

from collections.abc import Sequence
from typing import Any

from ...engine.arrange import ByChannel
from ...engine.encoding import Encoding
from ...engine.job import Job
from ..noise import noise_for
from ..request import Request
from .job import AxialJob
from .learning import learned_model


def axial_jobs(
    request: Request, source: Any, encoding: Encoding, channels: Sequence[int]
) -> dict[int, Job]:
    """For each channel, the job that enlarges `source` along z by a whole factor.

    `source` is the image, or its planes after enlarging or denoising.
    """
    jobs: dict[int, Job] = {}
    for channel, work in zip(channels, request.work.parts(len(channels)), strict=True):
        denoised = _is_denoised(source, channel)
        noise = noise_for(request, channel, denoised=denoised).of_channel(channel)
        model = request.depth_model or learned_model(request, channel, source, noise, work)
        stored = encoding._replace(denoised=denoised)
        jobs[channel] = AxialJob.of(request, source, model, noise, stored)
    return jobs


def _is_denoised(source: Any, channel: int) -> bool:
    """Whether a source is a job that has removed a channel's noise."""
    if isinstance(source, ByChannel):
        source = source.sources[source.picks[channel][0]]
    return isinstance(source, Job) and source.encoding.denoised
