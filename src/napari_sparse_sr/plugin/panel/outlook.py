"""What the panel can say before Run: the result's size, the time it takes, and the blur."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtWidgets import QWidget

from ...core.work import Progress
from .blur_form import BlurForm
from .calls import Call
from .parts import sentence, tell
from .worker import Worker, actions, explain


class Outlook:
    """Works each of these out on a thread, whenever what Run would do has changed."""

    def __init__(self, parent: QWidget) -> None:
        self.label = sentence()
        self.workers = self._sizer, self._warmer, self._measurer = [
            Worker(parent) for _ in range(3)
        ]
        self._speeds: dict[tuple, float] = {}
        self._forecast: tuple[str, int, tuple] = "", 0, ()
        self._key: Any = None
        self._blur_key: Any = None
        self._blur: BlurForm | None = None
        self._sizer.failed.connect(partial(tell, self.label))
        self._warmer.failed.connect(lambda _: tell(self.label, self._forecast[0]))  # Run says why
        self._measurer.failed.connect(self._tell_blur)

    @property
    def speed(self) -> float | None:
        """The seconds that an input pixel takes, once they have been timed."""
        return self._speeds.get(self._forecast[2])

    @property
    def preview_speed(self) -> float:
        """The same for a preview. Work that was not timed, such as z, is taken to be slower."""
        return (self.speed or 1e-6) * (1 if self._forecast[1] else 8)

    def follow(self, request: Callable[[], list[Call]], blur: BlurForm | None) -> None:
        """Describe the calls that `request` gives, or say why it gives none."""
        try:
            calls = request()
        except ValueError as error:
            self._key = None
            self._sizer.cancel()
            tell(self.label, explain(error))
            return
        if (key := [call.key for call in calls]) != self._key:
            self._key = key
            self._sizer.start(self._sized, actions.forecast, calls)
        optics, layers = calls[0].options.get("optics"), [one for c in calls for one in c.layers]
        if (blur_key := (blur, Call(layers, {"optics": optics}).key)) != self._blur_key:
            self._blur, self._blur_key = blur, blur_key
            self._measurer.cancel()
            self._tell_blur("" if optics is None else "Finding its width...")
            if optics is not None:
                self._measurer.start(self._tell_blur, actions.describe_blur, optics, layers)

    def stop(self) -> None:
        """Stop working anything out."""
        for worker in self.workers:
            worker.cancel()

    def show_progress(self, progress: Progress) -> None:
        """Say how far a preview's model has come, in place of the time."""
        if progress.fraction < 1 and not self._forecast[1]:
            tell(self.label, f"{progress.stage}: {progress.fraction:.0%}")
        elif self._forecast[0]:
            self._tell()

    def _tell_blur(self, text: str) -> None:
        if self._blur is not None:
            tell(self._blur.found, text)

    def _sized(self, forecast: tuple[str, int, tuple]) -> None:
        timing, self._forecast = self._forecast[2] if self._warmer.busy else None, forecast
        if self.speed is None and forecast[2] != timing:
            self._warmer.start(partial(self._timed, forecast[2]), actions.warm_up, *forecast[2])
        self._tell()

    def _timed(self, what: tuple, seconds: float) -> None:
        self._speeds[what] = seconds
        if self._key is not None and not self._sizer.busy:
            self._tell()

    def _tell(self) -> None:
        size, pixels, _ = self._forecast
        if self.speed is None:
            tell(self.label, f"{size}, getting ready...")
        else:
            tell(self.label, f"{size}, {_duration(self.speed * pixels)}" if pixels else size)


def _duration(seconds: float) -> str:
    if seconds < 1:
        return "under 1 s"
    return f"about {seconds:.0f} s" if seconds < 100 else f"about {seconds / 60:.0f} min"
