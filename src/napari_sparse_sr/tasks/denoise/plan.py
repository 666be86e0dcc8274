"""Planning the job that removes noise: which planes help, and what the denoiser is told."""

from collections.abc import Sequence
from dataclasses import replace

from ...core.axes import whole
from ...engine.encoding import Encoding
from ...engine.job import Job, grid_of
from ...measure.levels import NoiseLevels
from ..noise import noise_to_remove
from ..request import Request
from .denoiser import built_in_denoiser
from .job import DenoiseJob
from .neighbours import Along
from .tile import Tiles


def helping_axes(request: Request) -> tuple[int, ...]:
    """The axes whose neighbouring planes help: those of `across`, or else z and time."""
    shape, across = request.image.shape, request.options.across
    if across is None:
        names = request.image.calibration.names
        named = [
            axis for axis, name in enumerate(names) if name in "TZ" or axis == request.depth_axis
        ]
        across = tuple(axis for axis in named if axis not in request.axes)
    return tuple(sorted(axis for axis in map(int, across) if shape[axis] > 1))[-2:]


def denoise_job(
    request: Request, channels: Sequence[int], encoding: Encoding, factor: float = 1
) -> Job:
    """The job that removes `factor` times the noise of some channels. No other is read from it."""
    source, across = request.image.data, helping_axes(request)
    encoding, plane = encoding._replace(denoised=True), request.axes.box(whole(source.shape))
    tiles = Tiles(built_in_denoiser(), plane, encoding, request.between.dtype, request.prescale)

    def job(noise: NoiseLevels, helping: dict[int, float]) -> Job:
        return DenoiseJob(
            sources=(source, request.survey.thorough.probe) if noise.windows else (source,),
            grid=grid_of(source),
            axes=request.axes,
            encoding=encoding,
            noise=replace(noise, factors=(factor * noise.factors[0], factor * noise.factors[1])),
            along=tuple(Along(axis, source.shape[axis], one) for axis, one in helping.items()),
            tiles=tiles,
            tile=request.options.tile,
        )

    told = {at: noise_to_remove(request, at, across) for at in channels}
    if all(one == told[channels[0]] for one in told.values()):
        return job(*told[channels[0]])
    jobs = {at: job(noise.of_channel(at), helping) for at, (noise, helping) in told.items()}
    return request.by_channel(jobs)
