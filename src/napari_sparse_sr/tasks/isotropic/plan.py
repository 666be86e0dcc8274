"""Planning the job that enlarges z."""

from collections.abc import Sequence
from typing import Any

from ...engine.encoding import Encoding
from ...engine.job import Job
from ..model_job import is_denoised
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
        model = request.depth_model or learned_model(request, channel, source, work)
        noise = noise_for(request, channel, denoised=is_denoised(source)).of_channel(channel)
        jobs[channel] = AxialJob.of(request, source, model, noise, encoding)
    return jobs
